"""Scales, ticks and lines that several figures use."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from analysis.figures.canvas import wrapped
from analysis.figures.style import GREY, SMALL_POINTS, Look
from analysis.statistics.bootstrap import Interval
from analysis.wording import compact

WIDE_RANGE_NOTE = " The scale is linear up to 100% and logarithmic beyond."
_ROUND_STEPS = [1, 2, 2.5, 5, 10]
_LABEL_CHARACTERS = 30
_LINE_INCHES = 0.1


def compact_ticks(axis: Axis, most: int) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=_ROUND_STEPS))
    axis.set_major_formatter(FuncFormatter(lambda value, _: compact(value)))


def percent_ticks(axis: Axis, most: int) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=_ROUND_STEPS))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 8):z,.10g}%"))


def is_wide(low: float, high: float) -> bool:
    return max(-low, high) > 4


def wide_range(axes: Axes, which: Literal["x", "y"], low: float, high: float, most: int = 5) -> None:
    """Percentages on a scale that is linear to 100% and logarithmic past it, if they go far enough to need that."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if not is_wide(low, high):
        percent_ticks(axis, most)
        return
    (axes.set_xscale if which == "x" else axes.set_yscale)("symlog", linthresh=1, linscale=0.9)
    ticks = _decades(low, high)
    if len(ticks) > most + 1:
        ticks = [tick for tick in ticks if tick == 0 or round(math.log10(abs(tick))) % 2]
    axis.set_ticks(ticks, [f"{compact(100 * tick)}%" for tick in ticks])
    axis.set_minor_locator(NullLocator())


def _decades(low: float, high: float) -> list[float]:
    """Zero and the powers of ten, of both signs, that lie in the range."""
    powers = [10.0**power for power in range(16)]
    return sorted(tick for tick in [0.0, *powers, *(-power for power in powers)] if low <= tick <= high)


def guide(axes: Axes, which: Literal["x", "y"], at: float, zorder: float = 0.9) -> None:
    (axes.axvline if which == "x" else axes.axhline)(
        at, color=GREY, linewidth=0.6, linestyle=(0, (4, 3)), zorder=zorder
    )


def line_with_band(axes: Axes, x: np.ndarray, interval: Interval, look: Look, order: int, **line: Any) -> None:
    """`order` staggers the markers, so that neighbouring methods' do not cover each other."""
    step = max(1, len(x) // 5)
    axes.plot(x, interval.estimate, markevery=(order * max(1, step // 5) % step, step), **look._asdict(), **line)
    if interval.exists and len(x) > 1:
        axes.fill_between(x, interval.low, interval.high, color=look.color, alpha=0.18)


class Rows:
    """Labelled rows, top to bottom, each as tall as its wrapped label needs."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = [wrapped(label, _LABEL_CHARACTERS) for label in labels]
        heights = np.array([label.count("\n") + 1.5 for label in self.labels]) * _LINE_INCHES
        self.inches = float(heights.sum())
        self.centres = np.cumsum(heights) - heights / 2

    def apply(self, axes: Axes) -> None:
        axes.set_yticks(self.centres, self.labels, fontsize=SMALL_POINTS + 0.5)
        axes.set_ylim(self.inches, 0)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
