"""Changing one case. Whatever is added loses its credentials and gets the case's own stand-ins."""

from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.masking import Masker
from tracekit_replay.core.golden import Behaviour, Golden
from tracekit_replay.core.validation import validate
from tracekit_replay.goldens.conversations import with_history
from tracekit_replay.goldens.drafts import draft_behaviour, draft_golden
from tracekit_replay.goldens.files import Part, golden_path, load_goldens, masked_document, read_golden
from tracekit_replay.goldens.personal import Replacement, StandIns
from tracekit_replay.goldens.personal.recogniser import NameRecogniser
from tracekit_replay.goldens.prompt_stand_ins import about_the_user, mark_places, system_prompts
from tracekit_replay.project import Project

_PROMPT = "system prompt"


class CaseEditor:
    def __init__(self, stand_ins: StandIns, masker: Masker) -> None:
        self._stand_ins, self._masker = stand_ins, masker
        self.replacements: list[Replacement] = []

    @classmethod
    def new(cls, first_turn: Trajectory, project: Project) -> Self:
        return cls(StandIns(None, first_turn, name_recogniser(project)), project.masker)

    @classmethod
    def of(cls, golden: Golden, sources: Mapping[str, Trajectory], project: Project) -> Self:
        written, originals = golden.document(), source_turns(golden, sources)
        stand_ins = StandIns(written, originals[0] if originals else None, name_recogniser(project))
        editor = cls(stand_ins, project.masker)
        if golden.stand_ins:
            # No file says whom a stand-in is for. Going through the case's traces again finds that out.
            if originals:
                editor.cleaned_case(originals)
            replayed = {each.trace_id for each in originals}
            for trace_id in source_ids(golden):
                if trace_id in sources and trace_id not in replayed:
                    editor.cleaned(draft_behaviour(sources[trace_id]))
        editor.replacements.clear()
        editor._stand_ins.reserve(written)
        return editor

    @classmethod
    def open(cls, project: Project, case_id: str) -> tuple[Golden, Self]:
        golden = read_golden(golden_path(project.goldens_folder, case_id))
        sources = fetch_sources(project, [golden] if golden.stand_ins else [], at_hand={})
        return golden, cls.of(golden, sources, project)

    def cleaned(self, part: Part) -> Part:
        document, replacements = self._stand_ins.replace(masked_document(part, self._masker))
        self.replacements += replacements
        return validate(type(part), document, "The trace")

    def cleaned_case(self, turns: Sequence[Trajectory]) -> Golden:
        """Drafts a new case. What its system prompt says about the user is personal data of the case too."""
        real, prompt = draft_golden(turns), system_prompts(turns)
        context = {**real.context, _PROMPT: about_the_user(prompt)}
        golden = self.cleaned(real.model_copy(update={"context": context}))
        del golden.context[_PROMPT]
        stand_ins = {each.original: each.stand_in for each in self.replacements}
        return self.with_stand_ins(
            golden.model_copy(update={"prompt_stand_ins": mark_places(prompt, stand_ins)})
        )

    def with_stand_ins(self, golden: Golden) -> Golden:
        """Lists those that were used, so that replay keeps them from live tools."""
        used = {replacement.stand_in for replacement in self.replacements}
        # The last four digits of a card are nobody's by themselves.
        listed = sorted(each for each in used - {*golden.stand_ins} if len(each) > 4)
        return golden.model_copy(update={"stand_ins": [*golden.stand_ins, *listed]})


def name_recogniser(project: Project) -> NameRecogniser | None:
    model = project.settings.name_model
    return NameRecogniser(model, project.root) if model else None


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


def is_same(new: Behaviour, accepted: Behaviour) -> bool:
    same_work = (new.tool_calls, new.output_text) == (accepted.tool_calls, accepted.output_text)
    return same_work and _same_course(new, accepted)


def adds_nothing(new: Behaviour, accepted: Behaviour) -> bool:
    """After the same calls, playback serves `accepted`'s results: an answer to other results cannot recur."""
    if calls_key(new) != calls_key(accepted) or not _same_course(new, accepted):
        return False
    return new.output_text == accepted.output_text or _outcomes(new) != _outcomes(accepted)


def supersedes(new: Behaviour, accepted: Behaviour) -> bool:
    """Whether `new` shows how a run goes on from where `accepted` was only carried over."""
    known = next((count for count, call in enumerate(accepted.tool_calls, 1) if call.carried_over), None)
    return known is not None and calls_key(new, known) == calls_key(accepted, known)


def calls_key(behaviour: Behaviour, first: int | None = None) -> tuple[str, ...]:
    return tuple(call.key for call in behaviour.tool_calls[:first])


def source_ids(golden: Golden) -> list[str]:
    sources = (behaviour.source for behaviour in golden.all_behaviours)
    return [source.trace_id for source in sources if source and source.trace_id]


def golden_sources(folders: Iterable[Path]) -> set[str]:
    """Lists the traces that the goldens in these folders were made from."""
    goldens = (golden for folder in folders for golden in load_goldens(folder).values())
    return {trace_id for golden in goldens for trace_id in source_ids(golden)}


def first_source_ids(golden: Golden) -> list[str]:
    """Of each turn's own behaviour, and empty where it has no source."""
    return [(turn.source and turn.source.trace_id) or "" for turn in golden.all_turns]


def source_turns(golden: Golden, sources: Mapping[str, Trajectory]) -> list[Trajectory]:
    """The traces that the golden was first made from, if the store still has them all.

    A trial is not one of them: it knew only the stand-ins.
    """
    trace_ids = first_source_ids(golden)
    found = [
        sources[trace_id] for trace_id in trace_ids if trace_id in sources and not sources[trace_id].run_id
    ]
    return found if len(found) == len(trace_ids) else []


def fetch_sources(
    project: Project, goldens: Sequence[Golden], at_hand: Container[str]
) -> dict[str, Trajectory]:
    trace_ids = [each for golden in goldens for each in source_ids(golden) if each not in at_hand]
    found = with_history(project, project.store.trajectories(trace_ids)) if trace_ids else []
    return {trajectory.trace_id: trajectory for trajectory in found}


def _same_course(new: Behaviour, accepted: Behaviour) -> bool:
    asked, were_asked = ([(each.name, each.args) for each in side.approvals] for side in (new, accepted))
    return accepted.handoffs in (None, new.handoffs) and asked == were_asked


def _outcomes(behaviour: Behaviour) -> list[object]:
    return [call.outcome for call in behaviour.tool_calls]
