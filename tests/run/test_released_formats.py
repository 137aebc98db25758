"""Run folders as format 1 wrote them: seed 0 finished, seed 1 interrupted. Migrate them; never remake them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from harness.record.tables import read_rows

COMMAND = (
    "agent=rainbow game=cartpole seed=0,1 frames=600 recipe.warmup_steps=100 recipe.vector_hidden_units=[4]"
    " recipe.batch_size=8 eval.period_frames=200 eval.episodes=2 eval.final_episodes=2"
)


def test_format_1_opens_whole(project):
    shutil.copytree(Path(__file__).with_name("format_1"), project.path / "multirun/default")
    done, interrupted = project.runs()
    kept = read_rows(interrupted.table("train"))
    assert json.loads(project.run("status multirun --json"))["counts"]["interrupted"] == 1
    assert "mean score" in project.run(["evaluate", done.path, "--weights", "best", "--episodes", 2])

    assert "1 already done, 1 to do" in project.run(COMMAND)
    assert [start["frames"] for start in interrupted.read().starts] == [0, 300]
    assert read_rows(interrupted.table("train"))[: len(kept)] == kept
    subprocess.run([sys.executable, "-m", "analysis", "multirun/default"], cwd=project.path, check=True)
    assert len(read_rows(project.path / "multirun/default/report/scores.csv")) == 2
