"""The `plan` command: what a sweep will cost, from a short measurement of each method on this machine."""

import math
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness import machine
from harness.agent.replay.frames import CHUNK
from harness.config.request import Request
from harness.machine import GIGABYTE
from harness.record.folder import RunFolder
from harness.run.build import Placement
from harness.run.process import prepare_process
from harness.run.training import Training
from harness.settings import Settings
from harness.sweep.children import in_child
from harness.sweep.folders import Job, locate
from harness.sweep.needs import assess, workload
from harness.sweep.placement import find_gpus, place
from harness.sweep.standing import duration

_WARMUP_STEPS = 2 * CHUNK
_MEASURING_SECONDS = 12  # for all methods together, and from 0.5 to 2 s for each


class Pace(NamedTuple):
    warmup_step_seconds: float
    training_step_seconds: float
    frame_bytes: float


def _measure(settings: Settings, placement: Placement, seconds: float) -> Pace:
    prepare_process(placement.device)
    warmup = max(_WARMUP_STEPS, settings.recipe.batch_size)
    recipe = settings.recipe.model_copy(update={"warmup_steps": warmup, "replay_capacity": 10_000})
    evaluation = settings.eval.model_copy(update={"episodes": 0})
    settings = settings.model_copy(update={"recipe": recipe, "eval": evaluation, "frames": 10**9})

    def step_seconds(first: int, stride: int, least_seconds: float) -> float:
        training.run(first)  # untimed: it loads the kernels
        began = time.perf_counter()
        training.run(first + stride)
        while time.perf_counter() - began < least_seconds:
            training.run(training.agent.steps + stride)
        return (time.perf_counter() - began) / (training.agent.steps - first)

    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Training(settings, RunFolder(Path(scratch)), placement)) as training,
    ):
        period = recipe.update_period_steps
        paces = step_seconds(10, warmup - 10, 0), step_seconds(warmup + 2 * period, period, seconds)
        blobs = [blob for chunk in training.agent.replay.frames.chunks.values() for blob in chunk]
        return Pace(*paces, sum(map(len, blobs)) / len(blobs))


def _seconds(job: Job, pace: Pace) -> tuple[float, float]:
    """For the training that is left, and for its evaluations if every episode lasts until the cap."""
    settings = job.run.settings
    frames_done = job.folder.read().frames_done if job.folder.exists() else 0
    steps = (settings.frames - frames_done) // settings.frames_per_step
    warmup = max(0, settings.recipe.warmup_steps - (settings.steps - steps))
    periodic = (settings.frames - frames_done) // settings.eval.period_frames * settings.eval.episodes
    episodes = periodic + settings.eval.final_episodes * (2 if periodic else 1)
    cap = min(settings.protocol.max_episode_frames, settings.protocol.eval_max_episode_frames)
    evaluation_steps = episodes * cap / settings.frames_per_step
    training = warmup * pace.warmup_step_seconds + (steps - warmup) * pace.training_step_seconds
    return training, evaluation_steps * pace.warmup_step_seconds / 0.6  # evaluation's share of the emulator's rate


def plan(request: Request, say: Callable[[str], None]) -> None:
    jobs = locate(request)
    remaining = [job for job in jobs if not job.is_done()]
    say(f"{len(jobs):,} runs in {request.folder}: {len(jobs) - len(remaining):,} done, {len(remaining):,} to do.")
    if not remaining:
        return
    needs, memory = assess([job.run for job in remaining]), machine.available_memory_bytes()
    gpus = find_gpus(request.shared.device)
    placements = place(list(needs.values()), len(remaining), request.shared.workers, machine.cores(), memory, gpus)
    by_workload = defaultdict(list)
    for job in remaining:
        by_workload[workload(job.run)].append(job)

    costs, kept_bytes, checkpoint_bytes = [], 0, 0.0
    for key, group in by_workload.items():
        run, weight_bytes = group[0].run, needs[key].weight_bytes
        pace = in_child(_measure, run.settings, placements[0], min(2, max(0.5, _MEASURING_SECONDS / len(by_workload))))
        own_costs = [_seconds(job, pace) for job in group]
        costs += own_costs
        kept_bytes += sum(2 * weight_bytes + job.run.settings.steps // 4 + 100_000 for job in group)  # weights, rows
        checkpoint_bytes = max(checkpoint_bytes, 10 * weight_bytes + pace.frame_bytes * run.settings.replay_capacity)
        speed = f"{run.settings.frames_per_step / pace.training_step_seconds:,.0f} frames/s on {run.record.game}"
        say(f"  {run.record.method}: {len(group):,} to do, each up to {duration(max(own_costs)[0])} ({speed})")

    training, evaluation = (math.fsum(column) for column in zip(*costs, strict=True))
    at_once, devices = len(placements), ", ".join(sorted({placement.device for placement in placements}))
    wall = max(training / min(at_once, machine.cores()), max(costs)[0])
    say(f"Time: {training / 3600:,.2f} hours of training, or {duration(wall)} with {at_once} at once on {devices}.")
    say(f"      Evaluation adds about {evaluation / 3600:,.2f} hours if every episode lasts until the frame cap.")
    if gpus:
        say("      One run was timed alone; runs that share a card will each be slower.")
    each = max(need.host_bytes_with_gpu if gpus else need.host_bytes for need in needs.values())
    say(f"RAM:  up to {_size(each)} a run and {_size(at_once * each)} in all, of {_size(memory)} available.")
    free = shutil.disk_usage(next(path for path in (request.folder, *request.folder.parents) if path.exists())).free
    checkpoints = _size(at_once * checkpoint_bytes)
    say(f"Disk: {_size(kept_bytes)} of results and {checkpoints} of checkpoints meanwhile, of {_size(free)} free.")


def _size(count: float) -> str:
    return f"{count / GIGABYTE:,.1f} GB" if count >= GIGABYTE / 10 else f"{count / 1e6:.0f} MB"
