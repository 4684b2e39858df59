"""Lets a running web service take part in a replay, where its owner has switched that on."""

import hmac
import os
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tracekit.recorder.playback import request_url
from tracekit.recorder.setup import instrument
from tracekit_replay.protocol import KEY_HEADER, KEY_VARIABLE, READY_HEADER, URL_HEADER


class PlaybackMiddleware:
    """ASGI middleware. It does nothing for a request unless that carries the key in TRACEKIT_PLAYBACK_KEY."""

    def __init__(self, app: ASGIApp) -> None:
        instrument()
        self._app = app
        self._key = os.environ.get(KEY_VARIABLE, "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=list(scope.get("headers", ())))
        if KEY_HEADER not in headers and URL_HEADER not in headers:
            return await self._app(scope, receive, send)
        if reply := self._own_reply(scope, headers):
            return await reply(scope, receive, send)
        token = request_url.set(headers[URL_HEADER])
        parent = TraceContextTextMapPropagator().extract(dict(headers))
        try:
            with trace.get_tracer("tracekit").start_as_current_span("replayed request", parent):
                return await self._app(scope, receive, send)
        finally:
            request_url.reset(token)

    def _own_reply(self, scope: Scope, headers: Headers) -> Response | None:
        """A request that asks for playback and may not have it is refused, not run for real."""
        if not (self._key and hmac.compare_digest(headers.get(KEY_HEADER, "").encode(), self._key.encode())):
            return Response(f"Playback is off, or {KEY_VARIABLE} differs.", 403)
        if scope.get("method") == "OPTIONS":
            return Response(status_code=204, headers={READY_HEADER: "on"})
        if urlsplit(headers.get(URL_HEADER, "")).hostname != "127.0.0.1":
            return Response("The replay engine must be on this machine.", 403)
        return None
