import json
from dataclasses import replace
from difflib import unified_diff

import pytest

from tests.support.projects import write_golden
from tests.support.runs import make_run
from tests.support.traffic import add_run
from tracekit_collectors.core.attributes import MISS_MARKER
from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.accept.acceptance import accept
from tracekit_replay.accept.trials import whole_case_id
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.json_files import file_text
from tracekit_replay.goldens.diffs import file_diff
from tracekit_replay.goldens.files import load_goldens
from tracekit_replay.goldens.promotion import promote
from tracekit_replay.history import save_run

MISS = LookupError(f"{MISS_MARKER} of this call.")
PLAN = ("get_plan", {"customer": "C-1"}, {"plan": "team"})
ORDER = ("order", {"days": 30}, {"id": "RX-30", "days": 30})
NOTIFY = ("notify", {"text": "30 days ordered"}, "sent")


def calls_of(behaviour):
    return [(call.name, call.args, call.result) for call in behaviour.tool_calls]


@pytest.fixture
def tried(project):
    """Stores a run with these failed trials of one case, and accepts from it."""
    calls = [dict(zip(("name", "args", "result"), call, strict=True)) for call in (PLAN, ORDER, NOTIFY)]
    write_golden("case-0", input="Refill", tool_calls=calls, output_text="RX-30 covers 30 days.")
    nights = iter(range(9))

    def accept_from(*trials, answer="Sorry.", tools="recorded", live=None, **options):
        run = make_run(next(nights), rate=0, cases=1, rounds=len(trials), tools=tools)
        run.versions.overrides = {"live": live} if live else {}
        for trial, made in zip(run.trials, trials, strict=True):
            trial.trace_id = add_run(project, "Refill", made, answer, run_id=run.run_id)
            trial.first_wrong_step = made[-1][0]
        save_run(project.store, run)
        accepted = accept(project, "latest", "case", **options)
        assert MISS_MARKER not in accepted.path.read_text()
        return accepted, load_goldens(project.goldens_folder)["case-0"]

    return accept_from


@pytest.mark.parametrize("really", [{"tools": "live"}, {"live": ["order"]}])
def test_a_result_that_was_carried_over_stays_marked_until_a_real_one_comes(tried, really):
    calls = [{"name": "order", "args": {"days": 90}, "result": "ok", "carried_over": True}]
    write_golden("case-0", input="Refill", tool_calls=calls, output_text=None)
    accepted, golden = tried([("order", {"days": 90}, "ok")], answer="Three months.")
    assert (golden.output_text, golden.tool_calls[0].carried_over) == ("Three months.", True)
    assert "replay --live order" in accepted.notes[0]

    real = [("order", {"days": 90}, {"id": "RX-31"})]
    accepted, golden = tried(real, answer="It is RX-31.", **really)
    assert (calls_of(golden), golden.variants, accepted.notes) == (real, [], [])


def test_the_diff_holds_the_changed_lines_and_three_around_them():
    before = Golden(input="Hi", tool_calls=[], output_text="One", tags=list("abcd"))
    after = before.model_copy(update={"input": "Ho"})
    old, new = (file_text(each.document()).splitlines() for each in (before, after))
    assert file_diff("a", before, before) == ""
    assert file_diff("a", before, after).split("\n") == list(
        unified_diff(old, new, "a/a.json", "b/a.json", lineterm="")
    )


@pytest.mark.parametrize(
    "outcome",
    [
        {"result": "Ordered: Monthly pack"},
        {"result": {"id": "RX-1", "price": 12.5}},
        {"result": "It comes on 2 May."},
        {"result": {"success": False}},
        {"error": "out of stock"},
        {"result": "ok", "state_changes": {"basket": "full"}},
    ],
)
def test_a_result_is_never_invented_for_other_arguments(tried, outcome):
    calls = [{"name": "order", "args": {"size": "monthly_pack"}, **outcome}]
    write_golden("case-0", input="Refill", tool_calls=calls)
    with pytest.raises(TracekitError, match=r"inventing what order returns.*replay --live order"):
        tried([("order", {"size": "yearly_pack"}, MISS)])


def test_a_new_tool_is_refused_with_both_remedies(tried):
    with pytest.raises(TracekitError, match=r"--live escalate.*change-tool OLD --rename escalate"):
        tried([PLAN, ("escalate", {}, MISS)])


def test_a_missed_read_is_left_out_only_if_the_agent_did_without_it(tried):
    stock = ("get_stock", {}, MISS)
    assert tried([PLAN, stock, stock, ORDER], answer="Ordered.", replace=1)[1].path == ["get_plan", "order"]
    with pytest.raises(TracekitError, match="replay --live get_stock"):
        tried([PLAN, stock])


@pytest.mark.parametrize(
    "check", [{"rules": [{"tool": "order", "forbidden": True}]}, {"expect": {"max_steps": 1}}]
)
def test_a_trial_that_breaks_a_rule_or_a_bound_is_refused(tried, check):
    write_golden("case-0", input="Refill", **check)
    with pytest.raises(TracekitError, match="would still fail"):
        tried([PLAN, ORDER], tools="live")


@pytest.mark.parametrize("replace", [None, 1])
@pytest.mark.parametrize(
    ("calls", "answer", "loss"),
    [
        ([PLAN], "Shall I?", "only write"),
        ([PLAN, ORDER], None, "check of the answer"),
        ([ORDER], "Done.", None),
    ],
)
def test_a_lost_check_is_put_to_the_user(tried, replace, calls, answer, loss):
    accepted, golden = tried(calls, answer=answer, replace=replace, approve=lambda each: not each.weakens)
    assert accepted.weakens == (calls_of(golden) == [PLAN, ORDER, NOTIFY] and not golden.variants)
    assert [loss in note for note in accepted.notes] == ([True] if loss else [])


def test_a_played_back_result_keeps_the_form_that_the_golden_has(tried):
    as_traced = [(name, args, json.dumps(result)) for name, args, result in (PLAN, ORDER, NOTIFY)]
    _, golden = tried(as_traced, answer="A month, as RX-30.", replace=1)
    assert calls_of(golden) == [PLAN, ORDER, NOTIFY]


def test_the_commonest_kind_of_failure_is_taken(tried):
    trials = [PLAN, NOTIFY], [PLAN, ORDER], [ORDER]
    assert tried(*trials, dry_run=True)[0].trial == 2


def test_a_part_of_a_case_id_must_name_one_case(project):
    save_run(project.store, make_run(cases=2))
    with pytest.raises(TracekitError, match="could be case-0, case-1"):
        accept(project, "latest", "case")
    assert whole_case_id(make_run(cases=2), "…-1") == "case-1"


def test_a_fresh_trace_finds_the_accepted_case_and_its_stand_ins(project):
    def trace(email, days, result, **fields):
        calls = [("order", {"to": email, "days": days}, result)]
        return project.store.trajectories([add_run(project, f"Refill {email}", calls, **fields)])

    promote(project, trace("ana@x.org", 30, "RX-1"), case_id="case-0")
    run = make_run(rate=0, cases=1)
    [trial] = trace("person1@example.com", 90, "RX-2", run_id=run.run_id)
    run.trials[0].trace_id = trial.trace_id
    save_run(project.store, run)
    accept(project, "latest", "case-0", replace=1)

    [fresh] = trace("ana@x.org", 90, "RX-2")
    [done] = promote(project, [replace(fresh, output_text="Ordered.")], replace=True)
    assert (done.action, done.case_id) == ("replaced", "case-0")
    assert calls_of(done.golden) == [("order", {"to": "person1@example.com", "days": 90}, "RX-2")]
    assert not done.golden.tool_calls[0].carried_over


@pytest.mark.parametrize("golden_answer", ["Done.", "Ordered."])
def test_a_trial_that_no_longer_asks_for_approval_is_put_to_the_user(tried, golden_answer):
    order = dict(zip(("name", "args", "result"), ORDER, strict=True))
    write_golden(
        "case-0", input="Refill", tool_calls=[order], output_text=golden_answer, approvals=[{"name": "order"}]
    )
    accepted, _ = tried([ORDER], answer="Done.", dry_run=True)
    assert (accepted.weakens, accepted.notes) == (
        True,
        ["This drops the check that order asks for approval."],
    )
