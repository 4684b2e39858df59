"""Where a text mentions the names and street addresses that are known to be in the case."""

import re
from collections.abc import Iterator

from tracekit_replay.goldens.personal.records import Label, is_place_or_product
from tracekit_replay.goldens.personal.reserved import Found, Kind
from tracekit_replay.goldens.personal.vocabulary import EVERYDAY_WORDS, PARTICLES, TITLES, folded

# Scripts that put no space around a name are read letter by letter.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+|\d+")
_NAME_JOINT = re.compile(r"(, |[\s._+'’-]|%20)|\s+(\w\.?\s+)?")
_UNIT = re.compile(r"(flat|apt|apartment|suite|unit|floor|room|c/o)\b|\d+\w?$", re.IGNORECASE)
_ABBREVIATIONS = {
    "street": "st",
    "avenue": "ave",
    "road": "rd",
    "drive": "dr",
    "lane": "ln",
    "boulevard": "blvd",
    "court": "ct",
    "place": "pl",
    "apartment": "apt",
    "suite": "ste",
    "terrace": "ter",
}
_ADDRESSED = re.compile(
    r"\b(hi|hello|hey|dear|thanks|thank you|i'm|i am|name is|mrs?|ms|dr)[,.]? $", re.IGNORECASE
)


class Mentions:
    def __init__(self) -> None:
        self._words: dict[str, Kind] = {}
        self._phrases: dict[tuple[str, ...], Kind | None] = {}
        """None for a product or place, which stays whole even if it shares a word with a person."""
        self._phrase_lengths: dict[str, set[int]] = {}
        self._prefixes: dict[str, str] = {}
        """The O of O'Kafor, by the word that follows it."""
        self._things: set[str] = set()
        """Places and products of one word: the town of Sydney is not the customer Sydney."""

    def learn(self, label: Label, text: str) -> None:
        if label == "street address":
            for line in _street_lines(text):
                self._learn_phrase(line, label)
        elif label == "not personal":
            if not re.search("['’]", text):
                self._learn_phrase(text, None)
        elif label == "place or product":
            self._things.add(folded(text))
            self.learn("not personal", text)
        else:
            parts = [part for part in text.split() if not _is_title_or_particle(part)]
            for position, part in enumerate(parts):
                is_family = label == "family name" or (label == "name" and 0 < position == len(parts) - 1)
                self._learn_name(part, "family name" if is_family else "given name")

    def find(self, text: str, field: str) -> Iterator[Found]:
        if not self._words and not self._phrases:
            return
        tokens = list(_TOKEN.finditer(text))
        words = [folded(token[0]) for token in tokens]
        shielded_until = 0
        for index, token in enumerate(tokens):
            for length in sorted(self._phrase_lengths.get(words[index], ()), reverse=True):
                phrase = _phrase(words[index : index + length])
                if kind := self._phrases.get(phrase):
                    yield Found(token.start(), tokens[index + len(phrase) - 1].end(), kind, " ".join(phrase))
                elif phrase in self._phrases:
                    shielded_until = max(shielded_until, index + len(phrase))
            if (kind := self._words.get(words[index])) and (
                self._in_full_name(tokens, index)
                or (index >= shielded_until and _is_name_by_itself(token, field, self._things))
            ):
                start = token.start()
                if index and self._prefixes.get(words[index]) == words[index - 1] and text[start - 1] in "'’":
                    start = tokens[index - 1].start()
                yield Found(start, token.end(), kind, words[index])

    def kind_of(self, word: str) -> Kind | None:
        return self._words.get(folded(word))

    def _learn_name(self, part: str, kind: Kind) -> None:
        if re.match(f"[{_UNSPACED}]", part):
            self._learn_phrase(part, kind)
        for prefix, word in re.findall(r"\b(\w)['’](\w+)", part):
            self._prefixes[folded(word)] = folded(prefix)
        for word in _TOKEN.findall(part):
            if len(word) > 1:
                self._words.setdefault(folded(word), kind)

    def _learn_phrase(self, text: str, kind: Kind | None) -> None:
        phrase = _phrase([folded(word) for word in _TOKEN.findall(text)])
        is_telling = len(phrase) > 1 or (kind and phrase and len(phrase[0]) > 5)
        if is_telling and not "".join(phrase).isdecimal() and not self._phrases.get(phrase):
            self._phrases[phrase] = kind
            self._phrase_lengths.setdefault(folded(_TOKEN.findall(text)[0]), set()).add(len(phrase))

    def _in_full_name(self, tokens: list[re.Match[str]], index: int) -> bool:
        def is_pair(first: re.Match[str], second: re.Match[str]) -> bool:
            words = {folded(first[0]), folded(second[0])}
            reads_as_prose = words <= EVERYDAY_WORDS and second[0].islower()
            joint = _NAME_JOINT.fullmatch(first.string, first.end(), second.start())
            return len(words) == 2 and words <= self._words.keys() and bool(joint) and not reads_as_prose

        around = tokens[max(0, index - 1) : index + 2]
        return any(map(is_pair, around, around[1:]))


def _is_name_by_itself(token: re.Match[str], field: str, things: set[str]) -> bool:
    word, text = token[0], token.string
    before, after = text[max(0, token.start() - 16) : token.start()], text[token.end() : token.end() + 3]
    if (
        is_place_or_product(field)
        or field == "key"
        or re.search(r"[\d_]$|\b(San|Santa|São|Saint|St\.?)\s$", before)
        or re.match(r"[\d_]", after)
    ):
        return False
    # The MIA of a flight is an airport.
    if folded(word) in things or (len(word) == 3 and word.isupper()):
        return bool(_ADDRESSED.search(before)) or (word == text.strip() and "name" in field)
    if folded(word) not in EVERYDAY_WORDS and (len(word) > 2 or not word.isascii()):
        return True
    # "Will" and "May" are names only where the sentence says so.
    if _ADDRESSED.search(before) or (word == text.strip() and ("name" in field or word.istitle())):
        return True
    opens_sentence = re.search(r"(^|[.!?:\n])\s*$", before) and after.startswith(" ")
    is_date = re.search(r"\d(st|nd|rd|th)?( of)? $|\b(in|since|until) $", before) or re.match(r" \d", after)
    return word.istitle() and not opens_sentence and not is_date


def _is_title_or_particle(word: str) -> bool:
    return word in PARTICLES or folded(word.strip(".,")) in TITLES


def _street_lines(address: str) -> Iterator[str]:
    """The parts before the town: "Flat 2, 10 High Street, Leeds" has two."""
    lines = [line.strip() for line in re.split("[,\n]", address)]
    for position, line in enumerate(lines):
        yield line
        has_number = re.search(r"\d", line) and not _UNIT.match(line)
        following = lines[position + 1] if position + 1 < len(lines) else ""
        if (has_number or position > 0) and not _UNIT.match(following):
            return


def _phrase(words: list[str]) -> tuple[str, ...]:
    return tuple(_ABBREVIATIONS.get(word, word) for word in words)
