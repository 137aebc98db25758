"""A torso maps observations to features. Any torso fits under any head."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from harness.agent.algebra import SpectralNorm
from harness.agent.blueprint import Blueprint, Layout
from harness.agent.layers import Convolution, ConvolutionReLU, LayerNorm, LayerNormReLU, max_pool
from harness.agent.part import Part
from harness.errors import UserError
from harness.settings import Period, checked

# `layer_norm` is over each pixel's channels, as PQN's authors have it; `map_norm` over a whole map, as CleanRL has it.
Normalization = Literal["none", "layer_norm", "map_norm", "spectral_norm"]
_NORM_EPSILON = {"layer_norm": 1e-6, "map_norm": 1e-5}  # Flax's and torch's


class HiddenLayer(NamedTuple):
    """A layer of units, as the measure of dormant units and ReDo see it."""

    incoming: Any  # the layer whose last axis of weights makes the units
    activation: nn.Module  # its output is theirs
    outgoing: Sequence[Any] = ()  # the layers that read them


class Torso(nn.Module, Part):
    shape: tuple[int, ...]  # of one observation's features, channels last
    is_rectified = False  # whether they come straight from a ReLU
    follows: tuple[str, ...] = Layout._fields  # the fields of the layout that it reads

    def hidden_activation(self, units: int) -> nn.Module:
        """What follows the head's hidden layer."""
        return nn.ReLU()

    def layers_of_units(self, head: Sequence[nn.Module]) -> list[HiddenLayer]:
        """`head` holds the layers that read the features."""
        return []


class Stack(Torso):
    """The network's convolutions for an image; for a vector, all hidden layers but the last, which is the head's."""

    @checked
    def __init__(self, blueprint: Blueprint, layout: Layout, normalization: Normalization = "none") -> None:
        super().__init__()
        self.normalization, self.layers = normalization, nn.ModuleList()
        self._units: list[HiddenLayer] = []
        self.shape = blueprint.spaces.observation_shape
        if blueprint.spaces.is_image:
            self._add_convolutions(layout)
        else:
            self.follows = ("initialization",)
            self._add_dense_layers(blueprint, layout)
        self.is_rectified = len(self.layers) > 0 and not isinstance(self.layers[-1], _HadamaxBlock)

    def _add_dense_layers(self, blueprint: Blueprint, layout: Layout) -> None:
        for units in blueprint.vector_hidden_units[:-1]:
            layer = blueprint.dense(
                self.shape[0], units, after_relu=len(self.layers) > 0, initialization=layout.initialization
            )
            self.shape = (units,)
            self._add(layer, self._activation(self.shape))

    def _add_convolutions(self, layout: Layout) -> None:
        has_layer_norm = self.normalization in _NORM_EPSILON
        for outputs, kernel, stride in layout.convolutions:
            layer = (Convolution if has_layer_norm else ConvolutionReLU)(
                self.shape[2],
                outputs,
                kernel,
                stride,
                same_padding=layout.same_padding,
                initialization=layout.initialization,
            )
            self.shape = (*map(layer.output_size, self.shape[:2]), outputs)
            if min(self.shape) < 1:
                raise UserError(f"network.convolutions: the image is too small for a {kernel}x{kernel} kernel.")
            self._add(layer, self._activation(self.shape) if has_layer_norm else layer)

    def _add(self, layer: nn.Module, activation: nn.Module) -> None:
        self.layers.extend(dict.fromkeys([self._constrained(layer), activation]))
        self._units.append(HiddenLayer(layer, activation))

    def _constrained(self, layer: Any) -> Any:
        if self.normalization == "spectral_norm":
            register_parametrization(layer, "weight", SpectralNorm(layer.weight))
        return layer

    def _activation(self, shape: tuple[int, ...]) -> nn.Module:
        if self.normalization not in _NORM_EPSILON:
            return nn.ReLU()
        axes = shape if self.normalization == "map_norm" else shape[-1:]
        return LayerNormReLU(list(axes), _NORM_EPSILON[self.normalization])

    def hidden_activation(self, units: int) -> nn.Module:
        return self._activation((units,))

    def layers_of_units(self, head: Sequence[nn.Module]) -> list[HiddenLayer]:
        readers = [*([units.incoming] for units in self._units[1:]), head]
        return [
            units if units.outgoing else units._replace(outgoing=following)
            for units, following in zip(self._units, readers, strict=False)
        ]

    def forward(self, observations: Tensor) -> Tensor:
        for layer in self.layers:
            observations = layer(observations)
        return observations


def _pooled(shape: tuple[int, ...], stride: int, channels: int) -> tuple[int, ...]:
    return (*(-(-size // stride) for size in shape[:2]), channels)


class _MaxPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return max_pool(maps, 3, 2)


class _Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class Impala(Stack):
    """Espeholt et al. 2018. As in Beyond the Rainbow, spectral norm is on the residual blocks alone."""

    follows = ("initialization",)

    @checked
    def __init__(
        self,
        blueprint: Blueprint,
        layout: Layout,
        channels: list[Period],
        final_pool: bool = False,
        normalization: Normalization = "none",
    ) -> None:
        self._channels, self._final_pool = channels, final_pool
        self.unread = () if blueprint.spaces.is_image else ("channels", "final_pool")
        super().__init__(blueprint, layout, normalization)

    def _add_convolutions(self, layout: Layout) -> None:
        def convolution(inputs: int, outputs: int) -> Convolution:
            return Convolution(inputs, outputs, 3, 1, same_padding=True, initialization=layout.initialization)

        for inputs, width in itertools.pairwise([self.shape[2], *self._channels]):
            self.layers.extend([convolution(inputs, width), _MaxPool()])
            self.shape = _pooled(self.shape, 2, width)
            for _ in range(2):
                first, second = (self._constrained(convolution(width, width)) for _ in range(2))
                between = nn.ReLU()
                self.layers.append(_Residual(self._activation(self.shape), first, between, second))
                self._units.append(HiddenLayer(first, between, [second]))
        self.layers.append(self._activation(self.shape))
        if self._final_pool:  # on Atari's 11x11 maps, the same as an adaptive pool to 6x6
            self.layers.append(_MaxPool())
            self.shape = _pooled(self.shape, 2, self.shape[2])


def _normalized_gelu(units: int) -> list[nn.Module]:
    return [LayerNorm(units, _NORM_EPSILON["layer_norm"]), nn.GELU("tanh")]


class _HadamaxBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, window: int, stride: int) -> None:
        super().__init__()
        self.window, self.stride = window, stride
        self.left, self.right = (
            nn.Sequential(
                Convolution(inputs, outputs, kernel, 1, same_padding=True, initialization="xavier_normal"),
                *_normalized_gelu(outputs),
            )
            for _ in range(2)
        )

    def forward(self, images: Tensor) -> Tensor:
        return max_pool(self.left(images) * self.right(images), self.window, self.stride)


class Hadamax(Stack):
    """Kooi et al. 2025: each block max-pools the product of two convolutions."""

    follows = ()

    @checked
    def __init__(
        self, blueprint: Blueprint, layout: Layout, blocks: list[tuple[Period, Period, Period, Period]]
    ) -> None:
        self._blocks = blocks
        self.unread = () if blueprint.spaces.is_image else ("blocks",)
        super().__init__(blueprint, layout, "layer_norm")

    def _add_convolutions(self, layout: Layout) -> None:
        for outputs, kernel, window, stride in self._blocks:
            self.layers.append(_HadamaxBlock(self.shape[2], outputs, kernel, window, stride))
            self.shape = _pooled(self.shape, stride, outputs)

    def hidden_activation(self, units: int) -> nn.Module:
        return nn.Sequential(*_normalized_gelu(units))
