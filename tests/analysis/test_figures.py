"""What the figures draw, and that their text can be read."""

import itertools

import numpy as np
import pytest
from matplotlib.text import Text

from analysis import load
from analysis.comparisons.ablations import find_ablations
from analysis.comparisons.curves import aggregate_curves
from analysis.figures.ablation_map import draw_ablation_map
from analysis.figures.aggregate_curves import draw_aggregate_curves
from analysis.figures.canvas import Subject
from analysis.figures.estimates import draw_intervals
from analysis.figures.gallery import exhibits
from analysis.figures.game_bars import draw_game_gains
from analysis.figures.game_grids import draw_overestimation
from analysis.figures.style import assign_looks, theme

LONG = {"recipe.learning_rate": 0.001, "recipe.target_period_steps": 32000, "note": "$x^$"}


@pytest.fixture(autouse=True)
def themed():
    with theme():
        yield


def subject_of(*paths, **options):
    comparisons = load(*paths, resamples=100, **options).comparisons
    return Subject(comparisons[0], assign_looks(comparisons))


def layout_faults(figure, monkeypatch):
    """Each text that is cut off by the figure's edge, and each pair of level texts that overlap."""
    drawn, draw = [], Text.draw
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.canvas.draw()
    boxes = {text: text.get_window_extent().padded(-1) for text in drawn if text.get_visible() and text.get_text()}
    faults = [text for text, box in boxes.items() if not all(figure.bbox.contains(*c) for c in box.corners())]
    level = [text for text in boxes if text.get_rotation() % 90 == 0]
    return faults + [pair for pair in itertools.combinations(level, 2) if boxes[pair[0]].overlaps(boxes[pair[1]])]


def test_every_kind_of_figure_is_drawn_legibly_and_names_its_conditions(sweep, monkeypatch):
    generator = np.random.default_rng(0)
    methods = [("rainbow", {}), ("rainbow_no_distributional", {}), ("dqn", LONG)]
    for (agent, changes), game, seed in itertools.product(methods, ["montezuma_revenge", "video_pinball"], [0, 1]):
        early, final = generator.uniform(0, 5e5, (2, 2))
        sweep.add(agent, game, seed, final, changes=changes, periodic={10**8: early}, frames=2 * 10**8)
    sweep.add("c51", "video_pinball", periodic={10**8: [1, 2]}, frames=2 * 10**8, status="failed")
    drawn = list(exhibits(subject_of(sweep.path)))

    assert {exhibit.name.split("_")[0] for exhibit in drawn} == {
        *("curves", "ablation", "intervals", "profiles", "improvement"),
        *("game", "overestimation", "games", "gain", "paper"),
    }
    for exhibit in drawn:
        assert layout_faults(exhibit.figure, monkeypatch) == [], exhibit.name
        note = " ".join(exhibit.figure.texts[0].get_text().split())
        assert "noop protocol, 200M frames" in note
        assert "wang2016" in note or exhibit.name == "overestimation"


def test_fourteen_methods_fit_a_column_in_fourteen_colours(csv_file, monkeypatch):
    rows = [f"rainbow_no_distributional_{m},pong,{s},{f},{m + s}" for m in range(14) for s in (0, 1) for f in (5, 10)]
    subject = subject_of(csv_file("\n".join(["agent,game,seed,frames,score", *rows])))
    curves = aggregate_curves(subject.comparison, subject.comparison.featured, "median")

    assert len({look.color for look in subject.looks.values()}) == 14
    for figure in (draw_aggregate_curves(subject, curves, "median"), draw_intervals(subject, ["iqm"])):
        assert figure.get_figwidth() == 3.4
        assert layout_faults(figure, monkeypatch) == []


def test_past_fourteen_methods_the_reference_and_the_best_are_drawn(csv_file):
    rows = [f"m{score},pong,{score}" for score in range(20)]
    study = load(csv_file("\n".join(["agent,game,score", *rows])))
    assert study.comparisons[0].featured == ["m0", *(f"m{score}" for score in range(7, 20))]
    assert study.summary.method.nunique() == 20
    assert any("14 of 20" in warning for warning in study.warnings)


def test_bars_for_all_57_games_are_legible_and_beside_the_right_names(monkeypatch):
    figure = draw_game_gains(subject_of(papers="wang2016"), "dueling_ddqn", "dqn")
    texts = [text.get_text() for text in figure.axes[0].texts]

    assert layout_faults(figure, monkeypatch) == []
    assert texts[texts.index("Pong") + 1] == "+4%"  # (21.0 - 19.5) / (14.6 + 20.7)


def test_the_heat_map_shows_each_removals_cost_on_the_right_game(sweep):
    finals = {"rainbow": (1.0, 1.0), "rainbow_no_per": (0.9, 0.5), "rainbow_no_noisy": (1.3, 0.8)}
    for agent, scores in finals.items():
        for game, score in zip(("first", "second"), scores, strict=True):
            sweep.add(agent, game, final=[score], task=(0, 1))
    subject = subject_of(sweep.path)
    axes = draw_ablation_map(subject, find_ablations(subject.comparison)[0]).axes[0]

    assert [text.get_text() for text in axes.texts] == [
        *("-30", "+5", "-50", "-20", "-10", "+30"),
        *("Median change", "second", "first", "no per", "no noisy"),
    ]


def test_overestimation_draws_prediction_solid_and_return_dashed(sweep):
    sweep.add(final=[0, 0], periodic={10: [0, 0]})
    lines = draw_overestimation(subject_of(sweep.path)).axes[0].lines
    assert [(list(line.get_ydata()), line.get_linestyle()) for line in lines] == [([2.5, 2.5], "-"), ([1, 1], "--")]
