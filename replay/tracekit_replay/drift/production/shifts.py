"""Whether a share or a mean moved: by more than chance, than it usually does, and than matters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import log1p, sqrt
from statistics import NormalDist
from typing import NamedTuple

from tracekit_replay.drift.production.counts import Counts, Topic
from tracekit_replay.drift.significance import share_z

LEAST_TRACES = 30
LEAST_SHARE_CHANGE = 0.05
LEAST_DOUBLING = {"response_model": 0.01, "error": 0.01, "tool_error": 0.01, "path": 0.03, "argument": 0.03}
"""The measures that are shares, each with the smaller change that matters if it doubles or halves one."""
LEAST_MEAN_CHANGE = 0.1
FOLLOW_THE_WEEK = ("path", "argument", "steps", "input_tokens", "output_tokens")
"""Weekends bring other questions than weekdays. They are no excuse for another model or more errors."""
LEAST_PERIODS = 4
"""From which the usual movement between periods can be told."""
MOST_PERIODS = 60
CLOSER_PAIRS = 0.4
"""Of seven days, this share of the pairs still agrees if three days are unlike the rest."""
CLEARLY_UNLIKE_Z = 4


class Sample(NamedTuple):
    traces: int
    mean: float
    """As it is reported."""
    level: float
    """The mean on the scale that is tested: amounts have long tails, so theirs is logarithmic."""
    variance: float


@dataclass(frozen=True)
class Shift:
    value: str | None
    """Whose share moved. None for a mean."""
    before: float
    now: float
    z: float


@dataclass(frozen=True)
class Candidate:
    topic: Topic
    shift: Shift
    matters: bool


def candidates(topic: Topic, counts: Counts, week_ago: int | None) -> Iterator[Candidate]:
    """Each comparison that the counts allow. `week_ago` is the period a week before the latest."""
    if (
        counts.totals.get(0, 0) < LEAST_TRACES
        or sum(counts.totals.values()) - counts.totals[0] < LEAST_TRACES
    ):
        return
    for value in counts.values if topic.measure in LEAST_DOUBLING else [None]:
        periods = _shares(counts, value) if value is not None else _means(counts)
        now = periods.pop(0)
        before = _pooled(periods)
        chance = _mean_z if value is None else _share_z
        z = chance(before, now) / sqrt(_dispersion(periods, before))
        matters = _matters(topic.measure, before.mean, now.mean)
        if topic.measure in FOLLOW_THE_WEEK and week_ago in periods:
            matters = matters and not _as_then(periods[week_ago], before, now, chance)
        yield Candidate(topic, Shift(value, before.mean, now.mean, z), matters)


def _shares(counts: Counts, value: str) -> dict[int, Sample]:
    shares = {period: counts.values[value].get(period, 0) / total for period, total in counts.totals.items()}
    return {
        period: Sample(counts.totals[period], share, share, share * (1 - share))
        for period, share in shares.items()
    }


def _means(counts: Counts) -> dict[int, Sample]:
    def sample(period: int) -> Sample:
        seen = [(max(int(value), 0), traces.get(period, 0)) for value, traces in counts.values.items()]
        return _pooled(
            {index: Sample(traces, value, log1p(value), 0) for index, (value, traces) in enumerate(seen)}
        )

    return {period: sample(period) for period in counts.totals}


def _pooled(samples: Mapping[int, Sample]) -> Sample:
    parts = samples.values()
    traces = sum(part.traces for part in parts)
    level = sum(part.traces * part.level for part in parts) / traces
    variance = sum(part.traces * (part.variance + (part.level - level) ** 2) for part in parts) / traces
    return Sample(traces, sum(part.traces * part.mean for part in parts) / traces, level, variance)


def _share_z(before: Sample, now: Sample) -> float:
    return share_z(
        round(before.mean * before.traces), before.traces, round(now.mean * now.traces), now.traces
    )


def _mean_z(before: Sample, now: Sample) -> float:
    # The larger variance, since a small sample of a skewed amount tends to understate its own.
    variance = max(before.variance, now.variance, 1e-6)
    return (now.level - before.level) / sqrt(variance / before.traces + variance / now.traces)


def _dispersion(periods: Mapping[int, Sample], before: Sample) -> float:
    """How many times more the earlier periods varied than chance explains.

    From the closer pairs of periods, so that neither a weekend nor a change that began a day or two
    ago can hide a shift.
    """
    usual = [sample for sample in periods.values() if sample.traces >= LEAST_TRACES][:MOST_PERIODS]
    if len(usual) < LEAST_PERIODS or before.variance < 1e-9:
        return 1
    gaps = sorted(
        (first.level - second.level) ** 2 / (1 / first.traces + 1 / second.traces)
        for first, second in combinations(usual, 2)
    )
    chance = NormalDist().inv_cdf((1 + CLOSER_PAIRS) / 2) ** 2 * before.variance
    return max(1, gaps[int(CLOSER_PAIRS * len(gaps))] / chance)


def _matters(measure: str, before: float, now: float) -> bool:
    change, smaller = abs(now - before), min(before, now)
    if measure not in LEAST_DOUBLING:
        return change > LEAST_MEAN_CHANGE * smaller
    if measure in ("error", "tool_error") and now < before:
        return False
    return change >= LEAST_SHARE_CHANGE or change >= max(LEAST_DOUBLING[measure], smaller)


def _as_then(then: Sample, before: Sample, now: Sample, chance: Callable[[Sample, Sample], float]) -> bool:
    """Whether `now` is like `then`, as far as chance can tell, and nearer to it than to `before`."""
    nearer = abs(now.level - then.level) < abs(now.level - before.level) / 2
    return then.traces >= LEAST_TRACES and nearer and abs(chance(then, now)) < CLEARLY_UNLIKE_Z
