"""Compiles a kernel for one layer's shape and this processor, and calls it on one thread or several."""

import ctypes
import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import llvmlite
import numba
import torch
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

from harness.kernels import cache
from harness.kernels.language import BFLOAT, BYTE, FLOAT, INTEGER, LANES, Array, Index, Value, Writer

# Numba's variables, NUMBA_CPU_NAME and NUMBA_CPU_FEATURES, choose another processor here too.
_PROCESSOR = numba.config.CPU_NAME or binding.get_host_cpu_name()
_FEATURES = (
    binding.get_host_cpu_features().flatten() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)
# How many vectors fit in registers. Kernels choose their blocks by it, but never the order of a sum.
REGISTERS = 32 if "+avx512f" in _FEATURES.split(",") else 8
STRIP = (8 if REGISTERS == 32 else 4) * LANES  # enough sums to keep the processor busy while each waits for its last
# With AVX2's short vectors a sum's loads leave no slot free, and memory is better asked for between sums.
PREFETCHES_IN_SUMS = REGISTERS == 32

ELEMENTS = {torch.float32: FLOAT, torch.bfloat16: BFLOAT, torch.uint8: BYTE, torch.int64: INTEGER}
_SIGNATURE = ir.FunctionType(ir.VoidType(), [INTEGER] * 3)  # the arguments' address, this thread, how many threads
_CALLABLE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
ONE_WRITER = threading.Lock()


class Team(NamedTuple):
    """The threads that run a kernel together."""

    member: Value
    size: Value

    def share(self, count: Index) -> tuple[Value, Value]:
        """Where this thread's part of range(count) starts and stops."""
        return self.member * count // self.size, (self.member + 1) * count // self.size


class Kernel:
    """Decorates `function(shape, team, *arguments)`. Tensors reach it as `Array`s, ints as `Value`s, None as it is."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.name = function, f"{function.__module__}.{function.__name__}"


class _Code(NamedTuple):
    address: int
    call: Callable[[int, int, int], None]
    engine: Any  # owns the memory


class Launch:
    """A kernel with its arguments, which it keeps alive. It can be called again and again."""

    def __init__(self, kernel: Kernel, shape: Hashable, *arguments: Any, most_threads: int = 1) -> None:
        if not all(each.is_contiguous() for each in arguments if isinstance(each, Tensor)):
            raise ValueError(f"{kernel.name} takes only contiguous tensors")
        self.kernel, self.shape, self.arguments, self.most_threads = kernel, shape, arguments, most_threads
        kinds = tuple(each.dtype if isinstance(each, Tensor) else type(each) for each in arguments)
        self._code = _compiled(kernel, shape, kinds)
        numbers = [each.data_ptr() if isinstance(each, Tensor) else each or 0 for each in arguments]
        self._numbers = (ctypes.c_int64 * len(numbers))(*numbers)
        self._address = ctypes.addressof(self._numbers)

    def redirect(self, argument: int, address: int) -> None:
        """To other memory of the same shape, which the caller keeps alive."""
        self._numbers[argument] = address

    def __call__(self) -> None:
        if self.most_threads > 1 and (threads := min(numba.get_num_threads(), self.most_threads)) > 1:
            _call_together(self._code.address, self._address, threads)
        else:
            self._code.call(self._address, 0, 1)


def _write(kernel: Kernel, shape: Hashable, kinds: tuple[Any, ...]) -> str:
    module = ir.Module()
    function = ir.Function(module, _SIGNATURE, "kernel")
    with Writer.writing(function):
        builder, (address, member, size) = Writer.builder, function.args
        numbers = Array(builder.inttoptr(address, INTEGER.as_pointer()))

        def argument(index: int, kind: Any) -> Array | Value | None:
            if kind in ELEMENTS:
                return Array(builder.inttoptr(numbers[index].code, ELEMENTS[kind].as_pointer()))
            return {int: numbers[index], type(None): None}[kind]

        kernel.function(shape, Team(Value(member), Value(size)), *map(argument, range(len(kinds)), kinds))
    return str(module)


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(_PROCESSOR, _FEATURES, opt=2, jit=True)


def optimized(source: str, machine: Any, level: int) -> Any:
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=level)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module


def _object_code(source: str) -> bytes:
    machine = _machine()
    return machine.emit_object(optimized(source, machine, level=1))


@functools.cache
def _compiled(kernel: Kernel, shape: Hashable, kinds: tuple[Any, ...]) -> _Code:
    key = repr((kernel.name, shape, kinds, _PROCESSOR, _FEATURES, llvmlite.__version__))
    with ONE_WRITER:
        code = cache.remembered(key, lambda: _object_code(_write(kernel, shape, kinds)))
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        address = engine.get_function_address("kernel")
    return _Code(address, _CALLABLE(address), engine)


@intrinsic
def _call_address(typing_context, address, arguments, member, size):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _SIGNATURE.as_pointer()), values[1:])

    return types.void(*[types.int64] * 4), generate


@numba.njit(cache=True, parallel=True, nogil=True)
def _call_together(address: int, arguments: int, threads: int) -> None:
    for member in numba.prange(threads):
        _call_address(address, arguments, member, threads)
