"""What every environment shares: scoring, frame stacking, the frame cap, and restoring by replay."""

import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harness.errors import UserError
from harness.kernels.screen import stack_frames
from harness.settings import Protocol


@dataclass(frozen=True)
class Spaces:
    frame_shape: tuple[int, ...]  # channels last
    dtype: type  # uint8 for images, else float32
    history: int  # frames in one observation
    actions: int
    is_one_hot: bool = False

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (*self.frame_shape[:-1], self.frame_shape[-1] * self.history)

    @property
    def is_image(self) -> bool:
        return self.dtype is np.uint8


class Episode(NamedTuple):
    score: float  # raw, over all lives
    length: int  # in frames, no-op start included
    truncated: bool
    rollover: bool


class Step(NamedTuple):
    frame: np.ndarray
    reward: float  # as the agent learns it
    terminal: bool  # nothing follows that should be bootstrapped: game over, or a lost life
    episode: Episode | None  # set when the game has ended and needs a reset


class Outcome(NamedTuple):
    frame: np.ndarray
    reward: float
    frames: int
    game_over: bool = False
    timed_out: bool = False
    life_lost: bool = False
    rollover: bool = False


class Environment(ABC):
    spaces: Spaces
    action_names: list[str]

    def __init__(self, protocol: Protocol, rng: np.random.Generator) -> None:
        self._protocol = protocol
        self._rng = rng

    @abstractmethod
    def _draw_start(self) -> dict[str, Any]:
        """All that fixes the next episode, but for the actions."""

    @abstractmethod
    def _begin(self, start: dict[str, Any], *, restoring: bool) -> Outcome: ...

    @abstractmethod
    def _act(self, action: int, frames_left: int) -> Outcome: ...

    @abstractmethod
    def render(self) -> np.ndarray:
        """The screen in RGB."""

    @abstractmethod
    def close(self) -> None: ...

    def reset(self) -> np.ndarray:
        return self._reset(self._draw_start(), restoring=False)

    def _reset(self, start: dict[str, Any], *, restoring: bool) -> np.ndarray:
        outcome = self._begin(start, restoring=restoring)
        self._start = start
        self._actions: list[int] = []
        self._score, self._length, self._rollover = outcome.reward, outcome.frames, False
        self._frames = deque([np.zeros_like(outcome.frame)] * self.spaces.history, self.spaces.history)
        self._frames.append(outcome.frame)
        return outcome.frame

    def step(self, action: int) -> Step:
        protocol = self._protocol
        frame, reward, frames, game_over, timed_out, life_lost, rollover = self._act(
            action, protocol.max_episode_frames - self._length
        )
        self._actions.append(action)
        self._frames.append(frame)
        self._score += reward
        self._length += frames
        self._rollover |= rollover
        episode = None
        if game_over or timed_out or self._length >= protocol.max_episode_frames:
            episode = Episode(self._score, self._length, not game_over, self._rollover)
        if protocol.clip_rewards and reward:
            reward = min(1.0, max(-1.0, reward))
        return Step(frame, reward, game_over or (life_lost and protocol.life_loss_terminal), episode)

    def observation(self) -> np.ndarray:
        """The latest frames stacked on the last axis, with zeros before the episode's first."""
        if self.spaces.history == 1:
            return self._frames[0]
        return observations([self])[0]

    def state_dict(self) -> dict[str, Any]:
        """The episode's start and its actions. A snapshot from the middle of an ALE game does not restore exactly."""
        return {"start": self._start, "actions": np.array(self._actions, np.int32), "check": self._fingerprint()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._reset(state["start"], restoring=True)
        for action in state["actions"].tolist():
            self.step(action)
        if self._fingerprint() != state["check"]:
            raise UserError(
                "The environment did not repeat the saved episode from its seed and actions, so the run cannot"
                " resume exactly. Restore the version that it began with, or delete the run's folder to start again."
            )

    def _fingerprint(self) -> list[float]:
        return [zlib.crc32(self.observation().tobytes()), self._score, self._length]


def observations(environments: Collection[Environment]) -> np.ndarray:
    """What each one's `observation` gives, as a batch."""
    spaces, frames = next(iter(environments)).spaces, [frame for each in environments for frame in each._frames]
    return stack_frames(np.concatenate(frames).reshape(len(environments), spaces.history, *spaces.frame_shape))
