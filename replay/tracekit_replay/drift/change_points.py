"""Where a noisy series moved to another level."""

from dataclasses import dataclass
from itertools import pairwise
from math import expm1, sqrt

import numpy as np
from numpy.typing import NDArray

from tracekit_replay.drift.significance import threshold

Series = NDArray[np.float64]
FALSE_RATE = 0.01
"""For one measure over a whole history, however long."""
OUTLYING = 4
"""A jump of so many times the typical one is a change or a freak, and does not count as noise."""


@dataclass(frozen=True)
class Stretch:
    start: int
    end: int


def rate_stretches(rates: Series, trials: Series) -> list[Stretch]:
    """Binomial noise is known beforehand, so even a second run can be told from the first."""
    # The arcsine gives a rate the same variance at 95% as at 50%. One more pass and one more failure
    # keep a perfect run, where that breaks down, from looking like a change.
    values = np.arcsin(np.sqrt((rates * trials + 1) / (trials + 2)))
    weights = 4 * trials + 2
    noise, steps = _noise(values, weights)
    # More noise than the binomial's is believed once it exceeds the error of its own estimate.
    dispersion = noise if steps >= 8 and noise > 1 + sqrt(3 / steps) else 1
    return _partition(values, weights / dispersion, threshold(FALSE_RATE, len(values) - 1) ** 2)


def amount_stretches(amounts: Series) -> list[Stretch]:
    """For tokens, cost and time, which change by factors and whose noise only the series can tell."""
    if len(amounts) < 4 or not amounts.any():
        return [Stretch(0, len(amounts))]
    values = np.log(amounts + amounts.max() / 1e6)
    weights = np.ones(len(values))
    noise, steps = _noise(values, weights)
    # Student's threshold, by Wallace's approximation. Neighbouring steps share a run, hence the 2/3.
    freedom = 2 * steps / 3
    penalty = freedom * expm1(threshold(FALSE_RATE, len(values) - 1) ** 2 / freedom)
    return _partition(values, weights / max(noise, 1e-10), penalty)


def _noise(values: Series, weights: Series) -> tuple[float, int]:
    """The variance at weight 1, from the steps between neighbours, and how many steps it rests on."""
    steps = np.abs(np.diff(values)) / np.sqrt(1 / weights[1:] + 1 / weights[:-1])
    if not len(steps):
        return 0, 0
    typical = np.quantile(steps, 0.68, method="lower")
    usual = steps[steps <= OUTLYING * typical]
    return float(np.mean(usual**2)), len(usual)


def _partition(values: Series, weights: Series, penalty: float) -> list[Stretch]:
    """The stretches with the least weighted squared error plus `penalty` for each (optimal partitioning)."""
    mass = np.concatenate([[0], np.cumsum(weights)])
    total = np.concatenate([[0], np.cumsum(weights * (values - values.mean()))])
    cost = np.zeros(len(values) + 1)
    starts = [0]
    for end in range(1, len(values) + 1):
        options = cost[:end] - (total[end] - total[:end]) ** 2 / (mass[end] - mass[:end])
        starts.append(int(options.argmin()))
        cost[end] = options[starts[end]] + penalty
    cuts = [len(values)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return [Stretch(start, end) for start, end in pairwise(reversed(cuts))]
