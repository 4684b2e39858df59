"""Credentials in text that is not JSON as a whole: prose, YAML, a URL, a repr, or JSON that was cut off.

Searches use RE2, which takes linear time whatever the text.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import re2

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.masking.formats import FORMATS, PRIVATE_KEY, PRIVATE_KEY_START, URL_PASSWORD
from tracekit_collectors.masking.names import LONGEST_NAME, Names, is_ordinary
from tracekit_collectors.masking.values import WORDS_AHEAD, secret_after

MASK = "[masked]"
_MASK = MASK.encode()

_IN_AN_ARN = re.compile(rb":\d{12}:$")
_NAME_START = re.compile(r"(?:\\[nrt]|(?<![\w.-]))([\w.-]*)\Z")
_NAME_REST = re.compile(rb"[\w-]{0,30}")
_UNLIKE_A_WORD = r"[A-Za-z]+(?:[^A-Za-z .,?\x00-\x1f]|\.\S|[A-Z])"
_MIXED = r"[\w.-]*(?:[\d!@#$%^&*+]|[A-Z][a-z]?[A-Z][a-z])"
_DOUBTFUL_HINT = re.compile(rb"(?:[A-Za-z0-9](?:[_.-](?i:key)|Key)|(?i:token))(?![\w-])")
_ASSERTION = re.compile(r"(\\[^bBAz]|\[\^?\]?(?:\\.|[^\]])*\])|\\[bBAz]|[$^]")


class Prose:
    def __init__(self, names: Names, patterns: Sequence[str]) -> None:
        self._names = names
        for pattern in patterns:
            _check(pattern)
        # Matching the marker first keeps a second pass from masking a part of it.
        self._patterns = [_compile(f"{re.escape(MASK)}|(?:{pattern})") for pattern in patterns]
        self._pattern_hints = [_compile(_without_assertions(pattern)) for pattern in patterns]

    def may_hold_secret(self, raw: bytes) -> bool:
        """Errs only towards yes, even for protobuf with JSON quoted in it."""
        position = 0
        while hint := self._hints.search(raw, position):
            # Many traces hold a `prompt_cache_key` or a `time_to_first_token`, and RE2 cannot look behind.
            name = _DOUBTFUL_HINT.match(raw, hint.start())
            if not name or not is_ordinary(_name_ending(raw, name.end())):
                return True
            position = name.end()
        if not self._pattern_hints and self._names.pattern.isascii():
            return False
        # What users look for may be hidden by JSON's escapes. The common ones are quickly undone.
        if b"\\\\" in raw or b"\\u" in raw:
            return True
        plain = raw.replace(b'\\"', b'"').replace(b"\\/", b"/").replace(b"\\n", b"\n").replace(b"\\t", b"\t")
        return any(hint.search(text) for hint in self._pattern_hints for text in {raw, plain})

    def mask(self, raw: bytes) -> bytes:
        private_key, url_password, formats = self._shapes
        raw = private_key.sub(_MASK, raw)
        raw = url_password.sub(lambda match: match[1] + _MASK + match[2], raw)
        raw = formats.sub(_with_group_masked, raw)
        for pattern in self._patterns:
            raw = pattern.sub(lambda match: match[0] and _MASK, raw)
        return self._mask_named(raw)

    def may_name_column(self, raw: bytes) -> bool:
        """Reading tables is slow, so it is for text in which a secret's name stands as a header would."""
        return bool(self._column_hints.search(raw))

    def matches_pattern(self, number: float) -> bool:
        return any(pattern.search(str(number).encode()) for pattern in self._patterns)

    def _mask_named(self, raw: bytes) -> bytes:
        parts, copied = [], 0
        for found in self._name_ends.finditer(raw):
            start, end = found.span()
            if start < copied or _IN_AN_ARN.search(raw, max(0, start - 14), start):
                continue
            end += len(_NAME_REST.findall(raw, end, end + 30)[0])
            name = _name_ending(raw, start) + raw[start:end].decode(errors="replace")
            if self._names.secrecy(name) and (secret := secret_after(name, end, raw, self._names)):
                parts += [raw[copied : secret[0]], _MASK]
                copied = secret[1]
        return b"".join([*parts, raw[copied:]])

    @cached_property
    def _hints(self) -> Any:
        formats = (_without_assertions("".join(f"(?:{part})" for part in each)) for each in FORMATS)
        # A name matters unless only plain words follow it, to the end of the sentence or out of its reach.
        in_reach = rf"(?: [A-Za-z]+){{0,{WORDS_AHEAD}}} (?:[^A-Za-z]|{_UNLIKE_A_WORD})"
        follows = rf"(?:[^\w .?!-]|[.?!]\S| (?i:from|as) |{in_reach})"
        named = rf"{self._names.distinct}{Names.QUALIFIERS}{follows}|-{self._names.distinct} "
        assigned = rf"""[\\"'\]]* ?[:=] ?(?:[\\"'\[{{]|{_MIXED})"""
        common = rf"""{Names.COMMON}(?:\x12\C\C?\n|{assigned}|>)|\b(?i:pw) {_MIXED}"""
        few_words = rf"""(?: [\w@'-]+){{1,{WORDS_AHEAD}}}(?::? | ?\\*["'`])"""
        to_value = rf"\x12\C\C?\n\C\C?|(?:[^\w,]|['\"],|\\n| \d|(?:\w+:)?[Vv]alue)+|{few_words}"
        key = rf"(?:{Names.KEY}{Names.QUALIFIERS}|{Names.HINTED})(?:{to_value})[\w!@#$%^&*+/=:.-]{{12}}"
        chosen = rf"""(?i:passw)[\w-]*(?:\x12\C\C?\n\C|[\\"'\] ]*[:=,(][\\"' ]*| ){_MIXED}"""
        labelled = rf"(?i:name|key)[^A-Za-z]+[\w .-]*{self._names.distinct}{Names.QUALIFIERS}[^a-z]"
        names = [named, common, key, chosen, labelled]
        return _compile("|".join([*formats, *names, PRIVATE_KEY_START, URL_PASSWORD]))

    @cached_property
    def _shapes(self) -> list[Any]:
        formats = "|".join(f"(?:{before})({secret}){''.join(after)}" for before, secret, *after in FORMATS)
        return list(map(_compile, (PRIVATE_KEY, URL_PASSWORD, rf"(?:\b|_|\\[nrt])(?:{formats})")))

    @cached_property
    def _name_ends(self) -> Any:
        return _compile(self._names.pattern)

    @cached_property
    def _column_hints(self) -> Any:
        name = rf"[\w .-]*(?:{self._names.distinct}|{Names.KEY}){Names.QUALIFIERS}"
        field = r'"?[\pL\d_ .#/()*`-]*[^\s,;=:]"?'
        line, delimiter = r"(?:^|\\n)\x{feff}?", "(?:[,;]|  )"
        header = rf'{line}(?:,?(?:{field}{delimiter})+"?{name}"?(?:{delimiter}{field})*(?:\r?$|\\[rn]))'
        first = rf'{line}"?{name}"?(?:(?:[,;]|  +)[^\s\\]|, [\w ,]*\w$)'
        bordered = rf'{name}[*`:" ]*(?:[|│\t]|\\t|</)|[|│\t][*`" ]*{name}'
        return _compile(f"(?m){header}|{first}|{bordered}|(?i:insert into)")


def _with_group_masked(match: Any) -> bytes:
    start, end = (position - match.start() for position in match.span(match.lastindex))
    return bytes(match[0][:start] + _MASK + match[0][end:])


def _name_ending(raw: bytes, end: int) -> str:
    before = raw[max(0, end - LONGEST_NAME) : end].decode(errors="replace")
    return str(_NAME_START.findall(before)[0])


def _without_assertions(pattern: str) -> str:
    """In raw bytes, a string's first letter may follow a length or an escape that looks like a letter too."""
    return _ASSERTION.sub(lambda match: match[1] or "(?:)", pattern)


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def _check(pattern: str) -> None:
    try:
        _compile(pattern)
    except re2.error as error:
        raise TracekitError(
            f"[masking] patterns in tracekit.toml: {pattern} cannot be used: {error.args[0].decode()}. "
            "Write it in RE2's syntax, which has no look-around and no back-references."
        ) from None
