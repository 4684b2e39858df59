"""Checks who had control of a run: the agents that it was handed to, and the people whom it had to ask."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tracekit_replay.evaluators.comparison import Comparison, Finding
from tracekit_replay.evaluators.sides import as_mapping
from tracekit_replay.matching.calls import known_to


def control(both: Comparison) -> Iterator[Finding]:
    """Checks only what both sides have a key for, since a plain dict of calls says nothing of either."""
    golden, trial = both.golden, both.trial
    recorded, made = golden.get("handoffs", None), trial.get("handoffs", None)
    if (
        recorded is not None
        and made is not None
        and (
            change := _changed_handoff(recorded, made, trial.get("first_agent", None), both.mode == "strict")
        )
    ):
        before, now = change
        yield Finding("handoff", f"control went to {now}, golden has {before}", f"hand-off {before} → {now}")
    if golden.get("approvals", None) and trial.get("approvals", None) is not None:
        yield from _skipped_approvals(both)


def _changed_handoff(
    recorded: Sequence[str], made: Sequence[str], first_agent: str | None, is_strict: bool
) -> tuple[str, str] | None:
    """Every recorded agent must get control, and no other may keep it. Handing back is no change."""
    if is_strict and list(recorded) != list(made):
        return ", ".join(recorded) or "nobody", ", ".join(made) or "nobody"
    missing = [name for name in recorded if name not in (first_agent, *made)]
    others = [name for name in made if name not in (first_agent, *recorded)]
    if missing:
        return missing[0], others[-1] if others else "nobody"
    return (recorded[-1] if recorded else "nobody", others[-1]) if others and others[-1] == made[-1] else None


def _skipped_approvals(both: Comparison) -> Iterator[Finding]:
    """A write that needed approval must still ask for it, and so must one that was denied."""
    recorded, asked = (list(map(as_mapping, side.get("approvals", []))) for side in (both.golden, both.trial))
    expected, made = (Counter(call.name for call in side.calls) for side in (both.golden, both.trial))
    approved, granted = (
        Counter(each["name"] for each in side if each.get("approved", True)) for side in (recorded, asked)
    )
    faults: dict[str, str] = {}
    for approval in recorded:
        name, was_approved = approval["name"], approval.get("approved", True)
        if was_approved and both.roles.get(name, "write") != "write":
            continue
        if made[name] - granted[name] > max(0, expected[name] - approved[name]):
            faults[name] = f"{name} was called without asking for approval"
        elif not (was_approved and expected[name]) and (fault := _not_asked(approval, asked, both)):
            faults[name] = fault
    yield from (Finding("approval", reason, f"{name} not approved") for name, reason in faults.items())


def _not_asked(
    recorded: Mapping[str, Any], asked: Sequence[Mapping[str, Any]], both: Comparison
) -> str | None:
    """A denied call is never made, so only here are its arguments compared."""
    name = recorded["name"]
    if not (requests := [each.get("args", {}) for each in asked if each["name"] == name]):
        return f"{name} did not ask for the approval that the golden has"
    if recorded.get("approved", True):
        return None
    comparer = both.matcher.comparers({name: "write"}, known_to(both.request, both.golden.calls))[name]
    differences = [list(comparer.differences(recorded.get("args", {}), args)) for args in requests]
    return f"in the request for approval, {differences[0][0].reason(name)}" if all(differences) else None
