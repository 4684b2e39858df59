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
    _objectors: list[str] | None = field(repr=False)
    """The evaluator behind each reason."""

    def __bool__(self) -> bool:
        """So that `assert score(…)` can fail."""
        return self.passed

    @property
    def scores(self) -> list[Score]:
        return [self._score_of(evaluator) for evaluator in self._evaluators.split()]

    def _score_of(self, evaluator: str) -> Score:
        objections = zip(self._objectors or [], self.reasons, strict=True)
        reason = "; ".join(reason for objector, reason in objections if objector == evaluator)
        value = self.score if evaluator == "weighted" else float(not reason)
        return Score(evaluator=evaluator, passed=not reason, score=value, reason=reason or None)
