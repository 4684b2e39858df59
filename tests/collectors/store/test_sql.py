import gc
import subprocess
import sys

import pyarrow as pa
import pytest

from tests.support.exports import span_request
from tests.support.stores import agent_run, commit, count, rows, trace_id
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.views import Folder, View
from tracekit_collectors.store import Store, sql
from tracekit_collectors.store.rows import json_rows
from tracekit_collectors.store.table import Table

RUN = agent_run(1)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """In a folder whose name means something to SQL, globs, URLs and Hive partitions."""
    location = tmp_path_factory.mktemp("sql") / "it's [a] 100%20 é" / "trace_id=7"
    return commit(Store(str(location)), RUN[:5], RUN[5:] + agent_run(2))


@pytest.mark.parametrize("confined", [False, True])
def test_views_show_the_run(filled, confined):
    select = """
        SELECT position, name, args, traces.start_time FROM tool_calls JOIN traces USING (trace_id)
        WHERE trace_id = ? AND 'é;' = 'é;' ORDER BY position; -- the end
    """
    [run] = filled.trajectories([trace_id(RUN)])
    assert json_rows(filled.query(select, [trace_id(RUN)], confined=confined)) == [
        {
            "position": position,
            "name": call.name,
            "args": call.args,
            "start_time": "2025-06-15T15:06:40+00:00",
        }
        for position, call in enumerate(run.tool_calls, 1)
    ]


def test_input_is_plain_text_and_tokens_add_up(filled):
    [run] = filled.trajectories([trace_id(RUN)])
    select = """
        SELECT input, sum(model_calls.input_tokens) AS tokens FROM traces JOIN model_calls USING (trace_id)
        WHERE trace_id = ? GROUP BY ALL
    """
    assert rows(filled, select, run.trace_id) == [{"input": run.input, "tokens": run.input_tokens}]


def test_attributes_show_as_the_json_of_what_was_sent(store):
    sent = [{}, {'"\\é\n': '\0"', "": "", "n": -1, "list": [True, 0.5, {"a": "1"}], "text": "[1]"}]
    store.add(span_request(*sent))
    assert [row["attributes"] for row in rows(store, "SELECT attributes FROM spans")] == sent


def test_json_rows_of_every_kind_of_value(filled):
    select = """
        SELECT [{a: '{"b": 1}'::JSON}] AS nested, '{"b": 1}' AS text, 1.5 AS n, 2 AS n, 'nan'::DOUBLE AS nan,
               DATE '2025-01-02' AS day, INTERVAL 90 SECOND AS wait, MAP {'k': 1} AS map, 'a'::BLOB AS blob
    """
    assert rows(filled, select) == [
        {"nested": [{"a": {"b": 1}}], "text": '{"b": 1}', "n": 1.5, "n_1": 2, "nan": None}
        | {"day": "2025-01-02", "wait": "00:01:30", "map": {"k": 1}, "blob": "61"}
    ]


@pytest.mark.parametrize("confined", [False, True])
def test_added_views_open_only_when_named(store, confined):
    notes = Folder("notes", pa.schema({"note": pa.string()}))
    views = [
        View("notes", "SELECT note, (SELECT count(*) FROM traces) AS traces FROM files", {"files": notes}),
        View("broken", "FROM source", {"source": lambda: 1 / 0}),
    ]
    assert len(store.query("FROM notes", views=views, confined=confined)) == 0
    store.write_file("notes", "a", pa.table({"note": ["hello"]}))
    assert store.query("FROM notes", views=views, confined=confined).to_pylist() == [
        {"note": "hello", "traces": 0}
    ]
    assert store.list_files("notes") == ["a"]
    assert store.read_file("notes", "a").to_pylist() == [{"note": "hello"}]


@pytest.mark.parametrize(
    "statement",
    [
        "COPY (SELECT 1) TO '{folder}/out.csv'",
        "WITH w AS (COPY (SELECT 1) TO '{folder}/out.csv') SELECT 1",
        "FROM read_text('{folder}/secret.txt')",
        "FROM glob('{folder}/*')",
        "FROM read_parquet('{store}/spans/*.parquet')",
        "FROM query('COPY (SELECT 1) TO ''{folder}/out.csv''')",
        "SELECT 1; SELECT 2",
        "SELECT 1) UNION (SELECT 2",
        "SET enable_external_access = true",
        "ATTACH '{folder}/out.db'",
        "DROP VIEW spans",
    ],
)
def test_a_confined_query_reaches_only_the_views(filled, folder, statement):
    (folder / "secret.txt").write_text("secret")
    location = filled.place.location.replace("'", "''").replace("[", "[[]")
    with pytest.raises(TracekitError):
        filled.query(statement.format(folder=folder, store=location), confined=True)
    assert [path.name for path in folder.iterdir()] == ["secret.txt"]


@pytest.mark.parametrize(
    "statement",
    [
        "FROM spans, '{stem}.parquet'",
        'FROM spans, "{stem}".parquet',
        "FROM spans, read_parquet('{stem}.parquet')",
        "SELECT (SELECT count(*) FROM read_blob('{stem}.parquet')) FROM spans",
        "FROM spans, (DESCRIBE '{stem}.parquet')",
        "WITH w AS (COPY (FROM spans) TO '{stem}.parquet' (USE_TMP_FILE false)) SELECT 1",
        "FROM query('WITH w AS (COPY spans TO ''{stem}.parquet'' (USE_TMP_FILE false)) SELECT 1')",
        "FROM spans, range((SELECT count(*) FROM read_blob('{stem}.parquet')))",
        "FROM spans, enable_logging(storage = 'file', storage_path = '{stem}.parquet')",
        "SELECT ('FROM read_blob(''{stem}.parquet'')').JSON_serialize_plan() FROM spans",
        "SELECT current_setting('allowed_paths') FROM spans",
        "FROM spans, duckdb_settings()",
        "FROM spans, pg_settings",
    ],
)
def test_a_confined_query_cannot_name_the_files_behind_its_views(store, statement):
    commit(store, RUN)
    [file] = store.place.home.glob("spans/*.parquet")
    statement = statement.format(stem=file.with_suffix(""))
    with pytest.raises(TracekitError, match="here"):
        store.query(statement, confined=True)
    assert len(store.query("FROM spans", confined=True)) == len(RUN)


@pytest.mark.parametrize(
    "select",
    [
        """
        WITH RECURSIVE recent AS (FROM main.traces WHERE start_time > now() - INTERVAL 99 YEAR),
            up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 3)
        SELECT DISTINCT args ->> '$.id', count(*) OVER (ORDER BY position DESC), unnest(path)::VARCHAR, n
        FROM recent JOIN tool_calls USING (trace_id), up WHERE name NOT IN (VALUES ('a')) ORDER BY ALL LIMIT 5
        """,
        "SELECT key, count(*) FROM tool_calls, json_each(args), range(2) GROUP BY CUBE (key) ORDER BY ALL",
        "FROM traces, UNNEST(path) WITH ORDINALITY SELECT max(unnest ORDER BY ordinality), 1.5::DECIMAL",
        "PIVOT (SELECT name, position FROM tool_calls) ON position IN (1, 2) USING count(*) ORDER BY name",
        "SELECT [x || 'a' FOR x IN path], {a: NULL}::STRUCT(a INT) FROM traces ORDER BY 1",
        "SELECT count(*) FROM traces USING SAMPLE 1 ROWS",
        "DESCRIBE traces",
        "SHOW TABLES",
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'main' ORDER BY 1",
    ],
    ids=range(9),
)
def test_an_ordinary_query_gives_the_same_when_confined(filled, select):
    assert json_rows(filled.query(select, confined=True)) == rows(filled, select) != []


def test_a_confined_query_is_bounded(filled, monkeypatch):
    with pytest.raises(TracekitError, match="more than 100,000 rows"):
        filled.query("FROM range(1000000000000)", confined=True)
    monkeypatch.setattr(sql, "MAX_SECONDS", 0.05)
    with pytest.raises(TracekitError, match="stopped after"):
        filled.query("SELECT sum(hash(range)) FROM range(1000000000000)", confined=True)


def test_a_relation_outlives_its_connection_and_a_compaction(store):
    commit(store, agent_run(1), agent_run(2))
    relation = store.connect().sql("FROM spans")
    gc.collect()
    assert store.compact() == 4
    assert len(relation.fetchall()) == 16
    del relation
    store.compact()
    assert len(list(store.place.home.glob("spans/*.parquet"))) == 1
    assert count(store, "spans") == 16


@pytest.mark.slow
def test_a_script_with_an_open_connection_exits_cleanly(filled):
    script = (
        "import sys; from tracekit_collectors.store import Store\n"
        "relation = Store(sys.argv[1]).connect().sql('FROM spans LIMIT 1'); relation.df()"
    )
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", script, filled.place.location], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")


def test_polars_opens_the_tables(store):
    import polars as pl

    commit(store, RUN[:5], RUN[5:] + agent_run(2))
    assert len(pl.read_delta(f"{store.place.location}/spans").filter(~pl.col("is_log"))) == 16
    readings = pl.read_delta(f"{store.place.location}/trajectories")
    runs = readings.sort("batch").unique("trace_id", keep="last").filter("is_run")
    assert runs["tool_calls"].struct.field("name").list.len().to_list() == [3, 3]


@pytest.mark.parametrize(
    ("query", "is_narrowed"),
    [
        ("FROM traces WHERE trace_id = 'ID'", True),
        ("SELECT name FROM spans WHERE name <> '' AND trace_id = $1", True),
        ("SELECT count(*) FROM Tool_Calls WHERE trace_id = ?", True),
        ("FROM traces WHERE trace_id = 'unknown'", True),
        ("FROM traces WHERE trace_id = 'ID' OR true", False),
        ("FROM traces WHERE NOT trace_id = 'ID'", False),
        ("SELECT (SELECT count(*) FROM traces) FROM traces WHERE trace_id = 'ID'", False),
        ("FROM spans WHERE trace_id = 'ID' UNION ALL FROM spans", False),
        ("FROM traces AS t(other, trace_id) WHERE trace_id = 'shop'", False),
        ("FROM spans WHERE resource.trace_id = '\"ID\"'", False),
    ],
)
def test_a_query_about_one_trace_opens_fewer_files_and_loses_no_row(
    three_files, monkeypatch, query, is_narrowed
):
    query, parameters = query.replace("ID", trace_id(RUN)), [trace_id(RUN)] if {*query} & {*"?$"} else []
    with three_files.connect() as connection:
        expected = connection.sql(query, params=parameters or None).to_arrow_table().to_pylist()
    opened, path = set(), Table.path
    monkeypatch.setattr(
        Table, "path", lambda table, file: opened.add(file.least["batch"]) or path(table, file)
    )
    for confined in (False, True):
        found = three_files.query(query, parameters, confined=confined).to_pylist()
        assert sorted(found, key=repr) == sorted(expected, key=repr)
    assert (2 not in opened) == is_narrowed


@pytest.fixture(scope="module")
def three_files(tmp_path_factory):
    store = commit(Store(str(tmp_path_factory.mktemp("sql"))), RUN[:5], agent_run(2), RUN[5:])
    store.spans(trace_id(RUN))  # This builds the index, which opens every file.
    return store
