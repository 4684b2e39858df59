"""How surprising the latest period is, given that real traffic wanders from one period to the next.

Seven earlier days cannot settle how far it wanders, nor which days were a weekend. So every answer is tried,
and weighed by how well it explains those days. docs/statistics.md gives the method.
"""

from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

WANDERS = {0: 0.6, 0.12: 0.22, 0.2: 0.15, 0.35: 0.02, 0.7: 0.001, 2: 0.0001}
"""How far a share's odds may move from period to period (0.12 is about 12%), and how likely each is."""
USUAL_WANDER = 0.12
LEAST_PERIODS = 4
"""Fewer earlier periods cannot show a wander beyond the usual one."""
ODD_WANDER = 0.8
"""How much further an odd day strays: a weekend, a holiday, or a day of a change that has just begun."""
ODD_WEEKS = 0.6
"""How likely a week is to have odd days."""
_ODD_DAYS = np.array(
    [
        np.zeros(7, bool),
        *(np.roll(np.arange(7) < length, first) for length in (1, 2, 3) for first in range(7)),
    ]
)
"""Which days of the week are odd: none, or up to three in a row. Day 0 is the latest period's."""


@dataclass(frozen=True)
class Series:
    """A row for each share or mean, and a column for each period. The first column is the latest period."""

    shown: Array
    """The figure that people are told."""
    level: Array
    """The figure on a scale where its noise is normal."""
    noise: Array
    """The variance of `level` that the number of traces explains."""
    scale: Array
    """How far a wander of 1 moves the row's `level`. One column."""


class Wander:
    """What the earlier periods say of the rows of one measure, which are taken to wander alike.

    Its arrays have the axes: odd days, wander, row, earlier period.
    """

    def __init__(self, series: Series, periods: NDArray[np.int64], week: int | None) -> None:
        """`periods` numbers the earlier columns. `week` is a week in periods, if that rhythm is to count.

        Without it, each period counts as a day.
        """
        days = periods * 7 // week % 7 if week else periods % 7
        odd_days = _ODD_DAYS[2 * _ODD_DAYS[:, days].sum(1) < len(days)]
        odd = odd_days[:, days]
        widest = USUAL_WANDER if len(periods) < LEAST_PERIODS else np.inf
        self._wander = np.minimum(list(WANDERS), widest)[:, None, None]
        # On an odd day of the week, only the same time of earlier weeks says what to expect.
        same_time = periods % week == 0 if week else np.zeros(len(periods), bool)
        self._comparable = np.where(odd_days[:, :1] & same_time.any(), same_time, ~odd)[:, None, None]
        odd_prior = np.where(odd_days.any(1), ODD_WEEKS / (len(_ODD_DAYS) - 1), 1 - ODD_WEEKS)
        prior = np.outer(odd_prior, list(WANDERS.values()))
        variance = self._variance(series)[..., 1:] + odd[:, None, None] * (ODD_WANDER * series.scale) ** 2
        belief = np.log(prior) + _log_likelihood(series.level[:, 1:], variance)
        self._belief = np.exp(belief - np.logaddexp.reduce(belief, axis=None))[..., None]

    def judge(self, series: Series) -> tuple[Array, Array]:
        """For each row: the figure to expect, and the chance of a period as far from it as the latest."""
        variance = self._variance(series)
        weights = self._comparable / variance[..., 1:]
        shown, level = (_mean(figures[:, 1:], weights) for figures in (series.shown, series.level))
        z = np.abs(series.level[:, 0] - level) / np.sqrt(variance[..., 0] + 1 / weights.sum(-1))
        chances = np.vectorize(erfc)(z / sqrt(2))
        return (self._belief * shown).sum((0, 1)), (self._belief * chances).sum((0, 1))

    def _variance(self, series: Series) -> Array:
        return series.noise + np.square(self._wander * series.scale)


def _mean(figures: Array, weights: Array) -> Array:
    mean: Array = (weights * figures).sum(-1) / weights.sum(-1)
    return mean


def _log_likelihood(levels: Array, variance: Array) -> Array:
    """Of normal levels around a mean that is not known, for all rows together."""
    misfit = (levels - _mean(levels, 1 / variance)[..., None]) ** 2 / variance
    by_row = -((misfit + np.log(variance)).sum(-1) + np.log((1 / variance).sum(-1))) / 2
    free_rows = max(len(levels) - 1, 1)  # shares add up, so the last one says nothing new
    together: Array = by_row.mean(-1) * free_rows
    return together
