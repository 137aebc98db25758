"""Named random streams, all fixed by one seed. A draw from one never moves another."""

from typing import Any

import numpy as np


def stream(seed: int, name: str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=tuple(name.encode()))))


class Streams:
    """The streams that last as long as a run, and so go into its checkpoints."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._generators: dict[str, np.random.Generator] = {}

    def __getitem__(self, name: str) -> np.random.Generator:
        if name not in self._generators:
            self._generators[name] = stream(self._seed, name)
        return self._generators[name]

    def state_dict(self) -> dict[str, Any]:
        return {name: generator.bit_generator.state for name, generator in self._generators.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, generator_state in state.items():
            self[name].bit_generator.state = generator_state
