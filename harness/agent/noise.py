"""Random numbers for use inside a network."""

import numpy as np
import torch
from torch import Tensor

from harness.agent.algebra import normal_cdf
from harness.agent.gpu_operations import SignedRootsOnGpu
from harness.agent.operations import SignedRoots


class Noise:
    """Drawn on the host, so that a stream is the same on every device and a CUDA graph holds no generator."""

    def __init__(self, rng: np.random.Generator, device: torch.device, *, in_layers: bool = True) -> None:
        self.rng = rng
        self.device = device
        self.in_layers = in_layers  # whether noisy layers use it, or only their mean weights
        self.drawn = 0
        self.pool: Tensor | None = None  # while a graph is captured: device memory that is refilled before each replay

    def normal(self, count: int) -> Tensor:
        self.drawn += count
        if self.pool is not None:
            return self.pool[self.drawn - count : self.drawn]
        return torch.from_numpy(self.rng.standard_normal(count, np.float32)).to(self.device, copy=True)

    def signed_roots(self, count: int) -> Tensor:
        return (SignedRoots if self.device.type == "cpu" else SignedRootsOnGpu)()(self.normal(count))

    def uniform(self, count: int) -> Tensor:
        return normal_cdf(self.normal(count))
