"""Gets every SDK span of the process, without taking the global tracer provider from the program.

A provider can be set only once, and under `tracekit run` we are there first. So we never set it: tracers
fall back on ours until the program has its own, and each provider is joined when it starts a span.
"""

import copy
import os
import random
import threading
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, Tracer, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from tracekit.recorder import model_spans
from tracekit.recorder.export.production import Production
from tracekit.recorder.export.trials import Trials
from tracekit.recorder.parents import enclosing_span
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.withholding import OWN_SCOPE, Withholding

_COUNT_LIMITS = ("max_events", "max_attributes", "max_span_attributes", "max_event_attributes")
_NO_LIMITS = SpanLimits(*[SpanLimits.UNSET] * 8)


class PrivateIds(RandomIdGenerator):
    """The SDK draws from `random`: that shifts a seeded program's numbers, and repeats its ids each run."""

    def __init__(self) -> None:
        self._random = random.Random()
        os.register_at_fork(after_in_child=self._random.seed)

    def generate_span_id(self) -> int:
        return self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1


class Tap:
    def __init__(self, production: Production, trials: Trials) -> None:
        self._production, self._trials = production, trials
        self._ids = PrivateIds()
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._joining = threading.RLock()

    def install(self, service: str) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: service}))
        _fall_back_on(
            TracerProvider(
                resource=resource, span_limits=_NO_LIMITS, id_generator=self._ids, shutdown_on_exit=False
            )
        )
        around(Tracer, "start_span")(self._start_span)

    def _start_span(
        self,
        original: Hook,
        tracer: Any,
        /,
        name: str,
        context: Context | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        parent = enclosing_span() if context is None else trace.get_current_span(context)
        scope = tracer._instrumentation_scope.name
        if model_spans.is_duplicate(scope):
            return trace.NonRecordingSpan(parent.get_span_context())
        if trial := self._trials.current():
            tracer = self._for_trial(tracer, trial)
        elif self._trials.records_production and not isinstance(tracer.span_processor, Withholding):
            self._join(tracer)
        if parent is not trace.get_current_span(context):
            context = trace.set_span_in_context(parent, context)
        span = original(tracer, name, context, *args, **kwargs)
        model_spans.note(scope, span, parent)
        return span

    def _join(self, tracer: Any) -> None:
        with self._joining:
            if isinstance(tracer.span_processor, Withholding):
                return
            self._production.join(tracer.span_processor)
            withholding, limits = Withholding(tracer, self._production), copy.copy(tracer._span_limits)
            for limit in _COUNT_LIMITS:
                setattr(limits, limit, None)
            if type(tracer.id_generator) is RandomIdGenerator:
                tracer.id_generator = self._ids
            tracer._span_limits, tracer.span_processor = limits, withholding

    def _for_trial(self, tracer: Any, trial: SpanProcessor) -> Tracer:
        """A twin that samples everything, and whose spans no exporter of the program sees."""
        twin: Tracer = copy.copy(getattr(tracer, "__wrapped__", tracer))
        vars(twin).update(
            span_processor=trial, sampler=ALWAYS_ON, _span_limits=_NO_LIMITS, id_generator=self._ids
        )
        return twin


def _can_be_joined() -> bool:
    """A vendor's provider that is not built on the SDK would keep our spans, content and all."""
    return hasattr(trace.get_tracer_provider(), "add_span_processor")


def _fall_back_on(provider: TracerProvider) -> None:
    find_real: Callable[[Any], trace.Tracer] = vars(trace.ProxyTracer)["_tracer"].fget

    def find_tracer(proxy: Any) -> trace.Tracer:
        tracer = find_real(proxy)
        if tracer is not proxy._noop_tracer and (proxy._attributes is not OWN_SCOPE or _can_be_joined()):
            return tracer
        if not hasattr(proxy, "fallback"):
            proxy.fallback = provider.get_tracer(
                proxy._instrumenting_module_name,
                proxy._instrumenting_library_version,
                proxy._schema_url,
                proxy._attributes,
            )
        return proxy.fallback  # type: ignore[no-any-return]

    trace.ProxyTracer._tracer = property(find_tracer)  # type: ignore[assignment,method-assign]
    for method in ("add_span_processor", "force_flush", "shutdown"):
        setattr(trace.ProxyTracerProvider, method, getattr(provider, method))
