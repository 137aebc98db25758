"""The whole suite's score against training time."""

from matplotlib.figure import Figure

from analysis.comparisons.captions import conditions, curve_text
from analysis.comparisons.curves import AggregateCurve, curve_games
from analysis.figures.axes import compact_ticks, guide, line_with_band, percent_ticks
from analysis.figures.canvas import Canvas, Subject, key
from analysis.figures.style import COLUMN_INCHES, UNFINISHED_DASHES
from analysis.wording import METRIC_TITLES


def draw_aggregate_curves(
    subject: Subject, curves: dict[str, AggregateCurve], metric: str, emphasized: str | None = None
) -> Figure:
    comparison = subject.comparison
    legend = subject.legend(list(curves))
    if not all(curve.finished for curve in curves.values()):
        legend.append(key("has unfinished runs", linestyle=UNFINISHED_DASHES))
    note = conditions(comparison, curve_text(comparison), len(curve_games(comparison)))
    if any(curve.interval.exists for curve in curves.values()):
        note += " Bands: 95% intervals."
    canvas = Canvas(COLUMN_INCHES, 2.3, note, legend)
    axes = canvas.figure.subplots()
    for order, (method, curve) in enumerate(curves.items()):
        line = {"linewidth": 2.0, "zorder": 3} if method == emphasized else {}
        dashes = "-" if curve.finished else UNFINISHED_DASHES
        line_with_band(axes, curve.progress, curve.interval, subject.looks[method], order, linestyle=dashes, **line)
    if axes.get_ylim()[1] > 0.8:  # lower than that, the line would squash the curves
        guide(axes, "y", 1)
        axes.annotate(
            comparison.scale.top, (1, 1), (2, 0), axes.get_yaxis_transform(), "offset points", va="center", fontsize=6
        )
    percent_ticks(axes.yaxis, 6)
    (percent_ticks if comparison.budget_per_task else compact_ticks)(axes.xaxis, 5)
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.set_xlabel("Share of each task's budget" if comparison.budget_per_task else "Frames")
    axes.set_ylabel(f"{METRIC_TITLES[metric]} {comparison.scale.quantity}")
    axes.grid(axis="y")
    return canvas.fit()
