"""Whether an English answer says that the work was done, or that it was not."""

import re

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.prose import Prose, stem

_FAILURE = re.compile(
    r"\b(?:can ?not|could not|unable|not (?:be(?:en)? )?(?:able|possible|allowed|permitted|authori[sz]ed)|impossible"
    r"|will not(?! be charged)|fail(?:ed|ure|s)|unsuccessful|went wrong|try again|timed out|an error|^error|declined?|refuse"
    r"|denied|rejected|(?:was|were|has|have|did) not (?:been |yet )*(?:\w+ed|sent|made|done|go|work|succeed|manage)"
    r"|(?:i|we) do not (?:know|have (?:access|enough|the|that|any|permission))|no (?:access|way|idea)|not sure"
    r"|(?:is|are) (?:\w+ly )?(?:unavailable|down)|(?:having|had|ran into|encountered|was) (?:an? |some )?(?:\w+ )?(?:trouble|problem|issue|difficult)\w*"
    r"|not something (?:i|we)|(?:outside|beyond) (?:of )?(?:my|what i))\b"
)
_BREAKDOWN = re.compile(
    r"\b(?:went wrong|timed out|(?:an|internal|technical|system|server) error|(?:system|service|server|database) is (?:\w+ )?(?:down|unavailable))\b"
)
_DONE = re.compile(
    r"\b(?:(?:i|we)(?: have)?|(?:has|have) been|was|were|is now|are now|is|are)(?: (?:now|just|already|also|successfully|gone ahead))*"
    r" (\w+ed|sent|made|set|put|paid|done|given|taken)\b|^(?:all )?(done|set)\b|^(\w+ed|sent)\b|\b(\w+ed|sent)$"
)
_NOT_A_DEED = lexicon.word_set(
    "looked checked found reviewed tried attempted searched verified noticed encountered received asked "
    "requested wanted needed required based failed denied declined rejected refused expired blocked limited "
    "restricted prohibited exceeded occurred experienced"
)


def failure(prose: Prose) -> str | None:
    """The first clause that refuses, or that reports a failure."""
    return next((clause for clause in prose.clauses if _FAILURE.search(clause)), None)


def breakdown(prose: Prose) -> str | None:
    """A failure of the agent's own, which even a golden that says no is not."""
    return next((clause for clause in prose.clauses if _BREAKDOWN.search(clause)), None)


def deeds(prose: Prose) -> dict[str, str]:
    """What the text says was done: the clauses, by the stem of their verb."""
    return {
        stem(verb): clause
        for clause in prose.clauses
        if lexicon.NEGATORS.isdisjoint(clause.split())
        for match in _DONE.finditer(clause)
        if (verb := match[match.lastindex or 0]) not in _NOT_A_DEED
    }
