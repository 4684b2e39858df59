from itertools import combinations, product
from math import comb
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.bench_gate import (
    even,
    fallen,
    fresh_nights,
    measure_baseline,
    nights_in_a_row,
    uneven,
    with_dead_case,
)
from tracekit_replay.gate import Tally, baseline_trials, estimate
from tracekit_replay.gate.exact import binomial_p, stratified_p, streak_p

tallies = st.integers(1, 3).flatmap(lambda trials: st.builds(Tally, st.integers(0, trials), st.just(trials)))


@given(st.lists(st.tuples(tallies, tallies), min_size=1, max_size=3))
def test_the_stratified_p_value_is_the_share_of_rearrangements_at_least_as_bad(pairs):
    def failures_tonight(before, tonight):
        places = combinations(range(before.trials + tonight.trials), before.failures + tonight.failures)
        return [sum(place < tonight.trials for place in chosen) for chosen in places]

    observed = sum(tonight.failures for _, tonight in pairs)
    rearrangements = product(*(failures_tonight(*pair) for pair in pairs))
    assert stratified_p(pairs) == pytest.approx(fmean(sum(each) >= observed for each in rearrangements))


@given(tallies, st.integers(1, 20))
def test_a_streak_is_the_same_test_on_one_case(before, streak):
    assert streak_p(before, streak) == pytest.approx(stratified_p([(before, Tally(0, streak))]))


@given(st.integers(0, 200), st.integers(0, 60), st.floats(0, 1))
def test_the_binomial_p_value_is_the_sum_of_its_terms(passes, failures, rate):
    trials = passes + failures
    expected = sum(comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(passes + 1))
    assert binomial_p(Tally(passes, trials), rate) == pytest.approx(expected, abs=1e-10)


def test_estimates_weigh_cases_equally():
    assert estimate([Tally(1, 1), Tally(0, 20), Tally(0, 0)]).pass_rate == 0.5
    assert estimate([Tally(3, 3), Tally(2, 3)]).pass_k == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 1 / 2})


def test_the_interval_is_wilsons():
    assert estimate([Tally(9, 10)] * 10).interval == pytest.approx((0.8256, 0.9448), abs=1e-4)


def test_a_baseline_has_ten_trials_a_case_and_two_hundred_in_all():
    assert [baseline_trials(cases) for cases in (1, 3, 20, 500)] == [200, 67, 10, 10]


def alarm_rate(nights):
    return fmean(night.alarmed for night in nights)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [even(), uneven()], ids=["even", "uneven"])
class TestSimulatedNights:
    def test_unchanged(self, agent):
        for quick, most_calls in [(False, 80), (True, 25)]:
            nights = fresh_nights(agent, agent, 2000, quick=quick)
            assert alarm_rate(nights) <= 0.01
            assert fmean(night.calls for night in nights) <= most_calls

    def test_falls(self, agent):
        sharp = fresh_nights(agent, fallen(agent, 0.71), 1000)
        assert alarm_rate(sharp) >= 0.99
        assert fmean(night.calls for night in sharp) <= 70
        assert alarm_rate(fresh_nights(agent, fallen(agent, 0.83), 1000)) >= 0.75
        assert alarm_rate(fresh_nights(agent, with_dead_case(agent), 300)) >= 0.85
        assert alarm_rate(fresh_nights(agent, fallen(agent, 0.71), 2000, quick=True)) >= 0.95

    def test_a_slow_fall(self, agent):
        random, agents = Random(1), [agent] * 30 + [fallen(agent, 0.88)] * 7
        lives = [list(nights_in_a_row(agents, random, measure_baseline(agent, random))) for _ in range(100)]
        assert alarm_rate(night for life in lives for night in life[:30]) <= 0.01
        assert fmean(any(night.alarmed for night in life[30:]) for life in lives) >= 0.85
