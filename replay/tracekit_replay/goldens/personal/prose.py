"""Names and street addresses that no record holds. The words around them say what they are."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from tracekit_replay.goldens.personal import cues
from tracekit_replay.goldens.personal.contacts import emails
from tracekit_replay.goldens.personal.records import Label
from tracekit_replay.goldens.personal.vocabulary import (
    EVERYDAY_WORDS,
    GIVEN_NAMES,
    NOT_NAMES,
    ORGANISATION_WORDS,
    PARTICLES,
    TITLES,
    folded,
    is_common_word,
)

_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963])"
# Any initials, then one word such as O'Brien or Jean-Luc that is no part of an id or an address.
_WORD = re.compile(rf"(?:[A-Z]\. ?)*({_LETTER}++(?:(?:-|['’](?!s\b)){_LETTER}++)*+)(?![\w@]|[-.]\w)")
_END_OF_PHRASE = re.compile(r"\s*(?:[,.!;:()<\n–—-]|$)| (?:and|my|i|und|et|y|e|en) ")
_END_OF_LINE = re.compile(r"[.!]? *(?:[,(|\r\n]|$)")
_ADJECTIVE = re.compile(r".+(?:ed|ing|ly|ian|can|ean|ish|ese|ic|ful|ble|ous)")
_HOUSE_AND_STREET = re.compile(r"\d+ (?:[A-Z]\w+ ){1,3}$")
_LONGEST_NAME = 50
_ABOUT_THE_SPEAKER = ("named", "introduction", "signature")
_ABOUT_OTHERS = ("title", "relative", "task")


class _Cue(NamedTuple):
    kind: str
    written: str
    before: str
    end: int


def personal_phrases(
    text: str, question: str | None, is_agents: bool, prompted: Set[str]
) -> Iterator[tuple[Label, str]]:
    """`question` is None unless the user wrote `text`. Then it is what the agent had said last.

    `prompted` are the words of the agent's prompts and tool definitions, where no stand-in could follow.
    """
    # "İ" is the one letter that grows in lower case, which would shift every position after it.
    lower = text.replace("İ", "I").lower()
    for cue in _cues(text, lower, question):
        if is_agents and cue.kind in _ABOUT_THE_SPEAKER and not _is_thanks(cue):
            continue  # Its own name comes from its prompt.
        words, end = _words_at(text, cue.end, any_case=cue.kind in ("named", "signature"))
        is_staff = cue.kind in _ABOUT_OTHERS and all(folded(word) in prompted for word in words)
        if words and not is_staff and _is_name(cue, words, text[end : end + 16]):
            yield _labelled(cue, words, text[end : end + 16])
    for name in _unannounced_names(text, is_users=question is not None):
        if not all(folded(word) in prompted for word in name):
            yield "name", " ".join(name)
    for home in cues.HOME.finditer(lower):
        if street := cues.STREET.match(text, home.end()):
            yield "street address", street[0]
    if not text.isascii():
        yield from (("name", "".join(forms)) for forms in cues.UNSPACED_NAME.findall(text))


def names_in_mailbox(address: str) -> list[str]:
    """Of yuki.tanaka7@shop.test, but not of it.desk@shop.test."""
    words = re.split("[._]", address.partition("@")[0].rstrip("0123456789"))
    is_name = len(words) == 2 and all(word.isalpha() and len(word) > 1 for word in words)
    return words if is_name and _is_given_name(words[0]) and words[1] not in ORGANISATION_WORDS else []


def _unannounced_names(text: str, is_users: bool) -> Iterator[list[str]]:
    # In "Who directed Blade Runner, and is he alive?" and "my son", the pronoun is somebody else's.
    counts_pronouns = is_users and not re.search(r"(?i)\b(?:who|my|our)\b", text)
    position = 0
    while (counts_pronouns or "@" in text) and (found := cues.FULL_NAME.search(text, position)):
        words, end = _words_at(text, found.start(), any_case=False)
        position = max(end, found.start() + 1)
        if len(words) > 2 and re.search(r"(?:^|[.!?] )$", text[max(0, found.start() - 2) : found.start()]):
            words = words[1:]  # Any word has a capital at the start of a sentence.
        if len(words) < 2 or any(map(is_common_word, words)):
            continue
        if cues.BEFORE_AN_EMAIL.match(text, end):
            # Shared mailboxes, such as a shop's, are not among these.
            if any(email.start < 5 for email in emails(text[end : end + 100])):
                yield words
        elif counts_pronouns and cues.BEFORE_A_PRONOUN.match(text, end):
            counts_pronouns = False  # It is about the first who is named.
            yield words


def _cues(text: str, lower: str, question: str | None) -> Iterator[_Cue]:
    def cue(kind: str, found: re.Match[str]) -> _Cue:
        start, end = found.span()
        return _Cue(kind, text[start:end], text[max(0, start - 40) : start], end)

    position = 0
    while found := cues.CUE.search(lower, position):
        kind, position = str(found.lastgroup), found.start() + 1
        # A user who opens with "Dear Acme" greets the firm or its bot.
        is_users_opening = question is not None and found.start() == 0 and kind in ("greeting", "signature")
        yield cue("weak" if is_users_opening else kind, found)
    if question is not None:
        edges = cues.NAME_FIRST.match(lower), cues.DASH_SIGNATURE.search(lower, max(0, len(lower) - 48))
        yield from (cue("weak", found) for found in edges if found)
        yield from (cue("reply", found) for found in cues.BEFORE_BIRTH_DATE.finditer(lower))
        if cues.ASKED_FOR_NAME.search(question) and (reply := cues.REPLY.match(lower)):
            yield cue("reply", reply)


def _words_at(text: str, start: int, any_case: bool) -> tuple[list[str], int]:
    """The words that could be a name, and where they end. There are none if they name an organisation."""
    words: list[str] = []
    position = end = start
    while position < start + _LONGEST_NAME and (found := _WORD.match(text, position)):
        word, plain = found[1], folded(found[1]).replace("’", "'")
        is_like_first = any_case and len(words) < 2 and not (words and words[0][0].isupper())
        if plain in ORGANISATION_WORDS and word[0].isupper():
            return [], start
        if text.startswith("von der ", position):  # A department follows.
            break
        if plain in NOT_NAMES or not (word[0].isupper() or is_like_first or word in PARTICLES):
            break
        if plain not in TITLES and word not in PARTICLES:
            words, end = [*words, word], found.end()
        if not text.startswith(" ", found.end()):
            break
        position = found.end() + 1
    return words, end


def _is_name(cue: _Cue, words: list[str], after: str) -> bool:
    first, ends_phrase = words[0], bool(_END_OF_PHRASE.match(after))
    is_adjective = all(_ADJECTIVE.fullmatch(word) for word in words)
    if cue.kind == "named":
        return _is_given_name(first) or not first.islower() or (ends_phrase and not is_adjective)
    if cue.kind == "title":
        is_abbreviation = cue.written.isupper() or cue.written in ("miss ", "ms ")
        return not (is_abbreviation or _HOUSE_AND_STREET.search(cue.before))
    if cue.kind == "introduction" and not (ends_phrase or cues.SPEAKING.match(after)):
        return False
    if cue.kind == "task" and len(words) == 1:
        return False  # "Bob" alone tells nobody who is meant, yet the agent may have to know him.
    if _is_given_name(first):
        return True
    if first.isupper() or first.islower() or re.match(r" \d", after):
        return False
    match cue.kind:
        case "signature":
            return bool(_END_OF_LINE.match(after))
        case "greeting":
            return ends_phrase
        case "introduction":  # "Hi, I'm Wanjiru", but not "I'm Canadian" or "I am Gold Elite".
            opens = cues.AFTER_GREETING.search(cue.before) and (cue.before or len(words) > 1)
            return bool(opens) and not is_adjective and folded(first) not in EVERYDAY_WORDS
        case "role":  # "Patient Rufus Okonkwo, 54", but not "Employee Recognition Event".
            return len(words) > 1 and (cue.written.islower() or after.startswith((",", " (")))
        case "reply":
            return len(words) > 1
    return cue.kind in ("relative", "served")


def _labelled(cue: _Cue, words: list[str], after: str) -> tuple[Label, str]:
    # German gives a capital to any noun that follows the name.
    if re.match("Herr|Frau", cue.written) and not (_is_given_name(words[0]) or _END_OF_PHRASE.match(after)):
        words = words[:1]
    is_family = len(words) == 1 and (cue.kind == "title" or re.search("last|family|sur", cue.written))
    return "family name" if is_family else "name", " ".join(words)


def _is_thanks(cue: _Cue) -> bool:
    """On one line, an agent's "Thanks, Ana." addresses Ana. A user's is a signature."""
    return re.fullmatch(f"{cues.THANKS}, ", cue.written.lower()) is not None


def _is_given_name(word: str) -> bool:
    return folded(word).partition("-")[0] in GIVEN_NAMES
