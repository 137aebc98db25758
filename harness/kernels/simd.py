"""Vector building blocks in portable LLVM, which lowers them to AVX2, AVX-512 or NEON.

Numba's own vectorizer will not keep a row of sums in registers across a loop, and that is where the speed is.
Positions count elements from the start of a C-contiguous array, and nothing here checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

WORD = 64  # elements per bit mask
WIDE, NARROW = 64, 32  # floats per strip; 64 fills half of AVX2's registers
LANES = 8
_LINE_BITS = 512  # of a cache line

# For a helper that allocates nothing. Numba would count references to its arrays atomically, which stalls on memory.
inner_loop = register_jitable(_nrt=False, fastmath={"contract"}, forceinline=True)

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@register_jitable
def scratch(size: int) -> np.ndarray:
    """Floats that start on a cache line. Numba's own arrays may not, and then each AVX-512 load touches two."""
    room = np.empty(size + 16, np.float32)
    start = -np.int64(room.ctypes.data) % 64 // 4
    return room[start : start + size]


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def _address(self, data: Any, position: Any, width: int) -> Any:
        vector = ir.VectorType(data.type.pointee, width)
        return self.builder.bitcast(self.builder.gep(data, [position]), vector.as_pointer())

    def load(self, data: Any, position: Any, width: int) -> Any:
        return self.builder.load(self._address(data, position, width), align=1)

    def store(self, vector: Any, data: Any, position: Any) -> None:
        self.builder.store(vector, self._address(data, position, vector.type.count), align=1)

    def offset(self, base: Any, offsets: Any, entry: Any) -> Any:
        return self.builder.add(base, self.builder.sext(self.builder.load(self.builder.gep(offsets, [entry])), _INT64))

    def repeat(self, values: Any, entry: Any, width: int) -> Any:
        builder, kind = self.builder, ir.VectorType(values.type.pointee, width)
        first = builder.insert_element(kind(None), builder.load(builder.gep(values, [entry])), _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, width)(None))

    def multiply_add(self, left: Any, right: Any, total: Any) -> Any:
        kind, name = ir.FunctionType(total.type, [total.type] * 3), f"llvm.fmuladd.v{total.type.count}f32"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), [left, right, total])

    def for_each_width(self, width: Any, emit: Any) -> None:
        with self.builder.if_else(self.builder.icmp_signed("==", width, _INT64(WIDE))) as branches:
            for branch, constant in zip(branches, (WIDE, NARROW), strict=True):
                with branch:
                    emit(constant)


def _gather(typing_context, out, at, rows, base, offsets, values, start, stop, width):  # type: ignore[no-untyped-def]
    """out[at : at + width] += sum of values[i] * rows[base + offsets[i] :][:width], for start <= i < stop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Emitter(context, builder, signature, arguments)
        out, at, rows, base, offsets, values, start, stop, width = code.arguments

        def emit(width: int) -> None:
            def add(total: Any, entry: Any) -> None:
                row = code.load(rows, code.offset(base, offsets, entry), width)
                builder.store(code.multiply_add(code.repeat(values, entry, width), row, builder.load(total)), total)

            total, rest = cgutils.alloca_once_value(builder, code.load(out, at, width)), start
            if width == NARROW:  # one narrow sum would leave the processor waiting on each addition
                other = cgutils.alloca_once_value(builder, builder.load(total).type(None))
                rest = builder.sub(stop, builder.and_(builder.sub(stop, start), _INT64(1)))
                with cgutils.for_range_slice(builder, start, rest, _INT64(2)) as (entry, _):
                    add(total, entry)
                    add(other, builder.add(entry, _INT64(1)))
                builder.store(builder.fadd(builder.load(total), builder.load(other)), total)
            with cgutils.for_range(builder, stop, start=rest) as loop:
                add(total, loop.index)
            code.store(builder.load(total), out, at)

        code.for_each_width(width, emit)

    return types.void(out, at, rows, base, offsets, values, start, stop, width), generate


def _scatter(typing_context, source, at, rows, base, offsets, values, start, stop, width):  # type: ignore[no-untyped-def]
    """rows[base + offsets[i] :][:width] += values[i] * source[at : at + width], for start <= i < stop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Emitter(context, builder, signature, arguments)
        source, at, rows, base, offsets, values, start, stop, width = code.arguments

        def emit(width: int) -> None:
            strip = code.load(source, at, width)
            with cgutils.for_range(builder, stop, start=start) as loop:
                position = code.offset(base, offsets, loop.index)
                total = code.multiply_add(
                    code.repeat(values, loop.index, width), strip, code.load(rows, position, width)
                )
                code.store(total, rows, position)

        code.for_each_width(width, emit)

    return types.void(source, at, rows, base, offsets, values, start, stop, width), generate


def _dots(typing_context, source, at, rows, base, offsets, sums, start, stop):  # type: ignore[no-untyped-def]
    """Adds to the LANES partial sums at sums[i] the product source[at:][:WIDE] . rows[base + offsets[i] :][:WIDE]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Emitter(context, builder, signature, arguments)
        source, at, rows, base, offsets, sums, start, stop = code.arguments
        strip = {lane: code.load(source, builder.add(at, _INT64(lane)), LANES) for lane in range(0, WIDE, LANES)}
        with cgutils.for_range(builder, stop, start=start) as loop:
            row, place = code.offset(base, offsets, loop.index), builder.mul(loop.index, _INT64(LANES))
            total = code.load(sums, place, LANES)
            for lane, piece in strip.items():
                total = code.multiply_add(piece, code.load(rows, builder.add(row, _INT64(lane)), LANES), total)
            code.store(total, sums, place)

    return types.void(source, at, rows, base, offsets, sums, start, stop), generate


def _copy_strip(typing_context, source, source_at, target, target_at):  # type: ignore[no-untyped-def]
    """target[target_at:][:WIDE] = source[source_at:][:WIDE]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Emitter(context, builder, signature, arguments)
        source, source_at, target, target_at = code.arguments
        code.store(code.load(source, source_at, WIDE), target, target_at)

    return types.void(source, source_at, target, target_at), generate


def _prefetch(typing_context, array, start, stop):  # type: ignore[no-untyped-def]
    """Asks for array[start:stop] in the second-level cache. Only a hint, so it may reach past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, start, stop = _Emitter(context, builder, signature, arguments).arguments
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, start, stop, _INT64(_LINE_BITS // array.dtype.bitwidth)) as (position, _):
            address = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t)
            builder.call(hint, [address, _INT32(0), _INT32(2), _INT32(1)])

    return types.void(array, start, stop), generate


def _differences(typing_context, left, left_at, right, right_at):  # type: ignore[no-untyped-def]
    """A mask with one bit for each of the next WORD elements, set where the two differ. NaN always differs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Emitter(context, builder, signature, arguments)
        is_float = isinstance(signature.args[0].dtype, types.Float)
        compare = builder.fcmp_unordered if is_float else builder.icmp_unsigned
        left, left_at, right, right_at = code.arguments
        return builder.bitcast(compare("!=", code.load(left, left_at, WORD), code.load(right, right_at, WORD)), _INT64)

    return types.int64(left, left_at, right, right_at), generate


def _count_bits(typing_context, mask):  # type: ignore[no-untyped-def]
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


gather: Any = intrinsic(_gather)
scatter: Any = intrinsic(_scatter)
dots: Any = intrinsic(_dots)
copy_strip: Any = intrinsic(_copy_strip)
prefetch: Any = intrinsic(_prefetch)
differences: Any = intrinsic(_differences)
count_bits: Any = intrinsic(_count_bits)
