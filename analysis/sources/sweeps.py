"""The runs that the harness left under one or more folders."""

from dataclasses import replace
from pathlib import Path

from analysis import limits
from analysis.sources.episodes import from_evaluation, from_training
from analysis.sources.run import Run, Source
from harness.errors import UserError
from harness.record.folder import RunFolder, RunRecord, find_runs

SWEEP = Source("sweep", "sweep")
_NO_EPISODES = {
    "final": "has no final evaluation; --score train needs none",
    "best": "has no evaluation of a best snapshot; try --score final",
    "train": "finished no training episode",
}


def read_sweeps(paths: list[Path], score: str) -> tuple[list[Run], list[str]]:
    """The runs, and a message for each one that cannot be read: one damaged folder should not cost the report."""
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        found = find_runs(path)
        if not found:
            raise UserError(f"{path} holds no runs: no folder in it has a run.json. Name CSV files one by one.")
        folders |= {folder.path.resolve(): folder for folder in found}
    limits.refuse_past(limits.RUNS, len(folders), "runs", "Name fewer folders.")

    runs, unreadable = [], []
    for folder in folders.values():
        try:
            runs.append(_read_run(folder, score))
        except (UserError, OSError) as error:
            unreadable.append(str(error))
        except KeyError as error:
            unreadable.append(f"{folder.path / 'run.json'} is damaged: its config has no {error}.")
    if unreadable and not runs:
        raise UserError(unreadable[0])
    if score != "train" and not any(run.curve for run in runs):
        runs = [_with_training_curve(run, unreadable) for run in runs]
    return runs, unreadable


def _read_run(folder: RunFolder, score: str) -> Run:
    record = folder.read_current()
    measured = from_evaluation(folder, record, score)
    if score == "train":
        measured |= from_training(folder, record)
    return Run(
        method=record.method,
        game=record.game,
        seed=str(record.seed),
        source=SWEEP,
        location=str(folder.path),
        protocol=record.config["protocol"]["name"],
        baselines=record.config["protocol"]["baselines"] if record.config["game"]["kind"] == "atari" else None,
        budget=int(record.config["frames"]),
        status=record.status,
        problem=_problem(record, score) if measured["score"] is None else "",
        record=record,
        **measured,
    )


def _problem(record: RunRecord, score: str) -> str:
    if record.status == "done":
        return _NO_EPISODES[score]
    if record.status == "pending":
        return "has not started"
    progress = f"{record.frames_done:,} of {int(record.config['frames']):,} frames saved"
    cause = (record.error or record.signal or "").strip().splitlines()
    return f"{progress}; {cause[-1]}" if cause else progress


def _with_training_curve(run: Run, unreadable: list[str]) -> Run:
    """For a sweep with no periodic evaluation at all. The two kinds of curve never share a figure."""
    assert run.record
    try:
        training = from_training(RunFolder(Path(run.location)), run.record)
    except (UserError, OSError) as error:
        unreadable.append(str(error))
        return run
    rollovers = run.rollovers + training["rollovers"]
    return replace(run, curve=training["curve"], curve_kind=training["curve_kind"], rollovers=rollovers)
