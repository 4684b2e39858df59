"""Ways in which one text says the opposite of another. Answers and free-text arguments share them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby, product, starmap

from tracekit_replay.scoring.text.negation import denied_stems, negated
from tracekit_replay.scoring.text.prose import Prose, are_short
from tracekit_replay.scoring.text.words import answers_given_by, are_synonyms, is_specific, questions_of, stem
from tracekit_replay.scoring.values import show

MOST_SWAPS = 2


@dataclass(frozen=True, slots=True)
class Change:
    kind: str
    golden: str
    given: str

    def __str__(self) -> str:
        return f"says {show(self.given)} where the golden says {show(self.golden)}"


def contradictions(golden: Prose, given: Prose) -> Iterator[Change]:
    yield from _changed_units(golden, given)
    yield from (Change("negation", *clauses) for clauses in negated(golden, given))
    if golden.is_foreign == given.is_foreign:
        yield from _traded_places(golden, given)
    yield from _contrasts(golden, given)
    if golden.is_english and given.is_english:
        yield from _swapped_words(golden, given)


def _changed_units(golden: Prose, given: Prose) -> Iterator[Change]:
    """The same number of something else: 40 euros for 40 dollars, 5 weeks for 5 days."""
    units = defaultdict[Hashable, set[str]](set)
    for fact in given.facts:
        for value in fact.values if fact.unit else ():
            units[fact.kind, value].add(fact.unit)
    for fact in golden.facts:
        others = {unit for value in fact.values for unit in units.get((fact.kind, value), ())}
        converted = any(
            (fact.kind, value) in units
            for value in fact.values
            if isinstance(value, tuple) and value[0] == fact.kind
        )
        if others and fact.unit not in others and not converted:
            yield Change("unit", f"{fact.text} {fact.unit}", f"{fact.text} {min(others)}")


def _traded_places(golden: Prose, given: Prose) -> Iterator[Change]:
    """Each of two things has the other's label: from B to A, or the limit given as the balance."""
    if not are_short(golden, given) or (len(golden.facts) < 2 and "from" not in golden.words):
        return
    expected, found = _labelled(golden), _labelled(given)
    moves = {(expected[label], found[label]) for label in expected.keys() & found.keys()}
    for first, second in sorted(moves):
        if first != second and (second, first) in moves:
            yield Change("order", f"{first} … {second}", f"{second} … {first}")


def _labelled(prose: Prose) -> dict[str, str]:
    """What follows "from" and "to", and each fact by the words on either side of it."""
    labelled = {left: word for left, word, _ in prose.surroundings if left in ("from", "to")}
    for fact in prose.facts:
        left, right = prose.neighbours(fact)
        labels = [f"{left} _"] * bool(left) + [f"_ {right}"] * bool(right)
        labelled |= dict.fromkeys(labels, fact.text)
    return labelled


def _contrasts(golden: Prose, given: Prose) -> Iterator[Change]:
    """Two answers to one question: approved and denied, Monday and Tuesday."""
    if not (any(map(answers_given_by, given.words)) and (added := _answers_only_in(given, golden))):
        return
    lost = set(_answers_only_in(golden, given).values())
    # "Not more than" agrees with "less than", so beside a negation only a word in the very same place tells.
    brief = are_short(golden, given) and not (golden.is_negative or given.is_negative)
    for word in filter(answers_given_by, dict.fromkeys(golden.words)):
        questions = questions_of([word])
        for other in (other for (question, _), other in added.items() if question in questions):
            vacated = _places_of(word, golden) - _places_of(word, given)
            if (brief and word in lost) or (
                vacated & _places_of(other, given)
                and stem(word) not in denied_stems(golden) - denied_stems(given)
            ):
                yield Change("choice", word, other)


def _answers_only_in(prose: Prose, other: Prose) -> dict[tuple[int, int], str]:
    shared = {answer for word in other.words for answer in answers_given_by(word)}
    found = {
        answer: word
        for word in prose.words
        for answer in answers_given_by(word)
        if answer not in shared and stem(word) not in other.stems
    }
    denied = denied_stems(prose) - denied_stems(other) if found and not other.is_negative else ()
    return {answer: word for answer, word in found.items() if stem(word) not in denied}


def _places_of(word: str, prose: Prose) -> set[tuple[str, str]]:
    return {(left, right) for left, middle, right in prose.surroundings if middle == word}


def _swapped_words(golden: Prose, given: Prose) -> Iterator[Change]:
    """Specific words for others, in a text that is otherwise the same: no rewording does that."""
    changed = max(len(golden.topic - given.topic), len(given.topic - golden.topic))
    if not 0 < changed <= MOST_SWAPS or golden.topic.isdisjoint(given.topic):
        return
    lost, added = (_own_phrases(*texts) for texts in ((golden, given), (given, golden)))
    for place, phrase in lost.items():
        if place in added and not any(starmap(are_synonyms, product(phrase, added[place]))):
            yield Change("choice", " ".join(phrase), " ".join(added[place]))


def _own_phrases(prose: Prose, other: Prose) -> dict[tuple[str, str], list[str]]:
    """The runs of specific words that the other text lacks, by the words on either side."""

    def is_own(place: tuple[str, str, str]) -> bool:
        word = place[1]
        telling = is_specific(word) or (word.endswith("ing") and bool(answers_given_by(word)))
        return telling and stem(word) not in other.stems and word not in prose.fact_words

    runs = (list(run) for own, run in groupby(prose.surroundings, is_own) if own)
    return {(run[0][0], run[-1][2]): [word for _, word, _ in run] for run in runs}
