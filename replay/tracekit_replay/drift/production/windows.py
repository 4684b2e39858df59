"""Which two stretches of time are compared."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracekit_collectors.store import AnyStore

CLOCK_SKEW = timedelta(hours=1)
"""A trace from further in the future has a wrong clock, and must not move the windows."""
_LATEST = """
SELECT max(start_time) AS latest FROM traces
WHERE run_id IS NULL AND start_time <= $1::TIMESTAMPTZ
    AND ($2::VARCHAR IS NULL OR coalesce(service, 'unknown') = $2)
"""


@dataclass(frozen=True)
class Window:
    start: datetime
    """Not included."""
    end: datetime

    def __str__(self) -> str:
        return f"{self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M} UTC"


def choose_windows(
    store: "AnyStore", length: timedelta, against: timedelta, until: datetime | None, service: str | None
) -> tuple[Window, Window] | None:
    """The earlier window and the latest one, which ends at `until` or else with the newest trace.

    The earlier one is a whole number of `length`s, and skips back over those with no traffic.
    """
    end = until or _latest(store, datetime.now(UTC) + CLOCK_SKEW, service)
    if end is None:
        return None
    latest = Window(end - length, end)
    last_before = _latest(store, latest.start, service) or latest.start
    earlier_end = latest.start - (latest.start - last_before) // length * length
    return Window(earlier_end - ceil(against / length) * length, earlier_end), latest


def _latest(store: "AnyStore", limit: datetime, service: str | None) -> datetime | None:
    latest: datetime | None = store.query(_LATEST, [limit, service])["latest"][0].as_py()
    return latest
