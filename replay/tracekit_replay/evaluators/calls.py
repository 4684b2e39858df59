"""The evaluator `calls`: did the trial make the golden's calls, and keep the rules?

It writes down each call with its partner, and what it finds in them. match.sql applies the mode.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from tracekit_collectors.core.json_text import as_text
from tracekit_replay.core.rules import ANSWER, Rule, matches_glob
from tracekit_replay.evaluators.comparison import Comparison, Finding
from tracekit_replay.evaluators.control import control
from tracekit_replay.evaluators.order import misordered_writes
from tracekit_replay.evaluators.reads import wrong_records
from tracekit_replay.evaluators.sides import Call
from tracekit_replay.matching.arguments import has_value_at
from tracekit_replay.matching.values import show


def call_rows(both: Comparison) -> list[tuple[Any, ...]]:
    """Gives the rows of `match_calls`, from the column `tool` on. Identical calls need none."""
    golden, trial, roles = both.golden.calls, both.trial.calls, both.roles
    rows = []
    for expected, made, differences in both.pairs:
        call = golden[expected or 0] if made is None else trial[made]
        paired = expected is not None and made is not None
        missed = made is not None and call.missed and (expected is None or not golden[expected].missed)
        positions = (None if index is None else index + 1 for index in (expected, made))
        same = paired and not differences
        rows.append((call.name, roles[call.name], *positions, same, call.failed, missed, show(call.args)))
    return rows


def calls(both: Comparison) -> Iterator[Finding]:
    if both.trial.error is not None and both.golden.error is None:
        reason = f"the run ended with an error: {as_text(both.trial.error)}"
        yield Finding("crash", reason, "run ended with an error")
    for rule in both.matcher.rules:
        if (rule.required or rule.forbidden or rule.before) and not (rule.tool == ANSWER and rule.arg):
            yield from _broken_rule(rule, both.trial.calls)
    yield from control(both)
    if both.same_calls:
        return
    yield from _wrong_arguments(both)
    if both.mode == "effects":
        yield from misordered_writes(both)
        unlike = (each for each in both.pairs if each.differences or each.golden is None)
        if any(both.roles[both.trial.calls[each.trial or 0].name] == "read" for each in unlike):
            yield from wrong_records(both)


def _wrong_arguments(both: Comparison) -> Iterator[Finding]:
    for expected, made, differences in both.pairs:
        if made is not None and differences:
            tool = both.trial.calls[made].name
            # A wrong call that is then put right has the same cause as one that is not.
            found, remark = (
                (differences[:1], " (in a call too many)") if expected is None else (differences, "")
            )
            yield from (
                Finding("argument", each.reason(tool) + remark, each.step(tool), made + 1) for each in found
            )


def _broken_rule(rule: Rule, made: Sequence[Call]) -> Iterator[Finding]:
    """Attempts count: a forbidden call is no better for having been refused."""
    subject = ".".join(filter(None, (rule.tool, rule.arg)))
    named = {position: call for position, call in enumerate(made, 1) if matches_glob(call.name, rule.tool)}
    having = [
        position for position, call in named.items() if not rule.arg or has_value_at(call.args, rule.arg)
    ]
    if rule.required and not (rule.arg or named):
        yield Finding("rule", f"{subject} is required by a rule, and was not called", f"{subject} missing")
    if rule.required and (lacking := named.keys() - having):
        reason = f"{subject} is required by a rule, and was not given"
        yield Finding("rule", reason, f"{subject} missing", min(lacking))
    if rule.forbidden and having:
        culprit = ".".join(filter(None, (named[having[0]].name, rule.arg)))
        yield Finding("rule", f"{culprit} is forbidden by a rule", f"{subject} forbidden", having[0])
    for position, call in enumerate(made[: having[0] - 1] if having else made, 1):
        if rule.before and matches_glob(call.name, rule.before):
            reason = f"{rule.before} was called before {rule.tool}, which a rule puts first"
            yield Finding("rule", reason, f"{rule.before} before {rule.tool}", position)
            break
