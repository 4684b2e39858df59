"""One-to-one matching, where "matches" need not be transitive: 1 is near 2, and 2 near 3."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any


def pair_up(
    golden: Sequence[Any],
    given: Sequence[Any],
    *,
    exact: Callable[[Any], Hashable],
    rough: Callable[[Any], Hashable],
    fits: Callable[[Any, Any], bool],
) -> dict[int, int]:
    """A largest matching, as {index in given: index in golden}.

    Items with equal `exact` keys match, and items with different `rough` keys cannot.
    """
    equal = _indexes_by(exact, golden)
    owners = {waiting.popleft(): index for index, item in enumerate(given) if (waiting := equal[exact(item)])}
    if len(owners) < min(len(golden), len(given)):
        similar = _indexes_by(rough, golden)
        candidates = [similar[rough(item)] for item in given]
        fit = cache(lambda place, index: fits(golden[place], given[index]))
        for index in sorted(set(range(len(given))) - set(owners.values())):
            _find_place(index, candidates, owners, fit)
    return {index: place for place, index in owners.items()}


def _indexes_by(key: Callable[[Any], Hashable], items: Sequence[Any]) -> dict[Hashable, deque[int]]:
    indexes = defaultdict[Hashable, deque[int]](deque)
    for index, item in enumerate(items):
        indexes[key(item)].append(index)
    return indexes


def _find_place(
    newcomer: int, candidates: list[deque[int]], owners: dict[int, int], fit: Callable[[int, int], bool]
) -> None:
    """Gives the newcomer a free place, moving others along if it must (an augmenting path)."""
    free = [place for place in candidates[newcomer] if place not in owners]
    queue = deque[tuple[int, dict[int, int]]]([(newcomer, {})] if free else [])
    tried: set[int] = set()
    while queue:
        index, moves = queue.popleft()
        if (place := next((place for place in free if fit(place, index)), None)) is not None:
            owners.update({**moves, place: index})
            return
        for place in candidates[index]:
            if place in owners and place not in tried and fit(place, index):
                tried.add(place)
                queue.append((owners[place], {**moves, place: index}))
