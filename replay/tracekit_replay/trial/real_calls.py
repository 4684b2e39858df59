"""The tool calls that really run in a trial: live tools, and reads that have no recording.

A live tool reaches what it needs. A read with no recording is tried inside the seal: its result is real if it
needed nothing outside, and otherwise it is a miss after all. A tool that asked a person from its own code is
rehearsed, to see whether it still asks, but only in a trial that can reach nothing at all.
"""

from dataclasses import dataclass, replace

from tracekit_replay.core.protocol import CallReply, CallRequest
from tracekit_replay.core.trial import CassetteEntry
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.seal.processes import SealedTrial


@dataclass(frozen=True)
class _Try:
    miss: CallReply
    refusals_before: int
    blocked_before: frozenset[str]
    forgoes_allow: bool


class RealCalls:
    """Serves one turn. A call is known by its position in the cassette's log."""

    def __init__(
        self,
        sealed: SealedTrial,
        policy: ToolPolicy,
        log: list[CassetteEntry],
        needs_outside: set[str] | None,
    ) -> None:
        """`needs_outside` collects a run's tools that are not worth another try. With None, none is tried."""
        self._sealed, self._policy, self._log, self._needs_outside = sealed, policy, log, needs_outside
        self._live: set[int] = set()
        self._tries: dict[int, _Try] = {}
        self._blocked_before_rehearsal: list[frozenset[str]] = []

    def begin(self, request: CallRequest, reply: CallReply) -> CallReply:
        """Takes the cassette's reply to the call that it has just logged."""
        position = len(self._log) - 1
        if reply["action"] == "run":
            self._live.add(position)
            self._sealed.live_tools += 1
        elif reply["action"] == "miss" and (attempt := self._try(request, reply)):
            self._tries[position] = attempt
            self._sealed.tools_without_allow += attempt.forgoes_allow
        else:
            return reply
        return {"action": "run", "id": position}

    def end(self, position: int, raised: bool = False) -> CallReply:
        """Says "miss" if the tool's outcome must not be used."""
        if position in self._live:
            self._live.remove(position)
            self._sealed.live_tools -= 1
        elif attempt := self._tries.pop(position, None):
            self._sealed.tools_without_allow -= attempt.forgoes_allow
            entry = self._log[position]
            if self._sealed.refusals > attempt.refusals_before:
                if self._needs_outside is not None:
                    self._needs_outside.add(entry.call.name)
                self._forget_blocks(attempt.blocked_before)
                return attempt.miss
            if raised:  # It may only lack a key that production has.
                return attempt.miss
            self._log[position] = CassetteEntry(replace(entry.call, missed=False, error=None), ran=True)
        return {"action": "run"}

    def begin_rehearsal(self) -> int | None:
        """Gives the rehearsal's id, or None if a write could get out."""
        if (
            self._needs_outside is None
            or self._sealed.has_allow
            or self._policy.live
            or self._policy.all_live
        ):
            return None
        self._blocked_before_rehearsal.append(frozenset(self._sealed.blocked))
        return len(self._blocked_before_rehearsal) - 1

    def end_rehearsal(self, number: int) -> bool:
        """Tells whether the tool tried to send an HTTP request that changes something."""
        before = self._blocked_before_rehearsal[number]
        tried = [
            attempt.target for remedy, attempt in self._sealed.blocked.copy().items() if remedy not in before
        ]
        self._forget_blocks(before)
        return any(target.startswith(("POST ", "PUT ", "PATCH ", "DELETE ")) for target in tried)

    def close(self) -> None:
        """An agent that reports no ends has its live tools counted as running until the turn is over."""
        for position in [*self._live, *self._tries]:
            self.end(position, raised=True)

    def _try(self, request: CallRequest, miss: CallReply) -> _Try | None:
        name, declared, sealed = request["name"], request.get("read_only"), self._sealed
        if self._needs_outside is None or name in self._needs_outside or not request.get("reports_end"):
            return None
        # A live tool that a stand-in kept from running is a miss too, and must stay one.
        if not self._policy.reads(name, declared) or self._policy.is_live(name) or sealed.live_tools:
            return None
        is_declared = self._policy.is_declared_read_only(name, declared)
        # The seal cannot take back a connection or a file that is already open.
        if not is_declared and sealed.has_reached_out:
            return None
        return _Try(miss, sealed.refusals, frozenset(sealed.blocked), forgoes_allow=not is_declared)

    def _forget_blocks(self, blocked_before: frozenset[str]) -> None:
        """It was tracekit that ran the tool, so the agent's own code has tried nothing."""
        for remedy in self._sealed.blocked.keys() - blocked_before:
            self._sealed.blocked.pop(remedy, None)
