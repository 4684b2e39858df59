"""Scores and feedback: how they are linked and rated, and what sampling, drift and reports do with them."""

import random
from datetime import timedelta

import pytest

from tests.support.collector import running_collector
from tests.support.runs import START, make_run, traffic
from tests.support.stores import rows
from tests.support.traffic import add_run
from tracekit.reports.evaluations import send_scores
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.feedback import EVALUATION, RESPONSE_ID, Feedback
from tracekit_collectors.decoding import decode_spans
from tracekit_collectors.importers.flat_spans import feedback_request, log_request, span_request
from tracekit_collectors.store.maintenance import MaintenancePlan, maintain
from tracekit_replay.core.records import Score
from tracekit_replay.drift.production import production_drift
from tracekit_replay.project import Project
from tracekit_replay.traffic.paths import TraceFilter
from tracekit_replay.traffic.sampling import sample

TRACE = "ab" * 16


@pytest.fixture
def project(folder):
    return Project.load()


def rate(project, *ratings):
    """Each rating is a trace id, a name and a value."""
    requests = (
        feedback_request(
            {"trace_id": trace_id, "start_time": START + timedelta(seconds=n)}, Feedback(name, value)
        )
        for n, (trace_id, name, value) in enumerate(ratings)
    )
    project.store.add(b"".join(request.SerializeToString() for request in requests), "logs")


def test_an_evaluation_finds_its_run_by_span_or_by_response_id_whichever_comes_first(project):
    def evaluation(name, **more):
        return Feedback(name, 1).attributes() | more

    def linked():
        return {row["name"]: row["trace_id"] for row in rows(project.store, "FROM feedback")}

    loose = {"event_name": EVALUATION, "timestamp": 5, "body": None}
    early = log_request(loose | {"attributes": evaluation("by response", **{RESPONSE_ID: "resp-1"})})
    project.store.add(early.SerializeToString() * 2, "logs")
    before = linked()
    chat = {"trace_id": TRACE, "span_id": "1", "start_time": 1}
    chat["attributes"] = {"gen_ai.operation.name": "chat", RESPONSE_ID: "resp-1"}
    chat["events"] = [{"name": EVALUATION, "attributes": evaluation("on the span")}]
    project.store.add(span_request(chat).SerializeToString())

    assert before == {"by response": None}
    assert linked() == {"by response": TRACE, "on the span": TRACE}
    assert len(rows(project.store, "FROM feedback")) == 2

    maintain(project.store, MaintenancePlan(retention_days=1e-12, spare=[TRACE]))
    assert linked() == {"by response": TRACE, "on the span": TRACE}
    assert maintain(project.store, MaintenancePlan(delete_traces=[TRACE])).deleted == [TRACE]
    assert rows(project.store, "FROM logs") == []


def test_a_rating_is_known_only_where_the_name_or_the_label_tells_which_way_is_better(project):
    expected = {
        "user_feedback": {0: 0, 1: 1},
        "thumbs": {-1: 0, 1: 1},
        "stars": {1: 0, 3: 0.5, 5: 1},
        "quality": {20: 0.2, 90: 0.9},
        "Toxicity": {0: 1, 0.75: 0.25},
        "hallucination": {"hallucinated": 0, "factual": 1, "yes": 0},
        "helpful": {True: 1, False: 0},
        "review": {"Thumbs down": 0, "pass": 1, "maybe": None},
        "no_errors": {1: None},
        "start_delay": {0.1: None},
    }
    given = [(name, value) for name, values in expected.items() for value in values]
    rate(project, *((TRACE, name, value) for name, value in given))

    ratings = [row["rating"] for row in rows(project.store, "FROM feedback ORDER BY time")]

    assert ratings == [expected[name][value] for name, value in given]


def test_a_sample_takes_well_rated_runs_first_and_skips_badly_rated_ones(project):
    questions = ("When is the last ferry?", "Cancel my booking", "Do you take bicycles?", "Lost umbrella")
    liked, disliked, mixed, unrated = (add_run(project, text, answer=text[::-1]) for text in questions)
    rate(
        project, (liked, "thumbs", 1), (disliked, "thumbs", 0), (mixed, "thumbs", 1), (mixed, "toxicity", 0.9)
    )

    assert [run.trace_id for run in sample(project, TraceFilter(), 4)] == [liked, unrated]


@pytest.mark.slow
def test_drift_finds_falling_ratings_and_any_move_of_a_score_without_one(project):
    chance = random.Random(0)
    for days in range(4):
        project.store.add(payload := traffic(START - timedelta(days=days), 250))
        shares = {"thumbs": 0.9, "helpful": 0.5, "correct": 0.8, "tone": 0.3}
        shares |= {} if days else {"thumbs": 0.5, "helpful": 0.9, "tone": 0.8}
        trace_ids = sorted({span.trace_id for span in decode_spans(payload)})
        rate(
            project,
            *(
                (each, name, int(chance.random() < share))
                for each in trace_ids
                for name, share in shares.items()
            ),
        )

    findings = production_drift(project.store, until=START).findings

    assert [(each.measure, each.subject) for each in findings] == [("rating", "thumbs"), ("score", "tone")]
    assert findings[0].summary.startswith("mean rating of thumbs: 0.")


@pytest.mark.slow
def test_a_runs_scores_are_sent_in_the_same_convention(folder):
    run = make_run(cases=3)
    for trial, passed in zip(run.trials, (True, False, None), strict=True):
        trial.scores = [Score(evaluator="calls", passed=passed, score=passed, reason="why")]

    with running_collector(folder) as collector:
        sent = [send_scores(run, collector.url), send_scores(run, f"{collector.url}/v1/logs")]
        received = collector.sql("SELECT trace_id, name, label, rating, explanation FROM feedback")
        with pytest.raises(TracekitError, match="status 404"):
            send_scores(run, f"{collector.url}/elsewhere")

    assert sent == [3, 3]
    assert {tuple(row.values()) for row in received} == {
        (trial.trace_id, "calls", *outcome, "why")
        for trial, outcome in zip(run.trials, [("pass", 1), ("fail", 0), (None, None)], strict=True)
    }
