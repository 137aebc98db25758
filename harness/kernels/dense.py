"""The product of rectified inputs [B, in] and weights [in, out], reading only the rows whose input is not zero.

The weights are given as (mean, sigma, a, b), which stands for mean + sigma * outer(a, b); for plain weights the last
three are empty. Each row is built when it is needed, and the whole matrix never is. Mean and sigma may be in bf16.

Each kernel first regroups its dense side by strips of WIDE columns. A strip then fits the first-level cache, where
the same columns left in their long rows would all fall into a few of its sets.
"""

import numpy as np
from numba import njit, prange

from harness.kernels.bf16 import narrow, widen
from harness.kernels.simd import LANES, WIDE, copy_strip, dots, gather, inner_loop, prefetch, scratch
from harness.kernels.sparse import choose_reference, empty_lists, list_differences

_FORWARD_ROWS, _BACKWARD_ROWS = 128, 16
_AHEAD = 256  # columns of the next block that are asked for with each sum
_PARTS = 4  # fixed, so that the order of the sums does not depend on the threads


Weights = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@inner_loop
def _add_row(target: np.ndarray, slot: int, weights: Weights, row: int, factor: float, keep: bool) -> None:
    """target[slot] = factor * that row of the weights, on top of what it holds if `keep`."""
    mean, sigma, a, b = weights
    to, at = np.uint64(slot), np.uint64(row)
    if len(sigma):
        scale = a[at]
        for column in range(mean.shape[1]):
            value = factor * (widen(mean[at, column]) + widen(sigma[at, column]) * (scale * b[column]))
            target[to, column] = target[to, column] + value if keep else value
    else:
        for column in range(mean.shape[1]):
            value = factor * widen(mean[at, column])
            target[to, column] = target[to, column] + value if keep else value


@inner_loop
def _fetch_ahead(mean: np.ndarray, sigma: np.ndarray, start: int, count: int) -> None:
    """Starts loading elements that are needed later, so that the memory works while the sums do."""
    prefetch(mean, start, start + count)
    if len(sigma):
        prefetch(sigma, start, start + count)


@njit(cache=True, fastmath={"contract"})
def _add_blocks(
    out: np.ndarray,
    weights: Weights,
    is_used: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    part: int,
) -> None:
    rows, outputs = weights[0].shape
    blocks = starts.shape[1] - 1
    strips, line = scratch(_FORWARD_ROWS * outputs).reshape(-1, _FORWARD_ROWS, WIDE), scratch(outputs).reshape(1, -1)
    for block in range(blocks * part // _PARTS, blocks * (part + 1) // _PARTS):
        low = block * _FORWARD_ROWS
        for row in range(low, min(low + _FORWARD_ROWS, rows)):
            if is_used[row]:
                _add_row(line, 0, weights, row, np.float32(1), False)
                for strip in range(len(strips)):
                    copy_strip(line, strip * WIDE, strips, (strip * _FORWARD_ROWS + row - low) * WIDE)
        ahead, column, end = low + _FORWARD_ROWS, 0, min(low + 2 * _FORWARD_ROWS, rows)
        for strip in range(len(strips)):
            base = (strip * _FORWARD_ROWS - low) * WIDE
            for n in range(len(starts)):
                while ahead < end and not is_used[ahead]:
                    ahead += 1
                if ahead < end:
                    _fetch_ahead(weights[0], weights[1], ahead * outputs + column, _AHEAD)
                    column += _AHEAD
                    if column >= outputs:
                        ahead, column = ahead + 1, 0
                start, stop = n * rows + starts[n, block], n * rows + starts[n, block + 1]
                gather(out, (strip * len(starts) + n) * WIDE, strips, base, offsets, values, start, stop, WIDE)


@njit(cache=True)
def _list_batch(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """As for a convolution, what the batch has in common is multiplied once, as one more sample."""
    batch, rows = inputs.shape
    offsets, values, starts = empty_lists(batch + 1, rows, _FORWARD_ROWS)
    reference, zeros, is_used = choose_reference(inputs), choose_reference(inputs[:0]), np.zeros(rows, np.uint8)
    list_differences(reference, zeros, 1.0, WIDE, _FORWARD_ROWS, offsets[batch], values[batch], starts[batch])
    for n in range(batch):
        list_differences(inputs[n], reference, 1.0, WIDE, _FORWARD_ROWS, offsets[n], values[n], starts[n])
        for row in range(rows):
            is_used[row] |= inputs[n, row] != 0
    return is_used, offsets, values, starts


@njit(cache=True)
def _zero_sums(batch: int, outputs: int) -> np.ndarray:
    return np.zeros((_PARTS, outputs // WIDE, batch + 1, WIDE), np.float32)


@njit(cache=True)
def _total(out: np.ndarray, sums: np.ndarray) -> None:
    batch, by_strips = len(out), out.reshape(len(out), -1, WIDE)
    out.ravel()[:] = 0
    for part in range(_PARTS):
        for strip in range(sums.shape[1]):
            for n in range(batch):
                for column in range(WIDE):
                    by_strips[n, strip, column] += sums[part, strip, n, column] + sums[part, strip, batch, column]


@njit(cache=True, parallel=True)
def forward_batch(
    out: np.ndarray, inputs: np.ndarray, mean: np.ndarray, sigma: np.ndarray, a: np.ndarray, b: np.ndarray
) -> None:
    is_used, offsets, values, starts = _list_batch(inputs)
    sums = _zero_sums(len(inputs), mean.shape[1])
    for part in prange(_PARTS):
        _add_blocks(sums[part], (mean, sigma, a, b), is_used, offsets, values, starts, np.int64(part))
    _total(out, sums)


@njit(cache=True, fastmath={"contract"})
def forward_each(
    out: np.ndarray,
    inputs: np.ndarray,
    bias: np.ndarray,
    mean: np.ndarray,
    sigma: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
) -> None:
    """For so few samples that regrouping the weights would not pay. `bias` has one entry, or one for each output."""
    out.ravel()[:] = 0
    weights = mean, sigma, a, b
    for n in range(len(inputs)):
        used = np.flatnonzero(inputs[n])
        for index, row in enumerate(used):
            _fetch_ahead(mean, sigma, used[min(index + 2, len(used) - 1)] * out.shape[1], out.shape[1])
            _add_row(out, n, weights, row, inputs[n, row], True)
        for column in range(out.shape[1]):
            out[n, column] += bias[min(column, len(bias) - 1)]


@njit(cache=True, fastmath={"contract"})
def _backward_block(
    input_gradient: np.ndarray,
    mean_gradient: np.ndarray,
    sigma_gradient: np.ndarray,
    strips: np.ndarray,
    inputs: np.ndarray,
    weights: Weights,
    low: int,
) -> None:
    mean, sigma, a, b = weights
    batch, outputs, rows = len(inputs), mean.shape[1], min(_BACKWARD_ROWS, len(mean) - low)
    offsets, values = np.empty(rows * batch + 1, np.int32), np.empty(rows * batch + 1, np.float32)
    starts, count, block = np.zeros(rows + 1, np.int64), np.uint64(0), scratch(rows * outputs).reshape(rows, -1)
    for row in range(rows):
        for n in range(batch):
            offsets[count], values[count] = n * WIDE, inputs[n, np.uint64(low + row)]
            count += np.uint64(values[count] != 0)
        starts[row + 1] = count
        if starts[row] < starts[row + 1]:
            _add_row(block, row, weights, low + row, np.float32(1), False)

    sums = np.zeros((np.int64(count), LANES), np.float32)
    gradient = scratch(rows * outputs).reshape(rows, -1)
    gradient.ravel()[:] = 0
    for strip in range(len(strips)):
        for row in range(rows):
            at, base, start, stop = row * outputs + strip * WIDE, strip * batch * WIDE, starts[row], starts[row + 1]
            piece = (strip * rows + row) * WIDE  # each turn asks for one piece of what follows these sums
            _fetch_ahead(mean, sigma, (low + rows) * outputs + piece, WIDE)
            _fetch_ahead(mean_gradient, sigma_gradient, low * outputs + piece, WIDE)
            if start < stop:
                gather(gradient, at, strips, base, offsets, values, start, stop, WIDE)
                dots(block, at, strips, base, offsets, sums, start, stop)

    for row in range(rows):
        index = np.uint64(low + row)
        for entry in range(starts[row], starts[row + 1]):
            total = np.float32(0)
            for lane in range(LANES):
                total += sums[np.uint64(entry), lane]
            input_gradient[np.uint32(offsets[np.uint64(entry)]) // np.uint32(WIDE), index] = total
        for column in range(outputs):
            mean_gradient[index, column] = narrow(gradient[row, column], mean_gradient)
        if len(sigma):
            scale = a[index]
            for column in range(outputs):
                sigma_gradient[index, column] = narrow(gradient[row, column] * scale * b[column], sigma_gradient)


@njit(cache=True)
def _by_strips(gradient: np.ndarray) -> np.ndarray:
    batch, outputs = gradient.shape
    strips = scratch(batch * outputs).reshape(-1, batch, WIDE)
    for strip in range(len(strips)):
        for n in range(batch):
            copy_strip(gradient, n * outputs + strip * WIDE, strips, (strip * batch + n) * WIDE)
    return strips


@njit(cache=True, parallel=True)
def backward(
    input_gradient: np.ndarray,
    mean_gradient: np.ndarray,
    sigma_gradient: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    mean: np.ndarray,
    sigma: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
) -> None:
    """Fills the weights' gradients, and `input_gradient` where the input is not zero: the ReLU discards the rest."""
    strips = _by_strips(gradient)
    for block in prange((len(mean) + _BACKWARD_ROWS - 1) // _BACKWARD_ROWS):
        low = np.int64(block) * _BACKWARD_ROWS
        _backward_block(input_gradient, mean_gradient, sigma_gradient, strips, inputs, (mean, sigma, a, b), low)
