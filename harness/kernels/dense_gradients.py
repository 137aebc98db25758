"""The gradients of `dense.forward`. Here it is the outputs' gradient that is regrouped by strips."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from harness.kernels.compiler import PREFETCHES_IN_SUMS, REGISTERS, Kernel, Team
from harness.kernels.dense import Strip, Weights, strips_of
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
    scratch,
    select,
    set_bits,
    when,
    zeros,
)


class Gradients(NamedTuple):
    inputs: int
    outputs: int
    rows: int  # of the weights, that are worked on together; a multiple of LANES
    skips_zeros: bool  # if not, an input of zero gets its gradient too
    waits_for_memory: bool  # each weight serves few samples
    by_whole_rows: bool  # memory streams best so, where the second-level cache feeds the sums fast enough

    @classmethod
    def of(cls, batch: int, inputs: int, outputs: int, skips_zeros: bool) -> "Gradients":
        rows, by_whole_rows = (2 if batch <= WORD else 4) * LANES, REGISTERS < 32 and batch * outputs <= 32_768
        return cls(inputs, outputs, rows, skips_zeros, batch <= 4 * WORD, by_whole_rows and batch <= WORD)


def _regrouped(outputs: int, width: int, team: Team, gradient: Array, bias_gradient: Array, batch: Value) -> Array:
    """The gradient as [strip, sample, column]. Also sums it over the batch."""
    strips = scratch(batch * (math.ceil(outputs / width) * width))
    for strip in strips_of(outputs, width):
        totals = [Variable(zeros()) for _ in strip.pieces]
        for sample in loop(batch):
            vectors = strip.load(gradient + sample * outputs)
            strip.store_regrouped(strips + strip.start * batch + sample * width, vectors)
            for total, vector in zip(totals, vectors, strict=True):
                total.value += vector
        with when(team.member.equals(0)):
            strip.store(bias_gradient, [total.value for total in totals])
    return strips


def _mark_samples(shape: Gradients, inputs: Array, first: Value, count: Value, values: Array, masks: Array) -> None:
    """Copies a block of the inputs to values[sample, row], and marks in masks[row] the samples that count."""
    for row in loop(0, shape.rows, LANES):
        marks = Variable(zeros(INTEGER))
        for sample in loop(count):
            vector = inputs.load(sample * shape.inputs + first + row, left_of(shape.inputs, first + row, shape.rows))
            inputs.prefetch(sample * shape.inputs + first + row + shape.rows)
            values.store(sample * shape.rows + row, vector)
            marks.value |= select(vector.differs_from(0), 1 << sample, 0) if shape.skips_zeros else 1 << sample
        masks.store(row, marks.value)


class Sink(Protocol):
    """Where the gradient of a mean or a sigma goes."""

    def prefetch(self, position: Value) -> None:
        """Whatever `take` will touch there, and those weights."""

    def take(self, position: Index, gradient: Value, count: int) -> None: ...


class _Stored(NamedTuple):
    gradient: Array
    weights: Array

    def prefetch(self, position: Value) -> None:
        for array in self:
            array.prefetch(position)

    def take(self, position: Index, gradient: Value, count: int) -> None:
        self.gradient.store(position, gradient, count)


def _ask_for(sinks: Sequence[Sink], piece: Value, start: Index, stop: Index) -> None:
    for offset in loop(start, stop, LANES):
        for sink in sinks:
            sink.prefetch(piece + offset)


def _hand_over(sinks: Sequence[Sink], weights: Weights, row: Value, strip: Strip, gradients: list[Value]) -> None:
    noisy = [
        each * (weights.a[row] * noise) for each, noise in zip(gradients, weights.column_noise(strip), strict=False)
    ]
    for sink, vectors in zip(sinks, (gradients, noisy), strict=False):
        for (offset, count), vector in zip(strip.pieces, vectors, strict=True):
            sink.take(row * weights.outputs + strip.start + offset, vector, count)


def _visits(shape: Gradients, width: int, first: Value) -> Iterator[tuple[Value, Strip, Value]]:
    """A loop over a block's rows and strips, each with a piece of the weights to ask for meanwhile."""
    rows = minimum(shape.rows, shape.inputs - first)
    if shape.by_whole_rows:
        for row in loop(rows):
            for strip in strips_of(shape.outputs, width):
                yield row, strip, (first + row + 1) * shape.outputs + strip.start
        return
    for strip in strips_of(shape.outputs, width):
        for row in loop(rows):
            yield row, strip, (first + shape.rows) * shape.outputs + strip.start * shape.rows + row * strip.width


def differentiate(
    shape: Gradients,
    team: Team,
    input_gradient: Array | None,
    bias_gradient: Array,
    sinks: Sequence[Sink],
    gradient: Array,
    inputs: Array,
    weights: Weights,
    batch: Value,
) -> None:
    """One load of a sample's gradient serves both a row of the weights' gradient and that input's gradient."""
    # An input's gradient needs the weights in registers too, beside the sums.
    width = (4 if REGISTERS == 32 or input_gradient is None else 2) * LANES
    strips = _regrouped(shape.outputs, width, team, gradient, bias_gradient, batch)
    values, masks = scratch(WORD * shape.rows), scratch(shape.rows, INTEGER)
    unfinished = scratch(shape.rows * math.ceil(shape.outputs / width) * width)  # from one WORD of samples to the next
    dots = scratch(WORD * shape.rows * LANES)  # the lanes of each marked input's gradient, before they are added up
    dots.clear(minimum(batch, WORD) * (shape.rows * LANES))
    entries = scratch(shape.rows + 1, INTEGER)  # where each row's dots begin
    entries[0] = 0
    for block in loop(*team.share(math.ceil(shape.inputs / shape.rows))):
        first = block * shape.rows
        for low in loop(0, batch, WORD):
            count, is_last = minimum(WORD, batch - low), low + WORD >= batch
            _mark_samples(shape, inputs + low * shape.inputs, first, count, values, masks)
            for row in loop(shape.rows):
                entries[row + 1] = entries[row] + count_bits(masks[row]) * LANES
            for row, strip, piece in _visits(shape, width, first):
                samples, entry = strips + strip.start * batch + low * width, Variable(entries[row])
                place = unfinished + strip.start * shape.rows + row * width
                totals = [Variable(zeros()) for _ in strip.pieces]
                with when(low > 0):
                    for total, vector in zip(totals, strip.load_regrouped(place), strict=True):
                        total.value = vector
                asked = Variable(0)
                wanted = strip.width if shape.waits_for_memory else select(is_last, strip.width, 0)
                if not PREFETCHES_IN_SUMS:
                    _ask_for(sinks, piece, 0, wanted)
                factors = weights.load(first + row, strip, weights.column_noise(strip))
                for sample in set_bits(masks[row]):
                    if shape.waits_for_memory and PREFETCHES_IN_SUMS:
                        for sink in sinks:
                            sink.prefetch(piece + asked.value)
                        asked.value += strip.width // 12  # done after a dozen samples
                    vectors, dot = strip.load_regrouped(samples + sample * width), dots.load(entry.value)
                    for total, factor, vector in zip(totals, factors, vectors, strict=True):
                        total.add_product(values[sample * shape.rows + row], vector)
                        dot = multiply_add(factor, vector, dot)
                    if input_gradient is not None:
                        dots.store(entry.value, dot)
                        entry.value += LANES
                if PREFETCHES_IN_SUMS:
                    _ask_for(sinks, piece, asked.value, wanted)
                with when(is_last.equals(0)):
                    strip.store_regrouped(place, [total.value for total in totals])
                with when(is_last):
                    _hand_over(sinks, weights, first + row, strip, [total.value for total in totals])
            if input_gradient is not None:
                _store_input_gradients(shape, input_gradient + low * shape.inputs, first, count, values, masks, dots)


@Kernel
def backward(
    shape: Gradients,
    team: Team,
    input_gradient: Array | None,
    bias_gradient: Array,
    mean_gradient: Array,
    sigma_gradient: Array | None,
    gradient: Array,
    inputs: Array,
    mean: Array,
    sigma: Array | None,
    a: Array,
    b: Array,
    batch: Value,
) -> None:
    sinks = [_Stored(mean_gradient, mean), *([_Stored(sigma_gradient, sigma)] if sigma_gradient and sigma else [])]
    weights = Weights(shape.outputs, mean, sigma, a, b)
    differentiate(shape, team, input_gradient, bias_gradient, sinks, gradient, inputs, weights, batch)


def _store_input_gradients(
    shape: Gradients, result: Array, first: Value, count: Value, values: Array, masks: Array, dots: Array
) -> None:
    """Adds up each dot product, in place of its input. The inputs that were not marked are zero already."""
    entry = Variable(0)
    for row in loop(minimum(shape.rows, shape.inputs - first)):
        for sample in set_bits(masks[row]):
            values[sample * shape.rows + row] = dots.load(entry.value).total()
            dots.store(entry.value, zeros())
            entry.value += LANES
    for sample in loop(count):
        for row in loop(0, shape.rows, LANES):
            vector = values.load(sample * shape.rows + row)
            result.prefetch(sample * shape.inputs + first + row + shape.rows)
            result.store(sample * shape.inputs + first + row, vector, left_of(shape.inputs, first + row, shape.rows))
