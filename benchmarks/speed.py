"""The harness against Stable-Baselines3 and PFRL on the same work. docs/performance.md describes that work.

    pip install -e ".[benchmark]"
    python -m benchmarks.speed SECTION...

Run it on a quiet Linux machine. Only the ratios within one run mean anything.
"""

import argparse
import re
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.measure import harness, peer, seconds_for, seconds_to_first_step
from harness.config.groups import Groups
from harness.machine import allowed_cpus

CORES = allowed_cpus()
ONE_CORE = CORES[-1:]
MATCHES = (  # the peer, our overrides for the same work, and the steps to time for each
    ("DQN", "sb3", "agent=dqn recipe=matched", 2_000, 500),
    ("Rainbow", "pfrl", "agent=rainbow", 1_000, 200),
)
FULL = 1_000_000
PEER_NAMES = {"sb3": "Stable-Baselines3", "pfrl": "PFRL"}


def _ours(overrides: str, steps: int, cores: list[int], runs: int = 1) -> Callable[[], float]:
    return lambda: harness(overrides, steps, cores, runs=runs).steps_per_second


def _compare(ours: dict[str, Callable[[], float]], name: str, theirs: Callable[..., float], rounds: int) -> None:
    """The contestants take turns, so that a drift in the machine's speed touches them all."""
    results = [(*(each() for each in ours.values()), theirs(), theirs(tuned=True)) for _ in range(rounds)]
    *paces, stock, tuned = (statistics.median(column) for column in zip(*results, strict=True))
    for title, own in zip(ours, paces, strict=True):
        print(
            f"{title:<28} {own:7.0f} steps/s | {PEER_NAMES[name]} {stock:.1f} ({own / stock:.2f}x)"
            f" | with a tuned allocator {tuned:.1f} ({own / tuned:.2f}x)",
            flush=True,
        )


def _both_precisions(title: str, overrides: str, *work: Any) -> dict[str, Callable[[], float]]:
    return {f"{title}, {each}": _ours(f"{overrides} precision={each}", *work) for each in ("fp32", "bf16")}


def peers(rounds: int) -> None:
    for title, name, overrides, steps, peer_steps in MATCHES:
        theirs = partial(peer, name, "pong", peer_steps, ONE_CORE)
        _compare(_both_precisions(title, overrides, steps, ONE_CORE), name, theirs, rounds)


def two_cores(rounds: int) -> None:
    for title, name, overrides, steps, peer_steps in MATCHES:
        theirs = partial(peer, name, "pong", peer_steps, CORES[:2])
        _compare(_both_precisions(f"{title}, each of two", overrides, steps, CORES[:2], 2), name, theirs, rounds)
        print(f"{title + ', alone on two cores':<28} {_ours(overrides, steps, CORES[:2])():7.0f} steps/s", flush=True)


def cartpole(rounds: int) -> None:
    _compare(
        {"DQN, CartPole": _ours("game=cartpole", 12_000, ONE_CORE)},
        "sb3",
        partial(peer, "sb3", "cartpole", 4_000, ONE_CORE),
        rounds,
    )


def agents(_: int) -> None:
    for agent in Groups([]).options("agent"):
        game, steps = ("frozen_lake", 20_000) if agent == "tabular" else ("pong", 40 if agent == "iqn" else 400)
        pace = harness(f"agent={agent} game={game}", steps, ONE_CORE, warmup=200).steps_per_second
        print(f"{agent:<28} {pace:7.0f} steps/s on {game}", flush=True)


def prioritized(rounds: int) -> None:
    uniform, drawn = (_ours(f"recipe=matched replay={name}", 2_000, ONE_CORE) for name in ("uniform", "prioritized"))
    cost = statistics.median(uniform() / drawn() - 1 for _ in range(rounds))
    print(f"Prioritized replay costs DQN {cost:.1%} more time than uniform", flush=True)


def startup(rounds: int) -> None:
    first_step = statistics.median(seconds_to_first_step("agent=rainbow") for _ in range(rounds))
    print(f"First step after {first_step:.1f} s; --help after {seconds_for('--help'):.2f} s", flush=True)


def large_sweep(_: int) -> None:
    sweep = "-m agent=dqn,ddqn,dueling,per,c51,rainbow suite=atari49 seed=range(5)"
    with tempfile.TemporaryDirectory() as folder:
        first_step, plan = seconds_to_first_step(sweep, folder), seconds_for(f"plan {sweep}", folder)
        status = seconds_for("status multirun", folder)
    print(f"1,470 runs: first step after {first_step:.1f} s; plan {plan:.1f} s in all; status {status:.2f} s")


def full_replay(rounds: int) -> None:
    """Fills all of our replay by random play. The peers keep a small one, which favours them."""
    for title, name, overrides, steps, peer_steps in MATCHES:
        # In a warm-up, this period gives a save as many new frames as the default does in training.
        measured = harness(f"{overrides} game=seaquest checkpoint.period_seconds=30", steps, ONE_CORE, warmup=FULL)
        theirs = partial(peer, name, "seaquest", peer_steps, ONE_CORE)
        _compare({f"{title}, Seaquest, 1M replay": partial(float, measured.steps_per_second)}, name, theirs, rounds)
        stalls = [float(seconds) for seconds in re.findall(r"saved at frame \d+ in ([\d.]+) s", measured.log)]
        size = max(sample.checkpoint_bytes for sample in measured.samples)
        print(f"  checkpoint {size / 1e6:.0f} MB; longest of {len(stalls)} saves {max(stalls):.2f} s", flush=True)


def memory(_: int) -> None:
    """Plays on past a full replay, saving as it goes, and then trains."""
    steps, overrides = FULL * 5 // 4, "agent=rainbow game=ms_pacman checkpoint.period_seconds=30"
    samples = harness(overrides, 500, ONE_CORE, warmup=steps).samples
    for limit in (FULL // 2, FULL, FULL * 9 // 8, steps + 500):
        peak = max(sample.resident_bytes for sample in samples if sample.frames <= 4 * limit)
        print(f"Rainbow, Ms. Pac-Man: at most {peak / 1e9:.2f} GB resident in the first {limit:,} steps", flush=True)


def gpu(rounds: int) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU here.")
    for title, name, overrides, steps, peer_steps in MATCHES:
        theirs = partial(peer, name, "pong", 10 * peer_steps, ONE_CORE, device="cuda")
        alone = _ours(f"{overrides} device=cuda:0", 10 * steps, ONE_CORE)
        _compare({f"{title}, one run on a GPU": alone}, name, theirs, rounds)
        card = partial(peer, name, "pong", 5 * peer_steps, CORES, device="cuda")
        ours = _ours(f"{overrides} device=cuda:0", 5 * steps, CORES, runs=len(CORES))
        _compare({f"{title}, each of {len(CORES)} on a GPU": ours}, name, card, 1)


if __name__ == "__main__":
    every = (peers, agents, prioritized, two_cores, cartpole, startup, large_sweep, full_replay, memory, gpu)
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default="peers", choices=sections)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    options = parser.parse_args()
    for name in [options.sections] if isinstance(options.sections, str) else options.sections:
        sections[name](options.rounds)
