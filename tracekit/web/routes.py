"""The page's URLs. This runs in the process that takes the spans, so it loads nothing heavy."""

from http import HTTPStatus
from pkgutil import resolve_name
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from tracekit.web import STATIC
from tracekit.web.exchange import Call, Reply
from tracekit_collectors.ingest.refusal import Refusal
from tracekit_collectors.receivers.otlp_http import read_body

if TYPE_CHECKING:
    from tracekit_collectors.receivers.source import Source
    from tracekit_replay.project import Project

VIEWS = {
    "GET /": "drift:front_page",
    "GET /panels/heat-map": "drift:heat_map",
    "GET /panels/production": "drift:production",
    "GET /runs": "runs:run_list",
    "GET /runs/{run}": "runs:run_page",
    "GET /runs/{run}/affected": "runs:affected_page",
    "GET /runs/{run}/affected.csv": "runs:affected_csv",
    "GET /runs/{run}/cases/{case}": "cases:case_page",
    "GET /runs/{run}/cases/{case}/accept": "cases:preview_acceptance",
    "POST /runs/{run}/cases/{case}/accept": "cases:accept_trial",
    "GET /traces": "traces:trace_list",
    "GET /traces/{trace}": "traces:trace_page",
    "GET /traces/{trace}/promote": "traces:preview_promotion",
    "POST /traces/{trace}/promote": "traces:promote_trace",
    "POST /traces/{trace}/tags": "traces:tag_trace",
    "POST /traces/{trace}/tags/remove": "traces:untag_trace",
    "GET /panels/span/{trace}": "traces:span_panel",
    "GET /audit": "audit:audit_page",
    "GET /sql": "sql:editor",
    "GET /sql.csv": "sql:download",
    "GET /panels/schema": "sql:schema",
}
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def page_routes(project: "Project") -> list[BaseRoute]:
    routes = [_route(project, address, view) for address, view in VIEWS.items()]
    return [
        *routes,
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/{name:path}", _no_such_page, methods=["GET", "POST"]),
    ]


def _route(project: "Project", address: str, view: str) -> Route:
    method, path = address.split()

    async def respond(request: Request) -> Response:
        _refuse_other_sites(request)
        collector = request.app.state.collector
        with collector.api_memory.request() as claim:
            form = parse_qsl((await read_body(request, claim)).decode(errors="replace"))
        query = {name: value for name, value in request.query_params.items() if value} | dict(form)
        call = Call(view, project.root, project.suite_name, request.url.path, request.path_params, query)
        try:
            reply: Reply = await collector.bounded(_answer, call)
        except Refusal as refusal:
            return _error_page(refusal.status, refusal.message)
        return Response(reply.body, reply.status, {**HEADERS, **reply.headers}, reply.media_type)

    return Route(path, respond, methods=[method])


def _no_such_page(request: Request) -> Response:
    if request.method == "GET" and request.url.path.endswith("/"):
        # A second slash at the start would name another host.
        path = "/" + request.url.path.strip("/\\")
        return RedirectResponse(f"{quote(path)}?{request.url.query}".removesuffix("?"), headers=HEADERS)
    return _error_page(HTTPStatus.NOT_FOUND, f"There is no page at {request.url.path}.")


def _error_page(status: int, message: str) -> Response:
    from tracekit.web.rendering import render

    return Response(render("error.html", message=message), status, HEADERS, "text/html")


def _refuse_other_sites(request: Request) -> None:
    """Another site may link here, but may not post, nor start queries from an image or a frame."""
    is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    if request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link:
        raise Refusal(HTTPStatus.FORBIDDEN, "This request comes from another site.")


def _answer(source: "Source", call: Call) -> Reply:
    from tracekit.web.visit import Visit

    visit = Visit(source, call)
    visit.require_known_suite()
    reply: Reply = resolve_name(f"tracekit.web.views.{call.view}")(visit)
    return reply
