"""The layers that networks are built from. Each takes this project's kernels where it can, and else torch's."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.agent.algebra import orthonormalized
from harness.agent.gpu_operations import AffineOnGpu, ConvolveOnGpu, NormalizeOnGpu
from harness.agent.noise import Noise
from harness.agent.operations import Affine, Convolve, Normalize

Initialization = Literal[
    "deepmind", "xavier", "xavier_unless_noisy", "variance_scaling", "he", "lecun", "xavier_normal", "orthogonal"
]
_TRUNCATED_DEVIATION = 0.8796256610342398  # of a standard normal cut at +-2


def initial(shape: tuple[int, ...], initialization: Initialization) -> tuple[nn.Parameter, nn.Parameter]:
    """Weights of `shape`, whose last axis is the outputs, and their biases."""
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
    weight, bias_bound = torch.empty(shape), 0.0
    if initialization == "deepmind":
        bias_bound = fan_in**-0.5
        weight.uniform_(-bias_bound, bias_bound)
    elif initialization == "orthogonal":  # CleanRL
        weight = (math.sqrt(2) * orthonormalized(weight.normal_().view(fan_in, -1))).view(shape)
    elif initialization in ("he", "lecun", "xavier_normal"):  # Flax's, which are all truncated
        variance = {"he": 2 / fan_in, "lecun": 1 / fan_in, "xavier_normal": 2 / (fan_in + fan_out)}[initialization]
        nn.init.trunc_normal_(weight).mul_(math.sqrt(variance) / _TRUNCATED_DEVIATION)
    else:  # Dopamine's: variance scaling for its distributional agents, Xavier for the rest
        bound = math.sqrt(math.sqrt(3) / fan_in if initialization == "variance_scaling" else 6 / (fan_in + fan_out))
        weight.uniform_(-bound, bound)
    return nn.Parameter(weight), nn.Parameter(torch.empty(shape[-1]).uniform_(-bias_bound, bias_bound))


def _same_padding(size: int, window: int, stride: int) -> tuple[int, int]:
    """What to add before and after, for ceil(size / stride) windows."""
    total = max(0, (size - 1) // stride * stride + window - size)
    return total // 2, total - total // 2


def max_pool(maps: Tensor, window: int, stride: int) -> Tensor:
    """On maps [B, height, width, channels], giving ceil(size / stride) along each side."""
    rows, columns = (_same_padding(size, window, stride) for size in maps.shape[1:3])
    padded = functional.pad(maps, (0, 0, *columns, *rows), value=-math.inf)
    return functional.max_pool2d(padded.permute(0, 3, 1, 2), window, stride).permute(0, 2, 3, 1)


class Layer(nn.Module):
    uses_kernels = True


def use_plain_torch(network: nn.Module) -> nn.Module:
    """Makes the network's layers call nothing but torch's own operations from now on, and returns it."""
    for module in network.modules():
        if isinstance(module, Layer):
            module.uses_kernels = False
    return network


class Convolution(Layer):
    """On images [B, height, width, channels]. Those in uint8 are scaled to [0, 1] here, and nowhere earlier."""

    is_rectified = False

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int,
        *,
        same_padding: bool = False,
        initialization: Initialization = "deepmind",
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.same_padding = kernel, stride, same_padding
        self.weight, self.bias = initial((kernel, kernel, inputs, outputs), initialization)

    def output_size(self, size: int) -> int:
        return -(-size // self.stride) if self.same_padding else (size - self.kernel) // self.stride + 1

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = (
            _same_padding(size, self.kernel, self.stride) if self.same_padding else (0, 0) for size in images.shape[1:3]
        )
        convolve = (Convolve if images.is_cpu else ConvolveOnGpu)(self.stride, rows, columns, self.is_rectified)
        return convolve(images, self.weight, self.bias, use_kernels=self.uses_kernels)


class ConvolutionReLU(Convolution):
    is_rectified = True


class LayerNorm(nn.LayerNorm, Layer):
    """Over the last axes, which `normalized_shape` gives: a layer's units, a pixel's channels, or a whole map."""

    is_rectified = False

    def forward(self, inputs: Tensor) -> Tensor:
        has_weights = self.weight is not None and self.bias is not None
        if not has_weights:
            return super().forward(inputs).relu() if self.is_rectified else super().forward(inputs)
        normalize = (Normalize if inputs.is_cpu else NormalizeOnGpu)(self.eps, self.is_rectified)
        return normalize(inputs, self.weight, self.bias, use_kernels=self.uses_kernels)


class LayerNormReLU(LayerNorm):
    is_rectified = True


class Dense(Layer):
    """`after_relu` promises that the inputs come straight from a ReLU, so that an update can skip their zeros."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        after_relu: bool = False,
        shared_bias: bool = False,
        initialization: Initialization = "deepmind",
    ) -> None:
        super().__init__()
        self.after_relu = after_relu
        self.weight, bias = initial((inputs, outputs), initialization)
        self.bias = nn.Parameter(bias.data[:1].clone()) if shared_bias else bias

    def _affine(self, inputs: Tensor, *weights: Tensor) -> Tensor:
        affine = (Affine if inputs.is_cpu else AffineOnGpu)(self.after_relu)
        return affine(inputs, *weights, use_kernels=self.uses_kernels)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._affine(inputs, self.bias, self.weight)


class NoisyDense(Dense):
    """Factorised Gaussian noise (Fortunato et al. 2018), drawn afresh for each pass and shared by its batch."""

    def __init__(self, inputs: int, outputs: int, noise: Noise, noise_scale: float, **options: Any) -> None:
        if options.get("initialization") == "xavier_unless_noisy":  # as in Dopamine's full Rainbow
            options["initialization"] = "deepmind"
        super().__init__(inputs, outputs, **options)
        self.noise = noise
        self.weight_sigma = nn.Parameter(torch.full_like(self.weight, noise_scale / math.sqrt(inputs)))
        self.bias_sigma = nn.Parameter(torch.full((outputs,), noise_scale / math.sqrt(inputs)))

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.noise.in_layers:
            return super().forward(inputs)
        weight, sigma = self.weight, self.weight_sigma
        input_noise, output_noise = self.noise.signed_roots(sum(weight.shape)).split_with_sizes(weight.shape)
        bias = torch.addcmul(self.bias, self.bias_sigma, output_noise)
        return self._affine(inputs, bias, weight, sigma, input_noise, output_noise)
