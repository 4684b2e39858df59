"""No span is lost, however the process ends and whatever the collector does."""

import gzip
import os
import signal
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from opentelemetry import trace

import tracekit
from tests.support import run_tracekit
from tests.support.recorder import Peer, isolated, stored_spans, wait_until
from tracekit.recorder.export.encoding import Batch
from tracekit.recorder.export.endpoint import Endpoint
from tracekit.recorder.export.outbox import Outbox
from tracekit_collectors.decoding import decode_spans
from tracekit_collectors.masking import Masker

AGENT = """
import atexit, multiprocessing, os, signal, sys, time, tracekit
atexit.register(lambda: os.environ.get("LATE") and agent("late"))

@tracekit.agent
def agent(text):
    return text

if __name__ == "__main__":
    agent("main")
"""


def run_program(ending="", **variables):
    Path("app.py").write_text(f"{AGENT}    {ending}\n")
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "app.py"]
    return subprocess.run(
        command, env={**os.environ, **variables}, capture_output=True, text=True, timeout=60
    )


def inputs(spans):
    return sorted(span.attributes["tracekit.input"].strip('"') for span in spans)


IN_A_POOL = "with multiprocessing.get_context({!r}).Pool(1) as pool: pool.map(agent, ['child'])"
CHAINED = (
    "before = signal.signal(15, lambda *args: before(*args)); "
    "signal.raise_signal(15); agent('after'); sys.exit(4)"
)


@pytest.mark.parametrize(
    ("ending", "code", "expected"),
    [
        ("os.environ['LATE'] = '1'", 0, ["late", "main"]),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(30)", -signal.SIGTERM, ["main"]),
        ("os.fork() or (agent('child'), os._exit(0)); os.wait(); os._exit(5)", 5, ["child", "main"]),
        pytest.param(CHAINED, 4, ["after", "main"], marks=pytest.mark.slow),
        pytest.param(IN_A_POOL.format("fork"), 0, ["child", "main"], marks=pytest.mark.slow),
        pytest.param(IN_A_POOL.format("spawn"), 0, ["child", "main"], marks=pytest.mark.slow),
    ],
)
def test_nothing_is_lost_at_the_end(ending, code, expected):
    finished = run_program(ending)
    assert (finished.returncode, finished.stderr) == (code, "")
    assert inputs(stored_spans()) == expected


SPAWNING = """
import multiprocessing, tracekit
from opentelemetry import trace

def work():
    trace.get_tracer("program").start_span("in the child").end()

if __name__ == "__main__":
    tracekit.instrument()
    multiprocessing.get_context("spawn").Process(target=work).start()
"""


@pytest.mark.slow
def test_a_spawned_child_is_recorded_though_it_skips_the_main_block():
    Path("app.py").write_text(SPAWNING)
    subprocess.run([sys.executable, "app.py"], check=True)
    assert [span.name for span in stored_spans()] == ["in the child"]


@pytest.mark.slow
def test_recording_loads_no_database_and_no_framework():
    finished = run_program("print(*sys.modules)")
    loaded = {name.partition(".")[0] for name in finished.stdout.split()}
    heavy = {
        "duckdb",
        "pyarrow",
        "deltalake",
        "pydantic",
        "openai",
        "langchain_core",
        "openinference",
        "grpc",
    }
    assert ("tracekit" in loaded, loaded & heavy) == (True, set())


@isolated
def test_a_burst_from_many_threads_is_stored_whole():
    agent = tracekit.agent(lambda text: text)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agent, range(3000)))
    trace.get_tracer_provider().force_flush()
    assert len({span.span_id for span in stored_spans()}) == 3000


@isolated
def test_the_standard_variables_choose_an_endpoint():
    collector = Peer()
    os.environ.update(
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
        OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20abc",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
        OTEL_SERVICE_NAME="support",
    )
    tracekit.agent(lambda password: "ok", name="login")({"password": "hunter2-hunter2"})
    wait_until(lambda: collector.payloads)
    payload = gzip.decompress(collector.payloads[0])
    assert (decode_spans(payload)[0].resource["service.name"], b"hunter2" in payload) == ("support", False)
    assert collector.headers[0]["authorization"] == "Bearer abc"
    assert stored_spans() == []


@isolated
def test_a_store_that_is_a_collectors_url_is_an_endpoint():
    collector = Peer()
    os.environ.update(TRACEKIT_STORE=collector.url, TRACEKIT_SEND_TOKEN="abc")
    tracekit.agent(lambda text: text)("hi")
    trace.get_tracer_provider().force_flush()
    wait_until(lambda: collector.payloads)
    assert (inputs(collector.spans), collector.headers[0]["authorization"]) == (["hi"], "Bearer abc")


@pytest.mark.slow
def test_tls_needs_a_certificate_that_is_trusted():
    subject = ["-subj", "/CN=collector", "-addext", "subjectAltName=IP:127.0.0.1"]
    new_pair = ["-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", *new_pair, *subject], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with Peer(tls=tls) as collector:
        url = collector.url.replace("http", "https")
        assert "CERTIFICATE_VERIFY_FAILED" in run_program(OTEL_EXPORTER_OTLP_ENDPOINT=url).stderr
        assert (
            run_program(OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_CERTIFICATE="cert.pem").stderr
            == ""
        )
    assert inputs(collector.spans) == ["main", "main"]


@pytest.mark.slow
@isolated
def test_grpc():
    import grpc

    received = []
    export = grpc.unary_unary_rpc_method_handler(lambda payload, _: received.append(payload) or b"")
    service = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService", {"Export": export}
    )
    server = grpc.server(ThreadPoolExecutor(1), [service])
    url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    assert run_program(OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_PROTOCOL="grpc").stderr == ""
    server.stop(0)
    assert inputs(decode_spans(received[0])) == ["main"]


@pytest.mark.slow
def test_spans_for_an_absent_collector_follow_with_the_next_run():
    with Peer() as gone:
        pass
    assert "1 spans wait in" in run_program(OTEL_EXPORTER_OTLP_ENDPOINT=gone.url).stderr
    with Peer(gone.server_port) as collector:
        assert run_program(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url).stderr == ""
    assert inputs(collector.spans) == ["main", "main"]


def test_a_stalled_collector_blocks_nothing_and_drops_past_the_bound_are_counted(folder, caplog):
    with Peer() as collector:
        collector.answering.clear()
        outbox = Outbox(
            folder / "store/outbox", Endpoint(f"{collector.url}/v1/traces"), Masker(), max_bytes=30
        )
        for letter in b"abcde":
            outbox.put(Batch(b"\x0a\x08\x1a\x06" + bytes([letter]) * 6, spans=7))
        assert (outbox.backlog(), collector.payloads) == ((21, 30), [])
        collector.answering.set()
        assert outbox.close() == 14
    assert [payload[-1:] for payload in collector.payloads] == [b"a", b"b", b"c"]
    assert "spans are being dropped" in caplog.text


@pytest.mark.parametrize(
    ("status", "waiting", "dropped"), [(503, 7, 0), (401, 7, 0), (302, 7, 0), (400, 0, 7)]
)
def test_only_a_batch_that_can_never_be_taken_is_given_up(folder, status, waiting, dropped):
    with Peer() as collector:
        collector.status = status
        outbox = Outbox(folder / "store/outbox", Endpoint(f"{collector.url}/v1/traces"), Masker())
        outbox.put(Batch(b"\x0a\x00", spans=7))
        assert (outbox.close(), outbox.backlog()[0]) == (dropped, waiting)


@pytest.mark.slow
def test_spans_follow_once_the_collector_recovers(folder):
    with Peer() as collector:
        collector.status = 503
        outbox = Outbox(folder / "store/outbox", Endpoint(f"{collector.url}/v1/traces"), Masker())
        outbox.put(Batch(b"\x0a\x00", spans=1))
        wait_until(lambda: len(collector.headers) > 1)
        collector.status = 200
        wait_until(lambda: collector.payloads)
        assert outbox.close() == 0


@pytest.mark.slow
def test_a_program_of_which_nothing_was_recorded_is_told_so():
    assert "nothing was recorded" in run_tracekit("run", "--", sys.executable, "-c", "pass").stderr
    Path("app.py").write_text(AGENT)
    assert "nothing was recorded" not in run_tracekit("run", "--", sys.executable, "app.py").stderr
