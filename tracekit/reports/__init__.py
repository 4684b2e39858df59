"""A run as a file, for people and for CI."""

from tracekit.reports.html import html_report
from tracekit.reports.junit import junit_report
from tracekit.reports.markdown import markdown_report

__all__ = ["html_report", "junit_report", "markdown_report"]
