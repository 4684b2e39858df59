"""A text, read once for what comparing it needs."""

import re
import unicodedata
from functools import cached_property, lru_cache

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.dates import in_digits
from tracekit_replay.scoring.text.fact import Fact, FactSet
from tracekit_replay.scoring.text.facts import find_facts
from tracekit_replay.scoring.text.words import (
    is_content,
    is_general,
    is_specific,
    language_sign,
    stem,
    words_of,
)

# Curly quotes, dashes and the minus sign, and the Arabic decimal and thousands marks.
_PUNCTUATION = str.maketrans("’‘‑‐–−٫٬", "''----.,")
_MARKUP = re.compile(
    r"\*\*|`|\\(?=[$%])"
    r"|(?<=\n)[ \t]*\d{1,2}[.)](?= )|^1[.)](?= .*\n\s*2[.)] )"  # The numbers of a list's items
    r"|(?<=[\w.\]])(?<!\bis)(?<!\bare) ?\[\d{1,2}\]"  # and of footnotes are not facts.
)
_SPACES = re.compile("  +")
_CONTRACTIONS = {
    "can't": "can not",
    "won't": "will not",
    "n't": " not",
    "'ve": " have",
    "'m": " am",
    "'re": " are",
    "'ll": " will",
    "'d": "",
    "'s": "",
}
_CONTRACTION = re.compile(rf"(?:{'|'.join(_CONTRACTIONS)})\b")
_CLAUSE_END = re.compile(r"([.!?;:,](?!\w)|[\n()—。]| - |\b(?:but|however|because|so|and|although|though)\b)")
_NOT_A_CLAIM = re.compile(
    r"\b(?:if|unless|whether|should you|in case|once|until|let (?:me|us) know|feel free)\b.*"
)
_CONDITIONAL = re.compile(r"(?:^|(?<=[.!?,;] )|(?<=\n)|(?<=\bso ))if\b(?:[^.!?\n]|\.\d)*")
_IDIOM = re.compile(
    r"\b(?:no (?:worries|further|other|additional|extra|later than)|not "
    r"(?:hesitate|worry|forget|only|a problem)"
    r"|no\. ?(?=\d)|(?:without|no|0|zero) (?:any )?(?:issue|problem|error|delay|failure|failed)s?)"
)
_EMPTY_FIELD = re.compile(r": (?:0|none|no|false)(?=\.?$)", re.MULTILINE)
_NAME = re.compile(r"(?:(?<=[a-z0-9,] )|(?<=[DM][rs]\. )|(?<=Mrs\. ))[A-ZÀ-Þ][^\W\d_]+(?![-_]?\d)\b")
_ADDRESSED = re.compile(
    r"(?:\b(?:Hi|Hello|Dear|Thanks|Thank you|Sorry|welcome),? |\byou\b[a-z ]{0,20}, )([A-Z]\w+)[.,!]"
)
LONGEST_CACHED = 10_000
# Up to here a text makes one statement or two, so that what differs in it is about the same thing.
SHORT_WORDS = 35


class Prose:
    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
            text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
        self.text = in_digits(_SPACES.sub(" ", _MARKUP.sub("", text)))

    @cached_property
    def lower(self) -> str:
        """With contractions spelt out, so that every negation is a word."""
        lower = self.text.lower()
        return _CONTRACTION.sub(lambda short: _CONTRACTIONS[short[0]], lower) if "'" in lower else lower

    @cached_property
    def facts(self) -> FactSet:
        return find_facts(self.text)

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.lower)

    @cached_property
    def fact_words(self) -> frozenset[str]:
        """The words inside facts, such as a month or a unit: those are compared as facts, not as words."""
        spans = (self.text[fact.start : fact.end] for fact in self.facts)
        return frozenset(words_of(" ".join(spans)))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.words))

    @cached_property
    def topic(self) -> frozenset[str]:
        return frozenset(map(stem, filter(is_content, self.words)))

    @property
    def is_foreign(self) -> bool:
        """Surely not English. A text of a few keywords may be neither."""
        return self._leaning < 0

    @cached_property
    def is_english(self) -> bool:
        if self._leaning:
            return self._leaning > 0
        # "Refund issued" has no small words to tell by, and no more has Finnish.
        return len(self.topic) < 3 or 3 * sum(map(is_general, self.topic)) >= len(self.topic)

    @cached_property
    def _leaning(self) -> int:
        return sum(map(language_sign, self.words))

    @cached_property
    def names(self) -> list[str]:
        """Capitalised inside a sentence, which in German any noun is."""
        found = _NAME.findall(self.text) if self.is_english else []
        return [name for name in found if is_specific(name.lower()) and name.lower() not in self.fact_words]

    @cached_property
    def addressed(self) -> frozenset[str]:
        """The names by which it greets the reader, which tell nothing."""
        return frozenset(_ADDRESSED.findall(self.text))

    @cached_property
    def clauses(self) -> list[str]:
        """What the text asserts: no questions, conditions or turns of phrase."""
        parts = _CLAUSE_END.split(_EMPTY_FIELD.sub(" none", _IDIOM.sub("", _CONDITIONAL.sub("", self.lower))))
        stated = (part for part, end in zip(parts[::2], [*parts[1::2], ""], strict=True) if end != "?")
        return [clause for part in stated if (clause := _NOT_A_CLAIM.sub("", part).strip())]

    @cached_property
    def is_negative(self) -> bool:
        """A bare "No," answers the question, and turns nothing that follows."""
        return not lexicon.NEGATORS.isdisjoint(
            words_of(" ".join(clause for clause in self.clauses if clause != "no"))
        )

    def mentions(self, phrase: str) -> bool:
        topic = read(phrase).topic
        return bool(topic) and topic <= self.stems

    def neighbours(self, fact: Fact) -> tuple[str, str]:
        """The words on either side of a fact, which tell what it is a fact about."""
        before = re.split(r"[.!?] |\n", self.text[max(fact.start - 40, 0) : fact.start])[-1]
        after = re.split(r"[.!?,;:] |\n", self.text[fact.end : fact.end + 40])[0]
        left = [stem(word) for word in words_of(before) if is_content(word)]
        right = [stem(word) for word in words_of(after)[:1] if is_content(word)]
        return "".join(left[-1:]), "".join(right)

    @cached_property
    def surroundings(self) -> list[tuple[str, str, str]]:
        """Each word between its neighbours, with determiners left out."""
        words = ["", *(word for word in self.words if word not in lexicon.DETERMINERS), ""]
        return list(zip(words, words[1:], words[2:], strict=False))


_cached = lru_cache(maxsize=4096)(Prose)


def read(text: str) -> Prose:
    return _cached(text) if len(text) <= LONGEST_CACHED else Prose(text)


def are_short(*texts: Prose) -> bool:
    return all(len(text.words) <= SHORT_WORDS for text in texts)


def same_language(first: Prose, second: Prose) -> bool:
    if first.is_english or second.is_english:
        return first.is_english == second.is_english
    return 2 * len(first.topic & second.topic) >= min(len(first.topic), len(second.topic))
