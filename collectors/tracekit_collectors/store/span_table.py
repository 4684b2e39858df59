"""The `spans` table: every span and log record, once. All else is derived from it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.spans import LogRecord, Span
from tracekit_collectors.store.columns import Columns, arrays
from tracekit_collectors.store.table import Layout

T = TypeVar("T")

TIMESTAMP = pa.timestamp("us", "UTC")

_COLUMNS = Columns(Span)
_OWN_FIELDS: "list[pa.Field[Any]]" = [
    pa.field("batch", pa.int64()),
    pa.field("is_log", pa.bool_()),
    pa.field("start_time", TIMESTAMP),
]

SPANS = Layout(
    "spans",
    pa.schema([*_OWN_FIELDS, *_COLUMNS.fields]),
    ranged=["batch"],
    repetitive=["batch", "name", "status", "scope", "resource", "dropped_attributes", "dropped_events"],
)


@dataclass
class Telemetry:
    spans: list[Span] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)

    def extend(self, other: "Telemetry") -> None:
        self.spans += other.spans
        self.logs += other.logs

    def __len__(self) -> int:
        return len(self.spans) + len(self.logs)

    def trace_ids(self) -> set[str]:
        return {span.trace_id for span in self.spans} | {log.trace_id for log in self.logs}

    def by_trace(self) -> dict[str, "Telemetry"]:
        traces = {trace_id: Telemetry() for trace_id in self.trace_ids()}
        for span in self.spans:
            traces[span.trace_id].spans.append(span)
        for log in self.logs:
            traces[log.trace_id].logs.append(log)
        return traces

    def without(self, stored: "Telemetry") -> "Telemetry":
        """What is not stored yet, each once. Of two spans with the same ids, the first stands."""
        return Telemetry(_unseen(self.spans, stored.spans, _span_key), _unseen(self.logs, stored.logs, repr))

    def rows(self, batch: int) -> pa.Table:
        """A log record is kept as a row with its span's ids and one event."""
        carriers = [
            Span(log.trace_id, log.span_id, None, "", log.event.time_ns, 0, {}, [log.event])
            for log in self.logs
        ]
        columns = _COLUMNS.write(self.spans + carriers)
        columns |= {
            "batch": pa.repeat(batch, len(self)),
            "is_log": pa.array([False] * len(self.spans) + [True] * len(carriers), pa.bool_()),
            "start_time": timestamps(columns["start_ns"]),
        }
        return pa.table(columns, SPANS.schema)

    @classmethod
    def from_rows(cls, rows: pa.Table) -> "Telemetry":
        telemetry = cls()
        for span, is_log in zip(_COLUMNS.read(arrays(rows)), rows["is_log"].to_pylist(), strict=True):
            if is_log:
                telemetry.logs.append(LogRecord(span.trace_id, span.span_id, span.events[0]))
            else:
                telemetry.spans.append(span)
        return telemetry


def timestamps(nanoseconds: Any) -> Any:
    """Delta's timestamps end at microseconds, so the exact times are kept as integers beside them."""
    return pc.divide(nanoseconds, 1000).cast(TIMESTAMP)


def _span_key(span: Span) -> tuple[str, str]:
    return span.trace_id, span.span_id


def _unseen(records: Iterable[T], stored: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    seen = set(map(key, stored))
    fresh = []
    for record in records:
        if (identity := key(record)) not in seen:
            seen.add(identity)
            fresh.append(record)
    return fresh
