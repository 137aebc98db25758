"""A figure of a fixed print width, with its legend above and its conditions below, and never text on top of data."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from analysis.comparisons.captions import short_labels
from analysis.comparisons.comparison import Comparison
from analysis.figures.style import GREY, Look

PNG_DOTS_PER_INCH = 200
_MARGIN_INCHES = 0.04
_NOTE_POINTS = 5.5

Legend = Sequence[tuple[str, Artist]]


@dataclass
class Subject:
    """A comparison, and how each of its methods is drawn and named."""

    comparison: Comparison
    looks: dict[str, Look]

    @cached_property
    def labels(self) -> dict[str, str]:
        return short_labels(self.comparison)

    def legend(self, methods: Sequence[str]) -> list[tuple[str, Artist]]:
        return [(self.labels[method], Line2D([], [], **self.looks[method]._asdict())) for method in methods]


def wrapped(text: str, characters: int) -> str:
    return "\n".join(textwrap.wrap(text, characters, break_on_hyphens=False))


def key(label: str, **line: Any) -> tuple[str, Artist]:
    """A legend entry that explains a kind of line rather than a method."""
    return label, Line2D([], [], color=GREY, **line)


class Canvas:
    """`height` is for the plot alone: the figure grows to fit its legend and note."""

    def __init__(self, width: float, height: float, note: str, legend: Legend = (), title: str = "") -> None:
        self.figure = Figure(figsize=(width, height), dpi=PNG_DOTS_PER_INCH)
        self._renderer = FigureCanvasAgg(self.figure).get_renderer()
        self.width, self.height = width, height
        inches = self.figure.dpi_scale_trans
        footer = self._text(note, fontsize=_NOTE_POINTS, color=GREY, ha="left")
        footer.set(position=(_MARGIN_INCHES, _MARGIN_INCHES))
        self._bottom = self._size(footer)[1] + 2 * _MARGIN_INCHES
        top = self._bottom + height
        if legend:
            top += self._size(self._legend(legend, {"bbox_to_anchor": (width / 2, top), "bbox_transform": inches}))[1]
        if title:
            heading = self._text(title, fontsize=7.5, ha="center")
            heading.set(position=(width / 2, top))
            top += self._size(heading)[1]
        self.figure.set_size_inches(width, top + _MARGIN_INCHES)

    def fit(self) -> Figure:
        """Lays out the axes once, around their labels, so that both file formats get the same picture."""
        total = self.figure.get_figheight()
        ConstrainedLayoutEngine(rect=(0, self._bottom / total, 1, self.height / total)).execute(self.figure)
        return self.figure

    def axes_at(self, left: float, bottom: float, width: float, height: float) -> Axes:
        """In inches from the plot's lower left corner, for figures with too many labels to `fit` quickly."""
        total = self.figure.get_figheight()
        return self.figure.add_axes(
            (left / self.width, (self._bottom + bottom) / total, width / self.width, height / total)
        )

    def label_plot(self, x: str, y: str) -> None:
        """One pair of axis labels for a grid of panels."""
        inches = self.figure.dpi_scale_trans
        self.figure.text(self.width / 2, self._bottom + 0.02, x, ha="center", va="bottom", transform=inches)
        self.figure.text(_MARGIN_INCHES, self._bottom + self.height / 2, y, rotation=90, va="center", transform=inches)

    def _size(self, artist: Artist) -> tuple[float, float]:
        box = artist.get_window_extent(self._renderer)
        return box.width / PNG_DOTS_PER_INCH, box.height / PNG_DOTS_PER_INCH

    def _text(self, text: str, **style: Any) -> Artist:
        artist = self.figure.text(0, 0, text, va="bottom", transform=self.figure.dpi_scale_trans, **style)
        characters, room = len(text), self.width - 3 * _MARGIN_INCHES
        while (width := self._size(artist)[0]) > room:
            characters = min(characters - 1, int(characters * room / width))
            artist.set_text(wrapped(text, characters))
        return artist

    def _legend(self, entries: Legend, anchor: dict[str, Any]) -> Artist:
        """In as few rows as fit the width."""
        labels = [wrapped(label, int(self.width * 13)) for label, _ in entries]
        spacing = {"columnspacing": 1.0, "handlelength": 1.7, "handletextpad": 0.4, "labelspacing": 0.3}
        for columns in sorted({math.ceil(len(entries) / rows) for rows in range(1, len(entries) + 1)}, reverse=True):
            handles = [handle for _, handle in entries]
            legend = self.figure.legend(
                handles, labels, loc="lower center", ncols=columns, frameon=False, borderaxespad=0, **spacing, **anchor
            )
            if columns == 1 or self._size(legend)[0] <= self.width:
                break
            legend.remove()
        return legend


def render(figure: Figure) -> dict[str, bytes]:
    """File ending to content, with no date in it, so that the same results give the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=PNG_DOTS_PER_INCH)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
