"""Compares two windows of production traces, with no model call."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from tracekit_replay.drift.metrics import Unit, in_words
from tracekit_replay.drift.production.counts import Counts, Topic, count_traces
from tracekit_replay.drift.production.shifts import LEAST_TRACES, Shift, candidates
from tracekit_replay.drift.production.windows import Window, choose_windows
from tracekit_replay.drift.significance import threshold
from tracekit_replay.records import Verdict
from tracekit_replay.words import listed

if TYPE_CHECKING:
    from tracekit_collectors.store import AnyStore

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
FALSE_RATE = 0.005
"""Of checks with a finding where nothing changed, over all services and comparisons."""
LABELS = {
    "response_model": "response model",
    "argument": "{}",
    "path": "tool path",
    "error": "traces that ended in an error",
    "tool_error": "errors of {}",
    "steps": "tool calls a trace",
    "input_tokens": "input tokens a trace",
    "output_tokens": "output tokens a trace",
}
"""In the order in which findings are given."""


@dataclass(frozen=True)
class Finding:
    service: str
    measure: str
    subject: str
    summary: str
    """Names only tools and enumerated values, so it can go into an alert."""
    shifts: list[Shift]


@dataclass(frozen=True)
class Traffic:
    service: str
    before: int
    now: int
    compared: bool


@dataclass(frozen=True)
class ProductionDrift:
    verdict: Verdict
    """`regressed` stands for a finding."""
    reasons: list[str]
    before: Window | None = None
    now: Window | None = None
    stale: bool = False
    """The newest trace is older than one window, so this says nothing about the present."""
    services: list[Traffic] = field(default_factory=list)
    comparisons: int = 0
    findings: list[Finding] = field(default_factory=list)


def production_drift(
    store: "AnyStore",
    *,
    window: timedelta = DAY,
    against: timedelta | None = None,
    until: datetime | None = None,
    service: str | None = None,
    scheduler: str | None = None,
) -> ProductionDrift:
    """The latest `window` against the time before it, by default seven such windows."""
    windows = choose_windows(store, window, against or 7 * window, until, service)
    if windows is None:
        whose = f' of the service "{service}"' if service else ""
        reason = f"The store has no production traces{whose}. Record some, or use `tracekit import`."
        return ProductionDrift("inconclusive", [reason])
    before, now = windows
    topics = count_traces(store, before, now, service, scheduler)
    findings, comparisons = find_shifts(topics, None if WEEK % window else WEEK // window)
    paths = {topic.service: counts for topic, counts in topics.items() if topic.measure == "path"}
    services = [_traffic(name, counts) for name, counts in sorted(paths.items())]
    stale = until is None and now.end < datetime.now(UTC) - window
    doubts = _doubts(paths, services) + ([_staleness(now)] if stale else [])
    verdict: Verdict = "regressed" if findings else "inconclusive" if doubts else "pass"
    return ProductionDrift(verdict, doubts, before, now, stale, services, comparisons, findings)


def find_shifts(topics: Mapping[Topic, Counts], week_ago: int | None) -> tuple[list[Finding], int]:
    """The findings, and how many comparisons they were corrected for."""
    tested = [
        candidate for topic, counts in topics.items() for candidate in candidates(topic, counts, week_ago)
    ]
    least_z = threshold(FALSE_RATE, len(tested))
    shifts = defaultdict(list)
    for candidate in sorted(tested, key=lambda candidate: -abs(candidate.shift.z)):
        if candidate.matters and abs(candidate.shift.z) >= least_z:
            shifts[candidate.topic].append(candidate.shift)
    ordered = sorted(
        shifts, key=lambda topic: (topic.service, list(LABELS).index(topic.measure), topic.subject)
    )
    return [Finding(*topic, _summary(topic, shifts[topic]), shifts[topic]) for topic in ordered], len(tested)


def _summary(topic: Topic, shifts: list[Shift]) -> str:
    def words(shift: Shift) -> str:
        unit: Unit = "count" if shift.value is None else "share"
        name = "" if shift.value is None or topic.measure.endswith("error") else f"{shift.value} "
        return f"{name}{in_words(shift.before, unit)} → {in_words(shift.now, unit)}"

    return f"{LABELS[topic.measure].format(topic.subject)}: {listed([words(shift) for shift in shifts])}"


def _traffic(service: str, paths: Counts) -> Traffic:
    now = paths.totals.get(0, 0)
    before = sum(paths.totals.values()) - now
    return Traffic(service, before, now, min(before, now) >= LEAST_TRACES)


def _doubts(paths: Mapping[str, Counts], services: list[Traffic]) -> list[str]:
    """A service that was always too small to compare is no doubt, but one that has gone quiet is."""
    if not any(traffic.compared for traffic in services):
        return [
            f"Too few traces to tell: a service needs {LEAST_TRACES} in each window. "
            "Wait for more, or choose other windows with --window, --against and --until."
        ]
    return [
        f"{traffic.service} has gone quiet, with {traffic.now} traces in the latest window. "
        "Check that it still exports, or pick another with --service."
        for traffic in services
        if not traffic.compared and traffic.before >= 2 * LEAST_TRACES * len(paths[traffic.service].totals)
    ]


def _staleness(now: Window) -> str:
    return (
        f"The newest trace is from {now.end:%Y-%m-%d %H:%M} UTC, so this says nothing about today. "
        f"Check that traces still arrive, or ask about that time with --until {now.end:%Y-%m-%dT%H:%M:%S}."
    )
