"""Values from a run's own data that its answer names: a queue, a plan, a city, a person."""

from collections.abc import Iterator

from tracekit_replay.scoring.text.contradictions import Change, are_synonyms, is_short, surroundings
from tracekit_replay.scoring.text.evidence import Evidence
from tracekit_replay.scoring.text.prose import (
    Prose,
    is_content,
    is_specific,
    read,
    same_language,
    stem,
    words_of,
)
from tracekit_replay.scoring.tools import name_words

_LABELS = frozenset({"team", "department", "queue", "plan", "tier"})


def named_values(answer: Prose, evidence: Evidence) -> list[str]:
    """The names and specific words that an answer took from its tools."""
    choices = [choice for choice in _mentioned(answer, evidence) if any(map(is_specific, words_of(choice)))]
    names = [name for name in answer.names if stem(name.lower()) in evidence.everything.stems]
    chosen = {word for choice in choices for word in words_of(choice)}
    return [choice for choice in choices if not choice.islower()] + [
        name for name in names if name.lower() not in chosen
    ]


def changed_choices(golden: Prose, trial: Prose, evidence: Evidence) -> Iterator[Change]:
    if golden.stems <= trial.stems:
        return
    lost = [choice for choice in _mentioned(golden, evidence) if not _mentions(trial, choice)]
    if lost and is_short(golden, trial):
        rivals = {
            key: choice
            for choice in _mentioned(trial, evidence)
            if not _mentions(golden, choice)
            for key in evidence.choices[choice]
        }
        for choice in lost:
            for key in evidence.choices[choice] & rivals.keys():
                yield Change("choice", choice, rivals[key])
    if same_language(golden, trial):
        yield from _replaced(golden, trial, lost, evidence)
        yield from _renamed(golden, trial, evidence)


def _mentioned(prose: Prose, evidence: Evidence) -> list[str]:
    return [choice for choice in evidence.choices if _mentions(prose, choice)]


def _mentions(prose: Prose, choice: str) -> bool:
    topic = read(choice).topic
    return bool(topic) and topic <= prose.stems


def _replaced(golden: Prose, trial: Prose, lost: list[str], evidence: Evidence) -> Iterator[Change]:
    """Another word stands where the choice stood, or beside the word that says what it is a choice of."""
    lost_words = {
        word: choice
        for choice in lost
        for word in words_of(choice)
        if stem(word) not in trial.stems and not word.endswith("ed")
    }
    if not lost_words:
        return
    places: dict[tuple[str, str], str] = {}
    for left, word, right in surroundings(golden):
        if choice := lost_words.get(word):
            labels = {part for key in evidence.choices[choice] for part in name_words(key)[-1:]}
            labels |= {right} if is_content(right) else set()
            labels |= _LABELS if labels & _LABELS else set()
            places |= {(left, right): word} | {("*", label): word for label in labels}
    for left, word, right in surroundings(trial):
        original = places.get((left, right)) or places.get(("*", right))
        if (
            original
            and stem(word) not in golden.stems
            and _could_be_chosen(word)
            and not are_synonyms(original, word)
        ):
            yield Change("choice", lost_words[original], word)


def _could_be_chosen(word: str) -> bool:
    return is_specific(word) or (word.endswith("ing") and is_specific(word[:-3]))


def _renamed(golden: Prose, trial: Prose, evidence: Evidence) -> Iterator[Change]:
    """A name is gone, and one from nowhere has come."""
    lost = [name for name in golden.names if stem(name.lower()) not in trial.stems]
    if lost and is_short(golden, trial):
        for name in trial.names:
            known = stem(name.lower()) in golden.stems or stem(name.lower()) in evidence.everything.stems
            if not known and not any(
                name.isupper() != other.isupper() or are_synonyms(name.lower(), other.lower())
                for other in lost
            ):
                yield Change("name", lost[0], name)
