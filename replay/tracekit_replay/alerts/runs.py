"""Whether a run is worth an alert, and what that says."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from tracekit_collectors.errors import TracekitError
from tracekit_replay.alerts.alert import Alert, ci_link
from tracekit_replay.alerts.discretion import shorten_case_ids, without_quotes
from tracekit_replay.history import load_run
from tracekit_replay.project import DEFAULT_SUITE, Project
from tracekit_replay.records import Run
from tracekit_replay.run import wording
from tracekit_replay.words import counted

MOST = 3
_EARLIER = """
SELECT run_id, any_value(verdict) AS verdict, any_value(kind) AS kind, list(case_id) AS cases
FROM drift
WHERE suite = ? AND on_default_branch AND kind <> 'baseline' AND started_at < ?
GROUP BY run_id, started_at
ORDER BY started_at DESC
"""


def why_silent(run: Run) -> str | None:
    """Why nobody is to be called for this run, whatever its verdict."""
    if run.mode == "contract":
        return "a contract run says nothing about the model"
    return None if run.on_default_branch else "the run is not on the default branch"


def alert_for(project: Project, run: Run) -> Alert | None:
    """None for a pass that ends no trouble."""
    try:
        troubles = list(_open_troubles(project, run))
        since = (
            _recovery(project, run, troubles) if run.verdict == "pass" else _repeat(project, run, troubles)
        )
    except TracekitError:
        # A damaged history must not cost an alarm.
        if run.verdict == "pass":
            raise
        since = "The history cannot be read, so this may be old trouble."
    if run.verdict == "pass" and not since:
        return None
    quotes = project.settings.alerts.quote_input
    lines = [*filter(None, [since]), *_lines(run if quotes else without_quotes(run))]
    state = "RECOVERED" if run.verdict == "pass" else run.verdict.upper()
    return Alert(
        f"{state}: {subject(project)}, {wording.rates(run)}",
        lines if quotes else [shorten_case_ids(line, run) for line in lines],
        link(project, f"runs/{run.run_id}"),
    )


def subject(project: Project) -> str:
    """Not the agent's name: a command or a URL may hold a secret."""
    return project.root.name + ("" if project.suite_name == DEFAULT_SUITE else f" ({project.suite_name})")


def link(project: Project, view: str = "") -> str | None:
    store = project.store_location
    page = project.settings.alerts.page_url or (store if store.startswith(("http://", "https://")) else None)
    return ci_link() or (page and f"{page.rstrip('/')}/{view}")


def _lines(run: Run) -> Iterator[str]:
    if run.verdict != "pass":
        yield from (f"Cause: {cause.summary}" for cause in run.causes[:MOST])
        yield from run.reasons[:2]
        yield from (wording.failure_group(run, group) for group in run.failure_groups[:2])
        for case in wording.worst_cases(run)[:MOST]:
            yield f"Case {wording.case_tally(case)} ({case.reason})"
    yield f"{wording.label(run).capitalize()}. More: tracekit report {run.run_id}"


def _scope(kind: str, cases: list[str]) -> str | tuple[str, ...]:
    return tuple(sorted(cases)) if kind == "partial" else kind


def _open_troubles(project: Project, run: Run) -> Iterator[dict[str, Any]]:
    """The earlier runs that did not pass, newest first, unless a pass has made up for them since.

    A canary or a run of a few cases sees too little to make up for any but its own kind.
    """
    passed = set()
    for earlier in project.query(_EARLIER, [run.suite, run.started_at]).to_pylist():
        earlier["scope"] = _scope(earlier["kind"], earlier["cases"])
        if earlier["verdict"] == "pass":
            passed.add(earlier["scope"])
        elif passed.isdisjoint({"full", earlier["scope"]}):
            yield earlier


def _recovery(project: Project, run: Run, troubles: list[dict[str, Any]]) -> str | None:
    scope = _scope(run.kind, [case.case_id for case in run.cases])
    if ended := [trouble for trouble in troubles if scope in ("full", trouble["scope"])]:
        first = load_run(project.store, ended[-1]["run_id"])
        return f"It passes again, after {counted(len(ended), 'run')} in trouble since {_time(first)}."
    return None


def _repeat(project: Project, run: Run, troubles: list[dict[str, Any]]) -> str | None:
    earlier = (load_run(project.store, trouble["run_id"]) for trouble in troubles)
    symptoms = _symptoms(run)
    if alike := list(takewhile(lambda other: symptoms & _symptoms(other), earlier)):
        return f"Same trouble as last time: {len(alike) + 1} runs in a row, since {_time(alike[-1])}."
    return "This is other trouble than last time." if troubles else None


def _symptoms(run: Run) -> set[tuple[str, str]]:
    """Two runs have the same trouble if they share one of these. Counts differ from night to night."""
    run = without_quotes(run)
    if run.verdict == "inconclusive":
        return {(run.verdict, re.sub(r"[\d.,%]", "", reason)) for reason in run.reasons[:1]}
    most = max((group.failures for group in run.failure_groups), default=0)
    return {(run.verdict, group.step) for group in run.failure_groups if 2 * group.failures > most}


def _time(run: Run) -> str:
    return f"{run.started_at:%Y-%m-%d %H:%M} UTC"
