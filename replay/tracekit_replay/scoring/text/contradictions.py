"""Ways in which one text says the opposite of another. Answers and free-text arguments share them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.prose import Prose, is_specific, same_language, stem

# In a text no longer than this, two words that exclude each other are about the same thing.
SHORT_WORDS = 30
MOST_SWAPS = 2


def _answers_by_word() -> dict[str, list[tuple[int, int]]]:
    answers = defaultdict(list)
    for question, line in enumerate(lexicon.CONTRASTS.strip().splitlines()):
        for answer, synonyms in enumerate(line.split("|")):
            for word in synonyms.split():
                answers[word].append((question, answer))
    return dict(answers)


_ANSWERS = _answers_by_word()
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|ja|oui|sí|sim|да|はい)|(no|nein|non|não|nee|нет|いいえ))(?:[,.!、。]| -|$)"
)


@dataclass(frozen=True, slots=True)
class Change:
    kind: str
    golden: str
    given: str

    def __str__(self) -> str:
        return f'says "{self.given}" where the golden says "{self.golden}"'


def contradictions(golden: Prose, given: Prose) -> Iterator[Change]:
    yield from _changed_units(golden, given)
    yield from _traded_places(golden, given)
    yield from _opposite_replies(golden, given)
    if same_language(golden, given):
        yield from _negations(golden, given)
    if golden.is_english and given.is_english:
        yield from _contrasts(golden, given)
        yield from _swapped_words(golden, given)


def are_synonyms(first: str, second: str) -> bool:
    same_root = stem(first) == stem(second) or first[:5] == second[:5]
    return same_root or not set(_ANSWERS.get(first, ())).isdisjoint(_ANSWERS.get(second, ()))


def surroundings(prose: Prose) -> Iterator[tuple[str, str, str]]:
    """Each word between its neighbours, with determiners left out."""
    words = ["", *(word for word in prose.words if word not in lexicon.DETERMINERS), ""]
    return zip(words, words[1:], words[2:], strict=False)


def is_short(*texts: Prose) -> bool:
    return all(len(text.words) <= SHORT_WORDS for text in texts)


def _changed_units(golden: Prose, given: Prose) -> Iterator[Change]:
    units = defaultdict(set)
    for fact in given.facts:
        if fact.unit:
            for value in fact.values:
                units[fact.kind, value].add(fact.unit)
    for fact in golden.facts:
        found = [units.get((fact.kind, value), set()) for value in fact.values]
        converted = any(
            isinstance(value, tuple) and value[0] == "seconds" and (fact.kind, value) in units
            for value in fact.values
        )
        if fact.unit and (others := set().union(*found)) and fact.unit not in others and not converted:
            yield Change("unit", f"{fact.text} {fact.unit}", f"{fact.text} {min(others)}")


def _traded_places(golden: Prose, given: Prose) -> Iterator[Change]:
    """ "From A to B" for "from B to A": the same words around the same facts, in another order."""
    if golden.words == given.words or sorted(golden.words) != sorted(given.words):
        return
    expected, found = _tokens(golden), _tokens(given)
    moved = [
        place for place, (first, second) in enumerate(zip(expected, found, strict=False)) if first != second
    ]
    if len(moved) != 2:
        return
    between = set(expected[moved[0] + 1 : moved[1]]) - lexicon.DETERMINERS
    first, second = (expected[place] for place in moved)
    named = all(token not in lexicon.FUNCTION_WORDS for token in (first, second))
    listed = between <= {"and", "or", "und", "et", "y"} or all(
        re.search(r"\d", token) for token in between - {"and", "or"}
    )
    if named and not listed:
        yield Change("order", f"{first} … {second}", f"{second} … {first}")


def _tokens(prose: Prose) -> list[str]:
    return [token.strip(".,;:!?") for token in prose.lower.split()]


def _opposite_replies(golden: Prose, given: Prose) -> Iterator[Change]:
    expected, found = _YES_OR_NO.match(golden.lower), _YES_OR_NO.match(given.lower)
    if expected and found and expected.lastindex != found.lastindex:
        yield Change("negation", expected[1] or expected[2], found[1] or found[2])


def _negations(golden: Prose, given: Prose) -> Iterator[Change]:
    for denier, affirmer in ((golden, given), (given, golden)):
        denied, other = denier.polarity.denied, affirmer.polarity
        if other.denied and not is_short(golden, given):
            continue
        for root, word in denied.items():
            if root in other.affirmed and root not in other.denied and root not in denier.polarity.affirmed:
                said = (f"not {word}", other.affirmed[root])
                yield Change("negation", *(said if denier is golden else said[::-1]))
    # Chinese, Japanese and Korean negate inside a word.
    if not golden.text.isascii():
        marks = [
            len(re.findall(r"[不没沒未無无않못]|ません|ない|なかった", text.text)) for text in (golden, given)
        ]
        if (marks[0] == 0) != (marks[1] == 0) and 5 * len(golden.topic & given.topic) >= 4 * len(
            golden.topic
        ):
            yield Change("negation", golden.text[:40], given.text[:40])


def _contrasts(golden: Prose, given: Prose) -> Iterator[Change]:
    if not (lost := _only_in(golden, given)) or not (added := _only_in(given, golden)):
        return
    for (question, _), word in lost.items():
        for (other_question, _), other in added.items():
            if question == other_question and (
                is_short(golden, given) or _same_place(golden, word, given, other)
            ):
                yield Change("choice", word, other)


def _only_in(prose: Prose, other: Prose) -> dict[tuple[int, int], str]:
    """The answers that one text gives and the other does not. "Not approved" gives none."""
    shared = {answer for word in other.words for answer in _ANSWERS.get(word, ())}
    return {
        answer: word
        for word in prose.words
        for answer in _ANSWERS.get(word, ())
        if answer not in shared and stem(word) not in other.stems and stem(word) not in prose.polarity.denied
    }


def _same_place(golden: Prose, word: str, given: Prose, other: str) -> bool:
    places = {(left, right) for left, middle, right in surroundings(golden) if middle == word}
    return any((left, right) in places for left, middle, right in surroundings(given) if middle == other)


def _swapped_words(golden: Prose, given: Prose) -> Iterator[Change]:
    """One specific word for another, in a text that is otherwise the same: no rewording does that."""
    if not 0 < len(golden.topic - given.topic) <= MOST_SWAPS or not golden.topic & given.topic:
        return
    lost = {
        (left, right): word for left, word, right in surroundings(golden) if stem(word) not in given.stems
    }
    for left, word, right in surroundings(given):
        original = lost.get((left, right))
        if (
            original
            and stem(word) not in golden.stems
            and is_specific(original)
            and is_specific(word)
            and not are_synonyms(original, word)
        ):
            yield Change("choice", original, word)
