"""Where each fact in two answers came from, and which of them the trial lost or added."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tracekit_replay.scoring.text import outcome
from tracekit_replay.scoring.text.choices import mentioned
from tracekit_replay.scoring.text.evidence import Evidence
from tracekit_replay.scoring.text.fact import Fact
from tracekit_replay.scoring.text.facts import codes_in
from tracekit_replay.scoring.text.prose import Prose, are_short, same_language
from tracekit_replay.scoring.text.spelling import lost_facts
from tracekit_replay.scoring.text.words import (
    answers_given_by,
    are_synonyms,
    is_general,
    is_rare,
    is_specific,
    words_of,
)

# A short answer with no more key facts than these must carry all of them, else half.
FEW_FACTS = 3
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
        if lost and any(fact in own.made for fact in self.added):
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
        return told or not set(codes_in(self.golden.text)).isdisjoint(codes_in(self.trial.text))

    @property
    def fails_only_in_asides(self) -> bool:
        clauses = outcome.failures(self.trial)
        deed = self.golden.topic | self.golden_evidence.deed
        return self.carries_news and all(
            outcome.is_an_aside(clause, self.request, deed) for clause in clauses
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
        sums = [fact for fact in self.news if carried and fact.kind == "money" and self.is_unsourced(fact)]
        if sums and (sums[0] is self.news[0] or sums[-1] not in lost):
            # Beside a sum that it worked out, what it looked up is only the working.
            return {sums[0].text: not lost.issuperset(sums)}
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
            or self.same_conclusion
        }

    @cached_property
    def same_conclusion(self) -> bool:
        """Where nothing was looked up or changed, two answers that end alike differ only in their working."""
        if self.golden_evidence.lookups or self.golden_evidence.writes:
            return False
        return self.golden.words[-1:] == self.trial.words[-1:] and bool(_CONCLUSION.search(self.golden.lower))

    @cached_property
    def added(self) -> list[Fact]:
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

    def is_unsourced(self, fact: Fact) -> bool:
        sources = (self.request, self.trial_evidence.everything, self.golden_evidence.everything)
        return all(fact not in source.facts for source in sources)


def _answers_in(prose: Prose) -> set[tuple[int, int]]:
    return {answer for word in prose.words for answer in answers_given_by(word)}
