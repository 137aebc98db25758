"""An Atari game as DeepMind's agents saw it: grey, 84x84, four frames a step, the last two max-pooled."""

from typing import Any

import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from harness.envs.environment import Environment, Outcome, Spaces
from harness.kernels.screen import SCREEN_SHAPE, SIZE, pool_and_shrink, to_grey
from harness.settings import ATARI_FRAMES_PER_STEP, Game, Protocol

# Score counters wrap at 100,000 or above. The largest real penalty, at the end of Skiing, is about 10,000.
ROLLOVER_REWARD = -50_000


def atari_spaces(actions: int) -> Spaces:
    return Spaces((SIZE, SIZE, 1), np.uint8, history=4, actions=actions)


class Atari(Environment):
    def __init__(self, game: Game, protocol: Protocol, rng: np.random.Generator) -> None:
        super().__init__(protocol, rng)
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.emulator = ALEInterface()
        self.emulator.setInt("random_seed", int(rng.integers(2**31)))
        self.emulator.setFloat("repeat_action_probability", protocol.sticky_probability)
        self.emulator.setInt("frame_skip", 1)
        self.emulator.setInt("max_num_frames_per_episode", 0)
        self.emulator.setBool("color_averaging", False)
        self.emulator.loadROM(str(roms.get_rom_path(game.id)))
        self._action_set = self.emulator.getMinimalActionSet()
        self.action_names = [action.name for action in self._action_set]
        self.spaces = atari_spaces(len(self._action_set))
        self._colours = np.zeros(SCREEN_SHAPE, np.uint8)
        self._converted = np.full(SCREEN_SHAPE, 255, np.uint8)  # Atari colours are even, so none matches at first
        self._palette = np.full(256, -1, np.int16)
        self._screens = np.zeros((2, *SCREEN_SHAPE), np.uint8)
        self._earlier_screen, self._last_screen = self._screens
        self._pooled = np.zeros(SCREEN_SHAPE, np.uint8)
        self._frame = np.zeros((SIZE, SIZE), np.uint8)

    def _draw_start(self) -> dict[str, Any]:
        most = self._protocol.max_noop_frames
        return {
            # A reset depends on what was played before it, so the snapshot comes first.
            "emulator": np.frombuffer(self.emulator.cloneState(include_rng=True).serialize(), np.uint8),
            "noops": int(self._rng.integers(1, most + 1)) if most else 0,
        }

    def _begin(self, start: dict[str, Any], *, restoring: bool) -> Outcome:
        if restoring:
            self.emulator.restoreState(ALEState(start["emulator"].tobytes()))
        self.emulator.reset_game()
        reward = sum(self.emulator.act(Action.NOOP) for _ in range(start["noops"]))
        self._lives = self.emulator.lives()
        return Outcome(self._observe(pool=False), reward, start["noops"])

    def _act(self, action: int, frames_left: int) -> Outcome:
        emulator, joystick = self.emulator, self._action_set[action]
        reward = frames = 0
        repeat, game_over = min(ATARI_FRAMES_PER_STEP, frames_left), False
        while frames < repeat and not game_over:
            if frames == ATARI_FRAMES_PER_STEP - 1:
                self._read_screen()
                self._earlier_screen[:] = self._last_screen
            reward += emulator.act(joystick)
            game_over = emulator.game_over()
            frames += 1
        lives_before, self._lives = self._lives, emulator.lives()
        frame = self._observe(pool=frames == ATARI_FRAMES_PER_STEP)
        return Outcome(frame, reward, frames, game_over, False, self._lives < lives_before, reward <= ROLLOVER_REWARD)

    def _read_screen(self) -> None:
        """ALE's own grey levels, but converting only what has changed, which is several times quicker."""
        self.emulator.getScreen(self._colours)
        while not to_grey(self._colours, self._converted, self._palette, self._last_screen):
            self._palette[self._colours] = self.emulator.getScreenGrayscale()

    def _observe(self, *, pool: bool) -> np.ndarray:
        self._read_screen()
        if not pool:
            self._earlier_screen[:] = 0
        pool_and_shrink(self._screens, self._pooled, self._frame)
        return self._frame[:, :, None].copy()

    def render(self) -> np.ndarray:
        return self.emulator.getScreenRGB()

    def close(self) -> None:
        del self.emulator, self._action_set  # or nanobind reports a leak at exit
