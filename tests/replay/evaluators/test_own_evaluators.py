from pathlib import Path

import pytest

import tracekit
from tests.support.projects import write_project

pytestmark = pytest.mark.usefixtures("folder")

CHECKS = """
import tracekit

def is_short(trial: tracekit.Evidence) -> bool:
    return len(trial.answer) < 100

def half_polite(trial):
    return 0.5

async def asks_a_service(trial):
    return True

def compares_vectors(trial):
    import numpy
    return numpy.float32(0.9) > 0.8

def crashes(trial):
    return 1 / 0

def not_a_number(trial):
    return float("nan")

def forgets_to_return(trial):
    pass
"""
QUEUES = """
SELECT trace_id, queue = 'technical' AS passed, 0.25 AS score, 'went to ' || queue AS reason
FROM (SELECT trace_id, args->>'queue' AS queue FROM tool_calls);
"""


def replay_with(*evaluators):
    Path("own_checks.py").write_text(CHECKS)
    write_project(settings=f"runs = 1\n[suite]\nevaluators = {list(evaluators)}")
    return tracekit.replay()


def test_a_trial_passes_only_if_all_do_and_its_score_is_their_mean():
    Path("queues.sql").write_text(QUEUES)
    run = replay_with(
        "default", "output_presence", "own_checks:is_short", "own_checks.py:half_polite", "queues.sql"
    )
    assert (run.verdict, run.trials[0].score, run.cases[0].reason) == ("regressed", 0.75, "went to billing")
    query = "SELECT DISTINCT evaluator, passed FROM scores WHERE layer = 'correctness'"
    assert dict(tracekit.connect().sql(query).fetchall()) == {
        **dict.fromkeys(("match", "output_presence", "is_short", "half_polite"), True),
        "queues": False,
    }


def test_an_evaluator_may_be_async_or_give_a_numpy_bool():
    run = replay_with("own_checks:asks_a_service", "own_checks:compares_vectors")
    assert (run.verdict, run.trials[0].score) == ("pass", 1)


def test_two_evaluators_cannot_share_a_name():
    Path("is_short.sql").write_text(QUEUES)
    with pytest.raises(tracekit.TracekitError, match='two evaluators are named "is_short"'):
        replay_with("own_checks:is_short", "is_short.sql")


def test_a_broken_evaluator_is_neither_a_pass_nor_a_regression():
    Path("no_rows.sql").write_text("SELECT trace_id, true AS passed FROM traces WHERE false")
    Path("words.sql").write_text("SELECT trace_id, 'no' AS passed, 7 AS reason FROM traces")
    names = ("crashes", "not_a_number", "forgets_to_return")
    run = replay_with("match", "no_rows.sql", "words.sql", *(f"own_checks:{name}" for name in names))
    assert run.verdict == "inconclusive"
    assert {each.evaluator for each in run.evaluators if each.errors} == {"no_rows", "words", *names}


@pytest.mark.parametrize(
    ("sql", "words"),
    [("SELECT trace_id, pased FROM traces", "pased"), ("SELECT 1", "must select trace_id and passed")],
)
def test_wrong_sql_is_found_before_any_trial(sql, words):
    Path("wrong.sql").write_text(sql)
    with pytest.raises(tracekit.TracekitError, match=rf"(?s)wrong\.sql.*{words}"):
        replay_with("wrong.sql")


def test_an_expectation_brings_its_evaluator():
    write_project(expect={"min_sources": 1})
    assert tracekit.replay(runs=1).trials[0].first_wrong_step == "source_coverage"
