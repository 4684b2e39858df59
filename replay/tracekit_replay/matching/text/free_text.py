"""Tells free text from code and data, and says when a rewording has changed what it means."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from tracekit_replay.matching.text import lexicon
from tracekit_replay.matching.text.contradictions import contradictions, misplaced_facts, swapped_words
from tracekit_replay.matching.text.prose import Prose, as_prose, read, same_language
from tracekit_replay.matching.text.spelling import lost_facts
from tracekit_replay.matching.text.words import CONTRASTING, is_rare, is_specific, words_of
from tracekit_replay.matching.tools import name_words
from tracekit_replay.matching.values import keyed_values

# The last words of arguments' names. These hold remarks, however short.
_REMARKS = lexicon.word_set(
    "note notes comment comments reason summary description subject title thought details feedback reply "
    "explanation memo justification issue"
)
# These may hold a message or a file, so their text has to read like a sentence.
_BODIES = lexicon.word_set("message msg body text content instructions")
# The tool's result depends on what these ask.
_QUESTIONS = lexicon.word_set("query q question prompt")
_FILES = lexicon.word_set("path file filename")
_PROGRAMS = lexicon.word_set("command cmd sql code script")
_EXACT = _FILES.union(
    _PROGRAMS,
    lexicon.word_set("id name address street url expression pattern regex password token key old new"),
)
_ANYBODY = lexicon.word_set("customer user client caller patient item product want need ask")
_CODE = re.compile(
    r"\A\s*(?:SELECT|INSERT|UPDATE|DELETE|DROP|CREATE|ALTER|MATCH|GRANT|REVOKE)\s"
    r"|\A\s*(?i:select .{1,500}? from \w|insert into |delete from |update \w+ set |drop table )"
    # A line that is indented, or that opens as data, a comment, a setting or a definition does.
    r"|^(?:[ \t]+[^\s*•-]|[{<]|\[[^\]]*$|\[.*\]$|#[! ]|//|[a-z][\w.-]*:(?: \S+)?$"
    r"|def |import |from \S+ import )"
    # A call, a flag, a path, an operator or a block.
    r"|\w\([^()\n]{0,200}\)(?<!\(s\))|\s--?[a-z]+\b|(?:^|\s)[.~]{0,2}/[\w.]|[=!<>]=|&&|\|\||\$[({]"
    r"|(?:^|\s)[A-Za-z_][\w.]* ?= ?[\w'\"]|```|[;{}]$",
    re.MULTILINE,
)
_FILE_NAME = re.compile(r"[\w./~\\-]*\.[A-Za-z]\w{0,4}")
_SENTENCE_END = re.compile(r"(?<=[^\s.])\.*[.!?。！？](?:\s|$)")
# Such as user_sessions or example.com/terms, which no sentence has in other words.
_IDENTIFIER = re.compile(r"(?<![\w.])(?:[^\W_]+_\w+|\w\w+\.[a-z]{2,}\b(?:[./]\w+)*)")
_FIRST_WORD = re.compile(r"(?:^|(?<=[.!?] ))[A-Z][a-z]+\b", re.MULTILINE)
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
# Articles, "how to" and "how do I" ask for nothing by themselves. A capital A may be a name: vitamin A.
_FILLER = re.compile(r"(?<!\S)(?:a|an|[Tt]he|[Pp]lease|(?<=[Hh]ow )(?:to|(?:do|can) [Ii]))(?= )|[?.!,](?!\S)")
SENTENCE_WORDS = 6
LEAST_SHARED_WORDS = 0.2


@dataclass
class Known:
    """The data of a golden's run, from which its free text can have had its facts."""

    told: list[Any]
    """The input and the tools' results."""
    arguments: list[Any]

    @cached_property
    def all_told(self) -> Prose:
        return as_prose(self.told)

    @cached_property
    def everything(self) -> Prose:
        return as_prose([self.told, self.arguments])

    @cached_property
    def names(self) -> set[str]:
        """The words that it was told with a capital inside a sentence, or as a value by themselves."""
        titles = (value for _, value in keyed_values(self.told) if isinstance(value, str) and value.istitle())
        return {*self.all_told.names, *(word for title in titles for word in title.split())}


def is_phrase(text: str) -> bool:
    """Tells whether the text is several words of a human language, and no code or configuration."""
    if _word_count(text) < 2 or _CODE.search(text):
        return False
    return "\n" not in text.strip() or bool(_SENTENCE_END.search(text))


def is_free_text(key: str, *texts: str) -> bool:
    """Guesses from their form whether the texts under this key are written for a person to read."""
    last_word = "".join(name_words(key)[-1:])
    if last_word in _EXACT or last_word in _QUESTIONS or not all(map(is_phrase, texts)):
        return False
    if last_word in _REMARKS:
        return True
    text = texts[0]
    long_enough = last_word in _BODIES or _word_count(text) >= SENTENCE_WORDS
    # A command or a setting has neither a full stop nor a capital followed by small words.
    starts = text[0].isupper() and not lexicon.FUNCTION_WORDS.isdisjoint(text.lower().split())
    ends = bool(_SENTENCE_END.search(text))
    return (starts or ends or not text.isascii()) if long_enough else starts and ends


def is_a_remark(key: str, text: str) -> bool:
    """Tells whether the text is a single word under a key such as `summary`, which could have held more."""
    return text.isalpha() and text.istitle() and not _REMARKS.isdisjoint(name_words(key)[-1:])


def may_be_free_text(key: str, text: str) -> bool:
    """Tells whether nothing in the key or the text speaks against free text."""
    return (_EXACT | _QUESTIONS).isdisjoint(name_words(key)[-1:]) and is_phrase(text)


def names_a_file(arguments: Any) -> bool:
    """Tells whether one of the arguments is a file's name, so that a text beside it is its content."""
    return isinstance(arguments, dict) and any(
        isinstance(value, str) and (_FILES.intersection(name_words(key)[-1:]) or _FILE_NAME.fullmatch(value))
        for key, value in arguments.items()
    )


def runs_a_program(arguments: Any) -> bool:
    """Tells whether one of the arguments is a command or code. A single word may be a discount's code."""
    return isinstance(arguments, dict) and any(
        isinstance(value, str) and " " in value and _PROGRAMS.intersection(name_words(key)[-1:])
        for key, value in arguments.items()
    )


def same_search(key: str, golden: str, given: str) -> bool:
    """Tells whether two questions have the same words in the same order, so that they cannot differ."""
    if _QUESTIONS.isdisjoint(name_words(key)[-1:]) and not is_free_text(key, golden, given):
        return False
    expected, found = (
        [
            word.lower() if word.isalpha() and word.istitle() else word
            for word in _FILLER.sub("", text).split()
        ]
        for text in (golden, given)
    )
    return expected == found and is_phrase(golden) and is_phrase(given)


def changed_fact(golden_text: str, given_text: str, known: Known | None = None) -> str | None:
    """Says which number, id, date, name or negation the given text has changed, if any."""
    golden, given = read(golden_text), read(given_text)
    if golden.words and not given.words:
        return "is empty"
    if lost := lost_facts(golden, given):
        return f'loses "{lost[0].text}"'
    if change := next(chain(misplaced_facts(golden, given), contradictions(golden, given)), None):
        return str(change)
    for identifier in _IDENTIFIER.findall(golden.text):
        if not given.vocabulary.issuperset(words_of(identifier)):
            return f'loses "{identifier}"'
    translated = not same_language(golden, given)
    for name in (*golden.names, *_opening_names(golden, known)):
        # A weekday can be shortened or translated.
        put_otherwise = name.lower() in CONTRASTING and (translated or name[:3].lower() in given.words)
        # In A Heading Like This, a capital marks a name only if the run met that name.
        is_heading = known and golden_text.istitle() and not known.all_told.mentions(name)
        if not (given.mentions(name) or put_otherwise or is_heading):
            return f'loses "{name}"'
    for fact in given.facts.without(golden.facts):
        if known and fact not in known.everything.facts:
            return f'adds "{fact.text}", which nothing in the golden gave'
    return None


def _opening_names(golden: Prose, known: Known | None) -> list[str]:
    """A sentence's first word always has a capital, so it is a name only if the run met it as one."""
    rare = (word for word in _FIRST_WORD.findall(golden.text) if is_rare(word.lower()))
    return [word for word in rare if known and word in known.names]


def changed_subject(golden_text: str, given_text: str) -> str | None:
    """Says how the given text is about something else than the golden's, if it seems to be."""
    golden, given = read(golden_text), read(given_text)
    if not same_language(golden, given):
        # Only its facts can vouch for a translation.
        return None if golden.facts or golden.names else "says something else"
    if change := next(swapped_words(golden, given), None):
        return str(change)
    if dropped := _dropped_word(golden, given):
        return f'loses "{dropped}"'
    subject = golden.topic - _ANYBODY or golden.topic
    shared = len(subject & given.topic) + len(golden.facts)
    return "says something else" if shared < LEAST_SHARED_WORDS * len(subject) else None


def _dropped_word(golden: Prose, given: Prose) -> str | None:
    """Finds a telling word that is gone, with too few new words to have taken its place."""
    lost = [
        word
        for word in dict.fromkeys(golden.words)
        if is_specific(word) and not given.has(word) and word not in golden.fact_words
    ]
    return lost[0] if golden.is_english and len(lost) > 2 * len(given.topic - golden.topic) else None


def _word_count(text: str) -> int:
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 2)
