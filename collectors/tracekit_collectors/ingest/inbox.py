"""Where OTLP requests wait, masked and fsynced, until the store has committed them.

A file gets its name, `<time>-<random>.otlp`, only once it is whole, so writers need no lock. One that its
writer may append to is `.open` instead, until a drainer renames it. Each has a receipt, an empty file in
another folder, by which its removal is noticed.
"""

import fcntl
import logging
import os
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tracekit_collectors.core.location import DEFAULT_STORE
from tracekit_collectors.core.signals import Signal, read_request, record_lists
from tracekit_collectors.ingest.inbox_file import (
    REQUESTS_START,
    Entry,
    Extent,
    Requests,
    pack_entries,
    pack_extent,
    unpack_extent,
    unpack_requests,
)
from tracekit_collectors.masking import Masker

log = logging.getLogger(__name__)

RECEIPTS = "receipts"

_WHOLE, _OPEN, _PARTIAL, _FAILED = ".otlp", ".open", ".partial", ".failed"
_FATAL = "-fatal"
"""Ends the name of a file whose request has killed a drainer."""
_PIECE_BYTES = 4 * 2**20
"""A file grows to about this size, and a drainer gets about as much at a time."""
_ABANDONED_AFTER_S = 3600


class Backlog(NamedTuple):
    spans: int
    size: int


def create_store_folder(path: Path) -> None:
    """Makes a folder that only its owner can read, and that git ignores."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync(path.parent)
    elif (path / ".gitignore").exists() or (path.name != DEFAULT_STORE and any(path.iterdir())):
        return  # done already, or a folder with the user's own files in it
    with suppress(PermissionError):  # a mounted volume may belong to someone else
        path.chmod(0o700)
    (path / ".gitignore").write_text("*\n")


class Claim:
    """Gives the requests of some files in pieces, oldest first, and remembers how far it got."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.taken: dict[Path, bool] = {}
        """For each file that was given, whether it was whole."""
        self.unreadable: list[str] = []
        self._paths = deque(paths)

    def __iter__(self) -> Iterator[Requests]:
        piece: Requests = []
        size = 0
        while self._paths:
            path = self._paths.popleft()
            try:
                intact, self.taken[path] = unpack_requests(_read(path))
            except FileNotFoundError:  # It has been committed.
                continue
            except OSError as error:
                log.warning("The inbox file %s cannot be read, and is left waiting: %s", path, error.strerror)
                self.unreadable.append(path.name)
                continue
            piece += intact
            size += sum(len(payload) for _, payload in intact)
            if size >= _PIECE_BYTES:
                yield piece
                piece, size = [], 0
        if piece:
            yield piece

    def __bool__(self) -> bool:
        """Tells whether any file is left."""
        return bool(self._paths)

    def again(self) -> Requests:
        """Reads the requests that were given so far once more."""
        return [request for path in self.taken for request in unpack_requests(_read(path))[0]]


class Inbox:
    def __init__(self, store_folder: Path, masker: Masker | None = None) -> None:
        self.folder = store_folder / "inbox"
        self.mark = self.folder / "draining"
        """Is there while a drainer works, and after one has died."""
        self.masker = masker or Masker()
        self._receipts = store_folder / RECEIPTS / "inbox"
        self._open_file: tuple[Path, Extent] | None = None

    def put(self, payload: bytes, signal: Signal = "traces") -> None:
        spans = sum(map(len, record_lists(read_request(payload, signal)))) if signal == "traces" else 0
        self.write([Entry(signal, self.masker.payload(payload, signal), spans)])

    def write(self, entries: Sequence[Entry]) -> None:
        """Writes all or none. When this returns, they survive a power cut."""
        self._new_file(entries, _WHOLE)

    def append(self, entries: Sequence[Entry]) -> None:
        """Does what `write` does at a third of the cost, for a steady stream from one thread at a time."""
        current, self._open_file = self._open_file, None
        if current and current[1].size < _PIECE_BYTES:
            path, extent = current
            with suppress(FileNotFoundError):
                extent = _extend(path, extent, entries)
                path.stat()  # if a drainer took it meanwhile, it may have read too early
                self._open_file = path, extent
                return
        self._open_file = self._new_file(entries, _OPEN)

    def create(self) -> None:
        if not self.folder.is_dir():
            create_store_folder(self.folder.parent)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            sync(self.folder.parent)

    @contextmanager
    def claim(self, among: Collection[str] | None = None) -> Iterator["Claim"]:
        """Gives the waiting requests to one process at a time.

        The pieces that the block took are removed if it ends without error.
        With `among`, an earlier result of `waiting()`, a drain ends even while more keeps arriving.
        """
        if self.is_empty():
            yield Claim([])
            return
        with self.lock():
            claim = Claim([self.folder / name for name in self.waiting() if among is None or name in among])
            yield claim
            for path, is_whole in claim.taken.items():
                if is_whole:
                    self.remove(path)
                else:
                    self._set_aside(path)
            self._remove_abandoned()

    def peek(self) -> "Claim":
        """Gives the waiting requests and changes nothing. Hold `lock()`, or a drainer may take some first."""
        return Claim(sorted(map(Path, self._files(_WHOLE, _OPEN))))

    def keep_failed(self, signal: Signal, payload: bytes, *, is_fatal: bool = False) -> None:
        """Keeps a request that could not be stored where it holds up no other."""
        self._new_file([Entry(signal, payload, 0)], _FAILED, _FATAL if is_fatal else "")

    def failed(self) -> list[Path]:
        return sorted(map(Path, self._files(_FAILED)))

    def retry_failed(self) -> None:
        with self.lock():
            for path in self.failed():
                if path.stem.endswith(_FATAL):
                    self.mark.touch()
                path.rename(path.with_suffix(_WHOLE))

    @contextmanager
    def marked(self) -> Iterator[None]:
        with suppress(OSError):  # On a full disk, the work itself says what is wrong.
            self.mark.touch()
        try:
            yield
        finally:
            with suppress(OSError):
                self.mark.unlink()

    def remove(self, path: Path) -> None:
        self.forget(path.stem)
        path.unlink(missing_ok=True)

    def missing(self) -> list[str]:
        """Names the files that someone else has removed, without their suffixes."""
        with self.lock():
            return sorted(
                receipt.name
                for receipt in self._receipts.glob("[0-9]*")
                # This is the order in which a file is renamed, so none slips through.
                if not any(
                    (self.folder / f"{receipt.name}{suffix}").exists()
                    for suffix in (_PARTIAL, _OPEN, _WHOLE, _FAILED)
                )
                and receipt.exists()
            )

    def forget(self, name: str) -> None:
        (self._receipts / name).unlink(missing_ok=True)

    def waiting(self) -> list[str]:
        """Lists the names of the files, oldest first. Nothing is appended to them from now on."""
        for path in list(map(Path, self._files(_OPEN))):
            with suppress(FileNotFoundError):  # another drainer was first
                path.rename(path.with_suffix(_WHOLE))
        return sorted(file.name for file in self._files(_WHOLE))

    def is_empty(self) -> bool:
        return not any(self._files(_WHOLE, _OPEN))

    def backlog(self) -> Backlog:
        spans = size = 0
        for file in self._files(_WHOLE, _OPEN):
            with suppress(OSError), _opened(file) as descriptor:  # It may have been drained meanwhile.
                extent = unpack_extent(os.read(descriptor, REQUESTS_START)) or Extent()
                size += extent.size
                spans += extent.spans
        return Backlog(spans, size)

    def damaged(self) -> list[Path]:
        """Lists the files that were set aside."""
        return sorted(self.folder.glob(f"damaged/*{_WHOLE}"))

    def _new_file(self, entries: Sequence[Entry], suffix: str, label: str = "") -> tuple[Path, Extent]:
        self.create()
        partial = self.folder / f"{time.time_ns():020}-{os.urandom(6).hex()}{label}{_PARTIAL}"
        try:
            partial.touch(0o600, exist_ok=False)
            extent = _extend(partial, Extent(), entries)
            self._receipts.mkdir(parents=True, exist_ok=True)
            (self._receipts / partial.stem).touch()
            path = partial.rename(partial.with_suffix(suffix))
        except BaseException:
            self.remove(partial)
            raise
        sync(self.folder)
        return path, extent

    def _files(self, *suffixes: str) -> Iterator[os.DirEntry[str]]:
        with suppress(FileNotFoundError), os.scandir(self.folder) as files:
            yield from (file for file in files if file.name.endswith(suffixes))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keeps drainers out. The lock is on the folder itself, so that it can be taken on a full disk."""
        if not self.folder.is_dir():
            yield
            return
        with _opened(self.folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough once a child has forked

    def _set_aside(self, path: Path) -> None:
        target = self.folder / "damaged" / path.name
        target.parent.mkdir(exist_ok=True)
        self.forget(path.stem)
        path.rename(target)
        log.warning("An inbox file is damaged. What was intact is stored, and the file is now %s.", target)

    def _remove_abandoned(self) -> None:
        """What a killed writer left half written was never acknowledged."""
        for file in self._files(_PARTIAL):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _ABANDONED_AFTER_S:
                    self.remove(Path(file))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:  # A drainer renames open files without the lock.
        return path.with_suffix(_WHOLE).read_bytes()


def _extend(path: Path, before: Extent, entries: Sequence[Entry]) -> Extent:
    packed, after = pack_entries(entries, before)
    with path.open("r+b") as file:
        file.seek(before.end)
        file.writelines(packed)
        file.flush()
        os.pwrite(file.fileno(), pack_extent(after), 0)
        os.fsync(file.fileno())
    return after


@contextmanager
def _opened(path: os.PathLike[str]) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(path: Path) -> None:
    """Makes a file's content, or a folder's list of names, survive a power cut."""
    with _opened(path) as descriptor:
        os.fsync(descriptor)
