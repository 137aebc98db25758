"""One function for each command. Each returns the exit code, and its docstring is its help."""

import json
import math
import statistics
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UserError
from harness.record.folder import RunFolder, find_runs

if TYPE_CHECKING:
    from harness.config.request import Request
    from harness.tuning.command import Search

_say = partial(print, flush=True)


def _request(options: Namespace) -> "Request":
    from harness.config.request import read_request

    return read_request(options.overrides, options.config_dir, options.arguments)


def _search(options: Namespace) -> "Search | None":
    from harness.config.groups import Groups
    from harness.config.overrides import is_search

    if not is_search(options.overrides, Groups(options.config_dir)):
        return None
    from harness.tuning.command import read_search

    return read_search(options.overrides, options.config_dir, options.arguments)


def _print_configs(options: Namespace) -> int:
    import yaml

    if search := _search(options):
        from harness.tuning.launch import first_requests

        runs = first_requests(search).runs
        print("# The first round of the search, at the whole budget. Later rounds depend on its scores.")
    else:
        runs = _request(options).runs
    print(yaml.safe_dump_all([run.record.config for run in runs], sort_keys=False), end="")
    return 0


def train(options: Namespace) -> int:
    """Trains DQN-family agents on Atari and other Gymnasium tasks."""
    if options.cfg:
        return _print_configs(options)
    if search := _search(options):
        from harness.tuning.launch import launch_search

        code, folders = launch_search(search)
    else:
        from harness.sweep.folders import locate
        from harness.sweep.launch import launch

        code = launch(request := _request(options))
        folders = [job.folder.path for job in locate(request)] if options.list_folders else []
    if options.list_folders:
        options.list_folders.write_text(json.dumps([str(folder.absolute()) for folder in folders]))
    return code


def plan(options: Namespace) -> int:
    """Says what a sweep has left to do, and what that will cost on this machine."""
    if options.cfg:
        return _print_configs(options)
    if search := _search(options):
        from harness.tuning.launch import plan_search

        plan_search(search)
    else:
        from harness.sweep.plan import plan

        plan(_request(options), _say)
    return 0


def status(options: Namespace) -> int:
    """Shows each run's progress, latest score and any failure."""
    from harness.sweep.status import status

    print(status(options.path, as_json=options.json))
    return 0


def clean(options: Namespace) -> int:
    """Deletes the checkpoints of finished runs. Their results stay, but they can no longer be extended."""
    from harness.record.cleaning import clean

    print(clean(options.path))
    return 0


def _device(options: Namespace) -> str:
    import torch

    used_a_gpu = RunFolder(options.path).read().hardware.get("gpu")
    return options.device or ("cuda" if used_a_gpu and torch.cuda.device_count() else "cpu")


def verify(options: Namespace) -> int:
    """Trains a run again from its run.json. Exits with 0 if rows and weights match, and 1 if not."""
    from harness.run.verify import verify

    return int(not verify(RunFolder(options.path), options.frames, _device(options), _say, options.trust_code))


def evaluate(options: Namespace) -> int:
    """Scores a run's saved weights on fresh episodes, under its protocol. Changes nothing in its folder."""
    from harness.run.evaluation import evaluate
    from harness.run.playback import open_run
    from harness.run.process import prepare_process

    if options.episodes > 100_000:
        raise UserError("--episodes takes at most 100,000.")
    device = _device(options)
    prepare_process(device)
    settings, weights, frames = open_run(RunFolder(options.path), options.weights, trust_code=options.trust_code)
    rows = evaluate(settings, weights, options.episodes, f"evaluate {options.seed}", device)
    scores = [row["score"] for row in rows]
    mean = statistics.fmean(scores)
    if options.json:
        print(json.dumps({"weights": options.weights, "frames_done": frames, "mean": mean, "episodes": rows}, indent=1))
        return 0
    error = f" +- {statistics.stdev(scores) / math.sqrt(len(scores)):.2f} (standard error)" if len(scores) > 1 else ""
    print(f"{options.weights} weights on {settings.game.id}, trained for {frames:,} of {settings.frames:,} frames")
    print(f"mean score {mean:.2f}{error} over {len(scores)} episodes; lowest {min(scores):g}, highest {max(scores):g}")
    return 0


def play(options: Namespace) -> int:
    """Films one episode, with the Q-values and any return distribution beside the screen."""
    from harness.run.film import film
    from harness.run.playback import open_run
    from harness.run.process import prepare_process

    path = options.out or options.path / "play.mp4"
    prepare_process("cpu")
    settings, weights, _ = open_run(RunFolder(options.path), options.weights, trust_code=options.trust_code)
    if path.suffix.lower() != ".mp4" or not path.parent.is_dir():
        raise UserError(f"--out {path} must be an .mp4 file in a folder that exists.")
    episode = film(settings, weights, path, options.seed, options.max_frames)
    print(f"Scored {episode.score:g} in {episode.length:,} frames{' (cut short)' * episode.truncated}: {path}")
    return 0


def sync(options: Namespace) -> int:
    """Uploads runs to wandb from their CSV files. Rows that wandb has already are not sent again."""
    from harness.tracking.upload import client, upload

    folders = [folder for folder in find_runs(options.path) if folder.exists() and folder.table("metrics").exists()]
    if not folders:
        raise UserError(f"There are no started runs under {options.path}.")
    destination = {key: value for key in ("project", "entity") if (value := getattr(options, key))}
    wandb, failures = client("online"), 0
    for folder in folders:
        try:
            record = folder.read_current()
        except UserError as error:
            print(error, file=sys.stderr)
            failures += 1
            continue
        if record.status == "running" and record.config["wandb"]["mode"] == "online":
            _say(f"{folder.path.name}: it is uploading by itself")
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                _say(f"{folder.path.name}: {upload(wandb, folder, 'online', Path(scratch), destination)} new rows")
        except (wandb.errors.UsageError, wandb.errors.AuthenticationError) as error:
            raise UserError(f"wandb: {error}") from None
        except wandb.errors.Error as error:
            print(f"{folder.path.name}: wandb failed: {error}", file=sys.stderr)
            failures += 1
    return int(failures > 0)
