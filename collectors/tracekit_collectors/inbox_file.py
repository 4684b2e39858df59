"""The bytes of an inbox file: records, each behind its kind, length and checksum.

The first says how far the file was written, and the others are requests. A file that ends before that point
is damaged. What lies beyond it is an append that was cut short, and was never acknowledged.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracekit_collectors.signals import Signal

_HEADER = struct.Struct("<cII")
_EXTENT = struct.Struct("<QQ")
_EXTENT_KIND = b"e"
_SIGNALS: dict[bytes, Signal] = {b"t": "traces", b"l": "logs"}

REQUESTS_START = _HEADER.size + _EXTENT.size

Requests = list[tuple[Signal, bytes]]


class Entry(NamedTuple):
    """A request that is masked and ready to be written."""

    signal: Signal
    payload: bytes
    spans: int


class Extent(NamedTuple):
    size: int = REQUESTS_START
    spans: int = 0

    def after(self, entries: Sequence[Entry]) -> "Extent":
        size = sum(_HEADER.size + len(entry.payload) for entry in entries)
        return Extent(self.size + size, self.spans + sum(entry.spans for entry in entries))


def pack_extent(extent: Extent) -> bytes:
    content = _EXTENT.pack(*extent)
    return _header(_EXTENT_KIND, content) + content


def pack_entries(entries: Sequence[Entry]) -> Iterator[bytes]:
    for signal, payload, _ in entries:
        yield _header(signal[0].encode(), payload)
        yield payload


def unpack_extent(content: bytes) -> Extent | None:
    """From the start of a file. None if that is damaged."""
    if len(content) < REQUESTS_START:
        return None
    extent = Extent(*_EXTENT.unpack_from(content, _HEADER.size))
    return extent if content.startswith(pack_extent(extent)) else None


def unpack_requests(content: bytes) -> tuple[Requests, bool]:
    """The intact requests in a file, and whether they are all that it should hold."""
    extent = unpack_extent(content)
    content = content[: extent.size] if extent else content
    requests: Requests = []
    offset = intact_size = REQUESTS_START
    while offset + _HEADER.size <= len(content):
        kind, length, checksum = _HEADER.unpack_from(content, offset)
        offset += _HEADER.size + length
        payload = content[offset - length : offset]
        if kind in _SIGNALS and len(payload) == length and _checksum(kind, payload) == checksum:
            requests.append((_SIGNALS[kind], payload))
            intact_size += _HEADER.size + length
    return requests, extent is not None and intact_size == extent.size


def _header(kind: bytes, content: bytes) -> bytes:
    return _HEADER.pack(kind, len(content), _checksum(kind, content))


def _checksum(kind: bytes, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(kind))
