"""The CPU's counterpart of a CUDA graph: a flat list of calls that read and write the same memory every time."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from harness.agent.capture.calls import writing_into
from harness.agent.capture.fusion import Call, with_rectifiers_fused, with_steps_fused
from harness.kernels.compiler import Kernel, Launch

_WORK_FOR_A_THREAD = 4_000_000  # less is done before another thread has woken
_WORTH_NOT_COPYING = 100_000  # bytes


def run_kernel(kernel: Kernel, shape: Hashable, work: int, *arguments: Tensor | int | None) -> None:
    """A kernel writes into its arguments, which a tape could not otherwise see. `work` counts multiplications."""
    run_noted(Launch(kernel, shape, *arguments, most_threads=work // _WORK_FOR_A_THREAD), arguments)


def run_noted(call: Callable[[], Any], touched: Sequence[Any]) -> None:
    call()
    if Tape.recording is not None:
        Tape.recording.note(call, touched)


def _storages(tree: Any) -> set[int]:
    return {leaf.untyped_storage().data_ptr() for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)}


class _Input:
    """Is copied to where it was recorded. If only kernels read it, as with screens, they are sent to it instead."""

    def __init__(self, static: Tensor, noted: Sequence[Call], calls: Sequence[Callable[[], Any]]) -> None:
        self._static, self._array = static, static.numpy()
        self._readers = [
            (call, index, each.data_ptr() - static.data_ptr())
            for call in calls
            if isinstance(call, Launch)
            for index, each in enumerate(call.arguments)
            if isinstance(each, Tensor) and _storages(each) == _storages(static)
        ]
        if static.nbytes < _WORTH_NOT_COPYING or any(
            not isinstance(x.run, Launch) and x.touches([static]) for x in noted
        ):
            self._readers = []

    def take(self, tensor: Tensor) -> None:
        if not self._readers:
            self._array[...] = tensor.numpy()
            return
        is_alike = tensor.shape == self._static.shape and tensor.dtype == self._static.dtype and tensor.is_contiguous()
        self._source = tensor if is_alike else self._static.copy_(tensor)
        for launch, index, offset in self._readers:
            launch.redirect(index, self._source.data_ptr() + offset)


class Tape(TorchDispatchMode):
    recording: ClassVar["Tape | None"] = None

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Callable[[], Any]] = []
        self._noted: list[Call] = []

    def note(self, call: Callable[[], Any], touched: Any) -> None:
        self._noted.append(Call(call, [leaf for leaf in tree_leaves(touched) if isinstance(leaf, Tensor)]))

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operation spends seconds importing torch.compile

    def __torch_dispatch__(self, operation: Any, _: Any, arguments: tuple = (), options: Any = None) -> Any:
        options = options or {}
        result = operation(*arguments, **options)
        if not _storages(result) and not operation._schema.is_mutable:
            raise RuntimeError(f"{operation} reads a tensor's value on the host, which cannot be replayed")
        # Aliases, since a later operation may reshape the tensors themselves.
        kept_arguments, kept_options, kept = tree_map_only(Tensor, Tensor.detach, (arguments, options, result))
        touched = kept_arguments, kept_options, kept
        if operation._schema.is_mutable:
            if torch.Tag.inplace_view not in operation.tags:
                self.note(partial(operation._op, *kept_arguments, **kept_options), touched)
        elif not _storages(result) <= _storages(arguments) and "empty" not in operation.name():  # views stay valid
            self.note(writing_into(operation, kept_arguments, kept_options, kept), touched)
        return result

    def warm_up(self, work: Callable[[], Tensor]) -> Tensor:
        return work()

    def make_room(self, inputs: Sequence[Tensor], output: Tensor) -> list[Tensor]:
        """Where the work will find inputs like these. They are zero."""
        self._statics = [torch.zeros(each.shape, dtype=each.dtype) for each in inputs]
        return self._statics

    def capture(self, work: Callable[[], Tensor]) -> None:
        Tape.recording = self
        try:
            with self:
                output = work()
        finally:
            Tape.recording = None
        self.calls = with_steps_fused(with_rectifiers_fused(self._noted, output), output)
        self._inputs = [_Input(each, [*self._noted, Call(None, [output])], self.calls) for each in self._statics]
        self._noted = []
        self._output = output.numpy()

    def launch(self, inputs: Sequence[Tensor]) -> None:
        for place, tensor in zip(self._inputs, inputs, strict=True):
            place.take(tensor)
        with np.errstate(all="ignore"):  # as torch is; the agent looks for divergence itself
            for call in self.calls:
                call()

    def result(self) -> np.ndarray:
        return self._output
