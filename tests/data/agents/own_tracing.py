"""Runs an agent's script in a program that exports spans and logs, and notes where content shows in them.

Usage: python own_tracing.py SCRIPT TEXT
"""

import json
import logging
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

from opentelemetry import _logs, trace
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

CONTENT = ("charged twice", "mueller", "enterprise", "T-7781", "You route", "try again")

spans, records = InMemorySpanExporter(), InMemoryLogRecordExporter()
trace.set_tracer_provider(tracers := TracerProvider())
tracers.add_span_processor(SimpleSpanProcessor(spans))
_logs.set_logger_provider(loggers := LoggerProvider())
loggers.add_log_record_processor(SimpleLogRecordProcessor(records))
logging.basicConfig(filename="program.log", filemode="w", level=logging.INFO)

# Unless `tracekit run` has loaded it, this is the program as it was before tracekit came.
sys.modules.setdefault("tracekit", SimpleNamespace(tool=lambda function=None, **_: function or (lambda f: f)))
sys.argv.pop(0)
with trace.get_tracer("program").start_as_current_span("request"):
    runpy.run_path(sys.argv[0], run_name="__main__")


def values():
    yield "log file", Path("program.log").read_text()
    for each in records.get_finished_logs():
        yield "log record", (each.log_record.body, dict(each.log_record.attributes or {}))
    for span in spans.get_finished_spans():
        scope = span.instrumentation_scope.name
        yield from ((f"{scope} name", span.name), (f"{scope} status", span.status.description))
        for part in (span, *span.events):
            yield from ((f"{scope} {key}", value) for key, value in part.attributes.items())


ids = {span.context.span_id for span in spans.get_finished_spans()}
report = {
    "places": sorted({place for place, _ in values()}),
    "with_content": sorted(
        {place for place, value in values() if any(text in str(value) for text in CONTENT)}
    ),
    "orphans": [
        span.name for span in spans.get_finished_spans() if span.parent and span.parent.span_id not in ids
    ],
}
Path("exported.json").write_text(json.dumps(report))
