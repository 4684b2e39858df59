"""The evaluators `facts` and `wording`, which hold a trial's answer to its golden's and to the tool results.

Each rule is a generator of what it finds. It begins with the cheapest test that could rule it out.
"""

from collections.abc import Callable, Collection, Iterator

from tracekit_replay.evaluators.answers import structured
from tracekit_replay.evaluators.answers.facts import facts
from tracekit_replay.evaluators.answers.outcome import breaks_off
from tracekit_replay.evaluators.answers.pair import AnswerPair, Fault
from tracekit_replay.evaluators.answers.rewording import only_reworded
from tracekit_replay.evaluators.answers.tool_data import ToolData
from tracekit_replay.evaluators.answers.wording import wording
from tracekit_replay.evaluators.comparison import Comparison, Finding
from tracekit_replay.matching.values import canonical

ANSWER_EVALUATORS: dict[str, Callable[[AnswerPair], Iterator[Fault]]] = {"facts": facts, "wording": wording}


def check_answer(both: Comparison, evaluators: Collection[str]) -> Iterator[tuple[str, Finding]]:
    """Gives each evaluator's first finding. In a structured answer, each field has its own."""
    golden, trial = both.golden.answer, both.trial.answer
    # Even the golden's own words can be wrong, if this time the tools did not give what they tell.
    if golden == trial and (both.same_calls or _got_the_same_results(both)) and not both.matcher.rules:
        return
    if (
        both.same_calls
        and "{" not in golden
        and "`" not in golden
        and only_reworded(golden, trial, both.golden)
    ):
        return
    golden, trial = structured.unwrapped(golden), structured.unwrapped(trial)
    expected = ToolData(both.golden, both.roles)
    own = expected if both.same_calls else ToolData(both.trial, both.roles)
    findings, texts = list[Finding](), [("", golden, trial)]
    # A tool call that the golden's model wrote out as text sets no format for the answer.
    if (fields := structured.parse(golden)) is not None and (
        structured.parse(trial) or not breaks_off(golden)
    ):
        findings, texts = structured.compare(fields, trial, both.matcher.rules, expected, own)
    elif not expected.writes and (changed := structured.changed_value(golden, trial, both.matcher.rules)):
        findings, texts = changed, []
    yield from (("facts", finding) for finding in findings if "facts" in evaluators)
    for field, golden, trial in texts:
        if golden == trial and (both.same_calls or _got_the_same_results(both)):
            continue
        answers = AnswerPair(both.request, golden, trial, expected, own, both.trial.tools)
        for name in evaluators:
            if fault := next(ANSWER_EVALUATORS[name](answers), None):
                yield (
                    name,
                    Finding("answer", f"{field}: {fault.reason}" if field else fault.reason, fault.step),
                )


def _got_the_same_results(both: Comparison) -> bool:
    golden, trial = (
        {
            call.name if call.result is None else canonical(call.result)
            for call in side.calls
            if not call.missed
        }
        for side in (both.golden, both.trial)
    )
    return golden <= trial
