"""Expands Hydra's override syntax, suites and saved experiments into the values to sweep."""

import math
from typing import NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException
from omegaconf import OmegaConf

from harness.config.groups import GROUPS, Groups
from harness.errors import UserError
from harness.games import ATARI_GAMES, atari_game, nearest_game
from harness.settings import OPERATIONAL_KEYS

MOST_RUNS = 50_000


class Axis(NamedTuple):
    prefix: str  # Hydra's +, ++ or ~
    values: list[str]  # each as it would be typed


Axes = dict[str, Axis]


def _too_many() -> UserError:
    return UserError(f"That is more than {MOST_RUNS:,} runs, the most that one command takes. Split the sweep.")


def parse(texts: list[str], groups: Groups) -> Axes:
    axes: Axes = {}
    for text in texts:
        if text.startswith("game=") and not text.isascii():
            raise UserError(f"There is no game '{text[5:]}'.")
        if text.startswith("game=") and all(atari_game(name) for name in text[5:].split(",")):
            text = "game=" + ",".join(
                str(atari_game(name)) for name in text[5:].split(",")
            )  # Q*bert is not Hydra syntax
        try:
            override = OverridesParser.create().parse_override(text)
        except HydraException as error:
            raise UserError(f"Cannot read '{text}' as key=value: {str(error).splitlines()[0]}") from None
        key, value = override.key_or_group, override.value()
        if override.is_delete() or override.package or override.is_interval_sweep():
            raise UserError(f"'{text}': deleting a key, moving a package and interval() are not supported.")
        if isinstance(value, Glob):
            if key not in GROUPS:
                raise UserError(f"'{text}': glob() works only on a group.")
            values = value.filter(list(ATARI_GAMES) if key == "game" else groups.options(key))
        elif override.is_sweep_override():
            values = [value for value, _ in zip(override.sweep_string_iterator(), range(MOST_RUNS + 1), strict=False)]
        else:
            values = [override.get_value_element_as_str()]
        if not values:
            raise UserError(f"'{text}' gives no values to sweep.")
        if key in axes:
            raise UserError(f"{key} is given twice. To sweep it, write {key}=a,b.")
        if key in GROUPS:
            axes[key] = Axis("", [value.strip("'\"") for value in values])
        else:
            axes[key] = Axis("++" if override.is_force_add() else "+" if override.is_add() else "", values)
    return _with_games_named(axes, groups)


def _with_games_named(axes: Axes, groups: Groups) -> Axes:
    if "suite" in axes:
        if "game" in axes:
            raise UserError("Give suite= or game=, not both.")
        suites = [OmegaConf.load(groups.file("suite", name)) for name in axes.pop("suite").values]
        axes["game"] = Axis("", [str(game) for suite in suites for game in OmegaConf.select(suite, "games") or ()])
        if not axes["game"].values:
            raise UserError("That suite lists no `games`.")
    if "game" in axes:
        axes["game"] = Axis("", list(dict.fromkeys(_game(name, groups) for name in axes["game"].values)))
    for group in axes.keys() & set(GROUPS) - {"game"}:
        for option in axes[group].values:
            groups.file(group, option)
    return axes


def _game(spelling: str, groups: Groups) -> str:
    others = groups.options("game")
    if name := (spelling if spelling in others else atari_game(spelling)):
        return name
    nearest = nearest_game(spelling.removesuffix("-v0").removesuffix("-v1"), tuple(others))
    hint = f"Did you mean {nearest}?" if nearest else f"For a Gymnasium id, write game=gym game.id={spelling}."
    raise UserError(f"There is no game '{spelling}'. {hint}")


def check_size(axes: Axes) -> None:
    if math.prod(len(axis.values) for axis in axes.values()) > MOST_RUNS:
        raise _too_many()
    for key, axis in axes.items():
        is_shared = key.partition(".")[0] in (*OPERATIONAL_KEYS, "experiment", "hydra", "hydra/launcher")
        if is_shared and len(axis.values) > 1:
            raise UserError(f"{key} takes one value for the whole sweep.")
        if key.startswith("hydra") and not key.startswith(("hydra.launcher.", "hydra/launcher", "hydra.mode")):
            raise UserError(f"{key} has no effect here. Runs go to multirun/<name>/, which name=... chooses.")
