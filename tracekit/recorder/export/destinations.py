"""Chooses between the project's store and an OTLP endpoint. Either way, spans are masked first."""

from pathlib import Path
from typing import Any, Protocol

from tracekit.recorder.export.encoding import Batch
from tracekit_collectors.inbox import Inbox
from tracekit_collectors.location import read_settings_file, store_location
from tracekit_collectors.masking import Masker


class Destination(Protocol):
    def put(self, batch: Batch) -> None: ...

    def close(self) -> int:
        """Gives the number of spans that were accepted and then dropped."""

    def is_served_by(self, processors: Any) -> bool: ...


class LocalStore:
    def __init__(self, folder: Path, masker: Masker) -> None:
        self._inbox = Inbox(folder, masker)

    def put(self, batch: Batch) -> None:
        self._inbox.put(batch.payload)

    def close(self) -> int:
        return 0

    def is_served_by(self, processors: Any) -> bool:
        return False


def open_destination(root: Path) -> Destination:
    settings = read_settings_file(root)
    masker = Masker(**settings.get("masking", {}))
    return LocalStore(Path(store_location(root, settings.get("store"))), masker)
