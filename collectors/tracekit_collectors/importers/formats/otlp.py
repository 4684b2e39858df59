"""OTLP's JSON, as exporters send it and the Collector's file exporter writes it."""

from collections.abc import Iterator
from typing import Any

from tracekit_collectors.otlp import request_from_json
from tracekit_collectors.signals import Request

NAME = "OTLP JSON"

_TRACES = {"resourceSpans", "resource_spans"}
_LOGS = {"resourceLogs", "resource_logs"}
_METRICS = {"resourceMetrics", "resource_metrics"}


def recognises(document: dict[str, Any]) -> bool:
    """Metrics are passed over, since one file often holds all three signals."""
    return not document.keys().isdisjoint(_TRACES | _LOGS | _METRICS)


def read(document: dict[str, Any]) -> Iterator[Request]:
    for key in document.keys() & _TRACES:
        yield request_from_json({key: [with_current_names(resource) for resource in document[key] or ()]})
    for key in document.keys() & _LOGS:
        yield request_from_json({key: document[key]}, "logs")


def with_current_names(resource: dict[str, Any]) -> dict[str, Any]:
    """Scopes were once called instrumentation libraries, and Tempo still writes that."""
    if "instrumentationLibrarySpans" not in resource:
        return resource
    scopes = resource["instrumentationLibrarySpans"]
    return {
        **resource,
        "scopeSpans": [{"scope": scope.get("instrumentationLibrary"), **scope} for scope in scopes],
    }
