"""Networks map observations to outputs [B, actions, outputs per action]. The loss says what the outputs mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from harness.agent.layers import ConvolutionReLU, Initialization
from harness.agent.noise import Noise
from harness.envs.environment import Spaces
from harness.errors import UserError
from harness.settings import Period, Positive, checked


@dataclass(frozen=True)
class Blueprint:
    """What the game and the other parts ask of a network."""

    spaces: Spaces
    outputs_per_action: int
    dense: Callable[..., nn.Module]  # builds a `Dense`, or a noisy one if exploration asks for that
    noise: Noise
    vector_hidden_units: list[int]


class Network(nn.Module):
    gives_fractions = False  # see `Implicit`


class Torso(nn.Module):
    """Convolutions for an image; for a vector, all hidden layers but the last, which belongs to the head."""

    def __init__(
        self,
        blueprint: Blueprint,
        convolutions: list[tuple[int, int, int]],
        same_padding: bool = False,
        initialization: Initialization = "deepmind",
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        *image, channels = blueprint.spaces.observation_shape
        if blueprint.spaces.is_image:
            for outputs, kernel, stride in convolutions:
                layer = ConvolutionReLU(
                    channels, outputs, kernel, stride, same_padding=same_padding, initialization=initialization
                )
                image, channels = [layer.output_size(size) for size in image], outputs
                if min(image) < 1:
                    raise UserError(f"network.convolutions: the image is too small for a {kernel}x{kernel} kernel.")
                self.layers.append(layer)
        else:
            for units in blueprint.vector_hidden_units[:-1]:
                after_relu = len(self.layers) > 0
                self.layers.append(
                    blueprint.dense(channels, units, after_relu=after_relu, initialization=initialization)
                )
                self.layers.append(nn.ReLU())
                channels = units
        self.features = math.prod(image) * channels
        self.is_rectified = len(self.layers) > 0

    def forward(self, observations: Tensor) -> Tensor:
        for layer in self.layers:
            observations = layer(observations)
        return observations.flatten(1)


class Head(nn.Module):
    """A hidden layer, then an output layer that stays in fp32 at every precision."""

    def __init__(
        self,
        blueprint: Blueprint,
        torso: Torso,
        hidden_units: int,
        outputs: int,
        shared_bias: bool = False,
        initialization: Initialization = "deepmind",
    ) -> None:
        super().__init__()
        if not blueprint.spaces.is_image:
            hidden_units = blueprint.vector_hidden_units[-1]
        dense = partial(blueprint.dense, initialization=initialization)
        self.hidden = dense(torso.features, hidden_units, after_relu=torso.is_rectified)
        self.output = dense(hidden_units, outputs, after_relu=True, shared_bias=shared_bias)

    def keep_hidden_weights_in_bf16(self) -> None:
        """They are most of the network, and reading them takes longer than multiplying by them."""
        for parameter in self.hidden.parameters():
            if parameter.dim() == 2:
                parameter.data = parameter.data.bfloat16()

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.hidden(features).relu()
        if not (torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda")):
            return self.output(hidden)
        with torch.autocast(hidden.device.type, enabled=False):
            return self.output(hidden.float())


Convolutions = list[tuple[Period, Period, Period]]  # outputs, kernel, stride


class SingleStream(Network):
    """Mnih et al. 2015. `shared_bias` is the one output bias of tuned Double DQN (van Hasselt et al. 2016)."""

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        convolutions: Convolutions,
        hidden_units: Period,
        shared_bias: bool,
        same_padding: bool,
        initialization: Initialization,
    ) -> None:
        super().__init__()
        self.shape = (-1, blueprint.spaces.actions, blueprint.outputs_per_action)
        self.torso = Torso(blueprint, convolutions, same_padding, initialization)
        self.head = Head(blueprint, self.torso, hidden_units, math.prod(self.shape[1:]), shared_bias, initialization)

    def forward(self, observations: Tensor) -> Tensor:
        return self.head(self.torso(observations)).view(self.shape)


class Dueling(Network):
    """Wang et al. 2016. With a distributional loss the streams are combined for each atom, as in Rainbow."""

    @checked
    def __init__(
        self, blueprint: Blueprint, convolutions: Convolutions, hidden_units: Period, gradient_scale: Positive
    ) -> None:
        super().__init__()
        self.shape = (-1, blueprint.spaces.actions, blueprint.outputs_per_action)
        self.gradient_scale = gradient_scale
        self.torso = Torso(blueprint, convolutions)
        self.value = Head(blueprint, self.torso, hidden_units, blueprint.outputs_per_action)
        self.advantage = Head(blueprint, self.torso, hidden_units, math.prod(self.shape[1:]))

    def forward(self, observations: Tensor) -> Tensor:
        features = self.torso(observations)
        if features.requires_grad and self.gradient_scale != 1:
            features.register_hook(lambda gradient: gradient * self.gradient_scale)
        advantages = self.advantage(features).view(self.shape)
        return self.value(features).unsqueeze(1) + advantages - advantages.mean(dim=1, keepdim=True)


class Implicit(Network):
    """IQN (Dabney et al. 2018b): quantiles at fractions drawn afresh for each pass.

    An action's outputs are N quantiles, their N fractions, and its value: the mean of `policy_samples` other quantiles.
    """

    gives_fractions = True

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        convolutions: Convolutions,
        hidden_units: Period,
        cosines: Period,
        policy_samples: Period,
    ) -> None:
        super().__init__()
        self.noise = blueprint.noise
        self.loss_samples, self.policy_samples = blueprint.outputs_per_action // 2, policy_samples
        self.torso = Torso(blueprint, convolutions)
        self.embedding = blueprint.dense(cosines, self.torso.features)
        self.head = Head(blueprint, self.torso, hidden_units, blueprint.spaces.actions)
        self.frequencies: Tensor
        self.register_buffer("frequencies", math.pi * torch.arange(cosines), persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        features, count = self.torso(observations), self.loss_samples
        fractions = self.noise.uniform(len(features) * (count + self.policy_samples)).view(len(features), -1, 1)
        mixed = features.unsqueeze(1) * self.embedding((fractions * self.frequencies).cos()).relu()  # [B, samples, F]
        # A product of two ReLUs is as good as one for `after_relu`: where it is zero, neither needs a gradient.
        quantiles = (
            self.head(mixed.flatten(0, 1)).unflatten(0, mixed.shape[:2]).transpose(1, 2)
        )  # [B, actions, samples]
        fractions = fractions.transpose(1, 2).expand_as(quantiles)
        value = quantiles[..., count:].mean(dim=2, keepdim=True)
        return torch.cat([quantiles[..., :count], fractions[..., :count], value], dim=2)


class Table(Network):
    """One entry for each state and action, starting at zero."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        spaces = blueprint.spaces
        if not spaces.is_one_hot:
            raise UserError("network=table needs a task with Discrete observations, such as game=frozen_lake.")
        self.entries = nn.Parameter(torch.zeros(spaces.frame_shape[0], spaces.actions, blueprint.outputs_per_action))

    def forward(self, observations: Tensor) -> Tensor:
        return (observations[:, :, None, None] * self.entries).sum(dim=1)
