"""A card's code on the CPU: each kernel's threads run in turn, and a graph is the function that it was made from."""

import ctypes
import functools
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

from harness.agent import algebra, layers, noise, optimizers
from harness.agent.augmentations import Augmentation, Shift
from harness.agent.capture import captured, cuda
from harness.agent.gpu_operations import AffineOnGpu, ConvolveOnGpu, NormalizeOnGpu, SignedRootsOnGpu
from harness.kernels.compiler import Kernel, Launch
from harness.kernels.gpu import compiler, driver, transfers
from harness.kernels.gpu.threads import INDEX, THREADS, Memory
from harness.kernels.language import Value, Writer, loop, scratch


@functools.cache
def in_turn(kernel):
    def emulated(shape, _, *arguments):
        def converted(each):
            if isinstance(each, Value):
                return Value(Writer.builder.trunc(each.code, INDEX))
            return each and Memory(each._pointer)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transfers, "call", lambda *_: None)  # a fence
            jobs = kernel(shape, *map(converted, arguments))
            shared = converted(scratch(max(16, *(job.shared_floats for job in jobs))))
            for job in jobs:
                for block in loop(Value(INDEX(0)), job.blocks):
                    for phase in job.phases:
                        for thread in loop(Value(INDEX(0)), THREADS):
                            phase(block, thread, shared)

    emulated.__name__ = f"{kernel.__module__}.{kernel.__name__}"
    return Kernel(emulated)


@pytest.fixture
def emulate_kernels(monkeypatch):
    sources, compile_to_ptx = {}, compiler.compiled

    def compiled(*source):
        ptx, blocks = compile_to_ptx(*source)
        sources[ptx] = source
        return ptx, blocks

    def launch(ptx, blocks, threads, arguments):
        (kernel, shape, kinds), given = sources[ptx], iter(arguments)
        Launch(in_turn(kernel), shape, *(None if kind is type(None) else next(given) for kind in kinds))()

    def emulate():
        monkeypatch.setattr(compiler, "compiled", compiled)
        monkeypatch.setattr(driver, "launch", launch)
        monkeypatch.setattr(compiler, "has_kernels", lambda tensor: tensor.dtype != torch.float64)
        monkeypatch.setattr(noise, "SignedRoots", SignedRootsOnGpu)
        for name, on_gpu in ("Affine", AffineOnGpu), ("Convolve", ConvolveOnGpu), ("Normalize", NormalizeOnGpu):
            monkeypatch.setattr(layers, name, on_gpu)

    return emulate


@pytest.fixture
def emulated_card(emulate_kernels, monkeypatch):
    """The device `cpu` then takes a card's path. A server's replays come late, so that a missing wait shows."""

    def graph_of(work, stream=None):
        return SimpleNamespace(replay=lambda: (stream and time.sleep(0.002), work()))

    def borrowed(loan, _):
        return torch.frombuffer((ctypes.c_ubyte * loan.size).from_address(loan.offset), dtype=torch.uint8)

    emulate_kernels()
    monkeypatch.setattr(Shift, "augmented", Augmentation.augmented)
    monkeypatch.setattr(algebra._Series, "runs_on", lambda *_: False)
    monkeypatch.setattr(optimizers, "_squared_norm", optimizers._squared_norm_in_torch)
    monkeypatch.setattr(captured, "Tape", lambda: cuda.CudaGraph(torch.device("cpu")))
    monkeypatch.setattr(cuda, "graph_of", graph_of)
    for owner, form in (cuda, lambda same: same), (cuda.CudaGraph, staticmethod):
        monkeypatch.setattr(owner, "warm_up", form(lambda work: work()))
    for name in "current_stream", "set_stream", "synchronize", "empty_cache":
        monkeypatch.setattr(torch.cuda, name, lambda *_: SimpleNamespace(synchronize=lambda: None))
    monkeypatch.setattr(driver, "new_stream", lambda device: MagicMock(device=device))
    monkeypatch.setattr(driver, "mapped", lambda host, _: host)
    monkeypatch.setattr(driver, "lend", lambda address, size: driver.Loan(b"", address, size))
    monkeypatch.setattr(driver, "borrowed", lambda loan, _: borrowed(loan, _) if loan.size else torch.empty(0))
