"""Trains agents for a few updates, and prints the hashes of their weights. Every x86-64 processor should agree.

python -m benchmarks.same_bits > tests/run/same_bits.json
qemu-x86_64 -cpu Haswell $(which python) -m benchmarks.same_bits
"""

import json
import sys
import tempfile
from contextlib import closing
from importlib import metadata
from pathlib import Path

from harness.config.request import read_request
from harness.record.folder import RunFolder
from harness.run import weights
from harness.run.build import Placement
from harness.run.process import prepare_process
from harness.run.training import Training

_SMALL = "game=enduro frames=128 network.hidden_units=144 eval.episodes=0 eval.final_episodes=0"
_REPLAYED = "recipe.warmup_steps=20 recipe.update_period_steps=4 recipe.batch_size=6"
_ROLLED_OUT = "environments=2 replay.steps=8 replay.minibatches=2"
# The last four bring in the other torsos, normalizations and objectives, whose operations the first five lack.
RUNS = {
    "dqn": f"{_REPLAYED} recipe.epsilon_start=0.5",
    "rainbow": _REPLAYED,
    "iqn": f"{_REPLAYED} loss.quantiles=12 network.policy_samples=4",
    "drq": _REPLAYED,
    "pqn": _ROLLED_OUT,
    "hl_gauss": f"{_REPLAYED} recipe.initialization=orthogonal",
    "spr": f"{_REPLAYED} auxiliary.steps=2 n_step=3",
    "btr": f"{_REPLAYED} environments=2 torso.channels=[16,16,16]",
    "hadamax": _ROLLED_OUT,
}
PACKAGES = ("ale-py", "numpy", "torch")


def versions() -> dict[str, str]:
    return {name: metadata.version(name).partition("+")[0] for name in PACKAGES}


def overrides_of(agent: str) -> str:
    return f"agent={agent} {_SMALL} {RUNS[agent]}"


def weights_after(overrides: str) -> str:
    settings = read_request(overrides.split(), [], []).shared
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Training(settings, RunFolder(Path(scratch)), Placement())) as training,
    ):
        training.run(settings.steps)
        assert training.agent.updates >= 3
        return weights.sha256(training.weights())


if __name__ == "__main__":
    prepare_process("cpu")
    chosen = {overrides: overrides for overrides in sys.argv[1:]} or {agent: overrides_of(agent) for agent in RUNS}
    hashes = {}
    for name, overrides in chosen.items():
        hashes[name] = weights_after(overrides)
        print(name, hashes[name], file=sys.stderr)  # under qemu each takes minutes
    print(json.dumps({"versions": versions(), "weights_sha256": hashes}, indent=2))
