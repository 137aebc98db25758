"""The tables that people read, as plain text. `formats` and the page turn them into Markdown, LaTeX and HTML."""

from collections import Counter
from typing import NamedTuple

from analysis.comparisons import captions
from analysis.comparisons.comparison import Comparison
from analysis.comparisons.settings import ABSENT, differences_between_methods, is_tuning
from analysis.sources.papers import PAPERS
from analysis.statistics.aggregates import COUNTS
from analysis.statistics.bootstrap import Interval
from analysis.wording import METRIC_TITLES, game_title, listed


class Cell(NamedTuple):
    text: str
    detail: str = ""  # an interval or a spread, set smaller
    best: bool = False


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Cell]]


def summary_table(comparison: Comparison) -> Table:
    labels, top = captions.short_labels(comparison), comparison.scale.top
    columns = [[Cell(labels[method]) for method in comparison.samples]]
    for metric in (*METRIC_TITLES, *COUNTS):
        intervals = [estimates[metric] for estimates in comparison.estimates.values()]
        cells = [_interval(one, 1, 0) if metric in COUNTS else _interval(one, 100, 1) for one in intervals]
        sign = -1 if metric == "optimality_gap" else 1
        columns.append(_with_best(cells, [sign * float(interval.estimate) for interval in intervals]))
    columns.append([Cell(captions.seeds_text(s.seeds.min(), s.seeds.max())) for s in comparison.samples.values()])
    caption = (
        f"{comparison.scale.quantity.capitalize()} in percent, and the number of games at or above 100% and 75% of "
        f"{top}: {captions.conditions(comparison)} Brackets: 95% stratified-bootstrap intervals, given two seeds or "
        "more. Bold marks the best estimate, not a significant difference."
    )
    header = ["Method", *METRIC_TITLES.values(), "At 100%", "At 75%", "Seeds"]
    return Table(caption, header, [list(row) for row in zip(*columns, strict=True)])


def game_table(comparison: Comparison) -> Table:
    labels, methods = captions.short_labels(comparison), comparison.scored_methods
    rows = []
    for game in comparison.all_games:
        scores = [comparison.raw_scores(method, game) for method in methods]
        cells = [
            Cell(_raw(seeds.mean()), f"± {_raw(seeds.std(ddof=1))}" if len(seeds) > 1 else "")
            if seeds.size
            else Cell(ABSENT)
            for seeds in scores
        ]
        means = [seeds.mean() if seeds.size else -float("inf") for seeds in scores]
        anchors = [Cell(_raw(anchor)) for anchor in comparison.scale.anchors.get(game, ())] or [Cell(ABSENT)] * 2
        name = game_title(game) + ("" if game in comparison.games else " (left out)")
        rows.append([Cell(name), *anchors, *_with_best(cells, means)])
    caption = f"Raw scores, as mean ± standard deviation over seeds: {captions.conditions(comparison, games=len(rows))}"
    anchor_names = [comparison.scale.bottom.capitalize(), comparison.scale.top.capitalize()]
    return Table(caption, ["Game", *anchor_names, *(labels[method] for method in methods)], rows if methods else [])


def improvement_table(comparison: Comparison) -> Table:
    labels = captions.short_labels(comparison)
    methods = [method for method in comparison.featured if method in comparison.samples]
    rows = [
        [
            Cell(labels[first]),
            *(Cell("") if first == m else _interval(comparison.improvements[first, m], 1, 2) for m in methods),
        ]
        for first in methods
    ]
    caption = f"Probability that the row's method beats the column's: {captions.conditions(comparison)}"
    return Table(caption, ["Method", *(labels[method] for method in methods)], rows if len(rows) > 1 else [])


def settings_table(comparison: Comparison) -> Table:
    labels = captions.short_labels(comparison)
    methods = [method for method, run in comparison.methods.items() if run.record]
    rows = [
        [Cell(key, "tuning" if is_tuning(key) else ""), *(Cell(values.get(method, ABSENT)) for method in methods)]
        for key, values in differences_between_methods(comparison.runs).items()
    ]
    return Table("Settings that differ between the methods.", ["Setting", *(labels[m] for m in methods)], rows)


def inventory_table(comparison: Comparison) -> Table:
    rows = []
    for method, example in comparison.methods.items():
        runs = [run for run in comparison.runs if run.method == method]
        statuses = Counter(run.status for run in runs)
        source = example.source
        cells = [
            method,
            PAPERS[source.name].citation if source.kind == "paper" else source.name,
            str(len({run.game for run in runs})),
            listed(dict.fromkeys(run.seed for run in runs if run.seed)) or ABSENT,
            ", ".join(f"{count:,} {status}" for status, count in statuses.items()),
        ]
        rows.append([Cell(cell) for cell in cells])
    return Table("What was run.", ["Method", "Source", "Games", "Seed numbers", "Runs"], rows)


def _interval(interval: Interval, factor: int, decimals: int) -> Cell:
    estimate, low, high = (f"{float(value) * factor:z.{decimals}f}" for value in interval)
    return Cell(estimate, f"[{low}, {high}]" if interval.exists else "")


def _raw(score: float) -> str:
    return f"{score:z,.{0 if abs(score) >= 1000 else 1 if abs(score) >= 1 else 2}f}"


def _with_best(cells: list[Cell], merits: list[float]) -> list[Cell]:
    """All that print the same as the best are marked, unless that is all of them."""
    best = cells[merits.index(max(merits))].text if cells else ""
    return [cell._replace(best=cell.text == best and any(c.text != best for c in cells)) for cell in cells]
