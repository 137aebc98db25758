"""Lets one kernel read and write floats in either fp32 or bf16. NumPy has no bf16, so those arrays are uint16."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)


def _widen(typing_context, stored):  # type: ignore[no-untyped-def]
    """The float32 that an element of such an array stands for."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if stored == types.float32:
            return arguments[0]
        return builder.bitcast(builder.shl(builder.zext(arguments[0], _INT32), _INT32(16)), ir.FloatType())

    return types.float32(stored), generate


def _narrow(typing_context, value, array):  # type: ignore[no-untyped-def]
    """A float32 as an element of `array`: rounded to the nearest, ties to even, as torch does."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return arguments[0]
        bits = builder.bitcast(arguments[0], _INT32)
        is_odd = builder.and_(builder.lshr(bits, _INT32(16)), _INT32(1))
        rounded = builder.lshr(builder.add(bits, builder.add(is_odd, _INT32(0x7FFF))), _INT32(16))
        is_nan = builder.fcmp_unordered("uno", arguments[0], arguments[0])  # rounding could carry one round to zero
        return builder.trunc(builder.select(is_nan, _INT32(0x7FC0), rounded), _INT16)

    return array.dtype(types.float32, array), generate


widen: Any = intrinsic(_widen)
narrow: Any = intrinsic(_narrow)
