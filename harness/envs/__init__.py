"""Atari games and Gymnasium tasks behind one interface, with exact save and restore."""

import numpy as np

from harness.envs.atari import Atari
from harness.envs.environment import Environment
from harness.envs.gym import Gym
from harness.settings import Game, Protocol


def make_environment(game: Game, protocol: Protocol, rng: np.random.Generator, *, training: bool) -> Environment:
    if not training:
        cap = min(protocol.max_episode_frames, protocol.eval_max_episode_frames)
        protocol = protocol.model_copy(update={"max_episode_frames": cap})
    return (Atari if game.kind == "atari" else Gym)(game, protocol, rng)
