"""The openai SDK. It runs no tools, so in a trial it only checks those that a request offers."""

import openai
from openinference.instrumentation.openai import OpenAIInstrumentor

from tracekit.recorder import model_spans
from tracekit.recorder.frameworks import preload, start_instrumentor
from tracekit.recorder.frameworks.sdk_requests import check_requests


def intercept() -> None:
    check_requests(openai._base_client.BaseClient)
    preload("openai.resources.chat.completions.completions", "openai.resources.responses.responses")


def record() -> None:
    model_spans.sdk_scopes["openinference.instrumentation.openai"] = start_instrumentor(OpenAIInstrumentor())
