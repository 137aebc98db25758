"""Convolution with ReLU, on inputs [B, height, width, in] and weights [kernel, kernel, in, out].

By linearity, conv(x) = conv(reference) + conv(x - reference). The reference is computed once, as sample B of the
lists, and the rest is sparse.
"""

import math

import numpy as np
from numba import njit, prange

from harness.kernels.simd import NARROW, WIDE, gather, inner_loop, scatter, scratch
from harness.kernels.sparse import choose_reference, empty_lists, list_differences

Lists = tuple[np.ndarray, np.ndarray, np.ndarray]


@njit(cache=True)
def _group_pixels(image_width: int, kernel: int, stride: int) -> int:
    """The largest run of pixels at whose ends every window's row starts and stops."""
    return math.gcd(math.gcd(kernel, stride), image_width)


@inner_loop
def _kernel_row(
    maps: np.ndarray,
    weight: np.ndarray,
    row: int,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    image_width: int,
    stride: int,
    into_weight: bool,
) -> None:
    """One row of the kernel against one sample: adds to its output `maps`, or from their gradient to `weight`.

    A row at a time, because one row of weights fits the first-level cache.
    """
    _, kernel, inputs, outputs = weight.shape
    strip = WIDE if outputs % WIDE == 0 else NARROW
    group = _group_pixels(image_width, kernel, stride)
    row_groups, step, span = image_width // group, stride // group, kernel // group
    for y in range(maps.shape[0]):
        line = y * stride + row
        if starts[line * row_groups] == starts[(line + 1) * row_groups]:
            continue
        for x in range(maps.shape[1]):
            first = line * row_groups + x * step
            start, stop = starts[np.uint64(first)], starts[np.uint64(first + span)]
            if start == stop:
                continue
            at = (y * maps.shape[1] + x) * outputs
            base = (row * kernel - first * group) * inputs * outputs
            channel = 0
            while channel < outputs:
                if into_weight:
                    scatter(maps, at + channel, weight, base + channel, offsets, values, start, stop, strip)
                else:
                    gather(maps, at + channel, weight, base + channel, offsets, values, start, stop, strip)
                channel += strip


@njit(cache=True)
def _add_sample(
    maps: np.ndarray,
    sample: np.ndarray,
    reference: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    image_width: int,
    stride: int,
    scale: float,
) -> None:
    _, kernel, inputs, outputs = weight.shape
    group = _group_pixels(image_width, kernel, stride) * inputs
    list_differences(sample, reference, scale, outputs, group, offsets, values, starts)
    for row in range(kernel):
        _kernel_row(maps, weight, row, offsets, values, starts, image_width, stride, False)


@njit(cache=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(target.size):
        target[i] = source[i]


@njit(cache=True)
def _rectify(values: np.ndarray) -> None:
    for i in range(values.size):
        values[i] = np.float32(0) if values[i] < 0 else values[i]  # keeps NaN, so that divergence shows


@njit(cache=True)
def room_for_lists(images: np.ndarray, kernel: int, stride: int) -> Lists:
    batch, height, width, inputs = images.shape
    return empty_lists(batch + 1, height * width * inputs, _group_pixels(width, kernel, stride) * inputs)


@njit(cache=True, parallel=True)
def forward(
    out: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    images: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    stride: int,
    scale: float,
) -> None:
    """out = relu(conv(images * scale) + bias). Also fills the lists, which `weight_gradient` needs."""
    batch, width, samples = len(images), images.shape[2], images.reshape(len(images), -1)
    reference = choose_reference(samples)
    shared = _repeat_bias(bias, out.shape[1], out.shape[2])
    zeros = choose_reference(samples[:0])
    _add_sample(shared, reference, zeros, weight, offsets[batch], values[batch], starts[batch], width, stride, scale)
    for n in prange(batch):
        _copy(shared.ravel(), out[n].ravel())
        _add_sample(out[n], samples[n], reference, weight, offsets[n], values[n], starts[n], width, stride, scale)
        _rectify(out[n].ravel())


@njit(cache=True)
def _repeat_bias(bias: np.ndarray, height: int, width: int) -> np.ndarray:
    maps = np.empty((height * width, bias.size), np.float32)
    for position in range(len(maps)):
        for channel in range(bias.size):
            maps[position, channel] = bias[channel]
    return maps.reshape(height, width, bias.size)


@njit(cache=True)
def through_relu(result: np.ndarray, gradient: np.ndarray, out: np.ndarray) -> None:
    """The gradient ahead of the ReLU, with its sum over the batch (the reference's gradient) as one more sample."""
    batch = len(out)
    total = result[batch].ravel()
    total[:] = 0
    for n in range(batch):
        incoming, active, masked = gradient[n].ravel(), out[n].ravel(), result[n].ravel()
        for i in range(total.size):
            value = incoming[i]
            masked[i] = value if active[i] > 0 else np.float32(0)
            total[i] += masked[i]


@njit(cache=True, parallel=True)
def weight_gradient(result: np.ndarray, gradient: np.ndarray, lists: Lists, image_width: int, stride: int) -> None:
    """Adds to `result`, which has the weight's shape. `gradient` comes from `through_relu`."""
    offsets, values, starts = lists
    for row in prange(len(result)):
        for n in range(len(gradient)):
            _kernel_row(gradient[n], result, np.int64(row), offsets[n], values[n], starts[n], image_width, stride, True)


@njit(cache=True)
def _sample_input_gradient(result: np.ndarray, gradient: np.ndarray, strips: np.ndarray, stride: int) -> None:
    height, width, outputs = gradient.shape
    kernel, row_strips, _, strip = strips.shape
    offsets, values, starts = empty_lists(1, gradient.size, outputs)
    offsets, values, starts = offsets[0], values[0], starts[0]
    list_differences(
        gradient.ravel(), np.zeros(gradient.size, np.float32), 1.0, strip, outputs, offsets, values, starts
    )
    result.ravel()[:] = 0
    for row in range(kernel):
        for part in range(row_strips):
            for y in range(height):
                for x in range(width):
                    position = y * width + x
                    at = ((y * stride + row) * result.shape[1] + x * stride) * result.shape[2] + part * strip
                    base = (row * row_strips + part - position) * outputs * strip
                    start, stop = starts[np.uint64(position)], starts[np.uint64(position + 1)]
                    gather(result, at, strips, base, offsets, values, start, stop, strip)


@njit(cache=True)
def _by_strips(weight: np.ndarray) -> np.ndarray:
    """[kernel row, strip of that row's inputs, output, input within the strip]."""
    _, kernel, inputs, outputs = weight.shape
    strip = WIDE if kernel * inputs % WIDE == 0 else NARROW
    blocks = weight.reshape(-1, strip, outputs)
    strips = scratch(weight.size).reshape(-1, outputs, strip)
    for block in range(len(blocks)):
        for output in range(outputs):
            for place in range(strip):
                strips[block, output, place] = blocks[block, place, output]
    return strips.reshape(kernel, -1, outputs, strip)


@njit(cache=True, parallel=True)
def input_gradient(result: np.ndarray, gradient: np.ndarray, weight: np.ndarray, stride: int) -> None:
    """Fills `result`, which has the input's shape. A kernel row must hold a multiple of NARROW inputs."""
    strips = _by_strips(weight)
    for n in prange(len(result)):
        _sample_input_gradient(result[n], gradient[n], strips, stride)
