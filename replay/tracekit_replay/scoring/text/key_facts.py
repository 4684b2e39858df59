"""Where nothing was changed, the answer is all there is: it must carry what the golden's found out."""

from tracekit_replay.scoring.text import outcome
from tracekit_replay.scoring.text.comparison import FEW_FACTS, Comparison
from tracekit_replay.scoring.text.prose import same_language
from tracekit_replay.scoring.text.words import (
    CONTRASTING,
    GENERAL_STEMS,
    SYNONYMS,
    are_synonyms,
    is_rare,
    is_specific,
    words_of,
)


def key_facts(both: Comparison) -> dict[str, bool]:
    """Each key fact, and whether the trial's answer carries it."""
    lost = set(both.lost)
    carried = {fact.text: fact not in lost for fact in both.news if both.was_looked_up(fact)}
    sums = [fact for fact in both.news if carried and fact.kind == "money" and both.is_unsourced(fact)]
    if sums and (sums[0] is both.news[0] or sums[-1] not in lost):
        # Beside a sum that it worked out, what it looked up is only the working.
        return {sums[0].text: not lost.issuperset(sums)}
    carried |= _key_names(both)
    return carried if carried or both.golden_declines else _conclusion(both)


def most_left_out(both: Comparison, count: int) -> int:
    """Of so many key facts: none of a few, else half, and two thirds of a long answer's, which has asides."""
    if not both.golden.is_short:
        return count * 2 // 3
    return count // 2 if count > FEW_FACTS else 0


def is_vague(both: Comparison) -> bool:
    """For a golden with no key facts. The trial shares nothing with it, or tells nothing in particular."""
    golden, trial, request = both.golden, both.trial, both.request
    if not golden.topic or len(both.lost) < len(golden.facts) or not same_language(golden, trial):
        return False
    agrees = any(SYNONYMS[word] & trial.vocabulary for word in golden.vocabulary & CONTRASTING)
    if agrees or outcome.asks_back(golden) or outcome.takes_leave(trial):
        return False
    if both.findings:
        vague = trial.topic - request.topic <= GENERAL_STEMS
        if vague and not any(map(trial.mentions, both.findings)):
            return True
    elif golden.topic <= GENERAL_STEMS:
        return False
    return trial.topic.isdisjoint(golden.topic | request.topic) and golden.words[0] != "yes"


def _key_names(both: Comparison) -> dict[str, bool]:
    """A status or a category can be put in other words; a name cannot, except in another language."""
    golden, trial, carried = both.golden, both.trial, {}
    for name in both.findings if same_language(golden, trial) else ():
        if name in golden.text and not name.islower() and any(map(is_specific, words_of(name))):
            carried[name] = any(map(trial.mentions, name.split()))
        elif name in golden.vocabulary and is_rare(name) and golden.is_short:
            carried[name] = any(are_synonyms(name, word) for word in trial.vocabulary)
    return carried


def _conclusion(both: Comparison) -> dict[str, bool]:
    """Of what was worked out, the steps may go, but not the conclusion, which comes first or last."""
    golden, calls = both.golden, both.golden_calls
    figures = [fact for fact in both.news if fact not in calls.asked.facts]
    if not (figures or calls.lookups):
        figures = list(golden.facts)
    if not figures:
        return {}
    ends_on_a_step = not golden.is_short and any(
        fact in golden.facts and fact not in both.request.facts for fact in both.trial.facts[-1:]
    )
    kept = figures[0] not in both.lost or figures[-1] not in both.lost
    return {figures[-1].text: kept or ends_on_a_step or both.same_conclusion}
