"""Networks map observations to outputs [B, actions, outputs per action]. The loss says what the outputs mean."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from harness.agent.algebra import cosine
from harness.agent.blueprint import Blueprint, Layout
from harness.agent.layers import Dense, Initialization, LayerNormReLU
from harness.agent.part import Part
from harness.agent.torsos import HiddenLayer, Torso
from harness.errors import UserError
from harness.settings import Period, Positive, checked


class Prediction(NamedTuple):
    outputs: Tensor  # [B, actions, N], which the loss compares
    for_acting: Callable[[], Tensor]  # those that choose an action: the same, but for IQN, which draws others
    features: Tensor | None = None  # [B, F], what the head read
    fractions: Tensor | None = None  # [B, N], where IQN took its quantiles


@contextmanager
def outputs_of(*modules: nn.Module) -> Iterator[dict[nn.Module, Tensor]]:
    """Collects what each of the modules last gave."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [each.register_forward_hook(lambda module, _, out: seen.update({module: out})) for each in modules]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()


class Network(nn.Module, Part):
    gives_fractions = False  # see `Implicit`

    def learning_pass(self, observations: Tensor) -> Prediction:
        outputs = self(observations)
        return Prediction(outputs, lambda: outputs)

    def layers_of_units(self) -> list[HiddenLayer]:
        return []


class Head(nn.Module):
    """A hidden layer, then an output layer that stays in fp32 at every precision."""

    def __init__(
        self,
        blueprint: Blueprint,
        torso: Torso,
        hidden_units: int,
        outputs: int,
        initialization: Initialization,
        shared_bias: bool = False,
        output_initialization: Initialization | None = None,
    ) -> None:
        super().__init__()
        self.hidden = blueprint.dense(
            math.prod(torso.shape), hidden_units, after_relu=torso.is_rectified, initialization=initialization
        )
        self.activation = torso.hidden_activation(hidden_units)
        self.output = blueprint.dense(
            hidden_units,
            outputs,
            after_relu=isinstance(self.activation, nn.ReLU | LayerNormReLU),
            shared_bias=shared_bias,
            initialization=output_initialization or initialization,
        )

    def keep_hidden_weights_in_bf16(self) -> None:
        """They are most of the network, and reading them takes longer than multiplying by them."""
        for parameter in self.hidden.parameters():
            if parameter.dim() == 2:
                parameter.data = parameter.data.bfloat16()

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.activation(self.hidden(features))
        if not (torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda")):
            return self.output(hidden)
        with torch.autocast(hidden.device.type, enabled=False):
            return self.output(hidden.float())


class Rescaled(nn.Module):
    """Flattens, and maps each sample's lowest and highest feature to 0 and 1 (Schwarzer et al. 2021)."""

    def forward(self, maps: Tensor) -> Tensor:
        features = maps.flatten(1)
        lowest, highest = features.amin(dim=1, keepdim=True), features.amax(dim=1, keepdim=True)
        return (features - lowest) / (highest - lowest + 1e-5)


class TorsoAndHead(Network):
    """The torso that `torso=` chose, under one stream or under dueling ones."""

    def __init__(self, blueprint: Blueprint, layout: Layout, rescale_features: bool = False) -> None:
        super().__init__()
        self.torso = blueprint.torso(layout)
        self.flatten = Rescaled() if rescale_features else nn.Flatten()
        self.unread = {"convolutions", "same_padding"} - set(self.torso.follows)

    def add_head(
        self,
        blueprint: Blueprint,
        outputs_per_action: int,
        hidden_units: int,
        streams: Literal["single", "shared", "separate"],
        **options: Any,
    ) -> None:
        """Dueling streams are `separate`, or `shared` as far as their hidden layer."""
        if not blueprint.spaces.is_image:
            hidden_units, self.unread = blueprint.vector_hidden_units[-1], {*self.unread, "hidden_units"}

        def head(rows: int) -> Head:
            return Head(blueprint, self.torso, hidden_units, rows * outputs_per_action, **options)

        self.streams, self.outputs_per_action, actions = streams, outputs_per_action, blueprint.spaces.actions
        if streams == "separate":
            self.value, self.advantage = head(1), head(actions)
        else:
            self.head = head(actions + (streams == "shared"))
        self.projected_size = hidden_units * len(self._heads())

    def _heads(self) -> list[Head]:
        return [child for child in self.children() if isinstance(child, Head)]

    def encode(self, observations: Tensor) -> Tensor:
        """The features [B, F]."""
        return self.flatten(self.torso(observations))

    def decode(self, features: Tensor) -> Tensor:
        """The outputs [B, actions, N]. With a distributional loss, dueling streams are combined for each atom."""
        shape = len(features), -1, self.outputs_per_action
        if self.streams == "single":
            return self.head(features).view(shape)
        if self.streams == "shared":
            both = self.head(features).view(shape)
            advantages, value = both[:, 1:], both[:, :1]
        else:
            advantages, value = self.advantage(features).view(shape), self.value(features).view(shape)
        return value + advantages - advantages.mean(dim=1, keepdim=True)

    def project(self, features: Tensor) -> Tensor:
        """[B, projected_size]: the head's hidden layer, with no noise and ahead of its activation."""
        layers: list[Any] = [head.hidden for head in self._heads()]
        return torch.cat([Dense.forward(layer, features) for layer in layers], dim=1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.decode(self.encode(observations))

    def learning_pass(self, observations: Tensor) -> Prediction:
        with outputs_of(self.flatten) as seen:  # so that a subclass may write its own `forward`
            return super().learning_pass(observations)._replace(features=seen.get(self.flatten))

    def layers_of_units(self) -> list[HiddenLayer]:
        heads = self._heads()
        own = [HiddenLayer(head.hidden, head.activation, [head.output]) for head in heads]
        return self.torso.layers_of_units([head.hidden for head in heads]) + own


Convolutions = list[tuple[Period, Period, Period]]  # outputs, kernel, stride


class SingleStream(TorsoAndHead):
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
        output_initialization: Initialization | None = None,
    ) -> None:
        super().__init__(blueprint, Layout(convolutions, same_padding, initialization))
        self.add_head(
            blueprint,
            blueprint.outputs_per_action,
            hidden_units,
            "single",
            initialization=initialization,
            shared_bias=shared_bias,
            output_initialization=output_initialization,
        )


class Dueling(TorsoAndHead):
    """Wang et al. 2016. In Dopamine's form, `shared_hidden`, both streams read one hidden layer."""

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        convolutions: Convolutions,
        hidden_units: Period,
        gradient_scale: Positive,
        shared_hidden: bool = False,
        same_padding: bool = False,
        initialization: Initialization = "deepmind",
        rescale_features: bool = False,
    ) -> None:
        super().__init__(blueprint, Layout(convolutions, same_padding, initialization), rescale_features)
        streams: Literal["shared", "separate"] = "shared" if shared_hidden else "separate"
        self.add_head(blueprint, blueprint.outputs_per_action, hidden_units, streams, initialization=initialization)
        self._gradient_scale = gradient_scale
        if not list(self.torso.parameters()):
            self.unread = {*self.unread, "gradient_scale"}

    def decode(self, features: Tensor) -> Tensor:
        if features.requires_grad and self._gradient_scale != 1:
            features = features.view_as(features)  # an auxiliary objective's gradient is not scaled
            features.register_hook(lambda gradient: gradient * self._gradient_scale)
        return super().decode(features)


class Implicit(TorsoAndHead):
    """IQN (Dabney et al. 2018b): quantiles at fractions drawn afresh for each pass."""

    gives_fractions = True

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        convolutions: Convolutions,
        hidden_units: Period,
        cosines: Period,
        policy_samples: Period,
        dueling: bool = False,
    ) -> None:
        super().__init__(blueprint, Layout(convolutions))
        self.noise = blueprint.noise
        self._loss_samples, self._policy_samples = blueprint.outputs_per_action, policy_samples
        self.embedding = blueprint.dense(cosines, math.prod(self.torso.shape))
        self.add_head(blueprint, 1, hidden_units, "separate" if dueling else "single", initialization="deepmind")
        self.frequencies: Tensor
        self.register_buffer("frequencies", math.pi * torch.arange(cosines), persistent=False)

    def _quantiles(self, features: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The quantiles [B, actions, count], and their fractions [B, count]."""
        fractions = self.noise.uniform(len(features) * count).view(-1, count)
        embedded = self.embedding(cosine(fractions.unsqueeze(2) * self.frequencies)).relu()  # [B, count, F]
        # A product of two ReLUs is as good as one for `after_relu`: where it is zero, neither needs a gradient.
        quantiles = super().decode((features.unsqueeze(1) * embedded).flatten(0, 1))
        return quantiles.view(len(features), count, -1).transpose(1, 2), fractions

    def decode(self, features: Tensor) -> Tensor:
        return self._quantiles(features, self._policy_samples)[0]

    def learning_pass(self, observations: Tensor) -> Prediction:
        features = self.encode(observations)
        quantiles, fractions = self._quantiles(features, self._loss_samples)
        return Prediction(quantiles, lambda: self.decode(features), features, fractions)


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
