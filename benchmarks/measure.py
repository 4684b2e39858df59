"""What the benchmarks share. Each `bench_*.py` has `measure(full: bool) -> Iterable[Figure]`."""

import argparse
import resource
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    peer: str = ""
    """The peer or the floor that was measured in the same run, in the same unit."""
    peer_value: float | None = None
    target: str = ""


def cpu_seconds() -> float:
    """Of this process and of its children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def best_of(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The least time, which is the one that other programs disturbed least."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_table(figures: Iterable[Figure]) -> None:
    print("| what | tracekit | beside | ratio | target |\n|---|---|---|---|---|", flush=True)
    for figure in figures:
        beside, ratio = figure.peer, ""
        if figure.peer_value is not None:
            beside += f": {_number(figure.peer_value)}"
            ratio = _number(figure.value / figure.peer_value) if figure.peer_value else ""
        value = f"{_number(figure.value)} {figure.unit}"
        print(f"| {figure.name} | {value} | {beside} | {ratio} | {figure.target} |", flush=True)


def main(measure: Callable[[bool], Iterable[Figure]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--full", action="store_true", help="the largest inputs, and the peers")
    print_table(measure(parser.parse_args().full))
