"""The Python API: load results once, then read tidy DataFrames or write the report."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.comparisons.caveats import Caveat, caveats
from analysis.comparisons.comparison import Comparison
from analysis.comparisons.grouping import group
from analysis.comparisons.identity import with_exact_labels, without_duplicates
from analysis.comparisons.selection import select
from analysis.options import Options
from analysis.sources.inputs import read_inputs
from analysis.sources.run import Run
from analysis.statistics.aggregates import COUNTS, SCORES
from analysis.wording import counted

_INTERVAL = ["estimate", "low", "high"]
_CONDITIONS = ["protocol", "frames", "baselines"]


@dataclass(eq=False)
class Study:
    """In every DataFrame 1.0 is human, and only rows with equal `protocol`, `frames` and `baselines` are comparable."""

    comparisons: list[Comparison]
    input_caveats: list[Caveat]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per run. An unfinished run has no score; `compared` marks those that enter the aggregates."""
        rows = [
            {
                "method": run.method,
                "game": run.game,
                "seed": run.seed,
                "score": np.nan if run.score is None else run.score,
                "normalized": np.nan if run.score is None else _normalized(comparison, run, run.score),
                "status": run.status,
                "compared": run.score is not None and run.game in comparison.games,
                "episodes": run.episodes,
                "rollovers": run.rollovers,
                "protocol": comparison.protocol,
                "frames": run.budget,
                "baselines": comparison.scale.name,
                "scored_by": comparison.options.score if run.record else run.source.kind,
                "source": run.location if run.record else run.source.name,
            }
            for comparison in self.comparisons
            for run in comparison.runs
        ]
        return pd.DataFrame(rows).astype({"frames": "Int64", "episodes": "Int64"})

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per point of each run's learning curve. Here `frames` is the point and `budget` the run's length."""
        drawn = [(c, run, run.curve) for c in self.comparisons for run in c.runs if run.curve]
        runs = pd.DataFrame(
            [(r.method, r.game, r.seed, r.status, c.protocol, r.budget, c.scale.name) for c, r, _ in drawn],
            columns=["method", "game", "seed", "status", "protocol", "budget", "baselines"],
        )
        table = runs.loc[runs.index.repeat([len(curve.frames) for *_, curve in drawn])].reset_index(drop=True)
        table.insert(3, "frames", [frames for *_, curve in drawn for frames in curve.frames])
        table.insert(4, "score", [score for *_, curve in drawn for score in curve.values])
        table.insert(5, "normalized", [score for c, r, curve in drawn for score in _normalized(c, r, curve.values)])
        return table

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Median, IQM, mean and optimality gap with 95% intervals. `seeds` is the fewest that any game has."""
        return self._aggregates(list(SCORES))

    @cached_property
    def games_above(self) -> pd.DataFrame:
        """As `summary`, for the number of games at or above 100% and 75% of human."""
        return self._aggregates(list(COUNTS))

    @cached_property
    def improvement(self) -> pd.DataFrame:
        """The probability that a run of `method` beats a run of `over`."""
        rows = [
            [first, second, *map(float, interval), len(comparison.games), *_conditions(comparison, first)]
            for comparison in self.comparisons
            for (first, second), interval in comparison.improvements.items()
        ]
        return pd.DataFrame(rows, columns=["method", "over", *_INTERVAL, "games", *_CONDITIONS]).astype(
            {"frames": "Int64"}
        )

    @cached_property
    def warnings(self) -> list[str]:
        """All that the report flags. Read these before quoting a number."""
        found = self.input_caveats + [caveat for comparison in self.comparisons for caveat in caveats(comparison)]
        return [caveat.text for caveat in found]

    def _aggregates(self, metrics: list[str]) -> pd.DataFrame:
        rows = [
            [
                method,
                metric,
                *map(float, comparison.estimates[method][metric]),
                len(comparison.games),
                int(sample.seeds.min()),
                *_conditions(comparison, method),
            ]
            for comparison in self.comparisons
            for method, sample in comparison.samples.items()
            for metric in metrics
        ]
        columns = ["method", "metric", *_INTERVAL, "games", "seeds", *_CONDITIONS]
        return pd.DataFrame(rows, columns=columns).astype({"frames": "Int64"})


def load(*paths: str | os.PathLike[str], **choices: Any) -> Study:
    """Reads sweep folders and CSV files. The keywords are the fields of `Options`. Bad input raises `UserError`."""
    options = Options(**choices)
    inputs = read_inputs(
        [Path(path).expanduser() for path in paths], options.papers, options.score, options.protocol, options.decimal
    )
    runs, copies = without_duplicates(with_exact_labels(inputs.runs))
    comparisons = group(select(runs, options), options)

    found = []
    if inputs.unreadable:
        text = f"Left out because they cannot be read: the files of {counted(len(inputs.unreadable), 'run')}."
        found.append(Caveat(f"{text} The first: {inputs.unreadable[0]}", tuple(inputs.unreadable)))
    if duplicates := inputs.duplicates + copies:
        found.append(Caveat(f"Duplicates count once: {len(duplicates):,} found.", tuple(duplicates)))
    if len(comparisons) > 1:
        text = f"These results fall under {len(comparisons)} protocols, budgets or scales, and are reported apart."
        found.append(Caveat(f"{text} Do not compare numbers across them."))
    return Study(comparisons, found)


def _normalized(comparison: Comparison, run: Run, raw: Any) -> Any:
    return comparison.scale.normalize(run.game, raw) if run.game in comparison.scale.anchors else raw * np.nan


def _conditions(comparison: Comparison, method: str) -> list[Any]:
    budget = None if comparison.budget_per_task else comparison.methods[method].budget
    return [comparison.protocol, budget, comparison.scale.name]
