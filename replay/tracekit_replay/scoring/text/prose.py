"""A text, read once for what comparing it needs."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.facts import Fact, FactSet, find_facts

_PUNCTUATION = str.maketrans(
    {"’": "'", "‘": "'", "‑": "-", "‐": "-", "–": "-", "−": "-", "⁄": "/", "٫": ".", "٬": ","}
)
_MARKUP = re.compile(r"\*\*|`|\\(?=[$%])|^[ \t]*\d{1,2}[.)](?= +[A-Z*][^\n]*(?:\n|$)(?<![^\n]))", re.M)
_CONTRACTION = re.compile(r"\b(?:can'?t|won't)|n't|'(?:s|ve|ll|re|d|m)\b")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")
_CLAUSE_END = re.compile(
    r"([.!?;:,](?!\w)|[\n()—。，！？]| - |\b(?:but|however|because|so|and|although|though)\b)"
)
_NOT_A_CLAIM = re.compile(
    r"\b(?:if|unless|whether|should you|in case|once|until|let (?:me|us) know|feel free)\b.*"
)
_IDIOM = re.compile(
    r"\b(?:no (?:problem|worries|further|other|additional|extra|later than)|not (?:hesitate|worry|only|a problem)"
    r"|no\.? ?(?=#?\d+\b(?! ))|without (?:any )?(?:issue|problem|error|delay)s?|no (?:issue|problem|error)s?)"
)
_NEGATING_PREFIX = re.compile(
    r"(?:un|in|dis|non|im)(available|eligible|valid|active|safe|able|possible|correct|sufficient|paid|successful|refundable|compatible|verified|resolved|satisfied|happy|authori[sz]ed|complete|supported|allowed|changed|approved|confirmed)"
)
_NAME = re.compile(r"(?<=[a-z0-9,] )[A-ZÀ-Þ][^\W\d_]+(?![-_]?\d)\b")
LONGEST_CACHED = 10_000


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """Enough to tell that cancel, cancelled and cancelling are one word."""
    root = re.sub(r"(?<=...)(?:ies|ied|ing|ed|(?<!s)s|y)$", "", word)
    return re.sub(r"(?<=...)e$|(?<=(.))\1$", "", root)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


_GENERAL_STEMS = frozenset(map(stem, lexicon.GENERAL_WORDS))
_NEGATORS = lexicon.NEGATORS | lexicon.FOREIGN_NEGATORS
_EMPTY_WORDS = lexicon.FUNCTION_WORDS | lexicon.FOREIGN_MARKERS | _NEGATORS


def is_content(word: str) -> bool:
    return word not in _EMPTY_WORDS and word.isalpha()


def is_specific(word: str) -> bool:
    """Whether a word names a particular thing, and so has no everyday synonym."""
    verb_or_adverb = word.endswith(("ed", "ing", "ly"))
    return is_content(word) and len(word) > 2 and not verb_or_adverb and stem(word) not in _GENERAL_STEMS


@dataclass(slots=True)
class Polarity:
    affirmed: dict[str, str]
    """Words by stem, of clauses with nothing negative in them."""
    denied: dict[str, str]
    """The word that each negation bears on."""


class Prose:
    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
            text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
        self.text = _MARKUP.sub("", text)

    @cached_property
    def lower(self) -> str:
        """With contractions spelt out, so that every negation is a word."""
        return _CONTRACTION.sub(_spell_out, self.text.lower())

    @cached_property
    def facts(self) -> FactSet:
        return find_facts(self.text)

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self.lower)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.words))

    @cached_property
    def topic(self) -> frozenset[str]:
        return frozenset(stem(word) for word in self.words if is_content(word))

    @cached_property
    def is_english(self) -> bool:
        english = sum(word in lexicon.ENGLISH_MARKERS for word in self.words)
        foreign = sum(word in lexicon.FOREIGN_MARKERS or not word.isascii() for word in self.words)
        if english or foreign:
            return english > foreign
        letters = [word for word in self.words if word.isalpha()]
        return len(letters) < 3 or not _GENERAL_STEMS.isdisjoint(self.stems - {"ticket", "team", "status"})

    @cached_property
    def names(self) -> list[str]:
        """Capitalised inside a sentence, which in German any noun is."""
        found = _NAME.findall(self.text) if self.is_english else []
        in_facts = {word for fact in self.facts for word in words_of(fact.text) + [fact.unit or ""]}
        return [name for name in found if is_specific(name.lower()) and name.lower() not in in_facts]

    @cached_property
    def clauses(self) -> list[str]:
        """What the text asserts: no questions, conditions or turns of phrase."""
        parts = _CLAUSE_END.split(_IDIOM.sub("", self.lower))
        stated = (part for part, end in zip(parts[::2], [*parts[1::2], ""], strict=True) if end != "?")
        return [clause for part in stated if (clause := _NOT_A_CLAIM.sub("", part).strip())]

    @cached_property
    def polarity(self) -> Polarity:
        polarity = Polarity({}, {})
        for clause in self.clauses:
            words = _WORD.findall(_NEGATING_PREFIX.sub(r"not \1", clause))
            if _NEGATORS.isdisjoint(words):
                if lexicon.NEGATIVE_WORDS.isdisjoint(words):
                    polarity.affirmed.update((stem(word), word) for word in words if is_content(word))
                continue
            pending = False
            for word in words:
                if word in _NEGATORS:
                    pending = True
                elif pending and is_content(word):
                    polarity.denied[stem(word)], pending = word, False
            if pending and (last := [word for word in words if is_content(word)][-1:]):
                polarity.denied[stem(last[0])] = last[0]
        return polarity

    @cached_property
    def is_negative(self) -> bool:
        words = {word for clause in self.clauses for word in _WORD.findall(clause)}
        return bool(self.polarity.denied or words & _NEGATORS)

    def neighbours(self, fact: Fact) -> tuple[str, str]:
        """The words on either side of a fact, which tell what it is a fact about."""
        before = re.split(r"[.!?] |\n", self.text[max(fact.start - 40, 0) : fact.start])[-1]
        after = re.split(r"[.!?,;:] |\n", self.text[fact.end : fact.end + 40])[0]
        left = [stem(word) for word in words_of(before) if is_content(word)]
        right = [stem(word) for word in words_of(after)[:1] if is_content(word)]
        return "".join(left[-1:]), "".join(right)


def _spell_out(contraction: re.Match[str]) -> str:
    return {"can't": "can not", "cant": "can not", "won't": "will not", "n't": " not", "'ve": " have"}.get(
        contraction[0], ""
    )


_cached = lru_cache(maxsize=4096)(Prose)


def read(text: str) -> Prose:
    return _cached(text) if len(text) <= LONGEST_CACHED else Prose(text)


def same_language(first: Prose, second: Prose) -> bool:
    if first.is_english or second.is_english:
        return first.is_english == second.is_english
    return 2 * len(first.topic & second.topic) >= min(len(first.topic), len(second.topic))
