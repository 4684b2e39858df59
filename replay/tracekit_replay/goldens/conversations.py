"""Traces that share a conversation id are the turns of one conversation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tracekit_collectors.core.attributes import OPENS_THREAD
from tracekit_collectors.core.trajectory import Gap, Trajectory
from tracekit_replay.project import Project

_Key = tuple[str | None, str | None, str | None]

_TURNS = """
SELECT conversation_id, service, run_id, trace_id, epoch_us(start_time) AS start_us, input, output_text, error
FROM traces WHERE conversation_id IN (SELECT unnest(?)) ORDER BY start_time, trace_id
"""


class _Turn(NamedTuple):
    """What a history needs of a trace. Whole trajectories take several times as long to read."""

    trace_id: str
    start_us: int
    input: str | None
    output_text: str | None
    error: str | None


def whole_conversations(project: Project, trajectories: Sequence[Trajectory]) -> list[list[Trajectory]]:
    """Each conversation that one of these traces is in, once, with all its turns in order."""
    conversations = _conversations(project, trajectories)
    ids = {
        tuple(turn.trace_id for turn in conversations.get(_key(each), ())) or (each.trace_id,): None
        for each in trajectories
    }
    known = _read(project, [trace_id for turns in ids for trace_id in turns], trajectories)
    wanted = {each.trace_id for each in trajectories}
    threads = (thread for turns in ids for thread in _threads([known[trace_id] for trace_id in turns]))
    return [thread for thread in threads if any(turn.trace_id in wanted for turn in thread)]


def _threads(turns: Sequence[Trajectory]) -> list[list[Trajectory]]:
    """A program that keeps its threads in memory may call each of them "1"."""
    threads: list[list[Trajectory]] = []
    for turn in turns:
        if not threads or turn.context.get(OPENS_THREAD):
            threads.append([])
        threads[-1].append(turn)
    return threads


def with_history(project: Project, trajectories: Sequence[Trajectory]) -> list[Trajectory]:
    """A later turn that recorded no history, because a server kept it, gets it from the earlier traces."""
    conversations = _conversations(project, list(filter(_may_lack_history, trajectories)))
    earlier = [
        _before(each, conversations.get(_key(each), [])) if _may_lack_history(each) else []
        for each in trajectories
    ]
    # The first stored turn may have a history of its own.
    openings = _read(project, [turns[0].trace_id for turns in earlier if turns], trajectories)
    return [
        _after(turns, openings[turns[0].trace_id], each) if turns else each
        for turns, each in zip(earlier, trajectories, strict=True)
    ]


def _may_lack_history(trajectory: Trajectory) -> bool:
    return not (trajectory.history or trajectory.context.get(OPENS_THREAD))


def _before(trajectory: Trajectory, turns: Sequence[_Turn]) -> list[_Turn]:
    return [turn for turn in turns if turn.start_us < trajectory.start_ns // 1000 and not turn.error]


def _after(earlier: Sequence[_Turn], opening: Trajectory, trajectory: Trajectory) -> Trajectory:
    if blank := next((turn for turn in earlier if turn.input is None), None):
        reason = f"The earlier turn {blank.trace_id} has no content, so this turn's history is unknown"
        gap = Gap("incomplete", reason, "Record the whole conversation with content.")
        return replace(trajectory, gaps=[*trajectory.gaps, gap])
    history = [message for turn in earlier for message in _messages(turn)]
    return replace(trajectory, history=[*opening.history, *history])


def _messages(turn: _Turn) -> list[dict[str, Any]]:
    return [{"role": "user", "content": turn.input}, {"role": "assistant", "content": turn.output_text or ""}]


def _conversations(project: Project, trajectories: Sequence[Trajectory]) -> dict[_Key, list[_Turn]]:
    ids = sorted({each.conversation_id for each in trajectories if each.conversation_id})
    conversations = defaultdict[_Key, list[_Turn]](list)
    for row in project.store.query(_TURNS, [ids]).to_pylist() if ids else ():
        key = row.pop("conversation_id"), row.pop("service"), row.pop("run_id")
        conversations[key].append(_Turn(**row))
    return conversations


def _read(project: Project, trace_ids: Sequence[str], at_hand: Sequence[Trajectory]) -> dict[str, Trajectory]:
    known = {each.trace_id: each for each in at_hand}
    unread = sorted(set(trace_ids) - known.keys())
    return known | {each.trace_id: each for each in (project.store.trajectories(unread) if unread else ())}


def _key(trajectory: Trajectory) -> _Key:
    return trajectory.conversation_id, trajectory.service, trajectory.run_id
