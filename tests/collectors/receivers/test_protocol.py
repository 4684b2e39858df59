"""OTLP against a running collector."""

import gzip
import json
import shutil
import socket
import subprocess
import uuid
from contextlib import suppress

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter as GrpcLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpanExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support import REPOSITORY
from tests.support.collector import grpc_export
from tests.support.exports import span_request

MIB = 2**20


@pytest.fixture
def name():
    return uuid.uuid4().hex


def stored(collector, name):
    return [row["attributes"] for row in collector.sql(f"SELECT attributes FROM spans WHERE name = '{name}'")]


def test_a_request_that_offers_an_upgrade_is_stored(collector, name):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEAAEAA"}
    for number in range(2):
        assert collector.send(span_request({"n": number}, name=name), **offer).status_code == 200
    assert len(stored(collector, name)) == 2


@pytest.mark.parametrize(
    "start", [b"x-long: ", b"transfer-encoding: chunked\r\n\r\n0\r\nx-long: "], ids=["header", "trailer"]
)
def test_an_endless_header_is_cut_off(collector, start):
    url = collector.client.base_url
    head = b"POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/x-protobuf\r\n"
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        with suppress(ConnectionError):
            connection.sendall(head + start + b"a" * 100_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def http_exporters(collector, compression):
    return (
        OTLPSpanExporter(f"{collector.url}/v1/traces", compression=compression),
        OTLPLogExporter(f"{collector.url}/v1/logs", compression=compression),
    )


def grpc_exporters(collector, compression):
    return (
        GrpcSpanExporter(collector.grpc_url, compression=compression),
        GrpcLogExporter(collector.grpc_url, compression=compression),
    )


@pytest.mark.parametrize(
    ("exporters", "compression"),
    [
        (http_exporters, Compression.Gzip),
        (http_exporters, Compression.Deflate),
        (grpc_exporters, grpc.Compression.Gzip),
    ],
)
def test_the_official_exporters_deliver_spans_and_logs(collector, name, exporters, compression):
    span_exporter, log_exporter = exporters(collector, compression)
    traces, logs = TracerProvider(shutdown_on_exit=False), LoggerProvider(shutdown_on_exit=False)
    traces.add_span_processor(SimpleSpanProcessor(span_exporter))
    logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter))
    with traces.get_tracer("test").start_as_current_span(name, attributes={"ssn": "078-05-1120", "n": 1}):
        logs.get_logger("test").emit(body="hello")
    traces.shutdown()
    logs.shutdown()
    rows = collector.sql(
        f"SELECT s.attributes, body FROM spans s JOIN logs USING (span_id) WHERE s.name = '{name}'"
    )
    assert rows == [{"attributes": {"ssn": "[masked]", "n": 1}, "body": "hello"}]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_the_official_node_exporters_deliver_spans(collector, name, tmp_path):
    shutil.copytree(REPOSITORY / "tests/data/node_exporters", tmp_path, dirs_exist_ok=True)
    subprocess.run(
        ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=tmp_path, check=True
    )
    subprocess.run(["node", "send.cjs", collector.url, collector.grpc_url, name], cwd=tmp_path, check=True)
    expected = {"count": 7, "ratio": 0.5, "words": ["a", "é"], "password": "[masked]"}
    found = {span.pop("exporter"): span for span in stored(collector, name)}
    assert found == dict.fromkeys(["http", "proto", "grpc"], expected)


def test_json_is_answered_in_json_with_partial_success(collector, name):
    spans = [{"traceId": uuid.uuid4().hex.upper(), "spanId": "ab" * 8, "name": name}, {"name": name}]
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    refused = collector.metric("spans_refused_total")
    response = collector.send(body, content_type="application/json; charset=utf-8")
    assert response.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert stored(collector, name) == [{}]
    assert collector.metric("spans_refused_total") == refused + 1


def test_a_5_mb_result_is_stored_whole_and_once_over_either_transport(collector, name):
    body = span_request({"result": "x" * 5 * MIB, "ssn": "1"}, name=name)
    assert collector.send(gzip.compress(body, 1), content_encoding="gzip").status_code == 200
    assert not ExportTraceServiceResponse.FromString(grpc_export(collector, body)).HasField("partial_success")
    assert stored(collector, name) == [{"result": "x" * 5 * MIB, "ssn": "[masked]"}]


def test_an_answer_says_that_it_is_tracekits(collector):
    assert collector.send(b"").headers["tracekit-collector"] == "1"
    with grpc.insecure_channel(collector.grpc_url.partition("://")[2]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        assert ("tracekit-collector", "1") in export.with_call(b"", timeout=60)[1].initial_metadata()


def test_empty_requests_and_metrics_succeed(collector):
    assert [collector.send(b"", signal).status_code for signal in ("traces", "logs", "metrics")] == [200] * 3
    assert collector.send("{}", "metrics", content_type="application/json").json() == {}
    assert grpc_export(collector, b"", "metrics.v1.MetricsService") == b""


@pytest.mark.parametrize(
    ("body", "headers", "status", "reason"),
    [
        (lambda: b"\xff\xff", {}, 400, "not an OTLP"),
        (lambda: b"plain", {"content_encoding": "gzip"}, 400, "decompressed"),
        (lambda: b"", {"content_encoding": "br"}, 415, "gzip"),
        (lambda: b"", {"content_type": "text/plain"}, 415, "Content-Type"),
        (lambda: b"", {"host": "evil.example"}, 403, "--allow-host"),
        (lambda: b"", {"origin": "https://evil.example"}, 403, "Origin"),
        (lambda: bytes(25 * MIB), {}, 413, "max_request_mb"),
        (lambda: (bytes(MIB) for _ in range(25)), {}, 413, "max_request_mb"),
        (lambda: gzip.compress(bytes(25 * MIB), 1), {"content_encoding": "gzip"}, 413, "max_request_mb"),
    ],
)
def test_bad_requests_are_refused_with_the_reason(collector, body, headers, status, reason):
    refused = collector.metric("requests_refused_total")
    response = collector.send(body(), **headers)
    assert response.status_code == status
    assert reason in Status.FromString(response.content).message
    assert collector.metric("requests_refused_total") == refused + 1


@pytest.mark.slow
def test_a_small_body_of_countless_values_is_refused(collector):
    response = collector.send(gzip.compress(b"\x0a\x00" * 11 * MIB, 1), content_encoding="gzip")
    assert (response.status_code, collector.send(span_request({})).status_code) == (413, 200)


def test_grpc_refuses_what_it_cannot_decode(collector):
    with pytest.raises(grpc.RpcError) as refused:
        grpc_export(collector, b"\xff\xff")
    assert refused.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_a_wrong_path_is_never_redirected(collector):
    assert collector.send(b"", "traces/").status_code == 404
