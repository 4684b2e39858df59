"""Tells an edit of the system prompt from what differs between any two trials."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import Indel, Levenshtein

from tracekit_replay.drift.observation import ENOUGH_CASES
from tracekit_replay.drift.text import diff
from tracekit_replay.records import Cause, Observed

LEAST_LIKENESS = 0.5
"""Two prompts with fewer words in common belong to different agents."""
MOST_CANDIDATES = 3
MOST_DIFFS = 3
_WORD = re.compile(r"\w+|\s+|.")

Edit = tuple[str, str]


@dataclass(frozen=True)
class Rewrite:
    case_id: str
    old: str
    new: str
    trials: int
    """How often either side was seen. A value that is fresh in every trial is seen once."""


def prompt_change(before: Observed, now: Observed) -> Cause | None:
    cases = _comparable_cases(before, now)
    rewrites = [
        rewrite
        for case_id, (old, new) in cases.items()
        for rewrite in _rewrites(case_id, old, new, before, now)
    ]
    sightings: Counter[Edit] = Counter()
    for rewrite in rewrites:
        sightings.update(dict.fromkeys(_edits(rewrite), rewrite.trials))
    real = {edit for edit, count in sightings.items() if count > 1}
    if not real and (len(rewrites) == 1 or 2 * len(rewrites) <= len(cases)):
        real = set(sightings)
    edited = [rewrite for rewrite in rewrites if real & _edits(rewrite)]
    if not edited:
        return None
    count = len({rewrite.case_id for rewrite in edited})
    where = f" in {count} of {len(cases)} cases" if count < len(cases) else ""
    return Cause(
        kind="system_prompt", summary=f"the system prompt changed{where}", detail=_diffs(edited, real)
    )


def _comparable_cases(before: Observed, now: Observed) -> dict[str, tuple[list[str], list[str]]]:
    """The hashes of the prompts of each case that both runs tried."""
    old, new = before.case_prompts, now.case_prompts
    if shared := sorted(old.keys() & new.keys()):
        return {case_id: (old[case_id], new[case_id]) for case_id in shared}
    if min(len(old), len(new)) < ENOUGH_CASES:
        return {}
    # With no case in common, only a prompt that all cases of a run share says anything.
    old_common, new_common = (sorted(set.intersection(*map(set, run.values()))) for run in (old, new))
    return {"": (old_common, new_common)} if old_common and new_common else {}


def _rewrites(
    case_id: str, old: list[str], new: list[str], before: Observed, now: Observed
) -> Iterator[Rewrite]:
    gone = Counter(before.system_prompts[key] for key in old if key not in now.system_prompts)
    came = Counter(now.system_prompts[key] for key in new if key not in before.system_prompts)
    if bool(old) != bool(new):
        gone, came = (gone, Counter([""])) if old else (Counter([""]), came)
    # Where one prompt stayed, an unlike newcomer is another agent that got its first turn.
    least = LEAST_LIKENESS if set(old) & set(new) else 0
    for text, trials in came.most_common(MOST_CANDIDATES):
        likeness = {
            candidate: Indel.normalized_similarity(candidate.split(), text.split())
            for candidate, _ in gone.most_common(MOST_CANDIDATES)
        }
        if likeness and likeness[closest := max(likeness, key=likeness.__getitem__)] >= least:
            yield Rewrite(case_id, closest, text, max(trials, gone.pop(closest)))


@lru_cache(maxsize=256)
def _pieces(old: str, new: str) -> list[Edit]:
    """Both texts, cut at the same places into stretches that are equal or were replaced."""
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    return [
        (
            "".join(old_words[step.src_start : step.src_end]),
            "".join(new_words[step.dest_start : step.dest_end]),
        )
        for step in Levenshtein.opcodes(old_words, new_words, score_hint=32)
    ]


def _edits(rewrite: Rewrite) -> set[Edit]:
    return {(old, new) for old, new in _pieces(rewrite.old, rewrite.new) if old != new}


def _diffs(rewrites: list[Rewrite], real: set[Edit]) -> str:
    """One diff for each distinct set of real edits, the commonest first, with the noise left out."""
    examples = {frozenset(real & _edits(rewrite)): rewrite for rewrite in reversed(rewrites)}
    counts = Counter(frozenset(real & _edits(rewrite)) for rewrite in rewrites)
    diffs = []
    for edits, _ in counts.most_common(MOST_DIFFS):
        example = examples[edits]
        edited = "".join(
            new if (old, new) in edits else old for old, new in _pieces(example.old, example.new)
        )
        diffs.append(diff(example.old, edited, "system prompt"))
    return "\n".join(diffs)
