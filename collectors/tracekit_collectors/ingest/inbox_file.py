"""The bytes of an inbox file: records, each behind its kind, length and checksum.

The first says how far the file was written, and the others are requests. A file that ends before that point
is damaged. What lies beyond it is an append that was cut short, and was never acknowledged.

Requests are compressed, since that costs less than writing, reading and freeing them whole.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import lz4.block  # type: ignore[import-untyped]

from tracekit_collectors.core.signals import Signal

_HEADER = struct.Struct("<cII")
_EXTENT = struct.Struct("<QQQ")
_EXTENT_KIND = b"e"
_LZ4_REACH = 64 * 1024
_SIGNALS: dict[bytes, Signal] = {b"t": "traces", b"l": "logs"}

REQUESTS_START = _HEADER.size + _EXTENT.size

Requests = list[tuple[Signal, bytes]]


class Entry(NamedTuple):
    """A request that is masked and ready to be written."""

    signal: Signal
    payload: bytes
    spans: int


class Extent(NamedTuple):
    end: int = REQUESTS_START
    spans: int = 0
    size: int = 0
    """Of the requests, before compression."""


def pack_entries(entries: Sequence[Entry], before: Extent) -> tuple[list[bytes], Extent]:
    """The bytes to append, and the file's extent with them."""
    packed = [part for entry in entries for part in _record(entry.signal[0].encode(), _compress(entry))]
    spans, size = sum(entry.spans for entry in entries), sum(len(entry.payload) for entry in entries)
    return packed, Extent(before.end + sum(map(len, packed)), before.spans + spans, before.size + size)


def pack_extent(extent: Extent) -> bytes:
    return b"".join(_record(_EXTENT_KIND, _EXTENT.pack(*extent)))


def unpack_extent(content: bytes) -> Extent | None:
    """From the start of a file. None if that is damaged."""
    if len(content) < REQUESTS_START:
        return None
    extent = Extent(*_EXTENT.unpack_from(content, _HEADER.size))
    return extent if content.startswith(pack_extent(extent)) else None


def unpack_requests(content: bytes) -> tuple[Requests, bool]:
    """The intact requests in a file, and whether they are all that it should hold."""
    extent = unpack_extent(content)
    view = memoryview(content)[: extent.end if extent else None]
    requests: Requests = []
    offset = intact_size = REQUESTS_START
    while offset + _HEADER.size <= len(view):
        kind, length, checksum = _HEADER.unpack_from(view, offset)
        offset += _HEADER.size + length
        packed = view[offset - length : offset]
        if kind in _SIGNALS and len(packed) == length and _checksum(kind, packed) == checksum:
            requests.append((_SIGNALS[kind], lz4.block.decompress(packed)))
            intact_size += _HEADER.size + length
    return requests, extent is not None and intact_size == extent.end


def _compress(entry: Entry) -> bytes:
    """In spans that are longer than lz4 looks back, it finds little for much work, so it skips along."""
    is_hopeless = entry.spans and len(entry.payload) > entry.spans * _LZ4_REACH
    return bytes(lz4.block.compress(entry.payload, mode="fast", acceleration=2**16 if is_hopeless else 8))


def _record(kind: bytes, content: bytes) -> tuple[bytes, bytes]:
    return _HEADER.pack(kind, len(content), _checksum(kind, content)), content


def _checksum(kind: bytes, content: bytes | memoryview) -> int:
    return zlib.crc32(content, zlib.crc32(kind))
