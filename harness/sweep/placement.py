"""How many runs go at once, and on which device each works."""

import itertools
from collections import Counter

import torch

from harness.errors import UserError
from harness.machine import GIGABYTE
from harness.run.build import Placement
from harness.sweep.children import in_child
from harness.sweep.needs import Needs

_HEADROOM = 0.9


def _free_bytes(indices: list[int]) -> dict[str, int]:
    return {f"cuda:{index}": torch.cuda.mem_get_info(index)[0] for index in indices}


def find_gpus(device: str) -> dict[str, int]:
    """The free bytes on each GPU that `device` allows."""
    if device == "cpu":
        return {}
    count = in_child(torch.cuda.device_count) if torch.backends.cuda.is_built() else 0
    indices = [int(device[5:])] if ":" in device else list(range(count))
    if device != "auto" and (not indices or max(indices) >= count):
        found = f"only {count} GPU(s)" if count else "no GPU"
        raise UserError(f"device={device}, but torch {torch.__version__} finds {found} here. Use device=cpu or auto.")
    return in_child(_free_bytes, indices) if indices else {}


def _refuse(runs: int, each: int, what: str, free: int) -> UserError:
    need = f"{runs} runs at once need {runs * each / GIGABYTE:.1f} GB" if runs > 1 else "One run needs"
    each_text = f"({each / GIGABYTE:.1f} GB each)" if runs > 1 else f"{each / GIGABYTE:.1f} GB"
    advice = "Lower workers or recipe.replay_capacity" if runs > 1 else "Lower recipe.replay_capacity"
    if what != "RAM":
        advice = "Lower workers, or free the card"
    return UserError(f"{need} {each_text} of {what}, and {free / GIGABYTE:.1f} GB is available. {advice}.")


def place(
    needs: list[Needs], runs: int, workers: int | None, cores: int, memory_bytes: int, gpus: dict[str, int]
) -> list[Placement]:
    """One place for each run that can go at once, sized for the largest of them."""
    host_bytes = max(need.host_bytes_with_gpu if gpus else need.host_bytes for need in needs)
    count = min(runs, workers or max(1, min(cores, int(memory_bytes * _HEADROOM // host_bytes))))
    if count * host_bytes > memory_bytes:
        raise _refuse(count, host_bytes, "RAM", memory_bytes)
    if not gpus:
        return [Placement()] * count

    gpu_bytes, ring_bytes = max(need.gpu_bytes for need in needs), max(need.ring_bytes for need in needs)
    room = {device: int(free * _HEADROOM) for device, free in sorted(gpus.items(), key=lambda item: -item[1])}
    turns = itertools.zip_longest(*([device] * (free // gpu_bytes) for device, free in room.items()))
    devices = [device for turn in turns for device in turn if device][:count]
    if not devices or (workers and len(devices) < count):
        raise _refuse(count if devices else 1, gpu_bytes, "GPU memory", sum(room.values()))
    # More runs gain more than replay on the card does, so replay takes only the memory that is left.
    rings = {device: (room[device] - users * gpu_bytes) // ring_bytes for device, users in Counter(devices).items()}
    return [Placement(device, devices[:index].count(device) < rings[device]) for index, device in enumerate(devices)]
