"""Each kind of file is removed, emptied, cut short and overwritten in turn. Nothing intact may be lost."""

import random
import shutil
from contextlib import suppress
from fnmatch import fnmatch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from tests.support.stores import agent_run, commit, contents, count, request, rows, trace_id
from tracekit_collectors.core.attributes import RUN_ID
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.masking import Masker
from tracekit_collectors.receivers import upkeep
from tracekit_collectors.receivers.source import Source
from tracekit_collectors.store import Store, arrivals, bundles
from tracekit_collectors.store.maintenance import MaintenancePlan, check, maintain
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.table import Table

RUNS = [agent_run(number) for number in range(8)]
WAITING, LATER = RUNS[6:]
KINDS = {
    "format": "format.json",
    "spans": "spans/*.parquet",
    "trajectories": "trajectories/*.parquet",
    "recording": "recordings/*",
    "run": "runs/*.parquet",
    "inbox": "inbox/*",
    **{
        f"{table} {kind}": f"{table}/_delta_log/{pattern}"
        for table in ("spans", "trajectories")
        for kind, pattern in {
            "old commit": "*01.json",
            "commit": "*03.json",
            "last commit": "*04.json",
            "checkpoint": "*.checkpoint.parquet",
            "pointer": "_last_checkpoint",
            "whole log": "*",
        }.items()
    },
}
UNNEEDED = ("old commit", "pointer")
"""A checkpoint stands in for these, and is found without them."""
HARMS = ("removed", "emptied", "truncated", "overwritten")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Has four batches, a checkpoint after the second, a trace in two of them, and a waiting request."""
    store = commit(Store(str(tmp_path_factory.mktemp("original"))), RUNS[0], RUNS[1] + RUNS[2][:4])
    for table in ("spans", "trajectories"):
        DeltaTable(store.place.home / table).create_checkpoint()
    trial = agent_run(5)
    trial[0].attributes.add(key="recorded").value.string_value = random.Random(0).randbytes(20_000).hex()
    store.add(request(trial, **{RUN_ID: "run-1"}))
    commit(store, RUNS[3], RUNS[2][4:] + RUNS[4]).write_file("runs", "one", pa.table({"n": range(500)}))
    store.add(request(WAITING))
    return store.place.home


def harm(original, home, kind, how):
    """Gives the paths, within the store, that were harmed."""
    shutil.copytree(original, home, dirs_exist_ok=True)
    chance = random.Random(f"{kind} {how}")
    found = sorted(path for path in home.rglob("*") if path.is_file())
    depth = KINDS[kind].count("/")
    names = [str(path.relative_to(home)) for path in found]
    names = [name for name in names if fnmatch(name, KINDS[kind]) and name.count("/") == depth]
    names = names if kind.endswith("whole log") else [chance.choice(names)]
    for path in (home / name for name in names):
        content = path.read_bytes()
        if how == "removed":
            path.unlink()
        elif how == "overwritten":
            start = 60 if path.suffix == ".parquet" else 0
            path.write_bytes(content[:start] + b"\xff" * 200 + content[start + 200 :])
        else:
            path.write_bytes(content[: chance.randrange(1, len(content) - 2) if how == "truncated" else 0])
    return names


def span_ids(table):
    return {(row["trace_id"], row["span_id"]) for row in table.to_pylist()}


def survives(store, original, harmed, kind, how):
    everything = {(span.trace_id.hex(), span.span_id.hex()) for run in RUNS for span in run}
    lost = span_ids(pq.read_table(original / harmed[0])) if kind == "spans" else set()
    expected = (
        everything - lost - {ids for ids in everything if kind == "inbox" and ids[0] == trace_id(WAITING)}
    )
    is_needed = kind.split(" ", 1)[-1] not in UNNEEDED
    is_named = kind in ("spans", "trajectories", "recording", "run")
    if is_named or (is_needed and (kind == "inbox") == (how == "removed")):
        assert check(store)

    store.inbox.put(request(LATER))
    with suppress(TracekitError):
        store.drain()
        store.compact()
    report = maintain(store, MaintenancePlan())

    assert span_ids(store.query("SELECT trace_id, span_id FROM spans")) == expected
    assert count(store, "spans") == len(expected)
    whole = {row["trace_id"] for row in rows(store, "SELECT trace_id FROM traces WHERE len(path) = 3")}
    assert whole >= {trace for trace, _ in expected} - {trace for trace, _ in lost}
    assert count(store, "traces") == len(RUNS) - (kind == "inbox")
    assert sum(damage.lost_records for damage in report.damage) == len(lost)
    assert {trace for damage in report.damage for trace in damage.lost_traces} == {trace for trace, _ in lost}
    if is_named or (kind, how) == ("inbox", "removed"):
        assert harmed[0] in [damage.path for damage in report.damage]
        assert bool(store.place.names("damaged")) == (how != "removed")
    assert [damage for damage in check(store) if "inbox/damaged" not in damage.path] == []
    contents(store)


def cases(kinds, everyday):
    """A few run every day, and all the rest with the slow tests."""
    return [
        pytest.param(kind, how, marks=[] if (kind, how) in everyday else [pytest.mark.slow])
        for kind in kinds
        for how in HARMS[
            : 3 if " " in kind else None
        ]  # A log that is overwritten fails as a truncated one does.
    ]


EVERYDAY = {
    ("spans", "truncated"),
    ("run", "removed"),
    ("inbox", "removed"),
    ("trajectories", "overwritten"),
    ("spans whole log", "removed"),
    ("spans last commit", "emptied"),
}


@pytest.mark.parametrize(("kind", "how"), cases(KINDS, EVERYDAY))
def test_nothing_intact_is_lost_from_a_folder(original, store, kind, how):
    survives(store, original, harm(original, store.place.home, kind, how), kind, how)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if not kind.startswith("trajectories ") or "log" in kind]
)
def test_nothing_intact_is_lost_from_s3(original, writer, tmp_path, kind):
    how, store, copy = HARMS[list(KINDS).index(kind) % 3], writer("a"), tmp_path / "copy"
    harmed = harm(original, copy, kind, how)
    (store.place.home / "receipts").mkdir(parents=True, exist_ok=True)
    for local in ("inbox", "receipts/inbox"):
        shutil.move(copy / local, store.place.home / local)
    for path in filter(lambda path: path.is_file(), copy.rglob("*")):
        with store.place.writing(store.place.path(str(path.relative_to(copy)))) as stream:
            stream.write(path.read_bytes())
    survives(store, original, harmed, kind, how)


@pytest.mark.parametrize("kind", ["spans", "spans whole log", "spans last commit", "trajectories commit"])
def test_a_query_of_a_damaged_store_names_the_remedy(original, store, kind):
    harm(original, store.place.home, kind, "removed" if kind == "spans whole log" else "emptied")
    with pytest.raises(TracekitError, match="Run `tracekit maintain`"):
        store.query("SELECT count(name) FROM spans JOIN traces USING (trace_id)")


def test_the_commands_name_the_file_and_the_loss(original, store, cli):
    [name] = harm(original, store.place.home, "spans", "emptied")
    lost = pq.read_table(original / name)
    diagnosis = cli("doctor")
    assert (diagnosis.code, name in diagnosis.text) == (2, True)
    done = cli("maintain")
    assert done.code == 0
    assert (
        name in done.text
        and f"Lost: {len(lost)} of its" in done.text
        and lost["trace_id"][0].as_py() in done.text
    )
    assert cli("doctor").code == 0


def test_the_files_that_a_damaged_one_had_replaced_take_its_place(store):
    commit(store, RUNS[0], RUNS[1])
    with store.connect():  # A reader keeps the replaced files from being deleted.
        store.compact()
        spans = Table(store.place, SPANS)
        (store.place.home / "spans" / spans.files[0].name).write_bytes(b"")
        [damage] = [each for each in maintain(store, MaintenancePlan()).damage if each.kind == "table_file"]
    assert (damage.lost_records, count(store, "spans"), count(store, "traces")) == (0, 16, 2)


def test_a_bundle_outlives_a_damaged_file_in_it(store, monkeypatch):
    monkeypatch.setattr(bundles, "FILES_A_BUNDLE", 2)
    for name in "ab":
        store.write_file("runs", name, pa.table({"name": [name]}))
    bundles.bundle_folder(store.place, "runs")
    (store.place.home / "runs/a.parquet").write_bytes(b"")
    [damage] = maintain(store, MaintenancePlan()).damage
    [copy] = store.place.home.glob("damaged/*bundles*")
    assert copy.name in damage.repair
    assert pq.read_table(copy)["name"].to_pylist() == ["a", "b"]


def test_a_request_that_cannot_be_stored_holds_up_no_other(store, monkeypatch, caplog):
    decode = arrivals.request_rows

    def fail_on_one(payloads, signal):
        if request(RUNS[1]) in payloads:
            raise MemoryError
        return decode(payloads, signal)

    for run in RUNS[:4]:
        store.add(request(run))
    with monkeypatch.context() as fault:
        fault.setattr(arrivals, "request_rows", fail_on_one)
        assert count(store, "traces") == 3
        assert "missing here" in caplog.text
        assert [damage.problem for damage in maintain(store, MaintenancePlan()).damage] == [
            "could not be stored"
        ]
    assert maintain(store, MaintenancePlan()).damage == []
    assert count(store, "traces") == 4


def test_the_hidden_files_of_a_file_manager_are_no_damage(original, store):
    shutil.copytree(original, store.place.home, dirs_exist_ok=True)
    for folder in ("runs", "receipts/runs", "receipts/inbox"):
        for name in (".DS_Store", "._one.parquet"):
            (store.place.home / folder / name).write_text("x")
    assert (check(store), store.list_files("runs")) == ([], ["one"])


def test_an_inbox_file_that_cannot_be_opened_holds_up_no_other(store):
    store.add(request(RUNS[0]))
    (store.inbox.folder / "0-a-folder.otlp").mkdir()
    assert count(store, "traces") == 1


def test_a_collectors_upkeep_repairs_what_it_meets(original, store, caplog):
    harm(original, store.place.home, "spans whole log", "removed")
    source = Source(store.place.location, Masker(), tuple, tuple)
    for _ in range(2):
        upkeep._keep_up(source, None, is_round=False)
    assert "The store was repaired" in caplog.text
    assert (store.inbox.is_empty(), count(store, "traces")) == (True, 7)


def test_a_text_that_looks_like_a_reference_stays_text(store):
    run, text = agent_run(1), f'"tracekit-recording:{"0" * 64}"'
    run[0].attributes.add(key="note").value.string_value = text
    commit(store, run)
    assert len(rows(store, "FROM spans WHERE (attributes ->> 'note') = ?", text)) == 1
