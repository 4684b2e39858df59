"""uvicorn's fast HTTP parser, with the bounds that it lacks. With h11, a small request costs half more."""

import httptools
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEADER_BYTES = 64 * 1024
_MAX_PIPELINED = 16


class BoundedHttp(HttpToolsProtocol):
    _outside_body = 0
    """Bytes since the last piece of a body, so that trailers count as well as headers."""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._outside_body += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._go_on_with_h11(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        else:
            if self._outside_body > _MAX_HEADER_BYTES:
                self.send_400_response("The headers are too large.")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= _MAX_PIPELINED:
            raise httptools.HttpParserError
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._outside_body = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _go_on_with_h11(self, rest: bytes) -> None:
        """Java's client offers an upgrade to HTTP/2, and httptools would skip the body of such a request."""
        start = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        head = b"\r\n".join([start, *map(b": ".join, self.headers), b"", b""])
        self.connections.discard(self)
        successor = H11Protocol(self.config, self.server_state, self.app_state)
        successor.connection_made(self.transport)
        self.transport.set_protocol(successor)
        successor.data_received(head + rest)
