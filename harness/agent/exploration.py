"""How the agent acts while it trains, once the warm-up of random actions is over."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from harness.agent.layers import Dense, NoisyDense
from harness.agent.noise import Noise
from harness.agent.stateful import Stateful
from harness.settings import Fraction, Period, Positive, checked


class Exploration(Stateful):
    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self.actions = actions
        self.rng = rng

    def act(self, q_values: Callable[[], np.ndarray], step: int) -> int:
        """`q_values()` runs the network, so call it only if needed. `step` counts from the end of the warm-up."""
        raise NotImplementedError

    def epsilon(self, step: int) -> float:
        """The chance of a random action, for the log."""
        return 0.0

    def dense(self, noise: Noise, inputs: int, outputs: int, **options: Any) -> nn.Module:
        return Dense(inputs, outputs, **options)


class EpsilonGreedy(Exploration):
    @checked
    def __init__(
        self, actions: int, rng: np.random.Generator, start: Fraction, final: Fraction, decay_steps: Period
    ) -> None:
        super().__init__(actions, rng)
        self.start, self.final, self.decay_steps = start, final, decay_steps

    def epsilon(self, step: int) -> float:
        return self.final + (self.start - self.final) * max(0.0, 1 - step / self.decay_steps)

    def act(self, q_values: Callable[[], np.ndarray], step: int) -> int:
        if self.rng.random() < self.epsilon(step):
            return int(self.rng.integers(self.actions))
        return int(q_values().argmax())


class Noisy(Exploration):
    """Greedy on a network whose dense layers are noisy (Fortunato et al. 2018)."""

    @checked
    def __init__(self, actions: int, rng: np.random.Generator, noise_scale: Positive) -> None:
        super().__init__(actions, rng)
        self.noise_scale = noise_scale

    def act(self, q_values: Callable[[], np.ndarray], step: int) -> int:
        return int(q_values().argmax())

    def dense(self, noise: Noise, inputs: int, outputs: int, **options: Any) -> nn.Module:
        return NoisyDense(inputs, outputs, noise, self.noise_scale, **options)
