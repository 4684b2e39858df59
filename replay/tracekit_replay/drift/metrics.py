"""The measures of a run that are followed over time and compared between runs."""

from dataclasses import dataclass
from typing import Literal

from tracekit_replay.core.words import percent

Unit = Literal["share", "count", "usd", "seconds"]


@dataclass(frozen=True)
class Metric:
    name: str
    column: str
    """In the `runs` view."""
    label: str
    unit: Unit
    least_change: float
    """What is worth a finding: a difference for a share, else a fraction of the smaller level."""
    least_runs: int = 1
    """How long a new level must last."""

    def matters(self, before: float, after: float) -> bool:
        scale = 1 if self.unit == "share" else min(before, after)
        return abs(after - before) > self.least_change * scale


METRICS = (
    Metric("pass_rate", "pass_rate", "pass rate", "share", 0.03),
    Metric("path", "path_drift_rate", "path drift", "share", 0.05),
    Metric("tokens", "mean_tokens", "tokens per trial", "count", 0.1),
    Metric("cost", "mean_cost_usd", "cost per trial", "usd", 0.1),
    # Providers and runners have slow nights.
    Metric("latency", "mean_seconds", "time per trial", "seconds", 0.25, least_runs=3),
)


def in_words(value: float | None, unit: Unit) -> str:
    if value is None:
        return "unknown"
    if unit == "share":
        return percent(value)
    number = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1e-4 else f"{value:.6f}".rstrip("0")
    )
    return {"count": "{}", "usd": "${}", "seconds": "{} s"}[unit].format(number.rstrip("."))
