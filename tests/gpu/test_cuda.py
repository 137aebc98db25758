"""The CUDA path. `make gpu` runs these; they skip where there is no GPU."""

import signal
import subprocess
import sys

import pytest
import torch

from harness.config.groups import Groups
from harness.record.tables import read_rows

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

RUN = "game=qbert protocol=sticky recipe.warmup_steps=200 recipe.replay_capacity=900 eval.final_episodes=1"
RAINBOW = f"agent=rainbow {RUN} frames=20000"


def interrupt(project, command):
    launcher = project.start(command)
    project.wait_for(lambda: any(len(read_rows(folder.table("metrics"))) > 12 for folder in project.runs()))
    launcher.send_signal(signal.SIGTERM)
    assert launcher.wait() == 143


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_every_agent_is_captured_and_trains(project, precision):
    agents = ",".join(agent for agent in Groups([]).options("agent") if agent != "tabular")
    project.run(f"agent={agents} {RUN} frames=1200 device=cuda precision={precision}")
    project.run(f"agent=tabular game=frozen_lake frames=500 device=cuda precision={precision}")
    assert all(folder.read().hardware["gpu"] for folder in project.runs())


def test_a_resumed_run_ends_as_one_never_interrupted(project):
    project.run(f"{RAINBOW} device=cuda name=straight")
    interrupt(project, f"{RAINBOW} device=cuda")
    project.run(f"{RAINBOW} device=cuda")
    assert project.runs()[0].read().starts[-1]["frames"] > 0
    assert project.results() == project.results("straight")


def test_replay_on_the_host_draws_the_same_samples(project):
    """A sweep on an empty card keeps replay there, and `verify` never does."""
    project.run(f"{RAINBOW} device=cuda")
    assert "\nMATCH" in project.run(["verify", project.runs()[0].path, "--device", "cuda"])


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_between_devices(project, first, second):
    interrupt(project, f"{RAINBOW} device={first}")
    project.run(f"{RAINBOW} device={second}")
    assert [start["hardware"]["gpu"] is None for start in project.runs()[0].read().starts] == [
        first == "cpu",
        second == "cpu",
    ]


def test_the_first_updates_agree_with_the_cpu(project):
    losses = []
    for device in ("cpu", "cuda"):
        project.run(f"agent=c51 {RUN} frames=840 device={device} name={device}")
        losses.append(
            [float(row["loss"]) for row in read_rows(project.runs(device)[0].table("metrics")) if row["loss"]]
        )
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)


def test_fp32_is_not_tf32():
    """TF32 keeps 10 bits, so it would round 1 + 2^-16 to 1."""
    script = """
import torch
from harness.run.process import prepare_process
prepare_process("cuda")
x, eye = torch.full((64, 64, 8, 8), 1 + 2**-16, device="cuda"), torch.eye(64, device="cuda")
print(torch.equal(x.view(-1, 64) @ eye, x.view(-1, 64)), torch.equal(torch.conv2d(x, eye[..., None, None]), x))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split() == ["True"] * 2


def test_running_out_of_memory_is_named(project):
    huge = "recipe.batch_size=8192 loss.quantiles=2000"  # 131 GB for each tensor of errors
    assert "ran out of memory" in project.run(f"agent=qrdqn game=cartpole {huge} device=cuda", code=1)
