"""DuckDB views over the store's files as they are now."""

import glob
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import VARCHAR

from tracekit_collectors.core.views import Folder, View, words
from tracekit_collectors.store.bundles import folder_paths
from tracekit_collectors.store.delta_log import DataFile
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.one_trace import sole_trace
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.recordings import REFERENCE_START, read_recording
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, likely_batches, span_batches

_LISTS_VIEWS = {"show", "information_schema", "duckdb_views", "duckdb_columns", "sqlite_master", "pragma"}
_CURRENT_ROWS = """
    FROM {rows} AS row ANTI JOIN (SELECT key, batch FROM {later} WHERE supersedes > 0) AS later
    ON row.key = later.key AND row.batch < later.batch
"""


_MACROS, *_VIEWS = re.split(
    r"^-- view: (\w+)$", Path(__file__).with_name("views.sql").read_text(), flags=re.M
)
STORE_VIEWS = [View(name, sql, {}) for name, sql in zip(_VIEWS[::2], _VIEWS[1::2], strict=True)]


def reads_trajectories(sql: str, views: Sequence[View]) -> bool:
    """Tells whether a query needs the table `trajectories`, through any number of views."""
    unseen = {view.name: view for view in (*STORE_VIEWS, *views)}
    named = words(sql)
    while reached := named & unseen.keys():
        named = named.union(*(words(unseen.pop(name).sql) for name in reached))
    return "current_rows" in named


class Catalog:
    """With `paths` false, DuckDB gets Arrow datasets, and so needs no access to any file."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, place: Place, views: Sequence[View], *, paths: bool
    ) -> None:
        self._connection, self._place, self._paths = connection, place, paths and place.is_local
        self._waiting = {view.name: view for view in (*STORE_VIEWS, *views)}
        self.files: list[str] = []
        """Those that the open views read by their paths."""
        self._registered = 0
        self._has_macros = False
        self._table = cache(lambda name: Table(place, SPANS if name == SPANS.name else TRAJECTORIES))

    def open_all(self) -> None:
        self._open(list(self._waiting))

    def open_for(self, sql: str, parameters: Sequence[Any]) -> None:
        named = words(sql)
        if trace_id := sole_trace(self._connection, sql, parameters):
            self._narrow_to(trace_id, with_spans=bool(named & {"spans", "logs"}))
        self._open(list(self._waiting) if named & _LISTS_VIEWS else named)

    def _narrow_to(self, trace_id: str, *, with_spans: bool) -> None:
        trajectories = self._table(TRAJECTORIES.name)
        if with_spans:
            spans = self._table(SPANS.name)
            spans.narrow_to(span_batches(spans, trajectories, [trace_id]))
        trajectories.narrow_to(likely_batches(trajectories, [trace_id]))
        self._connection.execute("SET parquet_metadata_cache = true")  # A footer is asked for four times.

    def _open(self, names: Iterable[str]) -> None:
        for name in names:
            if view := self._waiting.pop(name, None):
                self._create(view)

    def _create(self, view: View) -> None:
        named = words(view.sql)
        self._open(named - view.sources.keys())
        if named & {"recording", "attributes_json"}:
            self._create_macros()
        selects = {name: self._source(source) for name, source in view.sources.items()}
        if "span_rows" in named:
            selects["span_rows"] = f"FROM {self._rows(SPANS)}"
        if "current_rows" in named:
            selects["current_rows"] = self._current_rows()
        sources = ", ".join(f'"{name}" AS NOT MATERIALIZED ({select})' for name, select in selects.items())
        select = f"WITH {sources} FROM (\n{view.sql.rstrip().rstrip(';')}\n)" if selects else view.sql
        self._connection.execute(f'CREATE VIEW "{view.name}" AS {select}')

    def _create_macros(self) -> None:
        if not self._has_macros:
            self._has_macros = True
            read = partial(read_recording, self._place)
            self._connection.create_function(
                "read_recording", lambda reference: read(reference), [VARCHAR], VARCHAR
            )
            self._connection.execute(_MACROS.replace("$reference_start", REFERENCE_START))

    def _source(self, source: Folder | Callable[[], pa.Table]) -> str:
        if not isinstance(source, Folder):
            return f"FROM {self._register(source())}"
        paths = folder_paths(self._place, source.name)
        return f"FROM {self._files(paths, source.schema)}"

    def _rows(self, layout: Layout, files: Sequence[DataFile] | None = None) -> str:
        table = self._table(layout.name)
        files = table.files if files is None else files
        is_uniform = all(file.name.startswith(layout.fingerprint) for file in files)
        stored = self._files(
            [table.path(file) for file in files if not file.content], layout.schema, is_uniform
        )
        if not (in_memory := [file.content for file in files if file.content]):
            return stored
        import pyarrow.dataset

        parquet: Any = pyarrow.dataset.ParquetFileFormat()
        dataset = pyarrow.dataset.FileSystemDataset(
            list(map(parquet.make_fragment, in_memory)), layout.schema, parquet
        )
        return f"(FROM {stored} UNION ALL FROM {self._register(dataset)})"

    def _current_rows(self) -> str:
        later = [file for file in self._table(TRAJECTORIES.name).files if file.greatest["supersedes"]]
        if not later:
            return f"FROM {self._rows(TRAJECTORIES)}"
        return _CURRENT_ROWS.format(rows=self._rows(TRAJECTORIES), later=self._rows(TRAJECTORIES, later))

    def _files(self, paths: list[str], schema: pa.Schema, is_uniform: bool = False) -> str:
        """Reads the files by the schema, so that a column which an older file lacks is null."""
        if not paths:
            return self._register(pa.Table.from_batches([], schema))
        if not self._paths:
            import pyarrow.dataset

            return self._register(pyarrow.dataset.dataset(paths, schema, "parquet", self._place.filesystem))
        self.files += paths
        listed = ", ".join(_quoted(glob.escape(path)) for path in paths)
        if is_uniform:  # Spelling out the schema costs a third of a small query.
            return f"read_parquet([{listed}], hive_partitioning = false)"
        types = self._connection.from_arrow(pa.Table.from_batches([], schema)).types
        columns = ", ".join(
            f"{name}: {{name: {name}, type: {_quoted(str(kind))}, default_value: NULL}}"
            for name, kind in zip(map(_quoted, schema.names), types, strict=True)
        )
        return f"read_parquet([{listed}], schema = MAP {{{columns}}}, hive_partitioning = false)"

    def _register(self, arrow: object) -> str:
        """Puts it in a schema of its own, so that SHOW TABLES lists the views alone."""
        self._registered += 1
        self._connection.execute("CREATE SCHEMA IF NOT EXISTS sources; USE sources")
        self._connection.from_arrow(arrow).create_view(f"source_{self._registered}")
        self._connection.execute("USE main")
        return f"sources.source_{self._registered}"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
