"""Lets autograd use the CPU kernels that skip zeros."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from harness.kernels import convolution, dense
from harness.kernels.simd import NARROW, WIDE

# Outside these sizes torch's dense product is as quick.
_FEWEST_DENSE_WEIGHTS, _MOST_DENSE_ROWS = 100_000, 256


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


def _multiply(inputs: Tensor, weight: Tensor) -> Tensor:
    out = torch.zeros(inputs.shape[0], weight.shape[1])
    dense.forward(out.numpy(), _array(inputs), _array(weight), numba.get_num_threads())
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _multiply(inputs, weight)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor, Tensor]:
        inputs, weight = context.saved_tensors
        input_gradient, weight_gradient = torch.zeros(inputs.shape), torch.empty(weight.shape)
        # Longer rows, or those of all samples would fall into the same few cache sets.
        padded = torch.empty(incoming.shape[0], incoming.shape[1] + 16)
        padded[:, :-16] = incoming
        dense.backward(input_gradient.numpy(), weight_gradient.numpy(), padded.numpy(), _array(inputs), _array(weight))
        return input_gradient, weight_gradient


def rectified_product(inputs: Tensor, weight: Tensor) -> Tensor:
    """inputs @ weight, for inputs that are zero only where a ReLU will discard their gradient."""
    return _Product.apply(inputs, weight) if torch.is_grad_enabled() else _multiply(inputs, weight)
