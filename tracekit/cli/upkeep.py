"""Showing the outdated goldens, the gaps and the drafts that `coverage` found."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracekit.cli.output import say, say_table
from tracekit_replay.core.words import counted, listed
from tracekit_replay.upkeep.review import OutdatedCase, Review

if TYPE_CHECKING:
    from tracekit_replay.upkeep.drafts import Draft

MOST_GAPS = 20


def show_review(review: Review) -> None:
    say()
    for note in review.notes:
        say(note, fg="yellow")
    if review.outdated:
        _show_outdated(review.outdated)
    elif review.tools_from:
        say("No golden is outdated.")
    for kind in ("tool", "value", "table"):
        if gaps := [str(gap) for gap in review.untouched if gap.kind == kind]:
            say(f"No golden touches {counted(len(gaps), kind)}: {listed(gaps, MOST_GAPS)}")
    if review.drafts:
        _show_drafts(review.drafts)


def _show_outdated(cases: Sequence[OutdatedCase]) -> None:
    say(f"Outdated: {counted(len(cases), 'golden')}", fg="red")
    for case in cases:
        say(f"  {case.case_id}{'' if case.whole else ' (in some variants)'}: {listed(case.reasons)}")
        if case.retired_to:
            say(f"    {'moved to' if case.whole else 'taken out of'} {os.path.relpath(case.retired_to)}")
    if not cases[0].retired_to:
        say("Correct them, or retire them with `tracekit coverage --retire`.")


def _show_drafts(drafts: Sequence["Draft"]) -> None:
    say()
    rows = [[each.gap, each.status, each.reason or os.path.relpath(each.path or "")] for each in drafts]
    say_table(["gap", "draft", ""], rows, width=160)
    say("A draft holds whatever the agent did. If that is right, move its file into the goldens' folder.")
