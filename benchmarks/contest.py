"""Contestants that each keep a process of their own, and take turns on one core."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import EPSILON, TUNED_ALLOCATOR

WARMUP_STEPS = 600
ROLLOUT_AGENTS = ("pqn", "hadamax")
_TURNS = 4  # so that a drift in the machine's speed touches all contestants alike


class Entry(NamedTuple):
    """`who` is `harness`, or a peer: `plain`, `sb3` or `pfrl`."""

    who: str
    agent: str
    steps: int  # that are timed
    overrides: str = ""
    weights: Path | None = None
    without: str = ""  # `tape`, `kernels` or `pinning`, which then stay off in that process
    device: str = "cpu"


# The state of a contestant's process.
_held = ExitStack()
_train: Callable[[int], Any]


def _switch_off(pieces: str) -> None:
    from harness import arithmetic
    from harness.agent.capture import captured
    from harness.agent.layers import Layer

    def eagerly(function: Callable, *_: Any) -> Callable:
        return lambda *inputs: function(*inputs).numpy

    switches = {"tape": (captured, "Captured", eagerly), "kernels": (Layer, "uses_kernels", False)}
    for name in pieces.split():
        setattr(*(switches | {"pinning": (arithmetic, "pin", lambda: None)})[name])


def _harness(entry: Entry, game: str) -> Callable[[int], Any]:
    from harness.config.request import read_request
    from harness.record.folder import RunFolder
    from harness.run import weights
    from harness.run.build import Placement
    from harness.run.process import prepare_process
    from harness.run.training import Training

    _switch_off(entry.without)
    prepare_process(entry.device)
    work = f"agent={entry.agent} game={game} eval.episodes=0 eval.final_episodes=0"
    work += f" recipe.epsilon_start={EPSILON} recipe.epsilon_final={EPSILON}"
    work += f" recipe.warmup_steps={WARMUP_STEPS}" * (entry.agent not in ROLLOUT_AGENTS)
    settings = read_request([*work.split(), *entry.overrides.split()], [], []).shared
    folder = RunFolder(Path(_held.enter_context(tempfile.TemporaryDirectory())))
    placement = Placement(entry.device, replay_on_device=entry.device != "cpu")
    training = _held.enter_context(closing(Training(settings, folder, placement)))
    if entry.weights:
        learner = training.agent.learner
        for function in learner.online, learner.target:
            weights.load_into(function, weights.load(entry.weights))
    return lambda steps: training.run(training.agent.steps + steps)


def _prepare(entry: Entry, game: str) -> None:
    global _train
    _held.close()
    if entry.who == "harness":
        _train = _harness(entry, game)
    else:
        import torch

        from benchmarks import peers

        torch.set_num_threads(1)
        _train = peers.build(entry.who, entry.agent, game, entry.device, WARMUP_STEPS)
    if entry.agent not in ROLLOUT_AGENTS:
        _train(WARMUP_STEPS + 8)


def _cpu_seconds(steps: int) -> float:
    began = time.process_time()
    _train(steps)
    return time.process_time() - began


Race = Callable[[Sequence[Entry], str], list[float]]


@contextmanager
def track(core: int, lanes: int) -> Iterator[Race]:
    """Gives a function that races up to `lanes` entries on a game, and returns the steps per CPU-second of each."""
    os.environ |= TUNED_ALLOCATOR
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, os.sched_setaffinity, (0, [core]))) for _ in range(lanes)
        ]

        def race(entries: Sequence[Entry], game: str) -> list[float]:
            runners, seconds = list(zip(processes, entries, strict=False)), [0.0] * len(entries)
            for process, entry in runners:
                process.submit(_prepare, entry, game).result()
            turns = 1 if any(entry.agent in ROLLOUT_AGENTS for entry in entries) else _TURNS
            for _ in range(turns):
                for index, (process, entry) in enumerate(runners):
                    seconds[index] += process.submit(_cpu_seconds, entry.steps // turns).result()
            return [entry.steps / spent for entry, spent in zip(entries, seconds, strict=True)]

        yield race
