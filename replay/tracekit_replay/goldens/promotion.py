"""How traces become goldens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.trajectory import ToolCall, Trajectory
from tracekit_replay.goldens.case_ids import derive_case_id, request_key
from tracekit_replay.goldens.conversations import whole_conversations, with_history
from tracekit_replay.goldens.drafts import draft_behaviour, draft_call, draft_golden, objection
from tracekit_replay.goldens.editing import (
    CaseEditor,
    adds_nothing,
    fetch_sources,
    source_ids,
    source_turns,
    supersedes,
    turns_of,
    with_behaviours,
)
from tracekit_replay.goldens.files import golden_path, load_goldens, masked_document, write_golden
from tracekit_replay.goldens.model import Behaviour, Golden, Turn
from tracekit_replay.goldens.personal import Replacement
from tracekit_replay.project import Project
from tracekit_replay.validation import validate

_Action = Literal["created", "variant", "updated", "replaced", "unchanged", "refused"]


@dataclass(frozen=True)
class Promotion:
    trace_id: str
    action: _Action
    case_id: str | None = None
    path: Path | None = None
    reason: str | None = None
    """Why it was refused, and the mend."""
    replacements: list[Replacement] = field(default_factory=list)
    warning: str | None = None
    golden: Golden | None = None
    """As its file holds it, or would after a dry run."""


def promote(
    project: Project,
    trajectories: Sequence[Trajectory],
    *,
    case_id: str | None = None,
    keep_personal_data: bool = False,
    dry_run: bool = False,
    conversation: bool = False,
) -> list[Promotion]:
    """One promotion for each trace, or for each conversation. A refusal does not stop the others."""
    promoter = Promoter(project, keep_personal_data)
    cases = as_cases(project, trajectories, conversation)
    return [promoter.promote(turns, case_id, dry_run) for turns in cases]


def as_cases(
    project: Project, trajectories: Sequence[Trajectory], conversation: bool
) -> list[list[Trajectory]]:
    """The turns of each case to be."""
    if conversation:
        return whole_conversations(project, trajectories)
    return [[trajectory] for trajectory in with_history(project, trajectories)]


def add_recordings(project: Project, case_id: str, calls: Sequence[ToolCall]) -> int:
    """Gives how many of the calls had no recording yet."""
    golden, editor = CaseEditor.open(project, case_id)
    answered = Behaviour(tool_calls=[draft_call(call) for call in calls if not call.missed])
    behaviours = [behaviour for turn in turns_of(golden) for behaviour in turn.behaviours()]
    known = [*golden.recordings, *(call for behaviour in behaviours for call in behaviour.tool_calls)]
    count = len(known)
    for call in editor.cleaned(answered).tool_calls:
        if not any(call.name == other.name and call.args == other.args for other in known):
            known.append(call)
    if new := known[count:]:
        golden = editor.with_stand_ins(golden.model_copy(update={"recordings": [*golden.recordings, *new]}))
        write_golden(project.goldens_folder, case_id, golden, project.settings.masking.masker())
    return len(new)


class Promoter:
    """Reads the goldens once, for any number of promotions.

    With `replace`, the first trace of a case takes the place of all its behaviours, so give the newest first.
    """

    def __init__(self, project: Project, keep_personal_data: bool = False, replace: bool = False) -> None:
        self._replace = replace
        self._settled: set[str | None] = set()
        self._folder = project.goldens_folder
        self._masker = project.settings.masking.masker()
        self._keep = keep_personal_data
        self._goldens: dict[str, Golden] = {}
        self._file_names: dict[str, str] = {}
        self._by_trace: defaultdict[str, set[str]] = defaultdict(set)
        self._by_request: defaultdict[str, set[str]] = defaultdict(set)
        self._by_stand_ins: defaultdict[str, set[str]] = defaultdict(set)
        goldens = load_goldens(self._folder)
        self._sources = fetch_sources(project, list(goldens.values()))
        for case_id, golden in goldens.items():
            self._remember(case_id, golden)

    def promote(
        self, turns: Sequence[Trajectory], case_id: str | None = None, dry_run: bool = False
    ) -> Promotion:
        promotion = self.preview(turns, case_id)
        if promotion.case_id and promotion.golden and promotion.action != "unchanged":
            try:
                if not dry_run:
                    write_golden(self._folder, promotion.case_id, promotion.golden, self._masker)
            except TracekitError as error:
                return Promotion(promotion.trace_id, "refused", reason=str(error))
            self._sources.update({turn.trace_id: turn for turn in turns})
            self._remember(promotion.case_id, promotion.golden)
        self._settled.add(promotion.case_id)
        return promotion

    def preview(self, turns: Sequence[Trajectory], case_id: str | None = None) -> Promotion:
        try:
            for turn in turns:
                if reason := objection(turn):
                    raise TracekitError(reason if len(turns) == 1 else f"Turn {turn.trace_id}: {reason}")
            return self._plan(turns, case_id)
        except TracekitError as error:
            return Promotion(turns[0].trace_id, "refused", reason=str(error))

    def _plan(self, turns: Sequence[Trajectory], wanted_id: str | None) -> Promotion:
        raw = self._masked(turns)
        editor = CaseEditor(None, {}, self._masker)
        fresh = raw if self._keep else editor.with_stand_ins(editor.cleaned(raw))
        for case_id in self._cases_for(turns, raw, fresh):
            if wanted_id in (None, case_id):
                return self._join(case_id, turns, raw, fresh)
        case_id = wanted_id or derive_case_id(fresh)
        if not wanted_id and case_id.casefold() in self._file_names:
            case_id += f"-{turns[0].trace_id[-8:]}"
        if taken := self._file_names.get(case_id.casefold()):
            raise TracekitError(
                f'The case "{taken}" exists, with another input. Choose another case id, or delete its file.'
            )
        path = golden_path(self._folder, case_id)
        warning = _prompt_warning(turns, editor.replacements)
        return Promotion(
            turns[0].trace_id, "created", case_id, path, None, editor.replacements, warning, fresh
        )

    def _cases_for(self, turns: Sequence[Trajectory], raw: Golden, fresh: Golden) -> Iterator[str]:
        for case_id in sorted(self._by_trace[turns[-1].trace_id]):
            if bool(self._goldens[case_id].turns) == bool(raw.turns):
                yield case_id
        yield from sorted(self._by_request[request_key(raw)])
        # With the source trace gone, only the recordings can tell whether this is the same person.
        for case_id in sorted(self._by_stand_ins[request_key(fresh)]):
            if not _recordings_clash(self._goldens[case_id], fresh):
                yield case_id

    def _join(self, case_id: str, turns: Sequence[Trajectory], raw: Golden, fresh: Golden) -> Promotion:
        golden = self._goldens[case_id]
        path = self._folder / f"{case_id}.json"
        if self._keep and golden.stand_ins:
            return self._restore(case_id, turns, raw)
        # With the source trace gone, the case was found by stand-ins that were counted off afresh.
        is_traceable = not golden.stand_ins or source_turns(golden, self._sources)
        editor = CaseEditor(golden if is_traceable else None, self._sources, self._masker)
        joined = golden
        if case_id not in (self._settled if self._replace else self._by_trace[turns[-1].trace_id]):
            new = fresh if self._keep else editor.cleaned(raw)
            for index, (old, turn) in enumerate(zip(turns_of(golden), turns_of(new), strict=False)):
                joined = with_behaviours(joined, index, self._behaviours(old, turn, turns[index]))
        if joined.document() == golden.document():
            return Promotion(turns[0].trace_id, "unchanged", case_id, path, golden=golden)
        action: _Action = (
            "replaced" if self._replace else "variant" if _size(joined) > _size(golden) else "updated"
        )
        joined = editor.with_stand_ins(joined)
        return Promotion(turns[0].trace_id, action, case_id, path, None, editor.replacements, golden=joined)

    def _behaviours(self, old: Turn, new: Behaviour, trace: Trajectory) -> list[Behaviour]:
        accepted = old.behaviours()
        if self._replace:
            return [new]
        for position, each in enumerate(accepted):
            if supersedes(new, each) and not trace.run_id:
                return [*accepted[:position], new, *accepted[position + 1 :]]
        # A person may have corrected the golden since; its traces still show what it was.
        originals = [self._sources.get(each.source.trace_id or "") for each in accepted if each.source]
        is_known = any(adds_nothing(new, each) for each in accepted) or any(
            adds_nothing(draft_behaviour(trace), draft_behaviour(each)) for each in originals if each
        )
        return accepted if is_known else [*accepted, new]

    def _restore(self, case_id: str, turns: Sequence[Trajectory], raw: Golden) -> Promotion:
        """Puts the personal data back into a case, if nobody has changed it since it was promoted."""
        path = self._folder / f"{case_id}.json"
        editor = CaseEditor(None, {}, self._masker)
        if editor.with_stand_ins(editor.cleaned(raw)).document() != self._goldens[case_id].document():
            raise TracekitError(
                f"{path} has this input with stand-ins. Delete it to promote the real values."
            )
        return Promotion(turns[0].trace_id, "created", case_id, path, golden=raw)

    def _masked(self, turns: Sequence[Trajectory]) -> Golden:
        return validate(Golden, masked_document(draft_golden(turns), self._masker), "The trace")

    def _remember(self, case_id: str, golden: Golden) -> None:
        self._goldens[case_id] = golden
        self._file_names[case_id.casefold()] = case_id
        self._by_request[request_key(golden)].add(case_id)
        for trace_id in source_ids(golden):
            self._by_trace[trace_id].add(case_id)
        if originals := source_turns(golden, self._sources):
            self._by_request[request_key(draft_golden(originals))].add(case_id)
        else:
            self._by_stand_ins[request_key(golden)].add(case_id)


def _size(golden: Golden) -> int:
    return sum(len(turn.behaviours()) for turn in turns_of(golden))


def _recordings_clash(golden: Golden, other: Golden) -> bool:
    return any(
        (call.name, call.args) == (twin.name, twin.args) and call.result != twin.result
        for turn, other_turn in zip(turns_of(golden), turns_of(other), strict=False)
        for call in turn.tool_calls
        if not call.carried_over
        for twin in other_turn.tool_calls
    )


def _prompt_warning(turns: Sequence[Trajectory], replacements: Sequence[Replacement]) -> str | None:
    prompts = "\n".join({call.system_prompt or "" for turn in turns for call in turn.model_calls})
    if shared := sorted({each.original for each in replacements if each.original in prompts}):
        return (
            f"The system prompt holds {', '.join(shared)} too, so a replay may use the real value where the "
            "golden has a stand-in. Add an `ignore` rule for it, or promote with --keep-personal-data."
        )
    return None
