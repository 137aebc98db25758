"""Runs a function of tensors on its device: directly on a CPU, and as one CUDA graph replay on a GPU."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from harness.agent.noise import Noise

Result = Callable[[], np.ndarray]  # waits for the device, if it must; valid until the next launch


def on_device(
    function: Callable[..., Tensor], noise: Noise, changes: Callable[[], Iterable[Tensor]] = tuple
) -> Callable[..., Result]:
    """`changes` lists the tensors that the function writes to."""
    if noise.device.type == "cuda":
        return Captured(function, noise, changes)
    return lambda *inputs: function(*inputs).numpy


class CudaGraph:
    """All that `Captured` asks of CUDA."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graph, self._finished = torch.cuda.CUDAGraph(), torch.cuda.Event()

    def warm_up(self, work: Callable[[], Tensor]) -> Tensor:
        side = torch.cuda.Stream(self._device)  # torch requires that the passes before a capture use a side stream
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            output = work()
        torch.cuda.synchronize()
        return output

    def capture(self, work: Callable[[], Tensor]) -> None:
        with torch.cuda.graph(self._graph):
            self._output = work()
        self._host_output = torch.empty(self._output.shape, dtype=self._output.dtype, pin_memory=True)

    def upload(self, destination: Tensor, source: Tensor) -> None:
        destination.copy_(source.pin_memory() if source.is_cpu else source, non_blocking=True)

    def replay(self) -> None:
        self._graph.replay()
        self._host_output.copy_(self._output, non_blocking=True)
        self._finished.record()

    def result(self) -> np.ndarray:
        self._finished.synchronize()
        return self._host_output.numpy()


class Captured:
    """Captures on the first call, leaving no trace, and checks the graph against an eager pass on the same inputs."""

    def __init__(
        self,
        function: Callable[..., Tensor],
        noise: Noise,
        changes: Callable[[], Iterable[Tensor]],
        graph: CudaGraph | None = None,
    ) -> None:
        self._function, self._noise, self._changes = function, noise, changes
        self._graph = graph or CudaGraph(noise.device)
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> Result:
        if not self._inputs:
            self._capture(inputs)
        return self._launch(inputs)

    def _launch(self, inputs: Sequence[Tensor]) -> Result:
        for static, tensor in zip(self._inputs, inputs, strict=True):
            self._graph.upload(static, tensor)
        if len(self._pool):
            self._graph.upload(
                self._pool, torch.from_numpy(self._noise.rng.standard_normal(len(self._pool), np.float32))
            )
        self._graph.replay()
        return self._graph.result

    def _capture(self, inputs: Sequence[Tensor]) -> None:
        noise, changed = self._noise, list(self._changes())
        rng_state, before = noise.rng.bit_generator.state, [tensor.clone() for tensor in changed]

        def rewind() -> None:
            noise.rng.bit_generator.state, noise.drawn = rng_state, 0
            for tensor, value in zip(changed, before, strict=True):
                tensor.copy_(value)

        def eager() -> Tensor:
            rewind()
            return self._function(*self._inputs)

        def from_pool() -> Tensor:
            noise.pool, noise.drawn = self._pool, 0
            try:
                return self._function(*self._inputs)
            finally:
                noise.pool = None

        self._inputs = [tensor.to(noise.device, copy=True) for tensor in inputs]
        for _ in range(3):
            output = self._graph.warm_up(eager)
        expected = [tensor.cpu().clone() for tensor in (output, *changed)]
        self._pool = torch.zeros(noise.drawn, device=noise.device)
        for static in self._inputs:
            static.zero_()  # so that a graph that keeps what it saw in the capture fails the check
        self._graph.capture(from_pool)
        rewind()
        replayed = [torch.from_numpy(self._launch(inputs)()), *changed]
        for got, wanted in zip(replayed, expected, strict=True):
            if not torch.allclose(got.cpu(), wanted, rtol=1e-5, atol=1e-8, equal_nan=True):
                raise RuntimeError(
                    "The CUDA graph does not match an eager pass on the same inputs. A part must take its random"
                    " numbers from `blueprint.noise`, and must keep no Python state that changes from call to call."
                )
        rewind()
