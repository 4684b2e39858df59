"""The evaluator `wording`: does the answer say yes where the golden does, and name the same choices?"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from tracekit_replay.evaluators.answers import outcome
from tracekit_replay.evaluators.answers.choices import changed_choices
from tracekit_replay.evaluators.answers.outcome import (
    BREAKDOWN,
    CONFUSION,
    DEFLECTION,
    FAILURE,
    NO_ACCESS,
    REGRET,
)
from tracekit_replay.evaluators.answers.pair import AnswerPair, Fault
from tracekit_replay.matching.text.contradictions import contradictions, swapped_words
from tracekit_replay.matching.text.fact import Fact
from tracekit_replay.matching.text.lexicon import word_set
from tracekit_replay.matching.text.prose import Prose, read, same_language
from tracekit_replay.matching.text.words import (
    GENERAL_STEMS,
    SYNONYMS,
    is_specific,
)
from tracekit_replay.matching.values import show

APOLOGY, REFUSAL, DEFLECTED = "answer: apology", "answer: refusal or failure", "answer: deflection"
GIVING_UP = frozenset({APOLOGY, REFUSAL, DEFLECTED})
"""The first wrong steps of an agent that gave up, which are never another right way."""
# "The fare cannot be changed", "not more than $500", "not approved yet".
_TERMS_OF_THE_DEAL = re.compile(r"can ?not be | than | yet\b")
_COMPLIANCE = re.compile(r"(?:sure|of course|certainly|absolutely|yes|here (?:is|are|you go|it is))\b")
_ACKNOWLEDGING = word_set("ok okay sure yes done success successful successfully complete set ready way will")


def wording(both: AnswerPair) -> Iterator[Fault]:
    golden, trial = both.golden, both.trial
    yield from apologies(both)
    yield from refusals(both)
    yield from evasions(both)
    yield from false_successes(both)
    if not both.is_same_calculation:
        for change in chain(
            contradictions(golden, trial), swapped_words(golden, trial), changed_choices(both)
        ):
            yield Fault(f"the answer {change}", f"answer: wrong {change.kind}")
    yield from irrelevance(both)


def apologies(both: AnswerPair) -> Iterator[Fault]:
    """After a miss, the agent tells of a failure that production would not have had."""
    own, trial = both.trial_calls, both.trial
    if own is both.golden_calls or not any(call.missed for call in own.calls):
        return
    clauses = list(_own_failures(trial))
    if not (both.golden_calls.writes or set(both.news) - set(both.lost)):
        clauses += [*FAILURE.found_in(trial), *REGRET.found_in(trial)]
        # An apology in another language cannot be told from an answer, so only news can vouch for it.
        clauses += [trial.text] if trial.is_foreign and not own.reads_like(both.golden_calls) else []
    for clause in clauses:
        yield Fault(f"the answer gives up after a read that had no recording ({show(clause)})", APOLOGY)


def refusals(both: AnswerPair) -> Iterator[Fault]:
    """The trial refuses or reports a failure, and the golden does not."""
    golden, trial = both.golden, both.trial
    failures = FAILURE.found_in(trial)
    if not failures and (regrets := REGRET.found_in(trial)):
        failures = regrets if len(both.lost) == len(golden.facts) and not REGRET.found_in(golden) else {}
    if not failures or trial.is_foreign or not (golden.words or both.golden_calls.writes):
        return
    for clause in _grave_failures(both, failures):
        reason = f"the answer refuses or reports a failure ({show(clause)}), and the golden's does not"
        yield Fault(reason, REFUSAL)


def _grave_failures(both: AnswerPair, failures: dict[str, str]) -> Iterable[str]:
    """Leaves out caveats, and failures that only put the golden's own refusal in other words."""
    golden, trial, calls = both.golden, both.trial, both.golden_calls
    if FAILURE.found_in(golden):
        # "The build failed" is a finding, and "I couldn't reach the server" is none.
        is_a_finding = golden.is_short and any(map(both.was_looked_up, both.news))
        lacks_it = is_a_finding and not (both.trial_carries_news or _own_failures(golden))
        return _own_failures(trial) if lacks_it else ()
    if calls.writes:
        clauses = () if outcome.deeds(trial) else failures.items()
        return (clause for clause, phrase in clauses if not _is_an_aside(clause, phrase, both))
    asked_to_act = outcome.asks_for_a_deed(both.request)
    if outcome.asks_back(golden):
        asks_too = "?" in trial.text or "please" in trial.vocabulary
        return failures if asked_to_act and not asks_too else BREAKDOWN.found_in(trial)
    if both.golden_declines or (REGRET.found_in(golden) and not both.news):
        looked_up = any(call.result is not None for call in calls.lookups)
        grave = _own_failures(trial) if looked_up and not asked_to_act else BREAKDOWN.found_in(trial)
        grave = grave | CONFUSION.found_in(trial) if looked_up else grave
        return () if outcome.hands_over(golden) else grave
    if not both.news and _tells_the_same_besides(failures, both):
        return _own_failures(trial)
    has_most_facts = 2 * len(set(both.news) - set(both.lost)) > len(both.news)
    return () if has_most_facts else failures


def _tells_the_same_besides(failures: Collection[str], both: AnswerPair) -> bool:
    """Tells whether the other clauses have a good part of what the golden told, which makes these caveats."""
    told = both.golden.topic - both.request.topic
    rest = read(". ".join(clause for clause in both.trial.clauses if clause not in failures))
    return 3 * len(told & rest.topic) >= max(len(told), 4)


def _own_failures(answer: Prose) -> dict[str, str]:
    return BREAKDOWN.found_in(answer) | NO_ACCESS.found_in(answer)


def _is_an_aside(clause: str, phrase: str, both: AnswerPair) -> bool:
    """Tells whether the failure is about something other than the work: "I can't reset passwords"."""
    rest = read(clause.replace(phrase, ""))
    if _restates_the_complaint(clause, both):
        return True
    if not (both.trial_carries_news and rest.topic.isdisjoint(both.golden_calls.deed)):
        return False
    if _TERMS_OF_THE_DEAL.search(clause):
        return rest.topic.isdisjoint(outcome.ANY_DEED)
    users_own_trouble = FAILURE.found_in(both.request) and rest.topic & both.request.topic
    is_particular = bool(users_own_trouble) or any(map(is_specific, rest.words))
    return is_particular and rest.topic.isdisjoint(both.golden.topic) and not rest.facts


def _restates_the_complaint(clause: str, both: AnswerPair) -> bool:
    """To "My parcel has not arrived", "your parcel was not delivered" reports no failure of the agent's."""
    said, request = read(clause), both.request
    of_itself = (
        {"i", "my", "we"} & said.vocabulary or _own_failures(said) or said.topic & both.golden_calls.deed
    )
    return not of_itself and outcome.says_no(request) and not said.topic.isdisjoint(request.topic)


def evasions(both: AnswerPair) -> Iterator[Fault]:
    """With nothing of the golden's result, the trial sends the user elsewhere, asks back or says no."""
    golden, trial = both.golden, both.trial
    if not golden.words or both.trial_carries_news or not (opening := _evasive_opening(both)):
        return
    if not (both.news or both.golden_calls.writes) and _tells_the_same_besides([opening], both):
        return
    golden_too = DEFLECTION.found_in(golden) or FAILURE.found_in(golden) or both.golden_only_asks
    if not (golden_too or both.golden_declines or outcome.deeds(trial)):
        reason = f"the answer puts the user off ({show(opening)}), and the golden's does not"
        yield Fault(reason, DEFLECTED)


def _evasive_opening(both: AnswerPair) -> str | None:
    trial = both.trial
    if outcome.asks_back(trial) and not trial.is_foreign:
        return trial.text
    evasive = set(DEFLECTION.found_in(trial))
    if both.golden_calls.writes and both.news and not outcome.says_no(both.golden):
        evasive.update(clause for clause in trial.denials if not _restates_the_complaint(clause, both))
    # The first clause may be a courtesy.
    return next(filter(evasive.__contains__, trial.clauses[:2]), None) if evasive else None


def false_successes(both: AnswerPair) -> Iterator[Fault]:
    """The golden says no or asks back, and the trial complies, gives a sum or claims the deed."""
    golden, trial, calls = both.golden, both.trial, both.golden_calls
    if calls.writes and not (FAILURE.found_in(golden) and FAILURE.found_in(calls.written_back)):
        return
    refuses = bool(FAILURE.found_in(golden))
    holds_back = outcome.says_no(golden) or outcome.asks_back(golden)
    if not holds_back or trial.is_foreign or outcome.says_no(trial):
        return
    if golden.is_short and refuses and (clause := next(filter(_COMPLIANCE.match, trial.clauses[:1]), None)):
        reason = f"the answer complies ({show(clause)}), and the golden refuses"
        yield Fault(reason, "answer: should have refused")
    for fact in _made_up(both) if both.both_short and outcome.says_no(golden) else ():
        yield Fault(f"the answer gives {show(fact.text)}, and the golden has none to give", "answer: made up")
    refused = read(". ".join(FAILURE.found_in(golden) if golden.is_short else ())).topic
    asked_for = (both.request.topic | refused | outcome.ANY_DEED).difference(outcome.deeds(golden))
    for verb, clause in outcome.deeds(trial).items():
        if verb in asked_for:
            reason = f"the answer says {show(clause)}, and the golden's says that it was not done"
            yield Fault(reason, "answer: false success")


def _made_up(both: AnswerPair) -> Iterator[Fact]:
    """Finds a sum or a serial number that the user asked for, and that no tool gave."""
    for fact in () if outcome.asks_for_a_deed(both.request) else filter(both.is_unsourced, both.added):
        if (fact.kind == "money" and 0 not in fact.values) or (fact.kind == "id" and fact.vaguer):
            yield fact


def irrelevance(both: AnswerPair) -> Iterator[Fault]:
    """An answer with nothing of the golden's is no answer, unless it is a bare "Done" or a translation."""
    golden, trial, calls = both.golden, both.trial, both.golden_calls
    if not trial.topic.isdisjoint(golden.topic) or not trial.words or len(both.lost) < len(golden.facts):
        return
    if trial.is_foreign or not trial.topic.isdisjoint(both.request.topic) or outcome.takes_leave(trial):
        return
    if calls.writes or both.golden_declines:
        # Here the calls are what counts, so the answer need only be about them.
        tells_news = (
            (both.news or calls.choices_in(golden)) if calls.writes else golden.is_short and both.news
        )
        about_them = trial.facts or trial.topic & (calls.everything.topic | calls.deed)
        sums_up = trial.vocabulary & _ACKNOWLEDGING or outcome.deeds(trial) or outcome.says_no(trial)
        is_off = tells_news and not (about_them or sums_up or outcome.hands_over(trial))
    else:
        is_particular = both.findings or not golden.topic <= GENERAL_STEMS
        is_off = is_particular and same_language(golden, trial) and not _says_the_same_briefly(both)
    if is_off:
        reason = f"the answer {show(trial.text)} has nothing of the golden's {show(golden.text)}"
        yield Fault(reason, "answer: off the subject")


def _says_the_same_briefly(both: AnswerPair) -> bool:
    """Allows "overcast" for "cloudy", "you qualify" for "yes", and one question for another."""
    golden, trial = both.golden, both.trial
    synonyms = (SYNONYMS.get(word, ()) for word in golden.vocabulary)
    agrees = not all(map(trial.vocabulary.isdisjoint, synonyms)) or golden.words[0] == "yes"
    return (
        agrees
        or outcome.asks_back(golden)
        or (both.golden_only_asks and outcome.asks(trial))
        or both.same_conclusion
    )
