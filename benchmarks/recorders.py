"""One recorder's cost, measured in a process of its own: `python recorders.py NAME SINK_URL CALLS`.

Prints the CPU-seconds of the import, and of one recorded tool call with its export. It runs in the peers'
environments too, so it imports nothing of this project but the recorder that it is asked for.
"""

import json
import os
import sys
import time

FLUSH_EVERY = 500


def route_to_queue(queue, priority):
    return {"ticket_id": "T-1", "queue": queue}


def sdk_provider(url):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    return provider


def bare_sdk(url):
    provider = sdk_provider(url)
    tracer = provider.get_tracer("bench")

    def call(**arguments):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "route_to_queue",
            "gen_ai.tool.call.arguments": json.dumps(arguments),
        }
        with tracer.start_as_current_span("execute_tool route_to_queue", attributes=attributes) as span:
            span.set_attribute("gen_ai.tool.call.result", json.dumps(route_to_queue(**arguments)))

    return call, provider.force_flush


def tracekit_to_store(url):
    from opentelemetry import trace

    import tracekit

    return tracekit.tool(route_to_queue), trace.get_tracer_provider().force_flush


def tracekit_to_collector(url):
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
    return tracekit_to_store(url)


def traceloop(url):
    from opentelemetry import trace
    from traceloop.sdk import Traceloop
    from traceloop.sdk.decorators import tool

    os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
    Traceloop.init("bench", api_endpoint=url, telemetry_enabled=False, instruments=set())
    return tool()(route_to_queue), trace.get_tracer_provider().force_flush


def logfire(url):
    import logfire

    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{url}/v1/traces"
    logfire.configure(send_to_logfire=False, console=False, metrics=False)
    return logfire.instrument(record_return=True)(route_to_queue), logfire.force_flush


def openinference(url):
    from openinference.instrumentation import OITracer, TraceConfig

    provider = sdk_provider(url)
    return OITracer(provider.get_tracer("bench"), TraceConfig()).tool(route_to_queue), provider.force_flush


def langfuse(url):
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="unused", secret_key="unused", base_url=url)
    return observe(as_type="tool")(route_to_queue), client.flush


def mlflow(url):
    os.environ.update(
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{url}/v1/traces", OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf"
    )
    import mlflow
    from mlflow.tracing.provider import provider

    return mlflow.trace(span_type="TOOL")(route_to_queue), lambda: provider.get().force_flush()


def measure(set_up, url, calls):
    start = time.process_time()
    call, flush = set_up(url)
    ready = time.process_time() - start
    rounds = []
    for _ in range(calls // FLUSH_EVERY):
        start = time.process_time()
        for _ in range(FLUSH_EVERY):
            call(queue="billing", priority="high")
        flush()
        rounds.append(time.process_time() - start)
    # The median, so that the sending of one round's spans during the next is counted too.
    return ready, sorted(rounds)[len(rounds) // 2] / FLUSH_EVERY


if __name__ == "__main__":
    _, name, sink_url, count = sys.argv
    print(json.dumps(measure(globals()[name], sink_url, int(count))))
