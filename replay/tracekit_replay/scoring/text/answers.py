"""Whether a trial's answer keeps to the golden's answer and to the tool results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tracekit_replay.scoring.text import lexicon, outcome
from tracekit_replay.scoring.text.choices import changed_choices, named_values
from tracekit_replay.scoring.text.contradictions import Change, contradictions, is_short
from tracekit_replay.scoring.text.evidence import Evidence
from tracekit_replay.scoring.text.facts import Fact, FactSet, shape
from tracekit_replay.scoring.text.prose import Prose, read, same_language
from tracekit_replay.scoring.values import show

# A brief answer must carry all of its key facts, and a longer one half of them.
FEW_FACTS = 3
# Up to here, a language that we cannot read may have spelt the number out.
LARGEST_SPELT = 12


class Fault(NamedTuple):
    reason: str
    step: str


def first_fault(
    request: str | None, golden: str | None, trial: str, golden_calls: str | None, trial_calls: str | None
) -> Fault | None:
    if (golden or "").strip() and not any(map(str.isalnum, trial)) and golden != trial:
        return Fault("there is no answer, and the golden has one", "no answer")
    texts = read(request or ""), read(golden or ""), read(trial)
    return next(Answers(*texts, Evidence(golden_calls), Evidence(trial_calls)).faults(), None)


@dataclass
class Answers:
    request: Prose
    golden: Prose
    trial: Prose
    golden_evidence: Evidence
    trial_evidence: Evidence

    def faults(self) -> Iterator[Fault]:
        """The most telling first."""
        yield from self._wrong_outcome()
        for change in self._changes():
            yield Fault(f"the answer {change}", f"answer: wrong {change.kind}")
        yield from self._invented_facts()
        yield from self._unfounded_facts()
        if not self.golden_evidence.writes:
            yield from self._missing_facts()

    @cached_property
    def _lost(self) -> list[Fact]:
        """A write's fresh id or time is not lost: the trial's own write gave it another."""
        golden, trial = self.golden_evidence, self.trial_evidence
        return [
            fact
            for fact in self.golden.facts.without(self.trial.facts)
            if fact.kind != "word"
            and not (
                fact in golden.made
                and trial.made.facts
                and fact not in trial.everything.facts
                and any(new in trial.made for new in self._added)
            )
        ]

    @cached_property
    def _added(self) -> list[Fact]:
        return [fact for fact in self.trial.facts.without(self.golden.facts) if fact.kind != "word"]

    @cached_property
    def _unsourced(self) -> list[Fact]:
        return [
            fact
            for fact in self._added
            if fact not in self.request.facts
            and fact not in self.trial_evidence.everything.facts
            and fact not in self.golden_evidence.everything.facts
        ]

    @cached_property
    def _news(self) -> list[Fact]:
        """What the golden's answer told the user."""
        return [fact for fact in self.golden.facts.without(self.request.facts) if fact.kind != "word"]

    @cached_property
    def _declines(self) -> bool:
        """The golden changed nothing, and says no: it refused, or found nothing, or saw no need."""
        return not self.golden_evidence.writes and bool(
            self.golden.is_negative or outcome.failure(self.golden)
        )

    def _wrong_outcome(self) -> Iterator[Fault]:
        failed = outcome.failure(self.trial)
        if failed and not outcome.failure(self.golden):
            if self._declines:
                failed = outcome.breakdown(self.trial)
            elif self.golden_evidence.writes:
                failed = None if outcome.deeds(self.trial) else failed
            elif not self.golden.words or (self._news and not set(self._news) & set(self._lost)):
                failed = None
            if failed:
                yield Fault(
                    f"the answer refuses or reports a failure ({show(failed)}), and the golden does not",
                    "answer: refusal or failure",
                )
        elif not failed and not self.trial.is_negative and self._declines:
            for verb, clause in outcome.deeds(self.trial).items():
                if verb not in outcome.deeds(self.golden) and (
                    verb in self.request.stems or verb in ("don", "set")
                ):
                    yield Fault(
                        f"the answer says {show(clause)}, but nothing was changed and the golden says no",
                        "answer: false success",
                    )

    def _changes(self) -> Iterator[Change]:
        yield from self._changed_facts()
        yield from contradictions(self.golden, self.trial)
        yield from changed_choices(self.golden, self.trial, self.golden_evidence)

    def _changed_facts(self) -> Iterator[Change]:
        """A fact is gone, and another of its kind has its place, or comes from nowhere."""
        if not (self._lost and self._added):
            return
        places = {place: fact for fact in self._lost for place in _places(self.golden, fact)}
        brief = len(self._lost) <= FEW_FACTS and len(self._added) <= FEW_FACTS
        kinds = {_kind(fact): fact for fact in self._lost}
        unsourced = set(self._unsourced)
        translated = not same_language(self.golden, self.trial)
        for fact in self._added:
            rival = next((places[place] for place in _places(self.trial, fact) if place in places), None)
            if rival and not (fact in unsourced or is_short(self.golden, self.trial) or brief):
                rival = None
            if not rival and fact in unsourced and (brief or fact.kind == "id"):
                rival = kinds.get(_kind(fact))
                if not rival and (translated or len(self.trial.facts.facts) <= len(self.golden.facts.facts)):
                    rival = next(
                        (
                            lost
                            for lost in self._lost
                            if "number" in (lost.kind, fact.kind)
                            and (
                                translated
                                or {lost.kind, fact.kind}.isdisjoint(("id", "date", "time", "duration"))
                            )
                        ),
                        None,
                    )
            if rival:
                yield Change(
                    rival.kind if rival.kind in ("id", "date", "time") else "number", rival.text, fact.text
                )

    def _invented_facts(self) -> Iterator[Fault]:
        """An id, date or sum that no tool gave, where a tool gave one that the answer leaves out."""
        suspects = [fact for fact in self._unsourced if fact.kind in ("id", "date", "time", "money")]
        if not suspects:
            return
        given = self.trial_evidence.everything.facts
        untold = {_kind(fact): fact for fact in given.without(self.trial.facts)}
        told = {fact.kind for fact in self.trial.facts if fact in given}
        for fact in suspects:
            rival = untold.get(_kind(fact)) or (untold.get("number") if fact.kind == "money" else None)
            if rival and (fact.kind == "id" or (fact.kind not in told and is_short(self.trial))):
                yield Fault(
                    f'the answer says "{fact.text}", which no tool gave',
                    "answer: contradicts the tool results",
                )

    def _unfounded_facts(self) -> Iterator[Fault]:
        """The golden had a fact from a tool, and the trial states it although its own tools never gave it."""
        golden, trial = self.golden_evidence, self.trial_evidence
        if golden.rows == trial.rows:
            return
        recorded = all(call.result is not None for call in trial.calls if call.answered)
        for fact in self._news if recorded else ():
            from_tool = fact in golden.made or (not golden.writes and fact in golden.looked_up)
            if from_tool and fact in self.trial.facts and fact not in trial.everything.facts:
                yield Fault(
                    f'the answer says "{fact.text}", which none of its own tool results gave',
                    "answer: not from the tool results",
                )
        if (
            golden.lookups
            and not golden.writes
            and not trial.lookups
            and (
                not self._declines
                or 2 * len(self.golden.topic & self.trial.topic) > len(self.golden.topic | self.trial.topic)
            )
        ):
            tool = golden.lookups[0].name
            yield Fault(f"the answer rests on no read, and the golden's rests on {tool}", f"{tool} missing")
        if recorded and not golden.writes:
            for name in self._key_names:
                if self.trial.stems >= read(name).topic and not trial.everything.stems >= read(name).topic:
                    yield Fault(
                        f'the answer says "{name}", which none of its own tool results gave',
                        "answer: not from the tool results",
                    )

    @cached_property
    def _key_names(self) -> list[str]:
        return [
            name
            for name in named_values(self.golden, self.golden_evidence)
            if not self.request.stems >= read(name).topic
        ]

    def _missing_facts(self) -> Iterator[Fault]:
        if self._declines:
            return
        translated = not same_language(self.golden, self.trial)
        lost = {fact for fact in self._lost if not (translated and _may_be_spelt(fact))}
        key = {fact.text: fact in lost for fact in self._news if fact in self.golden_evidence.looked_up}
        if not translated:
            key |= {name: self.trial.stems.isdisjoint(read(name).topic) for name in self._key_names}
        if not key and (
            figures := self._news or ([] if self.golden_evidence.lookups else self.golden.facts.facts)
        ):
            # Worked out, not looked up: the steps may be left out, but not the conclusion.
            key = {
                figures[-1].text: figures[-1] in lost and (figures[0] in lost or not is_short(self.golden))
            }
        missing = [text for text, is_lost in key.items() if is_lost]
        if len(missing) > (len(key) // 2 if len(key) > FEW_FACTS else 0):
            yield Fault(
                f"the answer leaves out {', '.join(map(show, missing[:FEW_FACTS]))}",
                "answer: key fact missing",
            )
        elif (
            not key
            and not translated
            and self.golden.topic
            and not self.golden.stems & self.trial.topic
            and not self.trial.topic & self.request.topic
            and not any(f in self.trial.facts for f in self.golden.facts)
        ):
            yield Fault(
                f"the answer {show(self.trial.text)} has nothing in common with the golden's",
                "answer: off the subject",
            )


def _kind(fact: Fact) -> str:
    return f"id {shape(fact.text)}" if fact.kind == "id" else fact.kind


def _places(prose: Prose, fact: Fact) -> list[tuple[str, str, str]]:
    left, right = prose.neighbours(fact)
    places = [(fact.kind, left, right)]
    if left:
        places.append((fact.kind, left, "*"))
    if right and not fact.unit:
        places.append((fact.kind, "*", right))
    return places


def _may_be_spelt(fact: Fact) -> bool:
    return not fact.values.isdisjoint(range(LARGEST_SPELT + 1))
