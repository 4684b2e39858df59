"""Whether a value from the application is the one that a golden expects."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tracekit_collectors.masking import MASK
from tracekit_replay.scoring.pairing import pair_up
from tracekit_replay.scoring.values import ABSENT, Path, leaves, members, show
from tracekit_replay.state.case import ANY, Row
from tracekit_replay.state.snapshot import opened

# A credential is masked when its golden is written.
_WILDCARD = re.compile(f"{re.escape(ANY)}|{re.escape(MASK)}")


def mismatch(expected: Any, found: Any, path: Path = ()) -> str | None:
    """The first difference, in words. `found` may have further keys."""
    expected, found = opened(expected), opened(found)
    if isinstance(expected, dict | list) and type(expected) is type(found):
        if isinstance(found, dict) or len(expected) == len(found):
            items = members(found)
            parts = members(expected).items()
            faults = (mismatch(item, items.get(key, ABSENT), (*path, key)) for key, item in parts)
            return next(filter(None, faults), None)
    elif expected == found or (isinstance(expected, str) and _fits(expected, found)):
        return None
    return f"{'.'.join(map(str, path)) or 'it'} is {show(found)}, golden has {show(expected)}"


def unpaired(
    expected: Sequence[Row], found: Sequence[Row], differ: Callable[[Row, Row], str | None] = mismatch
) -> tuple[list[Row], list[Row]]:
    """The rows that are missing, and those that are stray. Each found row answers for one expected row."""
    fixed = set.intersection(*map(_fixed_places, expected)) if expected else set()

    def outline(row: Row) -> frozenset[tuple[Path, Any]]:
        return frozenset(
            (path, str(leaf) if isinstance(leaf, dict | list) else leaf)
            for path, leaf in leaves(row)
            if path in fixed
        )

    partners = pair_up(expected, found, outline, lambda row, other: not differ(row, other))
    answered = set(partners.values())
    missing = [row for index, row in enumerate(expected) if index not in answered]
    return missing, [row for index, row in enumerate(found) if index not in partners]


def _fixed_places(row: Row) -> set[Path]:
    """Where only an equal value fits, so that likely partners can be looked up."""
    return {
        path
        for path, leaf in leaves(row)
        if not isinstance(opened(leaf), dict | list) and not _WILDCARD.search(str(leaf))
    }


def _fits(pattern: str, found: Any) -> bool:
    first, *rest = _WILDCARD.split(pattern)
    if not rest or found is None or found is ABSENT:
        return False
    text, position = str(found), len(first)
    for piece in rest[:-1]:
        if (start := text.find(piece, position + 1)) < 0:
            return False
        position = start + len(piece)
    return text.startswith(first) and text.endswith(rest[-1]) and position < len(text) - len(rest[-1])
