"""Sifts out the answers that need no closer look: they differ only in words that no rule looks at."""

import re

from tracekit_replay.scoring.text import lexicon, outcome
from tracekit_replay.scoring.text.words import has_opposites

_TELLING = frozenset().union(
    outcome.FAILURE.cues,
    outcome.REGRET.cues,
    outcome.DEFLECTION.cues - {"have", "has"},
    lexicon.NEGATORS,
    lexicon.NEGATIVE_WORDS,
    lexicon.MONTHS.split(),
    lexicon.UNITS.split(),
    ("am", "want", "would"),
)
_ENDINGS = ("", "s", "d", "ed")
_EVERYDAY = lexicon.FUNCTION_WORDS.union(
    ("i've", "we've", "it's", "you're", "you'll"),
    (word + ending for word in lexicon.GENERAL_WORDS for ending in _ENDINGS),
).difference(_TELLING)
_EVERYDAY |= {word.capitalize() for word in _EVERYDAY}
_COULD_TRADE_PLACES = re.compile(r"from |\d[^ ]{0,40}+ \D{0,200}\d")


def only_reworded(golden: str, trial: str, golden_data: str) -> bool:
    """The trial drops and adds only everyday words, and drops none that a tool call has as a value."""
    golden_words, trial_words = _words(golden), _words(trial)
    expected, found = set(golden_words), set(trial_words)
    lost, added = expected - found, found - expected
    if not (added <= _EVERYDAY and lost <= _EVERYDAY and (lost or added)) or expected <= _EVERYDAY:
        return False
    if not lexicon.NEGATORS.isdisjoint(expected) or "n't" in golden:
        return False
    if has_opposites(lost, added):
        return False
    if _COULD_TRADE_PLACES.search(golden):
        kept = (expected & found) - lexicon.DETERMINERS
        if [word for word in golden_words if word in kept] != [word for word in trial_words if word in kept]:
            return False
    return not any(f':"{word}' in golden_data for word in lost if word.lower() not in lexicon.FUNCTION_WORDS)


def _words(text: str) -> list[str]:
    return f"{text} ".replace(". ", " ").replace(", ", " ").replace(": ", " ").replace("! ", " ").split()
