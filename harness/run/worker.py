"""Sees one run through from wherever it stands, and keeps its `run.json` true whatever happens."""

import copy
import datetime
import errno
import re
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from harness.agent.agent import DivergedError
from harness.config import code_copy, edits, initial_weights, user_code
from harness.errors import UserError
from harness.record.cleaning import remove_checkpoint
from harness.record.completeness import checkpoint_fault, count_rows
from harness.record.folder import TABLES, RunFolder, RunRecord, Status
from harness.run import provenance
from harness.run.build import Placement
from harness.run.inheritance import Origin, evaluate_again
from harness.run.process import IdleCores, prepare_process
from harness.run.stopping import Stopped, StopRequest
from harness.run.training import Training
from harness.settings import OPERATIONAL_KEYS, parse_settings
from harness.tracking.mirror import Mirror


def set_up(folder: RunFolder, record: RunRecord) -> None:
    """Gives the folder whatever it lacks of its run.json, the user's code and the initial weights. Hold its lock."""
    if not folder.exists():
        folder.write(record, durable=False)
    code_copy.make(folder, record)
    initial_weights.copy_into(folder, record)


def work_on(folder: RunFolder, requested: RunRecord, placement: Placement, stop: StopRequest) -> Status:
    """Takes over this process's settings, so give it a process of its own. Raises if another has the run."""
    with folder.lock():
        record = folder.read() if folder.exists() else copy.deepcopy(requested)
        if record.status != "done":
            record.config |= {key: requested.config[key] for key in (*OPERATIONAL_KEYS, "init_from")}
            record.config_dirs = requested.config_dirs
            record.user_sources, record.user_files = requested.user_sources, requested.user_files
            _Worker(folder, record, requested, placement, stop).work()
        return record.status


def _log(message: str) -> None:
    with suppress(OSError):  # a full disk must not hide the error that it causes
        print(f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S} {message}", flush=True)


class _Worker:
    def __init__(
        self, folder: RunFolder, record: RunRecord, requested: RunRecord, placement: Placement, stop: StopRequest
    ) -> None:
        self._requested = requested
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
            if record.status != "done":
                record.status, record.signal = "interrupted", self._stop.cause
        except Exception as error:
            _log(traceback.format_exc())
            record.status, record.error = "failed", self._explain(error)
        self._folder.write(record)
        _log(f"{record.status} at frame {record.frames_done}: {record.error or record.signal or 'all is saved'}")
        if record.status == "done" and not self._settings.checkpoint.keep:
            remove_checkpoint(self._folder)
        mirror.finish(is_hurried=lambda: self._stop.cause is not None)

    def _train(self, mirror: Mirror) -> None:
        record, settings = self._record, self._settings
        with self._stop.immediately():
            prepare_process(self._placement.device)
            self._check_and_load_code()
            with self._inheriting() as origin:
                if origin and origin.needs_no_training(settings):
                    self._evaluate_again(origin, mirror)
                    return
                training = self._training = Training(settings, self._folder, self._placement, origin=origin)
        with closing(training):
            self._record_start(training.frames)
            mirror.start()
            self._next_save = time.monotonic() + settings.checkpoint.period_seconds
            at_the_end = training.save_checkpoint if settings.checkpoint.keep else lambda: None
            training.run(settings.steps, lambda: self._between_steps(training), at_the_end)
            record.weights_sha256 = training.save_results()
            self._report_progress(training)
            self._finish()

    @contextmanager
    def _inheriting(self) -> Iterator[Origin | None]:
        record, chosen = self._record, self._requested.origin
        if self._folder.checkpoint_state.exists():
            yield None
            return
        record.origin, record.starts = chosen, []
        if chosen is None:
            yield None
            return
        folder = RunFolder(self._folder.path.with_name(chosen["folder"]))
        try:
            theirs = folder.read()
            record.starts, record.first_format = theirs.starts, theirs.first_format
            yield Origin(folder, theirs, parse_settings(theirs.config), chosen["same_evaluation"])
        except UserError as error:
            cause = re.sub(r" (Nothing was changed|Restore it).*", "", str(error))
            raise UserError(
                f"It could not carry on from {folder.path}: {cause} Restore that, or move that folder out of the sweep"
                " to train this run from the start."
            ) from error

    def _evaluate_again(self, origin: Origin, mirror: Mirror) -> None:
        def between_steps() -> None:
            self._stop.check_launcher()
            if self._stop.cause:
                raise Stopped

        folder, frames = self._folder, self._settings.last_frame
        folder.write_progress({"frames": frames, "activity": "evaluating"})
        sha256, score = evaluate_again(origin, folder, self._settings, self._placement.device, between_steps)
        folder.write_progress({"frames": frames, "score": score})
        record = self._record
        record.weights_sha256 = sha256
        record.code, record.versions, record.hardware = (getattr(origin.record, key) for key in provenance.SECTIONS)
        self._note_start(frames)
        mirror.start()
        self._finish()

    def _finish(self) -> None:
        self._record.rows = {name: count_rows(self._folder.table(name)) for name in TABLES}
        self._record.table_bytes = {name: self._folder.table(name).stat().st_size for name in TABLES}
        self._record.frames_done, self._record.status = self._settings.last_frame, "done"

    def _check_and_load_code(self) -> None:
        folder, record = self._folder, self._record
        if fault := checkpoint_fault(folder, record):
            raise folder.damage(fault)
        # A Slurm task loads the harness afresh, perhaps days after the launch.
        if self._settings.harness_edits == "count" and self._requested.code["results_sha256"] != edits.fingerprint():
            sweep = folder.path.parent
            if edits.find(sweep) | edits.find(sweep.parent) != record.harness_edits:
                raise UserError("The harness was edited after this run was launched. Undo that, or launch a new run.")
        set_up(folder, record)
        code_copy.use_copy(folder, record)
        user_code.import_all(record.config)

    def _note_start(self, frames: int) -> dict[str, Any]:
        record, here = self._record, provenance.describe(self._placement.device)
        record.starts = [start for start in record.starts if start["frames"] < frames]  # the rest left nothing
        _log(f"{'resuming' if frames else 'starting'} at frame {frames} on {self._placement.device}")
        for difference in provenance.differences(record.starts[-1], here, self._settings) if record.starts else ():
            _log(f"changed since the last start: {difference}")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        record.starts.append({"frames": frames, "time": now, **here})
        return here

    def _record_start(self, frames: int) -> None:
        record, here = self._record, self._note_start(frames)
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
            if training.spaces.is_image:
                self._idle_cores.adjust(training.lanes)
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
