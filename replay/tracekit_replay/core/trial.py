"""What came of running one case once, before any evaluator has looked at it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tracekit_collectors.core.signals import Signal
from tracekit_collectors.core.spans import Span
from tracekit_collectors.core.trajectory import ToolCall, Trajectory, total_cost
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Block, Graph, Guard, Score


@dataclass(frozen=True)
class Crash:
    """The agent ended a turn without an answer."""

    summary: str
    """Like crashes have the same summary, such as "the agent raised KeyError"."""
    detail: str = ""
    exception: str | None = None
    """The name of the exception's class, where the agent is a Python function."""
    timed_out: bool = False

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary


@dataclass(frozen=True)
class CassetteEntry:
    """One call that the agent asked about, with the result or the miss that it got."""

    call: ToolCall
    ran: bool = False
    """The real tool ran, so only the agent knows its result."""
    has_result: bool = True
    """False where the golden's call was written with no result, so the agent got null."""
    doubt: str | None = None
    """What the recording lacks, and how to supply it."""


@dataclass(frozen=True)
class PlayedTurn:
    golden: Golden
    """The golden of this turn alone."""
    trajectory: Trajectory
    spans: Sequence[Span] = ()
    payloads: Mapping[Signal, bytes] = field(default_factory=dict)
    """The turn's trace as masked OTLP, ready for the store."""
    cassette_log: Sequence[CassetteEntry] = ()
    crash: Crash | None = None
    outage: str | None = None
    """Why this turn says nothing about the agent."""
    doubt: str | None = None
    """Why a failure of this turn might be replay's doing and not the agent's, with the remedy."""
    had_effects: bool = False
    """A real tool may have changed something, so the trial must not be tried again."""
    known_tools: Sequence[str] = ()
    graph: Graph | None = None
    """The agent's compiled graph."""
    asked_models: Sequence[str] = ()
    """The models that the agent named in its requests to the gateway."""

    def without_workspace_calls(self) -> "PlayedTurn":
        if not self.golden.workspace:
            return self
        calls = [call for call in self.trajectory.tool_calls if call.name not in self.golden.workspace_tools]
        trajectory = replace(self.trajectory, tool_calls=calls)
        return replace(self, golden=self.golden.without_workspace_calls(), trajectory=trajectory)

    @property
    def played_back(self) -> set[str]:
        """The tools that the agent asked about and that never really ran."""
        ran = {entry.call.name for entry in self.cassette_log if entry.ran}
        return {entry.call.name for entry in self.cassette_log} - ran


@dataclass(frozen=True)
class Trial:
    case_id: str
    turns: Sequence[PlayedTurn] = ()
    """There are fewer than the golden has if the agent failed on the way."""
    outage: str | None = None
    """Why the trial says nothing about the agent."""
    doubt: str | None = None
    """Why a failure might be replay's doing and not the agent's, with the remedy."""
    environment_scores: Sequence[Score] = ()
    """What the test environment found before and after the agent ran."""
    agent_calls: int = 1
    """How often the agent was run for this trial, retries included."""
    seconds: float = 0
    user_cost_usd: float | None = 0
    """What the simulated user cost, which counts as the judge's."""
    guard: Guard | None = None
    blocks: Sequence[Block] = ()
    prompt_had_real_values: bool = False
    """Its system prompt held something else where the golden's has a stand-in, and was taken to mean that."""
    changed_files: Mapping[str, bytes | None] = field(default_factory=dict)
    """What the trial left in its workspace, with None for a file that it deleted."""

    @property
    def trajectories(self) -> list[Trajectory]:
        return [turn.trajectory for turn in self.turns]

    @property
    def cost_usd(self) -> float | None:
        return total_cost(trajectory.cost_usd for trajectory in self.trajectories)

    @property
    def size(self) -> int:
        """The bytes of its traces."""
        return sum(len(payload) for turn in self.turns for payload in turn.payloads.values())
