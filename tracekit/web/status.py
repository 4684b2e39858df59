"""How a suite stands today, which is not always how its latest run went."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tracekit_collectors.store import Store
from tracekit_replay.drift.timeline import Point, Timeline, main_line
from tracekit_replay.history import WHOLE_SUITE
from tracekit_replay.history.troubles import open_troubles


@dataclass(frozen=True)
class Status:
    headline: Point
    """The run that speaks for the suite."""
    streak: list[Point]
    """The open alarms, oldest first: the regressions if there are any, else the inconclusive runs."""
    latest: Point
    """It is the headline, unless an inconclusive run has followed a regression, which it cannot end."""


def suite_status(store: Store, timeline: Timeline) -> Status | None:
    """A small run may raise an alarm, but only a pass that covers the failed cases ends it."""
    runs = main_line(timeline.series)
    # A run that is dated in the future would speak for the suite until its date came.
    now = datetime.now(UTC)
    runs = [point for point in runs if point.started_at <= now] or runs
    if not runs:
        return None
    clean = [at for at, point in enumerate(runs) if point.kind in WHOLE_SUITE and point.verdict == "pass"]
    since = runs[clean[-1] + 1 :] if clean else runs
    troubles = [point for point in since if point.verdict != "pass" and point.kind != "baseline"]
    if troubles and troubles[0].on_default_branch and any(point.verdict == "pass" for point in since):
        still_open = {trouble["run_id"] for trouble in open_troubles(store, timeline.suite, now)}
        troubles = [point for point in troubles if point.run_id in still_open]
    if troubles:
        streak = [point for point in troubles if point.verdict == "regressed"] or troubles
        return Status(streak[-1], streak, troubles[-1])
    trend = set(timeline.trend)
    passes = [point for point in runs if point.verdict == "pass" and point.run_id in trend]
    headline = (passes or runs)[-1]
    return Status(headline, [], headline)
