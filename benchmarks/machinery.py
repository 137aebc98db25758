"""What each piece of machinery gains, and how fast each agent is, in steps per CPU-second on one core.

python -m benchmarks.machinery SECTION...
"""

import argparse
import statistics
import time

import numpy as np
import torch

from benchmarks.breakdown import bare_emulator_steps_per_second
from benchmarks.contest import Entry, track
from benchmarks.suite import OURS
from harness.agent.noise import Noise
from harness.config.request import read_request
from harness.envs.atari import spaces_of_game
from harness.machine import allowed_cpus
from harness.run import weights
from harness.run.build import build_q_function
from harness.run.evaluation import evaluate
from harness.run.process import prepare_process

GAME = "seaquest"
FIVE_GAMES = ("pong", "breakout", "seaquest", "enduro", "up_n_down")
_CORE = allowed_cpus()[-1]
_USUAL = [(OURS["dqn"], GAME), (OURS["rainbow"], GAME)]


def _compare(title: str, cases: list[tuple[Entry, str]], overrides: str = "", without: str = "") -> None:
    with track(_CORE, 2) as race:
        for entry, game in cases:
            changed = entry._replace(overrides=f"{entry.overrides} {overrides}", without=without)
            usual, other = race([entry, changed], game)
            name = f"{entry.agent} {entry.overrides} on {game}"
            print(f"{name:<48} {usual:7.1f} steps/s | {title} {other:.1f} | {usual / other:.2f}x", flush=True)


def tape() -> None:
    """A run with a part of the user's goes without it too."""
    _compare("no tape", [*_USUAL, (Entry("harness", "dqn", 4_000), "cartpole")], without="tape")


def bf16() -> None:
    _compare("bf16", _USUAL, overrides="precision=bf16")


def pinning() -> None:
    _compare("torch left to choose", [*_USUAL, (OURS["iqn"], GAME), (OURS["drq"], GAME)], without="pinning")


def torsos() -> None:
    hadamax = Entry("harness", "hadamax", 128, "environments=4 replay.minibatches=1")
    cases = [(Entry("harness", "dqn", 16, "torso=impala"), GAME), (hadamax, GAME)]
    _compare("torch's layers", cases, without="kernels pinning")


def cudnn() -> None:
    """On a GPU. A run spins while it waits for the card, so CPU time is the wall clock's."""
    cases = [(OURS[agent]._replace(steps=2_400, device="cuda:0"), "pong") for agent in ("dqn", "rainbow")]
    _compare("cuDNN and cuBLAS", cases, without="kernels")


def evaluation() -> None:
    """As from a run's second evaluation on, when the emulators are loaded. The cap spares the wait for whole games."""
    prepare_process("cpu")
    paces = []
    for game in FIVE_GAMES:
        settings = read_request([f"game={game}", "protocol.max_episode_frames=1600"], [], []).shared
        noise = Noise(np.random.default_rng(0), torch.device("cpu"))
        untrained = weights.copy_of(build_q_function(settings, spaces_of_game(settings.game), noise))
        brief = settings.protocol.model_copy(update={"max_episode_frames": 40})
        evaluate(settings.model_copy(update={"protocol": brief}), untrained, 20, "loading", "cpu")
        before, began = bare_emulator_steps_per_second(settings, 1_500), time.process_time()
        steps = sum(row["length"] for row in evaluate(settings, untrained, 20, "benchmark", "cpu")) / 4
        own = steps / (time.process_time() - began)
        bare = statistics.harmonic_mean([before, bare_emulator_steps_per_second(settings, 1_500)])
        paces.append((own, bare))
        print(f"{game:<12} {own:5.0f} steps/s, {own / bare:.0%} of the bare emulator's", flush=True)
    own, bare = map(statistics.harmonic_mean, zip(*paces, strict=True))
    print(f"{'all':<12} {own:5.0f} steps/s, {own / bare:.0%}")


def agents() -> None:
    steps = {"ddqn": 320, "per": 320, "dueling": 160, "noisy": 160, "c51": 320, "qrdqn": 160, "mdqn": 320}
    steps |= {"hl_gauss": 320, "der": 160, "spr": 8}
    with track(_CORE, 1) as race:
        for entry in [OURS["dqn"], *(Entry("harness", *each) for each in steps.items())]:
            print(f"{entry.agent:<12} {race([entry], GAME)[0]:7.1f} steps/s", flush=True)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (tape, bf16, pinning, torsos, cudnn, evaluation, agents)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="+", choices=sections)
    for name in parser.parse_args().sections:
        sections[name]()
