import numpy as np
import pytest
import torch

from harness.agent.batch import Batch
from harness.agent.noise import Noise
from harness.envs.atari import atari_spaces
from harness.run.build import build_learner


@pytest.fixture
def learner_for(settings_for):
    def build(overrides, device="cpu", spaces=None):
        noise = Noise(np.random.default_rng(0), torch.device(device))
        return build_learner(settings_for(overrides), spaces or atari_spaces(6), noise)

    return build


@pytest.fixture
def atari_batch():
    """Sprites on a shared background, as in a game."""

    def make(seed=0, size=8):
        rng = np.random.default_rng(seed)
        screens = np.tile(rng.integers(256, size=(84, 84, 1), dtype=np.uint8), (2, size, 1, 1, 4))
        for screen in screens.reshape(-1, 84, 84, 4):
            for y, x, frame in rng.integers((78, 78, 4), size=(6, 3)):
                screen[y : y + 6, x : x + 6, frame] = rng.integers(256)
        columns = (
            screens[0],
            rng.integers(6, size=size),
            rng.integers(-1, 2, size=size).astype(np.float32),
            rng.choice(np.float32([0, 0.99]), size),
            screens[1],
            rng.uniform(0.2, 1, size).astype(np.float32),
        )
        return Batch(*map(torch.from_numpy, columns))

    return make
