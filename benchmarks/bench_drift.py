"""How well drift is found, by simulation through the product's own code, and how fast the history answers."""

import random
import tempfile
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial

import duckdb
import numpy as np

from benchmarks.measure import Figure, best_of, cpu_seconds, main
from tests.support.runs import QUEUES, START, make_run, traffic
from tracekit_collectors.store import Store
from tracekit_replay.drift.production import production_drift
from tracekit_replay.drift.timeline import Point, change_points, timeline
from tracekit_replay.history import last_good_run
from tracekit_replay.history.files import RUNS, RunFile, run_table
from tracekit_replay.history.views import HISTORY_VIEWS

DAY = timedelta(days=1)


def measure(full: bool) -> Iterable[Figure]:
    yield from production(quiet_days=400 if full else 15, drifted_days=20 if full else 2)
    yield from nights(histories=1000 if full else 100)
    yield from history_speed("a year of nights", runs=365, cases=50, step=DAY)
    if full:
        yield from history_speed("a year of hourly canaries", runs=8760, cases=20, step=DAY / 24)


def production(quiet_days: int, drifted_days: int) -> Iterator[Figure]:
    """1,000 OTLP traces a day go through the store and the SQL. Each day is held to the week before it."""
    for name, wobble, target in (("steady", 0, "at most 1%"), ("shares wobble by 10% a day", 0.1, "")):
        found = findings_by_day([0] * quiet_days, wobble)
        share = 100 * np.mean([bool(day) for day in found])
        yield Figure(f"production, {name}: false days of {quiet_days}", share, "%", target=target)
    for moved in (1, 0.5, 0.25):
        found = findings_by_day([moved] * drifted_days, wobble=0)
        share = 100 * np.mean(["route_to_queue.queue" in day for day in found])
        name = (
            f"production, {moved:.0%} of billing tickets go to technical: found on day 1, of {drifted_days}"
        )
        yield Figure(name, share, "%", target="within a day" if moved == 1 else "")


def findings_by_day(moved_by_day: list[float], wobble: float) -> list[list[str]]:
    """A quiet week follows each drifted day, so that none is in the earlier window of another."""
    rng = random.Random(0)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)

        def add_day(day: int, moved: float) -> None:
            queues = {queue: share * rng.lognormvariate(0, wobble) for queue, share in QUEUES.items()}
            store.add(traffic(START + day * DAY, queues=queues, moved=moved))
            store.upkeep()

        day = quiet_since = 0
        for moved in moved_by_day:
            while day - quiet_since < 7:
                add_day(day, 0)
                day += 1
            add_day(day, moved)
            drift = production_drift(store, until=START + day * DAY)
            found.append([finding.subject for finding in drift.findings])
            day += 1
            quiet_since = day if moved else quiet_since
    return found


def nights(histories: int) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for length in (10, 365):
        false = [bool(change_points(series(rng, [0.93] * length))) for _ in range(histories)]
        yield Figure(f"{length} unchanged nights: histories with any change point", 100 * np.mean(false), "%")
    for rate, since in ((0.71, 1), (0.71, 3), (0.83, 7)):
        starts = [
            [
                int(point.run_id)
                for point in change_points(series(rng, [0.93] * 30 + [rate] * since))
                if point.metric == "pass_rate"
            ]
            for _ in range(histories)
        ]
        dated = [len(found) == 1 and abs(found[0] - 30) <= 1 for found in starts]
        name = f"93% falls to {rate:.0%}, seen for {since} of {30 + since} nights: dated to within a night"
        yield Figure(name, 100 * np.mean(dated), "%")


def series(rng: np.random.Generator, rates: list[float]) -> list[Point]:
    """Nights of 50 trials. Tokens and cost vary by 3% from night to night, and latency by 15%."""
    return [
        Point.model_construct(
            run_id=str(night),
            started_at=START + night * DAY,
            trial_count=50,
            pass_rate=rng.binomial(50, rate) / 50,
            path_drift_rate=rng.binomial(50, 0.2) / 50,
            mean_tokens=(tokens := rng.lognormal(6, 0.03)),
            mean_cost_usd=tokens * 2e-6,
            mean_seconds=rng.lognormal(1, 0.15),
            changes=[],
        )
        for night, rate in enumerate(rates)
    ]


def history_speed(name: str, runs: int, cases: int, step: timedelta) -> Iterator[Figure]:
    def milliseconds(work: partial[object]) -> float:
        return 1000 * best_of(work, clock=cpu_seconds)

    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        for number in range(runs):
            run = make_run(number, cases=cases, rate=0.93, started_at=START + number * step)
            store.write_file(RUNS.name, RunFile.of(run).name, run_table(run, []))
        floor = milliseconds(
            partial(duckdb.execute, "SELECT max(format) FROM read_parquet(?)", [f"{folder}/runs/*"])
        )
        for view in HISTORY_VIEWS:
            spent = milliseconds(partial(store.query, f"FROM {view.name}", views=HISTORY_VIEWS))
            target = "under 300 ms" if step == DAY else ""
            yield Figure(
                f"{name}: all of `{view.name}`", spent, "CPU-ms", "DuckDB opening the files", floor, target
            )
        yield Figure(
            f"{name}: series and change points", milliseconds(partial(timeline, store, "default")), "CPU-ms"
        )
        yield Figure(f"{name}: the last good run", milliseconds(partial(last_good_run, store, run)), "CPU-ms")


if __name__ == "__main__":
    main(measure)
