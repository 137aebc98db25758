import json
import pickle
import subprocess
import sys
import zlib

import cv2
import gymnasium
import numpy as np
import pytest
from ale_py import Action

from harness.envs import make_environment
from harness.errors import UserError
from harness.games import ATARI_GAMES
from harness.run.checkpoint import write_tree


@pytest.fixture
def open_game(settings_for):
    opened = []

    def make(overrides="", rom=None, training=True, seed=0):
        settings = settings_for(overrides)
        game = settings.game.model_copy(update={"id": rom}) if rom else settings.game
        opened.append(make_environment(game, settings.protocol, np.random.default_rng(seed), training=training))
        return opened[-1]

    yield make
    for environment in opened:
        environment.close()


class Spy:
    """Passes calls on to the emulator, keeping each frame's action and screen, and putting in scripted rewards."""

    def __init__(self, environment, rewards=()):
        self._emulator, environment.emulator = environment.emulator, self
        self.actions, self.screens, self.resets, self.rewards = [], [], 0, list(rewards)

    def __getattr__(self, name):
        return getattr(self._emulator, name)

    def reset_game(self):
        self.resets += 1
        self._emulator.reset_game()

    def act(self, action):
        reward = self._emulator.act(action)
        self.actions.append(action)
        self.screens = [*self.screens[-1:], self._emulator.getScreenGrayscale()]
        return self.rewards.pop(0) if self.rewards else reward


def until_the_end(environment, choose):
    steps = [environment.step(choose())]
    while not steps[-1].episode:
        steps.append(environment.step(choose()))
    return steps


@pytest.mark.parametrize("rom", ATARI_GAMES)
def test_every_game_plays_and_its_frames_equal_opencvs(open_game, rom):
    game, rng = open_game(rom=rom), np.random.default_rng(0)
    spy = Spy(game)
    game.reset()
    assert set(spy.actions) == {Action.NOOP}
    assert 1 <= len(spy.actions) <= 30
    for _ in range(100):
        step = game.step(int(rng.integers(game.spaces.actions)))
        if step.episode:
            game.reset()
            continue
        exact = cv2.resize(np.maximum(*spy.screens).astype(np.float32), (84, 84), interpolation=cv2.INTER_AREA)
        assert np.abs(step.frame[..., 0] - exact).max() < 0.501
    assert game.observation().shape == (84, 84, 4)
    assert game.observation().any()


def test_a_step_is_four_frames_and_a_stack_starts_with_zeros(open_game):
    game = open_game("protocol=sticky")
    spy, first = Spy(game), game.reset()
    second = game.step(2).frame
    assert spy.actions == [Action.RIGHT] * 4
    assert game.emulator.getFloat("repeat_action_probability") == 0.25
    np.testing.assert_array_equal(game.observation(), np.concatenate([0 * first, 0 * first, first, second], axis=2))


def test_noop_starts_cover_1_to_30_frames(open_game):
    game, lengths = open_game(), set()
    for _ in range(150):
        game.reset()
        lengths.add(game.emulator.getEpisodeFrameNumber())
    assert (min(lengths), max(lengths)) == (1, 30)
    assert game.emulator.getFloat("repeat_action_probability") == 0


@pytest.mark.parametrize(("protocol", "boundaries"), [("noop", 5), ("sticky", 1)])
def test_a_lost_life_ends_the_bootstrap_and_never_the_game(open_game, protocol, boundaries):
    game, lives = open_game(f"game=breakout protocol={protocol}"), []
    spy = Spy(game)
    game.reset()
    steps = until_the_end(game, lambda: lives.append(game.emulator.lives()) or 1)
    assert [*dict.fromkeys(lives), game.emulator.lives()] == [5, 4, 3, 2, 1, 0]
    assert (spy.resets, sum(step.terminal for step in steps), steps[-1].episode.truncated) == (1, boundaries, False)


def test_the_learner_sees_clipped_rewards_and_the_log_raw_scores(open_game):
    game = open_game("protocol=sticky protocol.max_episode_frames=12")
    Spy(game, [4, 6, 0, 0, 0, 0, 0, 0, 0, 25, 0, 0])
    game.reset()
    steps = until_the_end(game, lambda: 0)
    assert [step.reward for step in steps] == [1, 0, 1]
    assert steps[-1].episode == (35, 12, True, False)
    assert not steps[-1].terminal


@pytest.mark.parametrize(("protocol", "cap"), [("nature", 18_000), ("noop", 108_000)])
def test_a_stalled_game_ends_at_the_protocols_cap(open_game, protocol, cap):
    game = open_game(f"game=breakout protocol={protocol}", training=False)
    game.reset()
    assert until_the_end(game, lambda: 0)[-1].episode == (0, cap, True, False)
    assert game.emulator.getEpisodeFrameNumber() == cap


def test_a_score_rollover_is_kept_and_flagged(open_game):
    game = open_game("game=asterix protocol=sticky protocol.max_episode_frames=8")
    Spy(game, [-999_500])
    game.reset()
    assert until_the_end(game, lambda: 0)[-1].episode == (-999_500, 8, True, True)


def test_skiings_large_penalty_is_no_rollover(open_game):
    game = open_game("game=skiing protocol.clip_rewards=false")
    game.reset()
    steps = until_the_end(game, lambda: 0)
    assert min(step.reward for step in steps) < -1000
    assert not steps[-1].episode.rollover


CONTINUE = """
import json, pickle, sys, zlib, numpy as np
from pathlib import Path
from harness.envs import make_environment
from harness.run.checkpoint import read_tree
settings, actions, length = pickle.load(sys.stdin.buffer)
traces = []
for state in read_tree(Path(sys.argv[1])):
    game = make_environment(settings.game, settings.protocol, np.random.default_rng(99), training=True)
    game.load_state_dict(state["game"])
    traces.append([])
    for action in actions[state["step"] :][:length]:
        step = game.step(action)
        traces[-1].append([zlib.crc32(step.frame.tobytes()), step.reward])
        if step.episode:
            game.reset()
    game.close()
print(json.dumps(traces))
"""


def test_a_sticky_game_restores_exactly_in_a_new_process(open_game, settings_for, tmp_path):
    overrides, length = "game=qbert protocol=sticky", 1000
    game, states, trace = open_game(overrides), [], []
    actions = np.random.default_rng(0).integers(1, 6, size=650 + length).tolist()
    game.reset()
    for number, action in enumerate(actions):
        if number % 13 == 5 and len(states) < 50:
            states.append({"step": number, "game": game.state_dict()})
        step = game.step(action)
        trace.append([zlib.crc32(step.frame.tobytes()), step.reward])
        if step.episode:
            game.reset()
    write_tree(tmp_path / "states", states)

    job = pickle.dumps((settings_for(overrides), actions, length))
    output = subprocess.run(
        [sys.executable, "-c", CONTINUE, tmp_path / "states"], input=job, stdout=subprocess.PIPE, check=True
    )
    assert json.loads(output.stdout) == [trace[state["step"] :][:length] for state in states]


@pytest.mark.parametrize(
    ("overrides", "shape"),
    [
        ("game=cartpole", (4,)),
        ("game=acrobot", (6,)),
        ("game=mountain_car", (2,)),
        ("game=frozen_lake", (16,)),
        ("game=cliff_walking", (48,)),
        ("game=gym game.id=Blackjack-v1", (45,)),
    ],
)
def test_gymnasium_tasks_restore_exactly(open_game, overrides, shape):
    task, copy = open_game(overrides), open_game(overrides, seed=1)
    task.reset()
    if task.step(1).episode:
        task.reset()
    copy.load_state_dict(task.state_dict())
    assert task.observation().shape == shape
    assert until_the_end(copy, lambda: 1)[-1].episode == until_the_end(task, lambda: 1)[-1].episode
    np.testing.assert_array_equal(copy.observation(), task.observation())


class Unseeded(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (3,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.random.default_rng().random(3, np.float32), {}


def test_a_task_that_ignores_its_seed_refuses_to_resume(open_game):
    gymnasium.register("Unseeded-v0", Unseeded)
    task = open_game("game=gym game.id=Unseeded-v0")
    task.reset()
    with pytest.raises(UserError, match="did not repeat"):
        task.load_state_dict(task.state_dict())
