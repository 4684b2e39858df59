"""Beside a program's own tracing: tracekit sees all of it, and its exporters get no new content."""

import json
import os
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tracekit
from tests.support import AGENTS
from tests.support.collector import running_collector
from tests.support.frameworks import REQUEST, STACKS, AgentProject, stack_parameters
from tests.support.recorder import Peer, isolated, recorded_run, recorded_spans, stored_spans, wait_until
from tracekit_collectors.conventions import read_runs


def own_exporter():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return provider, exporter


@pytest.mark.parametrize("provider_first", [True, False])
@isolated
def test_the_programs_own_provider_is_joined(provider_first):
    tracer = trace.get_tracer("program")
    if not provider_first:
        tracekit.instrument()
        tracer.start_span("before any provider").end()
    provider, exporter = own_exporter()

    @tracekit.agent(name="echo")
    def agent(text):
        tracer.start_span("query", attributes={"db.statement": "SELECT 1"}).end()
        raise ValueError(text)

    with tracer.start_as_current_span("request"), pytest.raises(ValueError, match="private"):
        agent("private")
    tracer.start_span("wide", attributes={f"key{number}": number for number in range(300)}).end()

    assert trace.get_tracer_provider() is provider
    query, run, request, wide = exporter.get_finished_spans()
    assert (query.parent, run.parent) == (run.context, request.context)
    assert (run.name, run.status.is_ok, "private" in run.to_json()) == ("invoke_agent echo", False, False)
    assert (dict(query.attributes), "key171" in wide.attributes) == ({"db.statement": "SELECT 1"}, False)
    *_, request, run, query, wide = recorded_spans()
    assert (query.parent_span_id, run.parent_span_id) == (run.span_id, request.span_id)
    assert (run.attributes["tracekit.input"], len(wide.attributes)) == ('"private"', 300)


@isolated
def test_a_processor_that_keeps_a_span_from_its_start_sees_no_content_and_may_add_to_it():
    started = []

    class Sessions(SpanProcessor):
        def on_start(self, span, parent_context=None):
            span.set_attribute("session.id", "S-1")
            started.append(span)

    provider, exporter = own_exporter()
    provider.add_span_processor(Sessions())
    tracekit.agent(lambda text: text)("private")
    assert "private" not in started[0].to_json()
    assert exporter.get_finished_spans()[0].attributes["session.id"] == "S-1"
    assert recorded_run().conversation_id == "S-1"


@isolated
def test_a_provider_that_is_not_the_sdks_gets_none_of_our_spans():
    started = []

    class Vendor(trace.NoOpTracerProvider, trace.NoOpTracer):
        def get_tracer(self, *args, **kwargs):
            return self

        def start_span(self, name, *args, **kwargs):
            started.append(name)
            return trace.INVALID_SPAN

    ours = trace.get_tracer_provider()
    trace.set_tracer_provider(Vendor())
    tracekit.agent(lambda text: text)("private")
    ours.force_flush()
    assert (started, len(stored_spans())) == ([], 1)


def export_to(url):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


@pytest.mark.slow
@isolated
def test_an_endpoint_that_is_the_programs_own_backend_gets_no_content():
    provider = export_to((vendor := Peer()).url)
    tracekit.agent(lambda text: text)("private")
    provider.force_flush()
    wait_until(stored_spans)
    assert (recorded_run().input, len(vendor.spans)) == ("private", 1)
    assert b"private" not in b"".join(vendor.payloads)


@pytest.mark.slow
@isolated
def test_an_endpoint_that_is_a_tracekit_collector_gets_the_whole_span_once():
    with running_collector(Path.cwd()) as running:
        provider = export_to(running.url)
        tracekit.agent(lambda text: text)("private")
        provider.force_flush()
        wait_until(lambda: running.sql("SELECT 1 FROM traces"))
        assert running.sql("SELECT input, (SELECT count(*) FROM spans) AS spans FROM traces") == [
            {"input": "private", "spans": 1}
        ]


@pytest.mark.parametrize("stack", stack_parameters(STACKS, in_ci="anthropic_runner_agent"))
def test_a_frameworks_exporters_get_what_they_got_before_and_no_new_content(stack, folder, model_url):
    variables = {"TOOL_STYLE": "typed", "TOOL_FAILS": "1" if stack.survives_errors else ""}
    project = AgentProject(stack, folder, {} if stack.is_loop else variables)
    program = [stack.python, AGENTS / "own_tracing.py", AGENTS / f"{stack.module}.py", REQUEST]

    def exported(*command):
        finished = project.run(*command, model_url=model_url)
        assert finished.code == 0, finished.text
        return json.loads(Path("exported.json").read_text())

    before, after = exported(*program), exported(stack.python, "-m", "tracekit", "run", "--", *program)
    assert after["with_content"] == before["with_content"]
    assert set(after["places"]) >= set(before["places"])
    assert after["orphans"] == []
    [run] = [run for run in read_runs(stored_spans()) if run.model_calls]
    assert (REQUEST in run.input, run.tool_calls[-1].args["queue"]) == (True, "billing")
