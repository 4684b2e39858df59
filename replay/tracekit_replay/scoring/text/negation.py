"""A statement that one text makes and the other denies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.prose import Prose, are_short, same_language
from tracekit_replay.scoring.text.words import is_content, questions_of, stem, words_of

_NEGATING_PREFIX = re.compile(
    r"\b(?:un|in|dis|non-?|im)(?=(?:available|eligible|valid|active|safe"
    r"|possible|correct|sufficient|paid|successful"
    r"|refundable|compatible|verified|resolved|satisfied|happy"
    r"|authori[sz]ed|complete|supported|allowed|changed"
    r"|approved|confirmed|healthy|likely|suitable|affected|insured)\b)"
    r"|\bout of (?=stock|network|warranty|range)"
)
# "Not more than five" allows five.
_LIMIT = re.compile(r"\b(?:than|until|beyond)\b")
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|ja|oui|sí|sim|да|はい)|(no|nein|non|não|nee|нет|いいえ))(?: ?[,.!、。—]| -|$)"
)
# Chinese, Japanese and Korean negate inside a word.
_NEGATING_SIGN = re.compile(r"[不没沒未無无않못]|ません|ない|なかった")


@dataclass(slots=True)
class _Clause:
    text: str
    topic: frozenset[str]
    denied: str | None
    """The stem of the word that a negation bears on."""
    is_plain: bool
    """With nothing negative in it, not even a word such as "pending"."""


def negated(golden: Prose, given: Prose) -> Iterator[tuple[str, str]]:
    """The golden's words and the given text's, wherever one denies the other."""
    expected, found = _YES_OR_NO.match(golden.lower), _YES_OR_NO.match(given.lower)
    if expected and found and expected.lastindex != found.lastindex:
        yield expected[1] or expected[2], found[1] or found[2]
    if not same_language(golden, given):
        return
    signs = [bool(_NEGATING_SIGN.search(text.text)) for text in (golden, given)]
    if signs[0] != signs[1] and 4 * len(golden.topic & given.topic) >= 3 * len(golden.topic):
        yield golden.text, given.text
    if not (denies(golden.lower) or denies(given.lower)):
        return
    first, second = _clauses(golden), _clauses(given)
    short = are_short(golden, given)
    yield from _denials(first, second, short)
    yield from ((affirmed, denied) for denied, affirmed in _denials(second, first, short))


def denies(clause: str) -> bool:
    return not lexicon.NEGATORS.isdisjoint(_plain_words(clause))


def denied_stems(prose: Prose) -> set[str]:
    return {clause.denied for clause in _clauses(prose) if clause.denied} if denies(prose.lower) else set()


def _denials(own: list[_Clause], others: list[_Clause], short: bool) -> Iterator[tuple[str, str]]:
    """In a short text that denies nothing like it, one word will do. Else the clause must recur."""
    by_topic = {clause.topic: clause for clause in others if not clause.denied}
    also_stated = {c.topic for c in own if not c.denied} | {c.topic for c in others if c.denied}
    affirmed = {root for clause in own if clause.is_plain for root in clause.topic}
    outright = short and all(clause.denied in affirmed for clause in others if clause.denied)
    for clause in own:
        if not clause.denied or clause.topic in also_stated:
            continue
        if clause.topic in by_topic and (short or len(clause.topic) > 2):
            yield clause.text, by_topic[clause.topic].text
        elif outright and clause.denied not in affirmed and not _LIMIT.search(clause.text):
            yield from (
                (clause.text, other.text)
                for other in others
                if other.is_plain and clause.denied in other.topic and not _of_other_things(clause, other)
            )


def _of_other_things(first: _Clause, second: _Clause) -> bool:
    """To be "not open on Sunday" says nothing against "open on Monday"."""
    own, others = set(words_of(first.text)), set(words_of(second.text))
    return not questions_of(own - others).isdisjoint(questions_of(others - own))


def _plain_words(text: str) -> list[str]:
    """With "unsafe" as "not safe", and one word for having something in stock."""
    text = _NEGATING_PREFIX.sub("not ", text.replace("sold out", "out of stock"))
    return words_of(re.sub(r"(?:in |(?<=not ))stock\b", "available", text))


def _clauses(prose: Prose) -> list[_Clause]:
    return list(map(_read_clause, prose.clauses))


def _read_clause(text: str) -> _Clause:
    words = _plain_words(text)
    topic = [stem(word) for word in words if is_content(word)]
    negators = [place for place, word in enumerate(words) if word in lexicon.NEGATORS]
    if not negators:
        return _Clause(text, frozenset(topic), None, lexicon.NEGATIVE_WORDS.isdisjoint(words))
    # German puts its negation last.
    bearing = [stem(word) for word in words[negators[0] :] if is_content(word)] or topic[-1:]
    return _Clause(text, frozenset(topic), bearing[0] if bearing else None, is_plain=False)
