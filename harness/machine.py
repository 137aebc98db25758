"""The cores and memory that this process may really use, inside a container or a cluster job too."""

import math
import os
import sys
from pathlib import Path

import psutil

GIGABYTE = 10**9


def _control_group_values(name: str) -> list[list[str]]:
    """The limit called `name` in this process's control group and each one above it."""
    root, membership = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    own = [Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")]
    files = [root / group / name for path in own for group in (path, *path.parents)]
    return [words for file in files if file.exists() and (words := file.read_text().split())[0] != "max"]


def allowed_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def cores() -> int:
    quotas = [math.ceil(int(quota) / int(period)) for quota, period in _control_group_values("cpu.max")]
    allocated = int(os.environ.get("SLURM_CPUS_ON_NODE", sys.maxsize))  # not every cluster enforces it
    return min([len(allowed_cpus()), allocated, *quotas])


def available_memory_bytes() -> int:
    return min([psutil.virtual_memory().available, *(int(limit) for (limit,) in _control_group_values("memory.max"))])
