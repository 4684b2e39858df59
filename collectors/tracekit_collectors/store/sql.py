"""Running SQL on the views, for the store's owner or, confined, for anyone else."""

import glob
import re
import tempfile
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.store_format import StoreDamaged
from tracekit_collectors.core.views import View
from tracekit_collectors.store.catalog import STORE_VIEWS, Catalog
from tracekit_collectors.store.confinement import ONE_SELECT, require_plain_select
from tracekit_collectors.store.place import Place

MAX_ROWS = 100_000
MAX_SECONDS = 30.0
"""The bounds of a confined query."""
_DECODER_WORDS = ("TProtocolException", "ZSTD", "Parquet magic bytes", "Parquet file size")


def connect(place: Place, views: Sequence[View]) -> duckdb.DuckDBPyConnection:
    connection = _new_connection(place)
    Catalog(connection, place, views, paths=True).open_all()
    return connection


def query(
    place: Place, sql: str, parameters: Sequence[Any], views: Sequence[View], confined: bool
) -> pa.Table:
    with _new_connection(place) as connection:
        try:
            connection.execute("SET python_enable_replacements = false")
            statements = connection.extract_statements(sql)
            if not statements:
                raise TracekitError(f"The query is empty. {_view_names(views)}")
            if confined and [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise TracekitError(ONE_SELECT)
            if confined:
                return _run_confined(connection, place, sql, parameters, views)
            Catalog(connection, place, views, paths=True).open_for(sql, parameters)
            return _run_until_ctrl_c(connection, sql, parameters)
        except duckdb.Error as error:
            if _is_about_a_file(error, place):
                raise StoreDamaged(
                    f"A file of the store cannot be read: {str(error).splitlines()[0]}"
                ) from None
            raise TracekitError(_explain(error, views)) from None
        except UnicodeError:
            raise TracekitError("The query is not valid Unicode. Check the terminal's encoding.") from None


def _new_connection(place: Place) -> duckdb.DuckDBPyConnection:
    spill = place.home if place.home.is_dir() else tempfile.gettempdir()
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "temp_directory": f"{spill}/spill-{uuid.uuid4().hex}",
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def _run(connection: duckdb.DuckDBPyConnection, sql: str, parameters: Sequence[Any]) -> pa.Table:
    relation: duckdb.DuckDBPyRelation | None = connection.sql(sql, params=list(parameters) or None)
    if relation is None:  # a statement such as COPY
        return pa.table({})
    types = relation.types
    table: pa.Table = relation.to_arrow_table()
    for position, (field, kind) in enumerate(zip(table.schema, types, strict=True)):
        if (marked := _with_json(field.type, kind)) != field.type:
            table = table.set_column(position, field.name, table.column(position).cast(marked))
    return table


def _run_until_ctrl_c(connection: duckdb.DuckDBPyConnection, sql: str, parameters: Sequence[Any]) -> pa.Table:
    """Uses another thread, since the one that starts a query may work on it and then hears no signal."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(_run, connection, sql, parameters)
        try:
            return running.result()
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], timeout=0.05)


def _run_confined(
    connection: duckdb.DuckDBPyConnection,
    place: Place,
    sql: str,
    parameters: Sequence[Any],
    views: Sequence[View],
) -> pa.Table:
    bounded = f"FROM (\n{_without_semicolons(sql)}\n) LIMIT {MAX_ROWS + 1}"
    require_plain_select(connection, bounded)
    is_literal = glob.escape(place.root) == place.root  # else DuckDB would have to list folders
    catalog = Catalog(connection, place, views, paths=is_literal)
    catalog.open_for(sql, parameters)
    connection.execute("SET allowed_paths = ?", [catalog.files])
    connection.execute(f"""
        SET autoload_known_extensions = false;
        SET temp_directory = '';
        SET max_execution_time = {int(MAX_SECONDS * 1000)};
        SET enable_external_access = false;
        SET lock_configuration = true
    """)
    table = _run(connection, bounded, parameters)
    if len(table) > MAX_ROWS:
        raise TracekitError(f"The query gives more than {MAX_ROWS:,} rows. Add a LIMIT, or aggregate.")
    return table


def _without_semicolons(sql: str) -> str:
    text = bytearray(sql.encode())
    for offset, _ in duckdb.tokenize(sql):
        if text[offset : offset + 1] == b";":
            text[offset] = ord(" ")
    return text.decode()


def _with_json(arrow: Any, kind: DuckDBPyType) -> Any:
    """DuckDB exports JSON as plain text. This is the same type with the JSON in it marked."""
    if "JSON" not in str(kind):
        return arrow
    if kind.id == "list":
        return pa.list_(_with_json(arrow.value_type, kind.child))
    if kind.id == "struct":
        children: Any = kind.children
        return pa.struct(
            field.with_type(_with_json(field.type, child))
            for field, (_, child) in zip(arrow, children, strict=True)
        )
    return pa.json_() if str(kind) == "JSON" else arrow


def _is_about_a_file(error: duckdb.Error, place: Place) -> bool:
    """DuckDB has no class of error for a damaged Parquet file, and does not always name the file."""
    first_line = str(error).partition("\n")[0]
    names_ours = re.search(re.escape(place.root) + r"/\S+\.parquet", first_line) is not None
    is_refusal = isinstance(error, duckdb.PermissionException) or "Permission denied" in first_line
    return not is_refusal and (names_ours or any(word in first_line for word in _DECODER_WORDS))


def _explain(error: duckdb.Error, views: Sequence[View]) -> str:
    message = str(error).strip()
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        # DuckDB's own suggestion knows only the views that were opened.
        return f"{message.splitlines()[0]} {_view_names(views)}"
    if isinstance(error, duckdb.InterruptException):
        return f"The query was stopped after {MAX_SECONDS:g} s. Narrow it, for example by start_time."
    return message


def _view_names(views: Sequence[View]) -> str:
    return f"The views are: {', '.join(view.name for view in (*STORE_VIEWS, *views))}."
