"""Times a workload for a second or two, with several runs at once, in children and in a scratch folder."""

import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from socket import socket
from typing import Any, NamedTuple

import numba

from harness.agent.capture import served
from harness.config import user_code
from harness.config.request import Run
from harness.errors import UserError
from harness.record.flat import flatten
from harness.record.folder import RunFolder
from harness.run.build import Placement, learns_from_rollouts
from harness.run.process import prepare_process
from harness.run.training import Training
from harness.settings import OPERATIONAL_KEYS, Settings
from harness.sweep.children import in_step
from harness.sweep.sharing import CardServers

_WARMUP_STEPS = 400
_PATIENCE_SECONDS = 900  # the first run after an install compiles the kernels
_LEAST_ROLLOUT_STEPS = 8
_MOST_STEPS_WITHOUT_AN_UPDATE = 200_000
_MOST_THREADS = 4
_COSTLESS_SECTIONS = (*OPERATIONAL_KEYS, "agent", "seed", "frames", "schedule_frames", "eval", "protocol", "init_from")
_COSTLESS_KEYS = ("recipe.warmup_steps", "recipe.replay_capacity", "recipe.target_period_steps")


class Pace(NamedTuple):
    """Of one run."""

    frames_per_second: float
    warmup_frames_per_second: float


def workload(run: Run) -> str:
    """The same for runs whose frames cost about the same: all Atari games, and any real number but zero."""
    values = flatten({key: value for key, value in run.record.config.items() if key not in _COSTLESS_SECTIONS})
    if run.settings.game.kind == "atari":
        del values["game.id"]
    costly = {key: value for key, value in values.items() if key not in _COSTLESS_KEYS and not key.endswith(".name")}
    return repr([(key, bool(value) if isinstance(value, float) else value) for key, value in costly.items()])


def _trial_settings(settings: Settings, number: int) -> Settings:
    """The work of the middle of a run, from its first steps on."""
    recipe, lanes = settings.recipe, settings.environments
    warmup = lanes * max(settings.n_step + 2, math.ceil(max(_WARMUP_STEPS, recipe.batch_size) / lanes))
    changes: dict[str, Any] = {
        "recipe": recipe.model_copy(update={"warmup_steps": warmup, "replay_capacity": max(10_000, warmup)}),
        "eval": settings.eval.model_copy(update={"episodes": 0}),
    }
    if settings.exploration.target == "harness.agent.exploration.EpsilonGreedy":  # a random action needs no network
        final = (settings.exploration.model_extra or {})["final"]
        changes["exploration"] = settings.exploration.model_copy(update={"start": final})
    if learns_from_rollouts(settings):  # shorter ones, with the same batches and the same updates a step
        steps, minibatches = ((settings.replay.model_extra or {}).get(key, 1) for key in ("steps", "minibatches"))
        if (divisor := math.gcd(steps, minibatches, max(1, steps // _LEAST_ROLLOUT_STEPS))) > 1:
            shorter = {"steps": steps // divisor, "minibatches": minibatches // divisor}
            changes["replay"] = settings.replay.model_copy(update=shorter)
    return settings.model_copy(
        update=changes | {"frames": 10**9, "seed": number, "init_from": None, "snapshot_period_frames": None}
    )


def _train_through_an_update(training: Training) -> None:
    agent = training.agent
    updates, most_steps = agent.updates, agent.steps + _MOST_STEPS_WITHOUT_AN_UPDATE
    while agent.updates == updates and agent.steps < most_steps:
        training.run(agent.steps + 1)


def _frames_per_second(training: Training, work: Callable[[], None], least_seconds: float) -> float:
    first, began = training.frames, time.perf_counter()
    while training.frames == first or time.perf_counter() - began < least_seconds:
        work()
    training.agent.check_weights()  # waits for the device
    return (training.frames - first) / (time.perf_counter() - began)


def _trial(
    run: Run,
    placement: Placement,
    entrance: socket | None,
    folder: Path,
    number: int,
    sharers: list[int],
    seconds: float,
    cores: int,
) -> Iterator[Pace | None]:
    """Yields its pace in each round of so many `sharers`, and None wherever it only waits for the others."""
    served.join(entrance)
    prepare_process(placement.device)
    user_code.import_all(run.record.config)
    settings = _trial_settings(run.settings, number)
    folder.mkdir()
    with closing(Training(settings, RunFolder(folder), placement, cores=cores)) as training:
        training.run(1)
        yield None
        warmup_pace = _frames_per_second(training, partial(training.run, settings.recipe.warmup_steps), 0)
        if training.spaces.is_image and placement.device == "cpu":
            numba.set_num_threads(min(cores, _MOST_THREADS, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        update = partial(_train_through_an_update, training)
        update()  # untimed: the first is probed too
        yield None
        for count in sharers:
            yield Pace(_frames_per_second(training, update, seconds), warmup_pace) if number < count else None


def time_places(
    run: Run, placements: list[Placement], sharers: list[int], seconds: float, cores_each: int
) -> dict[int, list[Pace]]:
    """For each number in `sharers`, the paces of the runs in that many first places, at once. Raises if one fails."""
    with tempfile.TemporaryDirectory() as scratch, CardServers(placements) as servers:
        trials = [
            partial(
                _trial,
                run,
                place,
                servers.entrance(place.device),
                Path(scratch, str(number)),
                number,
                sharers,
                seconds,
                cores_each,
            )
            for number, place in enumerate(placements)
        ]
        outcomes = in_step(trials, _PATIENCE_SECONDS)
    if error := next((outcome.error for outcome in outcomes if outcome.error), None):
        raise UserError(error)
    rounds = zip(*(outcome.values[-len(sharers) :] for outcome in outcomes), strict=True)
    return {count: list(paces[:count]) for count, paces in zip(sharers, rounds, strict=True)}


def time_runs(run: Run, placement: Placement, sharers: list[int], seconds: float, cores_each: int) -> dict[int, Pace]:
    """The mean pace on one device with each number of runs at once."""
    rounds = time_places(run, [placement] * max(sharers), sharers, seconds, cores_each)
    return {count: Pace(*map(statistics.fmean, zip(*paces, strict=True))) for count, paces in rounds.items()}


def doublings(most: int) -> list[int]:
    return sorted({most, *(2**power for power in range(most.bit_length()))})
