"""Where each fact in two answers came from, and which of them the trial lost, changed or made up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tracekit_replay.scoring.text import outcome
from tracekit_replay.scoring.text.choices import mentioned
from tracekit_replay.scoring.text.contradictions import Change
from tracekit_replay.scoring.text.evidence import Evidence
from tracekit_replay.scoring.text.fact import Fact
from tracekit_replay.scoring.text.prose import Prose, are_short, same_language
from tracekit_replay.scoring.text.words import answers_given_by, is_general, is_specific, words_of

# An answer with no more than these must carry all of them; a longer one, half.
FEW_FACTS = 3
# Up to here, a language that we cannot read may have spelt the number out.
LARGEST_SPELT = 12
_OPEN_QUESTION = re.compile(r"(?:^|[.,!?] )(?:what|when|where|which|who|how)\b")


@dataclass
class Telling:
    request: Prose
    golden: Prose
    trial: Prose
    golden_evidence: Evidence
    trial_evidence: Evidence

    @cached_property
    def news(self) -> list[Fact]:
        """What the golden's answer told the user, who had not said it."""
        return self.golden.facts.without(self.request.facts)

    @cached_property
    def lost(self) -> list[Fact]:
        lost = self.golden.facts.without(self.trial.facts)
        own = self.trial_evidence
        if lost and any(fact in own.made for fact in self._added):
            # A live write gives each run its own id and time, and the trial rightly tells its own.
            return [
                fact for fact in lost if fact not in self.golden_evidence.made or fact in own.everything.facts
            ]
        return lost

    @cached_property
    def declines(self) -> bool:
        """The golden changed nothing, and its answer reports no result."""
        no_result = outcome.declines(self.golden, self.request) or outcome.takes_leave(self.golden)
        return no_result and not self.golden_evidence.writes

    @property
    def asks_for_facts(self) -> bool:
        """To "when?" or "how much?", even an answer that says no has the facts that it gives."""
        return (
            are_short(self.golden)
            and bool(_OPEN_QUESTION.search(self.request.lower))
            and not outcome.failure(self.golden)
        )

    @property
    def claims_a_finding(self) -> bool:
        """Whether the trial tells what only a read could know. "None in stock" is a finding too."""
        golden, trial = self.golden.topic, self.trial.topic
        return (not self.declines and bool(golden)) or 2 * len(golden & trial) > len(golden | trial)

    @property
    def is_off_the_subject(self) -> bool:
        """The trial shares nothing with the golden, or tells nothing where the golden tells what it found."""
        golden, trial = self.golden, self.trial
        if not golden.topic or not same_language(golden, trial) or len(self.lost) < len(golden.facts):
            return False
        if _answers_in(golden) & _answers_in(trial) or outcome.takes_leave(trial):
            return False
        if (
            self._findings
            and not any(map(trial.mentions, self._findings))
            and all(map(is_general, trial.topic - self.request.topic))
        ):
            return True
        return trial.topic.isdisjoint(golden.topic | self.request.topic) and golden.words[0] != "yes"

    def changed_facts(self) -> Iterator[Change]:
        """A fact is gone, and another has its place, or one of its kind comes from nowhere."""
        if not (self.lost and self._added):
            return
        by_place = {place: fact for fact in self.lost for place in _places(self.golden, fact)}
        by_kind = {_kind(fact): fact for fact in self.lost}
        few = max(len(self.lost), len(self._added)) <= FEW_FACTS
        # A bare number can stand for a sum whose sign is left out, and in a translation for anything.
        translated = not same_language(self.golden, self.trial)
        for fact in self._added:
            unsourced = self._is_unsourced(fact)
            rivals = [
                by_place.get(place)
                for place in _places(self.trial, fact)
                if unsourced or are_short(self.golden, self.trial)
            ]
            if unsourced and (few or fact.kind == "id"):
                rivals.append(by_kind.get(_kind(fact)))
                rivals += (
                    lost
                    for lost in self.lost[:FEW_FACTS]
                    if lost in self.news and _interchangeable(lost, fact, translated)
                )
            if rival := next(filter(None, rivals), None):
                yield Change(rival.kind if rival.kind in _NOT_AMOUNTS else "number", rival.text, fact.text)

    def invented_facts(self) -> Iterator[tuple[Fact, Fact]]:
        """An id, date or sum that no tool call has, with the one that the answer leaves out for it."""
        suspects = [
            fact for fact in self._added if fact.kind in (*_NOT_AMOUNTS, "money") and self._is_unsourced(fact)
        ]
        if not suspects:
            return
        known = self.trial_evidence.everything.facts
        untold = {_kind(fact): fact for fact in known.without(self.trial.facts)}
        told = {fact.kind for fact in self.trial.facts if fact in known}
        for fact in suspects:
            rival = untold.get(_kind(fact)) or (untold.get("number") if fact.kind == "money" else None)
            # Beside a true sum or date, another may have been worked out from it.
            if rival and (fact.kind == "id" or (fact.kind not in told and are_short(self.trial))):
                yield fact, rival

    def unfounded_claims(self) -> Iterator[str]:
        """What the golden had from a tool, and the trial says although its own tools never gave it."""
        golden, own = self.golden_evidence, self.trial_evidence.everything
        for fact in self.news:
            from_tool = fact in golden.made or (not golden.writes and self._was_looked_up(fact))
            if from_tool and fact in self.trial.facts and fact not in own.facts:
                yield fact.text
        for choice in () if golden.writes else self._findings:
            if self.trial.mentions(choice) and not own.mentions(choice):
                yield choice

    def key_facts(self) -> dict[str, bool]:
        """What the golden's answer found out, and whether the trial's carries it."""
        translated = not same_language(self.golden, self.trial)
        lost = {fact for fact in self.lost if not (translated and _may_be_spelt(fact))}
        carried = {fact.text: fact not in lost for fact in self.news if self._was_looked_up(fact)}
        for name in () if translated else self._findings:
            # A status or a category can be put in other words; a name cannot.
            if name in self.golden.text and not name.islower() and any(map(is_specific, words_of(name))):
                carried[name] = any(map(self.trial.mentions, name.split()))
        if carried or self.declines:
            return carried
        figures = [fact for fact in self.news if fact not in self.golden_evidence.asked.facts]
        if not (figures or self.golden_evidence.lookups):
            figures = list(self.golden.facts)
        if not figures:
            return {}
        # Worked out, not looked up: the steps may be left out, but not the conclusion.
        first_will_do = are_short(self.golden) and figures[0] not in lost
        return {figures[-1].text: figures[-1] not in lost or first_will_do}

    @cached_property
    def _added(self) -> list[Fact]:
        return self.trial.facts.without(self.golden.facts)

    @cached_property
    def _findings(self) -> list[str]:
        """The names and choices that the golden's answer has from its lookups."""
        evidence = self.golden_evidence
        choices = mentioned(self.golden, evidence)
        chosen = set(words_of(" ".join(choices)))
        return [
            finding
            for finding in choices + [name for name in self.golden.names if name.lower() not in chosen]
            if evidence.looked_up.mentions(finding) and finding not in self.golden.addressed
            if not (self.request.mentions(finding) or evidence.asked.mentions(finding))
        ]

    def _was_looked_up(self, fact: Fact) -> bool:
        return fact in self.golden_evidence.looked_up.facts and fact not in self.golden_evidence.asked.facts

    def _is_unsourced(self, fact: Fact) -> bool:
        sources = (self.request, self.trial_evidence.everything, self.golden_evidence.everything)
        return all(fact not in source.facts for source in sources)


_NOT_AMOUNTS = ("id", "date", "time")


def _answers_in(prose: Prose) -> set[tuple[int, int]]:
    return {answer for word in prose.words for answer in answers_given_by(word)}


def _kind(fact: Fact) -> str:
    return fact.kind + fact.shape


def _interchangeable(first: Fact, second: Fact, translated: bool) -> bool:
    kinds = {first.kind, second.kind}
    return "number" in kinds and (translated or kinds.isdisjoint((*_NOT_AMOUNTS, "duration")))


def _places(prose: Prose, fact: Fact) -> list[tuple[str, str, str]]:
    left, right = prose.neighbours(fact)
    partial = [(left, "*")] * bool(left) + [("*", right)] * bool(right)
    return [(fact.kind, *place) for place in [(left, right), *partial]]


def _may_be_spelt(fact: Fact) -> bool:
    return not fact.values.isdisjoint(range(LARGEST_SPELT + 1))
