"""Convolution of maps [B, height, width, in] with weights [kernel, kernel, in, out], by Winograd's minimal filtering.

A tile of outputs is A' ((G g G') * (B' d B)) A for its inputs d and the kernel g (Lavin and Gray 2016): one product
at each of a few points, where the plain sum takes 2 to 4 times as many. Summed over the channels, each point is a
product of matrices. A stride is first folded into the channels, one phase of it after another.

Behind a ReLU about half of B' d B is zero, where a channel is off or flat across a tile. Those products are skipped.

Both channel counts are multiples of LANES.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from harness.kernels.compiler import STRIP, Kernel, Team
from harness.kernels.geometry import Geometry
from harness.kernels.language import (
    INTEGER,
    LANES,
    Array,
    Index,
    Value,
    Variable,
    count_bits,
    loop,
    minimum,
    multiply_add,
    rectify,
    scratch,
    select,
    when,
    zeros,
)
from harness.kernels.matrix import Matrix, Wanted, multiply, multiply_sparse

# By their number, which counts one more at infinity. More than six would cost too much accuracy.
_POINTS = {1: (), 2: (0,), 3: (0, 1), 4: (0, 1, -1), 5: (0, 1, -1, 2), 6: (0, 0.625, -0.625, 1.5, -1.5)}
MOST_TAPS = 5
_CHUNK = 24  # tiles that are transformed together, and stay in the second-level cache with the weights
_GRADIENT_CHUNK = 32
_SPARSE_PERCENT = 75  # of factors that are not zero, below which it pays to skip the others

_Arrays = Sequence[Array | None]


class _Transforms(NamedTuple):
    inputs: np.ndarray  # B' [points, points]
    weights: np.ndarray  # G [points, taps]
    outputs: np.ndarray  # A' [tile, points]


def _toom_cook(tile: int, taps: int) -> _Transforms:
    count = tile + taps - 1
    finite = np.array(_POINTS[count], float)
    inputs, weights, outputs = np.zeros((count, count)), np.zeros((count, taps)), np.zeros((tile, count))
    for index, point in enumerate(finite):
        others = np.delete(finite, index)
        inputs[index, :-1] = polyfromroots(others)
        weights[index] = point ** np.arange(taps) / np.prod(point - others)
        outputs[:, index] = point ** np.arange(tile)
    inputs[-1], weights[-1, -1], outputs[-1, -1] = polyfromroots(finite), 1, 1
    return _Transforms(inputs, weights, outputs)


def _combination(factors: np.ndarray, values: list[Value]) -> Value:
    terms = [(float(factor), value) for factor, value in zip(factors, values, strict=True) if factor]
    (factor, value), *rest = sorted(terms, key=lambda term: term[0] != 1)
    total = value * factor
    for factor, value in rest:
        total = total + value * factor if abs(factor) == 1 else multiply_add(value, factor, total)
    return total


def _transform(matrix: np.ndarray, grid: Iterator[list[Value]]) -> Iterator[tuple[int, int, Value]]:
    """The entries of M X M'. Rows are taken and entries given one by one, so that few vectors are held at once."""
    half = [[_combination(factors, row) for factors in matrix] for row in grid]
    for j, i in itertools.product(range(len(matrix)), repeat=2):
        yield i, j, _combination(matrix[i], [row[j] for row in half])


class _Tiles:
    """Scratch memory for some transformed tiles: [point, tile, channel]."""

    def __init__(self, points: int, tiles: int, channels: int) -> None:
        # One more cache line in a long stride, or what is read together would fall into one set of the cache.
        self._points, self._channels, self._tile_stride = points, channels, channels + LANES * (channels > 128)
        self.stride = tiles * self._tile_stride + LANES  # from point to point
        self._elements, self._masks = scratch(points * self.stride), scratch(max(tiles, channels), INTEGER)

    def tile(self, index: Value) -> Array:
        return self._elements + index * self._tile_stride

    def at(self, point: Value) -> Matrix:
        return Matrix(self._elements + point * self.stride, self._tile_stride)

    def transposed_at(self, point: Value, channel: Value) -> Matrix:
        return Matrix(self._elements + point * self.stride + channel, 1, self._tile_stride)

    def multipliers(
        self, tiles: Value, columns: int, channels: tuple[Index, Index] | None = None
    ) -> Iterator[Callable[..., None]]:
        """The ways to multiply these by `columns` columns. A sample of their zeros lets just one of them run."""
        if columns % STRIP:
            yield multiply
            return
        found, (first, last) = Variable(0), channels or (0, self._channels)
        for point in loop(self._points):
            vectors = self.tile(point % tiles) + point * self.stride
            for channel in loop(first, last, LANES):
                found.value += count_bits(vectors.load(channel).differs_from(0).bits())
        is_sparse = found.value < self._points * (last - first) * _SPARSE_PERCENT // 100
        with when(is_sparse):
            yield partial(multiply_sparse, self._masks)
        with when(is_sparse.equals(0)):
            yield multiply


class _Plan:
    """How a layer is cut into tiles, and where things lie in scratch memory."""

    def __init__(self, shape: Geometry, chunk: int) -> None:
        self.shape, taps = shape, shape.taps

        def products(tile: int) -> int:
            return math.ceil(shape.out_height / tile) * math.ceil(shape.out_width / tile) * (tile + taps - 1) ** 2

        self.tile = min(range(1, max(_POINTS) + 2 - taps), key=products)
        self.side, self.transforms = self.tile + taps - 1, _toom_cook(self.tile, taps)
        self.across = math.ceil(shape.out_width / self.tile)
        self.tiles = math.ceil(shape.out_height / self.tile) * self.across  # of one sample
        self.phases = min(shape.stride, shape.kernel)  # along one axis
        self.points, self.depth = self.side**2, self.phases**2 * shape.inputs
        self.inputs, self.outputs = (_Tiles(self.points, chunk, size) for size in (self.depth, shape.outputs))
        self.weight_size = self.depth * shape.outputs + LANES  # of one point, with a spare line as in `_Tiles`
        # What lies outside an array is read from the first of these, and written to the second.
        self.blank, self.spare = scratch(shape.inputs * shape.outputs), scratch(shape.inputs * shape.outputs)
        self.blank.clear(shape.inputs * shape.outputs)

    def _pixels(
        self, maps: Array, size: tuple[int, int, int], sample: Value, ys: list[Value], xs: list[Value], outside: Array
    ) -> list[list[Array]]:
        height, width, channels = size
        maps += sample * (height * width * channels)
        return [
            [
                (maps + (y * width + x) * channels).unless((y < 0) | (y >= height) | ((x < 0) | (x >= width)), outside)
                for x in xs
            ]
            for y in ys
        ]

    def _corner(self, tile: Value) -> tuple[Value, Value, Value]:
        place = tile % self.tiles
        return tile // self.tiles, place // self.across * self.tile, place % self.across * self.tile

    def input_pixels(self, maps: Array, tile: Value, phase: Value, outside: Array) -> list[list[Array]]:
        shape, (sample, y, x) = self.shape, self._corner(tile)
        ys = [(y + i) * shape.stride + phase // self.phases - shape.top for i in range(self.side)]
        xs = [(x + j) * shape.stride + phase % self.phases - shape.left for j in range(self.side)]
        return self._pixels(maps, (shape.height, shape.width, shape.inputs), sample, ys, xs, outside)

    def output_pixels(self, maps: Array, tile: Value, outside: Array) -> list[list[Array]]:
        shape, (sample, y, x) = self.shape, self._corner(tile)
        ys, xs = ([start + i for i in range(self.tile)] for start in (y, x))
        return self._pixels(maps, (shape.out_height, shape.out_width, shape.outputs), sample, ys, xs, outside)

    def taps(self, weight: Array, phase: Value, outside: Array) -> list[list[Array]]:
        shape = self.shape
        ys = [phase // self.phases + i * shape.stride for i in range(shape.taps)]
        xs = [phase % self.phases + j * shape.stride for j in range(shape.taps)]
        return self._pixels(
            weight, (shape.kernel, shape.kernel, shape.inputs * shape.outputs), phase * 0, ys, xs, outside
        )

    def wanted(
        self, start: Value, chunk: int, sizes: tuple[int, int, int], inputs: _Arrays = (), outputs: _Arrays = ()
    ) -> list[Wanted]:
        """Roughly the part of each array, shaped like the layer's inputs or outputs, that a chunk of tiles covers."""
        return [
            Wanted(array + start * size // self.tiles, chunk * size // self.tiles, self.points, sizes)
            for arrays, size in ((inputs, self.shape.input_size), (outputs, self.shape.output_size))
            for array in arrays
            if array is not None
        ]

    def clear_unused_points(self, transformed: Array, tile: Value) -> None:
        """The point at infinity serves only a tile's last output, which at an edge may lie outside the map."""
        (_, y, x), points = self._corner(tile), np.arange(self.points).reshape(self.side, self.side)
        for start, size, unused in (y, self.shape.out_height, points[-1]), (x, self.shape.out_width, points[:, -1]):
            if size % self.tile:
                with when(start + self.tile > size):
                    for point in unused.tolist():
                        (transformed + point * self.inputs.stride).clear(self.depth)

    def to_points(self, matrix: np.ndarray, grid: Iterator[list[Value]], target: Array, stride: int) -> None:
        for i, j, value in _transform(matrix, grid):
            target.store((i * self.side + j) * stride, value)

    def from_points(self, matrix: np.ndarray, source: Array, stride: int) -> Iterator[tuple[int, int, Value]]:
        side = range(self.side)
        return _transform(matrix, ([source.load((i * self.side + j) * stride) for j in side] for i in side))


def _read(pixels: list[list[Array]], position: Value) -> Iterator[list[Value]]:
    return ([pixel.load(position) for pixel in row] for row in pixels)


def _transformed_weights(plan: _Plan, weight: Array, *, transposed: bool) -> Array:
    """[point, depth, out], or from weights [kernel, kernel, out, in], [point, out, depth]."""
    inputs, outputs = plan.shape.inputs, plan.shape.outputs
    rows, columns = (outputs, inputs) if transposed else (inputs, outputs)
    result = scratch(plan.points * plan.weight_size)
    for phase in loop(plan.phases**2):
        taps = plan.taps(weight, phase, plan.blank)
        for row in loop(rows):
            at = row * plan.depth + phase * inputs if transposed else (phase * inputs + row) * outputs
            for column in loop(0, columns, LANES):
                grid = _read(taps, row * columns + column)
                plan.to_points(plan.transforms.weights, grid, result + at + column, plan.weight_size)
    return result


def _transform_inputs(plan: _Plan, target: Array, images: Array, tile: Value, first: Index, last: Index) -> None:
    """For the channels from `first` to `last`."""
    for phase in loop(plan.phases**2):
        pixels = plan.input_pixels(images, tile, phase, plan.blank)
        for channel in loop(first, last, LANES):
            place = target + phase * plan.shape.inputs + channel
            plan.to_points(plan.transforms.inputs, _read(pixels, channel), place, plan.inputs.stride)
    plan.clear_unused_points(target, tile)


def _transform_gradient(
    plan: _Plan, target: Array, gradient: Array, out: Array | None, tile: Value, sums: Array | None = None
) -> None:
    """Takes the gradient through the ReLU that gave `out`, if there was one. Also adds it to `sums`."""
    pixels = plan.output_pixels(gradient, tile, plan.blank)
    results = None if out is None else plan.output_pixels(out, tile, plan.blank)
    for channel in loop(0, plan.shape.outputs, LANES):
        grid = list(_read(pixels, channel))
        if results is not None:
            grid = [
                [select(result > 0, value, 0) for value, result in zip(*rows, strict=True)]
                for rows in zip(grid, _read(results, channel), strict=True)
            ]
        if sums is not None:
            sums.store(channel, sums.load(channel) + sum((sum(row, zeros()) for row in grid), zeros()))
        plan.to_points(plan.transforms.outputs.T, iter(grid), target + channel, plan.outputs.stride)


@Kernel
def forward(shape: Geometry, team: Team, out: Array, images: Array, weight: Array, bias: Array, batch: Value) -> None:
    plan = _Plan(shape, _CHUNK)
    weights = _transformed_weights(plan, weight, transposed=False)
    inputs, outputs = plan.inputs, plan.outputs
    first, last = team.share(batch * plan.tiles)
    for start in loop(first, last, _CHUNK):
        count = minimum(_CHUNK, last - start)
        for tile in loop(count):
            _transform_inputs(plan, inputs.tile(tile), images, start + tile, 0, shape.inputs)
        sizes = _CHUNK, plan.depth, shape.outputs
        wanted = plan.wanted(start + _CHUNK, _CHUNK, sizes, inputs=[images])
        wanted += plan.wanted(start, _CHUNK, sizes, outputs=[out])
        for product in inputs.multipliers(count, shape.outputs):
            for point in loop(plan.points):
                product(
                    outputs.at(point),
                    inputs.at(point),
                    Matrix(weights + point * plan.weight_size, shape.outputs),
                    (count, plan.depth, shape.outputs),
                    wanted,
                )
        for tile in loop(count):
            pixels = plan.output_pixels(out, start + tile, plan.spare)
            for channel in loop(0, shape.outputs, LANES):
                source, offset = outputs.tile(tile) + channel, bias.load(channel)
                for i, j, value in plan.from_points(plan.transforms.outputs, source, outputs.stride):
                    pixels[i][j].store(channel, rectify(value + offset) if shape.rectified else value + offset)


@Kernel
def input_gradient(
    shape: Geometry, team: Team, result: Array, gradient: Array, out: Array | None, weight: Array, batch: Value
) -> None:
    plan, tap_size = _Plan(shape, _CHUNK), shape.inputs * shape.outputs
    flipped = scratch(shape.kernel**2 * tap_size)
    for row in loop(0, shape.kernel**2 * shape.inputs, LANES):
        target = flipped + row // shape.inputs * tap_size + row % shape.inputs
        for output in loop(shape.outputs):
            for lane in range(LANES):
                target[output * shape.inputs + lane] = weight[(row + lane) * shape.outputs + output]
    weights = _transformed_weights(plan, flipped, transposed=True)
    inputs, outputs = plan.inputs, plan.outputs
    first, last = (sample * plan.tiles for sample in team.share(batch))  # whole samples, as their tiles overlap
    for start in loop(first, last, _CHUNK):
        count = minimum(_CHUNK, last - start)
        for tile in loop(count):
            _transform_gradient(plan, outputs.tile(tile), gradient, out, start + tile)
        sizes = _CHUNK, shape.outputs, plan.depth
        wanted = plan.wanted(start + _CHUNK, _CHUNK, sizes, outputs=[gradient, out])
        wanted += plan.wanted(start, _CHUNK, sizes, inputs=[result])
        for product in outputs.multipliers(count, plan.depth):
            for point in loop(plan.points):
                product(
                    inputs.at(point),
                    outputs.at(point),
                    Matrix(weights + point * plan.weight_size, plan.depth),
                    (count, shape.outputs, plan.depth),
                    wanted,
                )
        for tile in loop(count):
            with when(((start + tile) % plan.tiles).equals(0)):
                (result + (start + tile) // plan.tiles * shape.input_size).clear(shape.input_size)
            for phase in loop(plan.phases**2):
                pixels = plan.input_pixels(result, start + tile, phase, plan.spare)
                for channel in loop(0, shape.inputs, LANES):
                    source = inputs.tile(tile) + phase * shape.inputs + channel
                    for i, j, value in plan.from_points(plan.transforms.inputs.T, source, inputs.stride):
                        pixels[i][j].store(channel, pixels[i][j].load(channel) + value)


@Kernel
def weight_gradient(
    shape: Geometry,
    team: Team,
    result: Array,
    bias_gradient: Array,
    gradient: Array,
    out: Array | None,
    images: Array,
    batch: Value,
) -> None:
    """Threads share out the input channels, so that each sum runs over the whole batch in order."""
    plan, chunk = _Plan(shape, _GRADIENT_CHUNK), _GRADIENT_CHUNK
    weights, biases = scratch(plan.points * plan.weight_size), scratch(shape.outputs)
    inputs, outputs = plan.inputs, plan.outputs
    weights.clear(plan.points * plan.weight_size)
    biases.clear(shape.outputs)
    first, last = (vector * LANES for vector in team.share(shape.inputs // LANES))
    for start in loop(0, batch * plan.tiles, chunk):
        count = minimum(chunk, batch * plan.tiles - start)
        for tile in loop(count):
            _transform_inputs(plan, inputs.tile(tile), images, start + tile, first, last)
            _transform_gradient(plan, outputs.tile(tile), gradient, out, start + tile, biases)
        sizes = plan.depth, chunk, shape.outputs
        wanted = plan.wanted(start + chunk, chunk, sizes, inputs=[images], outputs=[gradient, out])
        is_alone = team.size.equals(1)  # then the phases' rows are one run
        for product in inputs.multipliers(count, shape.outputs, (first, last)):
            for point in loop(plan.points):
                for phase in loop(select(is_alone, 1, plan.phases**2)):
                    row = phase * shape.inputs + first
                    product(
                        Matrix(weights + point * plan.weight_size + row * shape.outputs, shape.outputs),
                        inputs.transposed_at(point, row),
                        outputs.at(point),
                        (select(is_alone, plan.depth, last - first), count, shape.outputs),
                        wanted,
                        adding=True,
                    )
    for phase in loop(plan.phases**2):
        taps = plan.taps(result, phase, plan.spare)
        for position in loop(first * shape.outputs, last * shape.outputs, LANES):
            source = weights + phase * (shape.inputs * shape.outputs) + position
            for i, j, value in plan.from_points(plan.transforms.weights.T, source, plan.weight_size):
                taps[i][j].store(position, value)
    with when(team.member.equals(0)):
        for channel in loop(0, shape.outputs, LANES):
            bias_gradient.store(channel, biases.load(channel))
