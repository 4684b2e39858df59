"""One trace, as Jaeger's page and its query API give it."""

from collections.abc import Iterator
from typing import Any

NAME = "Jaeger"


def recognises(document: dict[str, Any]) -> bool:
    return "traceID" in document and isinstance(document.get("spans"), list)


def read(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for span in document["spans"]:
        tags = _fields(span.get("tags"))
        process = span.get("process") or document.get("processes", {}).get(span.get("processID"), {})
        references = sorted(span.get("references") or (), key=lambda item: item["refType"] != "CHILD_OF")
        parents = [item["spanID"] for item in references if item["traceID"] == span["traceID"]]
        status = tags.pop("otel.status_code", None)
        yield {
            "trace_id": span.get("traceID"),
            "span_id": span.get("spanID"),
            "parent_id": parents[0] if parents else span.get("parentSpanID"),
            "name": span.get("operationName"),
            "kind": tags.pop("span.kind", None),
            "start_time": span.get("startTime"),
            "duration_us": span.get("duration"),
            "status_code": "ERROR" if tags.get("error") in (True, "true") else status,
            "status_message": tags.pop("otel.status_description", None),
            "scope": {"name": tags.pop("otel.scope.name", None) or tags.pop("otel.library.name", None)},
            "dropped_attributes": tags.pop("otel.dropped_attributes_count", None),
            "attributes": tags,
            "events": [_event(log) for log in span.get("logs") or ()],
            "resource": {**_fields(process.get("tags")), "service.name": process.get("serviceName")},
        }


def _event(log: dict[str, Any]) -> dict[str, Any]:
    fields = _fields(log.get("fields"))
    return {"name": fields.pop("event", None), "timestamp": log.get("timestamp"), "attributes": fields}


def _fields(pairs: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {pair["key"]: pair.get("value") for pair in pairs or ()}
