"""The commonest paraphrase, told at a glance. It spares the far slower full comparison."""

import re

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.words import questions_of

# Everyday words that can turn the sense of a text that keeps all of its words.
_TURNING = lexicon.word_set(
    "error wrong trouble problem problems issue issues sorry try apologise apologize am "
    "contact call visit ask check reach speak talk raise suggest advise go let want would moment"
).union(lexicon.NEGATORS, lexicon.NEGATIVE_WORDS, lexicon.MONTHS.split(), lexicon.UNITS.split())
_ENDINGS = ("", "s", "d", "ed")
_EVERYDAY = lexicon.FUNCTION_WORDS.union(
    ("i've", "we've", "it's", "you're", "you'll"),
    (word + ending for word in lexicon.GENERAL_WORDS for ending in _ENDINGS),
).difference(_TURNING)
_EVERYDAY |= {word.capitalize() for word in _EVERYDAY}
_COULD_TRADE_PLACES = re.compile(r"from |\d[^ ]{0,40}+ \D{0,200}\d")


def only_reworded(golden: str, trial: str, golden_data: str) -> bool:
    """The trial drops and adds only everyday words, and drops none that a tool call has as a value."""
    golden_words, trial_words = _words(golden), _words(trial)
    expected, found = set(golden_words), set(trial_words)
    lost, added = expected - found, found - expected
    if not (lost or added) or not lost | added <= _EVERYDAY or expected <= _EVERYDAY:
        return False
    if not lexicon.NEGATORS.isdisjoint(expected) or "n't" in golden:
        return False
    if (asked := questions_of(lost)) and not asked.isdisjoint(questions_of(added)):
        return False
    if _COULD_TRADE_PLACES.search(golden):
        kept = (expected & found) - lexicon.DETERMINERS
        if [word for word in golden_words if word in kept] != [word for word in trial_words if word in kept]:
            return False
    return not any(f':"{word}' in golden_data for word in lost if word.lower() not in lexicon.FUNCTION_WORDS)


def _words(text: str) -> list[str]:
    return f"{text} ".replace(". ", " ").replace(", ", " ").replace(": ", " ").replace("! ", " ").split()
