import json
import signal
import sys
import time

import pytest

from tests.support.servers import running
from tests.support.stores import agent_run, commit, trace_id
from tracekit_collectors.store import Store

FIRST, SECOND = agent_run(1), agent_run(2)
COUNT = "SELECT count(*) AS n FROM traces"


@pytest.fixture
def filled(folder):
    commit(Store(str(folder / ".tracekit")), FIRST, SECOND)


def test_sql_prints_a_table_or_row_objects(cli, filled):
    query = "SELECT name, count(*) AS calls FROM tool_calls WHERE position = 1 GROUP BY ALL"
    assert cli("sql", query).stdout == "name             calls\nlookup_customer  2\n1 row\n"
    assert cli("sql", "-", "--json", stdin=f"\ufeff{query};\r\n").json == [
        {"name": "lookup_customer", "calls": 2}
    ]


def test_show_tables_lists_the_views_alone(cli):
    names = {row["name"] for row in cli("sql", "SHOW TABLES", "--json").json}
    assert {"spans", "traces", "tool_calls", "model_calls", "goldens", "runs", "drift"} <= names
    assert not any(name.startswith("_") for name in names)


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("FROM trace", "The views are: spans"),
        ("SELECT nme FROM spans", '"name"'),
        ("SELEC 1", "syntax"),
        (" ", "empty"),
        ("SELECT 'infinity'::TIMESTAMP", "Cast it"),
    ],
)
def test_wrong_sql_gets_a_short_message(cli, query, hint):
    done = cli("sql", query)
    assert done.code == 2
    assert hint in done.stderr
    assert len(done.stderr) < 400


def test_a_store_that_is_a_file_gets_a_short_message(cli, folder):
    (folder / "file").touch()
    done = cli("sql", "FROM spans", "--store", "file")
    assert (done.code, "cannot be used" in done.stderr) == (2, True)


def test_maintain_deletes_a_trace(cli, filled):
    assert "Traces to erase: 1" in cli("maintain", "--delete-trace", trace_id(FIRST), "--dry-run").stdout
    assert cli("maintain", "--delete-trace", trace_id(FIRST), "--json").json["deleted"] == [trace_id(FIRST)]
    assert cli("sql", COUNT, "--json").json == [{"n": 1}]
    assert cli("maintain", "--delete-attribute", "user.id").code == 2


def test_maintain_applies_the_projects_retention_and_spares_goldens_sources(cli, filled, folder):
    assert cli("maintain", "--json").json["expired"] == 0
    (folder / "tracekit.toml").write_text("[collector]\nretention_days = 1e-12\n")
    (folder / "golden_trajectories").mkdir()
    golden = {"input": "hi", "tool_calls": [], "source": {"trace_id": trace_id(FIRST)}}
    (folder / "golden_trajectories/hi.json").write_text(json.dumps(golden))
    assert cli("maintain", "--json").json["expired"] == 1
    assert cli("sql", "SELECT trace_id FROM traces", "--json").json == [{"trace_id": trace_id(FIRST)}]


@pytest.mark.slow
def test_ctrl_c_ends_an_endless_query(folder):
    endless = "COPY (SELECT 1) TO 'started.csv'; SELECT sum(hash(range)) FROM range(1000000000000000)"
    with running(sys.executable, "-m", "tracekit", "sql", endless) as process:
        while not (folder / "started.csv").exists():
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
