"""One trial of one case, from the agent's start to its trajectories."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tracekit_collectors.trajectory import Trajectory
from tracekit_replay.contract.endpoint import RecordedModel
from tracekit_replay.goldens.model import Golden
from tracekit_replay.project import Project
from tracekit_replay.protocol import URL_VARIABLE, Job
from tracekit_replay.records import Graph
from tracekit_replay.runner import guard
from tracekit_replay.runner.agent import Launcher, Outage, Outcome, Refused
from tracekit_replay.runner.attempt import Attempt, PlayedTurn
from tracekit_replay.runner.engine import Engine
from tracekit_replay.runner.launch import agent_kind, agent_name, make_agent
from tracekit_replay.runner.outages import reads_as_outage
from tracekit_replay.runner.playback import Playback, uncovered
from tracekit_replay.runner.recordings import tool_names
from tracekit_replay.runner.session import Session
from tracekit_replay.scoring.arguments import is_read_only

if TYPE_CHECKING:
    from tracekit_replay.state.environment import Environment

RETRY_SECONDS = (0.5, 2)
# A service's exporter sends its batch every 5 seconds unless it is told otherwise.
SPAN_WAIT_SECONDS = 12
_NO_HISTORY = (
    "The agent was not told the earlier turns. Give its function a `history` parameter, "
    "or promote the whole conversation."
)
_NO_RESULT = (
    'The agent raised after a tool gave it null. Give the golden\'s calls a "result", or pass --tools live.'
)


class Runner:
    """Safe to use from many threads. Leaving its `with` block ends every process that it started."""

    def __init__(
        self,
        project: Project,
        launcher: Launcher,
        run_id: str,
        goldens: Mapping[str, Golden],
        environment: "Environment | None" = None,
    ) -> None:
        self._project, self._settings = project, project.settings
        self._launcher, self._run_id, self._goldens = launcher, run_id, goldens
        self._environment = environment
        self._kind = agent_kind(agent_name(project))
        self._masker = self._settings.masking.masker()
        self._closed = threading.Event()
        self._first_trial = threading.Lock()
        self._heard_from = self._sends_no_spans = False
        self._refusal: Refused | None = None
        self._model = RecordedModel() if self._settings.mode == "contract" else None

    def __enter__(self) -> Self:
        if self._settings.tools == "live":
            guard.refuse_stand_ins(self._goldens)
        with contextlib.ExitStack() as resources:
            self._engine = resources.enter_context(
                contextlib.closing(Engine(self._model.routes() if self._model else []))
            )
            self._load_agent(resources)
            resources.callback(self._closed.set)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def attempt(self, case_id: str) -> Attempt | None:
        """None if the run was stopped before this trial began."""
        attempt = self._guarded_attempt(case_id)
        for calls, pause in enumerate(RETRY_SECONDS, 2):
            if not (attempt and attempt.outage) or not attempt.may_repeat or self._closed.wait(pause):
                break
            if retry := self._guarded_attempt(case_id):
                attempt = replace(retry, calls=calls)
        return attempt

    def _load_agent(self, resources: contextlib.ExitStack) -> None:
        # A tool that is called while the agent is imported must not run either.
        url = resources.enter_context(self._engine.serving(self._session(Golden(input="", tool_calls=[]))))
        variables = {URL_VARIABLE: url, **(self._model.variables(self._engine.url) if self._model else {})}
        self._agent = make_agent(self._project, self._launcher, variables)
        resources.callback(self._agent.close)
        self.loaded = self._agent.load()
        tools = {name for golden in self._goldens.values() for name in tool_names(golden)}
        self._unconfirmed = uncovered(tools, self.loaded.intercepted, self._settings)
        if self._kind == "python" and not self.loaded.builds_tools:
            guard.refuse_uncovered(self._unconfirmed)
        self._trusted = self._settings.tools == "live" or (self._kind == "python" and not self._unconfirmed)

    def _guarded_attempt(self, case_id: str) -> Attempt | None:
        """Until an agent has shown that it asks playback, its trials run one at a time."""
        with contextlib.ExitStack() as alone:
            alone.enter_context(self._first_trial)
            if self._refusal:
                raise self._refusal
            if self._closed.is_set():
                return None
            # The recorded model cannot tell one trial's requests from another's.
            if self._trusted and not self._model:
                alone.close()
            try:
                return self._attempt(case_id)
            except Refused as refusal:
                self._refusal = refusal
                raise
            except Outage as outage:
                return Attempt(case_id, outage=str(outage))

    def _attempt(self, case_id: str) -> Attempt:
        golden, started = self._goldens[case_id], time.perf_counter()
        attempt = Attempt(
            case_id, doubt=_NO_HISTORY if golden.history and not self.loaded.takes_history else None
        )
        if self._environment and (stale := self._environment.prepare(golden)):
            return Attempt(case_id, state_scores=[stale], calls=0)
        history, conversation_id = list(golden.history), secrets.token_hex(16)
        with self._agent.trial() as run_turn:
            for turn in golden.by_turn():
                trajectory = self._play_turn(attempt, turn, run_turn, history, conversation_id)
                if attempt.outage or trajectory.error:
                    break
                history.append({"role": "user", "content": turn.input})
                history.append({"role": "assistant", "content": trajectory.output_text or ""})
        attempt.seconds = time.perf_counter() - started
        if self._environment:
            attempt.may_repeat |= self._environment.can_reset
            if not attempt.outage:
                attempt.state_scores = self._environment.check(case_id, golden, trajectory.trace_id)
        return attempt

    def _play_turn(
        self,
        attempt: Attempt,
        golden: Golden,
        run_turn: Callable[[Job], Outcome],
        history: list[dict[str, Any]],
        conversation_id: str,
    ) -> Trajectory:
        session = self._session(golden)
        if self._model:
            self._model.play(golden)
        with self._engine.serving(session) as url:
            job = Job(
                input=golden.input,
                history=history,
                conversation_id=conversation_id,
                playback_url=url,
                traceparent=session.traceparent,
                unconfirmed_tools=self._unconfirmed,
            )
            outcome = run_turn(job)
            if self._kind == "url" and not (outcome.error or _reports_calls(outcome) or self._sends_no_spans):
                self._await_spans(session)
        if session.refusal:
            raise Refused(session.refusal)
        blind = self._saw_nothing(session, outcome, golden)
        stalled = outcome.in_request and session.silent_seconds() > self._settings.timeout / 2
        trajectory = session.finish(attempt.case_id, golden.input, outcome.output, outcome.error)
        playback = session.playback
        guard.refuse_unasked(trajectory, golden, playback, outcome.intercepted, self._settings)
        if self._model:
            self._model.refuse_other_models(trajectory)
        self._trusted |= bool(playback.asked)
        attempt.turns.append(
            PlayedTurn(
                golden,
                trajectory,
                session.spans,
                outcome.timed_out,
                playback.played_back,
                outcome.intercepted,
            )
        )
        if playback.lacked_result and outcome.error and not any(call.missed for call in playback.asked):
            attempt.doubt = _NO_RESULT
        attempt.payloads += session.payloads.items()
        attempt.graph = Graph(**outcome.graph) if outcome.graph else None
        attempt.may_repeat &= not (blind or self._wrote_live(playback, trajectory))
        if self._environment and _ended_in_a_tool(trajectory, outcome):
            outcome.outage = False  # The application under test failed, and that is a finding.
        attempt.outage = _outage(outcome, trajectory, blind=blind, stalled=stalled)
        if blind and self._settings.tools != "live":
            self._closed.set()
        return trajectory

    def _session(self, golden: Golden) -> Session:
        return Session(self._run_id, Playback(golden, self._settings, self._masker), self._masker)

    def _await_spans(self, session: Session) -> None:
        """A service sends its spans after its answer: to the engine, or to a collector on this store."""
        deadline = time.monotonic() + SPAN_WAIT_SECONDS
        while not session.encloses(session.spans) and not self._closed.wait(0.05):
            if not session.spans and session.encloses(stored := self._project.store.spans(session.trace_id)):
                session.spans += stored
            elif time.monotonic() > deadline:
                self._sends_no_spans = not session.spans and bool(session.playback.asked)
                return

    def _saw_nothing(self, session: Session, outcome: Outcome, golden: Golden) -> bool:
        """An agent that shows us nothing may have called no tool, or every tool."""
        self._heard_from |= bool(session.playback.asked) or _reports_calls(outcome)
        if self._heard_from or session.spans or outcome.error:
            return False
        return not tool_names(golden) <= set(outcome.intercepted)

    def _wrote_live(self, playback: Playback, trajectory: Trajectory) -> bool:
        ran = playback.ran_live + [
            call for call in trajectory.tool_calls if self._settings.is_live(call.name)
        ]
        return any(not is_read_only(call.name, call.read_only, self._settings.read_only) for call in ran)


def _reports_calls(outcome: Outcome) -> bool:
    return isinstance(outcome.output, dict) and "tool_calls" in outcome.output


def _ended_in_a_tool(trajectory: Trajectory, outcome: Outcome) -> bool:
    failed = [call.error for call in trajectory.tool_calls[-1:] if call.error]
    return bool(failed and outcome.error) and not any(call.error for call in trajectory.model_calls[-1:])


def _outage(outcome: Outcome, trajectory: Trajectory, *, blind: bool, stalled: bool) -> str | None:
    if outcome.outage:
        return outcome.error
    if stalled:
        return f"a request got no response, and {outcome.error}"
    if blind:
        return (
            "no spans came from the agent, so its tool calls are unknown. Record it (docs/recording.md), "
            'or have it return {"tool_calls": …, "output_text": …}'
        )
    # An agent may catch the model's error and answer with an apology.
    last_error = trajectory.model_calls[-1].error if trajectory.model_calls else None
    return f"the model failed: {last_error}" if last_error and reads_as_outage(last_error) else None
