"""The product of rectified inputs [B, in] and weights [in, out], reading only the rows whose input is not zero."""

import numpy as np
from numba import njit, prange

from harness.kernels.simd import WIDE, gather
from harness.kernels.sparse import empty_lists, list_differences

_BLOCK = 64  # rows of weights that stay in the second-level cache while the whole batch uses them


@njit(cache=True)
def _list_nonzeros(inputs: np.ndarray, row_length: int, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, values, starts = empty_lists(len(inputs), inputs.shape[1], group)
    zeros = np.zeros(inputs.shape[1], np.float32)
    for n in range(len(inputs)):
        list_differences(inputs[n], zeros, 1.0, row_length, group, offsets[n], values[n], starts[n])
    return offsets, values, starts


@njit(cache=True)
def _forward_columns(
    out: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    low: int,
    high: int,
) -> None:
    for block in range(starts.shape[1] - 1):
        for n in range(len(out)):
            start, stop = n * len(weight) + starts[n, block], n * len(weight) + starts[n, block + 1]
            for column in range(low, high, WIDE):
                gather(out, n * out.shape[1] + column, weight, column, offsets, values, start, stop, WIDE)


@njit(cache=True, parallel=True)
def forward(out: np.ndarray, inputs: np.ndarray, weight: np.ndarray, threads: int) -> None:
    """Adds inputs @ weight to `out`."""
    offsets, values, starts = _list_nonzeros(inputs, weight.shape[1], _BLOCK)
    strips = weight.shape[1] // WIDE
    for part in prange(threads):
        low, high = strips * np.int64(part) // threads, strips * (np.int64(part) + 1) // threads
        _forward_columns(out, weight, offsets, values, starts, low * WIDE, high * WIDE)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _backward_rows(
    input_gradient: np.ndarray,
    weight_gradient: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    weight: np.ndarray,
    low: int,
    high: int,
) -> None:
    batch, outputs = len(inputs), weight.shape[1]
    samples, offsets, values = np.empty(batch, np.uint32), np.empty(batch, np.int32), np.empty(batch, np.float32)
    for row in range(low, high):
        count = 0
        for n in range(batch):
            samples[count], offsets[count], values[count] = n, n * gradient.shape[1], inputs[n, row]
            count += inputs[n, row] != 0
        for column in range(outputs):
            weight_gradient[row, column] = 0
        if count == 0:
            continue
        for column in range(0, outputs, WIDE):
            gather(weight_gradient, row * outputs + column, gradient, column, offsets, values, 0, count, WIDE)
        for entry in range(count):
            sample, total = samples[entry], np.float32(0)
            for column in range(outputs):
                total += weight[np.uint64(row), column] * gradient[sample, column]
            input_gradient[sample, row] = total


@njit(cache=True, parallel=True)
def backward(
    input_gradient: np.ndarray,
    weight_gradient: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Fills `weight_gradient`, and `input_gradient` where the input is not zero: the ReLU discards the rest."""
    rows = len(weight)
    for block in prange((rows + _BLOCK - 1) // _BLOCK):
        low = np.int64(block) * _BLOCK
        _backward_rows(input_gradient, weight_gradient, gradient, inputs, weight, low, min(low + _BLOCK, rows))
