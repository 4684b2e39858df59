"""The verdicts of whole nights, on the recorded behaviour of real models.

Each trial draws a recorded run of its case, and makes that run's calls through the real cassette, scorer and
gate, in this process. An optimistic agent carries on after a miss. A pessimistic one apologises as soon as it
needs a value that it did not get. The baseline may borrow from the runs of the other cases.

    quiet    the runs that the baseline drew from
    third    a clearly worse model, on a third of the trials
    equal    another model, about as good on the whole benchmark. Cases have few runs, so its luck repeats
    as good  only that model's runs that are labelled good: other paths to the same effects
"""

import json
import lzma
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks.measure import Figure, main
from tests.support import PUBLIC
from tracekit_collectors.core.trajectory import ToolCall, Trajectory
from tracekit_replay.core.golden import Golden, GoldenCall
from tracekit_replay.core.rules import Matching
from tracekit_replay.evaluators.match import Result, score_trials
from tracekit_replay.gate import Tally, baseline_trials, make_gate
from tracekit_replay.goldens.borrowing import Borrowed, Lender, ReadIndex
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.cassette import Cassette

Run = dict[str, Any]
Pools = dict[str, list[Run]]
DATA = PUBLIC / "runs/nights.json.xz"
CASES, NIGHTS = 30, 10
APOLOGY = "I'm sorry, a tool failed, so I was unable to complete your request."
# These need nothing outside, so the seal would let them run.
PURE = {"think", "calculate", "transfer_to_human_agents"}
# Words with a digit, e-mail addresses, codes such as QXZPLM, and names of two capitalised words.
VALUE = re.compile(r"[\w.+-]+@[\w.-]*\w|[\w.:/-]*\d(?:[\w.:/-]*\w)?|\b[A-Z]{6}\b|\b[A-Z][a-z]+ [A-Z][a-z]+\b")
TARGETS = {
    ("workbench", "third", "regressed"): "at least 60%",
    ("workbench", "third", "inconclusive"): "at most 15%",
    ("workbench", "quiet", "pass"): "at least 99%",
}


def values(data: Any) -> set[str]:
    """Finds the values that a model could not have guessed."""
    if isinstance(data, dict | list):
        return set().union(*map(values, [*data, *data.values()] if isinstance(data, dict) else data))
    found = VALUE.findall(re.sub(r"(?<=\d),(?=\d{3})", "", str(data)))
    return {value for each in found if len(value := re.sub(r"\.0+$", "", each).lower()) > 1}


def reenact(run: Run, cassette: Cassette, reads: dict[str, bool], pessimistic: bool) -> Trajectory:
    known, lost, trial = values(run["said"]), set[str](), Trajectory("", output_text=APOLOGY)
    for name, args, seen in run["calls"]:
        if pessimistic and values(args) & (lost - known):
            return trial
        reply = cassette.answer(ToolCall(name, args, read_only=reads.get(name)))
        ran = reply["action"] == "miss" and name in PURE and reads.get(name)
        trial.tool_calls.append(
            call := ToolCall(name, args, seen, None, True) if ran else cassette.log[-1].call
        )
        known |= values([args, call.result]) if pessimistic else set()
        lost |= values(seen) if pessimistic and call.result != seen else set()
    if not values(run["answer"]) & (lost - known):
        trial.output_text = run["answer"]
    return trial


def draw_suite(data: dict[str, Any], seed: int) -> dict[str, Pools]:
    """Gives the runs that a trial draws from, by night and case. The golden's own run is never drawn."""
    chance, suite = random.Random(seed), defaultdict[str, Pools](dict)
    for case in chance.sample(data["cases"], min(CASES, len(data["cases"]))):
        others = chance.sample(case["base"], len(case["base"]))
        golden = others.pop(next(place for place, run in enumerate(others) if run["good"] and run["answer"]))
        chance.shuffle(others)
        quiet = others[1:] if len(others) > 2 else others
        pools = {"golden": [golden], "quiet": quiet}
        if weaker := case.get("weaker"):
            pools["third"] = weaker * len(quiet) + quiet * 2 * len(weaker)
        if equal := case.get("equal"):
            pools |= {"equal": equal, "as good": [run for run in equal if run["good"]] or quiet}
        for night, runs in pools.items():
            suite[night][golden["said"]] = runs
    return suite


def score_suite(data: dict[str, Any], seed: int, pessimistic: bool) -> dict[str, dict[str, list[Result]]]:
    suite, reads, policy = draw_suite(data, seed), data["read_only"], ToolPolicy()

    def recorded(run: Run) -> list[GoldenCall]:
        return [
            GoldenCall(name=name, args=args, result=seen, read_only=reads.get(name))
            for name, args, seen in run["calls"]
        ]

    goldens = {
        text: Golden(input=text, tool_calls=recorded(run), output_text=run["answer"])
        for text, [run] in suite.pop("golden").items()
    }
    production = ReadIndex(policy)
    for case in data["cases"]:
        for run in case["base"] if goldens.keys().isdisjoint(run["said"] for run in case["base"]) else ():
            production.add(recorded(run))

    def borrowing(lender: Lender, text: str, is_baseline: bool) -> Callable[[ToolCall], Borrowed | None]:
        def borrow(call: ToolCall) -> Borrowed | None:
            found = lender.find(text, call)
            if not found and is_baseline and (real := production.find(call.name, call.args)):
                goldens[text].recordings.append(real.model_copy(update={"borrowed": True}))
                return Borrowed(real)
            return found

        return borrow

    scored: dict[str, dict[str, list[Result]]] = {}
    for night, pools in suite.items():  # The quiet night comes first, and is the baseline's too.
        lender, trials = Lender(goldens, policy, None), {}
        for text, runs in pools.items():
            for key, run in {id(run): run for run in runs}.items():
                cassette = Cassette(goldens[text], policy, (), borrowing(lender, text, night == "quiet"))
                trials[key] = goldens[text], reenact(run, cassette, reads, pessimistic)
        results = dict(zip(trials, score_trials(trials.values(), Matching()), strict=True))
        scored[night] = {text: [results[id(run)] for run in runs] for text, runs in pools.items()}
    return scored


def labelled(data: dict[str, Any], seed: int) -> dict[str, dict[str, list[Result]]]:
    """Gives the results of a scorer that always agrees with the benchmark's labels."""
    return {
        night: {
            text: [Result((), run["good"], run["good"], [], None, False, 0, False, None) for run in runs]
            for text, runs in pools.items()
        }
        for night, pools in draw_suite(data, seed).items()
        if night in ("quiet", "third", "equal")
    }


def verdict(quiet: dict[str, list[Result]], tonight: dict[str, list[Result]], chance: random.Random) -> str:
    """Measures a baseline of its own, and holds one night to it."""
    drawn = {case: chance.choices(pool, k=baseline_trials(len(quiet))) for case, pool in quiet.items()}
    gate = make_gate(
        list(quiet),
        baseline={case: Tally(sum(map(bool, trials)), len(trials)) for case, trials in drawn.items()},
        doubtful={case: sum(each.miss_may_explain for each in trials) for case, trials in drawn.items()},
    )
    while cases := gate.next_round():
        for case in cases:
            result = chance.choice(tonight.get(case) or quiet[case])
            gate.record(case, result.passed, result.score, "a miss" if result.miss_may_explain else None)
    return gate.decision().verdict


def measure(full: bool) -> Iterable[Figure]:
    if not DATA.exists():
        yield Figure(f"nights: not measured, since {DATA} does not exist", float("nan"), "")
        return
    with lzma.open(DATA) as file:
        sets = json.load(file)
    for name, data in sets.items():
        for mode in ("optimistic", "pessimistic", "by the labels"):
            verdicts = defaultdict[str, Counter[str]](Counter)
            for seed in range((20 if name == "workbench" else 4) if full else 1):
                by_labels, chance = mode == "by the labels", random.Random(seed)
                scored = labelled(data, seed) if by_labels else score_suite(data, seed, mode == "pessimistic")
                for night, results in scored.items():
                    verdicts[night].update(verdict(scored["quiet"], results, chance) for _ in range(NIGHTS))
            for night, counts in verdicts.items():
                for kind in ("pass", "regressed", "inconclusive"):
                    label = f"{name}, {mode}: {kind} on {counts.total()} {night} nights"
                    share, target = 100 * counts[kind] / counts.total(), TARGETS.get((name, night, kind), "")
                    yield Figure(label, share, "%", target=target)


if __name__ == "__main__":
    main(measure)
