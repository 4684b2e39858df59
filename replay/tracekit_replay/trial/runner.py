"""Runs one trial of one case: from the golden's input to a frozen `Trial`."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Self

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.protocol import URL_VARIABLE, Job
from tracekit_replay.core.trial import Crash, PlayedTurn, Trial
from tracekit_replay.matching.policy import ToolPolicy, refuse_misspelt_tools
from tracekit_replay.trial.agents import (
    Outage,
    Refused,
    Reply,
    agent_kind,
    guard_of,
    make_agent,
    make_seal,
)
from tracekit_replay.trial.cassette import tool_names
from tracekit_replay.trial.conversation import Conversation, UserSide
from tracekit_replay.trial.engine import Engine
from tracekit_replay.trial.gateway import Gateway
from tracekit_replay.trial.guard import ToolGuard, refuse_stand_ins
from tracekit_replay.trial.seal.processes import SealedTrial
from tracekit_replay.trial.setup import Environment, TrialSetup
from tracekit_replay.trial.simulated_user import AskModel
from tracekit_replay.trial.situation import TrialSituation
from tracekit_replay.trial.turns import TurnPlayer
from tracekit_replay.trial.workspaces import Workspaces

RETRY_SECONDS = (0.5, 2)
_NO_HISTORY = (
    "The agent was not told the earlier turns. Give its function a `history` parameter, "
    "or promote the whole conversation."
)


class Runner:
    """Is safe to use from many threads. Leaving its `with` block ends every process that it started."""

    def __init__(
        self,
        setup: TrialSetup,
        goldens: Mapping[str, Golden],
        environment: Environment | None = None,
        ask_judge: AskModel | None = None,
    ) -> None:
        self._setup, self._goldens, self._environment = setup, goldens, environment
        self._settings, self._kind = setup.settings, agent_kind(setup.agent)
        self._policy = ToolPolicy.of(setup.settings)
        self._ask_judge = ask_judge
        self._guard = ToolGuard(self._policy)
        self._stopped = threading.Event()
        self._one_at_a_time = threading.Lock()
        self._refusal: Refused | None = None

    def __enter__(self) -> Self:
        if self._policy.all_live:
            refuse_stand_ins(self._goldens)
        with contextlib.ExitStack() as resources:
            self._load_agent(resources)
            tools = {name for golden in self._goldens.values() for name in tool_names(golden)}
            is_closed = self.guard in ("overlay", "seal") and not self._settings.allow
            self._guard.check_loaded(self.agent_info, tools, self._kind == "python", is_closed)
            if self.agent_info.intercepted and not self._guard.unconfirmed:
                refuse_misspelt_tools({*tools, *self.agent_info.intercepted}, self._settings)
            resources.callback(self._stopped.set)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def run_trial(self, case_id: str) -> Trial | None:
        """Tries again after an outage, where that is safe. Gives None if the run has been stopped."""
        trial = self._run_when_allowed(case_id)
        for agent_calls, pause in enumerate(RETRY_SECONDS, 2):
            if not (trial and trial.outage and self._may_repeat(trial)) or self._stopped.wait(pause):
                break
            if retry := self._run_when_allowed(case_id):
                trial = replace(retry, agent_calls=agent_calls)
        return trial

    def _load_agent(self, resources: contextlib.ExitStack) -> None:
        setup = self._setup
        engine = Engine(self._guard)
        resources.callback(engine.close)
        self.gateway = Gateway(
            self._policy.is_live,
            plays_back=setup.settings.mode == "contract",
            rewrite=setup.rewrite,
            keeps_keys=setup.keeps_keys,
        )
        resources.callback(self.gateway.close)
        self._seal = seal = make_seal(setup.root, setup.settings, self.gateway)
        resources.callback(seal.close)
        seal.admit(engine.port)
        self.guard = guard_of(setup.agent, seal)
        self._turns = TurnPlayer(
            setup, self._guard, engine, self.gateway, seal, self._stopped, self._environment is not None
        )
        self._workspaces = Workspaces(setup.root, self._goldens, setup.settings, seal, setup.agent)
        # A tool that is called while the agent is imported must not run either.
        blank = Golden(input="", tool_calls=[])
        at_import = self._turns.session(blank, TrialSituation(blank, self._policy), seal.agent_import)
        url = resources.enter_context(engine.serving(at_import))
        variables = {
            URL_VARIABLE: url,
            **self.gateway.environment,
        }
        self._agent = make_agent(setup.agent, setup.root, setup.settings, setup.launcher, seal, variables)
        resources.callback(self._agent.close)
        try:
            self.agent_info = self._agent.load()
        except TracekitError as error:
            at_start = self.gateway.outside_turns
            if outage := at_start.outage(Crash("it cannot be loaded"), setup.settings.timeout):
                raise Outage(f"While the agent was imported, {outage}") from error
            raise
        if refusal := self.gateway.outside_turns.refusal:
            raise Refused(refusal)

    def _may_repeat(self, trial: Trial) -> bool:
        can_reset = self._environment is not None and self._environment.can_reset
        return can_reset or not any(turn.had_effects for turn in trial.turns)

    def _run_when_allowed(self, case_id: str) -> Trial | None:
        with contextlib.ExitStack() as alone:
            alone.enter_context(self._one_at_a_time)
            if self._refusal:
                raise self._refusal
            if self._stopped.is_set():
                return None
            if self._guard.allows_parallel(self._goldens[case_id]):
                alone.close()
            try:
                return self._run(case_id, self._goldens[case_id])
            except Refused as refusal:
                self._refusal = refusal
                raise
            except Outage as outage:
                return Trial(case_id, outage=str(outage))

    def _run(self, case_id: str, golden: Golden) -> Trial:
        if self._environment and (stale := self._environment.prepare(golden)):
            return Trial(case_id, environment_scores=[stale], agent_calls=0)
        remembers = self.agent_info.takes_history or self.agent_info.takes_conversation_id
        user = UserSide(self._policy, self._ask_judge, self._settings.mode != "contract", remembers)
        conversation = Conversation(golden, user)
        with self._seal.trial(secrets.token_hex(8)) as sealed, self._workspaces.fresh(case_id, sealed):
            with self._agent.trial(sealed) as run_turn:
                started = time.perf_counter()
                turns = self._play_conversation(case_id, conversation, sealed, run_turn)
            seconds, last = time.perf_counter() - started, turns[-1]
            changed_files, scores = ({}, []) if last.outage else self._workspaces.judge(case_id, sealed)
        if self._environment and not last.outage:
            scores += self._environment.check(case_id, golden, last.trajectory.trace_id)
        has_history = self.agent_info.takes_history or "messages" in golden.context.get("state", ())
        doubts = [*(turn.doubt for turn in reversed(turns)), conversation.doubt]
        doubts.append(_NO_HISTORY if golden.history and not has_history else None)
        doubt, blocks = next(filter(None, doubts), None), self._seal.blocks(sealed)
        return Trial(
            case_id,
            turns,
            last.outage,
            doubt,
            scores,
            seconds=seconds,
            guard=self.guard,
            blocks=blocks,
            changed_files=changed_files,
            user_cost_usd=conversation.cost_usd,
            prompt_had_real_values=conversation.situation.stand_ins.met_real_values,
        )

    def _play_conversation(
        self, case_id: str, conversation: Conversation, sealed: SealedTrial, run_turn: Callable[[Job], Reply]
    ) -> list[PlayedTurn]:
        turns, lender = [], self._setup.lender
        borrow = partial(lender.find, case_id) if lender else None
        for turn in conversation.turns():
            turns.append(played := self._turns.play(case_id, turn, conversation, sealed, run_turn, borrow))
            if not all(
                self._policy.reads(call.name, call.read_only) for call in played.trajectory.tool_calls
            ):
                borrow = None
            if played.outage or played.trajectory.error:
                break
            conversation.end_turn(played.trajectory)
        return turns
