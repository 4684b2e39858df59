"""Where OTLP requests wait, masked and fsynced, until the store has committed them.

A file holds the requests of one write, each behind a header with its signal, length and checksum. It gets its
name, `<time>-<random>-<spans>.otlp`, only once it is whole, so writers need no lock.
"""

import fcntl
import logging
import os
import struct
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tracekit_collectors.location import DEFAULT_STORE
from tracekit_collectors.masking import Masker
from tracekit_collectors.signals import Signal, read_request, record_lists

__all__ = ["Backlog", "Entry", "Inbox", "Signal", "create_store_folder"]

log = logging.getLogger(__name__)

_HEADER = struct.Struct("<cII")
_SIGNALS: dict[bytes, Signal] = {b"t": "traces", b"l": "logs"}
_END = b"end"  # else a file cut between two requests would look whole
_WHOLE, _PARTIAL = ".otlp", ".partial"
_ABANDONED_AFTER_S = 3600


class Entry(NamedTuple):
    """A request that is masked and ready to be written."""

    signal: Signal
    payload: bytes
    spans: int


class Backlog(NamedTuple):
    spans: int
    size: int


def create_store_folder(path: Path) -> None:
    """A folder that only its owner can read, and that git ignores."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sync_folder(path.parent)
    elif (path / ".gitignore").exists() or (path.name != DEFAULT_STORE and any(path.iterdir())):
        return  # done already, or a folder with the user's own files in it
    with suppress(PermissionError):  # a mounted volume may belong to someone else
        path.chmod(0o700)
    (path / ".gitignore").write_text("*\n")


class Inbox:
    def __init__(self, store_folder: Path, masker: Masker | None = None) -> None:
        self.folder = store_folder / "inbox"
        self.masker = masker or Masker()

    def put(self, payload: bytes, signal: Signal = "traces") -> None:
        spans = sum(map(len, record_lists(read_request(payload, signal)))) if signal == "traces" else 0
        self.write([Entry(signal, self.masker.payload(payload, signal), spans)])

    def write(self, entries: Sequence[Entry]) -> None:
        """All or none. When this returns, they survive a power cut."""
        self.create()
        name = f"{time.time_ns():020}-{os.urandom(6).hex()}-{sum(entry.spans for entry in entries)}"
        partial = self.folder / (name + _PARTIAL)
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                for signal, payload, _ in entries:
                    code = signal[0].encode()
                    file.write(_HEADER.pack(code, len(payload), _checksum(code, payload)))
                    file.write(payload)
                file.write(_END)
                file.flush()
                os.fsync(file.fileno())
            partial.rename(self.folder / (name + _WHOLE))
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        _sync_folder(self.folder)

    def create(self) -> None:
        if not self.folder.is_dir():
            create_store_folder(self.folder.parent)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(self.folder.parent)

    @contextmanager
    def claim(
        self, max_bytes: int, among: Collection[str] | None = None
    ) -> Iterator[list[tuple[Signal, bytes]]]:
        """The oldest requests, for one process at a time. They are removed if the block ends without error.

        With `among`, an earlier result of `waiting()`, a drain ends even while more keeps arriving.
        """
        if self.is_empty():
            yield []
            return
        with self._lock():
            requests: list[tuple[Signal, bytes]] = []
            claimed: dict[Path, bool] = {}
            size = 0
            for name in self.waiting():
                if among is not None and name not in among:
                    continue
                content = (self.folder / name).read_bytes()
                intact, claimed[self.folder / name] = _unpack(content)
                requests += intact
                size += len(content)
                if requests and size >= max_bytes:
                    break
            yield requests
            for path, whole in claimed.items():
                if whole:
                    path.unlink()
                else:
                    self._set_aside(path)
            self._remove_abandoned()

    def waiting(self) -> list[str]:
        """The names of the files, oldest first."""
        return sorted(file.name for file in self._files(_WHOLE))

    def is_empty(self) -> bool:
        return not any(self._files(_WHOLE))

    def backlog(self) -> Backlog:
        spans = size = 0
        for file in self._files(_WHOLE):
            with suppress(FileNotFoundError, ValueError):  # drained meanwhile, or renamed by hand
                size += file.stat().st_size
                spans += int(file.name.removesuffix(_WHOLE).rpartition("-")[2])
        return Backlog(spans, size)

    def damaged(self) -> list[Path]:
        """The files that were set aside."""
        return sorted(self.folder.glob(f"damaged/*{_WHOLE}"))

    def _files(self, suffix: str) -> Iterator[os.DirEntry[str]]:
        with suppress(FileNotFoundError), os.scandir(self.folder) as files:
            yield from (file for file in files if file.name.endswith(suffix))

    @contextmanager
    def _lock(self) -> Iterator[None]:
        # The lock is on the folder itself, so that it can be taken on a full disk.
        with _opened(self.folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough once a child has forked

    def _set_aside(self, path: Path) -> None:
        target = self.folder / "damaged" / path.name
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        log.warning("An inbox file is damaged. What was intact is stored, and the file is now %s.", target)

    def _remove_abandoned(self) -> None:
        """What a killed writer left half written was never acknowledged."""
        for file in self._files(_PARTIAL):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _ABANDONED_AFTER_S:
                    Path(file).unlink()


def _unpack(content: bytes) -> tuple[list[tuple[Signal, bytes]], bool]:
    """The intact requests in a file, and whether they are all that it holds."""
    requests: list[tuple[Signal, bytes]] = []
    offset, whole = 0, True
    while offset + _HEADER.size <= len(content):
        code, length, checksum = _HEADER.unpack_from(content, offset)
        offset += _HEADER.size + length
        payload = content[offset - length : offset]
        if code in _SIGNALS and len(payload) == length and _checksum(code, payload) == checksum:
            requests.append((_SIGNALS[code], payload))
        else:
            whole = False
    return requests, whole and content[offset:] == _END


def _checksum(code: bytes, payload: bytes) -> int:
    return zlib.crc32(payload, zlib.crc32(code))


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)
