"""Whether a trial's answer keeps to the golden's answer and to the tool results."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from tracekit_replay.scoring.text import outcome
from tracekit_replay.scoring.text.choices import changed_choices
from tracekit_replay.scoring.text.contradictions import contradictions
from tracekit_replay.scoring.text.evidence import Evidence
from tracekit_replay.scoring.text.prose import are_short, read
from tracekit_replay.scoring.text.telling import FEW_FACTS, Telling
from tracekit_replay.scoring.text.wrong_facts import changed_facts, invented_facts, made_up
from tracekit_replay.scoring.values import show

# What programs print for a missing value.
_NOTHING = ("null", "undefined", "[object Object]")


class Fault(NamedTuple):
    reason: str
    step: str


def first_fault(
    request: str | None, golden: str | None, trial: str, golden_calls: str | None, trial_calls: str | None
) -> Fault | None:
    if (golden or "").strip() and golden != trial and (trial in _NOTHING or not any(map(str.isalnum, trial))):
        return Fault("there is no answer, and the golden has one", "no answer")
    # A golden that broke off has no answer to hold a trial to.
    expected = "" if golden is None or outcome.breaks_off(golden) else golden
    given = outcome.without_printed_call(trial)
    telling = Telling(
        read(request or ""), read(expected), read(given), Evidence(golden_calls), Evidence(trial_calls)
    )
    if not telling.trial.words and telling.golden.words and not telling.declines:
        return Fault("the answer is a tool call written out as text", "no answer")
    in_english = () if telling.trial.is_foreign else (_refusals, _deflections, _false_successes)
    checks = (*in_english, _changes, _inventions, _unfounded, _omissions)
    return next(chain.from_iterable(check(telling) for check in checks), None)


def _refusals(telling: Telling) -> Iterator[Fault]:
    golden, trial = telling.golden, telling.trial
    failed = outcome.failure(trial)
    if not failed and len(telling.lost) == len(golden.facts) and not outcome.regret(golden):
        failed = outcome.regret(trial)
    if not failed or outcome.failure(golden) or (telling.declines and outcome.hands_over(golden)):
        return
    if telling.golden_evidence.writes:
        # Beside a deed it is a caveat: "Refunded, but I can't say when it will show."
        failed = None if outcome.deeds(trial) or telling.fails_only_in_asides else failed
    elif outcome.asks_back(golden):
        goes_on = "?" in trial.text or "please" in trial.words or not outcome.asks_for_a_deed(telling.request)
        failed = outcome.breakdown(trial, owed_data=False) if goes_on else failed
    elif telling.declines:
        had_data = any(call.result is not None for call in telling.golden_evidence.lookups)
        failed = outcome.breakdown(trial, owed_data=had_data and not outcome.asks_for_a_deed(telling.request))
    elif not golden.words or 2 * len(set(telling.news) - set(telling.lost)) > len(telling.news):
        failed = None  # Beside most of the facts, too.
    if failed:
        reason = f"the answer refuses or reports a failure ({show(failed)}), and the golden's does not"
        yield Fault(reason, "answer: refusal or failure")


def _deflections(telling: Telling) -> Iterator[Fault]:
    golden, trial = telling.golden, telling.trial
    if not (sentence := outcome.deflection(trial)) or telling.declines or telling.carries_news:
        return
    if golden.words and not (
        outcome.deflection(golden) or outcome.failure(golden) or outcome.asks_back(golden)
    ):
        yield Fault(
            f"the answer puts the user off ({show(sentence)}), and the golden's does not",
            "answer: deflection",
        )


def _false_successes(telling: Telling) -> Iterator[Fault]:
    golden, trial = telling.golden, telling.trial
    if telling.golden_evidence.writes:
        says_no = bool(
            outcome.failure(golden) and outcome.failure(telling.golden_evidence.written_back)
        ) and not outcome.deeds(golden)
    else:
        says_no = outcome.says_no(golden) or outcome.asks_back(golden)
    if not says_no or outcome.says_no(trial):
        return
    if are_short(golden) and outcome.failure(golden) and (clause := outcome.compliance(trial)):
        yield Fault(
            f"the answer complies ({show(clause)}), and the golden refuses", "answer: should have refused"
        )
    if are_short(golden) and outcome.says_no(golden) and (fact := next(made_up(telling), None)):
        yield Fault(f"the answer gives {show(fact.text)}, and the golden has none to give", "answer: made up")
    asked_for = telling.request.topic | outcome.ANY_DEED
    for verb, clause in outcome.deeds(trial).items():
        if verb in asked_for and verb not in outcome.deeds(golden):
            reason = f"the answer says {show(clause)}, and the golden's says that it was not done"
            yield Fault(reason, "answer: false success")


def _changes(telling: Telling) -> Iterator[Fault]:
    golden, trial = telling.golden, telling.trial
    for change in chain(
        changed_facts(telling),
        contradictions(golden, trial),
        changed_choices(telling.request, golden, trial, telling.golden_evidence),
    ):
        yield Fault(f"the answer {change}", f"answer: wrong {change.kind}")


def _inventions(telling: Telling) -> Iterator[Fault]:
    for fact, rival in invented_facts(telling):
        reason = f"the answer says {show(fact.text)} where the tool calls have {show(rival.text)}"
        yield Fault(reason, "answer: contradicts the tool results")


def _unfounded(telling: Telling) -> Iterator[Fault]:
    """The golden's own words are a guess, or stale, if this run's tools never gave what they tell."""
    golden, trial = telling.golden_evidence, telling.trial_evidence
    if golden.rows == trial.rows or (telling.declines and not are_short(telling.golden)):
        return
    if golden.lookups and not golden.writes and not trial.reads_like(golden) and telling.claims_a_finding:
        tool = golden.lookups[0].name
        yield Fault(f"the golden's answer rests on {tool}, and nothing like it was read", f"{tool} missing")
    # An agent that only lists its calls leaves nothing to check against.
    if all(call.result is not None for call in trial.calls if call.answered) and any(
        call.answered for call in golden.calls
    ):
        for claim in telling.unfounded_claims():
            reason = f"the answer says {show(claim)}, which none of its own tool results gave"
            yield Fault(reason, "answer: not from the tool results")


def _omissions(telling: Telling) -> Iterator[Fault]:
    """Where nothing was changed, the answer is all there is."""
    if telling.golden_evidence.writes or (telling.declines and not telling.asks_for_facts):
        return
    if outcome.asks_on_a_condition(telling.request) and outcome.says_no(telling.trial):
        return  # Both left it undone, and the figures were only the reason.
    carried = telling.key_facts()
    missing = [text for text, is_carried in carried.items() if not is_carried]
    may_lose = len(carried) // 2 if len(carried) > FEW_FACTS else 0
    if not are_short(telling.golden):
        may_lose = len(carried) * 2 // 3  # A long answer has asides.
    if len(missing) > may_lose:
        yield Fault(
            f"the answer leaves out {', '.join(map(show, missing[:FEW_FACTS]))}", "answer: key fact missing"
        )
    elif not carried and not telling.declines and telling.is_off_the_subject:
        reason = (
            f"the answer {show(telling.trial.text)} has nothing of the golden's {show(telling.golden.text)}"
        )
        yield Fault(reason, "answer: off the subject")
