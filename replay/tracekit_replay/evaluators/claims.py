"""Evaluators for prose. `claims` holds an answer to its golden, and `must_say` to the case's own claims."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tracekit_collectors.core.trajectory import total_cost
from tracekit_replay.core.golden import Behaviour
from tracekit_replay.core.rules import matches_glob
from tracekit_replay.core.settings import Settings
from tracekit_replay.evaluators.answers.structured import parse
from tracekit_replay.evaluators.entailment import Entailment, in_words
from tracekit_replay.evaluators.evidence import Evidence, Grade
from tracekit_replay.evaluators.judges import Judge
from tracekit_replay.matching.arguments import is_within
from tracekit_replay.matching.text.prose import without_reasoning
from tracekit_replay.matching.text.statements import sentences, statements
from tracekit_replay.matching.values import general_path, leaves, show

CLAIMS, MUST_SAY = "claims", "must_say"

# The model is nearly always close to 0 or to 1, and its doubts are mostly about right answers.
FOLLOWS = 0.04
SAYS = 0.5
CONTRADICTS = 0.9
_FURTHER_CLAUSE = re.compile(r",? (?:because|but|so|and|since|with|while|though|which)\b.*")
_SAYS_IT = 'Does "answer" say "claim", in any words? Give 1 if it does, and 0 if it does not.'


class Claims:
    def __init__(self, settings: Settings, root: Path) -> None:
        self._rules, self._model = settings.rules, Entailment(settings.claims_model, root)

    def of_answer(self, trial: Evidence) -> Grade:
        """A trial passes if it agrees with any one variant of its golden."""
        reasons = []
        for variant in trial.golden.behaviours():
            if not (reason := next(self._faults(trial, variant), None)):
                return Grade(True)
            reasons.append(reason)
        return Grade(False, reasons[0])

    def says(self, trial: Evidence, claim: str) -> Grade:
        """A long answer can bury a claim, so each of its sentences is read by itself too."""
        asked = _question(trial)
        parts = [_joined(trial.answer), *sentences(trial.answer)]
        return Grade(any(self._model.relation(part, claim, asked).follows >= SAYS for part in parts))

    def _faults(self, trial: Evidence, variant: Behaviour) -> Iterator[str]:
        yield from self._changed_meanings(trial, variant)
        expected, asked = without_reasoning(variant.output_text or ""), _question(trial)
        if parse(expected) is not None or _joined(trial.answer) == _joined(expected):
            return
        if expected and (main := self._missing_claim(expected, trial.answer, asked)):
            contradicts = self._model.relation(_joined(trial.answer), main, asked).contradicts >= CONTRADICTS
            yield f"the answer {'contradicts' if contradicts else 'lacks'} the golden's {show(main)}"
        results = [
            in_words(call.error or call.result) for call in trial.trajectory.tool_calls if not call.missed
        ]
        results += [document.text or "" for document in trial.trajectory.documents]
        found = "\n".join(results)
        for statement in statements(trial.answer):
            sources = (expected, f"{expected}\n{found}", found)
            if all(self._model.relation(source, statement, asked).follows < FOLLOWS for source in sources):
                yield f"neither the golden nor a tool's result supports {show(statement)}"

    def _missing_claim(self, expected: str, answer: str, asked: str) -> str | None:
        """The main claim is the golden's first statement. Answers vary in detail, so one clause will do."""
        main = next(iter(statements(expected)), None)
        if main is None:  # "Done." states nothing, but "No." can be contradicted.
            return expected if self._are_opposed(expected, _joined(answer), asked) else None
        forms = (main, _FURTHER_CLAUSE.sub(".", main))
        if any(self._model.relation(_joined(answer), form, asked).follows >= FOLLOWS for form in forms):
            return None
        # A brief answer says less than the claim, and so follows from it: "No visa is needed."
        opening = (statements(answer) or sentences(answer))[:1]
        return (
            None if any(self._model.relation(main, each, asked).follows >= SAYS for each in opening) else main
        )

    def _changed_meanings(self, trial: Evidence, variant: Behaviour) -> Iterator[str]:
        """`match` lets a free-text argument be reworded. It still must mean much the same."""
        rules = [rule for rule in (*self._rules, *trial.golden.rules) if rule.ignore or rule.pattern]
        for call in trial.trajectory.tool_calls:
            recorded = [dict(leaves(each.args)) for each in variant.tool_calls if each.name == call.name]
            for path, text in leaves(call.args):
                others = [each[path] for each in recorded if isinstance(each.get(path), str)]
                is_free = any(
                    matches_glob(call.name, each.tool) and is_within(path, each.arg) for each in rules
                )
                is_reworded = isinstance(text, str) and " " in text and others and text not in others
                if is_reworded and not is_free and not any(self._are_alike(text, other) for other in others):
                    how = "contradicts" if self._are_opposed(text, others[0]) else "says something else than"
                    yield f"{call.name}.{general_path(path)} {how} the golden's {show(others[0])}"

    def _are_alike(self, one: str, other: str) -> bool:
        """A summary may say more or less than another, so it is enough that one follows from the other."""
        return any(
            self._model.relation(*pair, "").follows >= FOLLOWS for pair in ((one, other), (other, one))
        )

    def _are_opposed(self, one: str, other: str, asked: str = "") -> bool:
        both_ways = ((one, other), (other, one))
        return all(self._model.relation(*pair, asked).contradicts >= CONTRADICTS for pair in both_ways)


def must_say(says: Callable[[Evidence, str], Grade], trial: Evidence) -> Grade:
    """`says` tells whether the answer makes a claim."""
    golden, grades = trial.golden, []
    for claim, is_wanted in [
        *((each, True) for each in golden.must_say),
        *((each, False) for each in golden.must_not_say),
    ]:
        grades.append(said := says(trial, claim) if trial.answer.strip() else Grade(False))
        if said.passed is not is_wanted:
            reason = f"the answer {'does not say' if is_wanted else 'says'} {show(claim)}"
            passed, reason = (None, said.reason or reason) if said.passed is None else (False, reason)
            return Grade(passed, reason, cost_usd=total_cost(each.cost_usd for each in grades))
    return Grade(True, cost_usd=total_cost(each.cost_usd for each in grades))


def judge_says(judge: Judge, trial: Evidence, claim: str) -> Grade:
    return judge.ask(_SAYS_IT, trial, claim=claim)


def _question(trial: Evidence) -> str:
    """A bare "Yes" means something only after its question. Of a long input, the end is kept."""
    return in_words(trial.golden.input)[-300:]


def _joined(answer: str) -> str:
    """Makes the items of a list into sentences."""
    return " ".join(each if each[-1] in ".!?:" else f"{each}." for each in sentences(answer))
