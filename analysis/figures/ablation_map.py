"""What removing each of Rainbow's components does on each game."""

import numpy as np
import seaborn as sns
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from analysis.comparisons.ablations import Ablation
from analysis.comparisons.captions import conditions
from analysis.figures.canvas import Canvas, Subject, wrapped
from analysis.figures.style import COLUMN_INCHES, SMALL_POINTS
from analysis.wording import game_title, whole_percent

_NAMES_INCHES, _HEADINGS_INCHES = 1.05, 0.7


def draw_ablation_map(subject: Subject, ablation: Ablation) -> Figure:
    comparison = subject.comparison
    means = comparison.game_means
    changes = np.column_stack([means[method] - means[ablation.full] for method in ablation.without.values()])
    order = np.argsort(np.median(changes, axis=1), kind="stable")
    table = np.vstack([np.median(changes, axis=0), changes[order]])
    names = ["Median change", *(wrapped(game_title(comparison.games[index]), 20) for index in order)]

    row_inches = (0.115 if len(names) > 12 else 0.2) * max(name.count("\n") + 1 for name in names)
    note = (
        f"{conditions(comparison)} Cells: change in {comparison.scale.quantity}, in percentage points, from the mean "
        "over seeds. Red: the removal costs. Blue: it helps."
    )
    title = f"Removing one component from {subject.labels[ablation.full]}"
    canvas = Canvas(COLUMN_INCHES, len(names) * row_inches + _HEADINGS_INCHES, note, title=title)
    axes = canvas.axes_at(_NAMES_INCHES, 0.03, COLUMN_INCHES - _NAMES_INCHES - 0.28, len(names) * row_inches)
    # One game's change can be a hundred times the next one's, so colour is logarithmic and stops at the usual range.
    extent = max(float(np.quantile(np.abs(changes), 0.95)), 0.25)
    sns.heatmap(
        table,
        ax=axes,
        cmap="RdBu",
        norm=SymLogNorm(extent / 10, vmin=-extent, vmax=extent),
        cbar=False,
        annot=np.array([[_cell(change) for change in row] for row in table]),
        fmt="",
        annot_kws={"fontsize": 5.5},
        linewidths=0.4,
        xticklabels=False,
        yticklabels=False,
    )
    axes.axhline(1, color="black", linewidth=0.8)
    for row, name in enumerate(names):
        axes.annotate(
            name, (0, row + 0.5), (-3, 0), "data", "offset points", ha="right", va="center", size=SMALL_POINTS
        )
    for column, component in enumerate(ablation.without):
        axes.text(column + 0.4, -0.25, f"no {component}", rotation=50, rotation_mode="anchor", size=SMALL_POINTS)
    return canvas.figure


def _cell(change: float) -> str:
    return f"{change / 10:+.0f}k" if abs(change) >= 100 else whole_percent(change, signed=True).replace(",", "")
