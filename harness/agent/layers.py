"""The layers that networks are built from. Each takes the sparse kernels on a CPU, and torch's own elsewhere."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.agent import sparse_ops
from harness.agent.noise import Noise

Initialization = Literal["deepmind", "xavier", "variance_scaling"]


def _initial(shape: tuple[int, ...], initialization: Initialization) -> tuple[nn.Parameter, nn.Parameter]:
    """Uniform weights of `shape`, whose last axis is the outputs, and their biases."""
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
    weight_bound, bias_bound = {
        "deepmind": (fan_in**-0.5, fan_in**-0.5),
        "xavier": (math.sqrt(6 / (fan_in + fan_out)), 0.0),  # Dopamine's DQN
        "variance_scaling": (math.sqrt(math.sqrt(3) / fan_in), 0.0),  # Dopamine's distributional agents
    }[initialization]
    weight = torch.empty(shape).uniform_(-weight_bound, weight_bound)
    return nn.Parameter(weight), nn.Parameter(torch.empty(shape[-1]).uniform_(-bias_bound, bias_bound))


class ConvolutionReLU(nn.Module):
    """On images [B, height, width, channels]. Those in uint8 are scaled to [0, 1] here, and nowhere earlier."""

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
        self.weight, self.bias = _initial((kernel, kernel, inputs, outputs), initialization)

    def _padding(self, size: int) -> tuple[int, int]:
        total = max(0, (size - 1) // self.stride * self.stride + self.kernel - size) if self.same_padding else 0
        return total // 2, total - total // 2

    def output_size(self, size: int) -> int:
        return (size + sum(self._padding(size)) - self.kernel) // self.stride + 1

    def forward(self, images: Tensor) -> Tensor:
        if self.same_padding:
            images = functional.pad(images, (0, 0, *self._padding(images.shape[2]), *self._padding(images.shape[1])))
        weight, is_bytes = self.weight, images.dtype == torch.uint8
        if sparse_ops.fits_convolution(images, weight):
            return sparse_ops.rectified_convolution(
                images, weight, self.bias, self.stride, 1 / 255 if is_bytes else 1.0
            )
        if is_bytes:
            images = images.to(weight.dtype) / 255
        maps = functional.conv2d(images.permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), self.bias, self.stride)
        return maps.relu().permute(0, 2, 3, 1)


def _affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, inputs, weight) if inputs.dim() == 2 else inputs @ weight + bias


class Dense(nn.Module):
    """`after_relu` promises that the inputs come straight from a ReLU, which lets the product skip their zeros."""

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
        self.weight, bias = _initial((inputs, outputs), initialization)
        self.bias = nn.Parameter(bias.data[:1].clone()) if shared_bias else bias

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight
        if sparse_ops.fits_dense(inputs, weight, self.after_relu):
            return sparse_ops.affine(inputs, self.bias, weight)
        return _affine(inputs, weight, self.bias)


class NoisyDense(Dense):
    """Factorised Gaussian noise (Fortunato et al. 2018), drawn afresh for each pass and shared by its batch."""

    def __init__(self, inputs: int, outputs: int, noise: Noise, noise_scale: float, **options: Any) -> None:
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
        if sparse_ops.fits_dense(inputs, weight, self.after_relu):
            return sparse_ops.affine(inputs, bias, weight, sigma, input_noise, output_noise)
        return _affine(inputs, torch.addcmul(weight, sigma, torch.outer(input_noise, output_noise)), bias)
