"""Small dense matrices: their product, with a block of the result held in registers, and the sum of their rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.kernels.compiler import REGISTERS, STRIP, Kernel, Team
from harness.kernels.language import (
    INT32,
    INTEGER,
    LANES,
    WORD,
    Array,
    Index,
    Value,
    Variable,
    left_of,
    loop,
    minimum,
    select,
    set_bits,
    when,
    zeros,
)

_SUMS = REGISTERS * 3 // 4
_WIDEST = _SUMS // 6  # vectors


class Matrix(NamedTuple):
    elements: Array
    row_stride: int
    column_stride: int = 1  # only the left factor may have another


def _block(columns: int) -> tuple[int, int]:
    """The height and width of what is held in registers."""
    vectors = max(count for count in range(1, _WIDEST + 1) if columns // LANES % count == 0)
    return min(12, _SUMS // vectors), vectors * LANES


class Wanted:
    """Memory that is needed next. It is asked for little by little during some products, and so arrives for free."""

    def __init__(self, elements: Array, count: int, products: int, sizes: tuple[int, int, int]) -> None:
        (rows, inner, columns), (height, width) = sizes, _block(sizes[2])
        steps = products * math.ceil(rows / height) * inner * columns // width
        strips = products * rows * math.ceil(inner / WORD) * math.ceil(columns / STRIP)
        self._elements, self._reached = elements, Variable(0)
        self._per_step, self._per_strip = min(LANES, math.ceil(count / steps)), min(STRIP * 4, -(-count // strips))

    def _advance(self, count: int) -> None:
        for offset in range(0, count, LANES):
            self._elements.prefetch(self._reached.value + offset)
        self._reached.value += count

    def after_step(self) -> None:
        self._advance(self._per_step)

    def after_strip(self) -> None:
        self._advance(self._per_strip)


def multiply(
    out: Matrix,
    left: Matrix,
    right: Matrix,
    sizes: tuple[Index, Index, int],
    wanted: Sequence[Wanted] = (),
    *,
    adding: bool = False,
) -> None:
    """out = left @ right, on top of what it holds if `adding`. `sizes`: rows, inner, and columns in whole vectors."""
    (rows, inner, columns), (tallest, width) = sizes, _block(sizes[2])
    for column in loop(0, columns, width):
        done: Index = 0
        for height in (tallest, 3, 1):
            stop = done + (rows - done) // height * height
            for row in loop(done, stop, height):
                target = out.elements + row * out.row_stride + column
                sums = {
                    (i, j): Variable(target.load(i * out.row_stride + j) if adding else zeros())
                    for i in range(height)
                    for j in range(0, width, LANES)
                }
                for step in loop(inner):
                    for memory in wanted:
                        memory.after_step()
                    factors = left.elements + row * left.row_stride + step * left.column_stride
                    line = right.elements + step * right.row_stride + column
                    vectors = {j: line.load(j) for j in range(0, width, LANES)}
                    for (i, j), total in sums.items():
                        total.add_product(factors[i * left.row_stride], vectors[j])
                for (i, j), total in sums.items():
                    target.store(i * out.row_stride + j, total.value)
            done = stop


def _mark(masks: Array, left: Matrix, rows: Index, first: Value, inner: Index) -> None:
    """For each row, which of WORD elements from `first` on are not zero."""
    if left.column_stride == 1:
        for row in loop(rows):
            values = left.elements.load(row * left.row_stride + first, left_of(inner, first, WORD), lanes=WORD)
            masks[row] = values.differs_from(0).bits()
        return
    for row in loop(0, rows, LANES):
        marks, bit = Variable(zeros(INT32)), Variable(zeros(INT32) + 1)
        for step in loop(inner):
            marks.value |= select(left.elements.load(step * left.column_stride + row).differs_from(0), bit.value, 0)
            bit.value += bit.value
        masks.store(row, marks.value.widened(INTEGER))


def multiply_sparse(
    masks: Array,
    out: Matrix,
    left: Matrix,
    right: Matrix,
    sizes: tuple[Index, Index, int],
    wanted: Sequence[Wanted] = (),
    *,
    adding: bool = False,
) -> None:
    """The same sums as `multiply` makes, without the terms whose left factor is zero.

    `masks` is room for one in each row, and the columns are whole strips. A transposed `left` has rows in whole
    vectors, and at most 32 columns.
    """
    (rows, inner, columns), offsets = sizes, range(0, STRIP, LANES)
    for first in loop(0, inner, WORD):  # so many rows of a strip of `right` stay in the first-level cache
        _mark(masks, left, rows, first, inner)
        for column in loop(0, columns, STRIP):
            lines = right.elements + first * right.row_stride + column
            for row in loop(rows):
                for memory in wanted:
                    memory.after_strip()
                target = out.elements + row * out.row_stride + column
                factors = left.elements + row * left.row_stride + first * left.column_stride
                is_begun = first >= (0 if adding else WORD)
                with when(masks[row].differs_from(0) | is_begun.equals(0)):
                    sums = [Variable(zeros()) for _ in offsets]
                    with when(is_begun):
                        for offset, total in zip(offsets, sums, strict=True):
                            total.value = target.load(offset)
                    for step in set_bits(masks[row]):
                        line = lines + step * right.row_stride
                        for offset, total in zip(offsets, sums, strict=True):
                            total.add_product(factors[step * left.column_stride], line.load(offset))
                    for offset, total in zip(offsets, sums, strict=True):
                        target.store(offset, total.value)


@Kernel
def add_rows(rows: int, team: Team, out: Array, elements: Array, columns: Value) -> None:
    for vector in loop(*team.share((columns + LANES - 1) // LANES)):
        position, count = vector * LANES, minimum(columns - vector * LANES, LANES)
        out.store(
            position, sum((elements.load(row * columns + position, count) for row in range(rows)), zeros()), count
        )
