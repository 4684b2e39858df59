"""Reads where a run stopped to ask a person, and what it was answered.

The recorder notes a question when the run pauses, and again with its answer when the run is resumed. The two
notes share an id. They are often in different traces, which that id joins."""

from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.assembly.duplicates import arguments_agree
from tracekit_collectors.conventions.assembly.pairing import TracedCall
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.core.attributes import RUN_ID
from tracekit_collectors.core.trajectory import PAUSE, Approval


@dataclass(slots=True)
class Pause:
    approval: Approval
    call_id: str | None
    link: str
    """Is equal in the trace that paused and in the one that went on."""
    asked_in: Node | None = None
    answered_in: Node | None = None

    def holds_up(self, tool: Node) -> bool:
        """Tells whether this is the span of an attempt that got no further than the question."""
        if tool.name != self.approval.name or not self.asked_in:
            return False
        if self.asked_in.parent is tool and self.asked_in is not self.answered_in:
            return True
        if tool.result not in (MISSING, None):
            return False
        is_before = self.asked_in.span.start_ns >= tool.span.start_ns
        is_over = not self.answered_in or tool.span.end_ns <= self.answered_in.span.end_ns
        return is_before and is_over and self._has_arguments(tool.arguments)

    def is_about(self, item: TracedCall) -> bool:
        if self.call_id and item.call_id and self.call_id != item.call_id:
            return False
        return item.name == self.approval.name and self._has_arguments(item.arguments)

    def _has_arguments(self, arguments: Any) -> bool:
        return arguments is MISSING or arguments_agree(self.approval.args, arguments)


def read_pauses(nodes: list[Node]) -> list[Pause]:
    pauses: list[Pause] = []
    for node in nodes:
        for note in node.approvals:
            link = f"{PAUSE}{note.get('id')} {node.span.resource.get(RUN_ID, '')}"
            is_answer = isinstance(note.get("approved"), bool)
            waiting = (each for each in pauses if each.link == link and not each.answered_in)
            if not (pause := next(waiting, None)):
                approval = Approval(str(note.get("name")), note.get("args", {}))
                pauses.append(pause := Pause(approval, note.get("call_id"), link))
            pause.approval.asked_by_tool |= bool(note.get("asked_by_tool"))
            if not is_answer or note.get("at_once"):
                pause.asked_in = node
            if is_answer:
                pause.answered_in = node
                pause.approval.approved, pause.approval.answer = note["approved"], note.get("answer")
    return pauses


def without_denied(calls: list[TracedCall], pauses: list[Pause]) -> list[TracedCall]:
    """Leaves out the calls that were never made. Whatever the answer said, such a call was denied."""
    unexplained, denied = list(calls), []
    for pause in pauses:
        candidates = [item for item in unexplained if pause.is_about(item)]
        if not candidates:
            continue
        unexplained.remove(item := candidates[0])
        if pause.answered_in and not pause.approval.asked_by_tool:
            pause.approval.approved = pause.approval.approved and item.node is not None
            denied += [] if pause.approval.approved else [item]
    return [item for item in calls if item not in denied]
