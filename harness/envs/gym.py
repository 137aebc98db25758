"""Any Gymnasium task with discrete actions. Here a frame is a step."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim, flatten

from harness.envs.environment import Environment, Outcome, Spaces
from harness.errors import UserError
from harness.settings import Game, Protocol

SMALLEST_IMAGE = 36  # what the Nature convolutions need; anything smaller is read as a vector


class Gym(Environment):
    def __init__(self, game: Game, protocol: Protocol, rng: np.random.Generator) -> None:
        super().__init__(protocol, rng)
        try:
            self._task = gymnasium.make(game.id, disable_env_checker=True, **game.options)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise UserError(f"game.id={game.id}: {error}") from None
        actions, space = self._task.action_space, self._task.observation_space
        if not isinstance(actions, Discrete):
            raise UserError(f"{game.id} has the action space {actions}; Q-learning needs a Discrete one.")
        if not space.is_np_flattenable:
            raise UserError(f"{game.id} has the observation space {space}, which has no fixed size.")
        self._space, self._first_action = space, int(actions.start)
        self.action_names = [str(self._first_action + index) for index in range(actions.n)]
        shape = space.shape or ()
        if space.dtype == np.uint8 and len(shape) in (2, 3) and min(shape[:2]) >= SMALLEST_IMAGE:
            self.spaces = Spaces((*shape, 1)[:3], np.uint8, 1, int(actions.n))
        else:
            self.spaces = Spaces((flatdim(space),), np.float32, 1, int(actions.n), isinstance(space, Discrete))
        self._centre = self._radius = None
        if game.rescale_observations and isinstance(space, Box) and not self.spaces.is_image:
            bounded = (space.bounded_below & space.bounded_above & (space.high > space.low)).ravel()
            low, high = np.where(bounded, space.low.ravel(), -1), np.where(bounded, space.high.ravel(), 1)
            self._centre, self._radius = (high / 2 + low / 2).astype("f4"), (high / 2 - low / 2).astype("f4")

    def _frame(self, observation: Any) -> np.ndarray:
        space = self._space
        values = observation if isinstance(space, Box) else flatten(space, observation)
        frame: np.ndarray = np.array(values, self.spaces.dtype).reshape(self.spaces.frame_shape)
        return frame if self._centre is None else (frame - self._centre) / self._radius

    def _draw_start(self) -> dict[str, Any]:
        return {"seed": int(self._rng.integers(2**31))}

    def _begin(self, start: dict[str, Any], *, restoring: bool) -> Outcome:
        return Outcome(self._frame(self._task.reset(seed=start["seed"])[0]), 0.0, 0)

    def _act(self, action: int, frames_left: int) -> Outcome:
        observation, reward, terminated, truncated, _ = self._task.step(self._first_action + action)
        return Outcome(self._frame(observation), float(reward), 1, bool(terminated), bool(truncated))

    def render(self) -> np.ndarray:
        try:
            return np.asarray(self._task.render())
        except gymnasium.error.DependencyNotInstalled as error:
            raise UserError(str(error)) from None

    def close(self) -> None:
        self._task.close()
