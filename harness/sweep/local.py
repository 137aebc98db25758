"""Runs a sweep on this machine, each run in a process of its own."""

import os
import signal
import sys
import time
from collections import deque
from multiprocessing import connection
from multiprocessing.process import BaseProcess

from harness.record.folder import RunIsBusyError
from harness.run import provenance
from harness.run.build import Placement
from harness.run.stopping import StopRequest
from harness.run.worker import work_on
from harness.sweep.children import FORK
from harness.sweep.folders import Job, mark_failed
from harness.sweep.progress import Progress

_BUSY = 75  # a worker's exit code when another launch has its run


def _work(job: Job, placement: Placement, stop: StopRequest, launcher: int) -> None:
    stop.launcher = launcher
    log = os.open(job.folder.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    try:
        work_on(job.folder, job.run.record, placement, stop)
    except RunIsBusyError:
        sys.exit(_BUSY)


def _cause_of_death(exit_code: int, job: Job) -> str:
    if exit_code > 0:
        return f"it exited with code {exit_code} and could not record why (is the disk full?); see {job.folder.log}"
    name = signal.Signals(-exit_code).name
    return f"killed by {name}" + (" (by a person, or by the system for lack of memory)" if name == "SIGKILL" else "")


def run_locally(jobs: list[Job], placements: list[Placement], stop: StopRequest, progress: Progress) -> None:
    provenance.code(), provenance.versions()  # before the forks, which inherit both
    waiting, free = deque(jobs), placements[::-1]
    elsewhere: list[Job] = []  # held by another launch; taken over if that one lets go
    running: dict[BaseProcess, tuple[Job, Placement]] = {}
    was_told = False
    while running or ((waiting or elsewhere) and not stop.cause):
        for job in [job for job in elsewhere if not job.folder.is_locked()]:
            elsewhere.remove(job)
            waiting.append(job)
        while waiting and free and not stop.cause:
            job = waiting.popleft()
            if job.is_done():
                progress.ended(job)
            elif job.folder.is_locked():
                elsewhere.append(job)
            else:
                placement = free.pop()
                process: BaseProcess = FORK.Process(target=_work, args=(job, placement, stop, os.getpid()))
                process.start()
                running[process] = job, placement

        if stop.cause and not was_told:
            was_told = True
            progress.say(f"{stop.cause}: saving and stopping. A second Ctrl-C stops without saving.")
            for process in running:
                os.kill(process.pid or 0, signal.Signals[stop.cause])
        if stop.interrupts > 1:
            for process in running:
                process.kill()

        progress.show([job for job, _ in running.values()] + elsewhere)
        if running:
            connection.wait([process.sentinel for process in running], timeout=0.25)
        elif elsewhere:
            time.sleep(0.25)
        for process in [process for process in running if process.exitcode is not None]:
            job, placement = running.pop(process)
            free.append(placement)
            if process.exitcode == _BUSY:
                elsewhere.append(job)
                continue
            if process.exitcode and not stop.cause:
                cause = _cause_of_death(process.exitcode, job)
                if not mark_failed(job.folder, cause):
                    progress.say(f"{job.title}: {cause}")
            progress.ended(job)
