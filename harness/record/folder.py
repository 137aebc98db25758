"""One run's folder: its `run.json`, its lock, and the names of its files."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from harness.errors import UserError
from harness.record.files import write_json

FORMAT = 1
Status = Literal["pending", "running", "interrupted", "failed", "done"]


@dataclass
class RunRecord:
    """The content of `run.json`; docs/run-folder.md describes each field."""

    id: str
    agent: str
    method: str
    changes: dict[str, Any]
    game: str
    seed: int
    config: dict[str, Any]
    format: int = FORMAT
    status: Status = "pending"
    frames_done: int = 0
    weights_sha256: str | None = None
    error: str | None = None
    signal: str | None = None
    command: str = ""
    config_dirs: list[str] = field(default_factory=list)
    user_sources: dict[str, str] = field(default_factory=dict)
    code: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    starts: list[dict[str, Any]] = field(default_factory=list)


class RunIsBusyError(UserError):
    """Another process holds the run's lock."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def table(self, name: str) -> Path:
        return self.path / f"{name}.csv"

    def weights(self, phase: str) -> Path:
        return self.path / f"{phase}.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    def exists(self) -> bool:
        path = self.path / "run.json"
        return path.exists() and path.stat().st_size > 0  # a power cut can leave a pending run's file empty

    def read(self) -> RunRecord:
        path = self.path / "run.json"
        try:
            fields = json.loads(path.read_text())
            if fields["format"] > FORMAT:
                raise UserError(f"{path} has format {fields['format']}; this version reads up to {FORMAT}. Upgrade.")
            return RunRecord(**fields)
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"{self.path} is not a run folder: it has no run.json.") from None
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(f"{path} is damaged: {error}") from None

    def read_current(self) -> RunRecord:
        """As `read`, but a run whose process has died is `interrupted`, whatever it last wrote."""
        record = self.read()
        if record.status == "running" and not self.is_locked():
            record = self.read()  # it may have just finished
            if record.status == "running":
                record.status = "interrupted"
        return record

    def write(self, record: RunRecord, *, durable: bool = True) -> None:
        write_json(self.path / "run.json", asdict(record), durable=durable)

    def read_progress(self) -> dict[str, Any]:
        """What the run last said of its `frames`, `frames_per_second`, `score` and `activity`; for display only."""
        try:
            return json.loads((self.path / "progress.json").read_text())
        except (FileNotFoundError, ValueError):
            return {}

    def write_progress(self, progress: dict[str, Any]) -> None:
        write_json(self.path / "progress.json", progress, durable=False)

    @contextmanager
    def lock(self, patience_seconds: float = 0.2) -> Iterator[None]:
        """The sole right to write this run. The kernel frees it when the process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("a") as file:
            deadline = time.monotonic() + patience_seconds  # `is_locked` elsewhere holds it for an instant
            while not _try_lock(file.fileno(), fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise RunIsBusyError(f"{self.path} is in use by another process.")
                time.sleep(0.01)
            yield

    def is_locked(self) -> bool:
        try:
            with (self.path / ".lock").open() as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def find_runs(path: Path) -> list[RunFolder]:
    """Every run at or below `path`, in a fixed order."""
    runs = []
    for directory, subdirectories, files in os.walk(path, followlinks=True):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        if "run.json" in files:
            runs.append(RunFolder(Path(directory)))
            subdirectories.clear()
    return runs
