"""Plays one turn of a trial, and reads what happened from its spans and logs."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.protocol import WORKSPACE_VARIABLE, Job, Situation
from tracekit_replay.core.records import Graph
from tracekit_replay.core.trial import PlayedTurn
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial import model_calls
from tracekit_replay.trial.agents import (
    Refused,
    Reply,
    agent_kind,
    guard_of,
)
from tracekit_replay.trial.cassette import Borrow, Cassette
from tracekit_replay.trial.conversation import Conversation
from tracekit_replay.trial.engine import Engine
from tracekit_replay.trial.gateway import Gateway, ModelLog
from tracekit_replay.trial.gateway.addresses import Address
from tracekit_replay.trial.guard import ToolGuard
from tracekit_replay.trial.real_calls import RealCalls
from tracekit_replay.trial.seal.processes import SealedTrial
from tracekit_replay.trial.seal.sealing import Seal
from tracekit_replay.trial.session import Session
from tracekit_replay.trial.setup import TrialSetup
from tracekit_replay.trial.situation import TrialSituation

# A service's exporter sends its batch every 5 seconds unless it is told otherwise.
SPAN_WAIT_SECONDS = 12


class TurnPlayer:
    """Serves all the trials of a run. It sets `stopped` if a tool may have really run."""

    def __init__(
        self,
        setup: TrialSetup,
        guard: ToolGuard,
        engine: Engine,
        gateway: Gateway,
        seal: Seal,
        stopped: threading.Event,
        tests_application: bool,
    ) -> None:
        self._setup, self._settings, self._kind = setup, setup.settings, agent_kind(setup.agent)
        self._policy = ToolPolicy.of(setup.settings)
        self._guard, self._engine, self._gateway, self._seal = guard, engine, gateway, seal
        self._stopped, self._tests_application = stopped, tests_application
        self._is_sealed = guard_of(setup.agent, seal) in ("overlay", "seal")
        self._awaits_spans = self._kind == "url"
        self._needs_outside: set[str] = set()

    def play(
        self,
        case_id: str,
        golden: Golden,
        conversation: Conversation,
        sealed: SealedTrial,
        run_turn: Callable[[Job], Reply],
        borrow: Borrow | None,
    ) -> PlayedTurn:
        session = self.session(golden, conversation.situation, sealed, borrow)
        with (
            self._engine.serving(session) as url,
            self._gateway.turn(sealed.key, golden.replies()) as log,
            self._proxy(sealed) as variables,
        ):

            def say(given: Any, history: list[dict[str, Any]], situation: Situation) -> Reply:
                job = Job(
                    input=given,
                    history=history,
                    conversation_id=conversation.situation.conversation_id,
                    situation=situation,
                    playback_url=url,
                    traceparent=session.traceparent,
                    variables=variables
                    | ({WORKSPACE_VARIABLE: sealed.workspace} if sealed.workspace else {}),
                )
                return run_turn(job)

            reply = conversation.play(golden, session, say)
            if self._awaits_spans and not (reply.crash or reply.reports_calls):
                self._await_spans(session)
        if refusal := session.refusal or log.refusal:
            raise Refused(refusal)
        return self._read(case_id, golden, session, sealed, reply, log)

    @contextlib.contextmanager
    def _proxy(self, sealed: SealedTrial) -> Iterator[dict[str, str]]:
        """Gives the variables that lead a command to the gateway where there is no seal to do that."""
        if self._kind != "command" or self._seal.is_in_kernel:
            yield {}
            return
        with self._gateway.proxy(sealed.key, lambda host, port: True, lambda *_, **__: None) as variables:
            self._seal.admit(Address.of(variables["HTTP_PROXY"]).port)
            yield variables

    def _read(
        self, case_id: str, golden: Golden, session: Session, sealed: SealedTrial, reply: Reply, log: ModelLog
    ) -> PlayedTurn:
        sent_spans, crash, time_limit = session.has_spans, reply.crash, self._settings.timeout
        trajectory = session.finish(case_id, golden.input, reply.output, str(crash) if crash else None)
        unseen = self._guard.check_turn(golden, session, reply, trajectory, sent_spans)
        if self._gateway.plays_back:
            model_calls.refuse_unplayed_models(trajectory, log)
        model_calls.add_model_calls(trajectory, log, session)
        if unseen and not self._policy.all_live:
            self._stopped.set()
        outages = (
            unseen,
            log.outage(crash, time_limit),
            str(crash) if reply.outage else None,
            model_calls.missing_key(golden, reply, trajectory, log),
            self._outage_of_live_tools(reply, trajectory, session, sealed),
        )
        doubts = (
            session.cassette.doubt(crashed=bool(crash)),
            log.doubt(crash, time_limit),
            model_calls.unseen_failure(trajectory, log),
        )
        hide = session.situation.stand_ins.hide
        return PlayedTurn(
            golden,
            trajectory,
            session.spans,
            session.payloads,
            session.cassette.log,
            crash,
            outage=hide(self._setup.masker.value(next(filter(None, outages), None))),
            doubt=hide(self._setup.masker.value(next(filter(None, doubts), None))),
            had_effects=bool(unseen) or self._wrote_live(session, trajectory),
            known_tools=reply.intercepted,
            graph=Graph(**reply.graph) if reply.graph else None,
            asked_models=sorted(log.asked_models),
        )

    def session(
        self, golden: Golden, situation: TrialSituation, sealed: SealedTrial, borrow: Borrow | None = None
    ) -> Session:
        cassette = Cassette(golden, self._policy, self._settings.rules, borrow)
        may_try = self._is_sealed and sealed is not self._seal.agent_import
        real_calls = RealCalls(sealed, self._policy, cassette.log, self._needs_outside if may_try else None)
        return Session(
            self._setup.run_id, cassette, situation, self._setup.masker, real_calls, golden.workspace_tools
        )

    def _await_spans(self, session: Session) -> None:
        """A service sends its spans after its answer: to the engine, or to a collector on this store."""
        deadline = time.monotonic() + SPAN_WAIT_SECONDS
        while not session.encloses(session.spans) and not self._stopped.wait(0.05):
            if not session.spans and session.encloses(stored := self._setup.stored_spans(session.trace_id)):
                session.spans.extend(stored)
            elif time.monotonic() > deadline:
                # A service that asks about its tools and sends no spans will not send any later.
                self._awaits_spans = bool(session.spans) or not session.asked
                return

    def _wrote_live(self, session: Session, trajectory: Trajectory) -> bool:
        ran = [entry.call for entry in session.cassette.log if entry.ran]
        ran += [call for call in trajectory.tool_calls if self._policy.is_live(call.name)]
        return not all(self._policy.reads(call.name, call.read_only) for call in ran)

    def _outage_of_live_tools(
        self, reply: Reply, trajectory: Trajectory, session: Session, sealed: SealedTrial
    ) -> str | None:
        """Covers what a trial really reached besides its model, which the gateway does not judge."""
        # Where the application is under test, its failure is a finding.
        if self._tests_application and any(call.error for call in trajectory.tool_calls[-1:]):
            return None
        if reply.lost_connection and (self._policy.all_live or sealed.has_reached_out):
            return str(reply.crash)
        last_ran = any(entry.ran for entry in session.cassette.log[-1:])
        is_stalled = reply.crash and reply.crash.timed_out and last_ran
        if is_stalled and session.silent_seconds() > self._settings.timeout / 2:
            return f"a live tool did not return, and {reply.crash}"
        return None
