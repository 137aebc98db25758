"""Trains a run again from its `run.json`, and compares every row and the final weights."""

import itertools
import math
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness.config import code_copy
from harness.errors import UserError
from harness.record.completeness import faults
from harness.record.folder import RunFolder, RunRecord
from harness.record.tables import COLUMNS, TIMING_COLUMNS, read_rows
from harness.run import provenance, weights
from harness.run.build import Placement
from harness.run.process import prepare_process
from harness.run.training import Training
from harness.settings import Settings, parse_settings


def _rows(folder: RunFolder, table: str, frames: int, budget: int) -> list[dict[str, str]]:
    def is_reached(row: dict[str, str]) -> bool:
        return frames == budget or (row.get("phase") != "best" and float(row["frames"]) <= frames)

    rows = filter(is_reached, read_rows(folder.table(table)))
    return [{column: cell for column, cell in row.items() if column not in TIMING_COLUMNS} for row in rows]


def first_difference(original: RunFolder, again: RunFolder, frames: int, budget: int) -> str | None:
    found = []
    for table in COLUMNS:
        pairs = itertools.zip_longest(_rows(original, table, frames, budget), _rows(again, table, frames, budget))
        for line, (recorded, repeated) in enumerate(pairs, start=2):
            if recorded and repeated:  # a later release may log more columns
                repeated = {column: repeated.get(column, "") for column in recorded}
            if recorded != repeated:
                shown = [
                    ", ".join(f"{k}={v}" for k, v in (row or {}).items()) or "no row" for row in (recorded, repeated)
                ]
                message = f"{table}.csv line {line} differs\n  recorded: {shown[0]}\n  repeated: {shown[1]}"
                found.append((float((repeated or recorded)["frames"]), message))
                break
    return min(found)[1] if found else None


def _circumstances(record: RunRecord, settings: Settings, device: str) -> list[str]:
    notes = []
    for before, after in itertools.pairwise(record.starts):
        changes = provenance.differences(before, after, settings)
        notes += [f"It resumed at frame {after['frames']} with {change}" for change in changes]
    then = {section: getattr(record, section) for section in provenance.SECTIONS}
    changes = provenance.differences(then, provenance.describe(device), settings)
    return notes + [f"Since it ran: {change}" for change in changes]


def verify(
    folder: RunFolder, frames: int | None, device: str, say: Callable[[str], None], trust_code: bool = False
) -> bool:
    record = folder.read()
    settings = parse_settings(record.config)
    per_step, period, budget = settings.frames_per_step, settings.metrics_period_steps, settings.last_frame
    if missing := faults(folder, record):
        say("\n".join(f"MISMATCH: {fault}." for fault in missing))
        return False
    logged = read_rows(folder.table("metrics"))
    if record.status != "done" and not logged:
        raise UserError(f"{folder.path} has not trained far enough to verify.")
    steps = settings.last_step if record.status == "done" else int(logged[-1]["frames"]) // per_step
    if frames is not None:
        steps = min(steps, math.ceil(frames / per_step / period) * period)  # a metrics row checks the weights too

    prepare_process(device)
    edited = code_copy.use_for_playback(folder, record, trust=trust_code, may_differ=True)
    notes = _circumstances(record, settings, device) + [f"Since it ran: {name} was edited" for name in edited]
    if edited and record.user_files:
        notes.append("This uses your files as they are now. --trust-code would use the run's own copy.")
    say("\n".join(notes) or "Code, versions and hardware are the same as when it ran.")
    say(f"Training {record.method} on {record.game} again, for {steps * per_step:,} of {budget:,} frames.")
    with tempfile.TemporaryDirectory() as scratch:
        again, difference, reached = RunFolder(Path(scratch)), None, 0
        if record.initial_weights:
            shutil.copy(folder.weights("initial"), again.weights("initial"))
        with closing(Training(settings, again, Placement(device))) as training:
            while reached < steps and not difference:
                reached = min(steps, max(period, 2 * reached))  # finds an early difference early, at little cost
                training.run(reached)
                difference = first_difference(folder, again, reached * per_step, budget)
            if not difference and steps == settings.last_step and record.status == "done":
                difference = _weights_difference(record, training.save_results(), folder, again)
    say(
        f"MISMATCH: {difference}"
        if difference
        else f"MATCH: rows and weights are identical to frame {steps * per_step:,}."
    )
    return not difference


def _weights_difference(record: RunRecord, sha256: str, original: RunFolder, again: RunFolder) -> str | None:
    if sha256 != record.weights_sha256:
        return f"the final weights hash to {sha256}, and run.json has {record.weights_sha256}"
    for phase in ("final", "best"):
        saved, repeated = original.weights(phase), again.weights(phase)
        if repeated.exists() and weights.sha256(weights.load(saved)) != weights.sha256(weights.load(repeated)):
            return f"{saved.name} does not hold the weights that training gives"
    return None
