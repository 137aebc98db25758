"""Lets autograd use the CPU kernels that skip zeros."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.kernels import convolution, dense
from harness.kernels.simd import NARROW, WIDE

# Outside these sizes torch's dense product is as quick.
_FEWEST_DENSE_WEIGHTS, _MOST_DENSE_ROWS = 100_000, 256
_NO_SPREAD = np.empty((0, 0), np.float32), np.empty(0, np.float32), np.empty(0, np.float32)


def _applies(inputs: Tensor, weight: Tensor) -> bool:
    return (
        inputs.is_cpu
        and weight.dtype == torch.float32
        and inputs.dtype in (torch.float32, torch.uint8)
        and not torch.is_autocast_enabled("cpu")
    )


def fits_convolution(images: Tensor, weight: Tensor) -> bool:
    _, kernel, inputs, outputs = weight.shape
    has_whole_strips = outputs % NARROW == 0 and (kernel * inputs % NARROW == 0 or not images.requires_grad)
    return has_whole_strips and _applies(images, weight)


def fits_product(inputs: Tensor, weight: Tensor) -> bool:
    is_worthwhile = weight.numel() >= _FEWEST_DENSE_WEIGHTS and inputs.dim() == 2 and len(inputs) <= _MOST_DENSE_ROWS
    return is_worthwhile and weight.shape[1] % WIDE == 0 and _applies(inputs, weight)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor, stride: int, scale: float) -> Tensor:
        out, context.lists = convolution.forward(_array(images), _array(weight), _array(bias), stride, scale)
        context.shape, context.stride = images.shape, stride
        result = torch.from_numpy(out)
        context.save_for_backward(weight, result)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        weight, out = context.saved_tensors
        gradient = convolution.through_relu(_array(incoming), _array(out))
        weight_gradient, input_gradient = torch.zeros_like(weight), None
        convolution.weight_gradient(weight_gradient.numpy(), gradient, context.lists, context.shape[2], context.stride)
        if context.needs_input_grad[0]:
            input_gradient = torch.empty(context.shape)
            convolution.input_gradient(input_gradient.numpy(), gradient, _array(weight), context.stride)
        return input_gradient, weight_gradient, torch.from_numpy(gradient[-1]).sum((0, 1)), None, None


def rectified_convolution(images: Tensor, weight: Tensor, bias: Tensor, stride: int, scale: float) -> Tensor:
    if torch.is_grad_enabled():
        return _Convolution.apply(images, weight, bias, stride, scale)
    return torch.from_numpy(convolution.forward(_array(images), _array(weight), _array(bias), stride, scale)[0])


def _weights(mean: Tensor, *spread: Tensor) -> Any:
    return _array(mean), *(map(_array, spread) if spread else _NO_SPREAD)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        context.save_for_backward(inputs, *weights)
        return torch.from_numpy(dense.forward(_array(inputs), _weights(*weights)))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        inputs, *weights = context.saved_tensors
        arrays = _weights(*weights)
        gradients = [torch.zeros(inputs.shape), torch.empty(arrays[0].shape), torch.empty(arrays[1].shape)]
        dense.backward(*(gradient.numpy() for gradient in gradients), _array(incoming), _array(inputs), *arrays)
        return (*gradients, None, None) if len(weights) > 1 else tuple(gradients[:2])


def rectified_product(inputs: Tensor, *weights: Tensor) -> Tensor:
    """inputs @ mean, or inputs @ (mean + sigma * outer(a, b)), for inputs that come straight from a ReLU."""
    if torch.is_grad_enabled():
        return _Product.apply(inputs, *weights)
    return torch.from_numpy(dense.forward(_array(inputs), _weights(*weights)))
