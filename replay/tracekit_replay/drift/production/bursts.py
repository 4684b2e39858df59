"""One customer who sends far more than usual changes the mix of a day's traces, but not the agent."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median

from tracekit_replay.drift.production.counts import COMMON_SHARE, LEAST_SIGHTINGS, Counts, Topic

TIMES_THE_USUAL = 3


@dataclass(frozen=True)
class Burst:
    """The traces of one period that share a value of `subject`, which is an argument, or '' for the input."""

    service: str
    period: int
    subject: str
    value_hash: str
    traces: int

    @property
    def name(self) -> str:
        """As counts.sql knows it."""
        return f"{self.service} {self.period} {self.subject} {self.value_hash}"


def find_bursts(topics: Mapping[Topic, Counts], volumes: Mapping[str, Mapping[int, int]]) -> list[Burst]:
    """`volumes` counts each service's traces by period.

    A value of an enumerated argument is the agent's choice, so its rise is never a burst.
    """
    return [
        burst
        for topic, counts in topics.items()
        if topic.measure == "source" and topic._replace(measure="argument") not in topics
        for burst in _bursts(topic, counts, volumes[topic.service])
    ]


def _bursts(topic: Topic, counts: Counts, volume: Mapping[int, int]) -> Iterator[Burst]:
    surges = [
        Burst(topic.service, period, topic.subject, value_hash, traces)
        for value_hash, seen in counts.values.items()
        for period, traces in seen.items()
        if _is_surge(counts.totals, seen, period)
    ]
    rest = Counter(volume)
    for surge in surges:
        rest[surge.period] -= surge.traces
    for surge in surges:
        # A burst comes on top of the usual traffic. An id that the agent makes up takes its place.
        others = [total for period, total in volume.items() if period != surge.period]
        if rest[surge.period] >= max(min(others) / 2, median(others) / 4):
            yield surge


def _is_surge(totals: Mapping[int, int], seen: Mapping[int, int], period: int) -> bool:
    """A customer who is always large is none, and neither is one who grew with the rest."""
    others = totals[period] - seen[period]
    if len(totals) < 2 or seen[period] <= TIMES_THE_USUAL * max(LEAST_SIGHTINGS, COMMON_SHARE * others):
        return False
    usual_share = median(seen.get(each, 0) / total for each, total in totals.items() if each != period)
    return seen[period] * (1 - usual_share) > TIMES_THE_USUAL * usual_share * others
