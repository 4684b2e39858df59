"""Checks the tools that a model is offered over plain HTTP, by a framework or a loop that we do not know."""

import http.client
import json
from contextlib import suppress
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from tracekit.recorder import offers
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url

_PROMPT_KEYS = frozenset({"messages", "contents", "input", "message"})


def check_requests() -> None:
    @around(http.client.HTTPConnection, "send")  # below urllib, requests and botocore
    def send(original: Hook, self: Any, data: Any) -> Any:
        has_headers = isinstance(data, bytes) and data.startswith(b"POST ")
        _check(data.partition(b"\r\n\r\n")[2] if has_headers else data)
        return original(self, data)

    register_post_import_hook(_check_httpx, "httpx")
    register_post_import_hook(_check_httpx, "httpx2")
    register_post_import_hook(_check_aiohttp, "aiohttp")


def _check_httpx(httpx: ModuleType) -> None:
    def send(original: Hook, self: Any, request: Any, **options: Any) -> Any:
        with suppress(httpx.RequestNotRead):
            _check(request.content)
        return original(self, request, **options)

    async def send_async(original: Hook, self: Any, request: Any, **options: Any) -> Any:
        return await send(original, self, request, **options)

    around(httpx.Client, "send")(send)
    around(httpx.AsyncClient, "send")(send_async)


def _check_aiohttp(aiohttp: ModuleType) -> None:
    @around(aiohttp.ClientSession, "_request")
    async def request(original: Hook, *args: Any, **options: Any) -> Any:
        _check(options.get("json") or options.get("data"))
        return await original(*args, **options)


def _check(body: Any) -> None:
    if not playback_url():
        return
    if isinstance(body, bytes | str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            return
    if isinstance(body, dict) and not _PROMPT_KEYS.isdisjoint(body):
        offers.check_request(body)
