"""Traces that share a conversation id are the turns of one conversation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracekit_collectors.json_text import as_text
from tracekit_collectors.trajectory import Gap, Trajectory
from tracekit_replay.project import Project

_Key = tuple[str | None, str | None, str | None]


def whole_conversations(project: Project, trajectories: Sequence[Trajectory]) -> list[list[Trajectory]]:
    """Each conversation that one of these traces is in, once, with all its turns in order."""
    conversations = _conversations(project, trajectories)
    whole = (conversations.get(_key(trajectory), [trajectory]) for trajectory in trajectories)
    return list({turns[0].trace_id: turns for turns in whole}.values())


def with_history(project: Project, trajectories: Sequence[Trajectory]) -> list[Trajectory]:
    """A later turn that recorded no history, because a server kept it, gets it from the earlier traces."""
    conversations = _conversations(
        project, [each for each in trajectories if not each.history], earlier_only=True
    )
    return [_after(conversations.get(_key(each), []), each) for each in trajectories]


def _after(turns: Sequence[Trajectory], trajectory: Trajectory) -> Trajectory:
    earlier = [turn for turn in turns if turn.start_ns < trajectory.start_ns and not turn.error]
    if trajectory.history or not earlier:
        return trajectory
    if blank := next((turn for turn in earlier if turn.input is None), None):
        reason = f"The earlier turn {blank.trace_id} has no content, so this turn's history is unknown"
        gap = Gap("incomplete", reason, "Record the whole conversation with content.")
        return replace(trajectory, gaps=[*trajectory.gaps, gap])
    history = [message for turn in earlier for message in _messages(turn)]
    return replace(trajectory, history=[*earlier[0].history, *history])


def _messages(turn: Trajectory) -> list[dict[str, Any]]:
    asked = as_text(turn.input)
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": turn.output_text or ""}]


def _conversations(
    project: Project, trajectories: Sequence[Trajectory], earlier_only: bool = False
) -> dict[_Key, list[Trajectory]]:
    ids = sorted({trajectory.conversation_id for trajectory in trajectories if trajectory.conversation_id})
    if not ids:
        return {}
    sql = """SELECT trace_id, conversation_id, service, run_id, epoch_ns(start_time) AS start_ns
        FROM traces WHERE conversation_id IN (SELECT unnest(?))"""
    known = {each.trace_id: each for each in trajectories}
    latest = {_key(each): each.start_ns for each in sorted(trajectories, key=lambda each: each.start_ns)}
    # Reading a trajectory is the dear part, so none is read that is at hand or not wanted.
    unread = [
        row["trace_id"]
        for row in project.query(sql, [ids]).to_pylist()
        if (key := (row["conversation_id"], row["service"], row["run_id"])) in latest
        and row["trace_id"] not in known
        and not (earlier_only and row["start_ns"] > latest[key])
    ]
    known |= {each.trace_id: each for each in project.store.trajectories(unread)} if unread else {}
    conversations: dict[_Key, list[Trajectory]] = {}
    for turn in sorted(known.values(), key=lambda turn: turn.start_ns):
        if turn.conversation_id:
            conversations.setdefault(_key(turn), []).append(turn)
    return conversations


def _key(trajectory: Trajectory) -> _Key:
    return trajectory.conversation_id, trajectory.service, trajectory.run_id
