"""The runs that a command line asks for, each checked and given its identity."""

import itertools
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.config import identity, overrides, user_code
from harness.config.composer import Composed, Composer, flatten, hydra_started, resolved
from harness.config.groups import Groups
from harness.errors import UserError
from harness.games import ATARI_GAMES, atari_game
from harness.record.folder import RunRecord
from harness.settings import Settings, parse_settings


@dataclass(frozen=True)
class Run:
    record: RunRecord
    settings: Settings

    @property
    def folder_name(self) -> str:
        record = self.record
        readable = [re.sub(r"[^\w.]+", "_", text, flags=re.ASCII)[:60] for text in (record.agent, record.game)]
        return f"{readable[0]}-{readable[1]}-seed{record.seed}-{record.id}"


@dataclass(frozen=True)
class Request:
    runs: list[Run]  # seed by seed, so that a part of a sweep already covers every game
    launcher: str
    launcher_options: dict[str, Any]

    @property
    def shared(self) -> Settings:
        """For the operational keys, which all runs have alike."""
        return self.runs[0].settings

    @property
    def folder(self) -> Path:
        return Path("multirun") / self.shared.name


def _axes(texts: list[str], groups: Groups, compose: Composer) -> overrides.Axes:
    axes = overrides.parse(texts, groups)
    overrides.check_size(axes)
    if "experiment" in axes:
        saved = compose([f"experiment={axes['experiment'].values[0]}"]).sweep_parameters
        axes = overrides.parse([f"{key}={values}" for key, values in saved.items()], groups) | axes
        overrides.check_size(axes)
    if "game.id" in axes and set(axes.get("game", overrides.Axis("", [])).values) & set(ATARI_GAMES):
        raise UserError("game.id goes with game=gym; an Atari game is chosen by game= alone.")
    if (launcher := axes.get("hydra/launcher")) and launcher.values != ["basic"]:
        groups.file("hydra/launcher", launcher.values[0])
    return axes


def _seed(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text):
        raise UserError(f"seed={text}: it must be a whole number, 0 or more.")
    return int(text)


def _check_game(settings: Settings) -> None:
    game = settings.game
    if game.kind == "atari" and game.id not in ATARI_GAMES:
        raise UserError(f"game.id={game.id} is no Atari ROM id. For a Gymnasium task, add game=gym.")
    if game.kind == "gym" and (rom := atari_game(game.id)):
        raise UserError(f"For {game.id} write game={rom}, which brings the Atari preprocessing and protocols.")


def read_request(texts: list[str], config_dirs: list[Path], command: list[str]) -> Request:
    groups = Groups(config_dirs)
    import_paths = [str(path) for path in (*groups.user_directories, Path.cwd())]
    user_code.add_import_paths(import_paths)
    runs: dict[str, Run] = {}

    def add_runs(composed: Composed, seeds: list[int | None], roms: list[str | None]) -> None:
        changes = None
        for settings in map(parse_settings, resolved(composed, seeds, roms)):
            _check_game(settings)
            config = settings.model_dump(mode="json")
            sources = user_code.source_hashes(user_code.user_modules(config))
            if changes is None:
                changes = identity.changes(composed, compose, groups, sources)
            values = flatten(config)  # as validated, so that 1e3 and 1000 get one label
            own = {key: values[key] if key in values and "${" not in str(v) else v for key, v in changes.items()}
            record = RunRecord(
                id=identity.run_id(config, sources),
                agent=settings.agent,
                method=identity.label(settings.agent, own),
                changes=own,
                game=identity.game_name(settings, composed.choices["game"]),
                seed=settings.seed,
                config=config,
                command=shlex.join(["python", "-m", "harness", *command]),
                config_dirs=import_paths if sources else [],
                user_sources=sources,
            )
            if record.id not in runs or len(own) < len(runs[record.id].record.changes):
                runs[record.id] = Run(record, settings)

    with hydra_started():
        compose = Composer(groups)
        axes = _axes(texts, groups, compose)
        # Seeds and Atari games are set afterwards: to compose each of 1,470 runs would take minutes.
        seeds: list[int | None] = [*map(_seed, axes.pop("seed").values)] if "seed" in axes else [None]
        games = axes.pop("game").values if "game" in axes else []
        roms: list[str | None] = [game for game in games if game in ATARI_GAMES]
        families: list[tuple[list[str], list[str | None]]] = [(["game=atari"], roms)] if roms else []
        families += [([f"game={game}"], [None]) for game in games if game not in roms] if games else [([], [None])]
        for values in itertools.product(*(axis.values for axis in axes.values())):
            fixed = [f"{axis.prefix}{key}={value}" for (key, axis), value in zip(axes.items(), values, strict=True)]
            for game_override, family_roms in families:
                composed = compose([*fixed, *game_override])
                add_runs(composed, seeds, family_roms)

    order = {game: place for place, game in enumerate(games)}
    ordered = sorted(runs.values(), key=lambda run: (run.record.seed, order.get(run.record.game, 0)))
    launcher = composed.choices["hydra/launcher"]
    return Request(ordered, "local" if launcher == "basic" else "slurm", composed.launcher)
