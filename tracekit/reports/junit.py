"""A run as JUnit XML that agrees with its verdict: an unlucky trial fails nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tracekit.web.phrases import CONTRACT_NOTE
from tracekit_replay.core.records import CaseResult, Run, TrialResult
from tracekit_replay.core.words import percent
from tracekit_replay.run import wording

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_OUTCOMES = {"regressed": "failure", "inconclusive": "error"}


def junit_report(run: Run) -> str:
    name = f"tracekit.{run.suite}"
    root = Element("testsuites", name="tracekit", time=f"{run.seconds:.3f}")
    started = f"{run.started_at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"
    suite = SubElement(root, "testsuite", name=name, time=f"{run.seconds:.3f}", timestamp=started)
    properties = SubElement(suite, "properties")
    for key, value in {"run_id": run.run_id, "verdict": run.verdict, "mode": wording.label(run)}.items():
        SubElement(properties, "property", name=key, value=value)
    _add_verdict(SubElement(suite, "testcase", classname=name, name="(whole suite)", time="0"), run)
    trials = defaultdict(list)
    for trial in run.trials:
        trials[trial.case_id].append(trial)
    for case in run.cases:
        test = SubElement(suite, "testcase", classname=name, name=case.case_id)
        _add_case(test, case, trials[case.case_id])
    for total, tag in _TOTALS.items():
        for element in (root, suite):
            element.set(total, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    return _NOT_XML.sub("\ufffd", f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _add_verdict(test: Element, run: Run) -> None:
    """A drop across the suite fails here, even if no single case is certain."""
    message = f"{run.verdict}: {wording.rates(run)}"
    lines = [
        message,
        *([CONTRACT_NOTE] if run.mode == "contract" else []),
        *run.reasons,
        *map(wording.rise, run.rises),
        *(f"Cause: {cause.summary}" for cause in run.causes),
        *(wording.failure_group(run, group) for group in run.failure_groups),
        *run.warnings,
    ]
    if outcome := _OUTCOMES.get(run.verdict):
        SubElement(test, outcome, message=message, type=run.verdict).text = "\n".join(lines)
    else:
        SubElement(test, "system-out").text = "\n".join(lines)


def _add_case(test: Element, case: CaseResult, trials: Sequence[TrialResult]) -> None:
    test.set("time", f"{sum(trial.seconds for trial in trials):.3f}")
    usual = "" if case.baseline_rate is None else f", baseline {percent(case.baseline_rate)}"
    tally = f"{case.passes} of {case.trials} passed{usual}"
    reasons = [f"trial {trial.trial}: {trial.reason}" for trial in trials if not trial.passed]
    text = "\n".join([tally, *reasons])
    if case.regressed:
        message = f"{tally}: {case.reason}" if case.reason else tally
        SubElement(test, "failure", message=message, type="regressed").text = text
    elif case.trials:
        SubElement(test, "system-out").text = text
    else:
        SubElement(test, "skipped", message=reasons[0] if reasons else "not tried in this run")
