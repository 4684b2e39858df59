"""The two kinds of OTLP request that tracekit keeps. Light enough for the recorder to import."""

from typing import Any, Literal

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tracekit_collectors.errors import TracekitError

Signal = Literal["traces", "logs"]
Request = ExportTraceServiceRequest | ExportLogsServiceRequest

REQUEST_TYPES: dict[Signal, type[Request]] = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
}


def read_request(payload: bytes, signal: Signal) -> Request:
    request = REQUEST_TYPES[signal]()
    try:
        request.ParseFromString(payload)
    except DecodeError as error:
        raise TracekitError(f"This is not an OTLP {signal} request in protobuf: {error}.") from None
    return request


def record_lists(request: Request) -> list[Any]:
    """For each scope in the request, its list of spans or of log records."""
    if isinstance(request, ExportTraceServiceRequest):
        return [scope.spans for resource in request.resource_spans for scope in resource.scope_spans]
    return [scope.log_records for resource in request.resource_logs for scope in resource.scope_logs]
