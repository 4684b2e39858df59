"""A connection that never finishes a request is closed, and one that is being served is not."""

import asyncio
import errno
import socket
from contextlib import suppress

import pytest
import uvicorn
from starlette.responses import Response

from tracekit_collectors.core.settings import CollectorSettings
from tracekit_collectors.masking import Masker
from tracekit_collectors.receivers import http_protocol, otlp_grpc
from tracekit_collectors.receivers import server as collector_server
from tracekit_collectors.receivers.access import Access
from tracekit_collectors.receivers.collector import Collector
from tracekit_collectors.receivers.source import Source

REQUEST = b"GET / HTTP/1.1\r\nhost: a\r\n\r\n"
UPGRADE = b"GET / HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n"
DEADLINE_S = 0.3


async def slow_app(scope, receive, send):
    await asyncio.sleep(2 * DEADLINE_S)
    await Response(b"done")(scope, receive, send)


async def converse(first, unfinished):
    """Sends a whole request, if any, and then the start of another. Returns once the server has closed."""
    config = uvicorn.Config(
        slow_app, http=http_protocol.BoundedHttp, lifespan="off", log_config=None, timeout_keep_alive=600
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        client.sendall(first or unfinished)
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(sock=client)
        try:
            async with asyncio.timeout(30):
                if first:
                    await reader.readuntil(b"done")
                    writer.write(unfinished)
                return await reader.read()
        finally:
            writer.close()
            server.should_exit = True
            await serving


@pytest.mark.parametrize(
    ("first", "unfinished"), [(b"", b""), (b"", REQUEST[:20]), (REQUEST, b"G"), (UPGRADE, REQUEST[:20])]
)
def test_unfinished_headers_close_the_connection(monkeypatch, first, unfinished):
    monkeypatch.setattr(http_protocol, "HEADER_SECONDS", DEADLINE_S)
    assert asyncio.run(converse(first, unfinished)) == b""


HTTP2_HELLO = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\x04\0\0\0\0\0" + b"\0\0\0\x04\x01\0\0\0\0"


async def stay_silent(folder, said):
    """Says this to the gRPC server, and answers nothing. Returns once the server has closed."""
    source = Source(str(folder), Masker(), tuple, tuple)
    server = otlp_grpc.grpc_server(Collector(source, CollectorSettings(), Access("127.0.0.1", {}, [])))
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(said)
        async with asyncio.timeout(60):
            with suppress(ConnectionResetError):
                await reader.read()
    finally:
        writer.close()
        await server.stop(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("said", "limit"),
    [(b"", "HEADER_SECONDS"), (HTTP2_HELLO[:10], "HEADER_SECONDS"), (HTTP2_HELLO, "IDLE_SECONDS")],
)
def test_a_silent_grpc_connection_is_closed(monkeypatch, tmp_path, said, limit):
    for name in ("HEADER_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(otlp_grpc, name, 1 if name == limit else 600)
    asyncio.run(stay_silent(tmp_path, said))


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="this system has no such timeout")
def test_a_peer_that_takes_no_answer_is_dropped(monkeypatch):
    monkeypatch.setattr(collector_server, "IDLE_SECONDS", 1)
    with (
        collector_server._listen(collector_server.Listening("127.0.0.1", 0), 0, "--port") as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as served,
    ):
        served.settimeout(30)
        with pytest.raises(TimeoutError) as raised:
            served.sendall(bytes(64 * 2**20))
    assert raised.value.errno == errno.ETIMEDOUT  # Python's own timeout has no number.
