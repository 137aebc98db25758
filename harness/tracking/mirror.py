"""Runs the uploader beside a run, in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.record.folder import RunFolder
from harness.settings import Wandb

_PATIENCE_SECONDS, _HURRIED_SECONDS = 120, 2


class Mirror:
    """Online it follows the CSV files as they grow. Offline it writes one closed wandb run when the run ends."""

    def __init__(self, folder: RunFolder, wandb: Wandb) -> None:
        self._folder, self._mode = folder, wandb.mode
        self._process: subprocess.Popen | None = None

    def start(self) -> None:
        if self._mode == "online":
            self._spawn()

    def _spawn(self) -> None:
        package_root = str(Path(__file__).parents[2])
        search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package_root]))
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "harness.tracking.upload", self._folder.path.absolute(), self._mode],
                stdin=subprocess.PIPE,  # it follows until this closes, which a killed run does too
                env=os.environ | {"PYTHONPATH": search_path},
                start_new_session=True,
            )

    def finish(self, is_hurried: Callable[[], bool]) -> None:
        if self._mode == "offline" and not is_hurried():
            self._spawn()
        if self._process is None or self._process.stdin is None:
            return
        self._process.stdin.close()
        began = time.monotonic()
        while self._process.poll() is None:
            if time.monotonic() - began > (_HURRIED_SECONDS if is_hurried() else _PATIENCE_SECONDS):
                os.killpg(self._process.pid, signal.SIGKILL)  # `sync` can send the rest
                self._process.wait()
            time.sleep(0.02)
