"""The pinned baseline: how often each case passed when the agent was known to be good."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.settings import Section
from tracekit_replay.core.json_files import read_json, write_json
from tracekit_replay.core.records import SCORER_VERSION, CaseResult, Measure, Run, TrialResult
from tracekit_replay.core.validation import validate
from tracekit_replay.gate import Tally
from tracekit_replay.history.usage import Usage, usage_of
from tracekit_replay.run.summary import by_case

FORMAT_VERSION = 2
MOST_TRIALS = 100_000


class Entry(Section):
    fingerprint: str
    passes: int = Field(ge=0)
    trials: int = Field(ge=1, le=MOST_TRIALS)
    doubtful: int = Field(default=0, ge=0)
    """How many of the failures replay itself may have caused."""
    other_paths: int | None = Field(default=None, ge=0)
    """How many of the passes called other tools than the golden, or in another order."""
    prompt_had_real_values: bool = False
    """The program itself, and not the golden's context, puts the user's details in the system prompt."""
    usage: dict[Measure, Usage] = {}
    scorer: int = 1
    """The version of the scorer that graded its trials."""

    @model_validator(mode="after")
    def _passes_are_trials(self) -> Self:
        if self.passes > self.trials:
            raise ValueError(f"passes ({self.passes}) cannot be more than trials ({self.trials})")
        if self.passes + self.doubtful > self.trials:
            raise ValueError(f"doubtful ({self.doubtful}) cannot be more than the trials that failed")
        if (self.other_paths or 0) > self.passes:
            raise ValueError(f"other_paths ({self.other_paths}) cannot be more than passes ({self.passes})")
        return self


class Baseline(Section):
    format: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    run_id: str
    measured_at: datetime
    response_models: list[str] = []
    knowledge: dict[str, str] = {}
    """The SHA-256 of each knowledge file, by path."""
    blocks: dict[str, list[str]] = {}
    """What the seal blocked, by its line for tracekit.toml, with the cases that passed in spite of it."""
    cases: dict[str, Entry]

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_formats(cls, document: Any) -> Any:
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(f"format {version} is newer than this tracekit can read. Upgrade tracekit")
        return document

    def entries(self, fingerprints: Mapping[str, str]) -> dict[str, Entry]:
        """Gives the entries that were measured with the golden, rules, evaluators and tool mode of today."""
        return {
            case_id: entry
            for case_id, entry in self.cases.items()
            if fingerprints.get(case_id) == entry.fingerprint
        }

    def tallies(self, fingerprints: Mapping[str, str]) -> dict[str, Tally]:
        entries = self.entries(fingerprints)
        return {case_id: Tally(entry.passes, entry.trials) for case_id, entry in entries.items()}


def read_baseline(path: Path) -> Baseline | None:
    # A link that leads nowhere is an error: taken for "no baseline", it would quietly weaken the gate.
    if not path.exists() and not path.is_symlink():
        return None
    return validate(Baseline, read_json(path), path)


def write_baseline(path: Path, baseline: Baseline) -> None:
    document = baseline.model_dump(mode="json", exclude_none=True)
    document["format"] = FORMAT_VERSION
    for table in ("knowledge", "cases"):
        document[table] = dict(sorted(document[table].items()))
    for entry in document["cases"].values():
        for key in ("doubtful", "prompt_had_real_values"):
            if not entry[key]:
                del entry[key]
    if not baseline.blocks:
        del document["blocks"]
    write_json(path, document)


def forget_case(path: Path, case_id: str) -> None:
    """Takes a case that was retired on purpose out of the baseline, so that no replay misses it."""
    if (baseline := read_baseline(path)) and baseline.cases.pop(case_id, None):
        write_baseline(path, baseline)


def baseline_from(
    run: Run,
    knowledge: Mapping[str, str],
    previous: Baseline | None,
    blocks: Mapping[str, list[str]] | None = None,
) -> Baseline:
    """Makes the baseline of a run. The entries of `previous` stay for the cases that it left out."""
    if not run.complete or not run.cases or not all(case.trials for case in run.cases):
        raise TracekitError(
            f"Run {run.run_id} did not measure every case, so the baseline is as it was. "
            "Run `tracekit baseline` again."
        )
    trials = by_case(run.trials)
    entries = {case.case_id: _entry(case, trials.get(case.case_id, [])) for case in run.cases}
    models = set(run.observed.response_models)
    blocks = dict(blocks or {})
    if previous and previous.cases.keys() - entries.keys():
        for remedy, cases in previous.blocks.items():
            blocks[remedy] = sorted({*cases} - entries.keys() | {*blocks.get(remedy, ())})
        entries = previous.cases | entries
        models.update(previous.response_models)
        # The entries that stay have never met the new knowledge files, so they cannot vouch for them.
        knowledge = previous.knowledge
    return Baseline(
        run_id=run.run_id,
        measured_at=run.started_at.replace(microsecond=0),
        response_models=sorted(models),
        knowledge=dict(knowledge),
        blocks=blocks,
        cases=entries,
    )


def _entry(case: CaseResult, trials: Sequence[TrialResult]) -> Entry:
    return Entry(
        fingerprint=case.fingerprint,
        passes=case.passes,
        trials=case.trials,
        doubtful=sum(not each.passed and bool(each.doubt) for each in trials),
        other_paths=sum(bool(each.passed and each.path_drift) for each in trials),
        prompt_had_real_values=any(each.prompt_had_real_values for each in trials),
        scorer=SCORER_VERSION,
        usage=usage_of(trials),
    )
