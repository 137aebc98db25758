"""A run's settings as flat `key=value` pairs, and where several runs disagree."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.sources.run import Run
from analysis.wording import setting_text

_METHOD_KEYS = ("backup", "network", "replay", "n_step", "loss", "exploration", "target_network", "precision", "recipe")
# Kept under `game`, but they set up the agent, not the task.
_AGENT_KEYS_OF_GAME = ("min_value", "max_value", "rescale_observations")
ABSENT = "-"


def flatten(value: Any, key: str = "") -> dict[str, str]:
    """A group's `name` goes under the group's own key, as on the command line: `replay=uniform`."""
    if not isinstance(value, Mapping):
        return {key: setting_text(value)}
    flat: dict[str, str] = {}
    for name, inner in value.items():
        if name != "_target_":
            flat |= flatten(inner, key if name == "name" and key else f"{key}.{name}".lstrip("."))
    return flat


def method_settings(run: Run) -> dict[str, str]:
    settings = {key: run.config[key] for key in _METHOD_KEYS if key in run.config}
    if "noise" in run.config.get("eval", {}):
        settings["eval.noise"] = run.config["eval"]["noise"]
    settings["game"] = {key: value for key, value in run.config["game"].items() if key in _AGENT_KEYS_OF_GAME}
    return flatten(settings)


def task_settings(run: Run) -> dict[str, str]:
    return flatten({key: value for key, value in run.config["game"].items() if key not in _AGENT_KEYS_OF_GAME}, "game")


def differing_keys(settings: Sequence[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({one.get(key, ABSENT) for one in settings}) > 1]


def differences_between_methods(runs: Sequence[Run]) -> dict[str, dict[str, str]]:
    """Setting, then method, to value, for each setting on which two methods disagree in the same game."""
    by_game: dict[str, dict[str, dict[str, str]]] = {}
    for run in runs:
        if run.record and run.method not in by_game.setdefault(run.game, {}):
            by_game[run.game][run.method] = method_settings(run)
    values: dict[str, dict[str, dict[str, None]]] = {}
    for methods in by_game.values():
        for key in differing_keys(list(methods.values())):
            for method, settings in methods.items():
                values.setdefault(key, {}).setdefault(method, {})[settings.get(key, ABSENT)] = None
    # Classic tasks each bring a recipe, so one method can have several values.
    ordered = sorted(values, key=lambda key: (is_tuning(key), key))
    return {key: {method: " / ".join(seen) for method, seen in values[key].items()} for key in ordered}


def is_tuning(key: str) -> bool:
    return key.startswith("recipe.")
