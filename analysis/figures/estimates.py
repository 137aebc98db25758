"""Final scores with their uncertainty, after Agarwal et al. 2021."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.comparisons.captions import conditions
from analysis.comparisons.comparison import MOST_DISTRIBUTION_RESAMPLES
from analysis.figures.axes import Rows, guide, line_with_band, percent_ticks
from analysis.figures.canvas import Canvas, Subject
from analysis.figures.style import COLUMN_INCHES, PAGE_INCHES
from analysis.statistics.bootstrap import Interval
from analysis.statistics.distributions import performance_profile
from analysis.wording import METRIC_TITLES


def draw_intervals(subject: Subject, metrics: list[str]) -> Figure:
    comparison = subject.comparison
    methods = list(comparison.samples)
    rows = Rows([subject.labels[method] for method in methods])
    alone = len(metrics) == 1
    canvas = Canvas(COLUMN_INCHES if alone else PAGE_INCHES, rows.inches + (0.45 if alone else 0.55), _note(subject))
    panels = canvas.figure.subplots(1, len(metrics), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08})[0]
    for axes, metric in zip(panels, metrics, strict=True):
        _draw_rows(axes, subject, rows, {method: comparison.estimates[method][metric] for method in methods})
        percent_ticks(axes.xaxis, 4 if alone else 3)
        if alone:
            axes.set_xlabel(f"{METRIC_TITLES[metric]} {comparison.scale.quantity}", loc="right")
        else:
            axes.set_title(METRIC_TITLES[metric] + ("\n(lower is better)" if metric == "optimality_gap" else ""))
    return canvas.fit()


def draw_improvement(subject: Subject, over: str) -> Figure:
    comparison = subject.comparison
    chances = {method: comparison.improvements[method, over] for method in comparison.samples if method != over}
    rows = Rows([subject.labels[method] for method in chances])
    title = f"Probability of improvement over {subject.labels[over]}"
    canvas = Canvas(COLUMN_INCHES, rows.inches + 0.3, _note(subject), title=title)
    axes = canvas.figure.subplots()
    _draw_rows(axes, subject, rows, chances)
    guide(axes, "x", 0.5)
    axes.set(xlim=(-0.04, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
    return canvas.fit()


def draw_profiles(subject: Subject) -> Figure:
    comparison, options = subject.comparison, subject.comparison.options
    samples = {method: sample for method, sample in comparison.samples.items() if method in comparison.featured}
    scores = np.concatenate([sample.scores for sample in samples.values()])
    # The long tails would press all the differences into a sliver.
    low, high = max(-1, min(0, np.quantile(scores, 0.02))), min(8, max(0, scores.max()))
    margin = 0.02 * (high - low) or 0.01
    thresholds = np.linspace(low - margin, high + margin, 200)
    canvas = Canvas(COLUMN_INCHES, 2.2, _note(subject, "Bands"), subject.legend(list(samples)))
    axes = canvas.figure.subplots()
    for order, (method, sample) in enumerate(samples.items()):
        profile = performance_profile(
            sample, thresholds, min(options.resamples, MOST_DISTRIBUTION_RESAMPLES), options.seed
        )
        line_with_band(axes, thresholds, profile, subject.looks[method], order)
    guide(axes, "x", 1)
    percent_ticks(axes.xaxis, 5)
    axes.set(xlim=(thresholds[0], thresholds[-1]), ylim=(-0.02, 1.02), ylabel="Share of runs that score higher")
    axes.set_xlabel(comparison.scale.quantity.capitalize())
    axes.grid(axis="y")
    return canvas.fit()


def _draw_rows(axes: Axes, subject: Subject, rows: Rows, intervals: dict[str, Interval]) -> None:
    for centre, (method, interval) in zip(rows.centres, intervals.items(), strict=True):
        look = subject.looks[method]
        if interval.exists:
            ends = [interval.low, interval.high]
            axes.plot(ends, [centre] * 2, color=look.color, linewidth=6.5, alpha=0.6, solid_capstyle="butt")
            # A thin mark, since a marker would hide a narrow interval.
            axes.plot(interval.estimate, centre, color="black", marker="|", markersize=6.5, markeredgewidth=0.7)
        else:
            axes.plot(interval.estimate, centre, markersize=4.5, **look._asdict())
    axes.margins(x=0.08)
    rows.apply(axes)


def _note(subject: Subject, shape: str = "Bars") -> str:
    have = [sample.has_interval for sample in subject.comparison.samples.values()]
    intervals = f" {shape}: 95% stratified-bootstrap intervals." if any(have) else ""
    return conditions(subject.comparison) + intervals + ("" if all(have) else " One seed gives no interval.")
