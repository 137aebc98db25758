"""The stratified bootstrap.

A resample is held as a weight for each run, not as a copy of the scores. The scores are then sorted once and not once
per resample, most statistics become a matrix product, and games with unequal numbers of seeds need no second path.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

_WEIGHTS_PER_BATCH = 250_000  # small enough to stay in the processor's cache


@dataclass(frozen=True)
class Sample:
    """One method's normalized scores, game after game."""

    scores: np.ndarray  # [runs], or [runs, points] for curves
    seeds: np.ndarray  # [games]: how many runs each game has

    @classmethod
    def of(cls, games: Sequence[ArrayLike]) -> Self:
        """From each game's scores. They are sorted, so that the order of the input changes no interval."""
        arrays = [np.asarray(game, dtype=float) for game in games]
        if not arrays or not all(array.size and np.isfinite(array).all() for array in arrays):
            raise ValueError("Every game needs at least one score, and every score must be finite.")
        ordered = [array[np.lexsort(array.reshape(len(array), -1).T)] for array in arrays]
        return cls(np.concatenate(ordered), np.array([len(array) for array in arrays]))

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.seeds) - self.seeds

    @property
    def weights(self) -> np.ndarray:
        """[runs, 1], summing to 1: every game weighs the same, however many seeds it has."""
        return np.repeat(1 / (self.seeds * len(self.seeds)), self.seeds)[:, None]

    @property
    def has_interval(self) -> bool:
        """A game with one seed would resample as if it had no variance at all."""
        return bool(self.seeds.min() > 1)

    def resample(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Weights [runs, count]: each game's runs drawn with replacement from that game alone."""
        runs = len(self.scores)
        seeds, starts = (np.repeat(values, self.seeds)[:, None] for values in (self.seeds, self.starts))
        drawn = starts + (generator.random((runs, count)) * seeds).astype(np.intp)
        times_drawn = np.bincount((drawn * count + np.arange(count)).ravel(), minlength=runs * count)
        return times_drawn.reshape(runs, count) * self.weights


class Interval(NamedTuple):
    """An estimate and its 95% interval, whose ends are NaN where there is none."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def exists(self) -> bool:
        return bool(np.isfinite(self.low).all())


def bootstrap(statistic: Callable[..., np.ndarray], samples: Sequence[Sample], resamples: int, seed: int) -> Interval:
    """Percentile intervals. `statistic` takes weights [runs, count] for each sample and gives [..., count]."""
    estimate = statistic(*(sample.weights for sample in samples))[..., 0]
    if not all(sample.has_interval for sample in samples):
        return Interval(estimate, np.full_like(estimate, np.nan), np.full_like(estimate, np.nan))
    values = np.concatenate([statistic(*weights) for weights in _batches(samples, resamples, seed)], axis=-1)
    low, high = np.percentile(values, [2.5, 97.5], axis=-1)
    return Interval(estimate, low, high)


def _batches(samples: Sequence[Sample], resamples: int, seed: int) -> Iterator[list[np.ndarray]]:
    generator = np.random.default_rng(seed)
    size = max(1, _WEIGHTS_PER_BATCH // max(len(sample.scores) for sample in samples))
    for done in range(0, resamples, size):
        yield [sample.resample(min(size, resamples - done), generator) for sample in samples]
