"""The figures of a report. Every case weighs the same in them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import comb, sqrt
from statistics import NormalDist, fmean

from tracekit_replay.gate.evidence import Tally, effective_trials, mean_rate

CONFIDENCE = 0.95
LARGEST_K = 5


@dataclass(frozen=True, kw_only=True)
class Estimate:
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    pass_k: dict[int, float] = field(default_factory=dict)
    """The chance that a case passes k trials out of k, for each k that every case was tried as often."""


def estimate(tallies: Iterable[Tally]) -> Estimate:
    tried = [tally for tally in tallies if tally.trials]
    if not tried:
        return Estimate()
    rate = mean_rate(tried)
    largest_k = min(LARGEST_K, *(tally.trials for tally in tried))
    pass_k = {
        k: fmean([comb(tally.passes, k) / comb(tally.trials, k) for tally in tried])
        for k in range(1, largest_k + 1)
    }
    return Estimate(pass_rate=rate, interval=_wilson(rate, effective_trials(tried)), pass_k=pass_k)


def _wilson(rate: float, trials: float) -> tuple[float, float]:
    weight = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    reach = sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return (0.0 if rate == 0 else centre - reach, 1.0 if rate == 1 else centre + reach)
