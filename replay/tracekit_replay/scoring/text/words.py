"""Single words: their stems, their weight, and which of them exclude each other."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from tracekit_replay.scoring.text import lexicon

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")
_EMPTY_WORDS = lexicon.FUNCTION_WORDS | lexicon.FOREIGN_MARKERS | lexicon.NEGATORS


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """Enough to tell that cancel, cancelled and cancelling are one word."""
    root = re.sub(r"(?<=...)(?:ies|ied|ings?|ed|(?<![su])s|y)$", "", lexicon.IRREGULAR_VERBS.get(word, word))
    return re.sub(r"(?<=(.))\1$", "", re.sub(r"(?<=...)e$", "", root))


def _index_contrasts() -> dict[str, frozenset[tuple[int, int]]]:
    answers = defaultdict(set)
    for question, line in enumerate(lexicon.CONTRASTS.strip().splitlines()):
        for answer, synonyms in enumerate(line.split("|")):
            for word in synonyms.split():
                answers[word].add((question, answer))
    return {word: frozenset(found) for word, found in answers.items()}


_GENERAL_STEMS = frozenset(map(stem, lexicon.GENERAL_WORDS))
_ANSWERS = _index_contrasts()


@lru_cache(maxsize=65_536)
def is_content(word: str) -> bool:
    return word not in _EMPTY_WORDS and word.isalpha()


@lru_cache(maxsize=65_536)
def language_sign(word: str) -> int:
    """1 for a word that marks a text as English, -1 for one that marks it as not."""
    return (word in lexicon.ENGLISH_MARKERS) - (word in lexicon.FOREIGN_MARKERS or not word.isascii())


def is_general(root: str) -> bool:
    return root in _GENERAL_STEMS


def is_specific(word: str) -> bool:
    """Whether a word names a particular thing, and so has no everyday synonym."""
    verb_or_adverb = len(word) > 4 and word.endswith(("ed", "ing", "ly"))
    return is_content(word) and len(word) > 2 and not verb_or_adverb and not is_general(stem(word))


def is_rare(word: str) -> bool:
    """Specific, and no status, colour or the like either: a drug's name, or a code."""
    return is_specific(word) and word not in _ANSWERS


@lru_cache(maxsize=65_536)
def answers_given_by(word: str) -> frozenset[tuple[int, int]]:
    """As (question, answer), numbered by their places in `lexicon.CONTRASTS`."""
    return _ANSWERS.get(word, frozenset())


def questions_of(words: Iterable[str]) -> set[int]:
    return {question for word in words if word in _ANSWERS for question, _ in _ANSWERS[word]}


def are_synonyms(first: str, second: str) -> bool:
    shared = min(len(first), len(second), 7)
    same_root = stem(first) == stem(second) or (shared > 2 and first[:shared] == second[:shared])
    short, long = sorted((first, second), key=len)
    abbreviated = len(short) == 2 and short[0] == long[0] and short[1] in long
    return same_root or abbreviated or not answers_given_by(first).isdisjoint(answers_given_by(second))
