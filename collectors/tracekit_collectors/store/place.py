"""The folder or S3 prefix that holds a store, and the locks on it."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.location import inbox_home
from tracekit_collectors.core.store_format import (
    FORMAT_FILE,
    FORMAT_VERSION,
    StoreDamaged,
    check_format,
    format_file_content,
)
from tracekit_collectors.ingest.inbox import RECEIPTS, create_store_folder, sync

Role = Literal["reader", "writer"]

_RESERVE_FILE = "reserve"
_RESERVE_BYTES = 256 * 1024
"""Removing data takes a commit, and a commit takes space. On a full disk, this file gives way to it."""


class Place:
    def __init__(self, location: str, *, in_memory: bool = False) -> None:
        """With `in_memory`, new batches are kept in this object, and the store's files stay as they are."""
        self.in_memory = in_memory
        self.is_local = "://" not in location
        self.home = inbox_home(location)
        self.filesystem: fs.FileSystem
        self.delta_options: dict[str, str] = {}
        if self.is_local:
            self.location = self.root = str(self.home)
            self.uri = self.home.as_uri()
            self.filesystem = fs.LocalFileSystem()
        elif location.startswith("s3://"):
            self.location = self.uri = location.rstrip("/")
            self.root = self.uri.removeprefix("s3://")
            endpoint = os.environ.get("AWS_ENDPOINT_URL")
            self.filesystem = fs.S3FileSystem(endpoint_override=endpoint, region=os.environ.get("AWS_REGION"))
            if endpoint and endpoint.startswith("http://"):
                self.delta_options["allow_http"] = "true"
        else:
            raise TracekitError(f"{location} is no store. Give a folder, an s3:// URL or a collector's URL.")

    def path(self, *parts: str) -> str:
        return "/".join((self.root, *parts))

    def entries(self, folder: str) -> dict[str, fs.FileInfo]:
        """Lists the files of a folder by their names."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path(folder), allow_not_found=True))
        return {entry.base_name: entry for entry in found if entry.is_file}

    def folders(self, *within: str) -> list[str]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.path(*within), allow_not_found=True))
        return [entry.base_name for entry in found if not entry.is_file]

    def names(self, folder: str) -> list[str]:
        """Lists the names of a folder's Parquet files, sorted. A hidden one is the system's, and not ours."""
        return sorted(name for name in self.entries(folder) if name.endswith(".parquet") and name[0] != ".")

    def exists(self, path: str) -> bool:
        return self.filesystem.get_file_info(path).is_file

    def read(self, path: str) -> bytes:
        with self.filesystem.open_input_stream(path) as stream:
            return stream.read()

    def read_table(self, path: str) -> pa.Table:
        with reading_file(path), self.filesystem.open_input_file(path) as source:
            return pq.ParquetFile(source, page_checksum_verification=True).read(use_threads=False)

    def write_table(self, path: str, table: pa.Table) -> None:
        content = pa.BufferOutputStream()  # S3 would keep the part that a failed encoder had written.
        pq.write_table(table, content, compression="zstd", write_page_checksum=True)
        with self.writing(path) as stream:
            stream.write(content.getvalue())

    def receipt(self, folder: str, name: str) -> str:
        """Gives the path of the empty file which shows that this file was written."""
        return self.path(RECEIPTS, folder, name.removesuffix(".parquet"))

    def written(self, folder: str) -> set[str]:
        """Names the files of a folder that have a receipt."""
        return {f"{stem}.parquet" for stem in self.entries(f"{RECEIPTS}/{folder}") if stem[0] != "."}

    def write_receipt(self, folder: str, name: str) -> None:
        if self.is_local:
            (self.home / RECEIPTS / folder).mkdir(parents=True, exist_ok=True)
        self.filesystem.open_output_stream(self.receipt(folder, name), compression=None).close()

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(path)

    @contextmanager
    def writing(self, path: str) -> Iterator[pa.NativeFile]:
        """Opens a file, which appears under its name once it is whole and durable."""
        if not self.is_local:
            with self.filesystem.open_output_stream(path) as stream:
                yield stream
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with pa.OSFile(str(partial), "wb") as stream:
                yield stream
            sync(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync(target.parent)

    def check_format(self) -> int | None:
        """Returns the store's format, or None if there is no store here. Refuses a newer one."""
        return check_format(self.root, self.read)

    def create(self) -> None:
        """Makes the store, or marks an older one as upgraded, so that an older tracekit leaves it alone."""
        version = self.check_format()
        if version == FORMAT_VERSION:
            return
        if version and self.is_local:  # The writers' lock is on this file, so it must not be replaced.
            with (self.home / FORMAT_FILE).open("r+b") as file:
                file.write(format_file_content())
                file.truncate()
            sync(self.home / FORMAT_FILE)
        else:
            create_store_folder(self.home)
            with self.writing(self.path(FORMAT_FILE)) as stream:
                stream.write(format_file_content())
        self.keep_reserve()

    def keep_reserve(self) -> None:
        if self.is_local and not (self.home / _RESERVE_FILE).exists():
            with suppress(OSError), self.writing(self.path(_RESERVE_FILE)) as stream:
                stream.write(os.urandom(_RESERVE_BYTES))  # A disk that compresses would not store zeros.

    def release_reserve(self) -> None:
        self.delete(self.path(_RESERVE_FILE))

    def lease(self, role: Role) -> ExitStack:
        """Until it is closed, no file that this reader or writer may need is removed from a local store."""
        return self._lock(role, fcntl.LOCK_SH)

    def without(self, role: Role, *, wait: bool) -> ExitStack:
        """Keeps everyone in this role out. Raises BlockingIOError if one is in and `wait` is false."""
        return self._lock(role, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _lock(self, role: Role, operation: int) -> ExitStack:
        # Locks are on what is there already, so that they work on a full or read-only disk.
        with ExitStack() as held, suppress(FileNotFoundError):
            if self.is_local:
                descriptor = os.open(self.root if role == "reader" else self.path(FORMAT_FILE), os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, operation)
                return held.pop_all()
        return ExitStack()


@contextmanager
def reading_file(path: str) -> Iterator[None]:
    """Names the file in an error of the Parquet reader, which does not."""
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except (OSError, pa.ArrowException, UnicodeError) as error:
        raise StoreDamaged(f"{path} cannot be read: {str(error).strip()}") from error
