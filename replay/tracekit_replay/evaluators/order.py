"""Finds the golden's writes in an order that may leave another state behind."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tracekit_replay.evaluators.comparison import Comparison, Finding
from tracekit_replay.evaluators.sides import Call
from tracekit_replay.matching.text.free_text import runs_a_program
from tracekit_replay.matching.tools import holds_a_setting, object_of, overwrites
from tracekit_replay.matching.values import canonical, show


class _Write(NamedTuple):
    """One of the golden's writes that the trial made too. They sort in the golden's order."""

    expected: int
    made: int
    call: Call


def misordered_writes(both: Comparison) -> Iterator[Finding]:
    writes = sorted(
        _Write(expected, made, both.golden.calls[expected])
        for expected, made, differences in both.pairs
        if expected is not None and made is not None and not differences
        if both.roles[both.golden.calls[expected].name] == "write"
    )
    if all(earlier.made < later.made for earlier, later in pairwise(writes)):
        return
    yield from _overwritten(writes, both)
    programs = [write for write in writes if runs_a_program(write.call.args)]
    swaps = (
        (earlier, later)
        for sequence in (programs, *_on_one_record(writes))
        for earlier, later in pairwise(sequence)
        if later.made < earlier.made and (sequence is programs or earlier.call.name != later.call.name)
    )
    if swap := next(swaps, None):
        first, second = (write.call for write in swap)
        reason = (
            f"{second.name} {show(second.args)} came before {first.name} {show(first.args)}, "
            "and in the golden after it"
        )
        yield Finding("overwrite", reason, f"{second.name} before {first.name}", swap[1].made + 1)


def _on_one_record(writes: Sequence[_Write]) -> Iterator[list[_Write]]:
    """Groups writes such as `stop_service` and `start_service` that have all the arguments of one of them."""
    having = defaultdict[Hashable, set[int]](set)
    records = set()
    for place, (_, _, call) in enumerate(writes):
        if (kind := object_of(call.name)) and isinstance(call.args, dict) and call.args:
            record = frozenset((kind, key, canonical(value)) for key, value in call.args.items())
            records.add(record)
            for argument in record:
                having[argument].add(place)
    groups = (set.intersection(*sorted(map(having.__getitem__, record), key=len)) for record in records)
    return ([writes[place] for place in group] for group in sorted(map(sorted, groups)))


def _overwritten(writes: Sequence[_Write], both: Comparison) -> Iterator[Finding]:
    """Finds writes that set one field of one record, so that the last one wins."""
    by_tool = defaultdict[str, list[_Write]](list)
    for write in writes:
        if overwrites(write.call.name):
            by_tool[write.call.name].append(write)
    for tool, own in by_tool.items():
        made = sorted(write.made for write in own)
        golden = _last_values([write.call for write in own])
        trial = _last_values([both.trial.calls[index] for index in made])
        for place in golden.keys() & trial.keys():
            for difference in both.comparers[tool].differences(golden[place], trial[place], place[:1]):
                reason = f"{difference.reason(tool)} (in the last of the calls that set it)"
                yield Finding("overwrite", reason, difference.step(tool), made[-1] + 1)


def _last_values(made: Sequence[Call]) -> dict[tuple[str, Hashable], Any]:
    """Gives the last value of each argument that can be a setting, by the other arguments of its call."""
    return {
        (key, canonical({**call.args, key: None})): value
        for call in made
        if isinstance(call.args, dict)
        for key, value in call.args.items()
        if holds_a_setting(key)
    }
