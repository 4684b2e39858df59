import json
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from tracekit.recorder.restoring import RecordedError, declared_type, rebuild_error, restore
from tracekit.recorder.values import to_data, to_json


class Plan(Enum):
    FREE = "free"


class Customer(BaseModel):
    name: str = Field(alias="fullName")
    since: date
    plan: Plan


@dataclass
class Invoice:
    total: Decimal
    customer: Customer


class Point(NamedTuple):
    x: int
    y: int


class Legacy:
    def __init__(self, code):
        self.code, self._connection = code, object()

    def __eq__(self, other):
        return isinstance(other, Legacy) and other.code == self.code


class QuotaError(Exception):
    def __init__(self, used, limit):
        super().__init__(f"{used} of {limit}")


ZOE = Customer(fullName="Zoë", since=date(2024, 1, 2), plan=Plan.FREE)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(JSON_VALUES)
def test_json_data_is_unchanged(value):
    assert to_data(value) == value


@given(JSON_VALUES)
def test_a_result_that_fits_no_declared_type_is_handed_back_as_recorded(value):
    assert restore(value, Customer) == value


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (Customer, ZOE),
        (list[Customer] | None, [ZOE]),
        (Customer | None, None),
        (Invoice, Invoice(Decimal("1.10"), ZOE)),
        (Point, Point(1, 2)),
        (tuple[str, int], ("a", 1)),
        (set[int], {3, 1}),
        (dict[int, datetime], {1: datetime(2024, 1, 2, 3, 4)}),
        (bytes, b"raw"),
        (str, '{"looks": "like JSON"}'),
        (str | dict, "5"),
        (float, 3),
        (dict, {"more": 1}),
        (Legacy, Legacy("A")),
        (list[Legacy], [Legacy("A")]),
    ],
)
def test_a_result_comes_back_as_its_declared_type(declared, value):
    restored = restore(to_data(value), declared)
    assert (restored, type(restored)) == (value, type(value))


@pytest.mark.parametrize(
    ("declared", "recorded", "value"),
    [
        (str, {"a": "é"}, '{"a": "é"}'),
        (str, 5, "5"),
        (dict, '{"a": 1}', {"a": 1}),
        (dict, "{'a': None}", {"a": None}),
    ],
)
def test_a_result_that_a_framework_recorded_as_text_or_parsed_comes_back(declared, recorded, value):
    assert restore(recorded, declared) == value


def test_the_return_type_is_found_though_a_parameters_is_not():
    def lookup(connection: "OnlyForTyping") -> "list[Customer]": ...  # noqa: F821

    assert declared_type(lookup) == list[Customer]


def test_what_json_cannot_hold_is_described_and_left_untouched():
    class Hostile:
        def __str__(self):
            raise RuntimeError

    cycle, numbers, deep = [], iter([1, 2]), []
    cycle.append(cycle)
    for _ in range(5000):
        deep = [deep]
    value = [cycle, numbers, Hostile(), {(1, 2): 1 << 70}, float("nan"), numpy.arange(2), lambda: None]
    assert to_data(value) == [
        ["<list>"],
        "<list_iterator>",
        "<Hostile>",
        {"[1,2]": 1 << 70},
        None,
        [0, 1],
        "<function>",
    ]
    assert list(numbers) == [1, 2]
    assert "<list>" in json.dumps(json.loads(to_json(deep)))


@pytest.mark.parametrize(
    ("recorded", "kind", "text"),
    [
        ("KeyError: 'C-1'", KeyError, "'C-1'"),
        ("ValueError('no such: thing')", ValueError, "no such: thing"),
        ("builtins.TimeoutError", TimeoutError, ""),
        ("QuotaError: 5 of 4", QuotaError, "5 of 4"),
        ("NoSuchError: oops", RecordedError, "NoSuchError: oops"),
        ("SystemExit: 1", RecordedError, "SystemExit: 1"),
        ("the database is down", RecordedError, "the database is down"),
    ],
)
def test_an_error_comes_back_as_its_type(recorded, kind, text):
    error = rebuild_error(recorded)
    assert isinstance(error, kind)
    assert str(error) == text
