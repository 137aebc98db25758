"""The product of inputs [B, in] and weights [in, out], skipping the inputs that are zero, as most behind a ReLU are.

The weights are given as (mean, sigma, a, b), which stands for mean + sigma * outer(a, b); for plain weights the last
three are None. Each row is built when it is needed, and the whole matrix never is. Mean and sigma may be in bf16.

The weights are regrouped by strips of columns. A strip then fits the first-level cache, where the same
columns left in their long rows would all fall into a few of its sets.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from harness.kernels.compiler import PREFETCHES_IN_SUMS, STRIP, Kernel, Team
from harness.kernels.language import (
    INTEGER,
    LANES,
    WORD,
    Array,
    Index,
    Value,
    Variable,
    count_bits,
    left_of,
    loop,
    minimum,
    multiply_add,
    rectify,
    scratch,
    select,
    set_bits,
    when,
)

_SAMPLES = 128  # that share one regrouping of the weights
_BLOCK = WORD  # rows of the weights that are regrouped at a time
FEW_SAMPLES = 5  # for so few, regrouping does not pay
_STREAMS = 4  # rows of many weights that are read side by side, while as many more are asked for


class Product(NamedTuple):
    inputs: int
    outputs: int
    waits_for_memory: bool  # the weights are many, and each serves few samples
    rectified: bool = False  # whether a ReLU follows

    @classmethod
    def of(cls, batch: int, inputs: int, outputs: int) -> "Product":
        return cls(inputs, outputs, batch <= WORD and inputs * outputs > 200_000)


class Strip(NamedTuple):
    start: Index
    width: int

    @property
    def pieces(self) -> list[tuple[int, int]]:
        """The offset and length of each vector."""
        return [(offset, min(LANES, self.width - offset)) for offset in range(0, self.width, LANES)]

    def load(self, row: Array) -> list[Value]:
        return [row.load(self.start + offset, count) for offset, count in self.pieces]

    def store(self, row: Array, vectors: list[Value]) -> None:
        for (offset, count), vector in zip(self.pieces, vectors, strict=True):
            row.store(self.start + offset, vector, count)

    def load_regrouped(self, place: Array) -> list[Value]:
        return [place.load(offset) for offset, _ in self.pieces]

    def store_regrouped(self, place: Array, vectors: list[Value]) -> None:
        for (offset, _), vector in zip(self.pieces, vectors, strict=True):
            place.store(offset, vector)


def strips_of(outputs: int, width: int, team: Team | None = None) -> Iterator[Strip]:
    """A loop over the whole strips, and then the rest. With a team, over this thread's share of them."""
    whole, rest = divmod(outputs, width)
    first, last = team.share(whole + bool(rest)) if team else (0, whole)
    if whole:
        for index in loop(first, minimum(last, whole)):
            yield Strip(index * width, width)
    if rest:
        for _ in loop(whole, last) if team else [0]:
            yield Strip(whole * width, rest)


class Weights(NamedTuple):
    outputs: int
    mean: Array
    sigma: Array | None
    a: Array
    b: Array

    def column_noise(self, strip: Strip) -> list[Value]:
        return [] if self.sigma is None else strip.load(self.b)

    def load(self, row: Value, strip: Strip, column_noise: list[Value]) -> list[Value]:
        means = strip.load(self.mean + row * self.outputs)
        if self.sigma is None:
            return means
        sigmas, row_noise = strip.load(self.sigma + row * self.outputs), self.a[row]
        return [
            multiply_add(sigma, row_noise * noise, mean)
            for mean, sigma, noise in zip(means, sigmas, column_noise, strict=True)
        ]

    def prefetch(self, position: Value) -> None:
        for array in self.mean, self.sigma:
            if array is not None:
                array.prefetch(position)


class _Fetcher:
    """Asks for this thread's columns of some rows of the weights: in order, and slowly, as a burst stalls the sums."""

    def __init__(self, weights: Weights, team: Team) -> None:
        first, last = team.share(math.ceil(weights.outputs / STRIP))
        self._weights, self._strips = weights, last - first
        self._start, self._span = first * STRIP, self._strips * STRIP
        self._rows = scratch(3 * _BLOCK, INTEGER)  # with room to run past the last
        self._rows.clear(3 * _BLOCK)

    def begin(self, first: Value, used: Value, samples: Value, products: Value) -> None:
        """Spreads the used rows from `first` on over that many samples and products in each strip."""
        count = Variable(0)
        for row in set_bits(used):
            self._rows[count.value] = (first + row) * self._weights.outputs + self._start
            count.value += 1
        size = count.value * STRIP
        self._pace, self._quota = minimum(LANES, size // (products + 1)), size // samples
        self._row, self._column, self._due = Variable(0), Variable(0), Variable(0)

    def _advance(self, elements: Index) -> None:
        self._weights.prefetch(self._rows[self._row.value] + self._column.value)
        column = self._column.value + elements
        self._row.value += select(column >= self._span, 1, 0)
        self._column.value = select(column >= self._span, column - self._span, column)

    def after_product(self) -> None:
        self._advance(self._pace)

    def after_sample(self) -> None:
        self._due.value += self._quota
        for _ in loop(self._row.value * self._span + self._column.value, self._due.value, LANES):
            self._advance(LANES)


def _mark_inputs(shape: Product, inputs: Array, count: Value, masks: Array, used: Array) -> None:
    """Which inputs are not zero: masks[block, sample], and used[block] for any sample."""
    used.clear(math.ceil(shape.inputs / _BLOCK) + 1)
    for sample in loop(count):
        for start in loop(0, shape.inputs, _BLOCK):
            values = inputs.load(sample * shape.inputs + start, left_of(shape.inputs, start, _BLOCK), lanes=_BLOCK)
            for line in range(0, _BLOCK, LANES):
                inputs.prefetch(sample * shape.inputs + start + line + 16 * _BLOCK)
            masks[start // _BLOCK * _SAMPLES + sample] = mask = values.differs_from(0).bits()
            used[start // _BLOCK] |= mask


@Kernel
def forward(
    shape: Product,
    team: Team,
    out: Array,
    inputs: Array,
    bias: Array,
    mean: Array,
    sigma: Array | None,
    a: Array,
    b: Array,
    batch: Value,
) -> None:
    """Each output is its bias and then the products in order, whatever else is in the batch."""
    weights, width = Weights(shape.outputs, mean, sigma, a, b), STRIP
    blocks = math.ceil(shape.inputs / _BLOCK)
    masks, used, rows = scratch(blocks * _SAMPLES, INTEGER), scratch(blocks + 1, INTEGER), scratch(_BLOCK * width)
    sums = scratch(minimum(batch, _SAMPLES) * (math.ceil(shape.outputs / width) * width))  # [strip, sample, column]
    fetcher = _Fetcher(weights, team)
    for low in loop(0, batch, _SAMPLES):
        count, chunk = minimum(_SAMPLES, batch - low), inputs + low * shape.inputs
        _mark_inputs(shape, chunk, count, masks, used)
        for block in loop(blocks):
            first, products = block * _BLOCK, Variable(0)
            for sample in loop(count):
                products.value += count_bits(masks[block * _SAMPLES + sample])
            fetcher.begin(first + _BLOCK, used[block + 1], count, products.value)
            for strip in strips_of(shape.outputs, width, team):
                noise = weights.column_noise(strip)
                for row in set_bits(used[block]):
                    strip.store_regrouped(rows + row * width, weights.load(first + row, strip, noise))
                for sample in loop(count):
                    place, values = sums + strip.start * count + sample * width, chunk + sample * shape.inputs + first
                    totals = [Variable(each) for each in strip.load_regrouped(place)]
                    with when(block.equals(0)):
                        for total, start in zip(totals, strip.load(bias), strict=True):
                            total.value = start
                    for row in set_bits(masks[block * _SAMPLES + sample]):
                        if shape.waits_for_memory and PREFETCHES_IN_SUMS:
                            fetcher.after_product()
                        for total, vector in zip(totals, strip.load_regrouped(rows + row * width), strict=True):
                            total.add_product(values[row], vector)
                    if blocks > 1:
                        strip.store_regrouped(place, [total.value for total in totals])
                    fetcher.after_sample()
                    with when(block.equals(blocks - 1)):
                        results = [rectify(total.value) if shape.rectified else total.value for total in totals]
                        strip.store(out + (low + sample) * shape.outputs, results)
                        for offset, _ in strip.pieces:  # the next strip's
                            out.prefetch((low + sample) * shape.outputs + strip.start + width + offset)


@Kernel
def forward_few(
    shape: Product,
    team: Team,
    out: Array,
    inputs: Array,
    bias: Array,
    mean: Array,
    sigma: Array | None,
    a: Array,
    b: Array,
    batch: Value,
) -> None:
    """The same sums for a few samples, whose time goes to reading the weights. So whole rows are read, in order."""
    weights, together = Weights(shape.outputs, mean, sigma, a, b), _STREAMS if shape.waits_for_memory else WORD
    rows, count = scratch(shape.inputs + _STREAMS, INTEGER), Variable(0)  # those that any sample uses
    for first in loop(0, shape.inputs, WORD):
        used = Variable(0)
        for sample in loop(batch):
            values = inputs.load(sample * shape.inputs + first, left_of(shape.inputs, first, WORD), lanes=WORD)
            used.value |= values.differs_from(0).bits()
        for row in set_bits(used.value):
            rows[count.value] = first + row
            count.value += 1
    for spare in range(_STREAMS):
        rows[count.value + spare] = 0
    for strip in strips_of(shape.outputs, STRIP, team):
        for sample in loop(batch):
            strip.store(out + sample * shape.outputs, strip.load(bias))
    for low in loop(0, count.value, together):
        for strip in strips_of(shape.outputs, STRIP, team):
            noise = weights.column_noise(strip)
            for sample in loop(batch):
                totals = [Variable(each) for each in strip.load(out + sample * shape.outputs)]
                for index in loop(low, minimum(low + together, count.value)):
                    for offset, _ in strip.pieces * shape.waits_for_memory:
                        weights.prefetch(rows[index + _STREAMS] * shape.outputs + strip.start + offset)
                    factor = inputs[sample * shape.inputs + rows[index]]
                    for total, vector in zip(totals, weights.load(rows[index], strip, noise), strict=True):
                        total.add_product(factor, vector)
                strip.store(out + sample * shape.outputs, [total.value for total in totals])
