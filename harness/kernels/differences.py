"""Convolution of screens [B, height, width, in] with weights [kernel, kernel, in, out], through their differences.

A convolution of x equals one of x's differences with the weights' running sums. A screen is flat along most of a row
and alike from one frame of its stack to the next, even when it scrolls or is shifted and scaled. So after taking
differences along the row and across the channels, about one input in twenty is not zero, and only those are read.

The screen is cut into blocks of stride x stride pixels. A difference in a block adds to the outputs whose windows hold
that block, and equally to all outputs further right. The kernels walk along a row of blocks with those in registers.

Bytes count as 1/255 each. The outputs are a multiple of LANES.
"""

import math
from collections.abc import Iterator

from harness.kernels.compiler import REGISTERS, Kernel, Team
from harness.kernels.geometry import Geometry
from harness.kernels.language import (
    FLOAT,
    INT16,
    INTEGER,
    LANES,
    WORD,
    Array,
    Value,
    Variable,
    loop,
    multiply_add,
    rectify,
    scratch,
    select,
    set_bits,
    when,
    zeros,
)

PARTS = 4  # of a batch, whose gradients are summed apart: fixed, so that the order does not depend on the threads
_AHEAD = 3  # rows; with so many mispredicted branches, the processor does not fetch them in time by itself


def suits(shape: Geometry) -> bool:
    return shape.inputs < LANES and shape.stride * shape.inputs <= WORD and shape.stride <= shape.kernel <= 16


def _largest_divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, max(1, most) + 1) if number % divisor == 0)


class _Plan:
    """The table of running sums has a part for each group of kernel rows and channels that fits in registers.

    A part is [entry of a block, output row, column, channel]. Column 0 is the leftmost output that holds the block,
    and the last column stands for all outputs to the right of it.
    """

    def __init__(self, shape: Geometry, screens: Array) -> None:
        self.shape, self.columns = shape, shape.taps + 1
        self._screens, self._has_bytes = screens, screens.element_size == 1
        self.blocks, self.block_rows = shape.out_width + shape.taps - 1, shape.out_height + shape.taps - 1
        self.line = max(8, 1 << (shape.stride * shape.inputs - 1).bit_length())  # room for one line of a block
        self.entries = shape.stride * self.line
        self.words = math.ceil(self.entries / WORD)
        room = REGISTERS * 3 // 4 // self.columns
        self.rows = _largest_divisor(shape.taps, room)
        self.channels = LANES * _largest_divisor(shape.outputs // LANES, room // self.rows)
        self.entry_size = self.rows * self.columns * self.channels
        self.table_size = self.entries * shape.taps * self.columns * shape.outputs
        # Of the present row of blocks. Bytes' differences fit in half the room, and few are ever needed as floats.
        self.values = scratch(self.blocks * self.entries, INT16 if self._has_bytes else FLOAT)
        self.masks = scratch(self.blocks * self.words, INTEGER)
        self.masks.clear(self.blocks * self.words)
        self.places = [
            (row, column, channel)
            for row in range(self.rows)
            for column in range(self.columns)
            for channel in range(0, self.channels, LANES)
        ]

    def part(self, table: Array, tap: Value, channel: Value) -> Array:
        group = tap // self.rows * (self.shape.outputs // self.channels) + channel // self.channels
        return table + group * (self.entries * self.entry_size)

    def sums_of_row(self, table: Array, kernel_row: Value, channel: Value) -> Iterator[tuple[int, int, Array]]:
        """Where the table holds the sum of a kernel row's weights from each pixel and input channel on."""
        shape, tap = self.shape, kernel_row // self.shape.stride
        start = self.part(table, tap, channel) + kernel_row % shape.stride * (self.line * self.entry_size)
        start += tap % self.rows * (self.columns * self.channels) + channel % self.channels
        for entry in range(shape.stride * shape.inputs):
            for column in range(self.columns):
                pixel = max(0, (shape.taps - 1 - column) * shape.stride + entry // shape.inputs)
                if pixel < shape.kernel:
                    yield pixel, entry % shape.inputs, start + (entry * self.entry_size + column * self.channels)

    def take_differences(self, sample: Value, block_row: Value) -> None:
        screens, shape, piece = self._screens, self.shape, self.shape.stride * self.shape.inputs
        length = shape.width * shape.inputs
        for line in loop(shape.stride):
            y = block_row * shape.stride + line - shape.top
            source, is_inside = screens + (sample * shape.height + y) * length, (y >= 0) & (y < shape.height)

            def read(start: int, source: Array = source) -> Value:
                skipped = max(0, -start)
                count = min(piece, length - start) - skipped
                found = source.load_raw(start + skipped, count, self.line)
                found = found.widened(INT16) if self._has_bytes else found
                return found.lanes([lane - skipped if lane >= skipped else None for lane in range(self.line)])

            masks = [(block * self.words * WORD + line * self.line) // 8 for block in range(self.blocks)]
            for position in range(0, length, LANES * 4 // screens.element_size):
                source.prefetch(_AHEAD * shape.stride * length + position)
            with when(is_inside):
                for block in range(self.blocks):
                    start = block * piece - shape.left * shape.inputs
                    along = read(start) - read(start - shape.inputs)
                    earlier = [lane - 1 if lane % shape.inputs and lane < piece else None for lane in range(self.line)]
                    across = along - along.lanes(earlier)
                    self.values.store(block * self.entries + line * self.line, across)
                    self.masks.store_bits(masks[block], across.differs_from(0))
            with when(is_inside.equals(0)):
                for mask in masks:
                    self.masks.store_bits(mask, zeros().lanes([None] * self.line) > 0)

    def differences(self, block: Value, part: Array) -> Iterator[tuple[Value, Array]]:
        """A loop over those of a block that are not zero, each with its entry of the table."""
        for word in range(self.words):
            values, entries = self.values + block * self.entries + word * WORD, part + word * WORD * self.entry_size
            for bit in set_bits(self.masks[block * self.words + word]):
                yield values[bit].as_float(), entries + bit * self.entry_size

    def fetch_ahead(self, output_row: Array, x: Value) -> None:
        for channel in range(0, self.channels, LANES):
            output_row.prefetch((_AHEAD * self.shape.out_width + x) * self.shape.outputs + channel)

    def groups(self) -> Iterator[tuple[Value, Value]]:
        """A loop over the first tap and channel of each part."""
        for tap in loop(0, self.shape.taps, self.rows):
            for channel in loop(0, self.shape.outputs, self.channels):
                yield tap, channel

    def output_row(self, maps: Array, sample: Value, y: Value, outside: Array) -> Array:
        shape = self.shape
        start = maps + (sample * shape.out_height + y) * (shape.out_width * shape.outputs)
        return start.unless((y < 0) | (y >= shape.out_height), outside)


def _running_sums(plan: _Plan, weight: Array, scale: float) -> Array:
    shape, table = plan.shape, scratch(plan.table_size)
    if shape.kernel % shape.stride:
        table.clear(plan.table_size)
    for row in loop(shape.kernel):
        for channel in loop(0, shape.outputs, LANES):
            sums: dict[tuple[int, int], Value] = {}
            for pixel in reversed(range(shape.kernel)):
                across = zeros()
                for frame in reversed(range(shape.inputs)):
                    across += weight.load(
                        ((row * shape.kernel + pixel) * shape.inputs + frame) * shape.outputs + channel
                    )
                    sums[pixel, frame] = across + sums.get((pixel + 1, frame), zeros())
            for pixel, frame, place in plan.sums_of_row(table, row, channel):
                place.store(0, sums[pixel, frame] * scale)
    return table


@Kernel
def forward(shape: Geometry, team: Team, out: Array, screens: Array, weight: Array, bias: Array, batch: Value) -> None:
    plan, row_size = _Plan(shape, screens), shape.out_width * shape.outputs
    table, spare = _running_sums(plan, weight, screens.unit), scratch(row_size)
    spare.clear(row_size)
    for sample in loop(*team.share(batch)):
        for block_row in loop(plan.block_rows):
            plan.take_differences(sample, block_row)
            for tap, first in plan.groups():
                targets = [
                    plan.output_row(out, sample, block_row - tap - row, spare) + first for row in range(plan.rows)
                ]
                sums, part = {place: Variable(zeros()) for place in plan.places}, plan.part(table, tap, first)
                for block in loop(plan.blocks):
                    for difference, entry in plan.differences(block, part):
                        for index, total in enumerate(sums.values()):
                            total.add_product(difference, entry.load(index * LANES))
                    plan.fetch_ahead(targets[0], block)
                    with when(block >= shape.taps - 1):
                        for row, column, channel in plan.places:
                            if column == 0:
                                place = targets[row] + (block - (shape.taps - 1)) * shape.outputs + channel
                                _add_row(shape, place, sums[row, 0, channel].value, tap + row, bias + first + channel)
                    for row, column, channel in plan.places:
                        if column < shape.taps:
                            sums[row, column, channel].value = sums[row, column + 1, channel].value


def _add_row(shape: Geometry, place: Array, value: Value, tap: Value, bias: Array) -> None:
    """An output is the bias and then one sum for each tap, from the top."""
    total = place.unless(tap.equals(0), bias).load(0) + value
    place.store(0, select(tap.equals(shape.taps - 1), rectify(total), total) if shape.rectified else total)


@Kernel
def weight_gradient(
    shape: Geometry,
    team: Team,
    results: Array,
    bias_gradients: Array,
    gradient: Array,
    out: Array | None,
    screens: Array,
    batch: Value,
) -> None:
    """Gives PARTS of each gradient, for the caller to add up."""
    plan, row_size = _Plan(shape, screens), shape.out_width * shape.outputs
    table, blank = scratch(plan.table_size), scratch(row_size)
    blank.clear(row_size)
    for share in loop(*team.share(PARTS)):
        biases = bias_gradients + share * shape.outputs
        table.clear(plan.table_size)
        biases.clear(shape.outputs)
        for sample in loop(share * batch // PARTS, (share + 1) * batch // PARTS):
            for block_row in loop(plan.block_rows):
                plan.take_differences(sample, block_row)
                for tap, first in plan.groups():
                    rows = [
                        [
                            plan.output_row(maps, sample, block_row - tap - row, blank) + first
                            for row in range(plan.rows)
                        ]
                        for maps in ([gradient] if out is None else [gradient, out])
                    ]
                    totals = _walk_leftwards(plan, plan.part(table, tap, first), rows, blank)
                    with when(tap.equals(0)):
                        for channel, total in totals.items():
                            biases.store(first + channel, biases.load(first + channel) + total)
        _undo_running_sums(
            plan, results + share * (shape.kernel**2 * shape.inputs * shape.outputs), table, screens.unit
        )


def _walk_leftwards(plan: _Plan, part: Array, rows: list[list[Array]], blank: Array) -> dict[int, Value]:
    """Adds a row of blocks to the table's gradient. Returns the sums of the first row of the outputs' gradient."""
    shape, held = plan.shape, {place: Variable(zeros()) for place in plan.places}
    for turn in loop(plan.blocks):
        block = plan.blocks - 1 - turn
        x = block - (shape.taps - 1)
        for maps in rows:
            plan.fetch_ahead(maps[0], turn)
        for row, column, channel in reversed(plan.places):
            if column == shape.taps:
                held[row, column, channel].value += held[row, column - 1, channel].value
            elif column > 0:
                held[row, column, channel].value = held[row, column - 1, channel].value
            else:
                value, *result = ((maps[row] + x * shape.outputs).unless(x < 0, blank).load(channel) for maps in rows)
                held[row, 0, channel].value = select(result[0] > 0, value, 0) if result else value
        for difference, entry in plan.differences(block, part):
            for index, factor in enumerate(held.values()):
                entry.store(index * LANES, multiply_add(difference, factor.value, entry.load(index * LANES)))
    return {
        channel: held[0, shape.taps, channel].value + held[0, shape.taps - 1, channel].value
        for channel in range(0, plan.channels, LANES)
    }


def _undo_running_sums(plan: _Plan, result: Array, table: Array, scale: float) -> None:
    """A weight's gradient is that of every sum that holds it."""
    shape = plan.shape
    for row in loop(shape.kernel):
        for channel in loop(0, shape.outputs, LANES):
            own: dict[tuple[int, int], Value] = {}
            for pixel, frame, place in plan.sums_of_row(table, row, channel):
                own[pixel, frame] = own.get((pixel, frame), zeros()) + place.load(0)
            sums = [zeros()] * shape.inputs
            for pixel in range(shape.kernel):
                across = zeros()
                for frame in range(shape.inputs):
                    across += own[pixel, frame]
                    sums[frame] += across
                    position = ((row * shape.kernel + pixel) * shape.inputs + frame) * shape.outputs + channel
                    result.store(position, sums[frame] * scale)
