"""How often each check of prose rejects a right answer, and how often it accepts a wrong one.

--full adds `claims`, which downloads its model. To measure the judges too, set JUDGE_MODEL and JUDGE_URL to a
model behind OpenAI's API. They get every third answer, since a local model takes seconds for each.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.claim_cases import labelled_answers, labelled_arguments
from benchmarks.measure import Figure, main
from tracekit_replay.core.settings import ModelSettings, Settings
from tracekit_replay.evaluators.evidence import Evidence
from tracekit_replay.evaluators.judges import Judge, equivalence, groundedness
from tracekit_replay.evaluators.match import score_trials

Answers = Sequence[tuple[Evidence, bool]]


def errors(name: str, check: Callable[[Evidence], bool | None], answers: Answers) -> Iterator[Figure]:
    """A check that gives no verdict has not passed the answer."""
    verdicts = [(check(trial), is_right) for trial, is_right in answers]
    rejected = [not passed for passed, is_right in verdicts if is_right]
    accepted = [bool(passed) for passed, is_right in verdicts if not is_right]
    for what, wrong, most in (
        ("right answers rejected", rejected, 10),
        ("wrong answers accepted", accepted, 15),
    ):
        label = f"{name}: {what}, {sum(wrong)} of {len(wrong)}"
        yield Figure(label, 100 * sum(wrong) / len(wrong), "%", target=f"at most {most}%")
    if silent := sum(passed is None for passed, _ in verdicts):
        yield Figure(f"{name}: no verdict", silent, f"of {len(verdicts)}")


def matches(trial: Evidence) -> bool:
    return score_trials([(trial.golden, trial.trajectory)], Settings())[0].passed


def measure(full: bool) -> Iterable[Figure]:
    answers, arguments = list(labelled_answers("fresh")), list(labelled_arguments())
    yield from errors("match", matches, answers)
    yield from errors("match, on arguments", matches, arguments)
    if full:
        from tracekit_replay.evaluators.claims import Claims

        claims, start = Claims(Settings(), Path.cwd()), time.process_time()
        yield from errors("claims", lambda trial: claims.of_answer(trial).passed, answers)
        yield Figure("claims: CPU time for an answer", (time.process_time() - start) / len(answers), "s")
        for name, cases in (("match and claims", answers), ("the same, on arguments", arguments)):
            yield from errors(name, lambda trial: matches(trial) and claims.of_answer(trial).passed, cases)
    if model := os.environ.get("JUDGE_MODEL"):
        judge = Judge(ModelSettings(model=model, base_url=os.environ.get("JUDGE_URL")), {})
        for ask in (partial(equivalence, judge), partial(groundedness, judge)):
            yield from errors(ask.func.__name__, lambda trial, ask=ask: ask(trial).passed, answers[::3])


if __name__ == "__main__":
    main(measure)
