"""What the layers compute, each in plain torch and on the CPU kernels, and the choice between the two."""

# mypy: disable-error-code="override"

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from harness.agent.capture.tape import run_kernel
from harness.kernels import dense, dense_gradients, differences, matrix, normalization, perturbations, winograd
from harness.kernels.compiler import Kernel
from harness.kernels.geometry import Geometry
from harness.kernels.language import LANES

_WEIGHTS_ONLY = ContextVar("weights_only", default=False)

Gradients = tuple[Tensor | None, ...]


@contextmanager
def only_weight_gradients() -> Iterator[None]:
    """Around a backward pass whose gradients for activations nobody sees. It skips those that a ReLU will discard."""
    token = _WEIGHTS_ONLY.set(True)
    try:
        yield
    finally:
        _WEIGHTS_ONLY.reset(token)


def _empty(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu")


def _total(parts: Tensor) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    out = _empty(*parts.shape[1:])
    run_kernel(matrix.add_rows, len(parts), 0, out, parts, out.numel())
    return out


class Operation:
    """Its first operand is the layer's input, and the rest are weights."""

    def plain(self, *operands: Any) -> Tensor:
        raise NotImplementedError

    def forward(self, *operands: Any) -> tuple[Tensor, Tensor | None]:
        """On the kernels: the result, and whatever else `backward` needs."""
        raise NotImplementedError

    def backward(self, gradient: Tensor, kept: Any, wants_input: bool, *operands: Any) -> Gradients:
        raise NotImplementedError

    def fits_kernels(self, *operands: Any) -> bool:
        raise NotImplementedError

    def runs_on(self, tensor: Tensor) -> bool:
        return tensor.is_cpu

    def readable(self, tensor: Tensor) -> Tensor:
        """By a kernel."""
        return tensor.contiguous()

    def __call__(self, *operands: Tensor, use_kernels: bool = True) -> Tensor:
        if not (use_kernels and _can_leave_torch(self, operands) and self.fits_kernels(*operands)):
            return self.plain(*operands)
        operands = tuple(map(self.readable, operands))
        if torch.is_grad_enabled() and any(operand.requires_grad for operand in operands):
            return _OnKernels.apply(self, *operands)
        return self.forward(*operands)[0]


def _can_leave_torch(operation: Operation, operands: Sequence[Tensor]) -> bool:
    """Not while torch traces or transforms the network, since it cannot see into a kernel."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return False
    is_dual = torch.autograd.forward_ad._current_level >= 0
    return not is_dual and all(
        type(each) in (Tensor, torch.nn.Parameter) and operation.runs_on(each) and each.numel() for each in operands
    )


class _OnKernels(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operation: Operation, *operands: Tensor) -> Tensor:
        out, kept = operation.forward(*operands)
        context.operation = operation
        context.save_for_backward(kept, *operands)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Gradients:
        (kept, *operands), wanted = context.saved_tensors, context.needs_input_grad[1:]
        is_differentiated = torch.is_grad_enabled()  # the gradient is itself to be differentiated
        if (
            not is_differentiated
            and not torch._C._functorch.is_legacy_batchedtensor(gradient)
            and _can_leave_torch(context.operation, [gradient])
        ):
            return None, *context.operation.backward(context.operation.readable(gradient), kept, wanted[0], *operands)
        with torch.enable_grad():
            # Views, or a weight that an earlier layer shares would get that layer's gradient here as well.
            operands = [operand.view_as(operand) for operand in operands]
            leaves = [operand for operand, is_wanted in zip(operands, wanted, strict=True) if is_wanted]
            out = context.operation.plain(*operands)
        found = iter(torch.autograd.grad(out, leaves, gradient, create_graph=is_differentiated))
        return None, *(next(found) if is_wanted else None for is_wanted in wanted)


@dataclass(frozen=True)
class Convolve(Operation):
    """Of images [B, height, width, in], a weight [kernel, kernel, in, out] and a bias. Bytes are scaled to [0, 1]."""

    stride: int
    rows: tuple[int, int]  # of zeros, above and below
    columns: tuple[int, int]
    rectified: bool

    def plain(self, images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if images.dtype == torch.uint8:
            images = images.to(weight.dtype) / 255
        padding = self.rows[0], self.columns[0]
        if padding != (self.rows[1], self.columns[1]):
            images, padding = functional.pad(images, (0, 0, *self.columns, *self.rows)), (0, 0)
        maps = functional.conv2d(images.permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), bias, self.stride, padding)
        return (maps.relu() if self.rectified else maps).permute(0, 2, 3, 1)

    def _geometry(self, images: Tensor, weight: Tensor) -> Geometry:
        (_, height, width, _), (kernel, _, inputs, outputs) = images.shape, weight.shape
        out_height = (height + sum(self.rows) - kernel) // self.stride + 1
        out_width = (width + sum(self.columns) - kernel) // self.stride + 1
        sizes = height, width, inputs, out_height, out_width, outputs
        return Geometry(*sizes, kernel, self.stride, self.rows[0], self.columns[0], self.rectified)

    def _has_kernel(self, shape: Geometry) -> bool:
        return differences.suits(shape) or shape.taps <= winograd.MOST_TAPS

    def fits_kernels(self, images: Tensor, weight: Tensor, bias: Tensor) -> bool:
        if images.dim() != 4 or images.shape[3] != weight.shape[2] or images.dtype not in (torch.float32, torch.uint8):
            return False
        if weight.shape[0] != weight.shape[1] or bias.shape != weight.shape[3:]:
            return False
        shape = self._geometry(images, weight)
        has_output = min(shape.out_height, shape.out_width) > 0
        return has_output and self._has_kernel(shape) and weight.dtype == bias.dtype == torch.float32

    def _widened(self, images: Tensor, weight: Tensor) -> tuple[Any, Geometry, int, Tensor, Tensor]:
        """The kernels' module, the geometry, the work, and both tensors with channels that fill whole vectors."""
        is_screen = differences.suits(self._geometry(images, weight))
        more_inputs, more_outputs = 0 if is_screen else -weight.shape[2] % LANES, -weight.shape[3] % LANES
        if not is_screen and images.dtype == torch.uint8:
            images = images.float() / 255
        images, weight = _with_zeros(images, more_inputs), _with_zeros(weight, more_outputs, more_inputs)
        shape = self._geometry(images, weight)
        work = len(images) * shape.out_height * shape.out_width * weight.numel() // 2
        return differences if is_screen else winograd, shape, work, images, weight

    def forward(self, images: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor | None]:
        kernels, shape, work, images, weight = self._widened(images, weight)
        out, more = _empty(len(images), shape.out_height, shape.out_width, shape.outputs), shape.outputs - len(bias)
        run_kernel(kernels.forward, shape, work, out, images, weight, _with_zeros(bias, more), len(images))
        return out[..., :-more].clone() if more else out, out if self.rectified else None

    def backward(
        self, gradient: Tensor, out: Tensor | None, wants_input: bool, images: Tensor, weight: Tensor, bias: Tensor
    ) -> Gradients:
        kernels, shape, work, wide_images, wide_weight = self._widened(images, weight)
        incoming = _with_zeros(gradient, shape.outputs - len(bias)), out
        parts = differences.PARTS if kernels is differences else 1
        results = _empty(parts, *wide_weight.shape), _empty(parts, shape.outputs)
        run_kernel(kernels.weight_gradient, shape, work, *results, *incoming, wide_images, len(images))
        weight_gradient, bias_gradient = map(_total, results)
        input_gradient = None
        if wants_input and kernels is winograd:
            input_gradient = torch.empty_like(wide_images)
            run_kernel(winograd.input_gradient, shape, work, input_gradient, *incoming, wide_weight, len(images))
            input_gradient = input_gradient[..., : images.shape[3]]
        elif wants_input:  # of a screen, which training never asks for
            with torch.enable_grad():
                images = images.detach().requires_grad_()
                (input_gradient,) = torch.autograd.grad(self.plain(images, weight, bias), images, gradient)
        return input_gradient, weight_gradient[..., : weight.shape[2], : len(bias)], bias_gradient[: len(bias)]


def _with_zeros(tensor: Tensor, *counts: int) -> Tensor:
    """Lengthens the last axis by the first count, and so on."""
    return functional.pad(tensor, [side for count in counts for side in (0, count)]) if any(counts) else tensor


@dataclass(frozen=True)
class Affine(Operation):
    """inputs @ mean + bias, of (inputs, bias, mean). With (sigma, a, b) after them, mean + sigma * outer(a, b)."""

    after_relu: bool

    def plain(self, inputs: Tensor, bias: Tensor, weight: Tensor, *spread: Tensor) -> Tensor:
        if weight.dtype == torch.bfloat16 and (inputs.is_meta or not torch.is_autocast_enabled(inputs.device.type)):
            weight = weight.to(inputs.dtype)
        if spread:
            weight = torch.addcmul(weight, spread[0], torch.outer(*spread[1:]))
        return torch.addmm(bias, inputs, weight) if inputs.dim() == 2 else inputs @ weight + bias

    def fits_kernels(self, inputs: Tensor, bias: Tensor, mean: Tensor, *spread: Tensor) -> bool:
        return (
            inputs.shape[-1:] == mean.shape[:1]
            and bias.shape in (mean.shape[1:], (1,))
            and [each.shape for each in spread] in ([], [mean.shape, mean.shape[:1], mean.shape[1:]])
            and all(each.dtype == torch.float32 for each in (inputs, bias, *spread[1:]))
            and all(each.dtype in (torch.float32, torch.bfloat16) for each in (mean, *spread[:1]))
            and not any(noise.requires_grad for noise in spread[1:])
        )

    def forward(self, inputs: Tensor, bias: Tensor, mean: Tensor, *spread: Tensor) -> tuple[Tensor, None]:
        (rows, columns), batch = mean.shape, inputs.numel() // len(mean)
        out, shape = _empty(*inputs.shape[:-1], columns), dense.Product.of(batch, rows, columns)
        work = max(batch, 8) * mean.numel() // 2  # for a few samples, it is in reading the weights
        biases = bias if len(bias) == columns else bias.expand(columns).contiguous()
        kernel = dense.forward_few if batch <= dense.FEW_SAMPLES else dense.forward
        run_kernel(kernel, shape, work, out, inputs, biases, mean, *(spread or [None] * 3), batch)
        return out, None

    def backward(
        self, gradient: Tensor, _: None, wants_input: bool, inputs: Tensor, bias: Tensor, mean: Tensor, *spread: Tensor
    ) -> Gradients:
        (rows, columns), batch = mean.shape, inputs.numel() // len(mean)
        skips_zeros = not wants_input or (self.after_relu and _WEIGHTS_ONLY.get())
        shape = dense_gradients.Gradients.of(batch, rows, columns, skips_zeros)
        input_gradient, bias_gradient = torch.empty_like(inputs) if wants_input else None, _empty(columns)
        weight_gradients = torch.empty_like(mean), torch.empty_like(spread[0]) if spread else None
        results, weights = (input_gradient, bias_gradient, *weight_gradients), (mean, *(spread or [None] * 3))
        run_kernel(dense_gradients.backward, shape, batch * mean.numel(), *results, gradient, inputs, *weights, batch)
        return (input_gradient, bias_gradient.sum_to_size(bias.shape), *weight_gradients, None, None)[: 3 + len(spread)]


@dataclass(frozen=True)
class Normalize(Operation):
    """LayerNorm of (inputs, gain, bias), over the gain's axes."""

    epsilon: float
    rectified: bool

    def plain(self, inputs: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        normal = functional.layer_norm(inputs, gain.shape, gain, bias, self.epsilon)
        return normal.relu() if self.rectified else normal

    def fits_kernels(self, inputs: Tensor, gain: Tensor, bias: Tensor) -> bool:
        is_fp32 = inputs.dtype == gain.dtype == bias.dtype == torch.float32
        return is_fp32 and inputs.shape[-gain.dim() :] == gain.shape == bias.shape

    def _launch(self, kernel: Kernel, inputs: Tensor, gain: Tensor, bias: Tensor, *others: Tensor) -> None:
        shape, rows = normalization.Rows(gain.numel(), self.epsilon, self.rectified), inputs.numel() // gain.numel()
        run_kernel(kernel, shape, 20 * inputs.numel(), *others, inputs, gain, bias, rows)

    def forward(self, inputs: Tensor, gain: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        out, moments = torch.empty_like(inputs), _empty(math.prod(inputs.shape[: -gain.dim()]), 2)
        self._launch(normalization.forward, inputs, gain, bias, out, moments)
        return out, moments

    def backward(
        self, gradient: Tensor, moments: Tensor, _: bool, inputs: Tensor, gain: Tensor, bias: Tensor
    ) -> Gradients:
        input_gradient, parts = torch.empty_like(inputs), _empty(normalization.PARTS, 2, *gain.shape)
        self._launch(normalization.backward, inputs, gain, bias, input_gradient, parts, gradient, moments)
        return input_gradient, *_total(parts)


class SignedRoots(Operation):
    """Of noise, which needs no gradient. torch's own `sqrt` rounds differently on Intel and AMD."""

    def plain(self, values: Tensor) -> Tensor:
        return values.abs().sqrt().copysign(values)

    def fits_kernels(self, values: Tensor) -> bool:
        return values.dtype == torch.float32 and not values.requires_grad

    def forward(self, values: Tensor) -> tuple[Tensor, None]:
        out = torch.empty_like(values)
        run_kernel(perturbations.signed_roots, None, 0, out, values, values.numel())
        return out, None
