"""Lets autograd use the CPU kernels that skip zeros."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.agent.capture.tape import call_kernel, kernel_array
from harness.kernels import convolution, dense
from harness.kernels.simd import NARROW, WIDE
from harness.kernels.sparse import FEWEST_FOR_A_REFERENCE

_FEWEST_DENSE_WEIGHTS = 100_000  # below this, torch's dense product is quicker
_ROWS_AT_ONCE = 192  # more would not fit the cache
_WEIGHT_TYPES = torch.float32, torch.bfloat16


def _applies(inputs: Tensor, weight: Tensor) -> bool:
    return inputs.is_cpu and inputs.dtype in (torch.float32, torch.uint8) and weight.dtype in _WEIGHT_TYPES


def fits_convolution(images: Tensor, weight: Tensor) -> bool:
    _, kernel, inputs, outputs = weight.shape
    has_whole_strips = outputs % NARROW == 0 and (kernel * inputs % NARROW == 0 or not images.requires_grad)
    return has_whole_strips and weight.dtype == torch.float32 and _applies(images, weight)


def _is_acting(inputs: Tensor) -> bool:
    return inputs.shape[0] < FEWEST_FOR_A_REFERENCE and not torch.is_grad_enabled()


def fits_dense(inputs: Tensor, weight: Tensor, after_relu: bool) -> bool:
    if inputs.dim() != 2 or inputs.dtype != torch.float32 or not _applies(inputs, weight):
        return False
    is_worthwhile = weight.numel() >= _FEWEST_DENSE_WEIGHTS and weight.shape[1] % WIDE == 0
    return _is_acting(inputs) or (after_relu and is_worthwhile)


def _convolve(images: Tensor, weight: Tensor, bias: Tensor, stride: int, scale: float) -> tuple[Tensor, Any]:
    batch, height, width, _ = images.shape
    kernel, _, _, outputs = weight.shape
    out = torch.empty(batch, (height - kernel) // stride + 1, (width - kernel) // stride + 1, outputs)
    arrays = kernel_array(images), kernel_array(weight), kernel_array(bias)
    lists = convolution.room_for_lists(arrays[0], kernel, stride)
    call_kernel(convolution.forward, out.numpy(), *lists, *arrays, stride, scale)
    return out, lists


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor, stride: int, scale: float) -> Tensor:
        out, context.lists = _convolve(images, weight, bias, stride, scale)
        context.shape, context.stride = images.shape, stride
        context.save_for_backward(weight, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        (weight, out), shape, stride = context.saved_tensors, context.shape, context.stride
        gradient, weight_gradient = torch.empty(len(out) + 1, *out.shape[1:]), torch.zeros(weight.shape)
        call_kernel(convolution.through_relu, gradient.numpy(), kernel_array(incoming), kernel_array(out))
        call_kernel(
            convolution.weight_gradient, weight_gradient.numpy(), gradient.numpy(), context.lists, shape[2], stride
        )
        input_gradient = None
        if context.needs_input_grad[0]:
            input_gradient = torch.empty(shape)
            call_kernel(
                convolution.input_gradient, input_gradient.numpy(), gradient.numpy(), kernel_array(weight), stride
            )
        return input_gradient, weight_gradient, gradient[-1].sum((0, 1)), None, None


def rectified_convolution(images: Tensor, weight: Tensor, bias: Tensor, stride: int, scale: float) -> Tensor:
    if torch.is_grad_enabled():
        return _Convolution.apply(images, weight, bias, stride, scale)
    return _convolve(images, weight, bias, stride, scale)[0]


def _weights(mean: Tensor, *spread: Tensor) -> tuple[np.ndarray, ...]:
    array, no_noise = kernel_array(mean), np.empty(0, np.float32)
    return array, *(map(kernel_array, spread) if spread else (array[:0], no_noise, no_noise))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        context.save_for_backward(inputs, *weights)
        out = torch.empty(inputs.shape[0], weights[0].shape[1])
        call_kernel(dense.forward_batch, out.numpy(), kernel_array(inputs), *_weights(*weights))
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        inputs, *weights = context.saved_tensors
        arrays = _weights(*weights)
        gradients = [torch.zeros(inputs.shape), *(weights[0].new_empty(array.shape) for array in arrays[:2])]
        call_kernel(
            dense.backward, *map(kernel_array, gradients), kernel_array(incoming), kernel_array(inputs), *arrays
        )
        return (*gradients, None, None) if len(weights) > 1 else tuple(gradients[:2])


def affine(inputs: Tensor, bias: Tensor, *weights: Tensor) -> Tensor:
    """inputs @ mean + bias, or with weights (mean, sigma, a, b), inputs @ (mean + sigma * outer(a, b)) + bias.

    An input that is zero gets no gradient, so one that needs a gradient must come straight from a ReLU.
    """
    if inputs.shape[0] > _ROWS_AT_ONCE:
        return torch.cat([_Product.apply(rows, *weights) for rows in inputs.split(_ROWS_AT_ONCE)]) + bias
    if not _is_acting(inputs):
        return _Product.apply(inputs, *weights) + bias
    out = torch.empty(inputs.shape[0], weights[0].shape[1])
    call_kernel(dense.forward_each, out.numpy(), kernel_array(inputs), kernel_array(bias.float()), *_weights(*weights))
    return out
