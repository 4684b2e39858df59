"""Finds the production traces that a regression probably touched.

A trace counts if it shows a wrong step of the failed trials, is like the failed cases, and began after the
change. It is alike if, before the change, requests with its words were handled as those cases' goldens say.
All of that is one query, affected.sql, which users can read and change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.json_text import as_text
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.core.words import counted, listed
from tracekit_replay.goldens.editing import source_ids
from tracekit_replay.goldens.files import load_goldens
from tracekit_replay.history import last_good_run, next_pass_time
from tracekit_replay.matching.calls import CallMatcher
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.traffic.wrong_steps import Condition, Failure, by_place, failure_of, literal

LEARNS_FROM, MOST_EARLIER_TRACES = timedelta(days=7), 10_000
"""How much of the traffic before the change shows which requests are like the failed cases."""
MOST_STEPS = 8
TRIALS_A_STEP = 20
CLEAR_RISE = 5.0
"""A step has become more frequent if that explains production better by this log-likelihood."""
ONSET_MARGIN = 3.0
"""The change is dated at the earliest time that is within this log-likelihood of the best one."""

_QUERY = Template((files(__package__) / "affected.sql").read_text("utf-8"))
# A key with its value, a character of a script that has no spaces, or a word.
_WORDS = r'"\w+": ?"?\w+|[\p{Han}\p{Hiragana}\p{Katakana}]|\pL{2,}'
_VALUES = """JOIN (
        SELECT trace_id, args ->> {pointer} AS value FROM tool_calls
        WHERE name = {tool} AND start_time >= {earliest}
    ) USING (trace_id)"""
_RESULT = """WITH found AS (
{steps}
)
SELECT trace_id, start_time, service, conversation_id, wrong_step, input, output_text
FROM traces
JOIN (SELECT trace_id, min(wrong_step) AS wrong_step FROM found GROUP BY trace_id) USING (trace_id)
WHERE start_time >= {earliest}
ORDER BY start_time, trace_id"""
# $1: the service that was asked for. $2: the goldens' traces. $3 and $4: the time to learn from.
_SCOPE = f"""
WITH production AS MATERIALIZED (SELECT trace_id, service, start_time FROM traces WHERE run_id IS NULL),
chosen AS (
    SELECT if($1::VARCHAR IS NULL, list(DISTINCT service ORDER BY service), [$1::VARCHAR]) AS services
    FROM production WHERE trace_id IN (SELECT unnest($2::VARCHAR[])) AND service IS NOT NULL
)
SELECT services, (
    SELECT start_time FROM production, chosen
    WHERE start_time >= $3 AND start_time < $4
        AND coalesce(list_contains(services, service), services IS NULL)
    ORDER BY start_time DESC LIMIT 1 OFFSET {MOST_EARLIER_TRACES - 1}
) AS earliest
FROM chosen
"""
_NOTHING = "SELECT NULL::VARCHAR AS trace_id, NULL::VARCHAR AS wrong_step WHERE false"
_FOUND_BEFORE = "SELECT unnest(?::VARCHAR[]) AS trace_id, unnest(?::VARCHAR[]) AS wrong_step"


@dataclass(frozen=True)
class WrongStep:
    description: str
    since: datetime
    traces: int
    share: float
    """Of the traces like the failed cases since then, the share that shows the step."""
    usual_share: float | None
    """The same share before the change, if there were such traces."""
    is_upper_bound: bool
    """The step does not show in a trace's tool calls, so these are all the traces like the failed cases."""


@dataclass(frozen=True)
class Affected:
    run_id: str
    until: datetime
    steps: list[WrongStep]
    notes: list[str]
    sql: str
    """Gives `traces` again, in `tracekit sql` or on the page."""
    traces: pa.Table


def find_affected(
    project: Project,
    run: Run,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    service: str | None = None,
) -> Affected:
    """Lists the production traces that the run's failures probably touched.

    Args:
        since: When the change began. By default it is dated from the traffic since the last good run.
        until: When it ended. By default that is the next run that passed, or now.
        service: By default the services that the goldens were recorded from, or else all.
    """
    if run.verdict == "pass":
        raise TracekitError(f"Run {run.run_id} passed, so it has no regression. Name a run that regressed.")
    goldens, notes = load_goldens(project.goldens_folder), list[str]()
    if not (failures := list(_failures(project, run, goldens, notes))):
        raise TracekitError(" ".join(notes) or f"Run {run.run_id} has no failed trial to look for.")
    last_good = since or _last_good_time(project, run, notes)
    services, earliest = _scope(project, goldens, service, last_good)
    search = _Search(
        project,
        earliest=earliest,
        last_good=last_good,
        latest_onset=since or run.started_at,
        until=until or next_pass_time(project.store, run) or datetime.now(UTC),
        services=services,
        goldens=goldens,
        failure_rates={case.case_id: 1 - (case.pass_rate or 0) for case in run.cases},
    )
    groups = sorted(by_place(failures).values(), key=len, reverse=True)
    findings = [finding for group in groups for finding in search.explain(group)]
    if unchanged := [finding.step.description for finding in findings if finding.is_as_before]:
        notes.append(f"Left out, because production shows it no more than before: {listed(unchanged)}.")
    findings = [finding for finding in findings if not finding.is_as_before]
    if findings[MOST_STEPS:]:
        notes.append(f"The run has {len(findings)} kinds of wrong step. These are the first {MOST_STEPS}.")
    findings = findings[:MOST_STEPS]
    queries = "\nUNION ALL\n".join(finding.sql for finding in findings) or _NOTHING
    sql = _RESULT.format(steps=queries, earliest=_time(last_good))
    steps = [finding.step for finding in findings]
    return Affected(run.run_id, search.until, steps, notes, sql, _traces_of(project, findings, last_good))


def _traces_of(project: Project, findings: Sequence["_Finding"], earliest: datetime) -> pa.Table:
    """Gives what the findings' queries would give, without running them again."""
    trace_ids = [trace_id for finding in findings for trace_id in finding.trace_ids]
    steps = [finding.step.description for finding in findings for _ in finding.trace_ids]
    sql = _RESULT.format(steps=_FOUND_BEFORE, earliest=_time(earliest))
    return project.store.query(sql, [trace_ids, steps])


def _failures(
    project: Project, run: Run, goldens: Mapping[str, Golden], notes: list[str]
) -> Iterator[Failure]:
    trials = [trial for trial in _telling_trials(run) if trial.case_id in goldens]
    played = {each.trace_id: each for each in project.store.trajectories([t.trace_id for t in trials])}
    matcher = CallMatcher(project.settings.rules, ToolPolicy.of(project.settings))
    lacking = []
    for trial in trials:
        golden = goldens[trial.case_id]
        if failure := failure_of(trial, played.get(trial.trace_id), golden, matcher.with_rules(golden.rules)):
            yield failure
        else:
            lacking.append(trial.case_id)
    if lacking:
        notes.append(
            f"{counted(len(lacking), 'failed trial')} could not be looked for, because their traces stay "
            f"on the machine that ran them. Replay here, as with `--case {lacking[0]}`, and name that run."
        )


def _telling_trials(run: Run) -> Iterator[TrialResult]:
    """Leaves out the stray failures that any night has, and the cases that never passed."""
    cases = {case.case_id: case for case in run.cases}
    failed = [trial for trial in run.trials if trial.passed is False and not cases[trial.case_id].set_apart]
    counts, taken = Counter(trial.first_wrong_step for trial in failed), Counter[str | None]()
    for trial in sorted(failed, key=lambda trial: trial.trial):
        step = trial.first_wrong_step
        taken[step] += 1
        is_telling = cases[trial.case_id].regressed or 10 * counts[step] >= len(failed)
        if is_telling and taken[step] <= TRIALS_A_STEP:
            yield trial


def _last_good_time(project: Project, run: Run, notes: list[str]) -> datetime:
    if good := last_good_run(project.store, run):
        return good.started_at
    notes.append("No earlier run passed, so the search begins a week before this one. --since moves that.")
    return run.started_at - timedelta(weeks=1)


def _scope(
    project: Project, goldens: Mapping[str, Golden], service: str | None, last_good: datetime
) -> tuple[list[str], datetime]:
    """Gives the services to search, or none for all, and the time from which to learn."""
    sources = [trace_id for golden in goldens.values() for trace_id in source_ids(golden)]
    week_before = last_good - LEARNS_FROM
    [scope] = project.store.query(_SCOPE, [service, sources, week_before, last_good]).to_pylist()
    return scope["services"] or [], scope["earliest"] or week_before


@dataclass(frozen=True)
class _Finding:
    step: WrongStep
    sql: str
    trace_ids: list[str]
    """What `sql` gives."""
    rise: float
    """The log-likelihood by which production speaks for a rise of this step."""
    is_as_before: bool


@dataclass(frozen=True)
class _Search:
    project: Project
    earliest: datetime
    last_good: datetime
    latest_onset: datetime
    until: datetime
    services: Sequence[str]
    goldens: Mapping[str, Golden]
    failure_rates: Mapping[str, float]

    def explain(self, failures: Sequence[Failure]) -> list[_Finding]:
        """Tries each way to describe the failures, and keeps the one whose rise production shows best."""
        ways = [
            self._try_each(failures, [failure.conditions[way] for failure in failures])
            for way in range(len(failures[0].conditions))
        ]
        if shared := sorted(frozenset.intersection(*(failure.other_tools for failure in failures))):
            ways.append(self._try_each(failures, [each.conditions[0].beside(shared) for each in failures]))
        best = max(ways, key=lambda findings: sum(finding.rise for finding in findings))
        fallbacks = [failure.fallback for failure in failures]
        if any(finding.rise >= CLEAR_RISE for finding in best):
            return best
        is_first_way = fallbacks == [failure.conditions[0] for failure in failures]
        return ways[0] if is_first_way else self._try_each(failures, fallbacks)

    def _try_each(self, failures: Sequence[Failure], conditions: Sequence[Condition]) -> list[_Finding]:
        """Several goldens' values may have given way to one wrong value, which is then one step."""
        alike = defaultdict[str, list[tuple[Condition, Failure]]](list)
        for condition, failure in zip(conditions, failures, strict=True):
            alike[condition.shows_step].append((condition, failure))
        findings = []
        for pairs in sorted(alike.values(), key=len, reverse=True)[:MOST_STEPS]:
            any_golden = " OR ".join(sorted({condition.is_as_golden for condition, _ in pairs}))
            findings.append(self._try(replace(pairs[0][0], is_as_golden=any_golden), [f for _, f in pairs]))
        return findings

    def _try(self, condition: Condition, failures: Sequence[Failure]) -> _Finding:
        alike = self._alike_traces(condition, failures)
        sql = f"SELECT trace_id, epoch_us(start_time) AS time, shows_step FROM ({alike}) ORDER BY 2, 1"
        table = self.project.store.query(sql)
        times, shows = table["time"].to_numpy(), table["shows_step"].to_numpy(zero_copy_only=False)
        first, last = np.searchsorted(times, [_micros(self.last_good), _micros(self.latest_onset)])
        start, rise = _onset(shows, int(first), int(last))
        # The change came at some time after the last trace that it spared.
        since = (
            self.last_good if start == first else datetime.fromtimestamp((times[start - 1] + 1) / 1e6, UTC)
        )
        start = int(np.searchsorted(times, _micros(since)))  # Several traces may have begun at once.
        usual = float(shows[:first].mean()) if first else None
        share = float(shows[start:].mean()) if start < len(shows) else 0.0
        step = WrongStep(
            condition.description, since, int(shows[start:].sum()), share, usual, condition.is_broad
        )
        found = (
            f"-- {' '.join(condition.description.split())}\n"
            f"SELECT trace_id, {literal(condition.description)} AS wrong_step\n"
            f"FROM (\n{alike})\n"
            f"WHERE shows_step AND start_time >= {_time(since)}"
        )
        is_as_before = not condition.is_broad and bool(usual) and share <= (usual or 0)
        trace_ids = table["trace_id"].to_numpy()[start:][shows[start:]].tolist()
        return _Finding(step, found, trace_ids, rise, is_as_before)

    def _alike_traces(self, condition: Condition, failures: Sequence[Failure]) -> str:
        cases = sorted({failure.case_id for failure in failures})
        values = _VALUES.format(
            tool=literal(condition.tool), pointer=literal(condition.pointer), earliest=_time(self.earliest)
        )
        return _QUERY.substitute(
            earliest=_time(self.earliest),
            last_good=_time(self.last_good),
            until=_time(self.until),
            in_services=f"list_contains({literal(self.services)}, service)" if self.services else "true",
            earlier_tools=literal(sorted({tool for failure in failures for tool in failure.earlier_tools})),
            shows_step=condition.shows_step,
            is_as_golden=condition.is_as_golden,
            values=values if condition.tool else "",
            golden_inputs=literal([as_text(self.goldens[case].input)[:4000] for case in cases]),
            words=literal(_WORDS),
            failure_rate=f"{max(np.mean([self.failure_rates[case] for case in cases]), 0.01):.2f}",
        )


def _onset(shows: Any, first: int, last: int) -> tuple[int, float]:
    """Finds the index, from `first` to `last`, at which the step became more frequent, and how surely.

    Without a clear rise that is `first`, so that no trace is left out on a guess.
    """
    total, splits = len(shows), np.arange(first, last + 1)
    before = np.concatenate([[0], np.cumsum(shows)])[splits]
    after, later = shows.sum() - before, total - splits
    gain = _fit(before, splits) + _fit(after, later) - _fit(shows.sum(), total)
    gain = np.where(after * splits > before * later, gain, 0)
    best = float(gain.max(initial=0))
    return (int(splits[np.argmax(gain >= best - ONSET_MARGIN)]) if best >= CLEAR_RISE else first), best


def _fit(hits: Any, count: Any) -> Any:
    """The log-likelihood of so many hits, at their own rate."""
    rate = np.clip(hits / np.maximum(count, 1), 1e-12, 1 - 1e-12)
    return hits * np.log(rate) + (count - hits) * np.log1p(-rate)


def _micros(time: datetime) -> int:
    return round(time.timestamp() * 1e6)


def _time(time: datetime) -> str:
    return f"TIMESTAMPTZ '{time.astimezone(UTC).isoformat()}'"
