"""National ids, passport and tax numbers, and IBANs: known by their key, the words before, or their form."""

import re
from collections.abc import Iterator

from tracekit_replay.goldens.personal.contacts import is_another_id, last_fours
from tracekit_replay.goldens.personal.reserved import Found, Kind, iban_check_digits

_NAMES = (
    r"ssn|itin|nino|cpf|curp|dni|nif|bsn|pesel|nric|aadhaa?r|personnummer|codice fiscale|passport|reisepass"
    r"|social (?:security|insurance)|national (?:id|identity|identification|insurance)|nhs"
    r"|(?:government|citizen|resident|tax|taxpayer) (?:id|identification|number|code)|(?:id|identity) card"
    r"|driv(?:er(?:'?s| s)?|ing) licen[cs]e|steuer ?(?:id|nummer)|iban"
)
_NUMBER_WORD = r"(?:[ _-]?(?:number|num|no|nr|id|code|value)s?)?"
# These are everyday words too, so they count only as keys.
_KEY = re.compile(rf"(?:.* )?(?:{_NAMES}|sin|tin|ein|nin|nie|ni number)s?{_NUMBER_WORD}")
_GROUP = r"(?:[A-Za-z]*\d[A-Za-z\d]*|[A-Z]{1,6})"
_CUED = re.compile(
    rf"(?i:(?<![a-z])(?:{_NAMES.replace(' ', '[ _-]?')}){_NUMBER_WORD}(?: is| was)?)[\s.:=#'\"*]{{1,5}}"
    rf"((?:[A-Z]{{1,3}} )?{_GROUP}(?:[./-]{_GROUP}| \d{{2,6}}(?= |\b)){{0,6}}(?: [A-D](?!\w| [a-z]))?)(?!\w)"
)
_VALUE = re.compile(r"[A-Za-z\d]+(?:[ ./+-][A-Za-z\d]+){0,8}")
_DATE = re.compile(r"\d{4}([./-])\d\d\1\d\d|\d\d([./-])\d\d\2\d{4}")
_SELF_EVIDENT = re.compile(
    r"(?<![\w-])(?:\d{3}-\d\d-\d{4}"  # United States
    r"|[A-CEGHJ-PR-TW-Z]{2}(?: \d\d){3} [A-D]"  # United Kingdom
    r"|\d{3}\.\d{3}\.\d{3}-\d\d)(?!-?\w)"  # Brazil
)
_IBAN = re.compile(r"(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?: ?[A-Za-z\d]){11,30}")
_TOKEN = re.compile(r"[A-Za-z0-9]+")
_SEPARATORS = " ./+-"
_SHORTEST, _LONGEST, _SHORTEST_IBAN = 6, 34, 15


class Identifiers:
    """One that was recognised once is found wherever it stands, however it is grouped."""

    def __init__(self) -> None:
        self._kinds: dict[str, Kind] = {}
        self._starts: set[str] = set()
        self._by_ending: dict[str, str] = {}

    def learn(self, text: str, field: str) -> None:
        if _KEY.fullmatch(field) and _VALUE.fullmatch(text.strip()):
            self._remember(text)
        ibans = [*_ibans(text)]
        for iban in ibans:
            self._remember(iban)
        for cued in _CUED.finditer(text):
            if not any(iban.startswith(_compact(cued[1])) for iban in ibans):
                self._remember(cued[1])
        for number in _SELF_EVIDENT.finditer(text):
            if not is_another_id(text[max(0, number.start() - 32) : number.start()], field):
                self._remember(number[0])

    def find(self, text: str, field: str) -> Iterator[Found]:
        if not self._kinds:
            return
        for first in _TOKEN.finditer(text):
            token, identity = first, first[0].upper()
            while identity in self._starts:
                if kind := self._kinds.get(identity):
                    yield Found(first.start(), token.end(), kind, identity)
                following = _TOKEN.match(text, token.end() + 1)
                if following is None or text[token.end()] not in _SEPARATORS:
                    break
                token, identity = following, identity + following[0].upper()
        for start in last_fours(text, field):
            if whole := self._by_ending.get(text[start : start + 4]):
                yield Found(start, start + 4, self._kinds[whole], whole)

    def _remember(self, written: str) -> None:
        identity = _compact(written)
        has_digits = sum(map(str.isdecimal, identity)) >= 2
        if has_digits and _SHORTEST <= len(identity) <= _LONGEST and not _DATE.fullmatch(written.strip()):
            self._kinds[identity] = "IBAN" if _is_iban(identity) else "id number"
            self._starts.update(identity[:end] for end in range(1, len(identity) + 1))
            self._by_ending[identity[-4:]] = identity


def _ibans(text: str) -> Iterator[str]:
    """The pattern runs on into the words that follow, so the check digits say where one ends."""
    position = 0
    while match := _IBAN.search(text, position):
        position = match.start() + 4
        ends = (token.end() for token in _TOKEN.finditer(text, match.start(), match.end() + 1))
        readings = (text[match.start() : end] for end in ends)
        if iban := next((each for each in readings if _is_iban(_compact(each)) and _is_one_case(each)), None):
            position = match.start() + len(iban)
            yield _compact(iban)


def _is_one_case(text: str) -> bool:
    """One hash in 97 passes the check, and hashes are in lower case with no spaces."""
    return text.isupper() or (text.islower() and not re.fullmatch("[0-9a-f]+", text))


def _is_iban(identity: str) -> bool:
    has_form = _SHORTEST_IBAN <= len(identity) <= _LONGEST and re.match(r"[A-Z]{2}\d\d", identity)
    return bool(has_form) and identity[2:4] == iban_check_digits(identity[:2], identity[4:])


def _compact(text: str) -> str:
    return "".join(_TOKEN.findall(text)).upper()
