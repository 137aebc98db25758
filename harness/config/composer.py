"""Composes one config with Hydra, and turns Hydra's errors into a line or two."""

import copy
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import hydra
import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, flag_override
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from harness.config.groups import BUILT_IN, GROUPS, RUN_GROUPS, Groups, did_you_mean
from harness.errors import UserError


class Composed(NamedTuple):
    config: DictConfig  # without the `hydra` section
    choices: dict[str, str]  # the option taken in each group
    launcher: dict[str, Any]
    sweep_parameters: dict[str, Any]


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def plain(config: Any, *, resolve: bool = False) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve, throw_on_missing=resolve))


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} needs a value.") from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        lines = (str(error) or str(error.__cause__)).strip().splitlines()
        raise UserError(" ".join(line.strip() for line in lines[:2])) from None


class Composer:
    """Use inside `hydra_started`. Composing costs a tenth of a second, so each result is kept."""

    def __init__(self, groups: Groups) -> None:
        self._groups = groups
        paths = [QuotedString(f"file://{path}", Quote.single).with_quotes() for path in groups.user_directories]
        self._search_path = [f"hydra.searchpath=[{','.join(paths)}]"] if paths else []
        self._selections: dict[tuple[str, ...], Composed] = {}

    def __call__(self, overrides: list[str]) -> Composed:
        key = tuple(sorted(overrides))
        if key not in self._selections:
            self._selections[key] = self._compose(overrides)
        return self._selections[key]

    def _compose(self, overrides: list[str]) -> Composed:
        try:
            config = hydra.compose("config", [*self._search_path, *overrides], return_hydra_config=True)
        except HydraException as error:
            if not (unknown := re.match(r"Could not override '([^']+)'\.\nTo append", str(error))):
                raise
            others = self([text for text in overrides if text.partition("=")[0] in (*GROUPS, "hydra/launcher")])
            known = [*GROUPS, *flatten(plain(others.config)), *flatten(others.launcher, "hydra.launcher.")]
            ending = [key for key in known if key.endswith(f".{unknown[1]}")]
            hint = f" Did you mean {ending[0]}?" if ending else did_you_mean(unknown[1], known)
            raise UserError(f"There is no setting {unknown[1]}.{hint}") from None
        section = config.hydra
        choices = dict(section.runtime.choices)
        launcher, parameters = plain(section.launcher, resolve=True), dict(section.sweeper.get("params") or {})
        with flag_override(config, "struct", False):
            del config["hydra"]
            own_recipe = config.pop("own_recipe", None)
        if own_recipe and not any(text.startswith("recipe=") for text in overrides):
            return self([*overrides, f"recipe={own_recipe}"])
        for group in ("agent", "experiment"):
            if group in config:
                raise UserError(f"{self._groups.file(group, choices[group])} must begin with '# @package _global_'.")
        return Composed(config, choices, launcher, parameters)


def resolved(composed: Composed, seeds: list[int | None], roms: list[str | None]) -> Iterator[dict[str, Any]]:
    """The plain config of each run. None keeps the composed seed or game."""
    config, values = copy.deepcopy(composed.config), None
    # Resolving takes most of the time of a large sweep's start, so it is repeated only if it could differ.
    texts = map(str, flatten(plain(config)).values())
    varies = any(re.search(r"\$\{.*\b(seed|id|game(?!\.))\b", text) for text in texts)
    for seed, rom in itertools.product(seeds, roms):
        own_seed, own_id = config.seed if seed is None else seed, rom or config.game.id
        if values is None or varies:
            config.seed, config.game.id = own_seed, own_id
            values = _with_names(plain(config, resolve=True), composed)
        yield values | {"seed": own_seed, "game": values["game"] | {"id": own_id}}


def _with_names(values: dict[str, Any], composed: Composed) -> dict[str, Any]:
    for group in set(RUN_GROUPS) - {"agent", "game"}:
        if not isinstance(values[group], dict):
            raise UserError(f"{group} must be one of the options of its group.")
        values[group] = {"name": composed.choices[group], **values[group]}
    name = composed.choices.get("experiment") or "default" if values["name"] is None else str(values["name"])
    return {"agent": composed.choices["agent"], **values, "name": name}


@contextmanager
def hydra_started() -> Iterator[None]:
    with clear_errors(), hydra.initialize_config_dir(str(BUILT_IN), version_base="1.3"):
        yield
