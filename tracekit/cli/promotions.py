"""Showing what promotion did."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tracekit.cli.output import say
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit_replay.goldens.personal import Replacement
    from tracekit_replay.goldens.promotion import Promotion

_COLOURS = {"unchanged": None, "refused": "red"}
_MOST_REPLACEMENTS = 20


def show_promotions(promotions: Sequence["Promotion"]) -> None:
    for promotion in promotions:
        subject = f"{promotion.case_id}  (trace {promotion.trace_id[:12]})"
        if promotion.action == "refused":
            subject = f"trace {promotion.trace_id}: {promotion.reason}"
        say(f"{promotion.action:<10}{subject}", fg=_COLOURS.get(promotion.action, "green"))
        show_replacements(promotion.replacements)
        if promotion.warning:
            say(f"{'':10}{promotion.warning}", fg="yellow")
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
