"""Decoding OTLP, from protobuf and from JSON."""

import base64
import json as json_text
import math
from collections.abc import Iterable
from typing import Any, cast

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.otlp_json import message_arguments
from tracekit_collectors.signals import Request, Signal, read_request
from tracekit_collectors.spans import Event, LogRecord, Span, Status

_STATUSES: dict[int, Status] = {1: "ok", 2: "error"}
_CALLED_FROM_AFAR = {trace_pb2.Span.SPAN_KIND_SERVER, trace_pb2.Span.SPAN_KIND_CONSUMER}
_LATEST_NS = 2**63 - 1


def parse_request(payload: bytes, signal: Signal = "traces", *, json: bool = False) -> Request:
    if not json:
        return read_request(payload, signal)
    try:
        document = json_text.loads(payload)
    except (ValueError, RecursionError) as error:
        raise _undecodable(signal, error) from None
    return request_from_json(document, signal)


def request_from_json(document: dict[str, Any], signal: Signal = "traces") -> Request:
    """Takes hex or base64 ids. A lone surrogate, which protobuf cannot hold, becomes U+FFFD."""
    request_type = ExportTraceServiceRequest if signal == "traces" else ExportLogsServiceRequest
    try:
        return request_type(**message_arguments(document, request_type.DESCRIPTOR))
    except (ValueError, TypeError, OverflowError) as error:
        raise _undecodable(signal, error) from None


def decode_spans(payload: bytes) -> list[Span]:
    """Every value is one that JSON can hold, so a span reads the same before and after it is stored."""
    spans: list[Span] = []
    for resource_spans in cast(ExportTraceServiceRequest, read_request(payload, "traces")).resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            scope = scope_spans.scope.name
            spans += [_span(span, scope, resource) for span in scope_spans.spans]
    return spans


def decode_logs(payload: bytes) -> list[LogRecord]:
    return [
        _log_record(record)
        for resource_logs in cast(ExportLogsServiceRequest, read_request(payload, "logs")).resource_logs
        for scope_logs in resource_logs.scope_logs
        for record in scope_logs.log_records
    ]


def _undecodable(signal: Signal, cause: object) -> TracekitError:
    return TracekitError(
        f"This is not an OTLP {signal} request in JSON: {str(cause)[:300].rstrip('.')}. "
        "Check the sender's protocol and encoding."
    )


def _span(span: trace_pb2.Span, scope: str, resource: dict[str, Any]) -> Span:
    parent, status, events = span.parent_span_id, span.status, span.events
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        parent.hex() if any(parent) else None,
        span.name,
        min(span.start_time_unix_nano, _LATEST_NS),
        min(span.end_time_unix_nano, _LATEST_NS),
        _attributes(span.attributes),
        [_event(event) for event in events] if events else [],
        _STATUSES.get(status.code, "unset"),
        status.message,
        scope,
        resource,
        span.dropped_attributes_count,
        span.dropped_events_count,
        bool(span.flags & trace_pb2.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK) or span.kind in _CALLED_FROM_AFAR,
    )


def _event(event: trace_pb2.Span.Event) -> Event:
    return Event(event.name, min(event.time_unix_nano, _LATEST_NS), _attributes(event.attributes))


def _log_record(record: logs_pb2.LogRecord) -> LogRecord:
    attributes = _attributes(record.attributes)
    name = record.event_name or str(attributes.get("event.name", ""))
    time_ns = min(record.time_unix_nano or record.observed_time_unix_nano, _LATEST_NS)
    event = Event(name, time_ns, attributes, _value(record.body))
    return LogRecord(record.trace_id.hex(), record.span_id.hex(), event)


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    # Most values are text or counts, and reading those costs less than asking for the kind.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs
    }


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [item.string_value or _value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return str(value.double_value)
        case kind:
            return getattr(value, kind)
