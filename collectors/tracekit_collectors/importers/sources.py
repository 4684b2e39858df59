"""Opening what the user named, and telling its encoding by its first bytes."""

import gzip
import io
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tracekit_collectors.importers.json_stream import JsonStream
from tracekit_collectors.importers.protobuf_stream import read_requests

STDIN = "-"

_HEAD_BYTES = 256
# A request begins with the byte of a line break, but text has no such control characters after it.
_PROTOBUF = re.compile(rb"(\x00...)?\n[^\x00].*[\x00-\x08\x0e-\x1a]", re.DOTALL)


def list_files(names: Sequence[str]) -> Iterator[str]:
    """A folder stands for all the files below it, but for hidden ones. An empty one stands for itself."""
    for name in names:
        yield from (name != STDIN and _files_below(name)) or [name]


def read_records(name: str) -> Iterator[tuple[str, Any]]:
    """Each JSON value, table row or protobuf request in a file, with its place."""
    with ExitStack() as stack:
        head, file = _peek(sys.stdin.buffer if name == STDIN else stack.enter_context(Path(name).open("rb")))
        if head.startswith(b"\x1f\x8b"):
            head, file = _peek(gzip.GzipFile(fileobj=file))
        if head.startswith(b"PAR1"):
            yield from _parquet_rows(file)
        elif protobuf := _PROTOBUF.match(head):
            yield from read_requests(file, has_lengths=bool(protobuf[1]))
        else:
            text = io.TextIOWrapper(file, json.detect_encoding(head))
            yield from ((f"line {line}", value) for line, value in JsonStream(text))


def _files_below(folder: str) -> list[str]:
    """With the folders that cannot be listed, so that they are reported."""
    found: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=lambda error: found.append(error.filename)):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found.extend(str(Path(parent, name)) for name in files if not name.startswith("."))
    return sorted(found)


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))


def _peek(file: Any) -> tuple[bytes, io.BufferedReader]:
    head = file.read(_HEAD_BYTES)
    return head, io.BufferedReader(_Rewound(head, file))


def _parquet_rows(file: io.BufferedReader) -> Iterator[tuple[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = pq.ParquetFile(pa.BufferReader(file.read())).iter_batches(batch_size=1000)
    rows = (row for batch in batches for row in batch.to_pylist())
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
