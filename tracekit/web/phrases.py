"""Words that the page and the reports share."""

from tracekit_replay.records import Run

CONTRACT_NOTE = (
    "The model's recorded replies were played back, and no model was asked. This shows that the agent's "
    "code still handles them, and says nothing about the quality of the live model's answers."
)
VERDICTS = {"pass": "Passed", "regressed": "Regressed", "inconclusive": "Inconclusive"}


def headline(run: Run) -> str:
    return "Baseline measured" if (run.kind, run.verdict) == ("baseline", "pass") else VERDICTS[run.verdict]
