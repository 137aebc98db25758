"""The 57 Atari games, and the ways people spell them."""

import difflib
import re

# fmt: off
ATARI_GAMES = (
    "alien", "amidar", "assault", "asterix", "asteroids", "atlantis", "bank_heist", "battle_zone", "beam_rider",
    "berzerk", "bowling", "boxing", "breakout", "centipede", "chopper_command", "crazy_climber", "defender",
    "demon_attack", "double_dunk", "enduro", "fishing_derby", "freeway", "frostbite", "gopher", "gravitar", "hero",
    "ice_hockey", "jamesbond", "kangaroo", "krull", "kung_fu_master", "montezuma_revenge", "ms_pacman",
    "name_this_game", "phoenix", "pitfall", "pong", "private_eye", "qbert", "riverraid", "road_runner", "robotank",
    "seaquest", "skiing", "solaris", "space_invaders", "star_gunner", "surround", "tennis", "time_pilot", "tutankham",
    "up_n_down", "venture", "video_pinball", "wizard_of_wor", "yars_revenge", "zaxxon",
)
# fmt: on

_GYMNASIUM_DECORATION = re.compile(r"^ale/|(noframeskip|deterministic)?-v\d+$")
_ALIASES = {"montezumasrevenge": "montezuma_revenge", "upanddown": "up_n_down", "jamesbond007": "jamesbond"}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", _GYMNASIUM_DECORATION.sub("", name.strip().lower()))


_BY_LETTERS = {_letters(game): game for game in ATARI_GAMES} | _ALIASES


def atari_game(spelling: str) -> str | None:
    """The ROM id behind `MsPacman`, `Ms. Pac-Man`, `ALE/MsPacman-v5` and the like, or None."""
    return _BY_LETTERS.get(_letters(spelling))


def nearest_game(spelling: str, others: tuple[str, ...] = ()) -> str | None:
    """The Atari game, or one of `others`, that a misspelling most likely meant."""
    known = _BY_LETTERS | {_letters(name): name for name in others}
    matches = difflib.get_close_matches(_letters(spelling), known, n=1)
    return known[matches[0]] if matches else None
