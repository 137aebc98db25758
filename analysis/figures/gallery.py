"""Which figures a comparison gets, under what file names and captions."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from analysis.comparisons.ablations import find_ablations
from analysis.comparisons.curves import aggregate_curves
from analysis.comparisons.published import counterparts
from analysis.figures.ablation_map import draw_ablation_map
from analysis.figures.against_papers import draw_against_paper
from analysis.figures.aggregate_curves import draw_aggregate_curves
from analysis.figures.canvas import Subject
from analysis.figures.estimates import draw_improvement, draw_intervals, draw_profiles
from analysis.figures.game_bars import draw_game_gains, draw_game_scores
from analysis.figures.game_grids import draw_learning_curves, draw_overestimation, games_with
from analysis.wording import METRIC_TITLES, slugs


class Exhibit(NamedTuple):
    section: str
    name: str
    caption: str
    figure: Figure


def exhibits(subject: Subject) -> Iterator[Exhibit]:
    """Drawn one at a time, as they are asked for. Call inside `theme()`."""
    sections = {
        "During training": _curves,
        "Final scores": _final_scores,
        "Each game's curves": _game_curves,
        "Each game's final score": _game_scores,
        "Against the papers": _against_papers,
    }
    for section, draw in sections.items():
        for name, caption, figure in draw(subject):
            yield Exhibit(section, name, caption, figure)


Drawings = Iterator[tuple[str, str, Figure]]


def _curves(subject: Subject) -> Drawings:
    comparison = subject.comparison
    ablations = find_ablations(comparison)
    ablated = [method for ablation in ablations for method in (ablation.full, *ablation.without.values())]
    methods = list(dict.fromkeys(comparison.featured + ablated))
    curves = {metric: aggregate_curves(comparison, methods, metric) for metric in ("median", "iqm")}
    for metric, drawn in curves.items():
        if shown := {method: drawn[method] for method in comparison.featured if method in drawn}:
            absent = [method for method in comparison.featured if method not in drawn]
            caption = f"{METRIC_TITLES[metric]} over games during training, unsmoothed."
            caption += f" Not drawn, for want of a curve on every game: {', '.join(absent)}." if absent else ""
            yield f"curves_{metric}", caption, draw_aggregate_curves(subject, shown, metric)

    for index, ablation in enumerate(ablations):
        name = "ablation" if index == 0 else f"ablation{index + 1}"
        # DQN is there for scale, as in the Rainbow paper.
        dqn = [method for method, label in subject.labels.items() if label.lower() == "dqn"]
        for metric, drawn in curves.items():
            shown = {m: drawn[m] for m in (ablation.full, *ablation.without.values(), *dqn) if m in drawn}
            if ablation.full in shown and shown.keys() & set(ablation.without.values()):
                caption = f"{subject.labels[ablation.full]} (thick line) against itself with each component removed."
                yield f"{name}_{metric}", caption, draw_aggregate_curves(subject, shown, metric, ablation.full)
        scored = {component: method for component, method in ablation.without.items() if method in comparison.samples}
        if scored and ablation.full in comparison.samples:
            caption = "What each removal does to each game's final score. Single cells are noisy."
            yield f"{name}_games", caption, draw_ablation_map(subject, ablation._replace(without=scored))


def _final_scores(subject: Subject) -> Drawings:
    comparison = subject.comparison
    if not comparison.reference:
        return
    yield "intervals", "The four aggregates of the final scores.", draw_intervals(subject, list(METRIC_TITLES))
    yield "intervals_iqm", "The IQM alone, at column width.", draw_intervals(subject, ["iqm"])
    yield "profiles", "Performance profiles: a curve wholly above another is better.", draw_profiles(subject)
    if len(comparison.samples) > 1:
        caption = (
            f"The chance that a run beats one of {subject.labels[comparison.reference]} on a game picked at random."
        )
        yield "improvement", caption, draw_improvement(subject, comparison.reference)


def _game_curves(subject: Subject) -> Drawings:
    if games_with(subject, "curve"):
        yield "game_curves", "Raw scores during training, on every game that was run.", draw_learning_curves(subject)
    if games_with(subject, "predicted_value"):
        caption = "Predicted value beside the discounted return really obtained. The gap is overestimation."
        yield "overestimation", caption, draw_overestimation(subject)


def _game_scores(subject: Subject) -> Drawings:
    comparison, over, labels = subject.comparison, subject.comparison.reference, subject.labels
    methods = [method for method in comparison.featured if method in comparison.samples]
    names = dict(zip(methods, slugs(labels[method] for method in methods), strict=True))
    for method, name in names.items():
        yield f"games_{name}", f"{labels[method]} on each game.", draw_game_scores(subject, method)
    for method, name in names.items():
        if over and method != over:
            caption = f"{labels[method]} minus {labels[over]} on each game."
            yield f"gain_{name}", caption, draw_game_gains(subject, method, over)


def _against_papers(subject: Subject) -> Drawings:
    found = counterparts(subject.comparison)
    for name, (method, counterpart) in zip(slugs(found), found.items(), strict=True):
        caption = f"{method} against {counterpart.paper}, one point per game. Above the line, ours is higher."
        yield f"paper_{name}", caption, draw_against_paper(subject, method, counterpart)
