"""Masking that follows the structure of OTLP and of JSON, so that both stay valid."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from tracekit_collectors.core.signals import Signal, read_request
from tracekit_collectors.masking.names import LONGEST_NAME, Names, Secrecy
from tracekit_collectors.masking.prose import MASK, Prose
from tracekit_collectors.masking.queries import Query, secret_queries
from tracekit_collectors.masking.tables import columns_of, header_of, replace_cells, text_tables

_LABELS = ("name", "key", "field", "label", "selector", "element")
_VALUES = ("value", "Value", "ParameterValue", "text")
_AFTER_A_LABEL = re.compile(r"(?: (?:textbox|field|input))?['\"\]]*$")
_SHORT = 5_000
_LONGEST_REMEMBERED = 100_000
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_SCHEMA_KEYWORDS = ("$ref", "anyOf", "oneOf", "allOf")


class Masker:
    """Beside credentials, masks each match of `patterns`, and whatever stands under one of `keys`."""

    def __init__(self, patterns: Sequence[str] = (), keys: Sequence[str] = ()) -> None:
        self._arguments = patterns, keys
        self._names = Names(keys)
        self._prose = Prose(self._names, patterns)
        # Each model call of a long run repeats the messages before it.
        self._remembered = lru_cache(maxsize=128)(self._plain_text)
        self._remembered_short = lru_cache(maxsize=2048)(self._any_text)

    def payload(self, payload: bytes, signal: Signal = "traces") -> bytes:
        """An OTLP request in protobuf. Nearly all hold no credential, and cost one pass over their bytes."""
        if not self._prose.may_hold_secret(payload):
            return payload
        request = read_request(payload, signal)
        request.DiscardUnknownFields()
        if any(secret_queries(payload, self._names)):
            self._mask_selected_rows(list(_records(request)))
        self._mask_fields(request)
        return request.SerializeToString()

    def text(self, text: str) -> str:
        """Text that is JSON stays JSON."""
        return str(self.value(text))

    def value(self, value: Any) -> Any:
        """A masked copy of a JSON-like value."""
        masked = self._value(value)
        for query in set(secret_queries(repr(value).encode(errors="replace"), self._names)):
            masked = query.mask(masked)
        return masked

    def __reduce__(self) -> tuple[Any, ...]:
        return Masker, self._arguments

    def _text(self, text: str) -> str:
        return self._remembered_short(text) if len(text) <= _SHORT else self._any_text(text)

    def _any_text(self, text: str) -> str:
        raw = text.encode(errors="surrogatepass")
        if not self._prose.may_hold_secret(raw):
            return text
        if text.lstrip().startswith(("{", "[", '"')):
            try:
                parsed = json.loads(text)
                masked = self._value(parsed)
                return text if masked == parsed else _to_json(masked)
            except (ValueError, RecursionError):
                pass
        return self._remembered(raw) if len(raw) <= _LONGEST_REMEMBERED else self._plain_text(raw)

    def _value(
        self, value: Any, secrecy: Secrecy = Secrecy.NONE, parent: Mapping[Any, Any] | None = None
    ) -> Any:
        """`parent` is the object that the value is a member of."""
        if isinstance(value, str):
            return MASK if secrecy.hides(value) else self._text(value)
        if isinstance(value, dict):
            return {
                self._value(key): self._value(item, self._secrecy_of(str(key), value, secrecy), value)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return self._items(value, secrecy, parent or {})
        if isinstance(value, int | float) and not isinstance(value, bool):
            return MASK if secrecy >= Secrecy.UNLESS_RESOURCE or self._prose.matches_pattern(value) else value
        return value

    def _plain_text(self, raw: bytes) -> str:
        masked = self._prose.mask(raw).decode(errors="surrogatepass")
        return self._mask_columns(masked) if self._prose.may_name_column(raw) else masked

    def _items(self, items: Sequence[Any], secrecy: Secrecy, parent: Mapping[Any, Any]) -> list[Any]:
        masked = [self._value(item, secrecy) for item in items]
        for position, (before, item) in enumerate(pairwise(items), 1):
            if self._is_value_of(before, item, is_pair=len(items) == 2):
                masked[position] = MASK
        if items and isinstance(items[0], list | tuple):
            for row, columns in zip(masked, columns_of(items, header_of(parent)), strict=False):
                for position, hidden in enumerate(map(self._names.secrecy, columns)):
                    row[position] = self._value(row[position], hidden) if hidden else row[position]
        return masked

    def _is_value_of(self, name: Any, text: Any, is_pair: bool) -> bool:
        """Whether a list holds a secret after its name: ["--password", "…"], or ["x-api-key", "…"]."""
        if not isinstance(name, str) or not isinstance(text, str) or " " in name:
            return False
        if name.startswith("-"):
            return not re.match(r"-+[A-Za-z][a-z-]*(?:=|$)", text) and self._names.secrecy(name).hides(text)
        return is_pair and self._is_beside_its_name(name, text)

    def _is_beside_its_name(self, name: str, text: str) -> bool:
        """What merely follows "password" may as well be the next name in a list."""
        return self._names.secrecy(name).hides(text) and Secrecy.IF_MIXED.hides(text)

    def _mask_columns(self, text: str) -> str:
        cells = []
        for rows, pairs in text_tables(text):
            cells += [
                each for row in rows for each in row if self._names.secrecy(each.column).hides(each.of(text))
            ]
            cells += [each for each in pairs if self._is_beside_its_name(each.column, each.of(text))]
        return replace_cells(text, cells, MASK)

    def _secrecy_of(self, key: str, members: Mapping[Any, Any], outer: Secrecy) -> Secrecy:
        """Of one member of an object, which itself stands under a name with the secrecy `outer`."""
        if outer is Secrecy.ALWAYS and not _is_schema(members):
            return outer
        if key == "pass" and "user" in members:
            return Secrecy.ALWAYS
        # Headers, environments and forms are often listed as {"name": "DB_PASSWORD", "value": "…"}.
        beside = members.items() if key in _VALUES else ()
        labels = (label for name, label in beside if str(name).lower().endswith(_LABELS))
        names = (_AFTER_A_LABEL.sub("", label[-LONGEST_NAME:]) for label in labels if isinstance(label, str))
        own = max(map(self._names.secrecy, (key, *names)))
        if outer is Secrecy.UNLESS_RESOURCE and not _is_schema(members):
            return own if key.lower().endswith(("name", "id", "mode")) else max(own, outer)
        return max(own, outer) if key in (*_VALUES, "key") and outer < Secrecy.ALWAYS else own

    def _mask_selected_rows(self, records: list[Any]) -> None:
        """A query counts throughout its trace, since the rows are repeated in the messages that follow."""
        queries = defaultdict[bytes, set[Query]](set)
        for record in records:
            queries[record.trace_id].update(secret_queries(record.SerializeToString(), self._names))
        for record in records:
            for query in queries[record.trace_id]:
                _mask_rows(record, query)

    def _mask_fields(self, message: Message) -> None:
        for field, content in message.ListFields():
            if isinstance(content, str):
                setattr(message, field.name, self._text(content))
            elif isinstance(content, AnyValue):
                self._mask_any(content, Secrecy.NONE)
            elif field.message_type:
                for child in [content] if isinstance(content, Message) else content:
                    if not self._prose.may_hold_secret(child.SerializeToString()):
                        continue
                    if isinstance(child, KeyValue):
                        self._mask_pair(child, self._names.secrecy(child.key))
                    else:
                        self._mask_fields(child)

    def _mask_pair(self, pair: KeyValue, secrecy: Secrecy) -> None:
        self._mask_any(pair.value, secrecy)
        pair.key = self._text(pair.key)

    def _mask_any(self, value: AnyValue, secrecy: Secrecy) -> None:
        match value.WhichOneof("value"):
            case "string_value":
                value.string_value = self._value(value.string_value, secrecy)
            case "int_value" | "double_value" if secrecy >= Secrecy.UNLESS_RESOURCE:
                value.string_value = MASK
            case "bytes_value":
                text = self._value(value.bytes_value.decode("latin-1"), secrecy)
                value.bytes_value = text.encode("latin-1", "backslashreplace")
            case "array_value":
                items = value.array_value.values
                for before, item in pairwise(items):
                    if self._is_value_of(before.string_value, item.string_value, is_pair=len(items) == 2):
                        item.string_value = MASK
                for item in items:
                    self._mask_any(item, secrecy)
            case "kvlist_value":
                pairs = value.kvlist_value.values
                members = {pair.key: pair.value.string_value for pair in pairs}
                for pair in pairs:
                    self._mask_pair(pair, self._secrecy_of(pair.key, members, secrecy))


def _children(message: Message) -> Iterator[Message]:
    for field, content in message.ListFields():
        if field.message_type:
            yield from [content] if isinstance(content, Message) else content


def _records(message: Message) -> Iterator[Message]:
    """The spans or log records of a request."""
    for child in _children(message):
        yield from [child] if hasattr(child, "trace_id") else _records(child)


def _mask_rows(message: Message, query: Query, key: str = "") -> None:
    if isinstance(message, AnyValue) and message.HasField("string_value"):
        message.string_value = query.mask(message.string_value, key)
    elif isinstance(message, AnyValue) and message.HasField("array_value"):
        cells = message.array_value.values
        texts = [cell.string_value if not cell.HasField("array_value") else [] for cell in cells]
        for cell, masked in zip(cells, query.mask(texts, key), strict=True):
            if masked:
                cell.string_value = masked
            else:
                _mask_rows(cell, query)
    else:
        for child in _children(message):
            _mask_rows(child, query, getattr(message, "key", key))


def _is_schema(members: Mapping[Any, Any]) -> bool:
    """A tool's definition describes a `password` parameter without holding one."""
    if "value" in members:
        return False
    return str(members.get("type")).lower() in _SCHEMA_TYPES or any(
        key in members for key in _SCHEMA_KEYWORDS
    )


def _to_json(value: Any) -> str:
    # Half of a surrogate pair goes back to being an escape, since protobuf could not hold it.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
