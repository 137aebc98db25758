"""Makes torch round alike on every x86-64 processor with AVX2, as the kernels do by themselves.

The libraries read these variables once, on loading or at their first operation, so this module imports nothing
heavy and comes first. MKL is left free: pinned, it would make a user's `nn.Linear` three times slower. The built-in
parts keep off it instead, through `agent/algebra.py`.
"""

import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.settings import Settings


def _has_avx2() -> bool:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
        return platform.machine() == "x86_64" and "avx2" in flags and "fma" in flags
    return False


def pin() -> None:
    # By default an idle kernel thread spins for milliseconds, on a core that an emulator is waiting for.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if _has_avx2():
        os.environ["ATEN_CPU_CAPABILITY"] = "avx2"  # softmax sums in another order with AVX-512


def processor_bound(settings: "Settings") -> list[str]:
    """What in a CPU run may give other bits on another processor: all code that is not this project's."""
    from harness.record.flat import flatten

    flat = flatten(settings.model_dump())
    foreign = [value for key, value in flat.items() if key.endswith("_target_") and not value.startswith("harness.")]
    return foreign + [f"the task {settings.game.id}"] * (settings.game.kind != "atari")
