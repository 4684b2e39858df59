from collections import defaultdict
from functools import cache

import pytest

from tests.support.scenarios import CASES
from tracekit_replay.scoring import score_all

# Wrong verdicts that rules cannot mend. They are strict, so that the list stays true.
BEYOND_THE_RULES = {
    "upgrade-bad-3": "opposites of which the golden has both",
    "tier-bad-2": "a name in another language may be a translation",
    "leave-bad-1": "two figures trade labels, and the golden tells only one",
    "trivia-bad-2": "a name in another language may be a translation",
    "locked-out-bad-0": "nothing marks the words as the name of a team",
    "refund-good-2": "dollars and cents in words",
    "deploy-bad-3": "a wrong figure beside the right one",
    "people-bad-2": "a name is added, and none is lost",
    "note-bad-1": "one verb for another",
    "reason-good-2": "free text with no word in common",
    "reason-bad-0": "free text of everyday words alone",
    "hotel-bad-6": "a deflection worded as a statement",
    "hours-bad-2": "opposites of which the golden has both",
    "exchange-good-1": "a figure of the request gives way to another",
}


@cache
def results():
    by_settings = defaultdict(list)
    for name, golden, trial, matching, _ in CASES:
        by_settings[tuple(map(str, matching.items()))].append((name, (golden, trial), matching))
    scored = {}
    for cases in by_settings.values():
        names, pairs, settings = zip(*cases, strict=True)
        scored.update(zip(names, score_all(pairs, **settings[0]), strict=True))
    return scored


def marked(name, passes):
    why = BEYOND_THE_RULES.get(name)
    return pytest.param(name, passes, marks=[pytest.mark.xfail(reason=why, strict=True)] if why else [])


@pytest.mark.parametrize(("name", "passes"), [marked(name, passes) for name, *_, passes in CASES])
def test_scenario(name, passes):
    assert results()[name].passed is passes, results()[name].reasons
