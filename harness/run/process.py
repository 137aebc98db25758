"""Sets a process up to be fast and repeatable, with nothing for the user to configure."""

import ctypes
import mmap
import os
import platform
import time

import numba
import numpy as np
import psutil
import torch

from harness import arithmetic, machine
from harness.envs.lanes import Lanes
from harness.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_HUGE_PAGE_BYTES = 2**29
_MOST_THREADS = 4  # a batch of 32 has little work for more
_POOL_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def _tune_allocator() -> None:
    libc = ctypes.CDLL(None)
    # Otherwise each large tensor is mapped afresh, and its page faults cost as much as the arithmetic.
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    # The networks will be allocated from this stretch of the heap. It takes no memory until then.
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(_HUGE_PAGE_BYTES):
        libc.madvise(ctypes.c_void_p(start - start % mmap.PAGESIZE), _HUGE_PAGE_BYTES, mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))


def prepare_process(device: str) -> None:
    """Before torch's first operation."""
    arithmetic.pin()
    if platform.libc_ver()[0] == "glibc":
        _tune_allocator()
    np.finfo(np.float32), np.finfo(np.float64)  # older NumPy works these out on first use, and needs denormals to
    # The running means of unused weights decay to denormals, which are slow. Threads inherit this, so it comes first.
    torch.set_flush_denormal(True)
    numba.set_num_threads(1)
    torch.set_num_threads(1)  # torch's sums depend on the number of threads; the kernels' do not
    if device != "cpu":
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # cuBLAS repeats itself only with this
        if not torch.cuda.is_available():
            raise UserError(f"device={device}, but torch {torch.__version__} finds no GPU here. Use device=cpu.")
        torch.cuda.set_device(torch.device(device).index or 0)
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


class IdleCores:
    """Lends the kernels and the emulators the cores that nothing else is using, for as long as that lasts."""

    def __init__(self) -> None:
        self._cpus, self._cores = machine.allowed_cpus(), machine.cores()
        self._last, self._used = self._clocks(None), 1

    def _clocks(self, lanes: Lanes | None) -> tuple[float, float]:
        times = psutil.cpu_times(percpu=True)
        idle = sum(times[cpu].idle + getattr(times[cpu], "iowait", 0) for cpu in self._cpus if cpu < len(times))
        return time.monotonic(), idle + time.process_time() + (lanes.worker_seconds if lanes else 0)

    def adjust(self, lanes: Lanes | None = None) -> None:
        if time.monotonic() - self._last[0] < 0.5:  # the kernel counts in hundredths of a second
            return
        (before, ours_before), self._last = self._last, self._clocks(lanes)
        now, ours = self._last
        taken = len(self._cpus) - (ours - ours_before) / (now - before)
        self._used = max(1, min(self._used + 1, int(self._cores - taken + 0.2)))
        numba.set_num_threads(min(self._used, _MOST_THREADS, _POOL_THREADS))
        torch.set_num_threads(1)
        if lanes:
            lanes.use_cores(self._used)
