"""Runs a sweep as Slurm job arrays. A task that is preempted or runs out of time saves, and goes back in the queue."""

import fcntl
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import submitit
from pydantic import Field, ValidationError

from harness import machine
from harness.errors import UserError
from harness.record.files import write_atomically
from harness.record.folder import RunFolder, RunIsBusyError, RunRecord
from harness.run.stopping import StopRequest
from harness.run.worker import work_on
from harness.settings import Count, Period, Positive, Section, explain
from harness.sweep.folders import Job, mark_failed
from harness.sweep.needs import Needs, workload
from harness.sweep.placement import find_gpus, place
from harness.sweep.progress import Progress

Word = Annotated[str, Field(pattern=r"^[^\n\r]*$", coerce_numbers_to_str=True)]


class SlurmOptions(Section):
    partition: Word | None
    account: Word | None
    qos: Word | None
    constraint: Word | None
    timeout_min: Period
    signal_delay_s: Period
    cpus_per_task: Period
    gpus_per_node: Annotated[Count, Field(le=1)]  # a run uses one card
    mem_gb: Positive | None
    array_parallelism: Period
    max_array_size: Period
    setup: list[str]
    additional_parameters: dict[str, Any]
    wait: bool


def parse_options(values: dict[str, Any], device: str) -> SlurmOptions:
    try:
        options = SlurmOptions.model_validate(values)
    except ValidationError as error:
        raise explain(error, "hydra.launcher.") from None
    if options.signal_delay_s >= 60 * options.timeout_min:
        raise UserError("hydra.launcher.signal_delay_s must be shorter than hydra.launcher.timeout_min.")
    if device.startswith("cuda") and not options.gpus_per_node:
        options = options.model_copy(update={"gpus_per_node": 1})
    if not shutil.which("sbatch"):
        raise UserError("hydra/launcher=slurm needs Slurm's sbatch, which is not on PATH here.")
    return options


def _slurm(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise UserError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def _queue() -> dict[str, str]:
    """The state of each of this user's tasks that is waiting or running."""
    lines = _slurm("squeue", "--noheader", "--array", "--all", f"--user={os.getuid()}", "--format=%i %T").splitlines()
    return dict(line.split() for line in lines)


def _task_id(folder: RunFolder) -> str | None:
    path = folder.path / "slurm_task"
    return path.read_text() if path.exists() else None


def run_task(folder: RunFolder, requested: RunRecord, needs: Needs) -> None:
    """What Slurm runs. Its signal handlers replace submitit's, which exit without letting the run save."""
    stop, task = StopRequest(), submitit.JobEnvironment().job_id
    log = os.open(folder.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.dup2(log, sys.stdout.fileno())
    try:
        gpus = find_gpus(requested.config["device"])
        (placement,) = place([needs], 1, 1, machine.cores(), sys.maxsize, gpus)  # Slurm has set the memory aside
        while True:
            try:
                status = work_on(folder, requested, placement, stop)
                break
            except RunIsBusyError:  # its previous start may still be saving, on another node
                if stop.cause:
                    return
                time.sleep(1)
    except UserError as error:
        mark_failed(folder, str(error))
        raise
    if status == "failed":
        raise RuntimeError(folder.read().error)
    # A cancelled task gets SIGTERM too, but by then it is no longer RUNNING.
    if status == "interrupted" and _queue().get(task) == "RUNNING":
        _slurm("scontrol", "requeue", task)


def _executor(logs: Path, name: str, options: SlurmOptions, memory_bytes: float) -> submitit.SlurmExecutor:
    executor = submitit.SlurmExecutor(logs)
    chosen = options.model_dump(
        include={
            "partition",
            "account",
            "qos",
            "constraint",
            "cpus_per_task",
            "array_parallelism",
            "signal_delay_s",
            "setup",
        },
        exclude_none=True,
    )
    executor.update_parameters(
        job_name=name,
        time=options.timeout_min,
        mem=f"{math.ceil(memory_bytes / 2**20)}M",
        additional_parameters={"requeue": True} | options.additional_parameters,
        **chosen | ({"gpus_per_node": options.gpus_per_node} if options.gpus_per_node else {}),
    )
    return executor


def submit(jobs: list[Job], needs: dict[tuple[str, ...], Needs], options: SlurmOptions, sweep: Path) -> int:
    """Queues the runs that are not in the queue already, and returns how many those were."""
    logs = (sweep / ".slurm").absolute()
    if "%" in str(logs):
        raise UserError(f"Slurm reads % in a path as a pattern, so it cannot write to {logs}.")
    logs.mkdir(exist_ok=True)
    most = max(need.host_bytes_with_gpu if options.gpus_per_node else need.host_bytes for need in needs.values())
    if options.mem_gb and options.mem_gb * 2**30 < most:
        raise UserError(
            f"hydra.launcher.mem_gb={options.mem_gb:g} is below the {most / 2**30:.1f} GB that a run needs."
        )
    executor = _executor(logs, sweep.name, options, options.mem_gb * 2**30 if options.mem_gb else most)
    with (logs / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # or two launches would each find the queue empty
        queue = _queue()
        fresh = [job for job in jobs if _task_id(job.folder) not in queue]
        for start in range(0, len(fresh), options.max_array_size):
            array = fresh[start : start + options.max_array_size]
            arguments = [(RunFolder(j.folder.path.absolute()), j.run.record, needs[workload(j.run)]) for j in array]
            try:
                tasks = executor.map_array(run_task, *zip(*arguments, strict=True))
            except submitit.core.utils.FailedJobError as error:
                raise UserError(f"sbatch refused the runs: {error}") from None
            for job, task in zip(array, tasks, strict=True):
                write_atomically(job.folder.path / "slurm_task", task.job_id.encode(), durable=False)
    return len(fresh)


def follow(jobs: list[Job], stop: StopRequest, progress: Progress) -> None:
    """Until no task is left in the queue. Stopping this leaves the tasks to carry on."""
    queued, began, next_poll = {job.folder: (job, _task_id(job.folder)) for job in jobs}, time.monotonic(), 0.0
    active: list[Job] = []
    while queued and not stop.cause:
        if time.monotonic() >= next_poll:
            next_poll = time.monotonic() + min(60, 2 + (time.monotonic() - began) / 60)  # spare the controller
            try:
                queue = _queue()
            except UserError as error:  # a controller that is restarting
                progress.say(str(error))
                continue
            for job, task in [entry for entry in queued.values() if entry[1] not in queue]:
                record = job.folder.read_current()
                if record.status in ("pending", "interrupted") and not record.signal:
                    mark_failed(
                        job.folder, f"Slurm task {task} ended early; see {job.folder.path.parent}/.slurm/{task}_*"
                    )
                progress.ended(queued.pop(job.folder)[0])
            active = [job for job, task in queued.values() if queue[str(task)] != "PENDING"]
        progress.show(active)
        time.sleep(0.25)
