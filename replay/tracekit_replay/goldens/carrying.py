"""Completing a trial whose call missed in playback, from what its golden recorded.

After a miss the agent saw an error that production would not have given it. Its retries and its apology
are therefore no behaviour to accept, and the golden has to tell how the run would have gone on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracekit_collectors.attributes import MISS_MARKER
from tracekit_collectors.trajectory import ToolCall, Trajectory
from tracekit_replay.goldens.drafts import draft_call
from tracekit_replay.goldens.model import Behaviour, Golden, GoldenCall, ModelTurn, Source
from tracekit_replay.goldens.substitution import Substitution
from tracekit_replay.scoring.alignment import align
from tracekit_replay.scoring.arguments import is_read_only, same_arguments
from tracekit_replay.settings import Settings


class Carrier:
    """For one turn of a golden. `notes` says what was not observed."""

    def __init__(self, golden: Golden, settings: Settings) -> None:
        self._golden = golden
        self._settings = settings
        self._rules = [*settings.rules, *golden.rules]
        self.notes: list[str] = []

    def complete(self, trial: Trajectory) -> Behaviour:
        base = min(self._golden.behaviours(), key=lambda each: self._distance(each, trial.tool_calls))
        source = Source(trace_id=base.source and base.source.trace_id, response_model=trial.response_model)
        made: list[ToolCall] = []
        for position, call in enumerate(trial.tool_calls):
            later = trial.tool_calls[position + 1 :]
            if not call.missed:
                made.append(call)
            elif self._did_without(call, later, self._unmade(base, made)):
                self.notes.append(
                    f"{call.name} is left out: it only reads, and the agent went on without it."
                )
            else:
                return self._go_on(base, made, call, later).model_copy(update={"source": source})
        answer = base.output_text if trial.error or _tells_of_miss(trial.output_text) else trial.output_text
        return Behaviour(tool_calls=[*map(_observed, made)], output_text=answer, source=source)

    def _go_on(
        self, base: Behaviour, made: list[ToolCall], missed: ToolCall, later: Sequence[ToolCall]
    ) -> Behaviour:
        unmade = self._unmade(base, made)
        twin = self._twin(missed, unmade)
        changes = Substitution(twin.args if twin else missed.args, missed.args)
        # A sub-agent around the missed call reported the miss, not its work.
        calls = [
            _carried(call, self._twin(call, base.tool_calls), changes)
            if call.name == missed.inside or _tells_of_miss([call.result, call.error])
            else draft_call(call)
            for call in made
        ]
        rest = [
            _carried(replace(_as_call(call), args=changes.in_value(call.args)), call, changes)
            for call in _still_to_come(base, unmade, twin, later)
        ]
        answer = changes.in_text(base.output_text) if twin and base.output_text else None
        completed = Behaviour(tool_calls=[*calls, _carried(missed, twin, changes), *rest], output_text=answer)
        self.notes += _notes(missed.name, twin is not None, changes, rest, answer)
        if twin is None or completed.path != base.path:
            return completed
        replies = [_reply(reply, twin, missed, changes) for reply in base.model_turns]
        return completed.model_copy(update={"model_turns": replies})

    def _distance(self, behaviour: Behaviour, calls: Sequence[ToolCall]) -> tuple[int, int]:
        end = next(position for position, call in enumerate(calls, 1) if call.missed)
        steps = [step for step in align(behaviour.tool_calls, calls[:end], self._rules) if step.trial]
        return sum(step.status == "added" for step in steps), sum(len(step.differences) for step in steps)

    def _unmade(self, base: Behaviour, made: Sequence[ToolCall]) -> list[GoldenCall]:
        unmade = list(base.tool_calls)
        for call in made:
            for position, other in enumerate(unmade):
                if call.name == other.name and same_arguments(call.name, other.args, call.args, self._rules):
                    del unmade[position]
                    break
        return unmade

    def _twin(self, call: ToolCall, candidates: Sequence[GoldenCall]) -> GoldenCall | None:
        """The call to the same tool that differs least."""
        steps = [align([each], [call], self._rules)[0] for each in candidates if each.name == call.name]
        closest = min(steps, key=lambda step: len(step.differences), default=None)
        return closest.golden if closest and isinstance(closest.golden, GoldenCall) else None

    def _did_without(self, missed: ToolCall, later: Sequence[ToolCall], unmade: list[GoldenCall]) -> bool:
        """Whether this was an extra read, after which the agent still did the golden's work."""
        went_on = {call.name for call in later if not (call.missed and call.name == missed.name)}
        needed = {call.name for call in unmade if call.name == missed.name or not self._reads(call)}
        reads_are_free = (self._golden.match or self._settings.match) == "effects"
        # A later miss may have stopped it halfway through that work.
        did_work = needed <= went_on or any(call.missed and call.name in needed & went_on for call in later)
        return reads_are_free and self._reads(missed) and bool(went_on) and did_work

    def _reads(self, call: GoldenCall | ToolCall) -> bool:
        return is_read_only(call.name, call.read_only, self._settings.read_only)


def _as_call(call: GoldenCall) -> ToolCall:
    return ToolCall(call.name, call.args, read_only=call.read_only, inside=call.inside)


def _observed(call: ToolCall) -> GoldenCall:
    is_spoilt = _tells_of_miss([call.result, call.error])
    return _carried(call, None, Substitution(None, None)) if is_spoilt else draft_call(call)


def _carried(call: ToolCall, twin: GoldenCall | None, changes: Substitution) -> GoldenCall:
    recorded = twin.document() if twin else {}
    outcome = {
        key: changes.in_value(recorded[key])
        for key in ("result", "error", "state_changes")
        if key in recorded
    }
    return GoldenCall(
        name=call.name,
        args=call.args,
        read_only=call.read_only,
        inside=call.inside,
        carried_over=True,
        **outcome,
    )


def _still_to_come(
    base: Behaviour, unmade: list[GoldenCall], twin: GoldenCall | None, later: Sequence[ToolCall]
) -> list[GoldenCall]:
    """A call that the trial had passed by was dropped, unless the trial made it afterwards."""
    waiting = {id(call) for call in unmade if call is not twin}
    passed = [
        position
        for position, call in enumerate(base.tool_calls)
        if (call is twin if twin else id(call) not in waiting)
    ]
    reached, postponed = max(passed, default=-1), {call.name for call in later if not call.missed}
    return [
        call
        for position, call in enumerate(base.tool_calls)
        if id(call) in waiting and (position > reached or call.name in postponed)
    ]


def _reply(reply: ModelTurn, twin: GoldenCall, missed: ToolCall, changes: Substitution) -> ModelTurn:
    def args_of(call: GoldenCall) -> Any:
        return (
            missed.args if (call.name, call.args) == (twin.name, twin.args) else changes.in_value(call.args)
        )

    calls = [GoldenCall(name=call.name, args=args_of(call)) for call in reply.calls]
    return ModelTurn(text=reply.text and changes.in_text(reply.text), calls=calls)


def _tells_of_miss(value: Any) -> bool:
    return MISS_MARKER in str(value)


def _notes(
    tool: str, has_twin: bool, changes: Substitution, rest: Sequence[GoldenCall], answer: str | None
) -> list[str]:
    parts = [f"the result of {tool}"] if has_twin else []
    parts += [f"the later calls ({', '.join(call.name for call in rest)})"] if rest else []
    parts += ["the answer"] if answer else []
    how = f", with {changes}" if str(changes) else ""
    notes = [f"Carried over from the golden and not observed{how}: {'; '.join(parts)}."] if parts else []
    if not has_twin:
        notes.append(
            f"The golden has no call like {tool}, so it has no result (playback gives null), "
            "and the answer is not checked."
        )
    return notes
