"""A suite's history on one screen, however long it is."""

from bisect import bisect_right
from math import ceil, floor
from statistics import fmean

from tracekit.cli.output import say, say_table
from tracekit.text import one_line
from tracekit_replay.drift.metrics import in_words
from tracekit_replay.drift.timeline import MARK_LABELS, Point, Timeline

COLUMNS, ROWS = 70, 5
BLOCKS = " ▁▂▃▄▅▆▇█"
LATEST_RUNS, LATEST_EVENTS = 5, 6


def show_timeline(timeline: Timeline) -> None:
    if not timeline.series:
        say(f'The suite "{timeline.suite}" has no empirical runs yet. Make one with `tracekit replay`.')
        return
    in_trend = set(timeline.trend)
    trend = [point for point in timeline.series if point.run_id in in_trend and point.pass_rate is not None]
    if len(trend) > 1:
        _show_chart(trend, timeline)
    say_table(
        ["started (UTC)", "run", "kind", "verdict", "pass rate", "baseline", "model"],
        map(_row, timeline.series[-LATEST_RUNS:]),
    )
    say()
    _show_events(timeline)


def _row(point: Point) -> list[str | None]:
    rates = [
        None if rate is None else in_words(rate, "share") for rate in (point.pass_rate, point.baseline_rate)
    ]
    return [
        f"{point.started_at:%Y-%m-%d %H:%M}",
        point.run_id,
        point.kind,
        point.verdict,
        *rates,
        point.response_model,
    ]


def _show_chart(trend: list[Point], timeline: Timeline) -> None:
    size = ceil(len(trend) / COLUMNS)
    # Cut from the end, so that the latest column is a full one.
    groups = [trend[max(end - size, 0) : end] for end in reversed(range(len(trend), 0, -size))]
    rates = [fmean(point.pass_rate or 0 for point in group) for group in groups]
    bottom = max(floor(min(rates) * 10 - 0.5) / 10, 0)
    width = min(COLUMNS // len(groups), 4)
    heights = [max(round((rate - bottom) / (1 - bottom) * ROWS * 8), 1) for rate in rates]
    each = f", {size} to a column" if size > 1 else ""
    period = f"{trend[0].started_at:%Y-%m-%d} to {trend[-1].started_at:%Y-%m-%d}"
    say(f"Pass rate of {len(trend):,} runs{each}, {period}", bold=True)
    for row in reversed(range(ROWS)):
        label = {ROWS - 1: "100%", 0: f"{bottom:.0%}"}.get(row, "")
        bars = (
            (BLOCKS[min(max(height - 8 * row, 0), 8)] * max(width - 1, 1)).ljust(width) for height in heights
        )
        say(f"{label:>4} │{''.join(bars)}".rstrip())
    _show_marks(groups, width, timeline)
    say()


def _show_marks(groups: list[list[Point]], width: int, timeline: Timeline) -> None:
    starts = [group[0].started_at for group in groups]
    for kind, label in MARK_LABELS.items():
        columns = {
            max(bisect_right(starts, mark.started_at) - 1, 0) for mark in timeline.marks if mark.kind == kind
        }
        if columns:
            line = "".join(("▲" if column in columns else "").ljust(width) for column in range(len(groups)))
            say(f"      {line.rstrip()} {label}")


def _show_events(timeline: Timeline) -> None:
    shifted = {point.run_id for point in timeline.change_points}
    events = [(point.started_at, point.summary) for point in timeline.change_points]
    events += [(point.started_at, summary) for point in timeline.change_points for summary in point.changes]
    events += [(mark.started_at, mark.summary) for mark in timeline.marks if mark.run_id not in shifted]
    events = sorted(dict.fromkeys(events), key=lambda event: event[0])
    if not timeline.change_points:
        say("No lasting change found in pass rate, path, tokens, cost or latency.")
    if len(events) > LATEST_EVENTS:
        say(f"{len(events) - LATEST_EVENTS} earlier changes are in --json.")
    for started_at, summary in events[-LATEST_EVENTS:]:
        say(f"{started_at:%Y-%m-%d %H:%M}  {one_line(summary, 120)}")
    latest = timeline.series[-1]
    told = {summary for _, summary in events[-LATEST_EVENTS:]}
    if latest.verdict == "regressed" and latest.causes and latest.causes[0].summary not in told:
        say(f"The latest run regressed: {one_line(latest.causes[0].summary, 120)}.")
