"""What the collector's processes need to open its store. Each opens only as much as it uses."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit_collectors.inbox import Inbox
from tracekit_collectors.masking import Masker
from tracekit_collectors.settings import MaskingSettings

if TYPE_CHECKING:
    from tracekit_collectors.store import Store
    from tracekit_collectors.views import View


@dataclass(frozen=True)
class Source:
    location: str
    home: Path
    """The folder with the inbox: the store itself, unless that is on S3."""
    masking: MaskingSettings
    views: Callable[[], Sequence["View"]]
    spared_traces: Callable[[], Collection[str]]
    """Those that retention keeps. Both functions are pickled, so neither can be a closure."""

    def masker(self) -> Masker:
        return Masker(self.masking.patterns, self.masking.keys)

    def open_inbox(self) -> Inbox:
        return Inbox(self.home, self.masker())

    @cached_property
    def store(self) -> "Store":
        """For jobs in worker processes."""
        from tracekit_collectors.store import Store

        return Store(self.location, self.masker())
