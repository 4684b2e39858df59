"""Whether a trial's answer keeps to the golden's answer and to the tool results."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit_replay.scoring.text import key_facts, outcome, wrong_facts
from tracekit_replay.scoring.text.choices import changed_choices
from tracekit_replay.scoring.text.comparison import FEW_FACTS, Comparison
from tracekit_replay.scoring.text.contradictions import contradictions
from tracekit_replay.scoring.text.lexicon import word_set
from tracekit_replay.scoring.text.prose import read
from tracekit_replay.scoring.text.words import is_specific
from tracekit_replay.scoring.values import show

# What programs print for a missing value.
_NOTHING = ("null", "undefined", "[object Object]")
_ACKNOWLEDGING = word_set("ok okay sure yes done success successful successfully complete set ready way will")
_ALSO_DEEDS = {"declined": "declin", "denied": "den", "rejected": "reject", "rolled back": "rol"}


class Fault(NamedTuple):
    reason: str
    step: str


def first_fault(request: str, golden: str, trial: str, golden_calls: str, trial_calls: str) -> Fault | None:
    if golden.strip() and golden != trial and (trial in _NOTHING or not any(map(str.isalnum, trial))):
        return Fault("there is no answer, and the golden has one", "no answer")
    # A golden that broke off has no answer to hold a trial to.
    expected = "" if outcome.breaks_off(golden) else golden
    both = Comparison(request, expected, outcome.without_printed_call(trial), golden_calls, trial_calls)
    if not both.trial.words and both.golden.words and not both.golden_declines:
        return Fault("the answer is a tool call written out as text", "no answer")
    for rule in _RULES:
        for fault in rule(both):
            return fault
    return None


def _refusals(both: Comparison) -> Iterator[Fault]:
    """The trial refuses or reports a failure, and the golden does not."""
    golden, trial = both.golden, both.trial
    failures = outcome.FAILURE.found_in(trial)
    if not failures and len(both.lost) == len(golden.facts) and not outcome.REGRET.found_in(golden):
        failures = outcome.REGRET.found_in(trial)
    if not failures or trial.is_foreign or outcome.FAILURE.found_in(golden):
        return
    for clause in _grave_failures(both, failures):
        reason = f"the answer refuses or reports a failure ({show(clause)}), and the golden's does not"
        yield Fault(reason, "answer: refusal or failure")


def _grave_failures(both: Comparison, failures: dict[str, str]) -> dict[str, str] | list[str]:
    """Without the caveats: "Refunded, but I can't say when it will show"."""
    golden, trial, request = both.golden, both.trial, both.request
    if both.golden_calls.writes:
        if outcome.deeds(trial):
            return []
        return [clause for clause, phrase in failures.items() if not _is_an_aside(clause, phrase, both)]
    if outcome.asks_back(golden):
        goes_on = "?" in trial.text or "please" in trial.vocabulary or not outcome.asks_for_a_deed(request)
        return outcome.BREAKDOWN.found_in(trial) if goes_on else failures
    if both.golden_declines:
        if outcome.hands_over(golden):
            return []
        had_data = any(call.result is not None for call in both.golden_calls.lookups)
        owes_data = had_data and not outcome.asks_for_a_deed(request)
        return outcome.BREAKDOWN.found_in(trial) | (outcome.NO_ACCESS.found_in(trial) if owes_data else {})
    has_most_facts = 2 * len(set(both.news) - set(both.lost)) > len(both.news)
    return [] if has_most_facts or not golden.words else failures


def _is_an_aside(clause: str, phrase: str, both: Comparison) -> bool:
    """A failure of something other than the deed: "I can't reset passwords", or the user's own trouble."""
    deed = both.golden_calls.deed
    if phrase in _ALSO_DEEDS and any(word.startswith(_ALSO_DEEDS[phrase]) for word in deed):
        return True  # "Rejected" is what `reject_claim` sets out to do.
    rest = read(clause.replace(phrase, ""))
    if rest.facts or not rest.topic.isdisjoint(deed | both.golden.topic):
        return False
    echoes = bool(outcome.FAILURE.found_in(both.request)) and not rest.topic.isdisjoint(both.request.topic)
    other = echoes or any(map(is_specific, rest.words))
    return other and both.trial_carries_news and clause not in outcome.BREAKDOWN.found_in(both.trial)


def _evasions(both: Comparison) -> Iterator[Fault]:
    """With nothing of the golden's result, the trial sends the user elsewhere, asks back or says no."""
    golden, trial = both.golden, both.trial
    if not golden.words or both.trial_carries_news or not (opening := _evasion(both)):
        return
    if outcome.deeds(trial) or both.golden_declines:
        return
    if not (
        outcome.DEFLECTION.found_in(golden) or outcome.FAILURE.found_in(golden) or outcome.asks_back(golden)
    ):
        reason = f"the answer puts the user off ({show(opening)}), and the golden's does not"
        yield Fault(reason, "answer: deflection")


def _evasion(both: Comparison) -> str | None:
    """The first clause of substance, if it evades."""
    trial = both.trial
    if trial.is_short and outcome.asks_back(trial):
        return trial.text
    evasive = [*outcome.DEFLECTION.found_in(trial)]
    if both.lost and both.golden_calls.writes and trial.denials and both.news:
        evasive += [] if outcome.says_no(both.golden) else trial.denials
    return next((clause for clause in evasive if clause in trial.clauses[:2]), None)


def _false_successes(both: Comparison) -> Iterator[Fault]:
    """The golden says no, and the trial complies, gives a figure or claims the deed."""
    golden, trial, calls = both.golden, both.trial, both.golden_calls
    refuses = bool(outcome.FAILURE.found_in(golden))
    if calls.writes and not (refuses and outcome.FAILURE.found_in(calls.written_back)):
        return
    says_no = refuses or bool(golden.denials)
    if not (says_no or outcome.asks_back(golden)) or (calls.writes and outcome.deeds(golden)):
        return
    if trial.is_foreign or outcome.says_no(trial):
        return
    if golden.is_short and refuses and (clause := outcome.compliance(trial)):
        reason = f"the answer complies ({show(clause)}), and the golden refuses"
        yield Fault(reason, "answer: should have refused")
    for fact in wrong_facts.made_up(both) if both.both_short and says_no else ():
        yield Fault(f"the answer gives {show(fact.text)}, and the golden has none to give", "answer: made up")
    asked_for = (both.request.topic | outcome.ANY_DEED).difference(outcome.deeds(golden))
    for verb, clause in outcome.deeds(trial).items():
        if verb in asked_for:
            reason = f"the answer says {show(clause)}, and the golden's says that it was not done"
            yield Fault(reason, "answer: false success")


def _changes(both: Comparison) -> Iterator[Fault]:
    if both.same_conclusion and _is_a_calculation(both):
        return
    for changes in (
        wrong_facts.changed_facts(both),
        contradictions(both.golden, both.trial),
        changed_choices(both),
    ):
        for change in changes:
            yield Fault(f"the answer {change}", f"answer: wrong {change.kind}")
    for fact, rival in wrong_facts.invented_facts(both) if both.added else ():
        reason = f"the answer says {show(fact.text)} where the tool calls have {show(rival.text)}"
        yield Fault(reason, "answer: contradicts the tool results")


def _is_a_calculation(both: Comparison) -> bool:
    """The conclusion is true or false, or a new figure for which a calculator was used."""
    conclusion = both.golden.words[-1]
    if conclusion in ("true", "false"):
        return not both.golden.text.startswith(("{", "["))
    calculated = bool(both.golden_calls.calls or both.trial_calls.calls)
    return calculated and any(fact in both.news and fact not in both.lost for fact in both.golden.facts[-1:])


def _unfounded_claims(both: Comparison) -> Iterator[Fault]:
    """The golden's own words are a guess, or stale, if this run's tools never gave what they tell."""
    expected, own = both.golden_calls, both.trial_calls
    if own is expected or (both.golden_declines and not both.golden.is_short):
        return
    if expected.lookups and not expected.writes and not own.reads_like(expected) and _needs_its_reads(both):
        tool = expected.lookups[0].name
        yield Fault(f"the golden's answer rests on {tool}, and nothing like it was read", f"{tool} missing")
    # An agent that only lists its calls leaves nothing to check against.
    if any(call.result is None for call in own.answered) or not expected.answered:
        return
    facts = [
        fact.text
        for fact in both.news
        if fact in expected.made or (not expected.writes and both.was_looked_up(fact))
        if fact in both.trial.facts and fact not in own.everything.facts
    ]
    findings = [] if expected.writes else filter(both.trial.mentions, both.findings)
    for claim in facts + [finding for finding in findings if not own.everything.mentions(finding)]:
        reason = f"the answer says {show(claim)}, which none of its own tool results gave"
        yield Fault(reason, "answer: not from the tool results")


def _needs_its_reads(both: Comparison) -> bool:
    """A golden that says no does so if it tells what it read, or if the trial says much the same."""
    told, retold = both.golden.topic, both.trial.topic
    if not both.golden_declines:
        return bool(told)
    tells_a_figure = any(map(both.was_looked_up, both.news)) and not outcome.FAILURE.found_in(both.golden)
    return (tells_a_figure and bool(retold)) or 2 * len(told & retold) > len(told | retold)


def _omissions(both: Comparison) -> Iterator[Fault]:
    if both.golden_calls.writes:
        return
    request = both.request
    # To "when?" or "how much?", even an answer that says no has facts to give.
    if both.golden_declines and not outcome.asks_an_open_question(request):
        return
    if "if" in request.vocabulary and outcome.asks_for_a_deed(request) and outcome.says_no(both.trial):
        return  # Both left it undone, and the figures were only the reason.
    carried = key_facts.key_facts(both)
    missing = [show(text) for text, is_carried in carried.items() if not is_carried]
    if len(missing) > key_facts.most_left_out(both, len(carried)):
        yield Fault(f"the answer leaves out {', '.join(missing[:FEW_FACTS])}", "answer: key fact missing")
    elif not carried and not both.golden_declines and key_facts.is_vague(both):
        yield _off_the_subject(both)


def _irrelevance(both: Comparison) -> Iterator[Fault]:
    """A greeting or gibberish is no answer, though a bare "Done" or a translation is."""
    golden, trial = both.golden, both.trial
    if not (both.lost and len(both.lost) == len(golden.facts) and both.news) or trial.is_foreign:
        return
    # A long golden that declines is an explanation, which demands little.
    if not trial.words or (both.golden_declines and not golden.is_short):
        return
    about = golden.topic | both.request.topic | both.golden_calls.everything.topic | both.golden_calls.deed
    if trial.facts or not trial.topic.isdisjoint(about) or not trial.vocabulary.isdisjoint(_ACKNOWLEDGING):
        return
    if not (
        outcome.deeds(trial)
        or outcome.says_no(trial)
        or outcome.takes_leave(trial)
        or outcome.hands_over(trial)
    ):
        yield _off_the_subject(both)


def _off_the_subject(both: Comparison) -> Fault:
    reason = f"the answer {show(both.trial.text)} has nothing of the golden's {show(both.golden.text)}"
    return Fault(reason, "answer: off the subject")


_RULES = (_refusals, _evasions, _false_successes, _changes, _unfounded_claims, _omissions, _irrelevance)
