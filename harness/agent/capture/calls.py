"""The cheapest call that repeats one of torch's operations, to the same bits, and into the same memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from harness.kernels import rectifier
from harness.kernels.compiler import Launch

# torch's own functions of these names take the same arguments, and cost half as much to call.
_PUBLIC = {"abs", "add", "addcmul", "addmm", "argmax", "copysign", "eq", "mm", "mul", "neg", "sqrt", "stack", "sub"}
# Common operations for which torch has no quick `out=` form of the same name.
_DIRECT: dict[str, Callable[..., Callable[[], Any]]] = {
    "aten::relu": lambda out, x: partial(torch.clamp_min, x, 0, out=out),
    "aten::mul.Scalar": lambda out, x, factor: partial(torch.mul, x, factor, out=out),
    "aten::div.Scalar": lambda out, x, divisor: partial(torch.div, x, divisor, out=out),
    "aten::arange": lambda out, *_: partial(out.copy_, out.clone()),
    "aten::ones_like": lambda out, _: partial(out.fill_, 1),
    "aten::zeros": lambda out, _: out.zero_,
    "aten::zeros_like": lambda out, _: out.zero_,
    "aten::clone": lambda out, x: partial(out.copy_, x),
    "aten::_to_copy": lambda out, x: partial(out.copy_, x),
}
# Each kernel pushes torch's long way to an operation out of the cache, so on few elements NumPy's is much quicker.
# These round once or not at all, and so give the same bits.
_FEW_ELEMENTS = 2_000
_IN_NUMPY: dict[str, Callable[..., Callable[[], Any]]] = {
    "aten::abs": lambda out, x: partial(np.abs, x, out),
    "aten::neg": lambda out, x: partial(np.negative, x, out),
    "aten::add.Tensor": lambda out, x, y: partial(np.add, x, y, out),
    "aten::sub.Tensor": lambda out, x, y: partial(np.subtract, x, y, out),
    "aten::mul.Tensor": lambda out, x, y: partial(np.multiply, x, y, out),
    "aten::eq.Tensor": lambda out, x, y: partial(np.equal, x, y, out),
    "aten::argmax": lambda out, x, axis=None, keep=False: partial(x.argmax, axis, out, keepdims=keep),
    "aten::stack": lambda out, rows, axis=0: partial(
        np.concatenate, [np.expand_dims(x, axis) for x in rows], axis, out
    ),
}


def _suits_numpy(arguments: tuple, result: Tensor) -> bool:
    """Not where types are mixed, which the two libraries promote differently."""
    inputs = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)]
    types = {each.dtype for each in inputs} - {torch.bool}
    is_plain = types == {torch.float32} or (types == {torch.int64} and result.dtype == torch.bool)
    return is_plain and all(each.numel() <= _FEW_ELEMENTS for each in (*inputs, result))


def _as_a_kernel(name: str, arguments: tuple, result: Tensor) -> Launch | None:
    if name == "aten::relu":
        kernel, tensors = rectifier.forward, [result, *arguments]
    elif name == "aten::threshold_backward" and arguments[2] == 0:
        kernel, tensors = rectifier.backward, [result, *arguments[:2]]
    else:
        return None
    fits = all(x.dtype == torch.float32 and x.shape == result.shape and x.is_contiguous() for x in tensors)
    return Launch(kernel, None, *tensors, result.numel()) if fits else None


def _mean(out: Tensor, values: Tensor, axes: list[int], keep: bool = False) -> Callable[[], None]:
    """As torch makes it, but for its slow way to the division."""
    sums, count = out.numpy(), values.numel() // out.numel()

    def compute() -> None:
        torch.sum(values, axes, keep, out=out)
        np.divide(sums, count, sums)

    return compute


def writing_into(operation: Any, arguments: tuple, options: dict[str, Any], result: Any) -> Callable[[], Any]:
    """The same operation, but putting its result where the recorded one is."""
    if launch := _as_a_kernel(operation.name(), arguments, result):
        return launch
    if operation.name() in _IN_NUMPY and not options and _suits_numpy(arguments, result):
        return _IN_NUMPY[operation.name()](result.numpy(), *tree_map_only(Tensor, Tensor.numpy, arguments))
    if operation.name() == "aten::mean.dim" and not options and result.dtype == torch.float32:
        return _mean(result, *arguments)
    if operation.name() in _DIRECT:
        return _DIRECT[operation.name()](result, *arguments)
    if (name := operation.overloadpacket.__name__) in _PUBLIC:
        return partial(getattr(torch, name), *arguments, **options, out=result)
    wanted = [(argument.name, str(argument.type)) for argument in operation._schema.arguments]
    for name in operation.overloadpacket.overloads():
        overload = getattr(operation.overloadpacket, name)
        inputs = [(each.name, str(each.type)) for each in overload._schema.arguments if not each.is_out]
        outputs = [each.name for each in overload._schema.arguments if each.is_out]
        if inputs == wanted and len(outputs) == 1 and torch.Tag.generated not in overload.tags:
            return partial(overload._op, *arguments, **options, **{outputs[0]: result})

    def compute_and_copy() -> None:
        for kept, fresh in zip(tree_leaves(result), tree_leaves(operation(*arguments, **options)), strict=True):
            if kept is not None:
                kept.copy_(fresh)

    return compute_and_copy
