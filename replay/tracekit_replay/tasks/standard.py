"""What a run is held to: the baseline as today's scorer would have measured it, and its gate."""

import secrets
from collections.abc import Collection
from datetime import datetime

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.records import SCORER_VERSION
from tracekit_replay.core.words import counted
from tracekit_replay.gate import Gate, Tally, make_gate
from tracekit_replay.history import load_run, pooled_history
from tracekit_replay.history.baseline import Baseline
from tracekit_replay.run.plan import Plan
from tracekit_replay.run.rescoring import rescore
from tracekit_replay.run.summary import tallies_of


class Standard:
    """An entry that an older scorer measured is scored again, so that an upgrade alone never alarms."""

    def __init__(self, plan: Plan, baseline: Baseline | None, follows_rules: bool = False) -> None:
        """With `follows_rules`, the entries that other rules or goldens measured are scored again too."""
        self._plan, self._baseline = plan, baseline
        self.tallies = baseline.tallies(plan.fingerprints) if baseline else {}
        self.notes: list[str] = []
        entries = baseline.cases if baseline else {}
        old = {case_id for case_id in self.tallies if entries[case_id].scorer < SCORER_VERSION}
        changed = (entries.keys() & plan.goldens) - self.tallies.keys() if follows_rules else set()
        rescored = self._rescored(baseline, old | changed) if baseline and (old or changed) else {}
        self.tallies |= rescored
        self._outdated, self._pools = old - rescored.keys(), not (old or changed)
        if baseline and rescored:
            self.notes.append(
                f"The baseline's trials of {counted(len(rescored), 'case')} were scored again. "
                f"`tracekit score {baseline.run_id} --pin` keeps that."
            )
        if self._outdated:
            self.notes.append(
                f"An older scorer measured the baseline of {counted(len(self._outdated), 'case')}, and this "
                "store lacks those trials, so a fall there is only inconclusive. "
                "Run `tracekit baseline` again."
            )

    def gate(
        self, case_ids: Collection[str], quick: bool, before: datetime | None = None, thorough: bool = False
    ) -> Gate:
        """`before` leaves the runs since then out of the nights that are pooled."""
        plan, baseline = self._plan, self._baseline
        project, settings = plan.project, plan.project.settings
        history = []
        # Nights that an older scorer graded cannot be added to tonight's.
        if baseline and plan.whole_suite and not quick and self._pools and not plan.rewrite:
            history = pooled_history(
                project.store, project.suite_name, baseline.run_id, plan.fingerprints, before
            )
        weighted = [case for case in case_ids if (plan.goldens[case].match or settings.match) == "weighted"]
        gate = make_gate(
            list(case_ids),
            baseline=self.tallies,
            doubtful={case: entry.doubtful for case, entry in baseline.cases.items()} if baseline else {},
            history=history,
            runs=settings.runs,
            quick=quick,
            thorough=thorough,
            min_pass_rate=settings.min_pass_rate,
            weighted=dict.fromkeys(weighted, settings.tolerance),
            seed=secrets.randbits(32),
        )
        gate.doubt_failures(self._outdated, "An older scorer measured the baseline. Run `tracekit baseline`.")
        return gate

    def _rescored(self, baseline: Baseline, case_ids: Collection[str]) -> dict[str, Tally]:
        project = self._plan.project
        try:
            run = load_run(project.store, baseline.run_id, project.suite_name)
        except TracekitError:
            return {}
        goldens = {case_id: self._plan.goldens[case_id] for case_id in case_ids}
        tallies = tallies_of(rescore(project, goldens, run))
        return {case: tally for case, tally in tallies.items() if tally.trials == baseline.cases[case].trials}
