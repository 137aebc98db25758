"""The methods and games that the user asked for, in the order in which the field lists them."""

from collections.abc import Iterable
from dataclasses import replace

from analysis import limits
from analysis.options import Options
from analysis.sources.run import Run
from analysis.wording import listed, natural_order
from harness.errors import UserError
from harness.games import atari_game

# fmt: off
_USUAL_ORDER = (
    "tabular", "naive", "dqn_no_replay", "dqn_no_target", "dqn", "ddqn", "double_dqn", "ddqn_tuned",
    "double_dqn_tuned", "dueling", "dueling_ddqn", "per", "prioritized_ddqn_rank", "prioritized_ddqn_proportional",
    "prioritized_dueling_ddqn", "multistep", "c51", "noisy", "noisy_dqn", "qrdqn", "iqn", "mdqn", "der", "rainbow",
    "rainbow_no_double", "rainbow_no_per", "rainbow_no_dueling", "rainbow_no_multistep", "rainbow_no_distributional",
    "rainbow_no_noisy",
)
# fmt: on


def select(runs: list[Run], options: Options) -> list[Run]:
    """Sorted by method, game and seed, whatever the order of the input. `--method` gives its own order."""
    methods = sorted({run.method for run in runs}, key=_usual_order)
    _require(
        [*options.methods, *options.rename, *([options.reference] if options.reference else [])], methods, "method"
    )
    games = sorted({run.game for run in runs})
    wanted_games = [game if game in games else atari_game(game) or game for game in options.games]
    _require(wanted_games, games, "game")

    position = {method: index for index, method in enumerate(dict.fromkeys(options.methods) or methods)}
    limits.refuse_past(limits.METHODS, len(position), "methods", "Pick some with --method.")
    if options.reference and options.reference not in position:
        raise UserError(f"--reference {options.reference} is not among the methods picked with --method.")
    chosen = [run for run in runs if run.method in position and run.game in (wanted_games or games)]
    if not chosen:
        raise UserError("None of those methods was run on any of those games.")
    names = [options.rename.get(method, method) for method in position]
    for name in names:
        if names.count(name) > 1 or not name.strip():
            raise UserError(f"--rename must leave each method a name of its own, and {name!r} is not one.")
    chosen.sort(key=lambda run: (position[run.method], run.game, natural_order(run.seed), run.protocol))
    return [
        replace(run, method=options.rename[run.method], renamed_from=run.method)
        if run.method in options.rename
        else run
        for run in chosen
    ]


def _usual_order(method: str) -> tuple:
    agent = method.split(" ")[0].lower()
    return _USUAL_ORDER.index(agent) if agent in _USUAL_ORDER else len(_USUAL_ORDER), natural_order(method)


def _require(wanted: Iterable[str], present: list[str], noun: str) -> None:
    for name in wanted:
        if name not in present:
            raise UserError(f"The results have no {noun} {name!r}. They have {listed(map(repr, present), most=60)}.")
