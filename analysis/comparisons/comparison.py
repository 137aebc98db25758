"""Methods measured under one protocol and budget, on one scale, and their statistics."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from analysis.comparisons.normalization import Scale
from analysis.options import Options
from analysis.sources.run import Run
from analysis.statistics.aggregates import aggregate, game_means
from analysis.statistics.bootstrap import Interval, Sample
from analysis.statistics.distributions import probability_of_improvement

MOST_METHODS_IN_A_FIGURE = 14
MOST_DISTRIBUTION_RESAMPLES = 2_000


@dataclass(eq=False)
class Comparison:
    runs: list[Run]
    protocol: str
    scale: Scale
    options: Options

    @property
    def is_atari(self) -> bool:
        return self.runs[0].is_atari

    @cached_property
    def methods(self) -> dict[str, Run]:
        """Each method with one of its runs, which tells its source, agent and changes."""
        return {run.method: run for run in self.runs}

    @cached_property
    def all_games(self) -> list[str]:
        return sorted({run.game for run in self.runs})

    @cached_property
    def budgets(self) -> list[int]:
        return sorted({run.budget for run in self.runs if run.budget is not None})

    @property
    def budget_per_task(self) -> bool:
        return not self.is_atari and len(self.budgets) > 1

    @cached_property
    def _runs_by_cell(self) -> dict[tuple[str, str], list[Run]]:
        cells = defaultdict(list)
        for run in self.runs:
            cells[run.method, run.game].append(run)
        return cells

    def runs_of(self, method: str, game: str) -> list[Run]:
        return self._runs_by_cell.get((method, game), [])

    def raw_scores(self, method: str, game: str) -> np.ndarray:
        return np.array([run.score for run in self.runs_of(method, game) if run.score is not None])

    @cached_property
    def scored_methods(self) -> list[str]:
        """A method with no score at all stands aside, or it would leave the others no game to be compared on."""
        scored = {run.method for run in self.runs if run.score is not None and run.game in self.scale.anchors}
        return [method for method in self.methods if method in scored]

    @cached_property
    def games(self) -> list[str]:
        """The games behind every aggregate: those on which each scored method has a score."""
        return [
            game
            for game in self.all_games
            if game in self.scale.anchors
            and self.scored_methods
            and all(self.raw_scores(method, game).size for method in self.scored_methods)
        ]

    @cached_property
    def samples(self) -> dict[str, Sample]:
        return {
            method: Sample.of([self.scale.normalize(game, self.raw_scores(method, game)) for game in self.games])
            for method in (self.scored_methods if self.games else [])
        }

    @cached_property
    def game_means(self) -> dict[str, np.ndarray]:
        """Each method's normalized mean over seeds, in the order of `games`."""
        return {method: game_means(sample, sample.weights)[:, 0] for method, sample in self.samples.items()}

    @cached_property
    def estimates(self) -> dict[str, dict[str, Interval]]:
        """Method, then metric. Each starts from the same seed, so that adding a method moves no other's interval."""
        return {
            method: aggregate(sample, self.options.resamples, self.options.seed)
            for method, sample in self.samples.items()
        }

    @cached_property
    def reference(self) -> str | None:
        """The method that gains are measured from: the user's choice, else DQN, else Rainbow, else the lowest IQM."""
        by_first_name = {self.methods[method].renamed_from or method: method for method in self.samples}
        if self.options.reference in by_first_name:
            return by_first_name[self.options.reference]
        for agent in ("dqn", "rainbow"):
            for name, method in by_first_name.items():
                if name.lower().split(" ")[0] == agent:
                    return method
        return min(self.samples, key=self._iqm, default=None)

    @cached_property
    def featured(self) -> list[str]:
        """The methods drawn where each needs a colour or a figure: all, or the reference and the highest IQMs."""
        ranked = sorted(self.methods, key=lambda method: (method != self.reference, -self._iqm(method)))
        return [method for method in self.methods if method in ranked[:MOST_METHODS_IN_A_FIGURE]]

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Interval]:
        """P(first beats second), both ways round, for the featured methods' pairs and for all against the reference."""
        results = {}
        for first, second in combinations(self.samples, 2):
            if self.reference in (first, second) or {first, second} <= set(self.featured):
                resamples = min(self.options.resamples, MOST_DISTRIBUTION_RESAMPLES)
                chance = probability_of_improvement(
                    self.samples[first], self.samples[second], resamples, self.options.seed
                )
                results[first, second] = chance
                results[second, first] = Interval(1 - chance.estimate, 1 - chance.high, 1 - chance.low)
        return results

    def changes(self, method: str) -> dict[str, Any]:
        record = self.methods[method].record
        return record.changes if record else {}

    def _iqm(self, method: str) -> float:
        return float(self.estimates[method]["iqm"].estimate) if method in self.estimates else -np.inf
