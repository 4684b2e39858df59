"""The tables of examples in docs/matching.md and docs/statistics.md say what the code does."""

import json
import re

import pytest

from tests.support import REPOSITORY
from tracekit import score
from tracekit_replay.gate import Tally
from tracekit_replay.gate.dead_cases import FALSE_ALARMS
from tracekit_replay.gate.exact import streak_p
from tracekit_replay.matching.policy import ToolPolicy


def rows(page, header):
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    [table] = re.findall(rf"^\| {re.escape(header)} \|\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()]


@pytest.mark.parametrize(("tool", "role"), rows("matching.md", "Tool | Is taken to"))
def test_a_name_reads_or_writes(tool, role):
    assert ("read" if ToolPolicy().reads(tool) else "write") == role


@pytest.mark.parametrize("row", rows("matching.md", "Tool | Golden | Trial | Result"), ids=" ".join)
def test_arguments_pass_or_fail(row):
    tool, *sides, result = row
    golden, trial = ({"tool_calls": [{"name": tool, "args": json.loads(args)}]} for args in sides)
    assert ("passes" if score(golden, trial) else "fails") == result


@pytest.mark.parametrize("row", rows("matching.md", "Golden | Trial | Result | Because"), ids=" ".join)
def test_answers_pass_or_fail(row):
    *answers, result, _ = row
    golden, trial = ({"tool_calls": [], "output_text": answer} for answer in answers)
    assert ("passes" if score(golden, trial) else "fails") == result


@pytest.mark.parametrize("row", rows("statistics.md", "The case's baseline | Cases | Failures in a row"))
def test_a_streak_is_the_shortest_that_is_significant(row):
    passes, trials, cases, streak = map(int, re.findall(r"\d+", " ".join(row)))
    baseline = Tally(passes, trials)
    assert streak_p(baseline, streak) <= FALSE_ALARMS / cases < streak_p(baseline, streak - 1)
