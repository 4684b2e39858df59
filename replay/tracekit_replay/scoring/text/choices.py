"""Values from a run's own data that its answer names: a queue, a plan, a city, a person."""

import json
import re
from collections.abc import Iterator

from tracekit_replay.scoring.text.contradictions import Change
from tracekit_replay.scoring.text.evidence import Evidence, is_choice
from tracekit_replay.scoring.text.lexicon import word_set
from tracekit_replay.scoring.text.negation import denies
from tracekit_replay.scoring.text.prose import Prose, are_short, same_language
from tracekit_replay.scoring.text.words import (
    answers_given_by,
    are_synonyms,
    is_content,
    is_specific,
    questions_of,
    stem,
    words_of,
)
from tracekit_replay.scoring.values import leaves, show

LONGEST_ACRONYM = 4
MOST_NAMES = 20
_GROUPS = word_set("team department queue desk")
_SENT_TO = re.compile(r"(?<![Gg]o )\bto ([A-Z][a-z]+)")
_PREPOSITIONS = word_set("at to from with by in on via")
_WHICH_GROUP = questions_of(["billing"])
_VAGUE = _GROUPS | word_set(
    "right correct appropriate relevant responsible proper best dedicated "
    "specialist specialists expert experts friendly amazing wonderful great awesome whole entire "
    "internal human senior "
    "support service care customer colleague colleagues someone staff agent get help look handle review"
)


def mentioned(answer: Prose, evidence: Evidence) -> list[str]:
    return [choice for choice in evidence.choices if answer.mentions(choice)]


def changed_choices(request: Prose, golden: Prose, trial: Prose, evidence: Evidence) -> Iterator[Change]:
    yield from _changed_fields(golden, trial)
    yield from _misreported(golden, trial, evidence)
    added, comparable = trial.topic - golden.stems, same_language(golden, trial)
    # A translation can show another choice only by quoting it from the calls.
    rows = evidence.rows.lower()
    if not added or not (comparable or any(root in rows for root in added)):
        return
    lost = [choice for choice in mentioned(golden, evidence) if not trial.mentions(choice)]
    if lost and are_short(golden, trial):
        yield from _siblings(golden, trial, lost, evidence)
    if comparable:
        known = golden.stems | request.stems
        yield from _other_group(trial, known, lost, evidence)
        yield from _replaced(golden, trial, known, lost, evidence)
        yield from _renamed(golden, trial, known, evidence)


def _changed_fields(golden: Prose, trial: Prose) -> Iterator[Change]:
    """In structured output, a field says what its value is a choice of."""
    if not golden.text.startswith(("{", "[")):
        return
    try:
        expected, found = (dict(leaves(json.loads(answer.text))) for answer in (golden, trial))
    except (ValueError, RecursionError):
        return
    for path, value in expected.items():
        chosen = isinstance(value, bool) or (is_choice(value) and " " not in value)
        if path and chosen and str(found.get(path, value)).lower() != str(value).lower():
            yield Change(
                "choice", *(f"{path[-1]}: {show(side[path]).strip(chr(34))}" for side in (expected, found))
            )


def _misreported(golden: Prose, trial: Prose, evidence: Evidence) -> Iterator[Change]:
    """The answer says "low priority" where a call has priority "high", whatever the golden's answer says."""
    for left, word, right in trial.surroundings if any(map(answers_given_by, trial.words)) else ():
        if not answers_given_by(word) or stem(word) in golden.stems:
            continue
        questions = questions_of([word])
        for choice, keys in evidence.choices.items():
            labelled = left in keys or right in keys
            rival = questions & questions_of([choice.lower()]) and not are_synonyms(word, choice.lower())
            if labelled and rival and not (trial.mentions(choice) or evidence.everything.mentions(word)):
                yield Change("choice", choice, word)


def _siblings(golden: Prose, trial: Prose, lost: list[str], evidence: Evidence) -> Iterator[Change]:
    """Another value of the same field, such as another row's name."""
    added = [choice for choice in mentioned(trial, evidence) if not golden.mentions(choice)]
    rivals = {key: choice for choice in added for key in evidence.choices[choice]}
    for choice in lost:
        for key in evidence.choices[choice] & rivals.keys():
            yield Change("choice", choice, rivals[key])


def _other_group(
    trial: Prose, known: frozenset[str], lost: list[str], evidence: Evidence
) -> Iterator[Change]:
    """A call chose a team or a queue, and the answer names another: "the legal team", "sent to Legal"."""
    groups = [choice for choice, keys in evidence.choices.items() if not _GROUPS.isdisjoint(keys)]
    if not groups or any(map(trial.mentions, groups)):
        return
    was_told = not set(groups).isdisjoint(lost)
    sent_to = {name.lower() for name in _SENT_TO.findall(trial.text)}
    for left, word, right in trial.surroundings:
        if questions_of([word]) == _WHICH_GROUP:
            named = right in _GROUPS or left in ("to", "with")
        else:  # Unless it takes the place of the golden's word, it may only describe the team.
            named = was_told and (right in _GROUPS or word in sent_to)
        if named and _is_new_name(word, trial, known, groups) and not evidence.everything.mentions(word):
            yield Change("choice", groups[0], word)


def _is_new_name(word: str, trial: Prose, known: frozenset[str], rivals: list[str]) -> bool:
    new = is_content(word) and stem(word) not in known and word not in trial.fact_words
    synonyms = (are_synonyms(word, other) for other in words_of(" ".join(rivals)))
    return new and word not in _VAGUE and not any(synonyms)


def _replaced(
    golden: Prose, trial: Prose, known: frozenset[str], lost: list[str], evidence: Evidence
) -> Iterator[Change]:
    """Another word stands where the choice stood, or before the word that says what it is a choice of."""
    if not lost:
        return
    # An acronym such as NYC may be spelt out.
    spelt = (choice for choice in lost if not (choice.isupper() and len(choice) <= LONGEST_ACRONYM))
    gone = {word: choice for choice in spelt for word in words_of(choice) if stem(word) not in trial.stems}
    all_else_stays = golden.topic - trial.topic <= set(map(stem, gone))
    short = all_else_stays or are_short(golden, trial)
    places: dict[tuple[str, str], str] = {}
    for left, word, right in golden.surroundings:
        # A verb has too many synonyms to tell.
        if word in gone and is_content(word) and not word.endswith("ed"):
            labels = {right, *(key.rpartition("_")[2] for key in evidence.choices[gone[word]])}
            labels = (labels if short else set()) | (_GROUPS if labels & _GROUPS else set())
            places |= {("*", label): word for label in labels if is_content(label)}
            places |= {(left, "*" if all_else_stays and left else right): word} if short else {}
    for left, word, right in trial.surroundings if places else ():
        original = places.get((left, right)) or places.get(("*", right)) or places.get((left, "*"))
        # Before "team" any word is a name. Elsewhere an everyday word may only be a way of putting it.
        named = right in _GROUPS or left == "to" or is_specific(word.removesuffix("ing"))
        if original and named and _is_new_name(word, trial, known, [original]):
            yield Change("choice", gone[original], word)


def _renamed(golden: Prose, trial: Prose, known: frozenset[str], evidence: Evidence) -> Iterator[Change]:
    """A name is gone, and one from nowhere has come."""
    lost = [name for name in dict.fromkeys(golden.names) if not trial.mentions(name)][:MOST_NAMES]
    if not lost:
        return
    short = are_short(golden, trial)
    # In a long answer it must be a name from the calls, and the new one must follow the same word.
    from_calls = {name.lower() for name in lost if evidence.everything.mentions(name)}
    places = {left for left, word, _ in golden.surroundings if word in from_calls and left in _PREPOSITIONS}
    in_its_place = {word for left, word, _ in trial.surroundings if left in places}
    ruled_out = set(words_of(" ".join(filter(denies, trial.clauses))))
    for name in trial.names:
        word = name.lower()
        if not (short or word in in_its_place):
            continue
        if stem(word) in known or evidence.everything.mentions(name) or word in ruled_out:
            continue
        for other in lost:
            # A code such as NYC may stand for any name, but not for another code.
            if name.isupper() == other.isupper() and _is_new_name(word, trial, known, lost):
                yield Change("name", other, name)
