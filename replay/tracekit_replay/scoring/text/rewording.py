"""The commonest paraphrase, told at a glance: everyday words come and go, and all others stay in order."""

from tracekit_replay.scoring.text import lexicon

_TELLING = lexicon.word_set(
    "from if than error wrong trouble problem issue sorry try sure possible able done set may one"
).union(lexicon.CONTRASTS.split(), lexicon.UNITS.split(), lexicon.NEGATORS, lexicon.NEGATIVE_WORDS)
_EVERYDAY = {
    word + ending
    for word in lexicon.GENERAL_WORDS - _TELLING
    for ending in ("", "s", "d" if word.endswith("e") else "ed")
}
_EVERYDAY = (_EVERYDAY | lexicon.FUNCTION_WORDS | {"i've", "we've", "it's", "you're"}) - _TELLING
_EVERYDAY |= {word.capitalize() for word in _EVERYDAY}


def only_reworded(golden: str, trial: str) -> bool:
    kept = _telling_words(golden)
    # At equal length, everyday words may have traded places: "price 5, fee 9" for "fee 5, price 9".
    return len(golden) != len(trial) and bool(kept) and kept == _telling_words(trial)


def _telling_words(text: str) -> list[str]:
    return [word for token in text.split() if (word := token.rstrip(".,;:!)").lstrip("(")) not in _EVERYDAY]
