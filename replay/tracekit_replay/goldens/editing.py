"""Changing one case. Whatever is added loses its credentials and gets the case's own stand-ins."""

import json
from collections.abc import Mapping, Sequence
from difflib import unified_diff
from typing import TypeVar

from tracekit_collectors.masking import Masker
from tracekit_collectors.trajectory import Trajectory
from tracekit_replay.goldens.conversations import with_history
from tracekit_replay.goldens.drafts import draft_behaviour, draft_golden
from tracekit_replay.goldens.files import golden_path, masked_document, read_golden
from tracekit_replay.goldens.model import Behaviour, Golden, Turn
from tracekit_replay.goldens.personal import Replacement, StandIns
from tracekit_replay.json_files import file_text
from tracekit_replay.project import Project
from tracekit_replay.validation import validate

Part = TypeVar("Part", bound=Behaviour)


class CaseEditor:
    def __init__(self, golden: Golden | None, sources: Mapping[str, Trajectory], masker: Masker) -> None:
        self._masker = masker
        self.replacements: list[Replacement] = []
        written = golden.document() if golden else {}
        self._stand_ins = StandIns(written)
        if golden and golden.stand_ins:
            # No file says whom a stand-in is for. Going through the case's traces again finds that out.
            if originals := source_turns(golden, sources):
                self.cleaned(draft_golden(originals))
            for trace_id in source_ids(golden):
                if trace_id in sources:
                    self.cleaned(draft_behaviour(sources[trace_id]))
        self.replacements.clear()
        self._stand_ins.reserve(written)

    @classmethod
    def open(cls, project: Project, case_id: str) -> tuple[Golden, "CaseEditor"]:
        golden = read_golden(golden_path(project.goldens_folder, case_id))
        sources = fetch_sources(project, [golden] if golden.stand_ins else [])
        return golden, cls(golden, sources, project.settings.masking.masker())

    def cleaned(self, part: Part) -> Part:
        document, replacements = self._stand_ins.replace(masked_document(part, self._masker))
        self.replacements += replacements
        return validate(type(part), document, "The trace")

    def with_stand_ins(self, golden: Golden) -> Golden:
        """Lists those that were used, so that replay keeps them from live tools."""
        used = {replacement.stand_in for replacement in self.replacements}
        # The last four digits of a card are nobody's by themselves.
        listed = sorted(each for each in used - {*golden.stand_ins} if len(each) > 4)
        return golden.model_copy(update={"stand_ins": [*golden.stand_ins, *listed]})


def turns_of(golden: Golden) -> list[Turn]:
    return [golden, *golden.turns]


def with_behaviours(golden: Golden, turn: int, behaviours: Sequence[Behaviour]) -> Golden:
    """The golden with these as the accepted ways to handle one of its turns."""
    first, *variants = (
        Behaviour(**{key: getattr(behaviour, key) for key in Behaviour.model_fields})
        for behaviour in behaviours
    )
    update = {**dict(first), "variants": variants}
    if turn == 0:
        return golden.model_copy(update=update)
    turns = list(golden.turns)
    turns[turn - 1] = turns[turn - 1].model_copy(update=update)
    return golden.model_copy(update={"turns": turns})


def adds_nothing(new: Behaviour, accepted: Behaviour) -> bool:
    """After the same calls, playback serves `accepted`'s results: an answer to other results cannot recur."""
    if calls_key(new) != calls_key(accepted):
        return False
    return new.output_text == accepted.output_text or _outcomes(new) != _outcomes(accepted)


def supersedes(new: Behaviour, accepted: Behaviour) -> bool:
    """Whether `new` shows how a run goes on from where `accepted` was only carried over."""
    known = next((count for count, call in enumerate(accepted.tool_calls, 1) if call.carried_over), None)
    return known is not None and calls_key(new, known) == calls_key(accepted, known)


def calls_key(behaviour: Behaviour, first: int | None = None) -> str:
    return json.dumps([[call.name, call.args] for call in behaviour.tool_calls[:first]], sort_keys=True)


def source_ids(golden: Golden) -> list[str]:
    sources = (behaviour.source for turn in turns_of(golden) for behaviour in turn.behaviours())
    return [source.trace_id for source in sources if source and source.trace_id]


def source_turns(golden: Golden, sources: Mapping[str, Trajectory]) -> list[Trajectory]:
    """The traces that the golden was first made from, if the store still has them all.

    A trial is not one of them: it knew only the stand-ins.
    """
    trace_ids = [(turn.source.trace_id if turn.source else None) or "" for turn in turns_of(golden)]
    found = [
        sources[trace_id] for trace_id in trace_ids if trace_id in sources and not sources[trace_id].run_id
    ]
    return found if len(found) == len(trace_ids) else []


def fetch_sources(project: Project, goldens: Sequence[Golden]) -> dict[str, Trajectory]:
    trace_ids = [trace_id for golden in goldens for trace_id in source_ids(golden)]
    found = with_history(project, project.store.trajectories(trace_ids)) if trace_ids else []
    return {trajectory.trace_id: trajectory for trajectory in found}


def file_diff(case_id: str, before: Golden, after: Golden) -> str:
    old, new = (file_text(golden.document()).split("\n") for golden in (before, after))
    return "\n".join(unified_diff(old, new, f"a/{case_id}.json", f"b/{case_id}.json", lineterm=""))


def _outcomes(behaviour: Behaviour) -> list[object]:
    return [call.outcome for call in behaviour.tool_calls]
