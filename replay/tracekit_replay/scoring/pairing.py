"""One-to-one matching, where "matches" need not be transitive: 1 is near 2, and 2 near 3."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any

# Up to here every item is tried against every other. Beyond it only the likeliest are, to stay linear.
MOST_CANDIDATES = 24


def pair_up(
    golden: Sequence[Any],
    given: Sequence[Any],
    key: Callable[[Any], Hashable],
    fits: Callable[[Any, Any], bool],
) -> dict[int, int]:
    """As many matches as can be found, as {index in given: index in golden}. Equal keys are tried first."""
    pairing = _Pairing(golden, given, fits)
    by_key = defaultdict[Hashable, deque[int]](deque)
    for place, item in enumerate(golden):
        by_key[key(item)].append(place)
    waiting = []
    for index, item in enumerate(given):
        places = by_key[key(item)]
        if places and pairing.fits(places[0], index):
            pairing.seat({places.popleft(): index})
        else:
            waiting.append(index)
    for index in waiting:
        pairing.find_place(index)
    return {index: place for place, index in pairing.owners.items()}


class _Pairing:
    def __init__(self, golden: Sequence[Any], given: Sequence[Any], fits: Callable[[Any, Any], bool]) -> None:
        self._golden, self._given = golden, given
        self._free = dict.fromkeys(range(len(golden)))
        self.fits = cache(lambda place, index: fits(golden[place], given[index]))
        self.owners: dict[int, int] = {}

    def seat(self, moves: dict[int, int]) -> None:
        self.owners.update(moves)
        for place in moves:
            self._free.pop(place, None)

    def find_place(self, newcomer: int) -> None:
        """Gives the newcomer a free place, moving others along if it must (an augmenting path)."""
        queue = deque[tuple[int, dict[int, int]]]([(newcomer, {})])
        tried: set[int] = set()
        while queue and self._free and len(tried) <= MOST_CANDIDATES:
            index, moves = queue.popleft()
            for place in self._candidates(index):
                if place in tried or not self.fits(place, index):
                    continue
                if place in self._free:
                    return self.seat({**moves, place: index})
                tried.add(place)
                queue.append((self.owners[place], {**moves, place: index}))
        return None

    def _candidates(self, index: int) -> list[int]:
        if len(self._golden) <= MOST_CANDIDATES:
            return [*self._free, *self.owners]
        rarest_first = sorted(
            (self._places_by_word.get(word, []) for word in _words(self._given[index])), key=len
        )
        alike = (place for place in chain.from_iterable(rarest_first) if place in self._free)
        return [*islice(alike, MOST_CANDIDATES // 2), *islice(self._free, MOST_CANDIDATES // 2)]

    @cached_property
    def _places_by_word(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, item in enumerate(self._golden):
            for word in _words(item):
                places[word].append(place)
        return places


def _words(item: Any) -> dict[str, None]:
    return dict.fromkeys(re.findall(r"\w+", str(item).lower()))
