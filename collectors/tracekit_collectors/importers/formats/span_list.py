"""Single spans and log records, as the SDK's console exporters print them and as projects dump them."""

from collections.abc import Iterator
from typing import Any

from tracekit_collectors.conventions.content.values import as_dict
from tracekit_collectors.importers.flat_spans import log_request
from tracekit_collectors.importers.formats import otlp
from tracekit_collectors.importers.report import Skipped
from tracekit_collectors.signals import Request

NAME = "SDK spans"


def recognises(document: dict[str, Any]) -> bool:
    context = as_dict(document.get("context")) or document
    return "span_kind" not in document and ("span_id" in context or "spanId" in context)


def read(document: dict[str, Any]) -> Iterator[Request | Skipped | dict[str, Any]]:
    if "body" in document and "name" not in document:
        yield log_request(document)
    elif "startTimeUnixNano" in document:
        yield from otlp.read({"resourceSpans": [{"scopeSpans": [{"spans": [document]}]}]})
    else:
        yield document
