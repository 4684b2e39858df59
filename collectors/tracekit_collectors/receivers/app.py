"""The collector's HTTP side: its routes, behind one guard."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.settings import MIB
from tracekit_collectors.core.tokens import Right
from tracekit_collectors.ingest.refusal import Refusal
from tracekit_collectors.receivers.collector import Collector
from tracekit_collectors.receivers.metrics import metrics_text
from tracekit_collectors.receivers.otlp_http import otlp_routes, read_body, refuse_export
from tracekit_collectors.receivers.source import Source

_READING = ("sql", "query", "known", "trajectories", "spans", "read_file", "list_files")
_WRITING = ("require_writable", "tag", "write_file")


def create_app(collector: Collector, routes: Sequence[BaseRoute] = ()) -> Starlette:
    """Further `routes` take the read token to GET, else the write token. See `app.state.collector`."""

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def metrics(_: Request) -> Response:
        return PlainTextResponse(metrics_text(collector), media_type="text/plain; version=0.0.4")

    app = Starlette(
        routes=[
            *otlp_routes(collector.intake),
            Route("/healthz", health),
            Route("/metrics", metrics),
            *(_operation_route(collector, name) for name in (*_READING, *_WRITING)),
            *routes,
        ],
        middleware=[Middleware(_Guard, collector=collector)],
    )
    app.router.redirect_slashes = False  # exporters take a redirect for success
    app.state.collector = collector
    return app


def _operation_route(collector: Collector, name: str) -> Route:
    async def operate(request: Request) -> Response:
        with collector.api_memory.request() as claim:
            body = await read_body(request, claim)
            largest_mb = collector.settings.query_memory_mb // 8
            try:
                answer = await collector.bounded(_perform, name, body, largest_mb)
            except Refusal as refusal:
                # A worker that died in a drain has left its mark, so the next one gets round the cause.
                has_died = refusal.status is HTTPStatus.INTERNAL_SERVER_ERROR
                if not (has_died and name in _READING and collector.intake.inbox.mark.exists()):
                    raise
                answer = await collector.bounded(_perform, name, body, largest_mb)
        return Response(answer, media_type="application/json")

    return Route(f"/api/{name}", operate, methods=["POST"])


def _perform(source: Source, name: str, body: bytes, largest_mb: int) -> bytes:
    from tracekit_collectors.receivers.operations import perform  # loads the store, in the worker alone

    answer = perform(source, name, body)
    if len(answer) > largest_mb * MIB:  # it would pass through the process that takes the spans
        raise TracekitError(
            f"The answer is larger than {largest_mb} MiB. Ask for less, "
            "or raise query_memory_mb under [collector] in tracekit.toml."
        )
    return answer


class _Guard:
    """Checks each request before its body is read, and turns a refusal from any route into its answer."""

    def __init__(self, app: ASGIApp, collector: Collector) -> None:
        self._app, self._collector = app, collector

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope), scope["path"]
        headers, access = request.headers, self._collector.access
        try:
            access.check_site(headers.get("host", ""), headers.get("origin"))
            # A page may send spans from an allowed origin. No other origin may read an answer of the API.
            if "origin" in headers and path.startswith("/v1/"):
                send = partial(_send_with_cors, send, headers["origin"])
                if request.method == "OPTIONS":  # A browser asks first, and sends no token with that.
                    await _preflight(request)(scope, receive, send)
                    return
            if path != "/healthz":
                access.check_token(headers.get("authorization", ""), *_rights_for(request.method, path))
            await self._app(scope, receive, send)
        except Refusal as refusal:
            if path.startswith("/v1/"):
                self._collector.intake.refused_requests[refusal.status] += 1
                response = refuse_export(request, refusal)
            else:
                response = JSONResponse({"error": refusal.message}, refusal.status, refusal.headers)
            await response(scope, receive, send)


def _preflight(request: Request) -> Response:
    allowed = {
        "access-control-allow-methods": "POST",
        "access-control-allow-headers": request.headers.get("access-control-request-headers", "content-type"),
        "access-control-max-age": "7200",
    }
    return Response(status_code=HTTPStatus.NO_CONTENT, headers=allowed)


async def _send_with_cors(send: Send, origin: str, message: Message) -> None:
    if message["type"] == "http.response.start":
        headers = MutableHeaders(scope=message)
        headers["access-control-allow-origin"] = origin
        headers["access-control-allow-credentials"] = "true"  # navigator.sendBeacon always includes them.
        headers["access-control-expose-headers"] = "retry-after"
        headers.add_vary_header("origin")
    await send(message)


def _rights_for(method: str, path: str) -> tuple[Right, ...]:
    if path.startswith("/v1/"):
        return ("send",)
    if path == "/metrics":
        return ("read", "send")
    reads = method in ("GET", "HEAD") or path.removeprefix("/api/") in _READING
    return ("read",) if reads else ("write",)
