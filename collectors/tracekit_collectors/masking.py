"""Replaces credentials with a marker before anything is written. Light enough for the recorder to import."""

import json
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any

import re2
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from tracekit_collectors import credentials
from tracekit_collectors.credentials import looks_random, name_pattern, words_of
from tracekit_collectors.errors import TracekitError
from tracekit_collectors.signals import Signal, read_request

MASK = "[masked]"
_MASK = MASK.encode()
_SCHEMA_KEYS = frozenset({"type", "$ref", "anyOf", "oneOf", "allOf"})
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object", "STRING", None)
_NO_VALUE = frozenset({b"", b"null", b"none", b"true", b"false", b"str", b"string"})


class Secrecy(IntEnum):
    """What a name says about the value under it."""

    NONE = 0
    IF_RANDOM = 1
    ALWAYS = 2


class Masker:
    """`patterns` are masked wherever they match in a string, and so is whatever stands under one of `keys`."""

    def __init__(self, patterns: Sequence[str] = (), keys: Sequence[str] = ()) -> None:
        self._patterns = [_user_pattern(pattern) for pattern in patterns]
        self._keys = tuple(filter(None, map(words_of, keys)))
        endings = (*credentials.SECRET_NAME_ENDINGS, *credentials.DOUBTFUL_NAME_ENDINGS, *self._keys)
        self._names = "|".join(map(name_pattern, endings))
        # Anchors and escapes can hide a user's pattern, or a name in another script, from a search of raw bytes.
        self._read_everything = bool(patterns) or not self._names.isascii()
        self._secrecy = lru_cache(maxsize=4096)(self._secrecy_of)

    def payload(self, payload: bytes, signal: Signal = "traces") -> bytes:
        """An OTLP request in protobuf. Nearly all hold no credential, and cost one pass over their bytes."""
        if not self._suspect(payload):
            return payload
        request = read_request(payload, signal)
        request.DiscardUnknownFields()
        self._mask_fields(request)
        return request.SerializeToString()

    def text(self, text: str) -> str:
        """Text that is JSON stays JSON."""
        raw = text.encode(errors="surrogatepass")
        if not self._suspect(raw):
            return text
        if text.lstrip().startswith(("{", "[", '"')):
            try:
                parsed = json.loads(text)
                masked = self.value(parsed)
                return text if masked == parsed else _to_json(masked)
            except (ValueError, RecursionError):
                pass
        return self._mask_prose(raw).decode(errors="surrogatepass")

    def value(self, value: Any, secrecy: Secrecy = Secrecy.NONE) -> Any:
        """A copy of a JSON-like value."""
        if isinstance(value, dict):
            if secrecy and _is_schema(value, value.get("type")):
                secrecy = Secrecy.NONE
            return {
                self.value(key): self.value(item, self._secrecy_under(str(key), secrecy))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, secrecy) for item in value]
        if isinstance(value, str):
            hidden = secrecy is Secrecy.ALWAYS or (secrecy and looks_random(value, 12))
            return MASK if value and hidden else self.text(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            hidden = secrecy is Secrecy.ALWAYS or (self._patterns and MASK in self.text(str(value)))
            return MASK if hidden else value
        return value

    def _secrecy_under(self, name: str, outer: Secrecy) -> Secrecy:
        inherited = outer if outer is Secrecy.ALWAYS else Secrecy.NONE
        return max(inherited, self._secrecy(name[-100:]))

    def _secrecy_of(self, name: str) -> Secrecy:
        words = words_of(name)
        if _ends_with(words, self._keys):
            return Secrecy.ALWAYS
        if not name[-1:].isalnum() or credentials.ORDINARY_NAME.search(words):
            return Secrecy.NONE
        if _ends_with(words, credentials.SECRET_NAME_ENDINGS) or words.endswith("password"):
            return Secrecy.ALWAYS
        return Secrecy.IF_RANDOM if _ends_with(words, credentials.DOUBTFUL_NAME_ENDINGS) else Secrecy.NONE

    def _suspect(self, raw: bytes) -> bool:
        return self._read_everything or self._hints.search(raw) is not None

    @cached_property
    def _hints(self) -> Any:
        """Finds all that could be masked, and a little more, in protobuf and in JSON however deeply quoted."""
        formats = (f"(?:{before}){secret}".replace(r"\b", "") for before, secret in credentials.FORMATS)
        named = rf"""(?i:{self._names})(?:[\x00-\x1f]|\\+u00|[\\"']*(?:\s|\\+[nrt])*[:=]| is)"""
        hints = "|".join([*formats, named, credentials.PRIVATE_KEY_START, credentials.URL_PASSWORD])
        return _compile(hints, never_capture=True, encoding=re2.Options.Encoding.LATIN1)

    def _mask_fields(self, message: Message) -> None:
        for field, content in message.ListFields():
            if isinstance(content, str):
                setattr(message, field.name, self.text(content))
            elif isinstance(content, AnyValue):
                self._mask_any(content, Secrecy.NONE)
            elif field.message_type:
                for child in [content] if isinstance(content, Message) else content:
                    if not self._suspect(child.SerializeToString()):
                        continue
                    if isinstance(child, KeyValue):
                        self._mask_pair(child, Secrecy.NONE)
                    else:
                        self._mask_fields(child)

    def _mask_pair(self, pair: KeyValue, outer: Secrecy) -> None:
        self._mask_any(pair.value, self._secrecy_under(pair.key, outer))
        pair.key = self.text(pair.key)

    def _mask_any(self, value: AnyValue, secrecy: Secrecy) -> None:
        match value.WhichOneof("value"):
            case "kvlist_value":
                members = {pair.key: pair.value.string_value for pair in value.kvlist_value.values}
                if _is_schema(members, members.get("type")):
                    secrecy = Secrecy.NONE
                for pair in value.kvlist_value.values:
                    self._mask_pair(pair, secrecy)
            case "array_value":
                for item in value.array_value.values:
                    self._mask_any(item, secrecy)
            case "bytes_value":
                value.bytes_value = self.value(value.bytes_value.decode("latin-1"), secrecy).encode(
                    "latin-1", "backslashreplace"
                )
            case str(kind):
                masked = self.value(getattr(value, kind), secrecy)
                if isinstance(masked, str):
                    value.string_value = masked

    def _mask_prose(self, raw: bytes) -> bytes:
        private_key, url_password, formats, assignment = self._prose_patterns
        raw = private_key.sub(_MASK, raw)
        raw = url_password.sub(lambda match: match[1] + _MASK + match[2], raw)
        raw = assignment.sub(self._mask_assignment, raw)
        raw = formats.sub(lambda match: raw[match.start() : match.start(match.lastindex)] + _MASK, raw)
        for pattern in self._patterns:
            raw = pattern.sub(lambda match: match[0] and _MASK, raw)
        return raw

    @cached_property
    def _prose_patterns(self) -> list[Any]:
        formats = "|".join(f"(?:{before})({secret})" for before, secret in credentials.FORMATS)
        assignment = rf"(?i)([\w.-]*(?:{self._names})){credentials.ASSIGNMENT}"
        sources = (
            credentials.PRIVATE_KEY,
            credentials.URL_PASSWORD,
            rf"(?:\b|\\[nrt])(?:{formats})",
            assignment,
        )
        return [_compile(source) for source in sources]

    def _mask_assignment(self, match: Any) -> bytes:
        whole: bytes = match[0]
        secrecy = self._secrecy(match[1][-100:].decode(errors="replace"))
        value, sign = match[match.lastindex], match[2]
        bare, text = match.lastgroup == b"bare", value.decode(errors="replace")
        line_goes_on = match.string[match.end() : match.end() + 1] == b" "
        # "Reset your password: click here" and "the password is wrong" hold no password.
        if bare and (b" is" in sign or (sign.strip() == b":" and line_goes_on and b" " not in value)):
            hidden = secrecy is not Secrecy.NONE and looks_random(
                text.rstrip(".!?"), 6 if secrecy > 1 else 12
            )
        else:
            hidden = secrecy is Secrecy.ALWAYS or (secrecy is Secrecy.IF_RANDOM and looks_random(text, 12))
        if not hidden or value.lower() in _NO_VALUE:
            return whole
        return whole[: -len(value)] + _MASK


def _ends_with(words: str, endings: Iterable[str]) -> bool:
    return any(f" {words}".endswith((f" {end}", " " + end.replace(" ", ""))) for end in endings)


def _is_schema(keys: Iterable[str], declared_type: object) -> bool:
    """A tool's definition describes a `password` parameter without holding one."""
    return not _SCHEMA_KEYS.isdisjoint(keys) and declared_type in _SCHEMA_TYPES


def _to_json(value: Any) -> str:
    # Half of a surrogate pair goes back to being an escape, since protobuf could not hold it.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _compile(pattern: str, **settings: Any) -> Any:
    options = re2.Options()
    options.log_errors = False
    for name, setting in settings.items():
        setattr(options, name, setting)
    return re2.compile(pattern.encode(), options)


def _user_pattern(pattern: str) -> Any:
    try:
        _compile(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise TracekitError(
            f"[masking] patterns: {pattern!r} cannot be used: {cause}. "
            "Write it in RE2's syntax, which has no look-around and no back-references."
        ) from None
    # Matching the marker first keeps a second pass from masking a part of it.
    return _compile(rf"\[masked\]|(?:{pattern})")
