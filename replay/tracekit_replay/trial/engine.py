"""The loopback server that agents ask for tool results, and send their spans to."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.ingest.otlp import parse_request
from tracekit_collectors.receivers.admission import Export, expand
from tracekit_replay.core.protocol import (
    ApprovalRequest,
    CallDone,
    CallRequest,
    Refusal,
    RehearsalEnd,
    ToolsRequest,
)
from tracekit_replay.trial.guard import ToolGuard
from tracekit_replay.trial.session import Session

MAX_BODY_BYTES = 256 * 2**20
Message = TypeVar("Message")
_CALL, _TOOLS, _REFUSAL = TypeAdapter(CallRequest), TypeAdapter(ToolsRequest), TypeAdapter(Refusal)
_DONE, _APPROVAL, _REHEARSED = TypeAdapter(CallDone), TypeAdapter(ApprovalRequest), TypeAdapter(RehearsalEnd)


class Engine:
    """Each session has a URL of its own that cannot be guessed, and that is gone when the session ends."""

    def __init__(self, guard: ToolGuard) -> None:
        self._guard = guard
        self._sessions: dict[str, Session] = {}
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        handlers = {
            "call": self._call,
            "done": self._done,
            "situation": self._situation,
            "approval": self._approval,
            "rehearse": self._rehearse,
            "rehearsed": self._rehearsed,
            "tools": self._tools,
            "refuse": self._refuse,
            "v1/{signal}": self._export,
        }
        routes = [Route(f"/{{key}}/{path}", handler, methods=["POST"]) for path, handler in handlers.items()]
        config = uvicorn.Config(
            Starlette(routes=routes), log_config=None, access_log=False, lifespan="off", ws="none"
        )
        self._server = uvicorn.Server(config)
        # No daemon: uvloop crashes the process if it is still running while Python shuts down.
        threading.Thread(target=self._server.run, args=([self._listener],), daemon=False).start()

    @contextlib.contextmanager
    def serving(self, session: Session) -> Iterator[str]:
        self._sessions[session.key] = session
        try:
            yield f"{self.url}/{session.key}"
        finally:
            del self._sessions[session.key]
            if session.real_calls:
                session.real_calls.close()

    def close(self) -> None:
        self._server.should_exit = self._server.force_exit = True

    def _session(self, request: Request) -> Session:
        if session := self._sessions.get(request.path_params["key"]):
            return session
        raise HTTPException(404, "This trial is over. Do not run the tool.")

    async def _call(self, request: Request) -> Response:
        return JSONResponse(self._session(request).answer(await _message(request, _CALL)))

    async def _done(self, request: Request) -> Response:
        done = await _message(request, _DONE)
        calls = self._session(request).real_calls
        return JSONResponse(calls.end(done["id"], done.get("raised", False)) if calls else {"action": "run"})

    async def _situation(self, request: Request) -> Response:
        return JSONResponse(self._session(request).situation.current)

    async def _approval(self, request: Request) -> Response:
        return JSONResponse(self._session(request).answer_approval(await _message(request, _APPROVAL)))

    async def _rehearse(self, request: Request) -> Response:
        calls = self._session(request).real_calls
        return JSONResponse(calls and calls.begin_rehearsal())

    async def _rehearsed(self, request: Request) -> Response:
        return JSONResponse(self._session(request).still_asks(await _message(request, _REHEARSED)))

    async def _tools(self, request: Request) -> Response:
        session = self._session(request)
        reason = self._guard.objection(session, await _message(request, _TOOLS))
        session.refusal = session.refusal or reason
        return JSONResponse(Refusal(reason=reason))

    async def _refuse(self, request: Request) -> Response:
        self._session(request).refusal = (await _message(request, _REFUSAL))["reason"]
        return JSONResponse({})

    async def _export(self, request: Request) -> Response:
        session = self._session(request)
        signal: Any = request.path_params["signal"]
        is_json = "json" in request.headers.get("content-type", "")
        if signal in ("traces", "logs"):
            compressed = request.headers.get("content-encoding") in ("gzip", "deflate")
            export = expand(Export(signal, await request.body(), is_json, compressed), MAX_BODY_BYTES)
            if export is None:
                raise HTTPException(413)
            try:
                session.receive(parse_request(export.body, signal, json=is_json))
            except TracekitError as error:
                raise HTTPException(400, str(error)) from None
        return JSONResponse({}) if is_json else Response(media_type="application/x-protobuf")


async def _message(request: Request, kind: TypeAdapter[Message]) -> Message:
    try:
        return kind.validate_python(await request.json())
    except (ValidationError, ValueError, RecursionError) as error:
        raise HTTPException(400, f"This is not a playback message: {error}") from None
