"""One case in one run, and accepting a trial of it."""

from collections.abc import Callable

from tracekit.web.comparison import compare_trials, telling_trial
from tracekit.web.exchange import Reply
from tracekit.web.rendering import url
from tracekit.web.visit import Visit, preview_digest, see_other
from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.accept.acceptance import Acceptance, accept
from tracekit_replay.core.records import Score, TrialResult
from tracekit_replay.evaluators.match import MATCH_EVALUATORS


def case_page(visit: Visit) -> Reply:
    run, case_id = visit.run(), visit.values.get("case")
    case = next((case for case in run.cases if case.case_id == case_id), None)
    if case is None:
        raise TracekitError(f'Run {run.run_id} has no case "{case_id}". The run\'s page lists its cases.')
    trials = [trial for trial in run.trials if trial.case_id == case_id]
    compared = None
    if telling := telling_trial(run, case.case_id):
        number = visit.number("trial", telling.trial)
        if not (chosen := [trial for trial in trials if trial.trial == number]):
            raise TracekitError(f"Run {run.run_id} has no trial {number} of {case_id}.")
        [compared] = compare_trials(visit.project, run, chosen)
    return visit.page("case.html", run=run, case=case, trials=trials, compared=compared)


def preview_acceptance(visit: Visit) -> Reply:
    run, acceptance, refusal = visit.run(), None, None
    try:
        acceptance = _accept(visit, dry_run=True)
    except TracekitError as error:
        refusal = str(error)
    case_id = acceptance.case_id if acceptance else visit.values["case"]
    number = acceptance.trial if acceptance else _trial_number(visit)
    named = (each for each in run.trials if (each.case_id, each.trial) == (case_id, number))
    trial = next(named, None) if number else telling_trial(run, case_id)
    return visit.page(
        "accept.html",
        run_id=run.run_id,
        acceptance=acceptance,
        refusal=refusal,
        digest=acceptance and preview_digest(acceptance.path, acceptance.diff),
        other_failures=_other_failures(trial) if trial else [],
    )


def accept_trial(visit: Visit) -> Reply:
    def is_as_previewed(planned: Acceptance) -> bool:
        return visit.was_previewed(preview_digest(planned.path, planned.diff))

    acceptance = _accept(visit, approve=is_as_previewed)
    case = ("runs", acceptance.run_id, "cases", acceptance.case_id)
    if is_as_previewed(acceptance):
        return see_other(url(*case, trial=acceptance.trial, accepted=1))
    return see_other(url(*case, "accept", trial=acceptance.trial, changed=1))


def _other_failures(trial: TrialResult) -> list[Score]:
    """Leaves out the crash that a call with no recording caused, since the variant would answer that call."""
    mended = {*MATCH_EVALUATORS, *(["no_unrecovered_error"] if trial.missed_writes else [])}
    return [score for score in trial.scores if not score.passed and score.evaluator not in mended]


def _trial_number(visit: Visit) -> int | None:
    return visit.number("trial", 1) if "trial" in visit.values else None


def _accept(
    visit: Visit, dry_run: bool = False, approve: Callable[[Acceptance], bool] = lambda _: True
) -> Acceptance:
    run_id, case_id, trial = visit.run().run_id, visit.values["case"], _trial_number(visit)
    return accept(visit.suite_project(), run_id, case_id, trial=trial, dry_run=dry_run, approve=approve)
