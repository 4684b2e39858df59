"""A text, read once for what comparing it needs."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple

from tracekit_replay.matching.text import lexicon
from tracekit_replay.matching.text.dates import SPELT_TIME_WORDS, in_digits
from tracekit_replay.matching.text.fact import Fact, FactSet
from tracekit_replay.matching.text.facts import find_facts
from tracekit_replay.matching.text.words import (
    CACHED_WORDS,
    EMPTY_WORDS,
    GENERAL_STEMS,
    SIGNS_OF_DENIAL,
    is_content,
    is_specific,
    stem,
    topic_of,
    with_negations_apart,
    words_of,
)
from tracekit_replay.matching.values import keyed_values

# Curly quotes, dashes, the minus sign, the Arabic decimal and thousands marks, and common fractions.
_SIGNS = dict(zip("’‘‑‐–−٫٬½¼¾", [*"''----.,", ".5", ".25", ".75"], strict=True))
_SIGN_OR_FOREIGN_DIGIT = re.compile(rf"[{''.join(_SIGNS)}]|[^\D0-9]")
_MARKUP = re.compile(
    r"\\(?=[$%])| (?= )"
    r"|(?<=\n)[ \t]*\d{1,2}[.)](?= )|^1[.)](?= .*\n\s*2[.)] )"  # The numbers of a list's items
    r"|(?<=[\w.\]])(?<!\bis)(?<!\bare) ?\[\d{1,2}\]"  # and of footnotes are not facts.
)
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
_SENTENCE_END = re.compile(r"[.!?] |\n")
_CLAUSE_END = re.compile(
    r"([.!?;:,](?!\w)|[\n()—。]| (?:- |(?:but|however|because|so|and|although|though)\b))"
)
_NOT_A_CLAIM = re.compile(
    r"\b(?=[iusolfwdnz0])(?:"
    # A condition takes its sentence with it; an offer or a word of sympathy, the rest of its clause.
    r"(?<![a-z] )if\b(?:[^.!?\n]|\.\d)*"
    r"|(?:if|unless|whether|should you|in case|once|let (?:me|us) know|feel free|would you like|do you want"
    r"|shall i|sorry (?:to hear )?(?:that )?you)\b(?:[^.!?,;:\n()]|[.,]\d)*"
    # Turns of phrase that deny nothing
    r"|no (?:worries|further|other|additional|extra|later than)|not (?:hesitate|worry|forget|only|a problem)"
    r"|no\. ?(?=\d)|(?:without|no|0|zero) (?:any )?(?:issue|problem|error|delay|failure|failed)s?)"
)
# "Errors: 0" says that there are none.
_EMPTY_FIELD = re.compile(r": (?:0|none|no|false)(?=\.?$)", re.MULTILINE)
_BRACKETS = re.compile(r"\(([^()\n]*)\)")
_END_OF_ITEM = re.compile(r"[.!?;,] |[\n。、]| (?:and|but|while) ")
_NAME = re.compile(
    r"[A-ZÀ-Þ](?:(?<=[a-z0-9,] .)|(?<=[DM][rs]\. .)|(?<=Mrs\. .))[^\W\d_]+(?![-_]?\d)\b",
)
# The marks of DeepSeek and Qwen, Mistral, Kimi, and gpt-oss, whose reasoning ends at its final channel.
_THOUGHT = "(?:think|thinking|thought|reasoning)"
_OPENING = rf"<{_THOUGHT}>|\[think\]|◁think▷|<\|channel\|>analysis"
_CLOSING = rf"</{_THOUGHT}>|\[/think\]|◁/think▷|<\|channel\|>final<\|message\|>"
_REASONING_MARK = re.compile(f"({_OPENING})|{_CLOSING}", re.IGNORECASE)
LONGEST_CACHED = 10_000
# Up to here a text makes one statement or two, so that what differs in it is about the same thing.
SHORT_WORDS = 35


class Place(NamedTuple):
    """A word between its neighbours, which are empty at the ends of a sentence."""

    left: str
    word: str
    right: str


class Prose:
    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = _SIGN_OR_FOREIGN_DIGIT.sub(lambda sign: _SIGNS.get(sign[0]) or str(int(sign[0])), text)
            text = unicodedata.normalize("NFKC", text)
        text = text.replace("**", "").replace("```json", "").replace("`", "").strip()
        if "\n" in text or "  " in text or "[" in text or "\\" in text:
            text = _MARKUP.sub("", text)
        self._split(text)
        if not SPELT_TIME_WORDS.isdisjoint(self.vocabulary):
            self._split(in_digits(text, self.vocabulary))
        self.topic = topic_of(self.vocabulary)
        self.is_short = len(self.words) <= SHORT_WORDS
        self.phrases: dict[object, dict[str, str]] = {}
        """What each set of phrases has found in it, since many rules ask the same."""

    def _split(self, text: str) -> None:
        lower = text.lower()
        if "'" in lower:
            lower = _CONTRACTION.sub(lambda short: _CONTRACTIONS[short[0]], lower)
        self.text = text
        self.lower = lower
        """With contractions spelt out, so that every negation is a word."""
        self.words = words_of(lower)
        self.vocabulary = frozenset(self.words)

    @cached_property
    def facts(self) -> FactSet:
        return find_facts(self.text)

    @cached_property
    def fact_words(self) -> frozenset[str]:
        """The words inside facts, such as a month or a unit: those are compared as facts, not as words."""
        return frozenset(words_of(" ".join(self.text[fact.start : fact.end] for fact in self.facts)))

    @property
    def is_foreign(self) -> bool:
        """Surely not English. A text of a few keywords may be neither."""
        return self._english_lead < 0

    @property
    def is_english(self) -> bool:
        if self._english_lead:
            return self._english_lead > 0
        # "Refund issued" has no small words to tell by, and no more has Finnish.
        return len(self.topic) < 3 or 3 * len(self.topic & GENERAL_STEMS) >= len(self.topic)

    @cached_property
    def _english_lead(self) -> int:
        """How many more of its words mark it as English than as another language."""
        foreign = self.vocabulary & lexicon.FOREIGN_MARKERS
        foreign = foreign.union(filterfalse(str.isascii, self.vocabulary))
        english = sum(map(lexicon.ENGLISH_MARKERS.__contains__, self.words))
        return english - sum(map(foreign.__contains__, self.words)) if foreign else english

    @cached_property
    def names(self) -> list[str]:
        """Capitalised inside a sentence. Only in English, since in German any noun is."""
        found = [name for name in _NAME.findall(self.text) if is_specific(name.lower())]
        return [name for name in found if self.is_english and name.lower() not in self.fact_words]

    @cached_property
    def clauses(self) -> list[str]:
        """What the text asserts: no questions, conditions or turns of phrase."""
        text = _EMPTY_FIELD.sub(" none", _NOT_A_CLAIM.sub("", self.lower))
        if "(" in text:  # A remark in brackets is a clause of its own, and does not end the one around it.
            text = "\n".join([_BRACKETS.sub("", text), *_BRACKETS.findall(text)])
        parts = _CLAUSE_END.split(text)
        stated = (
            part.strip() for part, end in zip(parts[::2], [*parts[1::2], ""], strict=True) if end != "?"
        )
        return list(filter(None, stated))

    @property
    def denials(self) -> list[str]:
        """The clauses with a negation."""
        return [] if SIGNS_OF_DENIAL.isdisjoint(self.vocabulary) else self._denials

    @cached_property
    def _denials(self) -> list[str]:
        return [each for each in self.clauses if not lexicon.NEGATORS.isdisjoint(with_negations_apart(each))]

    @cached_property
    def places(self) -> list[Place]:
        """Each word but the determiners."""
        words = [""]
        for sentence in _SENTENCE_END.split(self.lower):
            words += (*filterfalse(lexicon.DETERMINERS.__contains__, words_of(sentence)), "")
        return [Place._make(row) for row in zip(words, words[1:], words[2:], strict=False) if row[1]]

    def has(self, word: str) -> bool:
        return word in self.vocabulary or stem(word) in self.topic

    def asserts(self, word: str) -> bool:
        """Whether it has the word outside questions and conditions."""
        return word in words_of(" ".join(self.clauses))

    def mentions(self, phrase: str) -> bool:
        topic = _topic_of_phrase(phrase)
        return bool(topic) and topic <= self.topic

    def item_around(self, fact: Fact) -> set[str]:
        """The stems of the other words in a fact's clause, list item or table row."""
        end = fact.start + len(fact.text.lstrip("-"))
        before = _END_OF_ITEM.split(self.text[max(fact.start - 80, 0) : fact.start])[-1]
        after = _END_OF_ITEM.split(self.text[end : end + 80], maxsplit=1)[0]
        return set(map(stem, set(words_of(f"{before} {after}")) - EMPTY_WORDS))

    def neighbours(self, fact: Fact) -> tuple[str, str]:
        """The content words on either side of a fact, which tell what it is a fact about."""
        before = _SENTENCE_END.split(self.text[max(fact.start - 40, 0) : fact.start])[-1]
        after = re.split(r"[.!?,;:] |\n", self.text[fact.end : fact.end + 40])[0]
        left = [stem(word) for word in words_of(before) if is_content(word)]
        right = [stem(word) for word in words_of(after)[:1] if is_content(word)]
        return "".join(left[-1:]), "".join(right)


_cached = lru_cache(maxsize=512)(Prose)


@lru_cache(maxsize=CACHED_WORDS)
def _topic_of_phrase(phrase: str) -> frozenset[str]:
    return Prose(phrase).topic


def read(text: str) -> Prose:
    return _cached(text) if len(text) <= LONGEST_CACHED else Prose(text)


def without_reasoning(answer: str) -> str:
    """Leaves out a reasoning model's scratch work, which is no part of its answer."""
    if "<" not in answer and "[" not in answer and "◁" not in answer:
        return answer
    kept, start, opened = list[str](), 0, None
    for mark in _REASONING_MARK.finditer(answer):
        if mark[1]:
            opened = opened or mark
        # Some servers put the opening mark in the prompt, so a text may begin in mid-thought.
        elif opened or not start:
            kept.append(answer[start : opened.start() if opened else 0])
            start, opened = mark.end(), None
    # A run that was cut off never closes its thought. A mark that is only mentioned stands inside a sentence.
    is_cut_off = opened and not answer[start : opened.start()].strip()
    return "".join(kept if is_cut_off else [*kept, answer[start:]]).strip()


def as_prose(values: Iterable[Any]) -> Prose:
    """Reads JSON values with their keys, which may be data themselves: a date above a table of counts."""
    parts = (
        key if value is None or isinstance(value, dict | list) else f"{key} : {value}"
        for key, value in keyed_values(values)
    )
    return read(" ; ".join(filter(None, parts)))


def same_language(first: Prose, second: Prose) -> bool:
    if first.is_english and second.is_english:
        return True
    if (first.is_english and second.is_foreign) or (first.is_foreign and second.is_english):
        return False
    return 2 * len(first.topic & second.topic) >= min(len(first.topic), len(second.topic))
