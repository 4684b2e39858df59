"""Plays the user's side of one trial: the recorded turns, and replies to what the agent asks in between."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tracekit_collectors.core.json_text import as_text
from tracekit_collectors.core.trajectory import Trajectory, total_cost
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.protocol import Situation
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.agents import Reply
from tracekit_replay.trial.session import Session
from tracekit_replay.trial.simulated_user import MOST_REPLIES, AskModel, as_input, asks_back, reply_to
from tracekit_replay.trial.situation import TrialSituation

Message = dict[str, Any]
Say = Callable[[Any, list[Message], Situation], Reply]
"""Gives the agent an input, the messages before it and its situation."""


@dataclass(frozen=True)
class UserSide:
    """Says how the user's side of every trial is played."""

    policy: ToolPolicy
    ask_model: AskModel | None
    replies: bool
    """A recorded model asks nothing new, so in contract mode there is nothing to reply to."""
    agent_remembers: bool
    """The agent takes the earlier messages, or the id of a conversation."""


class Conversation:
    def __init__(self, golden: Golden, user: UserSide) -> None:
        self.situation = TrialSituation(golden, user.policy)
        self._golden, self._user = self.situation.golden, user
        self._history = list(self._golden.history)
        self._runs: list[Trajectory] = []
        self._missing_reply: str | None = None
        self.cost_usd: float | None = 0

    @property
    def doubt(self) -> str | None:
        """Says why a failure might be tracekit's, as when the agent was left without a reply."""
        return self._missing_reply or self.situation.approvals.doubt

    def turns(self) -> Iterator[Golden]:
        """Yields each turn's golden. It can play back the other turns' calls too, since steps may move."""
        turns = self._golden.all_turns
        for number, turn in enumerate(self._golden.by_turn()):
            self.situation.begin_turn(number, self._runs)
            nearest = sorted(set(range(len(turns))) - {number}, key=lambda other: abs(other - number))
            others = [call for other in nearest for call in turns[other].tool_calls]
            yield turn.model_copy(update={"recordings": [*others, *turn.recordings]}) if others else turn

    def play(self, turn: Golden, session: Session, say: Say) -> Reply:
        """Gives the agent the recorded input, and then replies for as long as it asks back."""
        given, exchanged = turn.input, [{"role": "user", "content": turn.input}]
        reply = say(given, list(self._history), copy.deepcopy(self.situation.current))
        for _ in range(MOST_REPLIES if self._user.replies else 0):
            if reply.crash or not (text := self._reply(turn, session, reply.output, exchanged)):
                break
            exchanged += [
                {"role": "assistant", "content": _text_of(reply.output)},
                {"role": "user", "content": text},
            ]
            session.note_simulated_user(text)
            self.situation.begin_reply([*self._runs, *session.so_far()])
            if not self._user.agent_remembers:
                text = "\n\n".join(f"{each['role']}: {as_text(each['content'])}" for each in exchanged)
            elif isinstance(given, list):
                given = [*given, exchanged[-2]]
            given = as_input(text, given)
            reply = say(given, [*self._history, *exchanged[:-1]], copy.deepcopy(self.situation.current))
        self._history += exchanged
        if reply.crash:
            session.learn_stand_ins()
            hidden = replace(reply.crash, detail=self.situation.stand_ins.hide(reply.crash.detail))
            return replace(reply, crash=hidden)
        return reply

    def end_turn(self, run: Trajectory) -> None:
        self._runs.append(run)
        answer = self.situation.stand_ins.reveal(run.output_text or "")
        self._history.append({"role": "assistant", "content": answer})

    def _reply(self, turn: Golden, session: Session, answer: Any, exchanged: list[Message]) -> str | None:
        calls = [*(call for run in self._runs for call in run.tool_calls), *session.asked]
        if any(call.missed and not self._user.policy.reads(call.name, call.read_only) for call in calls):
            return None  # It has gone wrong already, and no reply would put that right.
        made = Counter(call.name for call in calls)
        so_far = self._golden.all_turns[: len(self._runs) + 1]
        due = Counter(call.name for each in so_far for call in each.tool_calls if not call.inside)
        due += Counter(one.name for each in so_far for one in each.approvals if not one.approved)
        if not asks_back(answer, turn.output_text, bool(due - made - self.situation.approvals.denied)):
            return None
        if self._is_at_wrong_agent(session):
            return None
        session.learn_stand_ins()
        messages = [*self._history, *exchanged, {"role": "assistant", "content": _text_of(answer)}]
        hidden = self.situation.stand_ins.hide(messages)
        reply = reply_to(self._user.ask_model, self._golden, len(self._runs), hidden)
        self._missing_reply = self._missing_reply or reply.doubt
        self.cost_usd = total_cost([self.cost_usd, reply.cost_usd])
        return reply.text

    def _is_at_wrong_agent(self, session: Session) -> bool:
        recorded = [each.handoffs for each in self._golden.all_behaviours if each.handoffs is not None]
        runs = [*self._runs, *session.so_far()] if recorded else []
        known = {*(run.first_agent for run in runs), *(name for names in recorded for name in names)}
        return not known.issuperset([name for run in runs for name in run.handoffs][-1:])


def _text_of(answer: Any) -> str:
    return as_text(answer.get("output_text", answer) if isinstance(answer, dict) else answer)
