"""An auxiliary objective adds to the loss. It may own parameters, and read the features and the steps that follow."""

from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from harness.agent.algebra import unit
from harness.agent.batch import Batch
from harness.agent.blueprint import Blueprint
from harness.agent.layers import Convolution, ConvolutionReLU, Dense, Initialization
from harness.agent.networks import Network, Rescaled, TorsoAndHead
from harness.agent.part import Part
from harness.errors import UserError
from harness.settings import Period, Positive, checked


class OnlinePass(NamedTuple):
    batch: Batch  # augmented
    features: Any  # [B, F]; None if the network has no torso and head
    outputs: Tensor  # [B, actions, N]
    online: Any  # the networks, for further passes
    target: Any


class Auxiliary(nn.Module, Part):
    steps_ahead = 0  # the length of `batch.sequence`

    def __init__(self, blueprint: Blueprint, network: Network) -> None:
        super().__init__()

    def forward(self, seen: OnlinePass) -> Tensor:
        """The loss of each transition [B], or one for them all. Importance weights apply to it too."""
        raise NotImplementedError


class _Transition(nn.Module):
    """From features and an action to the next features."""

    def __init__(self, shape: tuple[int, ...], actions: int, batch_norm: bool, initialization: Initialization) -> None:
        super().__init__()
        self.shape, self.actions = (1, 1, *shape)[-3:], actions  # a vector is a map of one pixel
        channels, kernel = shape[-1], 3 if len(shape) == 3 else 1
        options: dict[str, Any] = {"same_padding": True, "initialization": initialization}
        self.first = Convolution(channels + actions, channels, kernel, 1, **options)
        self.norm = nn.BatchNorm1d(channels) if batch_norm else nn.Identity()
        self.second = ConvolutionReLU(channels, channels, kernel, 1, **options)
        self.rescaled = Rescaled()

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        maps = features.view(-1, *self.shape)
        planes = (action.view(-1, 1, 1, 1) == torch.arange(self.actions, device=action.device)).to(maps.dtype)
        hidden = self.first(torch.cat([maps, planes.expand(-1, *self.shape[:2], -1)], dim=3)).relu()
        return self.rescaled(self.second(self.norm(hidden.flatten(0, 2)).view(hidden.shape)))


class SelfPrediction(Auxiliary):
    """SPR (Schwarzer et al. 2021): rolls the features forward, to meet the target network's view of what came."""

    logged = ("spr_loss",)

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        network: Network,
        steps: Annotated[Period, Field(le=100)],
        weight: Positive,
        batch_norm: bool,
        initialization: Initialization,
    ) -> None:
        super().__init__(blueprint, network)
        if not isinstance(network, TorsoAndHead):
            raise UserError("auxiliary=spr needs a network with a torso and a head.")
        self.steps_ahead, self.weight = steps, weight
        self.transition = _Transition(network.torso.shape, blueprint.spaces.actions, batch_norm, initialization)
        self.predictor = Dense(network.projected_size, network.projected_size, initialization=initialization)

    def forward(self, seen: OnlinePass) -> Tensor:
        assert seen.batch.sequence
        actions, _, observations, mask = seen.batch.sequence
        imagined = [seen.features]
        for step in range(self.steps_ahead):
            imagined.append(self.transition(imagined[-1], actions[:, step]))
        predicted = self.predictor(seen.online.project(torch.stack(imagined[1:], dim=1).flatten(0, 1)))  # [B * K, P]
        with torch.no_grad():
            wanted = seen.target.project(seen.target.encode(observations.flatten(0, 1)))
        distances = (unit(predicted.float()) - unit(wanted.float())).square().sum(dim=1)
        losses = (distances.view(mask.shape) * mask).mean(dim=1)
        self.log("spr_loss", losses)
        return self.weight * losses
