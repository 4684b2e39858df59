"""Runs the two queries: one counts, and the other adds the counts up."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.store import AnyStore, Store, open_store
from tracekit_collectors.store.spread import spread
from tracekit_replay.drift.production.windows import Window

SLICES = 16
"""Of time, each one task on a cluster."""


class Topic(NamedTuple):
    service: str
    measure: str
    subject: str
    """The tool or the argument, for measures that have one."""


@dataclass
class Counts:
    """Of traces, by period. Period 0 is the latest window, and each further one lies a window earlier."""

    totals: dict[int, int] = field(default_factory=dict)
    values: dict[str, dict[int, int]] = field(default_factory=dict)


def count_traces(
    store: AnyStore, earlier: Window, latest: Window, service: str | None, scheduler: str | None
) -> dict[Topic, Counts]:
    shared = [latest.end, (latest.end - latest.start) // timedelta(microseconds=1), service]
    if scheduler is None:
        parts = [store.query(_sql("counts"), [earlier.start, latest.end, *shared])]
    else:
        location = store.place.location if isinstance(store, Store) else store.location
        cuts = [earlier.start + (latest.end - earlier.start) * step / SLICES for step in range(SLICES + 1)]
        slices = [[start, end, *shared] for start, end in pairwise(cuts)]
        parts = list(spread(partial(_count_on_worker, location), slices, scheduler))
    with duckdb.connect() as connection:
        rows = connection.register("counts", pa.concat_tables(parts)).execute(_sql("merge")).fetchall()
    topics: dict[Topic, Counts] = defaultdict(Counts)
    for name, period, measure, subject, value, traces in rows:
        counts = topics[Topic(name, measure, subject)]
        (counts.totals if value is None else counts.values.setdefault(value, {}))[period] = traces
    return dict(topics)


def _count_on_worker(location: str, parameters: list[Any]) -> pa.Table:
    store = open_store(location)
    # A folder that is not there reads as an empty store, which would pass for a lull in traffic.
    if not len(store.query("SELECT 1 FROM traces LIMIT 1")):
        raise TracekitError(
            f"A Dask worker cannot see the store {location}. Use S3, or a folder that all share."
        )
    return store.query(_sql("counts"), parameters)


def _sql(name: str) -> str:
    return (files(__package__) / f"{name}.sql").read_text("utf-8")
