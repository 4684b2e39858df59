"""Finds a statement that one text makes and the other denies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit_replay.matching.text import lexicon
from tracekit_replay.matching.text.prose import Prose, same_language
from tracekit_replay.matching.text.words import (
    SIGNS_OF_DENIAL,
    has_opposites,
    is_content,
    stem,
    topic_of,
    with_negations_apart,
    words_of,
)

_NEGATABLE_STEMS = topic_of(lexicon.NEGATABLE_WORDS)
# These stand before the word that they bear on, and at most `_REACH` words from it.
_PLAIN_NEGATORS, _REACH = frozenset({"no", "not"}), 8
_FUTURE = lexicon.word_set("will should expect expects expected estimated due")
# "Not more than five" allows five.
_LIMIT = re.compile(r"\b(?:than|until|beyond)\b")
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|ja|oui|sí|sim|да|はい)|(no|nein|non|não|nee|нет|いいえ))(?: ?[,.!、。—]| -|$)"
)
# Chinese, Japanese and Korean negate inside a word.
_NEGATING_SIGN = re.compile(r"[不没沒未無无않못]|ません|ない|なかった")


class _Clause(NamedTuple):
    text: str
    topic: frozenset[str]
    denied: str | None
    """The stem of the word that a negation bears on."""
    is_plain: bool
    """With nothing negative in it, not even a word such as "pending"."""


def negated(golden: Prose, given: Prose) -> Iterator[tuple[str, str]]:
    """Yields the golden's words and the given text's, wherever one denies the other."""
    expected = _YES_OR_NO.match(golden.lower)
    if expected and (found := _YES_OR_NO.match(given.lower)) and expected.lastindex != found.lastindex:
        yield expected[1] or expected[2], found[1] or found[2]
    if not (golden.lower.isascii() or given.lower.isascii()):
        signs = [bool(_NEGATING_SIGN.search(prose.text)) for prose in (golden, given)]
        if signs[0] != signs[1] and 4 * len(golden.topic & given.topic) >= 3 * len(golden.topic):
            yield golden.text, given.text
    if _may_deny(golden, given):
        yield from _denied_only_in(golden, given)
    if _may_deny(given, golden):
        yield from ((affirmed, denied) for denied, affirmed in _denied_only_in(given, golden))


def _may_deny(prose: Prose, other: Prose) -> bool:
    """Tells, without parting the clauses, whether a negation may bear on a word that the other text has."""
    if not (signs := SIGNS_OF_DENIAL & prose.vocabulary):
        return False
    if not signs <= _PLAIN_NEGATORS:
        return True
    for place, word in enumerate(prose.words):
        if word in signs:
            bearing = stem(next(filter(is_content, prose.words[place : place + _REACH]), ""))
            if not bearing or bearing in other.topic or bearing in _NEGATABLE_STEMS:
                return True
    return False


def denied_stems(prose: Prose) -> set[str]:
    return {denied for clause in prose.denials if (denied := _read_clause(clause).denied)}


def _denied_only_in(prose: Prose, other: Prose) -> Iterator[tuple[str, str]]:
    """In a short text that denies nothing like it, one word will do. Else the clause must recur."""
    denied = denied_stems(prose)
    if not denied or (denied.isdisjoint(other.topic) and denied.isdisjoint(_NEGATABLE_STEMS)):
        return
    if not same_language(prose, other):
        return
    own, others = list(map(_read_clause, prose.clauses)), list(map(_read_clause, other.clauses))
    short = prose.is_short and other.is_short
    stated = {clause.topic: clause for clause in others if not clause.denied}
    agreed = {c.topic for c in own if not c.denied} | {c.topic for c in others if c.denied}
    affirmed = {root for clause in own if clause.is_plain for root in clause.topic}
    # A denial of the other's may be this one in other words. An opening "Yes," or "No," settles that.
    unmatched = all(clause.denied in affirmed for clause in others if clause.denied)
    outright = short and {"yes": True, "no": False}.get("".join(other.clauses[:1]), unmatched)
    for clause in own:
        if not clause.denied or clause.topic in agreed:
            continue
        if clause.topic in stated and (short or len(clause.topic) > 2):
            yield clause.text, stated[clause.topic].text
        elif outright and clause.denied not in affirmed and not _LIMIT.search(clause.text):
            for rival in others:
                if rival.is_plain and clause.denied in rival.topic and not _of_other_things(clause, rival):
                    yield clause.text, rival.text


def _of_other_things(first: _Clause, second: _Clause) -> bool:
    """To be "not open on Sunday" says nothing against "open on Monday", nor "not yet" against "will"."""
    own, others = set(words_of(first.text)), set(words_of(second.text))
    return has_opposites(own - others, others - own) or ("yet" in own and not others.isdisjoint(_FUTURE))


def _read_clause(text: str) -> _Clause:
    words = with_negations_apart(text)
    # A delivery or a recovery is spoken of whether or not anything was delivered or recovered.
    topic = topic_of(word for word in words if not word.endswith("ery"))
    negators = [place for place, word in enumerate(words) if word in lexicon.NEGATORS]
    if not negators:
        return _Clause(text, topic, None, lexicon.NEGATIVE_WORDS.isdisjoint(words))
    # It bears on the next content word, or in German on the last. "The other one is not" names none.
    following = words[negators[0] :]
    otherwise = "not" if following[0] == "not" else next(filter(is_content, reversed(words)), None)
    bearing = next(filter(is_content, following), otherwise)
    return _Clause(text, topic, bearing and stem(bearing), is_plain=False)
