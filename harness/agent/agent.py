"""Ties the parts together, and decides when to act at random, when to update and when to copy the target."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from harness.agent.batch import Batch
from harness.agent.capture.captured import Result, replayed
from harness.agent.exploration import Exploration
from harness.agent.learner import Learner
from harness.agent.replay.memory import Replay
from harness.agent.stateful import Stateful, as_array
from harness.envs.environment import Spaces, Step
from harness.settings import Settings


class DivergedError(ArithmeticError):
    """Training produced a number that is not finite."""


class Agent(Stateful):
    saved = ("steps", "updates", "target_copies", "_loss_sum", "_value_sum", "_summed")

    def __init__(
        self,
        learner: Learner,
        replay: Replay,
        exploration: Exploration,
        settings: Settings,
        warmup_rng: np.random.Generator,
    ) -> None:
        self.learner, self.replay, self.exploration = learner, replay, exploration
        self._recipe, self._budget_steps, self._warmup_rng = settings.recipe, settings.steps, warmup_rng
        noise = learner.online.noise
        self._values = replayed(learner.online.values, settings, noise)
        self._update = replayed(learner.update, settings, noise, lambda: learner.tensors().values())
        self._unsettled: tuple[np.ndarray, Result] | None = None
        self.steps = self.updates = self.target_copies = self._summed = 0
        self._loss_sum = self._value_sum = 0.0

    def rehearse(self, spaces: Spaces) -> None:
        """Acts and updates on made-up data, then undoes it, so that compiling, capturing and any fault come first."""
        rng, size, noise = np.random.default_rng(0), self.replay.sampler.batch_size, self.learner.online.noise
        rng_state = noise.rng.bit_generator.state
        before = [(tensor, tensor.clone()) for tensor in self.learner.tensors().values()]
        screens = torch.from_numpy(rng.integers(2, size=(2, size, *spaces.observation_shape), dtype=np.uint8))
        observations, ones = screens * 255 if spaces.is_image else screens.float(), torch.ones(size)
        actions = torch.from_numpy(rng.integers(spaces.actions, size=size))
        batch = Batch(observations[0], actions, ones, ones / 2, observations[1], ones)
        self._values(observations[0, :1])()
        self._update(self.learner.optimizer.schedule(1), *batch)()
        noise.rng.bit_generator.state = rng_state
        for tensor, value in before:
            tensor.copy_(value)

    def act(self, observation: Callable[[], np.ndarray]) -> int:
        step = self.steps - self._recipe.warmup_steps
        if step < 0:
            return int(self._warmup_rng.random() * self.exploration.actions)
        return self.exploration.act(lambda: self._values(torch.from_numpy(observation()[None]))()[0], step)

    def observe(self, action: int, step: Step) -> None:
        self._settle()
        self.replay.add(action, step)
        self.steps += 1
        recipe = self._recipe
        if self.steps <= recipe.warmup_steps:
            return
        if self.steps % recipe.update_period_steps == 0 and self.replay.sampler.is_ready():
            self.updates += 1
            progress = self.steps / self._budget_steps
            indices, batch = self.replay.sample(progress)
            self._unsettled = indices, self._update(self.learner.optimizer.schedule(self.updates, progress), *batch)
        if self.steps % recipe.target_period_steps == 0 and self.learner.target is not self.learner.online:
            self.target_copies += 1
            self.learner.copy_to_target()

    def _settle(self) -> None:
        """Collects the last update's result, as late as is possible without changing what replay does."""
        if self._unsettled is None:
            return
        (indices, result), self._unsettled = self._unsettled, None
        outcome = result().astype(np.float64)
        priority_sum, loss_sum, value_sum = outcome.sum(axis=1).tolist()
        if not np.isfinite(priority_sum + loss_sum + value_sum):
            raise DivergedError("the loss is not finite")
        self.replay.sampler.update(indices, outcome[0])
        self._loss_sum += loss_sum
        self._value_sum += value_sum
        self._summed += len(indices)

    def check_weights(self) -> None:
        self._settle()
        if not self.learner.optimizer.weights.isfinite().all():
            raise DivergedError("the weights are not finite")

    def take_metrics(self) -> dict[str, Any]:
        """The schedules as they stand, and the means since the last call."""
        self._settle()
        count, step = self._summed, self.steps - self._recipe.warmup_steps
        metrics = {
            "updates": self.updates,
            "loss": self._loss_sum / count if count else None,
            "mean_q": self._value_sum / count if count else None,
            "epsilon": 1.0 if step < 0 else self.exploration.epsilon(step),
            "beta": self.replay.sampler.importance_exponent(self.steps / self._budget_steps),
            "target_copies": self.target_copies,
        }
        self._loss_sum, self._value_sum, self._summed = 0.0, 0.0, 0
        return metrics

    def state_dict(self) -> dict[str, Any]:
        self.check_weights()  # a diverged state must not replace a good checkpoint
        return super().state_dict() | {
            "learner": {name: as_array(tensor) for name, tensor in self.learner.tensors().items()},
            "replay": self.replay.state_dict(),
            "exploration": self.exploration.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, tensor in self.learner.tensors().items():
            tensor.copy_(torch.from_numpy(state["learner"][name]))
        self.replay.load_state_dict(state["replay"])
        self.exploration.load_state_dict(state["exploration"])
