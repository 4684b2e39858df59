"""Whether a run is worth an alert, and what that says."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.alerts import acknowledgements
from tracekit_replay.alerts.alert import Alert, ci_link, project_name, utc_minute
from tracekit_replay.alerts.discretion import WITHHELD_NOTE, short_case_id, shorten_case_ids, without_quotes
from tracekit_replay.core.records import CaseResult, Run
from tracekit_replay.core.words import counted, listed, percent
from tracekit_replay.history import load_run, load_runs
from tracekit_replay.history.troubles import earlier_replays, ends_trouble, open_troubles
from tracekit_replay.history.views import HISTORY_VIEWS
from tracekit_replay.project import DEFAULT_SUITE, Project
from tracekit_replay.run import wording

if TYPE_CHECKING:
    from tracekit_collectors.store import AnyStore

MOST = 3
RISEN_FURTHER = 1.5
"""An acknowledged rise is news again once it has grown by this factor."""
LOWERED_BY = 0.05
"""Two baselines of one agent differ by less."""


def why_silent(run: Run) -> str | None:
    """Why nobody is to be called for this run, whatever its verdict."""
    if run.mode == "contract":
        return "a contract run says nothing about the model"
    if run.mode == "experiment":
        return "an experiment says nothing about the agent as it runs"
    return None if run.on_default_branch else "the run is not on the default branch"


def alert_for(project: Project, run: Run) -> Alert | None:
    """Gives None for a pass that ends no trouble and shows no rise in cost, tokens or steps."""
    state = run.verdict.upper()
    try:
        troubles = list(open_troubles(project.store, run.suite, run.started_at))
        if run.verdict == "pass":
            state, since = _ending(project, run, troubles)
        else:
            since = _repeat(project, run, troubles)
    except TracekitError:
        # A damaged history must not cost an alarm.
        if run.verdict == "pass":
            raise
        since = "The history cannot be read, so this may be old trouble."
    if run.verdict == "pass" and not since:
        if not run.rises:
            return None
        state = f"MORE {listed([rise.measure for rise in run.rises]).upper()}"
    quotes = project.settings.alerts.quote_input
    lines = [*filter(None, [since]), *map(wording.rise, run.rises), *_lines(run, quotes)]
    return Alert(
        f"{state}: {subject(project)}, {wording.rates(run)}",
        lines if quotes else [shorten_case_ids(line, run) for line in lines],
        link(project, f"runs/{run.run_id}"),
    )


def has_replay_since(store: "AnyStore", since: datetime, suite: str | None) -> bool:
    """Only a run that could have raised an alert counts. With no `suite`, any suite's does."""
    sql = """
        SELECT 1 FROM runs
        WHERE started_at >= ? AND suite = coalesce(?::VARCHAR, suite)
            AND kind = 'full' AND mode = 'empirical' AND on_default_branch
    """
    return bool(store.query(sql, [since, suite], views=HISTORY_VIEWS).num_rows)


def acknowledge(project: Project, run_id: str) -> str:
    """Gives the run's whole id."""
    run = load_run(project.store, run_id, project.suite_name if run_id == "latest" else None)
    if reason := why_silent(run) or (run.verdict == "pass" and not run.rises and "it passed"):
        raise TracekitError(f"Run {run.run_id} raised no alert: {reason}. Give the id that the alert names.")
    acknowledgements.save(project.store, run_id=run.run_id)
    return run.run_id


def is_acknowledged(project: Project, run: Run) -> bool:
    """Whether the run only repeats trouble that was acknowledged, and that has not ended since."""
    with suppress(TracekitError):  # A damaged history must not cost an alarm.
        if not (known := acknowledgements.acknowledged(project.store, "run_id")):
            return False
        lasting = [trouble["run_id"] for trouble in open_troubles(project.store, run.suite, run.started_at)]
        if run.verdict == "pass":  # Its alert is a recovery if any trouble is open, and else about a rise.
            lasting = [] if lasting or not run.rises else _runs_of_the_rise(project, run)
        candidates = load_runs(project.store, filter(known.__contains__, lasting))
        return any(_adds_nothing(run, earlier) for earlier in candidates)
    return False


def _runs_of_the_rise(project: Project, run: Run) -> list[str]:
    rows = earlier_replays(project.store, run.suite, run.started_at)
    earlier = load_runs(project.store, (row["run_id"] for row in rows))
    return [each.run_id for each in takewhile(lambda each: each.rises or each.kind != "full", earlier)]


def _adds_nothing(run: Run, known: Run) -> bool:
    """Trouble has changed if it has a new leading step, a case that breaks in a new way, or is much worse."""
    risen = {rise.measure: rise.now for rise in known.rises}
    if run.verdict != known.verdict or any(
        r.now >= RISEN_FURTHER * risen.get(r.measure, 0) for r in run.rises
    ):
        return False
    if run.verdict != "regressed":
        return run.verdict == "pass" or _symptoms(run) == _symptoms(known)
    regressed = {case.case_id for case in run.cases if case.regressed}
    steps = {step for _, step in _symptoms(run)}
    steps |= {group.step for group in without_quotes(run).failure_groups if regressed & {*group.case_ids}}
    is_worse = run.interval and known.interval and run.interval[1] < known.interval[0]
    return not is_worse and steps <= {group.step for group in without_quotes(known).failure_groups}


def subject(project: Project) -> str:
    """Not the agent's name: a command or a URL may hold a secret."""
    return project_name(project.root) + (
        "" if project.suite_name == DEFAULT_SUITE else f" ({project.suite_name})"
    )


def link(project: Project, view: str = "") -> str | None:
    store = project.store_location
    page = project.settings.alerts.page_url or (store if store.startswith(("http://", "https://")) else None)
    return ci_link() or (page and f"{page.rstrip('/')}/{view}")


def _lines(run: Run, quotes: bool) -> Iterator[str]:
    run = run if quotes else without_quotes(run)
    if run.verdict != "pass" or run.rises:
        yield from (f"Cause: {cause.summary}" for cause in run.causes[:MOST])
        yield from (step for cause in run.causes[:1] for step in cause.next_steps)
    if run.verdict != "pass":
        yield from run.reasons[:2]
        yield from (wording.failure_group(run, group) for group in run.failure_groups[:2])
        worst = wording.worst_cases(run)[:MOST]
        yield from (f"Case {wording.case_tally(case)} ({case.reason}){_path(run, case)}" for case in worst)
        if worst and not quotes:
            yield f"{WITHHELD_NOTE} Commands take the end of a case's id."
    if run.unchecked_answers:
        yield f"The meaning of {counted(run.unchecked_answers, 'answer')} in prose is unchecked."
    yield f"{wording.label(run).capitalize()}. More: tracekit report {run.run_id}"
    if run.verdict == "regressed":
        yield f"Who was hit in production: tracekit affected {run.run_id}"
    if run.verdict != "pass" or run.rises:
        yield f"To hear no more of this until it changes: tracekit alert --acknowledge {run.run_id}"


def _path(run: Run, case: CaseResult) -> str:
    """Its tools tell a reader what kind of case it is, where its id is cut to a hash."""
    path = next(
        (trial.path for trial in run.trials if trial.case_id == case.case_id and not trial.passed), []
    )
    return f", calling {listed(list(dict.fromkeys(path)), 5)}" if path else ""


def _ending(project: Project, run: Run, troubles: list[dict[str, Any]]) -> tuple[str, str | None]:
    """The state and the first line for a pass. It has no line while any trouble is left open."""
    now = {case.case_id: case.fingerprint for case in run.cases}
    if not troubles or not all(ends_trouble(run.kind, now, trouble) for trouble in troubles):
        return "", None
    first, last = load_runs(project.store, [troubles[-1]["run_id"], troubles[0]["run_id"]])
    after = f"after {counted(len(troubles), 'run')} in trouble since {utc_minute(first.started_at)}"
    regressions = (trouble for trouble in reversed(troubles) if trouble["verdict"] == "regressed")
    failed = dict(case for trouble in regressions for case in trouble["failing"])
    lost = {
        "Gone from the suite": [case_id for case_id in failed if case_id not in now],
        "With another golden or other checks": [
            each for each in failed if now.get(each) not in (None, failed[each])
        ],
    }
    name = str if project.settings.alerts.quote_input else short_case_id
    if changes := [f"{how}: {listed([*map(name, ids)])}." for how, ids in lost.items() if ids]:
        doubt = f"It passes, {after}, but not on the cases that failed, so the agent may be as it was."
        return "SUITE CHANGED", " ".join([doubt, *changes])
    usual = first.baseline_rate or 0
    if failed and run.baseline_id != first.baseline_id and (run.baseline_rate or 1) < usual - LOWERED_BY:
        return "BASELINE LOWERED", f"It passes, {after}, but the baseline before that was {percent(usual)}."
    return "RECOVERED", f"It passes again, {after}.{_doubt_of_recovery(run, last)}"


def _doubt_of_recovery(run: Run, trouble: Run) -> str:
    """A small fall that lasts raises its alarm only every few nights, and passes between them."""
    now, usual, then = run.pass_rate, run.baseline_rate, trouble.pass_rate
    if trouble.verdict == "regressed" and now and usual and then and now < (usual + then) / 2 < usual:
        return f" Its rate is still near the last alarm's {percent(then)}, so a small fall may remain."
    return ""


def _repeat(project: Project, run: Run, troubles: list[dict[str, Any]]) -> str | None:
    earlier = load_runs(project.store, (trouble["run_id"] for trouble in troubles))
    symptoms = _symptoms(run)
    if alike := list(takewhile(lambda other: symptoms & _symptoms(other), earlier)):
        since = utc_minute(alike[-1].started_at)
        return f"Same trouble as last time: {len(alike) + 1} runs in a row, since {since}."
    return "This is other trouble than last time." if troubles else None


def _symptoms(run: Run) -> set[tuple[str, str]]:
    """Two runs have the same trouble if they share one of these. Counts differ from night to night."""
    run = without_quotes(run)
    if run.verdict == "inconclusive":
        return {(run.verdict, re.sub(r"[\d.,%]", "", reason)) for reason in run.reasons[:1]}
    most = max((group.failures for group in run.failure_groups), default=0)
    return {(run.verdict, group.step) for group in run.failure_groups if 2 * group.failures > most}
