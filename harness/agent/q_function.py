from typing import Literal

import torch
from torch import Tensor, nn

from harness.agent.losses import Loss
from harness.agent.networks import Head
from harness.agent.noise import Noise


class QFunction:
    """A network, read at a precision, together with the loss that says what its outputs mean."""

    def __init__(self, network: nn.Module, loss: Loss, noise: Noise, precision: Literal["fp32", "bf16"]) -> None:
        self.network, self.loss, self.noise, self.precision = network, loss, noise, precision
        if precision == "bf16":
            for module in network.modules():
                if isinstance(module, Head):
                    module.keep_hidden_weights_in_bf16()

    def outputs(self, observations: Tensor) -> Tensor:
        if self.precision == "fp32":
            return self.network(observations)
        # No cache of cast weights: a CUDA graph would go on using the stale ones.
        with torch.autocast(observations.device.type, torch.bfloat16, cache_enabled=False):
            return self.network(observations).float()

    def values(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self.loss.values(self.outputs(observations))
