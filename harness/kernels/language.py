"""A small language for vector code. Running a Python function on these objects writes that function out as LLVM.

Plain Python (`for` over a `range`, `if`, arithmetic on ints) happens while the kernel is written, so it unrolls and
costs nothing. `loop`, `set_bits`, `when` and arithmetic on a `Value` happen when the kernel runs.

A vector has LANES floats on every processor, and LLVM may not reorder a sum. So a kernel gives the same bits wherever
multiplication and addition can be fused. Positions count elements, and nothing here checks bounds.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from llvmlite import ir

LANES = 16  # floats in a vector, and in a cache line
WORD = 64  # bits in a mask

FLOAT = ir.FloatType()
INTEGER, INT32, INT16, BYTE = map(ir.IntType, (64, 32, 16, 8))
BFLOAT = INT16  # the upper half of a float
_BIT = ir.IntType(1)


class Writer:
    """The function that is being written."""

    builder: ClassVar[Any]
    allocations: ClassVar[list[Any]]

    @classmethod
    @contextmanager
    def writing(cls, function: Any) -> Iterator[None]:
        cls.builder, cls.allocations = ir.IRBuilder(function.append_basic_block()), []
        yield
        for allocation in cls.allocations:
            call("free", ir.VoidType(), allocation)
        cls.builder.ret_void()


def call(name: str, result: Any, *arguments: Any) -> Any:
    module, kind = Writer.builder.module, ir.FunctionType(result, [argument.type for argument in arguments])
    return Writer.builder.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


def _element(kind: Any) -> Any:
    return getattr(kind, "element", kind)


def _suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    return (f"v{kind.count}" if isinstance(kind, ir.VectorType) else "") + _element(kind).intrinsic_name


def _shuffle(left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return Writer.builder.shuffle_vector(left, right, ir.VectorType(INT32, len(lanes))(list(lanes)))


def _spread(code: Any, count: int) -> Any:
    kind = ir.VectorType(code.type, count)
    if isinstance(code, ir.Constant):
        return kind([code] * count)
    first = Writer.builder.insert_element(kind(None), code, INT32(0))
    return _shuffle(first, first, [0] * count)


def _alike(*operands: "Operand") -> list[Any]:
    """As LLVM values of one type: Python's numbers take the others' type, and scalars fill a vector."""
    kinds = [operand.code.type for operand in operands if isinstance(operand, Value)]
    kinds = kinds or [FLOAT if isinstance(operands[0], float) else INTEGER]
    codes = [operand.code if isinstance(operand, Value) else _element(kinds[0])(operand) for operand in operands]
    count = max(getattr(kind, "count", 0) for kind in kinds)
    return [_spread(code, count) if count and not isinstance(code.type, ir.VectorType) else code for code in codes]


def _arithmetic(on_integers: str, on_floats: str = "", *, swapped: bool = False) -> Callable[..., "Value"]:
    def apply(self: "Value", other: "Operand") -> "Value":
        left, right = _alike(other, self) if swapped else _alike(self, other)
        return Value(getattr(Writer.builder, on_floats if _element(left.type) == FLOAT else on_integers)(left, right))

    return apply


def _comparison(symbol: str) -> Callable[..., "Value"]:
    def apply(self: "Value", other: "Operand") -> "Value":
        builder, (left, right) = Writer.builder, _alike(self, other)
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered  # NaN differs from everything
        return Value((on_floats if _element(left.type) == FLOAT else builder.icmp_signed)(symbol, left, right))

    return apply


class Value:
    """An integer, a float or a truth, or a vector of them. `//` and `%` take no negative numbers."""

    def __init__(self, code: Any) -> None:
        self.code = code

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __floordiv__, __rfloordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("udiv", swapped=True), _arithmetic("urem")
    __and__ = __rand__ = _arithmetic("and_")
    __or__, __rshift__, __rlshift__ = _arithmetic("or_"), _arithmetic("lshr"), _arithmetic("shl", swapped=True)
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    equals, differs_from = _comparison("=="), _comparison("!=")

    def __abs__(self) -> "Value":
        return _intrinsic("fabs", self) if _element(self.code.type) == FLOAT else _intrinsic("smax", self, 0 - self)

    def __bool__(self) -> bool:
        raise TypeError("this is known only when the kernel runs: use `when` or `select`")

    def lanes(self, sources: Sequence[int | None]) -> "Value":
        """A vector of these lanes, with zero for None."""
        kind = self.code.type
        return Value(_shuffle(self.code, kind(None), [kind.count if lane is None else lane for lane in sources]))

    def bits(self) -> "Value":
        """A vector of truths as a mask."""
        return Value(Writer.builder.zext(Writer.builder.bitcast(self.code, ir.IntType(self.code.type.count)), INTEGER))

    def widened(self, kind: Any) -> "Value":
        """A vector of unsigned integers as longer ones."""
        return Value(Writer.builder.zext(self.code, ir.VectorType(kind, self.code.type.count)))

    def as_float(self) -> "Value":
        """Of one number."""
        return self if self.code.type == FLOAT else Value(Writer.builder.sitofp(self.code, FLOAT))

    def total(self) -> "Value":
        """The sum of the lanes, by halves."""
        count = self.code.type.count
        if count == 1:
            return Value(Writer.builder.extract_element(self.code, INT32(0)))
        return (self.lanes(range(count // 2)) + self.lanes(range(count // 2, count))).total()


Operand = Value | int | float
Index = Value | int


def zeros(kind: Any = FLOAT) -> Value:
    return Value(ir.VectorType(kind, LANES)(None))


def _intrinsic(name: str, *operands: Operand) -> Value:
    codes = _alike(*operands)
    return Value(call(f"llvm.{name}.{_suffix(codes[0].type)}", codes[0].type, *codes))


def multiply_add(left: Operand, right: Operand, total: Operand) -> Value:
    return _intrinsic("fmuladd", left, right, total)


def square_root(value: Value) -> Value:
    return _intrinsic("sqrt", value)


def minimum(left: Index, right: Index) -> Value:
    return _intrinsic("smin", left, right)


def left_of(total: int, start: Value, step: int) -> Index:
    """How many are left from `start` on, where that can be fewer than a whole step."""
    return total - start if total % step else step


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    codes = _alike(chosen, otherwise)
    if isinstance(condition.code.type, ir.VectorType) and not isinstance(codes[0].type, ir.VectorType):
        codes = [_spread(code, condition.code.type.count) for code in codes]
    return Value(Writer.builder.select(condition.code, *codes))


def rectify(value: Value) -> Value:
    return select(value < 0, 0, value)  # keeps NaN, so that divergence shows


def count_bits(mask: Value) -> Value:
    return _intrinsic("ctpop", mask)


class Variable:
    """What a loop carries from one turn to the next. It lives in a register."""

    def __init__(self, initial: Operand) -> None:
        (code,) = _alike(initial)
        with Writer.builder.goto_entry_block():
            self._place = Writer.builder.alloca(code.type)
        Writer.builder.store(code, self._place)

    @property
    def value(self) -> Value:
        return Value(Writer.builder.load(self._place))

    @value.setter
    def value(self, value: Value) -> None:
        Writer.builder.store(value.code, self._place)

    def add_product(self, left: Operand, right: Operand) -> None:
        self.value = multiply_add(left, right, self.value)


class Array:
    """Memory from some position on. Vectors of bytes and bf16 are read as floats, and rounded to be written."""

    def __init__(self, pointer: Any) -> None:
        self._pointer, self._kind = pointer, pointer.type.pointee

    @property
    def element_size(self) -> int:
        return 4 if self._kind == FLOAT else self._kind.width // 8

    @property
    def unit(self) -> float:
        """What a stored 1 stands for in an image."""
        return 1 / 255 if self._kind == BYTE else 1.0

    def __add__(self, offset: Index) -> "Array":
        return type(self)(Writer.builder.gep(self._pointer, _alike(offset)))

    def unless(self, condition: Value, other: "Array") -> "Array":
        return Array(Writer.builder.select(condition.code, other._pointer, self._pointer))

    def _alignment(self, count: int) -> int:
        """In bytes, of a vector of `count` elements."""
        return 1

    def _as(self, kind: Any, position: Index) -> Any:
        return Writer.builder.bitcast((self + position)._pointer, kind.as_pointer())

    def __getitem__(self, position: Index) -> Value:
        return Value(Writer.builder.load((self + position)._pointer))

    def __setitem__(self, position: Index, value: Operand) -> None:
        Writer.builder.store(_alike(value)[0], (self + position)._pointer)

    def store_bits(self, byte: Index, truths: Value) -> None:
        """Writes whole bytes of a mask."""
        kind = ir.IntType(truths.code.type.count)
        place = Array(self._as(BYTE, 0))._as(kind, byte)
        Writer.builder.store(Writer.builder.bitcast(truths.code, kind), place, align=1)

    def load_raw(self, position: Index, count: Index, lanes: int) -> Value:
        """A vector of `count` elements as they are stored, filled up with zeros."""
        builder, kind = Writer.builder, ir.VectorType(self._kind, lanes)
        if isinstance(count, Value):
            name, place = f"llvm.masked.load.{_suffix(kind)}.p0", self._as(kind, position)
            code = call(name, kind, place, INT32(1), _first_lanes(count, lanes), kind(None))
        elif count <= 0:
            code = kind(None)
        else:
            code = builder.load(
                self._as(ir.VectorType(self._kind, min(count, lanes)), position), align=self._alignment(count)
            )
            if count < lanes:
                code = Value(code).lanes([lane if lane < count else None for lane in range(lanes)]).code
        return Value(code)

    def load(self, position: Index, count: Index = LANES, *, lanes: int = LANES) -> Value:
        raw = self.load_raw(position, count, lanes)
        if self._kind == BYTE:
            return Value(Writer.builder.sitofp(raw.widened(INT32).code, ir.VectorType(FLOAT, lanes)))
        return _from_bfloat(raw.code) if self._kind == BFLOAT else raw

    def store(self, position: Index, vector: Value, count: Index | None = None) -> None:
        """Writes the vector, or its first `count` lanes."""
        is_stored_so = vector.code.type.element == self._kind
        code = vector.code if is_stored_so else {BFLOAT: _to_bfloat, BYTE: _to_bytes}[self._kind](vector)
        if isinstance(count, Value):
            name, place = f"llvm.masked.store.{_suffix(code.type)}.p0", self._as(code.type, position)
            call(name, ir.VoidType(), code, place, INT32(1), _first_lanes(count, code.type.count))
            return
        if count is not None and count < code.type.count:
            code = Value(code).lanes(range(count)).code
        Writer.builder.store(code, self._as(code.type, position), align=self._alignment(code.type.count))

    def clear(self, count: Index) -> None:
        """Zeroes whole vectors."""
        for position in loop(0, count, LANES):
            self.store(position, zeros(self._kind))

    def prefetch(self, position: Index) -> None:
        """Asks for a line in the second-level cache. Only a hint, so it may reach past the array's end."""
        call("llvm.prefetch.p0", ir.VoidType(), self._as(BYTE, position), *map(INT32, (0, 2, 1)))


def _first_lanes(count: Value, lanes: int) -> Any:
    numbers = Value(ir.VectorType(INT32, lanes)(list(range(lanes))))
    return (numbers < Value(Writer.builder.trunc(count.code, INT32))).code


def _to_bfloat(vector: Value) -> Any:
    """To the nearest, ties to even. NaN is set apart, since rounding could carry one round to zero."""
    builder, lanes = Writer.builder, vector.code.type.count
    bits = Value(builder.bitcast(vector.code, ir.VectorType(INT32, lanes)))
    rounded = select(vector.differs_from(vector), 0x7FC0, (bits + (bits >> 16 & 1) + 0x7FFF) >> 16)
    return builder.trunc(rounded.code, ir.VectorType(BFLOAT, lanes))


def _from_bfloat(code: Any) -> Value:
    builder, lanes = Writer.builder, code.type.count
    bits = Value(builder.zext(code, ir.VectorType(INT32, lanes))) * 2**16
    return Value(builder.bitcast(bits.code, ir.VectorType(FLOAT, lanes)))


def as_bfloat(vector: Value) -> Value:
    return _from_bfloat(_to_bfloat(vector))


def _to_bytes(vector: Value) -> Any:
    """To the nearest from 0 to 255, ties to even."""
    builder, lanes = Writer.builder, vector.code.type.count
    rounded = _intrinsic("roundeven", rectify(select(vector < 255, vector, 255)))
    return builder.trunc(builder.fptosi(rounded.code, ir.VectorType(INT32, lanes)), ir.VectorType(BYTE, lanes))


def scratch(count: Index, kind: Any = FLOAT) -> Array:
    """Memory of this thread's own, on a cache line, until the kernel returns. Not for use inside a loop or branch."""
    size = (count + LANES - 1) // LANES * LANES * (8 if kind == INTEGER else 4)
    Writer.allocations.append(call("aligned_alloc", BYTE.as_pointer(), INTEGER(64), *_alike(size)))
    return Array(Writer.builder.bitcast(Writer.allocations[-1], kind.as_pointer()))


@contextmanager
def _while(condition: Callable[[], Value]) -> Iterator[None]:
    builder = Writer.builder
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().code, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(end)


def loop(start: Index, stop: Index | None = None, step: int = 1) -> Iterator[Value]:
    """As `range`, upwards. The body is written once, and must not `break`."""
    start, stop = (0, start) if stop is None else (start, stop)
    index = Variable(start)
    with _while(lambda: index.value < stop):
        yield index.value
        index.value += step


def set_bits(mask: Value) -> Iterator[Value]:
    """A loop over the positions of a mask's ones, upwards."""
    rest = Variable(mask)
    with _while(lambda: rest.value.differs_from(0)):
        yield Value(Writer.builder.cttz(rest.value.code, _BIT(1)))
        rest.value &= rest.value - 1


def when(condition: Value) -> Any:
    """`with when(condition):`"""
    return Writer.builder.if_then(condition.code)
