import random
from dataclasses import replace

import pytest

from tests.support.corpus import SCENARIOS
from tracekit_collectors.conventions import read_runs

each_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)


def test_the_corpus_is_whole():
    assert len(SCENARIOS) == 118


@each_scenario
def test_a_scenario_reads_as_what_happened(scenario):
    trajectories = read_runs(scenario.spans(), scenario.logs())

    scenario.check(trajectories)
    kinds = {gap.kind for trajectory in trajectories for gap in trajectory.gaps}
    assert kinds == ({"no_content"} if scenario.name.endswith("no-content") else set())


@each_scenario
def test_order_and_duplicates_make_no_difference(scenario):
    spans, logs = scenario.spans() * 2, scenario.logs() * 2
    random.Random(scenario.name).shuffle(spans)
    random.Random(scenario.name).shuffle(logs)

    assert read_runs(spans, logs) == read_runs(scenario.spans(), scenario.logs())


@each_scenario
def test_spans_that_do_not_name_their_instrumentation_read_the_same(scenario):
    scenario.check(read_runs([replace(span, scope="") for span in scenario.spans()], scenario.logs()))
