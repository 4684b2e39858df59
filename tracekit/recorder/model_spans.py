"""The spans of the model SDKs: left out below a framework, and the parent of a bare loop's tool calls."""

import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType

from opentelemetry.trace import INVALID_SPAN, Span, get_current_span

sdk_scopes: dict[str, bool] = {}
"""The tracers that record the SDKs' requests, and whether it was we who switched each on."""

recorded_callers: dict[str, Callable[[], bool]] = {}
"""By the start of its modules' names: whether a framework is recording the model call that it makes now."""

unrecorded_sdks: set[str] = set()
"""The SDKs whose release has no spans that we know. Their requests are recorded by the HTTP client."""

last_unenclosed: ContextVar[Span] = ContextVar("tracekit_last_model_span", default=INVALID_SPAN)

_SDKS = frozenset({"anthropic", "openai"})
# These have no spans of their own, so their requests are recorded where they reach an HTTP client.
_PLAIN_SDKS = ("botocore.", "google.auth.", "google.genai.")
_INSTRUMENTORS_OF_PLAIN_SDKS = re.compile(r"\w+\.instrumentation\.(bedrock|botocore|google_gen|vertexai)")
_HTTP_CLIENTS = frozenset({"aiohttp", "httpx", "httpx2", "requests", "urllib"})
_WRAPPERS = frozenset({"contextlib", "litellm", "openinference", "opentelemetry", "tenacity", "tracekit"})
_GO_BETWEENS = _SDKS | _HTTP_CLIENTS | _WRAPPERS


def is_duplicate(scope: str) -> bool:
    """Goes by the caller, because streams and callbacks put a framework's own span out of reach."""
    if not sdk_scopes.get(_family(scope)):
        return False
    caller = _caller(beyond=_GO_BETWEENS)
    return any(caller.startswith(start) and records() for start, records in recorded_callers.items())


def is_recorded_by_its_sdk() -> bool:
    """Tells whether the request that is being sent has a span already, from an SDK or its instrumentor."""
    caller = _caller(beyond=_GO_BETWEENS - _SDKS)
    is_recorded = caller.partition(".")[0] in _SDKS - unrecorded_sdks
    return is_recorded or bool(_INSTRUMENTORS_OF_PLAIN_SDKS.match(caller))


def _caller(beyond: frozenset[str]) -> str:
    frame: FrameType | None = sys._getframe()
    while frame:
        module = _module(frame)
        is_go_between = module.partition(".")[0] in beyond or module.startswith(_PLAIN_SDKS)
        if not is_go_between or _INSTRUMENTORS_OF_PLAIN_SDKS.match(module):
            return module
        frame = frame.f_back
    return ""


def model_span_is_current() -> bool:
    """Some frameworks make their model span the current one, unless the program has switched it off."""
    attributes = getattr(get_current_span(), "attributes", None) or {}
    return attributes.get("gen_ai.operation.name") in ("chat", "generate_content")


def _family(scope: str) -> str:
    """The anthropic SDK adds the cloud platform to its tracer's name."""
    return scope if scope in sdk_scopes else scope.rpartition(".")[0]


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def note(scope: str, span: Span, parent: Span) -> None:
    if _family(scope) in sdk_scopes and not parent.get_span_context().is_valid:
        last_unenclosed.set(span)
