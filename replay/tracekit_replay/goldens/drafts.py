"""From trajectories to the golden that they would make, before anything is replaced."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from typing import Any

from tracekit_collectors.core.attributes import OPENS_THREAD
from tracekit_collectors.core.trajectory import ToolCall, Trajectory
from tracekit_replay.core.golden import Behaviour, Golden, GoldenApproval, GoldenCall, ModelTurn, Source, Turn
from tracekit_replay.core.json_files import MAX_DEPTH, too_deep
from tracekit_replay.matching.schemas import free_text_rules


def objection(trajectory: Trajectory) -> str | None:
    """Why this run cannot be a golden, and the mend."""
    if trajectory.gaps:
        return " ".join(f"{gap.reason.rstrip('.')}. {gap.mend}" for gap in trajectory.gaps)
    if missed := sorted({call.name for call in trajectory.tool_calls if call.missed}):
        return (
            f"Playback had no recording for {', '.join(missed)}, so the agent got an error and no result. "
            "If the call was right, `tracekit accept RUN CASE` takes it into the golden."
        )
    if trajectory.error:
        return f"The run failed ({trajectory.error:.200}). Choose one that ended well."
    if trajectory.input is None:
        return "No input was recorded, so it cannot be replayed. Put @tracekit.agent on the agent's function."
    if not trajectory.tool_calls and not trajectory.output_text:
        return "It has no tool call and no answer, so there is nothing to check. Choose another run."
    calls = [[call.args, call.result, call.state_changes] for call in trajectory.tool_calls]
    if too_deep([trajectory.input, trajectory.history, trajectory.context, calls]):
        return f"A value in it is nested over {MAX_DEPTH} levels deep. Choose another run."
    return None


def draft_golden(turns: Sequence[Trajectory]) -> Golden:
    contexts = list(map(_context, turns))
    # A later turn has the state that the earlier ones left, and keeps whatever else it does not change.
    contexts[1:] = [
        {key: value for key, value in context.items() if key != "state" and value != before.get(key)}
        for before, context in pairwise(contexts)
    ]
    first, *later = (
        Turn(input=turn.input, time=_time(turn), context=context, **dict(draft_behaviour(turn)))
        for turn, context in zip(turns, contexts, strict=True)
    )
    tags = sorted({tag for turn in turns for tag in turn.tags})
    return Golden(
        **dict(first), history=turns[0].history, turns=later, tags=tags, rules=free_text_rules(turns)
    )


def draft_behaviour(trajectory: Trajectory) -> Behaviour:
    return Behaviour(
        tool_calls=[draft_call(call) for call in trajectory.tool_calls],
        output_text=trajectory.output_text,
        handoffs=trajectory.handoffs if trajectory.handoffs or trajectory.first_agent else None,
        approvals=[
            GoldenApproval(**asdict(approval))
            for approval in trajectory.approvals
            if approval.approved is not None
        ],
        source=Source(trace_id=trajectory.trace_id, response_model=trajectory.response_model),
        model_turns=_model_turns(trajectory),
    )


def draft_call(call: ToolCall) -> GoldenCall:
    outcome: dict[str, Any] = {"result": call.result} if call.error is None else {"error": call.error}
    return GoldenCall(
        name=call.name,
        args=call.args,
        state_changes=call.state_changes,
        read_only=call.read_only,
        inside=call.inside,
        **outcome,
    )


def _time(run: Trajectory) -> datetime | None:
    zone = timezone(timedelta(minutes=(run.utc_offset_seconds or 0) // 60))
    return datetime.fromtimestamp(run.start_ns // 10**9, zone) if run.start_ns else None


def _context(run: Trajectory) -> dict[str, Any]:
    """Leaves out what only repeats the input, so that editing the input is enough to change it."""

    def repeats_input(value: Any) -> bool:
        if isinstance(run.input, dict):
            return value in run.input.values()
        return value == run.input or (
            isinstance(value, str) and isinstance(run.input, str) and run.input in value
        )

    context = {key: value for key, value in run.context.items() if key != OPENS_THREAD}
    if isinstance(given := context.get("graph_input"), dict):
        context["graph_input"] = {key: value for key, value in given.items() if not repeats_input(value)}
    return {key: value for key, value in context.items() if not _is_blank(value)}


def _is_blank(value: Any) -> bool:
    return isinstance(value, dict) and all(item is None for item in value.values())


def _model_turns(trajectory: Trajectory) -> list[ModelTurn]:
    replies = [reply for reply in trajectory.model_calls if reply.error is None]
    requested = sorted(call.name for reply in replies for call in reply.requested_calls)
    made = sorted(call.name for call in trajectory.tool_calls if not call.inside)
    answers = [reply.output_text for reply in replies if not reply.requested_calls]
    is_unknown = not requested and not any(answers)
    if is_unknown or (requested == made and answers == [trajectory.output_text]):
        return []
    return [
        ModelTurn(
            text=reply.output_text,
            calls=[GoldenCall(name=call.name, args=call.args) for call in reply.requested_calls],
        )
        for reply in replies
    ]
