"""One small panel for each game: learning curves, and predicted value beside real return."""

import math
from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.comparisons.captions import conditions, curve_text
from analysis.comparisons.curves import align
from analysis.figures.axes import compact_ticks, guide
from analysis.figures.canvas import Canvas, Legend, Subject, key, wrapped
from analysis.figures.style import COLUMN_INCHES, PAGE_INCHES, SMALL_POINTS, UNFINISHED_DASHES, Look
from analysis.sources.run import Curve, Run
from analysis.wording import game_title

_MOST_RANGES = 8  # more shaded bands than this in one panel hide the lines
_SPREAD = {True: "Mean and range over seeds", False: "Mean over seeds"}
_RETURN_DASHES = (0, (3, 1.5))
_BELOW_INCHES, _AXIS_LABEL_INCHES = 0.17, 0.15


def games_with(subject: Subject, field: str) -> list[str]:
    comparison = subject.comparison
    return sorted({run.game for run in comparison.runs if getattr(run, field) and run.method in comparison.featured})


def draw_learning_curves(subject: Subject) -> Figure:
    comparison, games = subject.comparison, games_with(subject, "curve")
    ranges = len(comparison.featured) <= _MOST_RANGES
    note = f"{conditions(comparison, curve_text(comparison), len(games))} {_SPREAD[ranges]}."
    keys = [key(f"{comparison.scale.top} score, if near", linewidth=0.6, linestyle=(0, (4, 3)))]
    canvas = _canvas(subject, "curve", games, note, keys)
    for game, axes in _panels(canvas, subject, games, "Raw score"):
        for order, method in enumerate(comparison.featured):
            _draw_runs(axes, comparison.runs_of(method, game), "curve", subject.looks[method], order, ranges)
        if game in comparison.scale.anchors:
            low, high = axes.get_ylim()
            if low <= (top := comparison.scale.anchors[game][1]) <= high + (high - low) / 2:
                guide(axes, "y", top)
    return canvas.figure


def draw_overestimation(subject: Subject) -> Figure:
    comparison, games = subject.comparison, games_with(subject, "predicted_value")
    note = conditions(comparison, "evaluation episodes", len(games), normalized=False)
    ranges = 2 * len(comparison.featured) <= _MOST_RANGES
    note += f" {_SPREAD[ranges]}, in the rewards that the agent learns from."
    keys = [key("predicted value"), key("discounted return obtained", linestyle=_RETURN_DASHES, linewidth=0.8)]
    canvas = _canvas(subject, "predicted_value", games, note, keys)
    for game, axes in _panels(canvas, subject, games, "Value"):
        for order, method in enumerate(comparison.featured):
            runs, look = comparison.runs_of(method, game), subject.looks[method]
            _draw_runs(axes, runs, "predicted_value", look, order, ranges)
            _draw_runs(axes, runs, "discounted_return", look, order, ranges, linestyle=_RETURN_DASHES, fillstyle="none")
    return canvas.figure


def _draw_runs(axes: Axes, runs: list[Run], field: str, look: Look, order: int, ranges: bool, **line: Any) -> None:
    style: dict[str, Any] = {"color": look.color, "linewidth": 0.8, "markersize": 2.6, "markeredgewidth": 0.5} | line
    curves: list[tuple[Curve, bool]] = [(getattr(run, field), run.finished) for run in runs if getattr(run, field)]
    if finished := [curve for curve, done in curves if done]:
        frames, values = align(finished)
        step = max(1, len(frames) // 2)
        markers = (max(0, len(frames) - 1 - order * max(1, step // 7)) % step, step)
        axes.plot(frames, values.mean(axis=0), marker=look.marker, markevery=markers, **style)
        if ranges and len(finished) > 1 and len(frames) > 1:
            axes.fill_between(frames, values.min(axis=0), values.max(axis=0), color=look.color, alpha=0.15)
    style.setdefault("linestyle", UNFINISHED_DASHES)
    for curve in (curve for curve, done in curves if not done):
        axes.plot(*curve, marker="x", markevery=[-1], **style)


def _shape(games: list[str]) -> tuple[int, int, float, float, float]:
    """Columns, rows, the figure's width, a cell's height and the part of that which its title takes."""
    columns = len(games) if len(games) <= 3 else min(7, math.ceil(math.sqrt(len(games))) + 1)
    width = COLUMN_INCHES if columns == 1 else PAGE_INCHES
    lines = max(_title(game, width / columns).count("\n") + 1 for game in games)
    title = 0.06 + 0.11 * lines
    return columns, math.ceil(len(games) / columns), width, min(1.9, 0.72 * width / columns + 0.08) + title, title


def _title(game: str, cell_inches: float) -> str:
    return wrapped(game_title(game), round(cell_inches * 19))


def _canvas(subject: Subject, field: str, games: list[str], note: str, keys: Legend) -> Canvas:
    runs = [run for run in subject.comparison.runs if getattr(run, field) and run.method in subject.comparison.featured]
    legend = [*subject.legend(list(dict.fromkeys(run.method for run in runs))), *keys]
    if not all(run.finished for run in runs):
        legend.append(key("unfinished run", linestyle=UNFINISHED_DASHES, marker="x", markeredgewidth=0.6))
    _, rows, width, cell_height, _ = _shape(games)
    return Canvas(width, rows * cell_height + _AXIS_LABEL_INCHES, note, legend)


def _panels(canvas: Canvas, subject: Subject, games: list[str], quantity: str) -> Iterator[tuple[str, Axes]]:
    columns, rows, width, cell_height, title = _shape(games)
    cell_width = (width - _AXIS_LABEL_INCHES - 0.16) / columns
    roomy = columns <= 4
    left = 0.45 if roomy else 0.34  # for the tick labels
    for index, game in enumerate(games):
        axes = canvas.axes_at(
            _AXIS_LABEL_INCHES + index % columns * cell_width + left,
            _AXIS_LABEL_INCHES + (rows - 1 - index // columns) * cell_height + _BELOW_INCHES,
            cell_width - left,
            cell_height - _BELOW_INCHES - title,
        )
        # A fixed y spares matplotlib from measuring every tick label in order to place the title.
        axes.set_title(
            _title(game, width / columns), fontsize=7 if roomy else SMALL_POINTS, y=1, x=0.5 if roomy else 0.4
        )
        axes.tick_params(labelsize=SMALL_POINTS if roomy else 5, pad=1)
        compact_ticks(axes.xaxis, 4 if roomy else 2)
        compact_ticks(axes.yaxis, 5 if roomy else 3)
        yield game, axes
        budget = max(run.budget or 0 for run in subject.comparison.runs if run.game == game)
        axes.set_xlim(0, max(budget, 1) * 1.03)
    canvas.label_plot("Frames", quantity)
