"""The normal approximation that change points and comparisons share."""

from statistics import NormalDist


def threshold(false_rate: float, comparisons: int) -> float:
    """The |z| that any of so many comparisons passes by chance at most at `false_rate` (Bonferroni)."""
    return -NormalDist().inv_cdf(false_rate / (2 * max(comparisons, 1)))
