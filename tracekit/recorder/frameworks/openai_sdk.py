"""The openai SDK. It runs no tools, so in a trial it only checks those that a request offers."""

from importlib import import_module

import openai
from openinference.instrumentation.openai import OpenAIInstrumentor

from tracekit.recorder import model_spans
from tracekit.recorder.frameworks import preloads, start_instrumentor
from tracekit.recorder.frameworks.sdk_requests import check_requests


def intercept() -> None:
    check_requests(openai._base_client.BaseClient)
    preloads.append(lambda: import_module("openai.resources.chat"))
    preloads.append(lambda: import_module("openai.resources.responses"))


def record() -> None:
    if start_instrumentor(OpenAIInstrumentor()):
        model_spans.sdk_scopes.append("openinference.instrumentation.openai")
