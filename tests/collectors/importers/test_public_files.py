"""Files from public repositories. Their labels are model-labelled, and count control calls too."""

import json

import pytest

from tests.support import PUBLIC, needs_public_data
from tracekit_collectors.importers import import_files
from tracekit_collectors.store import Store
from tracekit_replay.goldens.files import load_goldens

pytestmark = needs_public_data

FOLDER = PUBLIC / "traces"
FILES = [path for path in sorted(FOLDER.glob("*-*.*")) if ".expected" not in path.name]
EVALSETS = [path for path in FILES if path.name.startswith("adk-evalset")]
AGENT_FILES = [path for path in FILES if path not in EVALSETS and not path.name.startswith("nonagent")]
CONTROL_CALLS = {"final_answer", "transfer_to_agent"}
WITH_GAPS = {"console-langchain-interrupted", "langfuse-sdk-research", "otlpb64-smolagents-research"}
WITH_GAPS |= {"phoenix-llamaindex-llm-spans"}


def labels(path):
    return json.loads(path.with_name(f"{path.stem}.expected.json").read_bytes())["trajectories"]


def check(run, label):
    assert [call.name for call in run.tool_calls] == [
        n for n in label["tool_names"] if n not in CONTROL_CALLS
    ]
    assert label["input_contains"] in run.input
    assert (label["output_contains"] or "") in (run.output_text or "")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(str(tmp_path_factory.mktemp("store")))
    reports = import_files(store, [str(path) for path in FILES if path not in EVALSETS])
    assert [problem for report in reports for problem in report.problems] == []
    assert sum(report.new for report in reports) == len(store.query("SELECT span_id FROM spans"))
    return store


@pytest.mark.parametrize("path", AGENT_FILES, ids=lambda path: path.stem)
def test_a_file_reads_as_labelled(store, path):
    for label in labels(path):
        [run] = store.trajectories([label["trace_id"]])

        check(run, label)
        assert bool(run.gaps) == (path.stem in WITH_GAPS), run.gaps


def test_files_without_an_agent_give_no_trajectory(store):
    labelled = {label["trace_id"] for path in AGENT_FILES for label in labels(path)}

    assert set(store.query("SELECT trace_id FROM traces")["trace_id"].to_pylist()) == labelled


def test_tokens_on_a_span_and_on_its_child_count_once(store):
    [run] = store.trajectories([labels(FOLDER / "otlp-adk-weather.json")[0]["trace_id"]])

    assert (run.input_tokens, run.output_tokens) == (120, 24)


@pytest.mark.parametrize("path", EVALSETS, ids=lambda path: path.stem)
def test_an_evalset_becomes_a_golden(cli, folder, path):
    assert cli("import", path).code == 0

    [golden] = load_goldens(folder / "golden_trajectories").values()
    for turn, label in zip(golden.by_turn(), labels(path), strict=True):
        check(turn, label)
