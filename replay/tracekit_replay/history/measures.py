"""What a set of trials took and did, on average."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tracekit_replay.core.records import TrialResult
from tracekit_replay.history.usage import MEASURES
from tracekit_replay.run.summary import by_case


@dataclass(frozen=True)
class Measures:
    """Means for one trial. None where no trial could tell."""

    response_model: str | None
    """The commonest."""
    mean_score: float | None
    path_drift_rate: float | None
    mean_tokens: float | None
    mean_cost_usd: float | None
    mean_seconds: float | None


def measure(trials: Sequence[TrialResult]) -> Measures:
    """Each case weighs the same, since the gate gives failing cases more trials."""
    cases = by_case(trials).values()

    def mean(value: Callable[[TrialResult], float | None]) -> float | None:
        return _mean(_mean(map(value, case)) for case in cases)

    models = Counter(trial.response_model for trial in trials if trial.response_model)
    return Measures(
        response_model=max(sorted(models), key=models.__getitem__, default=None),
        mean_score=mean(lambda trial: trial.score),
        path_drift_rate=mean(lambda trial: trial.path_drift),
        mean_tokens=mean(MEASURES["tokens"]),
        mean_cost_usd=mean(lambda trial: trial.cost_usd),
        mean_seconds=mean(lambda trial: trial.seconds),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
