import json
from datetime import UTC, datetime

import pytest

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.records import CaseResult, Observed, Run, Score, TrialResult
from tracekit_replay.gate import Tally
from tracekit_replay.history.baseline import baseline_from, read_baseline, write_baseline
from tracekit_replay.run.advice import baseline_advice


def run_of(passes, model="model-1", **fields):
    return Run(
        run_id="run-1",
        started_at=datetime(2026, 5, 1, 3, 0, 0, 123, tzinfo=UTC),
        verdict="pass",
        cases=[CaseResult(case_id=c, fingerprint=f"{c}-1", passes=n, trials=10) for c, n in passes.items()],
        observed=Observed(response_models={model: 1}),
        **fields,
    )


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "baseline.json"
    write_baseline(path, baseline_from(run_of({"b": 9, "a": 10}), {"z.md": "2", "k.md": "1"}, None))
    return path


def test_the_file_is_indented_in_a_stable_order(path):
    document = {
        "format": 2,
        "run_id": "run-1",
        "measured_at": "2026-05-01T03:00:00Z",
        "response_models": ["model-1"],
        "knowledge": {"k.md": "1", "z.md": "2"},
        "cases": {
            "a": {
                "fingerprint": "a-1",
                "passes": 10,
                "trials": 10,
                "other_paths": 0,
                "usage": {},
                "scorer": 2,
            },
            "b": {
                "fingerprint": "b-1",
                "passes": 9,
                "trials": 10,
                "other_paths": 0,
                "usage": {},
                "scorer": 2,
            },
        },
    }
    assert path.read_text() == json.dumps(document, indent=2) + "\n"


def test_an_entry_holds_only_for_its_fingerprint(path):
    assert read_baseline(path).tallies({"a": "a-2", "b": "b-1", "c": "c-1"}) == {"b": Tally(9, 10)}


def test_a_byte_order_mark_and_crlf_make_no_difference(path):
    expected = read_baseline(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_baseline(path) == expected


def test_a_missing_file_is_no_baseline_but_a_broken_link_is_an_error(tmp_path):
    path = tmp_path / "baseline.json"
    assert read_baseline(path) is None
    path.symlink_to("gone.json")
    with pytest.raises(TracekitError, match="cannot be read"):
        read_baseline(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3, "novelty": 1', "format 3 is newer.*Upgrade tracekit"),
        ('"passes": 9', '"passes": 11', r"cases.b: passes \(11\) cannot be more than trials \(10\)"),
        ('"passes": 9', '"passes": 8.5', "cases.b.passes"),
        ('"passes": 9', '"pases": 9', 'Did you mean "passes"'),
        ('"trials": 10', '"trials": 0', "cases.a.trials"),
        ('"b": {', '"a": {', "appears twice"),
        ('  "cases"', '<<<<<<< HEAD\n  "cases"', "merge conflict"),
    ],
)
def test_a_corrupt_file_is_refused_with_its_place(path, old, new, message):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(TracekitError, match=rf"baseline\.json.*{message}"):
        read_baseline(path)


def test_a_filtered_run_keeps_the_other_entries_and_their_knowledge(path):
    previous = read_baseline(path)
    merged = baseline_from(run_of({"b": 5}, "model-2"), {"k.md": "new"}, previous)
    assert {case_id: entry.passes for case_id, entry in merged.cases.items()} == {"a": 10, "b": 5}
    assert (merged.knowledge, merged.response_models) == (previous.knowledge, ["model-1", "model-2"])


def test_a_run_of_every_case_replaces_everything(path):
    fresh = baseline_from(run_of({"a": 8, "b": 5}, "model-2"), {"k.md": "new"}, read_baseline(path))
    assert (fresh.knowledge, fresh.response_models) == ({"k.md": "new"}, ["model-2"])


def test_a_run_that_was_cut_short_is_never_pinned():
    with pytest.raises(TracekitError, match="did not measure every case"):
        baseline_from(run_of({"a": 10}, complete=False), {}, None)


def test_weak_cases_are_flagged():
    def missing(case_id, times):
        reads = [["get_order"]] * times + [[]] * (10 - times)
        return [
            TrialResult(case_id=case_id, trial=0, trace_id="", passed=True, missed_reads=r) for r in reads
        ]

    run = run_of(
        {"steady": 8, "shaky": 7, "dead": 0, "lost": 10}, trials=missing("lost", 3) + missing("steady", 2)
    )
    lost, weak = baseline_advice(run)
    assert weak.startswith("Too few trials pass in shaky (7 of 10), dead (0 of 10).")
    assert lost.startswith("Reads often have no recording in lost.")
    assert 'read_only = ["get_order"]' in lost


def test_a_golden_that_most_trials_depart_from_is_to_be_replaced_and_not_added_to():
    def failing(case_id, step, times):
        return [
            TrialResult(case_id=case_id, trial=0, trace_id="", passed=False, first_wrong_step=step)
        ] * times

    trials = failing("slip", "water.mode sprinkler → drip", 9) + failing("noted", "water.note differs", 9)
    trials += failing("mixed", "water missing", 5) + failing("mixed", "water.bed differs", 4)
    crashed = Score(evaluator="no_unrecovered_error", passed=False, score=0, layer="structure")
    trials += [each.model_copy(update={"scores": [crashed]}) for each in failing("crashing", "raised", 9)]
    run = run_of({"slip": 1, "noted": 1, "mixed": 1, "crashing": 1}, trials=trials)
    run.proposed_rules = {"noted": [{"tool": "water", "arg": "note", "free_text": True}]}
    noted, slip, mixed, crashing = baseline_advice(run)
    assert '{ tool = "water", arg = "note", free_text = true }' in noted
    assert "in slip (1 of 10)" in slip and "`tracekit accept run-1 --replace`" in slip
    assert "add them with `tracekit accept run-1`" in mixed
    assert "in crashing (1 of 10)" in crashing and "accept" not in crashing
    [refusing] = baseline_advice(run_of({"shy": 6}, trials=failing("shy", "answer: refusal or failure", 4)))
    assert "in shy (6 of 10)" in refusing and "accept" not in refusing
