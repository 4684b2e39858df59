"""Showing what promotion did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tracekit.cli.output import say
from tracekit.text import one_line
from tracekit_replay.core.words import listed

if TYPE_CHECKING:
    from tracekit_replay.goldens.personal import Replacement
    from tracekit_replay.goldens.promotion import Promotion

_MOST_REPLACEMENTS = 20


def show_promotions(promotions: Sequence["Promotion"]) -> None:
    refused = defaultdict(list)
    for promotion in promotions:
        if promotion.action == "refused":
            refused[promotion.reason].append(promotion.trace_id)
            continue
        subject = f"{promotion.case_id}  (trace {promotion.trace_id[:12]})"
        say(f"{promotion.action:<10}{subject}", fg=None if promotion.action == "unchanged" else "green")
        show_replacements(promotion.replacements)
        if promotion.warning:
            say(f"{'':10}{promotion.warning}", fg="yellow")
    for reason, ids in refused.items():
        traces = f"trace {ids[0]}" if len(ids) == 1 else f"traces {listed([each[:12] for each in ids], 3)}"
        say(f"{'refused':<10}{traces}: {reason}", fg="red")
    counts = Counter(promotion.action for promotion in promotions)
    folder = next((f" Goldens are in {each.path.parent}." for each in promotions if each.path), "")
    if counts:
        say(", ".join(f"{count} {action}" for action, count in counts.items()) + f".{folder}")
    if counts["variant"]:
        say("A variant keeps the earlier behaviour right too. `tracekit promote TRACE --replace` drops it.")


def show_diff(diff: str) -> None:
    for line in diff.split("\n") if diff else ():
        say(line, fg={"+": "green", "-": "red"}.get(line[:1]))


def show_replacements(replacements: Sequence["Replacement"]) -> None:
    for each in replacements[:_MOST_REPLACEMENTS]:
        say(f"{'':10}replaced {each.kind} {one_line(each.original)} → {each.stand_in}")
    if len(replacements) > _MOST_REPLACEMENTS:
        say(f"{'':10}… and {len(replacements) - _MOST_REPLACEMENTS} more, which --json lists")


def promotion_json(promotion: "Promotion") -> dict[str, Any]:
    return {**vars(promotion), "golden": promotion.golden and promotion.golden.document()}
