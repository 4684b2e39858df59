"""Every run, each as one immutable file in the store, so that runners who share history never collide."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.causes.causes import changes_between, find_causes
from tracekit_replay.causes.text import digest
from tracekit_replay.core.records import Cause, Run
from tracekit_replay.core.validation import validate
from tracekit_replay.core.words import listed
from tracekit_replay.gate import Tally
from tracekit_replay.history.files import RUNS, RunFile, read_parts, run_table, stamp

if TYPE_CHECKING:
    from tracekit_collectors.store import AnyStore

WHOLE_SUITE = ("full", "baseline")


def save_run(store: "AnyStore", run: Run) -> None:
    file = RunFile.of(run)
    if file.name in store.list_files(RUNS.name):
        raise TracekitError(f"The store already holds the run {run.run_id}, and runs are never overwritten.")
    run.misdated_runs = [other.run_id for other in _files(store, run.suite) if other.is_in_the_future]
    changes = []
    # An older file that cannot be read must not cost this run too. Reading the history reports it.
    with suppress(TracekitError):
        kinds = (*WHOLE_SUITE, "quick") if run.kind == "quick" else WHOLE_SUITE
        if previous := next(_earlier(store, run, kinds), None):
            changes = changes_between(_load(store, previous), run)
    store.write_file(RUNS.name, file.name, run_table(run, changes))


def has_runs(store: "AnyStore", suite: str) -> bool:
    return bool(_files(store, suite))


def load_run(store: "AnyStore", run_id: str = "latest", suite: str | None = None) -> Run:
    """`run_id` is a run's id, a unique start or end of it, or "latest", which passes over experiments."""
    files = _files(store, suite)
    where = "The store" if suite is None else f'The suite "{suite}"'
    if not files:
        raise TracekitError(f"{where} has no runs yet. Make one with `tracekit replay`.")
    if run_id == "latest":
        return _load(store, next((file for file in files if file.mode != "experiment"), files[0]))
    found = [file for file in files if file.run_id == run_id]
    for is_part in (str.startswith, str.endswith):
        found = found or [file for file in files if run_id and is_part(file.run_id, run_id)]
    if not found:
        raise TracekitError(f'{where} has no run "{run_id}". `tracekit sql "FROM runs"` lists them.')
    if len(found) > 1:
        raise TracekitError(
            f'"{run_id}" could be {listed([file.run_id for file in found])}. Give more of the id.'
        )
    return _load(store, found[0])


def load_runs(store: "AnyStore", run_ids: Iterable[str]) -> Iterator[Run]:
    """One by one, for whole ids that a view gave. The folder is listed once."""
    files = {file.run_id: file for file in _files(store)}
    return (_load(store, files[run_id]) for run_id in run_ids if run_id in files)


def last_baseline_run(store: "AnyStore", suite: str) -> Run | None:
    """Finds the latest run of `tracekit baseline`, whether or not it was pinned."""
    return next((_load(store, file) for file in _files(store, suite) if file.kind == "baseline"), None)


def last_good_run(store: "AnyStore", run: Run) -> Run | None:
    """Finds the latest earlier run that passed or was pinned as the baseline.

    A run of the whole suite is preferred: a canary sees too little to vouch for a change.
    """
    for kinds in (WHOLE_SUITE, ("quick", "partial")):
        if file := next(_earlier(store, run, kinds, only_good=True), None):
            return _load(store, file)
    return None


def next_pass_time(store: "AnyStore", run: Run) -> datetime | None:
    """Tells when the whole suite next passed on the default branch, if it has."""
    started = RunFile.of(run).started
    for file in reversed(_files(store, run.suite)):
        if file.started > started and (file.mode, file.kind) == ("empirical", "full"):
            [summary] = read_parts(store, file, "summary")
            if summary["verdict"] == "pass" and summary["on_default_branch"] and not file.is_in_the_future:
                return datetime.fromisoformat(summary["started_at"])
    return None


def explain(store: "AnyStore", run: Run, golden_models: Collection[str] = ()) -> list[Cause]:
    """What changed since the last good run, and between the baseline and that run."""
    pinned = (
        file for file in _files(store, run.suite) if (file.run_id, file.mode) == (run.baseline_id, run.mode)
    )
    baseline = next((_load(store, file) for file in pinned), None)
    return find_causes(run, last_good_run(store, run) or baseline, golden_models, baseline)


def pooled_history(
    store: "AnyStore",
    suite: str,
    baseline_id: str,
    fingerprints: Mapping[str, str],
    before: datetime | None = None,
) -> list[dict[str, Tally]]:
    """The full, complete, empirical runs on the default branch that were held to this baseline.

    Oldest first, each with the cases whose fingerprint still holds.
    """
    nights = []
    for file in _files(store, suite):
        if file.run_id == baseline_id:
            break
        if (file.mode, file.kind) != ("empirical", "full") or (before and file.started >= stamp(before)):
            continue
        summary, cases = read_parts(store, file, "summary", "cases")
        if summary["complete"] and summary["on_default_branch"] and summary["baseline_id"] == baseline_id:
            nights.append(
                {
                    case["case_id"]: Tally(case["passes"], case["trials"])
                    for case in cases
                    if case["trials"] and fingerprints.get(case["case_id"]) == case["fingerprint"]
                }
            )
    return [night for night in reversed(nights) if night]


def _files(store: "AnyStore", suite: str | None = None) -> list[RunFile]:
    """Lists the newest first. A run from a clock that ran ahead comes last, so that it hides no other."""
    by_date = map(RunFile.parse, sorted(store.list_files(RUNS.name), reverse=True))
    files = sorted(by_date, key=lambda file: file.is_in_the_future)
    suite_hash = None if suite is None else digest(suite)
    return [file for file in files if suite_hash in (None, file.suite_hash)]


def _earlier(
    store: "AnyStore", run: Run, kinds: Collection[str], only_good: bool = False
) -> Iterator[RunFile]:
    """The complete runs before `run` in its suite and mode, on its branch or the default one."""
    started = RunFile.of(run).started
    for file in _files(store, run.suite):
        if (
            file.mode != run.mode
            or file.kind not in kinds
            or file.started > started
            or file.run_id == run.run_id
        ):
            continue
        [summary] = read_parts(store, file, "summary")
        # A baseline is reviewed and merged, whichever branch it was measured on.
        in_line = (
            summary["on_default_branch"]
            or summary["git_branch"] == run.git_branch
            or file.run_id == run.baseline_id
        )
        good = summary["verdict"] == "pass" or file.run_id == run.baseline_id
        if summary["complete"] and in_line and (good or not only_good):
            yield file


def _load(store: "AnyStore", file: RunFile) -> Run:
    [record] = read_parts(store, file, "record")
    return validate(Run, record, file)
