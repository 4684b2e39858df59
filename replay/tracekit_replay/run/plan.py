"""What is fixed before a run's first trial, and the record that is made of the run afterwards."""

import functools
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.spans import Span
from tracekit_collectors.core.trajectory import total_cost
from tracekit_collectors.store import open_store
from tracekit_replay.causes.causes import group_failures
from tracekit_replay.causes.observation import Observer
from tracekit_replay.core.records import Run, RunKind, TrialResult
from tracekit_replay.core.trial import Trial
from tracekit_replay.core.words import listed
from tracekit_replay.evaluators.judge_cache import save_judgements
from tracekit_replay.evaluators.sets import EvaluatorSet
from tracekit_replay.evaluators.unchecked import free_text_notes, unchecked_answers, unchecked_note
from tracekit_replay.gate import Gate, Tally
from tracekit_replay.goldens.borrowing import Lender
from tracekit_replay.goldens.files import load_goldens, select_cases
from tracekit_replay.goldens.review_notes import masked_arguments, possible_refusals
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run import versions
from tracekit_replay.run.blocks import BlockTally
from tracekit_replay.run.checkout import commit_content, read_checkout
from tracekit_replay.run.grading import Classifier, Grader
from tracekit_replay.run.loop import Budget, Listener, Loop, Progress
from tracekit_replay.run.pool import open_pool
from tracekit_replay.run.summary import case_results, evaluator_results
from tracekit_replay.trial.agents import Launcher
from tracekit_replay.trial.gateway import Rewrite
from tracekit_replay.trial.setup import Environment, TrialSetup


@dataclass(frozen=True)
class Application:
    """The application that the agent works on, where its state is checked too."""

    environment: AbstractContextManager[Environment]
    classify: Classifier


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def trial_setup(project: Project, launcher: Launcher, run_id: str) -> TrialSetup:
    stored_spans = functools.partial(_stored_spans, project.store_location)
    return TrialSetup(
        project.require_agent(),
        project.root,
        project.settings,
        project.masker,
        launcher,
        run_id,
        stored_spans,
    )


def _stored_spans(location: str, trace_id: str) -> list[Span]:
    return open_store(location).spans(trace_id)


class Plan:
    """Reads all that a run needs from its project, so that the layers below need no project."""

    def __init__(
        self,
        project: Project,
        cases: Sequence[str] = (),
        tags: Sequence[str] = (),
        rewrite: Rewrite | None = None,
    ) -> None:
        self.project, self.rewrite = project, rewrite
        self.run_id, self._started_at, self._clock = new_run_id(), datetime.now(UTC), time.perf_counter()
        self.suite = load_goldens(project.goldens_folder)
        if not self.suite:
            raise TracekitError(
                f"There is no dataset: {project.goldens_folder} holds no goldens, so nothing was checked. "
                "Make some with `tracekit promote` or `tracekit capture`."
            )
        self.goldens = select_cases(self.suite, cases, tags)
        self.whole_suite = len(self.goldens) == len(self.suite)
        self._agent = project.require_agent()
        self._evaluators = EvaluatorSet(project.settings, project.suite, project.root)
        watched = versions.watched_files(project)
        self._versions = versions.versions(project, watched, self.suite, self._evaluators)
        self._checkout = read_checkout(project.root)
        self._observer = Observer(watched)
        folders = sorted(os.path.relpath(folder, project.root) for folder in project.all_goldens_folders)
        self._files = {"goldens_folders": folders, "commit_content": commit_content(project.root, folders)}
        # A cluster's workers have no store, and contract mode must not depend on one.
        uses_store = not project.settings.scheduler and project.settings.mode != "contract"
        self.lender = Lender(self.suite, ToolPolicy.of(project.settings), project if uses_store else None)
        self.knowledge = versions.knowledge_files(project)
        self.fingerprints = versions.fingerprints(project, self.goldens, self._versions.evaluators_hash)

    def run_trials(
        self,
        gate: Gate,
        launcher: Launcher,
        progress: Progress,
        listeners: Sequence[Listener] = (),
        application: Application | None = None,
        baseline_blocks: Mapping[str, Sequence[str]] | None = None,
    ) -> Loop:
        """Runs, stores and grades the trials that the gate asks for."""
        settings, store = self.project.settings, self.project.store
        store.require_writable()  # This comes before any model call is paid for.
        classify = application.classify if application else None
        grader = Grader(settings, self._evaluators, self.goldens, store, classify)
        budget = Budget(settings.max_calls, None if settings.mode == "contract" else settings.max_cost)
        loop = Loop(
            gate, grader, store, budget, [self._observe, *listeners], progress, BlockTally(baseline_blocks)
        )
        setup = replace(
            trial_setup(self.project, launcher, self.run_id),
            rewrite=self.rewrite or Rewrite(),
            lender=self.lender,
        )
        loop.run(open_pool(setup, self.goldens, application.environment if application else None))
        if grader.judge:
            save_judgements(store, self.run_id, grader.judge.fresh)
        return loop

    def record(self, loop: Loop, kind: RunKind, baseline: Mapping[str, Tally]) -> Run:
        """Makes the record of a finished loop, with the gate's verdict."""
        settings, decision, results = self.project.settings, loop.gate.decision(), loop.results
        unchecked = unchecked_answers(self.goldens.values(), settings, self.project.suite)
        prose_notes = [unchecked_note(unchecked)] if unchecked else []
        prose_notes += free_text_notes(self.goldens.values(), settings, self.project.suite)
        return Run(
            run_id=self.run_id,
            started_at=self._started_at,
            seconds=time.perf_counter() - self._clock,
            verdict=decision.verdict,
            reasons=decision.reasons,
            pass_rate=decision.pass_rate,
            interval=decision.interval,
            baseline_rate=decision.baseline_rate,
            pass_k=decision.pass_k,
            detectable_drop=decision.detectable_drop,
            agent_calls=loop.agent_calls,
            cost_usd=total_cost(result.cost_usd for result in results),
            judge_cost_usd=total_cost(result.judge_cost_usd for result in results),
            kind=kind,
            most_rounds=settings.runs,
            suite_size=len(self.suite),
            complete=not loop.gate.stopped,
            mode="experiment" if self.rewrite else settings.mode,
            tools=settings.tools or "recorded",
            match=settings.match,
            agent=self._agent,
            suite=self.project.suite_name,
            git_commit=self._checkout.commit,
            git_branch=self._checkout.branch,
            on_default_branch=self._checkout.on_default_branch,
            versions=self._versions,
            guard=loop.blocks.guard,
            blocks=loop.blocks.blocks,
            warnings=[*self._warnings(), *prose_notes, *self._notes_on_goldens(results)],
            unchecked_answers=unchecked,
            graph=loop.grader.graph,
            evaluators=evaluator_results(results),
            failure_groups=group_failures(results),
            cases=case_results(results, kind, self.fingerprints, baseline, set(decision.regressed_cases)),
            trials=results,
            observed=self._observer.observed().model_copy(update=self._files),
        )

    def asked_models(self) -> list[str]:
        """Lists the models that the agent has asked through the gateway so far."""
        return list(self._observer.model_cases)

    def _observe(self, trial: Trial, _: TrialResult) -> None:
        for turn in trial.turns:
            self._observer.add(trial.case_id, turn.without_workspace_calls().trajectory)
        self._observer.add_asked(
            trial.case_id, [model for turn in trial.turns for model in turn.asked_models]
        )

    def _warnings(self) -> list[str]:
        unmatched = versions.unmatched_patterns(self.project)
        warnings = [
            f'No file matches "{pattern}", so all code, prompts and settings are watched.'
            for pattern in unmatched
        ]
        with_state = [case_id for case_id, golden in self.goldens.items() if golden.state]
        if with_state and self.project.settings.tools != "live":
            warnings.append(
                f"The application's state was not checked for {listed(with_state)}: that takes --tools live."
            )
        settings = self.project.settings
        turns = (turn for golden in self.goldens.values() for turn in golden.all_turns)
        asking = sorted({each.name for turn in turns for each in turn.approvals if each.asked_by_tool})
        played_back = [tool for tool in asking if not ToolPolicy.of(settings).is_live(tool)]
        if played_back and (settings.allow or settings.live):
            warnings.append(
                f"It is unchecked whether {listed(played_back)} would still ask for approval. A tool's own "
                "code is tried only in a replay without `allow` and `live`."
            )
        return warnings

    def _notes_on_goldens(self, results: Sequence[TrialResult]) -> list[str]:
        settings, notes = self.project.settings, []
        failures = {(result.case_id, result.first_wrong_step) for result in results}
        masked = defaultdict[str, list[str]](list)
        for case_id, golden in self.goldens.items():
            for place in masked_arguments(golden, settings):
                masked[place].append(case_id)
            for tool, note in possible_refusals(golden, settings).items():
                notes += [f"In {case_id}, {note}"] if (case_id, f"{tool} missing") in failures else []
        return notes + [
            f"{place} is masked, so its value is unchecked in {listed(ids)}." for place, ids in masked.items()
        ]
