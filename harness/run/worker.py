"""Sees one run through from wherever it stands, and keeps its `run.json` true whatever happens."""

import datetime
import errno
import shutil
import time
import traceback
from collections import deque
from contextlib import closing, suppress

from harness.agent.agent import DivergedError
from harness.config import user_code
from harness.errors import UserError
from harness.record.folder import RunFolder, RunRecord, Status
from harness.run import provenance
from harness.run.build import Placement
from harness.run.process import IdleCores, prepare_process
from harness.run.stopping import Stopped, StopRequest
from harness.run.training import Training
from harness.settings import OPERATIONAL_KEYS, parse_settings
from harness.tracking.mirror import Mirror


def work_on(folder: RunFolder, requested: RunRecord, placement: Placement, stop: StopRequest) -> Status:
    """Takes over this process's settings, so give it a process of its own. Raises if another has the run."""
    with folder.lock():
        record = folder.read()
        if record.status != "done":
            record.config |= {key: requested.config[key] for key in OPERATIONAL_KEYS}
            record.config_dirs = requested.config_dirs
            _Worker(folder, record, placement, stop).work()
        return record.status


def _log(message: str) -> None:
    with suppress(OSError):  # a full disk must not hide the error that it causes
        print(f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S} {message}", flush=True)


class _Worker:
    def __init__(self, folder: RunFolder, record: RunRecord, placement: Placement, stop: StopRequest) -> None:
        self._folder, self._record, self._placement, self._stop = folder, record, placement, stop
        self._settings = parse_settings(record.config)
        self._training: Training | None = None
        self._idle_cores = IdleCores()
        self._pace: deque[tuple[float, int]] = deque(maxlen=60)  # time and frames, a second apart
        self._frames_per_second: float | None = None
        self._next_look = self._next_report = 0.0

    def work(self) -> None:
        record = self._record
        record.status, record.error, record.signal = "running", None, None
        self._folder.write(record)
        mirror = Mirror(self._folder, self._settings.wandb)
        try:
            self._train(mirror)
        except Stopped:
            record.status, record.signal = "interrupted", self._stop.cause
        except Exception as error:
            _log(traceback.format_exc())
            record.status, record.error = "failed", self._explain(error)
        self._folder.write(record)
        _log(f"{record.status} at frame {record.frames_done}: {record.error or record.signal or 'all is saved'}")
        if record.status == "done":
            shutil.rmtree(self._folder.checkpoint, ignore_errors=True)
        mirror.finish(is_hurried=lambda: self._stop.cause is not None)

    def _train(self, mirror: Mirror) -> None:
        with self._stop.immediately():
            prepare_process(self._placement.device)
            user_code.load_unchanged(self._record)
            training = self._training = Training(self._settings, self._folder, self._placement)
        with closing(training):
            self._record_start(training.frames)
            mirror.start()
            self._next_save = time.monotonic() + self._settings.checkpoint.period_seconds
            training.run(self._settings.steps, lambda: self._between_steps(training))
            self._record.weights_sha256 = training.save_results()
            self._report_progress(training)
            self._record.status, self._record.frames_done = "done", training.frames

    def _record_start(self, frames: int) -> None:
        record, here = self._record, provenance.describe(self._placement.device)
        record.starts = [start for start in record.starts if start["frames"] < frames]  # the rest left nothing
        _log(f"{'resuming' if frames else 'starting'} at frame {frames} on {self._placement.device}")
        for difference in provenance.differences(record.starts[-1], here) if record.starts else ():
            _log(f"changed since the last start: {difference}")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        record.starts.append({"frames": frames, "time": now, **here})
        record.code, record.versions, record.hardware = here["code"], here["versions"], here["hardware"]
        record.frames_done = frames
        self._folder.write(record)

    def _between_steps(self, training: Training) -> None:
        now = time.monotonic()
        if now < self._next_look:
            return
        self._stop.check_launcher()
        if self._stop.cause or now >= self._next_save:
            training.save_checkpoint()
            self._record.frames_done = training.frames
            self._folder.write(self._record)
            _log(f"saved at frame {training.frames} in {time.monotonic() - now:.2f} s")
            self._next_save = time.monotonic() + self._settings.checkpoint.period_seconds
            if self._stop.cause:
                raise Stopped
        if now >= self._next_report:
            self._next_report = now + 1
            self._report_progress(training)
            if training.spaces.is_image and self._placement.device == "cpu":
                self._idle_cores.adjust()
        self._next_look = time.monotonic() + 0.05

    def _report_progress(self, training: Training) -> None:
        if training.activity != "training":
            self._pace.clear()  # the pace of a warm-up or an evaluation says nothing about the time left
        else:
            self._pace.append((time.monotonic(), training.frames))
        if len(self._pace) > 1:
            (start, first), (end, last) = self._pace[0], self._pace[-1]
            self._frames_per_second = (last - first) / (end - start)
        progress = {"frames": training.frames, "score": training.latest_score, "activity": training.activity}
        self._folder.write_progress(progress | {"frames_per_second": self._frames_per_second})

    def _explain(self, error: Exception) -> str:
        if isinstance(error, DivergedError) and self._training:
            return f"diverged at frame {self._training.frames}: {error} (NaN or infinity)"
        if isinstance(error, RuntimeError) and "out of memory" in str(error):  # torch has several types for it
            return f"{self._placement.device} ran out of memory. Free the card, or lower `workers`, and run it again."
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"the disk is full ({error}). The last checkpoint is intact: make room and run it again."
        return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
