"""The analysis against numbers that others printed or computed."""

from pathlib import Path

import pandas as pd
import pytest
from hydra import compose, initialize_config_dir

from analysis import UserError, load
from analysis.sources.papers import random_and_human
from analysis.sources.protocols import STANDARD_PROTOCOLS
from harness.games import ATARI_GAMES


@pytest.mark.parametrize(
    ("series", "games", "table", "printed"),
    [
        ("vanhasselt2016:dqn", 49, "mnih2015", 93.5),
        ("vanhasselt2016:double_dqn", 49, "mnih2015", 114.7),
        ("wang2016:dqn", 57, "wang2016", 79.1),
        ("wang2016:double_dqn_tuned", 57, "wang2016", 117.8),
        ("wang2016:dueling_ddqn", 57, "wang2016", 151.5),
        ("wang2016:prioritized_ddqn_rank", 57, "wang2016", 123.7),
        ("wang2016:prioritized_dueling_ddqn", 57, "wang2016", 172.1),
        ("bellemare2017:c51", 57, "wang2016", 177.7),
    ],
)
def test_the_papers_medians(series, games, table, printed):
    median = load(papers=series).summary.set_index("metric").loc["median"]
    assert 100 * median.estimate == pytest.approx(printed, abs=0.1)
    assert (median.games, median.baselines) == (games, table)


def test_dqn_reaches_three_quarters_of_human_on_29_games():
    assert load(papers="vanhasselt2016:dqn").games_above.set_index("metric").estimate["games_at_75_percent"] == 29


def test_another_human_table_is_named_and_flagged():
    study = load(papers="vanhasselt2016:dqn", baselines="wang2016")
    assert study.summary.estimate[0] == pytest.approx(0.793, abs=0.001)
    assert set(study.summary.baselines) == {"wang2016"}
    assert any("protocol calls for mnih2015" in warning for warning in study.warnings)


def test_video_pinball_is_flagged_in_the_mean():
    assert any("dominates the mean (video_pinball)" in warning for warning in load(papers="bellemare2017").warnings)


def test_every_game_has_a_human_score_above_random():
    assert tuple(sorted(random_and_human("wang2016"))) == ATARI_GAMES
    assert all(human > random for t in ("wang2016", "mnih2015") for random, human in random_and_human(t).values())


@pytest.mark.parametrize(("name", "hint"), [("wang", "wang2016"), ("wang2016:rainbow", "dueling_ddqn")])
def test_an_unknown_series_is_answered_with_the_known_ones(name, hint):
    with pytest.raises(UserError, match=hint):
        load(papers=name)


@pytest.mark.parametrize("name", STANDARD_PROTOCOLS)
def test_the_harness_runs_the_protocols_that_the_analysis_takes_their_names_to_mean(name):
    with initialize_config_dir(str(Path(__file__).parents[2] / "conf"), version_base=None):
        protocol = compose("config", [f"protocol={name}"]).protocol
    assert {key: protocol[key] for key in STANDARD_PROTOCOLS[name]} == STANDARD_PROTOCOLS[name]


def test_dopamines_results_match_rliable(dopamine):
    study = load(dopamine / "curves.csv")
    both = pd.read_csv(dopamine / "expected_summary.csv").merge(study.summary, on=["method", "metric"])
    width = both.high_x - both.low_x

    assert len(both) == 24
    assert (both.estimate_x - both.estimate_y).abs().max() < 1e-4
    assert ((both.low_x - both.low_y).abs() / width).max(skipna=False) < 0.05
    assert ((both.high_x - both.high_y).abs() / width).max(skipna=False) < 0.05
    chances = study.improvement.set_index(["method", "over"]).estimate
    assert chances["c51_per_nstep", "dqn_rmsprop"] == pytest.approx(0.93224, abs=1e-5)
    assert chances["iqn", "c51_per_nstep"] == pytest.approx(0.48204, abs=1e-5)
