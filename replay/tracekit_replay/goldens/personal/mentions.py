"""Where a text mentions the names and street addresses that the case's records hold."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from tracekit_replay.goldens.personal.records import Label, is_place_or_product
from tracekit_replay.goldens.personal.reserved import Found, Kind

# Scripts that put no space around a name are read letter by letter.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+|\d+")
_NAME_JOINT = re.compile(r"(, |[\s._+'’-]|%20)|\s+(\w\.?\s+)?")
_UNIT = re.compile(r"(flat|apt|apartment|suite|unit|floor|room|c/o)\b|\d+\w?$", re.IGNORECASE)
_TITLES = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sir", "jr", "sr", "ii", "iii", "md", "phd"}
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
_EVERYDAY_WORDS = frozenset(
    """amber angel april art august autumn baker bank banks bar bell best bill bird black blue bob bond book
    brown bush call can card carol carter case cash chance chase chip church city clay cliff cook cross dale
    dawn day dean del den der des don drew early east faith field fish ford forest fox frank free gay gene
    gold golden good grace grant gray green grey guy hall hand hazel head high hill holly hope house hunt
    hunter iris ivy jack jade jan joy june key king lake lane last law light lily little long love low major
    man mark marsh mason max may mile miles min moon new nick noble north olive page park pat pay pearl penny
    pool post power price ray read red rice rich ring river rob rock rose ruby sage sale sandy sharp short
    silver sky small snow son south spring star stone storm street strong sue summer sun swift test the
    van violet von wall ward way weeks well wells west white will win winter wise wolf wood woods
    young""".split()  # noqa: SIM905
)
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

    def learn(self, label: Label, text: str) -> None:
        if label == "street address":
            for line in _street_lines(text):
                self._learn_phrase(line, label)
        elif label == "not personal":
            if not re.search("['’]", text):
                self._learn_phrase(text, None)
        else:
            parts = [part for part in text.split() if _folded(part.strip(".,")) not in _TITLES]
            for position, part in enumerate(parts):
                is_family = label == "family name" or (label == "name" and 0 < position == len(parts) - 1)
                self._learn_name(part, "family name" if is_family else "given name")

    def find(self, text: str, field: str) -> Iterator[Found]:
        if not self._words and not self._phrases:
            return
        tokens = list(_TOKEN.finditer(text))
        words = [_folded(token[0]) for token in tokens]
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
                or (index >= shielded_until and _is_name_by_itself(token, field))
            ):
                start = token.start()
                if index and self._prefixes.get(words[index]) == words[index - 1] and text[start - 1] in "'’":
                    start = tokens[index - 1].start()
                yield Found(start, token.end(), kind, words[index])

    def _learn_name(self, part: str, kind: Kind) -> None:
        if re.match(f"[{_UNSPACED}]", part):
            self._learn_phrase(part, kind)
        for prefix, word in re.findall(r"\b(\w)['’](\w+)", part):
            self._prefixes[_folded(word)] = _folded(prefix)
        for word in _TOKEN.findall(part):
            if len(word) > 1:
                self._words.setdefault(_folded(word), kind)

    def _learn_phrase(self, text: str, kind: Kind | None) -> None:
        phrase = _phrase([_folded(word) for word in _TOKEN.findall(text)])
        is_telling = len(phrase) > 1 or (kind and phrase and len(phrase[0]) > 5)
        if is_telling and not "".join(phrase).isdecimal() and not self._phrases.get(phrase):
            self._phrases[phrase] = kind
            self._phrase_lengths.setdefault(_folded(_TOKEN.findall(text)[0]), set()).add(len(phrase))

    def _in_full_name(self, tokens: list[re.Match[str]], index: int) -> bool:
        def is_pair(first: re.Match[str], second: re.Match[str]) -> bool:
            words = {_folded(first[0]), _folded(second[0])}
            reads_as_prose = words <= _EVERYDAY_WORDS and second[0].islower()
            joint = _NAME_JOINT.fullmatch(first.string, first.end(), second.start())
            return len(words) == 2 and words <= self._words.keys() and bool(joint) and not reads_as_prose

        around = tokens[max(0, index - 1) : index + 2]
        return any(map(is_pair, around, around[1:]))


def _is_name_by_itself(token: re.Match[str], field: str) -> bool:
    word, text = token[0], token.string
    before, after = text[max(0, token.start() - 16) : token.start()], text[token.end() : token.end() + 3]
    if (
        is_place_or_product(field)
        or field == "key"
        or re.search(r"[\d_]$", before)
        or re.match(r"[\d_]", after)
    ):
        return False
    if _folded(word) not in _EVERYDAY_WORDS and (len(word) > 2 or not word.isascii()):
        return True
    # "Will" and "May" are names only where the sentence says so.
    if _ADDRESSED.search(before) or (word == text.strip() and ("name" in field or word.istitle())):
        return True
    opens_sentence = re.search(r"(^|[.!?:\n])\s*$", before) and after.startswith(" ")
    is_date = re.search(r"\d(st|nd|rd|th)?( of)? $|\b(in|since|until) $", before) or re.match(r" \d", after)
    return word.istitle() and not opens_sentence and not is_date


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


@lru_cache(maxsize=2**16)
def _folded(word: str) -> str:
    """Zoë, ZOE and zoe are one name."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))
