"""Gives a trial what its golden's run had beside the input: the time, the context and people's answers."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.content.values import leaves
from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.masking.prose import MASK
from tracekit_replay.core.golden import Golden, GoldenApproval
from tracekit_replay.core.protocol import (
    CONVERSATION_KEYS,
    ApprovalReply,
    ApprovalRequest,
    RehearsalEnd,
    Situation,
)
from tracekit_replay.goldens.prompt_stand_ins import PromptStandIns
from tracekit_replay.matching.policy import ToolPolicy

_ID_KEYS = {key.replace("_", "") for key in CONVERSATION_KEYS}
_SHORTEST_DISTINCT_ID = 8


class TrialSituation:
    """Serves all the turns of one trial."""

    def __init__(self, golden: Golden, policy: ToolPolicy) -> None:
        self.conversation_id = str(uuid.uuid4())
        self.golden = with_new_conversation(golden, self.conversation_id)
        self.stand_ins = PromptStandIns(golden.prompt_stand_ins)
        self.approvals = RecordedApprovals(self.golden, policy)
        self.current: Situation = {}
        """What the turn that is being played is given."""

    def begin_turn(self, number: int, earlier: Sequence[Trajectory]) -> None:
        """A turn keeps the time and the context of the one before, unless it has its own."""
        turns = self.golden.all_turns[: number + 1]
        context = {key: value for turn in turns for key, value in turn.context.items()}
        if number:
            context = self._carried_on(context, earlier)
        self.current = Situation(context=_without_masks(context), approvals=self.approvals.summary())
        self.current["conversation_id"] = self.conversation_id
        self.current["needs_prompt"] = bool(self.stand_ins.places)
        if times := [turn.time for turn in turns if turn.time]:
            self.current["time"] = times[-1].isoformat()

    def begin_reply(self, earlier: Sequence[Trajectory]) -> None:
        """The simulated user's reply goes on from what the agent has done in this turn too."""
        self.current["context"] = self._carried_on(self.current["context"], earlier)

    def _carried_on(self, context: dict[str, Any], earlier: Sequence[Trajectory]) -> dict[str, Any]:
        """A later turn goes on from this trial's own state and agent, and not from the recorded ones."""
        handoffs = [name for run in earlier for name in run.handoffs]
        context = {key: value for key, value in context.items() if key not in ("state", "agent")}
        agent = handoffs[-1] if handoffs and self._stays_with_agent() else self.golden.context.get("agent")
        return {**context, "agent": agent} if agent else context

    def _stays_with_agent(self) -> bool:
        """Tells whether the program leaves the conversation with the agent that it was last handed to."""
        handed_to: list[str] = []
        agent = None
        for turn in self.golden.all_turns:
            agent = turn.context.get("agent", agent)
            if handed_to and agent != handed_to[-1]:
                return False
            handed_to += turn.handoffs or []
        return True


class RecordedApprovals:
    """Answers a trial's requests for approval as a person answered them in the golden."""

    def __init__(self, golden: Golden, policy: ToolPolicy) -> None:
        self._recorded = [each for behaviour in golden.all_behaviours for each in behaviour.approvals]
        self._unused, self._policy = list(self._recorded), policy
        self._calls = golden.accepted_calls
        self.denied: Counter[str] = Counter()
        self.doubt: str | None = None
        """Is set if a tool may have failed to ask only because the seal stopped it first."""

    def summary(self) -> list[dict[str, Any]]:
        return [
            {"name": each.name, "asked_by_tool": each.asked_by_tool, "is_by_server": each.is_by_server}
            for each in self._recorded
        ]

    def still_asks(self, end: RehearsalEnd, tried_to_write: bool) -> bool:
        """A tool that did not ask may have stopped short of its question, as when it must read first."""
        name, outcome = end["name"], end.get("outcome")
        if outcome == "asked":
            return True
        results = [call.result for call in self._calls if call.name == name and call.error is None]
        is_done = outcome == "returned" and any(_says_the_same(end["result"], each) for each in results)
        if is_done or outcome == "passed the gate":
            return False
        if not any(each.name == name and each.is_by_server for each in self._recorded):
            return True
        if not tried_to_write:
            self.doubt = (
                f"The server of {name} did not ask for a confirmation, and could not finish inside the seal. "
                "Check that it still asks. If it only has to read first, delete the golden's approval."
            )
        return False

    def answer(self, request: ApprovalRequest) -> ApprovalReply:
        name, args = request["name"], request["args"]
        if not self._recorded:
            return {}
        recorded = self._take(name, args)
        is_same = recorded is not None and recorded.args == args
        if self._policy.is_live(name) and not self._policy.reads(name) and not is_same:
            return {"approved": False}  # It would really run, and no person has approved it.
        if recorded is None:
            return {"approved": True}  # Playback answers the call, and scoring says whether it was right.
        self.denied[name] += not recorded.approved
        return {"approved": recorded.approved, "answer": recorded.answer}

    def _take(self, name: str, args: Any) -> GoldenApproval | None:
        candidates = [each for each in (*self._unused, *reversed(self._recorded)) if each.name == name]
        found = next((each for each in candidates if each.args == args), None) or next(iter(candidates), None)
        if found in self._unused:
            self._unused.remove(found)
        return found


def _says_the_same(result: Any, recorded: Any) -> bool:
    """Numbers and ids differ from run to run, and a framework may have wrapped the recorded result."""
    now, then = (set(re.findall(r"\b[^\W\d]+\b", str(list(leaves(each))))) for each in (result, recorded))
    return now <= then and bool(now or not then)


def with_new_conversation(golden: Golden, conversation_id: str) -> Golden:
    """Replaces the recorded conversation's id everywhere, so that no trial writes into a user's thread."""
    given = [[turn.input, turn.context] for turn in golden.all_turns]
    if not (recorded := set(_conversation_ids(given))):
        return golden
    new_ids = _NewIds(recorded, conversation_id)
    return Golden.model_validate(new_ids.put_in(golden.document()))


def _conversation_ids(value: Any) -> Iterator[str | int]:
    for key, item in value.items() if isinstance(value, dict) else ():
        if _names_conversation(key) and type(item) in (str, int) and item != "":
            yield item
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _conversation_ids(item)


def _names_conversation(key: str) -> bool:
    return re.sub("[_.-]", "", key).lower() in _ID_KEYS


@dataclass
class _NewIds:
    recorded: set[str | int]
    conversation_id: str

    def put_in(self, value: Any, key: str = "") -> Any:
        """A short id such as 7 is replaced only under a key that names it, since 7 may be anything."""
        if isinstance(value, dict):
            return {name: self.put_in(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.put_in(item, key) for item in value]
        if _names_conversation(key) and type(value) in (str, int) and value in self.recorded:
            return self._new(value)
        for old in self.recorded if isinstance(value, str) else ():
            if len(str(old)) >= _SHORTEST_DISTINCT_ID:
                value = value.replace(str(old), str(self._new(old)))
        return value

    def _new(self, old: str | int) -> str | int:
        made = uuid.UUID(self.conversation_id)
        made = made if len(self.recorded) == 1 else uuid.uuid5(made, str(old))
        return str(made) if isinstance(old, str) else 2**30 + made.int % 2**30


def _without_masks(context: dict[str, Any]) -> dict[str, Any]:
    """A masked value must not take the place of the program's own."""
    return {
        key: {name: item for name, item in value.items() if MASK not in json_text(item)}
        if isinstance(value, dict)
        else value
        for key, value in context.items()
        if isinstance(value, dict) or MASK not in json_text(value)
    }
