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
from tracekit_replay.scoring.text.spelling import lost_facts
from tracekit_replay.scoring.text.words import (
    answers_given_by,
    are_synonyms,
    is_general,
    is_rare,
    is_specific,
    stem,
    words_of,
)

# A short answer with no more key facts than these must carry all of them, else half.
FEW_FACTS = 3
_CODE = re.compile(r"(?a)(?<![\w-])(?=\d*[A-Z])[A-Z\d]{5,12}(?![\w-])")
_UNDOING = {stem("cancel"), stem("delete")}
_ENDING = re.compile("cancel|delet|remov|clos|terminat|drop|stop|void|revok|unsubscrib|refund|purg")
_CONCLUSION = re.compile(r"(?:\d|\btrue|\bfalse)\W*$")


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
        lost = lost_facts(self.golden, self.trial)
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
        golden = self.golden
        if self.golden_evidence.writes:
            return False
        if outcome.declines(golden, self.request) or outcome.takes_leave(golden):
            return True
        # Asked to act, it did not. Whatever it says is then why not, unless it is a brief finding.
        if are_short(golden):
            # A claim counts only in a golden that lists no calls: in any other, they belie it.
            claims = not self.golden_evidence.calls and outcome.deeds(golden)
            return outcome.asks_for_a_deed(self.request) and not (self.news or claims)
        return not outcome.asks_for_information(self.request)

    @property
    def asks_for_facts(self) -> bool:
        """To "when?" or "how much?", even an answer that says no has the facts that it gives."""
        return outcome.asks_an_open_question(self.request) and not outcome.own_failure(self.golden)

    @property
    def carries_news(self) -> bool:
        told = any(map(self.trial.mentions, self._findings)) or not set(self.lost).issuperset(self.news)
        return told or not _codes(self.golden.text).keys().isdisjoint(_codes(self.trial.text))

    @property
    def made_up(self) -> str | None:
        """A sum or an id that the user asked for, and that no tool gave."""
        claims = (
            fact
            for fact in self._added
            if (fact.kind == "money" and 0 not in fact.values) or (fact.kind == "id" and fact.vaguer)
        )
        found = next((fact.text for fact in claims if self._is_unsourced(fact)), None)
        return found if not outcome.asks_for_a_deed(self.request) and are_short(self.trial) else None

    @property
    def fails_only_in_asides(self) -> bool:
        clauses = outcome.failures(self.trial)
        deed = self.golden.topic | self.golden_evidence.deed
        return self.carries_news and all(
            outcome.is_an_aside(clause, self.request, deed) for clause in clauses
        )

    @property
    def invented_undoing(self) -> str | None:
        """All that the trial claims is to have cancelled or deleted something, of which nobody spoke."""
        deeds = outcome.deeds(self.trial) if _ENDING.search(self.trial.lower) else {}
        if not (deeds and deeds.keys() <= _UNDOING and self.golden_evidence.writes):
            return None
        spoken = f"{self.request.lower} {self.golden.lower} {self.trial_evidence.rows.lower()}"
        return None if _ENDING.search(spoken) else next(iter(deeds.values()))

    @property
    def claims_a_finding(self) -> bool:
        """Whether the trial tells what only a read could know. "None in stock" is a finding too."""
        golden, trial = self.golden.topic, self.trial.topic
        return (not self.declines and bool(golden)) or 2 * len(golden & trial) > len(golden | trial)

    @property
    def is_off_the_subject(self) -> bool:
        """The trial shares nothing with the golden, or tells nothing where the golden tells what it found."""
        golden, trial = self.golden, self.trial
        if (
            not golden.topic
            or outcome.asks_back(golden)
            or not same_language(golden, trial)
            or len(self.lost) < len(golden.facts)
        ):
            return False
        if _answers_in(golden) & _answers_in(trial) or outcome.takes_leave(trial):
            return False
        if (
            self._findings
            and not any(map(trial.mentions, self._findings))
            and all(map(is_general, trial.topic - self.request.topic))
        ):
            return True
        return (
            trial.topic.isdisjoint(golden.topic | self.request.topic)
            and golden.words[0] != "yes"
            and bool(self._findings or not all(map(is_general, golden.topic)))
        )

    def changed_facts(self) -> Iterator[Change]:
        """A fact is gone, and another has its place, or one of its kind comes from nowhere."""
        if not (self.lost and self._added):
            return
        short = are_short(self.golden, self.trial)
        # With the same conclusion, the working may start from other numbers than the user's.
        lost = [fact for fact in self.lost if fact in self.news or not self._same_conclusion]
        by_place = {place: fact for fact in lost for place in _places(self.golden, fact, short)}
        by_kind = {_kind(fact): fact for fact in self.lost}
        # Long answers choose different details to tell, and work different figures out.
        few = (
            max(len(self.lost), len(self._added)) <= (FEW_FACTS if short else 1) and not self._same_conclusion
        )
        translated = not same_language(self.golden, self.trial)
        yield from self._changed_sums()
        for fact in self._added:
            unsourced = self._is_unsourced(fact)
            rivals = [by_place.get(place) for place in _places(self.trial, fact, short) if unsourced or short]
            if unsourced and (few or fact.kind == "id"):
                rivals.append(by_kind.get(_kind(fact)))
            if unsourced and few:
                rivals += (
                    lost
                    for lost in self.lost
                    if lost in self.news and _interchangeable(lost, fact, translated)
                )
            if rival := next(filter(None, rivals), None):
                yield Change(rival.kind if rival.kind in _NOT_AMOUNTS else "number", rival.text, fact.text)

    def _changed_sums(self) -> Iterator[Change]:
        """The sum that a write moved is gone, and the trial tells another as that of the deed."""
        evidence = self.golden_evidence
        moved = [fact for fact in self.lost if fact.kind == "money" and fact in evidence.written]
        for fact in self._added if moved else ():
            of_the_deed = fact.kind == "money" and self.trial.neighbours(fact)[0] in evidence.deed
            if of_the_deed and fact not in evidence.written and fact not in evidence.made:
                yield Change("number", moved[0].text, fact.text)

    def changed_codes(self) -> Iterator[Change]:
        """A code of letters alone looks like any word in capitals, so it takes one of its length to tell."""
        if not (given := _codes(self.trial.text)):
            return
        sources = (
            f"{self.request.text} {self.golden.text} {self.golden_evidence.rows} {self.trial_evidence.rows}"
        )
        known = set(words_of(sources))
        made = " ".join(str(call.result) for call in self.trial_evidence.writes)
        untold = {len(code): code for code in _codes(f"{made} {self.golden.text}") if code not in given}
        for code in given:
            if len(code) in untold and code.lower() not in known:
                yield Change("id", untold[len(code)], code)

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
        lost = set(self.lost)
        carried = {fact.text: fact not in lost for fact in self.news if self._was_looked_up(fact)}
        if self.news and self.news[0].kind == "money" and carried and self._is_unsourced(self.news[0]):
            # It leads with a sum that it worked out, so what it looked up is only the working.
            return {self.news[0].text: self.news[0] not in lost}
        for name in () if translated else self._findings:
            # A status or a category can be put in other words; a name cannot.
            if name in self.golden.text and not name.islower() and any(map(is_specific, words_of(name))):
                carried[name] = any(map(self.trial.mentions, name.split()))
            elif name in self.golden.words and is_rare(name) and are_short(self.golden):
                carried[name] = any(are_synonyms(name, word) for word in self.trial.words)
        if carried or self.declines:
            return carried
        figures = [fact for fact in self.news if fact not in self.golden_evidence.asked.facts]
        if not (figures or self.golden_evidence.lookups):
            figures = list(self.golden.facts)
        if not figures:
            return {}
        # Worked out, not looked up: the steps may go, but not the conclusion, which comes first or last.
        ends_alike = not are_short(self.golden) and any(
            fact in self.golden.facts
            for fact in list(self.trial.facts)[-1:]
            if fact not in self.request.facts
        )
        return {
            figures[-1].text: figures[-1] not in lost
            or figures[0] not in lost
            or ends_alike
            or self._same_conclusion
        }

    @cached_property
    def _same_conclusion(self) -> bool:
        """Where nothing was looked up or changed, two answers that end alike differ only in their working."""
        if self.golden_evidence.lookups or self.golden_evidence.writes:
            return False
        return self.golden.words[-1:] == self.trial.words[-1:] and bool(_CONCLUSION.search(self.golden.lower))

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


def _codes(text: str) -> dict[str, None]:
    found = _CODE.findall(text)
    return dict.fromkeys(code for code in found if not code.isalpha() or is_rare(code.lower()))


def _answers_in(prose: Prose) -> set[tuple[int, int]]:
    return {answer for word in prose.words for answer in answers_given_by(word)}


def _kind(fact: Fact) -> str:
    return fact.kind + fact.shape


def _interchangeable(first: Fact, second: Fact, translated: bool) -> bool:
    """A bare number can stand for a sum or an id without its prefix, and in a translation for anything."""
    kinds = {first.kind, second.kind}
    serial = first.kind == "id" and bool(first.vaguer) and second.shape == "serial"
    return "number" in kinds and (translated or serial or kinds.isdisjoint((*_NOT_AMOUNTS, "duration")))


def _places(prose: Prose, fact: Fact, loosely: bool) -> list[tuple[str, str, str]]:
    left, right = prose.neighbours(fact)
    partial = [(left, "*")] * bool(left) + [("*", right)] * bool(right)
    places = [(left, right), *partial] if loosely else [(left, right)] * bool(left)
    return [(fact.kind, *place) for place in places]
