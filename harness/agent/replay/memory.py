"""Turns steps into n-step transitions, and transitions into batches."""

from typing import Any

import numpy as np
import torch
from numba import njit

from harness.agent.batch import Batch
from harness.agent.replay.frames import BLANK, CHUNK, FrameStore
from harness.agent.replay.samplers import Sampler
from harness.agent.stateful import Stateful
from harness.envs.environment import Spaces, Step

TRANSITION = np.dtype(
    [
        ("frame", np.int64),  # the number of the observation's newest frame
        ("age", np.int32),  # steps since the episode began, before which a stack is blank
        ("steps", np.int32),  # to the next observation
        ("action", np.int64),
        ("reward", np.float32),
        ("discount", np.float32),
    ]
)


@njit(cache=True)
def _unpack(chosen: np.ndarray, history: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The frame numbers [2B, history] of the observations and then the next ones; actions; rewards; discounts."""
    count = len(chosen)
    numbers, actions = np.empty((2 * count, history), np.int64), np.empty(count, np.int64)
    rewards, discounts = np.empty(count, np.float32), np.empty(count, np.float32)
    for n in range(count):
        each = chosen[n]
        actions[n], rewards[n], discounts[n] = each["action"], each["reward"], each["discount"]
        for row in (n, count + n):
            ahead = 0 if row == n else each["steps"]
            for place in range(history):
                shift = ahead - (history - 1 - place)
                numbers[row, place] = each["frame"] + shift if each["age"] + shift >= 0 else BLANK
    return numbers, actions, rewards, discounts


class Replay(Stateful):
    """A transition is stored only once its n-step window is complete, so every stored one may be drawn."""

    saved = ("added", "_age", "_window")

    def __init__(self, spaces: Spaces, sampler: Sampler, n_step: int, discount: float) -> None:
        self.frames = FrameStore(spaces)
        self.sampler = sampler
        self._n_step, self._discount = n_step, discount
        self._history = spaces.history
        self._transitions = np.zeros(sampler.capacity, TRANSITION)
        self._window: list[tuple[int, int, int, float]] = []  # frame, age, action, reward
        self.added = self._age = 0

    def begin_episode(self, frame: np.ndarray) -> None:
        self.frames.add(frame)
        self._age = 0

    def add(self, action: int, step: Step) -> None:
        self._window.append((self.frames.add(step.frame) - 1, self._age, action, step.reward))
        self._age += 1
        if step.terminal or step.episode:
            while self._window:
                self._store_oldest(bootstrap=not step.terminal)
        elif len(self._window) == self._n_step:
            self._store_oldest(bootstrap=True)

    def _store_oldest(self, *, bootstrap: bool) -> None:
        total, discount, steps = 0.0, 1.0, len(self._window)
        for _, _, _, reward in self._window:
            total += discount * reward
            discount *= self._discount
        frame, age, action, _ = self._window.pop(0)
        capacity = self.sampler.capacity
        index = self.added % capacity
        self._transitions[index] = (frame, age, steps, action, total, discount if bootstrap else 0.0)
        self.added += 1
        self.sampler.size = min(self.added, capacity)
        self.sampler.add(index)
        if self.added > capacity and self.added % (CHUNK // 4) == 0:  # a transition brings at most two frames
            self.frames.drop_before(int(self._transitions["frame"][self.added % capacity]) - self._history)

    def sample(self, progress: float) -> tuple[np.ndarray, Batch]:
        indices, weights = self.sampler.sample(progress)
        return indices, self.batch(indices, weights)

    def batch(self, indices: np.ndarray, weights: np.ndarray) -> Batch:
        count = len(indices)
        numbers, *columns = _unpack(self._transitions[: self.sampler.size].take(indices), self._history)
        action, reward, discount = map(torch.from_numpy, columns)
        stacks, weight = self.frames.stacks(numbers), torch.from_numpy(np.asarray(weights, np.float32))
        observation, next_observation = stacks.split_with_sizes((count, count))
        return Batch(observation, action, reward, discount, next_observation, weight)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "transitions": self._transitions[: self.sampler.size].view(np.uint8),
            "frames": self.frames.state_dict(),
            "sampler": self.sampler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.sampler.size = min(self.added, self.sampler.capacity)
        self._transitions[: self.sampler.size] = state["transitions"].view(TRANSITION)
        self.frames.load_state_dict(state["frames"])
        self.sampler.load_state_dict(state["sampler"])
