"""What torch would hand to MKL, which rounds differently on Intel and AMD, built from products and sums instead."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from harness.agent.capture.tape import run_noted
from harness.agent.operations import Operation
from harness.kernels import series

_FIRST_ITERATIONS = 15  # as torch's


@dataclass(frozen=True)
class _Series(Operation):
    in_torch: Callable[[Tensor], Tensor]
    summed: Callable[[np.ndarray, np.ndarray], None]

    def plain(self, *operands: Tensor) -> Tensor:
        return self.in_torch(*operands)

    def fits_kernels(self, *operands: Tensor) -> bool:
        return operands[0].dtype == torch.float32 and not operands[0].requires_grad

    def forward(self, *operands: Tensor) -> tuple[Tensor, None]:
        tensors = torch.empty_like(operands[0]), *operands
        run_noted(partial(self.summed, *(each.numpy().ravel() for each in tensors)), tensors)
        return tensors[0], None


cosine = _Series(torch.cos, series.cosine)
normal_cdf = _Series(torch.special.ndtr, series.normal_cdf)


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Along the last axis."""
    return (left * right).sum(dim=-1)


def unit(vectors: Tensor) -> Tensor:
    """Scaled to a length of 1 along the last axis. Zeros stay zeros."""
    return vectors * dot(vectors, vectors).clamp(min=1e-24).rsqrt().unsqueeze(-1)


def orthonormalized(matrix: Tensor) -> Tensor:
    """Its columns, or its rows if they are fewer, by Gram-Schmidt: the Q of a QR whose R has a positive diagonal."""
    is_tall = len(matrix) >= matrix.shape[1]
    vectors = (matrix.T if is_tall else matrix).to(torch.float64, copy=True, memory_format=torch.contiguous_format)
    for index, vector in enumerate(vectors):
        vector.copy_(unit(vector))
        later = vectors[index + 1 :]
        later.addcmul_(dot(later, vector).unsqueeze(1), vector, value=-1)
    return (vectors.T if is_tall else vectors).to(matrix.dtype).contiguous()


class SpectralNorm(nn.Module):
    """Divides weights [..., outputs] by their largest singular value (Miyato et al. 2018).

    Each pass in training refines the estimate of its two singular vectors by one power iteration.
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        matrix = weight.detach().flatten(0, -2)
        self._u: Tensor
        self._v: Tensor
        for name, size in ("_u", matrix.shape[1]), ("_v", len(matrix)):
            self.register_buffer(name, unit(matrix.new_empty(size).normal_()))
        for _ in range(_FIRST_ITERATIONS):
            self._iterate(matrix)

    def _iterate(self, matrix: Tensor) -> None:
        self._u.copy_(unit(dot(matrix.T, self._v)))
        self._v.copy_(unit(dot(matrix, self._u)))

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(0, -2)
        if self.training:
            self._iterate(matrix.detach())
        # Copies, since a second pass may change the buffers before this one is differentiated.
        return weight / dot(dot(matrix, self._u.clone()), self._v.clone())
