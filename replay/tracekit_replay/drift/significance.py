"""The normal approximations that change points, comparisons and production drift share."""

from math import copysign, log, sqrt
from statistics import NormalDist


def threshold(false_rate: float, comparisons: int) -> float:
    """The |z| that any of so many comparisons passes by chance at most at `false_rate` (Bonferroni)."""
    return -NormalDist().inv_cdf(false_rate / (2 * max(comparisons, 1)))


def share_z(before: int, before_total: int, now: int, now_total: int) -> float:
    """The signed root of the likelihood ratio for two shares, with Yates's correction for small counts."""
    share = (before + now) / (before_total + now_total)
    excess = now - share * now_total
    if abs(excess) <= 0.5:
        return 0
    half = copysign(0.5, excess)
    ratio = sum(
        seen * log(seen / expected)
        for count, total in ((before + half, before_total), (now - half, now_total))
        for seen, expected in ((count, share * total), (total - count, (1 - share) * total))
    )
    return copysign(sqrt(max(2 * ratio, 0)), excess)
