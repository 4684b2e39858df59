"""A run for a pull request or a job summary.

Code spans are the only place where GitHub makes no mention, link or emoji, so text that is not ours goes
into them. Every list and text is cut, so that the whole fits a comment.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tracekit.text import one_line
from tracekit.web.phrases import CONTRACT_NOTE, headline
from tracekit_replay.core.records import CaseResult, Cause, EvaluatorResult, Run
from tracekit_replay.core.words import percent
from tracekit_replay.run import wording

MOST_ITEMS = 10
MOST_DIFF_LINES = 12
WIDTH = 400
_SIGNS = {"pass": "✅", "regressed": "❌", "inconclusive": "⚠️"}
_WORD = re.compile(r"`[^`]+`[.,;]?|\S+")
_PLAIN = re.compile(r"\(?(?:[^\W\d_]+(?:'[a-z]*|\^\d+)?|\d{1,6}(?:[.,]\d+)*%?|n/a)\)?[.,;:]?|[→=]")


def markdown_report(run: Run) -> str:
    structure = [each for each in run.evaluators if each.layer == "structure"]
    others = [each for each in run.evaluators if each.layer != "structure"]
    groups = [
        f"{wording.failure_group(run, group).removesuffix(group.step)}{_code(group.step)}"
        for group in run.failure_groups
    ]
    blocks = [
        f"## {_SIGNS[run.verdict]} {headline(run)}: {wording.rates(run)}",
        f"Suite {_code(run.suite)} · {wording.label(run)} · run {_code(run.run_id)}",
        f"> {CONTRACT_NOTE}" if run.mode == "contract" else "",
        _items([_prose(line) for line in (*run.reasons, *map(wording.rise, run.rises))]),
        *_section("What changed", [_cause(cause) for cause in run.causes]),
        *_section("What to do", [_prose(step) for cause in run.causes for step in cause.next_steps]),
        *_section("Blocked", [f"{_prose(wording.block(each))} {_code(each.remedy)}" for each in run.blocks]),
        *_section("Failures", groups),
        *_section("Worst cases", [_case(case) for case in wording.worst_cases(run)]),
        *_section("Structure checks", [_evaluator(each) for each in structure]),
        *_section("Evaluators", [_evaluator(each) for each in others]),
        *_section("Notes", [_prose(warning) for warning in run.warnings]),
        " · ".join(wording.facts(run)).replace("$", r"\$"),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield f"### {title}"
        yield _items(items)


def _items(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MOST_ITEMS:,} more"] if len(items) > MOST_ITEMS else []
    return "\n".join("- " + item.replace("\n", "\n  ") for item in (*items[:MOST_ITEMS], *more))


def _cause(cause: Cause) -> str:
    lines = (cause.detail or "").splitlines()[2:]
    changed = [line for line in lines if line.startswith(("+", "-"))][:MOST_DIFF_LINES]
    if not changed:
        return _prose(cause.summary)
    # Each line starts with + or -, so none can close the fence.
    return "\n".join([_prose(cause.summary), "```diff", *(one_line(line, 160) for line in changed), "```"])


def _case(case: CaseResult) -> str:
    usual = "" if case.baseline_rate is None else f", baseline {percent(case.baseline_rate)}"
    alarm = " **regressed**" if case.regressed else ""
    reason = f"  \n{_code(case.reason)}" if case.reason else ""
    return f"{_code(case.case_id)}{alarm}: {case.passes} of {case.trials} passed{usual}{reason}"


def _evaluator(result: EvaluatorResult) -> str:
    mean = "" if result.mean is None or result.layer == "structure" else f", mean score {result.mean:.2f}"
    errors = f", {result.errors} not evaluated" if result.errors else ""
    return f"{_code(result.evaluator)}: {percent(result.pass_rate)} of {result.trials} passed{mean}{errors}"


def _prose(sentence: str) -> str:
    """Our sentence with others' text in it: all but plain words and numbers becomes code."""
    line = one_line(sentence, WIDTH)
    parts = []
    for plain, stretch in groupby(_WORD.findall(line), lambda word: bool(_PLAIN.fullmatch(word))):
        text = " ".join(stretch)
        inside = text.rstrip(".,;")
        parts.append(text if plain else _code(inside.replace("`", "")) + text[len(inside) :])
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", " ".join(parts))  # else it would start a list


def _code(text: str) -> str:
    line = one_line(text.replace("`", "'"), WIDTH)
    return f"`{line}`" if line else ""
