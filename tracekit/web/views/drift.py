"""The front page: the latest verdict, and how the suite came to it."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from tracekit.web.exchange import Reply
from tracekit.web.rendering import url
from tracekit.web.visit import Visit, see_other
from tracekit_collectors.store import Store
from tracekit_replay.drift.production import ProductionDrift, production_drift
from tracekit_replay.drift.timeline import MARK_LABELS, Point, Timeline, main_line

USUAL_RUNS = 30
RANGES = (USUAL_RUNS, 90, 365)
HEAT_MAP_RUNS, HEAT_MAP_CASES = 60, 12
_CHARTED = {"run_id", "started_at", "verdict", "pass_rate", "interval", "baseline_rate"}
_CHARTED |= {"mean_cost_usd", "mean_seconds", "mean_tokens", "response_model"}
_UNDECIDED = {
    True: ("inconclusive", "this run could not tell how the agent does"),
    False: ("cut short", "an outage, a budget or Ctrl-C stopped this run, so it has no pass rate here"),
}
"""By whether the run is complete."""


@dataclass(frozen=True)
class Event:
    run_id: str
    started_at: datetime
    label: str
    summary: str


def front_page(visit: Visit) -> Reply:
    history = visit.history
    timeline, status = history.timeline(visit.suite), history.status(visit.suite)
    statuses = {suite: history.status(suite) for suite in visit.suites} if len(visit.suites) > 1 else {}
    if not status:
        if history.files and "suite" not in visit.values and visit.suite not in history.suites:
            return see_other(url(suite=history.summary(history.files[-1])["suite"]))
        return visit.page("drift.html", run=None, statuses=statuses)
    run = history.run(status.headline.run_id, visit.suite)
    points = _shown_points(visit, timeline)
    events = _events(timeline, points)
    return visit.page(
        "drift.html",
        run=run,
        streak=status.streak,
        later_run=None
        if status.latest is status.headline
        else history.run(status.latest.run_id, visit.suite),
        statuses=statuses,
        days_old=(datetime.now(UTC) - status.latest.started_at).days,
        points=points,
        chart=_chart(points, timeline),
        events=events,
        ranges=[
            count
            for count, shorter in zip(RANGES, (0, *RANGES), strict=False)
            if len(timeline.trend) > shorter
        ],
        shown=visit.number("runs", USUAL_RUNS),
        case_url=lambda case_id: url("runs", run.run_id, "cases", case_id),
    )


def heat_map(visit: Visit) -> Reply:
    points = _shown_points(visit, visit.history.timeline(visit.suite))[-HEAT_MAP_RUNS:]
    files = {file.run_id: file for file in visit.history.files}
    rows: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for point in points:
        for case in visit.history.cases(files[point.run_id]):
            if case["trials"]:
                rows[case["case_id"]][point.run_id] = case

    def latest_rates(case_id: str) -> list[float]:
        cells = rows[case_id]
        return [
            cells[point.run_id]["pass_rate"] if point.run_id in cells else 2 for point in reversed(points)
        ]

    case_ids = sorted(rows, key=latest_rates)
    shown = case_ids if "all" in visit.values else case_ids[:HEAT_MAP_CASES]
    return visit.panel(
        "heat_map.html",
        points=points,
        ticks=_ticks(points),
        rows={case_id: rows[case_id] for case_id in shown},
        total=len(rows),
    )


def production(visit: Visit) -> Reply:
    drift = _production_drift(visit.store, int(time.time() // 60))
    # Someone who has just sent the first traces must not be told that there are none.
    if not drift.comparisons:
        _production_drift.cache_clear()
    return visit.panel("production.html", drift=drift)


@lru_cache(1)
def _production_drift(store: Store, minute: int) -> ProductionDrift:
    """It reads eight days of traces, so it is worked out once in each `minute`."""
    return production_drift(store)


def _shown_points(visit: Visit, timeline: Timeline) -> list[Point]:
    """A night that was cut short has no rate to compare, but it keeps its place, so that it is seen."""
    trend = set(timeline.trend)
    unmeasured = dict.fromkeys(("pass_rate", "interval", "mean_cost_usd", "mean_seconds", "mean_tokens"))
    points = [
        point if point.run_id in trend else point.model_copy(update=unmeasured)
        for point in main_line(timeline.series)
        if point.run_id in trend or (point.kind == "full" and not point.complete)
    ]
    return points[-visit.number("runs", USUAL_RUNS) :]


def _events(timeline: Timeline, points: Sequence[Point]) -> list[Event]:
    """Newest first."""
    events = [
        Event(each.run_id, each.started_at, MARK_LABELS[each.kind], each.summary) for each in timeline.marks
    ]
    events += [Event(each.run_id, each.started_at, "shift", each.summary) for each in timeline.change_points]
    events += [
        Event(point.run_id, point.started_at, *_UNDECIDED[point.complete])
        for point in points
        if point.verdict == "inconclusive"
    ]
    shown = (event for event in events if points and event.started_at >= points[0].started_at)
    return sorted(shown, key=lambda event: event.started_at, reverse=True)


def _ticks(points: Sequence[Point]) -> list[str]:
    """For the axis that the charts and the heat map share."""
    days = len({point.started_at.date() for point in points})
    form = "%H:%M:%S" if days == 1 else "%b %d %H:%M" if len(points) > 2 * days else "%b %d"
    return [point.started_at.strftime(form) for point in points]


def _chart(points: Sequence[Point], timeline: Timeline) -> list[dict[str, Any]]:
    """A change that a canary saw is marked at the next run in the chart."""
    rows: list[dict[str, Any]] = [
        point.model_dump(mode="json", include=_CHARTED) | {"tick": tick, "marks": []}
        for point, tick in zip(points, _ticks(points), strict=True)
    ]
    starts = [point.started_at for point in points]
    for mark in timeline.marks:
        if starts and starts[0] <= mark.started_at <= starts[-1]:
            marks = rows[bisect_left(starts, mark.started_at)]["marks"]
            marks.append({"label": MARK_LABELS[mark.kind], "summary": mark.summary})
    return rows
