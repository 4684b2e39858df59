"""False alarms, misses and agent calls, from simulated nights that go through the product's own gate.

In the even suite every case passes 93% of its trials. In the uneven one, four in five pass 99% and
the rest 69%.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.measure import Figure, best_of, cpu_seconds, main
from tracekit_replay.gate import Decision, Tally, baseline_trials, make_gate

Agent = Mapping[str, float]
"""The true pass rate of each case."""
Tallies = dict[str, Tally]

USUAL_RATE = 0.93
QUIET_NIGHTS = 30
NIGHTS_TO_NOTICE = 7


@dataclass(frozen=True)
class Night:
    decision: Decision
    tallies: Tallies

    @property
    def alarmed(self) -> bool:
        return self.decision.verdict != "pass"

    @property
    def calls(self) -> int:
        return sum(tally.trials for tally in self.tallies.values())


def even(cases: int = 50, rate: float = USUAL_RATE) -> Agent:
    return {f"case-{number}": rate for number in range(cases)}


def uneven(cases: int = 50) -> Agent:
    """Every fifth case is flaky, counting back from the last."""
    return {f"case-{number}": 0.99 if (cases - 1 - number) % 5 else 0.69 for number in range(cases)}


def fallen(agent: Agent, to: float) -> Agent:
    """Every case loses the same share of its passes."""
    share = to / fmean(agent.values())
    return {case_id: rate * share for case_id, rate in agent.items()}


def with_dead_case(agent: Agent) -> Agent:
    return {**agent, "case-0": 0.0}


def measure_baseline(agent: Agent, random: Random) -> Tallies:
    trials = baseline_trials(len(agent))
    return {c: Tally(sum(random.random() < rate for _ in range(trials)), trials) for c, rate in agent.items()}


def run_night(agent: Agent, random: Random, **options: Any) -> Night:
    gate = make_gate(list(agent), seed=random.getrandbits(32), **options)
    tallies = {case_id: Tally(0, 0) for case_id in agent}
    while batch := gate.next_round():
        for case_id in batch:
            passed = random.random() < agent[case_id]
            gate.record(case_id, passed, float(passed))
            tallies[case_id].passes += passed
            tallies[case_id].trials += 1
    return Night(gate.decision(), tallies)


def fresh_nights(before: Agent, tonight: Agent, count: int, **options: Any) -> list[Night]:
    """Each has a baseline of its own."""
    random = Random(1)
    return [
        run_night(tonight, random, baseline=measure_baseline(before, random), **options) for _ in range(count)
    ]


def nights_in_a_row(
    agents: Iterable[Agent], random: Random, baseline: Tallies, history: Sequence[Tallies] = ()
) -> Iterator[Night]:
    history = list(history)
    for agent in agents:
        night = run_night(agent, random, baseline=baseline, history=history)
        history.append(night.tallies)
        yield night


def alarms(name: str, nights: Iterable[Night], target: str = "") -> Figure:
    return _share(f"{name}: alarms", [night.alarmed for night in nights], target)


def calls(name: str, nights: Iterable[Night], target: str = "") -> Figure:
    return Figure(f"{name}: agent calls", fmean(night.calls for night in nights), "a night", target=target)


def _share(name: str, events: Sequence[bool], target: str = "") -> Figure:
    return Figure(name, 100 * fmean(events), f"% of {len(events):,}", target=target)


def single_nights(label: str, agent: Agent, count: int) -> Iterator[Figure]:
    for name, tonight, quick, alarm_target, call_target in [
        ("unchanged", agent, False, "≤ 1%", "≤ 80"),
        ("falls to 71%", fallen(agent, 0.71), False, "≥ 99%", "≤ 70"),
        ("falls to 83%", fallen(agent, 0.83), False, "≥ 75%", ""),
        ("one steady case always fails", with_dead_case(agent), False, "≥ 85%", ""),
        ("quick, unchanged", agent, True, "≤ 1%", "≤ 25"),
        ("quick, falls to 71%", fallen(agent, 0.71), True, "≥ 95%", ""),
    ]:
        nights = fresh_nights(agent, tonight, count, quick=quick)
        yield alarms(f"{label}, {name}", nights, alarm_target)
        yield calls(f"{label}, {name}", nights, call_target)


def pooled_nights(label: str, agent: Agent, count: int) -> Iterator[Figure]:
    random = Random(2)
    quiet: list[bool] = []
    noticed, slow_alarms, slow_calls, after_slow, after_sharp = [], [], [], [], []
    for _ in range(count):
        baseline = measure_baseline(agent, random)
        month = list(nights_in_a_row([agent] * QUIET_NIGHTS, random, baseline))
        quiet += [night.alarmed for night in month]
        history = [night.tallies for night in month]
        *week, fixed = nights_in_a_row(
            [fallen(agent, 0.88)] * NIGHTS_TO_NOTICE + [agent], random, baseline, history
        )
        noticed.append(any(night.alarmed for night in week))
        slow_alarms += [night.alarmed for night in week]
        slow_calls += [night.calls for night in week]
        after_slow.append(fixed.alarmed)
        *_, fixed = nights_in_a_row([fallen(agent, 0.71)] * 2 + [agent], random, baseline, history)
        after_sharp.append(fixed.alarmed)
    yield _share(f"{label}, unchanged, history pooled: alarms", quiet, "≤ 1%")
    yield _share(f"{label}, falls to 88% after 30 quiet nights: alarm within 7", noticed, "≥ 85%")
    yield _share(f"{label}, falls to 88%: alarms among those 7 nights", slow_alarms)
    yield Figure(
        f"{label}, falls to 88%: agent calls", fmean(slow_calls), "a night", target="no more than usual"
    )
    yield _share(f"{label}, first night after 7 at 88% are fixed: alarms", after_slow)
    yield _share(f"{label}, first night after 2 at 71% are fixed: alarms", after_sharp)


def unlucky_baselines(label: str, agent: Agent, count: int) -> Iterator[Figure]:
    """A baseline that flatters the agent brings false alarms, and one that slights it brings misses."""
    random = Random(3)
    baselines = [measure_baseline(agent, random) for _ in range(count)]
    baselines.sort(key=lambda baseline: sum(tally.passes for tally in baseline.values()))
    lowest, highest = baselines[: count // 10], baselines[-(count // 10) :]
    for name, tenth, tonight in [
        ("highest tenth of baselines, unchanged", highest, agent),
        ("lowest tenth of baselines, falls to 71%", lowest, fallen(agent, 0.71)),
        ("lowest tenth of baselines, falls to 83%", lowest, fallen(agent, 0.83)),
    ]:
        yield alarms(f"{label}, {name}", (run_night(tonight, random, baseline=each) for each in tenth * 10))
    months = (nights_in_a_row([agent] * QUIET_NIGHTS, random, baseline) for baseline in highest)
    nights = (night for month in months for night in month)
    yield alarms(f"{label}, highest tenth of baselines, unchanged, history pooled", nights)


def suite_sizes(count: int) -> Iterator[Figure]:
    for cases in (3, 5, 10, 20, 100, 500):
        for label, agent in [("even", even(cases)), ("uneven", uneven(cases))]:
            random = Random(4)
            weeks = (
                nights_in_a_row([agent] * 5, random, measure_baseline(agent, random))
                for _ in range(count // 4)
            )
            nights = (night for week in weeks for night in week)
            yield alarms(f"{cases} cases, {label}, unchanged, history pooled", nights, "≤ 1%")
    for label, agent in [("even", even(5)), ("uneven", uneven(5))]:
        yield alarms(
            f"5 cases, {label}, falls to 71%", fresh_nights(agent, fallen(agent, 0.71), count), "≥ 90%"
        )


def reported_figures(count: int) -> Iterator[Figure]:
    decisions = [night.decision for night in fresh_nights(even(), even(), count)]
    rates = [decision.pass_rate or 0 for decision in decisions]
    yield Figure("mean reported pass rate, when it is 93%", 100 * fmean(rates), "%")
    intervals = [decision.interval or (0, 0) for decision in decisions]
    yield _share("intervals that hold the true rate", [low <= USUAL_RATE <= high for low, high in intervals])
    for cases in (5, 50, 500):
        agent = even(cases)
        drop = fmean(night.decision.detectable_drop or 0 for night in fresh_nights(agent, agent, 20))
        nights = fresh_nights(agent, fallen(agent, USUAL_RATE - drop), count // 4)
        yield alarms(f"{cases} cases, a fall of the reported smallest drop ({100 * drop:.1f} points)", nights)
    floored = fresh_nights(even(), even(), count, min_pass_rate=0.9)
    yield alarms("even, unchanged, floor of 90% beside the baseline", floored, "≤ 1%")


def time_at_scale() -> Figure:
    random, agent = Random(5), even(5000)
    baseline = measure_baseline(agent, random)
    year = [run_night(agent, random, baseline=baseline).tallies for _ in range(5)] * 73
    seconds = best_of(lambda: run_night(agent, random, baseline=baseline, history=year), clock=cpu_seconds)
    return Figure("one night's gate, 5,000 cases and a year of history", seconds, "CPU-s")


def measure(full: bool) -> Iterable[Figure]:
    count = 4000 if full else 400
    for label, agent in [("even", even()), ("uneven", uneven())]:
        yield from single_nights(label, agent, count)
        yield from pooled_nights(label, agent, count // 2)
        yield from unlucky_baselines(label, agent, count)
    yield from suite_sizes(count)
    yield from reported_figures(count)
    yield time_at_scale()


if __name__ == "__main__":
    main(measure)
