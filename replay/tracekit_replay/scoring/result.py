from dataclasses import dataclass, field

from tracekit_replay.records import Score


@dataclass(slots=True)
class Result:
    passed: bool
    score: float
    reasons: list[str]
    first_wrong_step: str | None
    """Worded so that like failures are equal: `route_to_queue.queue billing → technical`."""
    path_drift: bool
    """Whether other tools were called than in the golden, or in another order."""
    variant: int
    """The golden's variant that came closest; 0 is the golden itself."""
    _evaluators: str = field(repr=False)
    """Those that were asked, in order. Each is asked only if the one before had no objection."""

    def __bool__(self) -> bool:
        """So that `assert score(…)` can fail."""
        return self.passed

    @property
    def scores(self) -> list[Score]:
        *satisfied, last = self._evaluators.split()
        value = float(self.passed) if satisfied else self.score
        return [
            *(Score(evaluator=name, passed=True, score=1) for name in satisfied),
            Score(evaluator=last, passed=self.passed, score=value, reason="; ".join(self.reasons) or None),
        ]
