import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.statistics.aggregates import SCORES, aggregate, aggregate_curve
from analysis.statistics.bootstrap import Sample
from analysis.statistics.distributions import performance_profile, probability_of_improvement

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
score = st.integers(-200, 3000).map(lambda hundredths: hundredths / 100)
ragged = st.lists(st.lists(score, min_size=1, max_size=4), min_size=1, max_size=6)
rectangular = st.integers(1, 5).flatmap(
    lambda seeds: st.lists(st.lists(score, min_size=seeds, max_size=seeds), min_size=1, max_size=7)
)


def estimates(games):
    return {metric: float(interval.estimate) for metric, interval in aggregate(Sample.of(games), 100).items()}


def test_aggregates_worked_by_hand():
    assert estimates([[0.0, 0.5], [0.5, 1.0], [1.0, 1.0], [2.0, 10.0]]) == pytest.approx(
        {
            "median": (0.75 + 1.0) / 2,
            "iqm": (0.5 + 1 + 1 + 1) / 4,
            "mean": 2.0,
            "optimality_gap": (1 + 0.5 + 0.5) / 8,
            "games_at_100_percent": 2,
            "games_at_75_percent": 3,
        }
    )


@seeded
@given(rectangular)
def test_equal_seeds_give_the_textbook_definitions(games):
    runs = np.sort(np.ravel(games))
    cut = len(runs) // 4
    found = estimates(games)
    assert found["median"] == pytest.approx(np.median(np.mean(games, axis=1)), abs=1e-9)
    assert found["iqm"] == pytest.approx(runs[cut : len(runs) - cut].mean(), abs=1e-9)
    assert found["mean"] == pytest.approx(runs.mean(), abs=1e-9)
    assert found["optimality_gap"] == pytest.approx(1 - np.minimum(runs, 1).mean(), abs=1e-9)


@seeded
@given(ragged.filter(lambda games: len(set(map(len, games))) > 1))
def test_unequal_seeds_weigh_as_if_each_game_had_the_same_number(games):
    levelled = [game * (12 // len(game)) for game in games]
    assert estimates(games) == pytest.approx(estimates(levelled), abs=1e-9)


@seeded
@given(ragged, st.randoms(use_true_random=False))
def test_the_order_of_seeds_changes_no_interval(games, random):
    shuffled = [random.sample(game, len(game)) for game in games]
    np.testing.assert_equal(aggregate(Sample.of(games), 200), aggregate(Sample.of(shuffled), 200))


@seeded
@given(ragged)
def test_a_resample_stays_within_each_game(games):
    sample = Sample.of(games)
    weights = sample.resample(20, np.random.default_rng(0))
    np.testing.assert_allclose(np.add.reduceat(weights, sample.starts), 1 / len(games))


def test_intervals_match_a_bootstrap_enumerated_in_full():
    games = [[0.1, 0.4, 1.9], [0.0, 0.7, 1.2, 3.0]]
    draws = list(itertools.product(*(itertools.product(game, repeat=len(game)) for game in games)))
    exact = {
        "mean": [np.mean([np.mean(game) for game in draw]) for draw in draws],
        "optimality_gap": [1 - np.mean([np.minimum(game, 1).mean() for game in draw]) for draw in draws],
    }
    found = aggregate(Sample.of(games))
    for metric, values in exact.items():
        assert (found[metric].low, found[metric].high) == pytest.approx(np.percentile(values, [2.5, 97.5]), abs=0.02)


def test_spread_between_games_is_not_uncertainty_and_spread_between_seeds_is():
    steady, varied = aggregate(Sample.of([[0, 0], [5, 5]]), 500), aggregate(Sample.of([[0, 5], [0, 5]]), 500)
    assert (steady["mean"].low, steady["mean"].high) == pytest.approx((2.5, 2.5))
    assert (varied["mean"].low, varied["mean"].high) == pytest.approx((0, 5))


def test_one_game_with_one_seed_is_enough_to_withhold_the_interval():
    assert not any(interval.exists for interval in aggregate(Sample.of([[0, 1, 2], [3]]), 100).values())


def test_the_seed_fixes_the_interval():
    sample = Sample.of(np.random.default_rng(0).random((5, 4)))
    first, again, other = (aggregate(sample, 200, seed)["iqm"] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("metric", SCORES)
def test_each_point_of_a_curve_is_the_aggregate_of_that_point(metric):
    curves = np.random.default_rng(0).random((4, 3, 5)) * 2  # games, seeds, points
    band = aggregate_curve(Sample.of(curves), metric, resamples=4000)
    for point in range(5):
        alone = aggregate(Sample.of(curves[:, :, point]), 4000)[metric]
        assert band.estimate[point] == pytest.approx(alone.estimate)
        assert (band.low[point], band.high[point]) == pytest.approx((alone.low, alone.high), abs=0.06)


def test_a_profile_counts_runs_strictly_above_with_games_weighing_the_same():
    profile = performance_profile(Sample.of([[0, 1, 1, 2], [3]]), np.array([-1, 0, 1, 2, 3]))
    np.testing.assert_allclose(profile.estimate, [1, 7 / 8, 5 / 8, 1 / 2, 0])


@seeded
@given(ragged, ragged)
def test_probability_of_improvement_counts_pairs_of_runs(first, second):
    games = list(zip(first, second, strict=False))
    expected = np.mean([np.mean([(x > y) + (x == y) / 2 for x in ours for y in theirs]) for ours, theirs in games])
    found = probability_of_improvement(*(Sample.of(side) for side in zip(*games, strict=True)), resamples=100)
    assert found.estimate == pytest.approx(expected)


def test_the_two_methods_are_resampled_independently():
    sample = Sample.of([[0, 1, 2, 3, 4]])
    chance = probability_of_improvement(sample, sample)
    assert chance.low < 0.3 and chance.high > 0.7  # shared draws would give exactly 0.5


@pytest.mark.parametrize("games", [[], [[1.0], []], [[np.nan]]])
def test_a_missing_score_is_refused(games):
    with pytest.raises(ValueError, match="at least one score"):
        Sample.of(games)
