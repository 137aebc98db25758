"""Others' results: a CSV file of agent, game, score and, if known, seed, frames and protocol."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis import limits
from analysis.sources.notation import read_numbers
from analysis.sources.protocols import UNSTATED, human_table
from analysis.sources.run import Curve, Run, Source, same_budget
from analysis.sources.spreadsheet import Sheet, read_sheet
from harness.games import atari_game, nearest_game

# No play scores below zero in these games, so a negative score is a counter that wrapped.
_WRAPPING_GAMES = ("asterix", "defender", "video_pinball")


def read_results_file(path: Path, name: str, protocol: str | None, decimal: str | None) -> tuple[list[Run], int]:
    """The file's runs, and how many of its rows only repeat another."""
    sheet = read_sheet(path, required=("agent", "game", "score"), optional=("seed", "frames", "protocol"))
    for column in ("seed", "frames", "protocol"):
        if not any(sheet.columns.get(column, ())):  # a template's unused column
            sheet.columns.pop(column, None)
    keys = zip(
        _agents(sheet),
        _cleaned(sheet, "game", _game),
        _cleaned(sheet, "seed", lambda seed: re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", seed), default=""),
        _cleaned(sheet, "protocol", str.lower, default=protocol or UNSTATED),
        strict=True,
    )
    numbers = read_numbers(sheet, [column for column in ("frames", "score") if column in sheet.columns], decimal)
    scores = numbers["score"]

    rows_of_run: dict[tuple[str, ...], dict[int | None, int]] = defaultdict(dict)
    for row, key in enumerate(keys):
        frames = _frames(sheet, row, numbers["frames"][row]) if "frames" in numbers else None
        earlier = rows_of_run[key].setdefault(frames, row)
        if scores[earlier] != scores[row]:
            raise sheet.error(
                row,
                f"{key[0]} on {key[1]} already has another score, on line {sheet.lines[earlier]}. "
                "Tell the rows apart with seed or frames columns, or average them if they are episodes of one run.",
            )
    limits.refuse_past(limits.RUNS, len(rows_of_run), f"runs in {path}", "Is the seed column right?")

    runs = []
    for (agent, game, seed, measured_under), rows in rows_of_run.items():
        points = sorted(point for point in rows if point is not None)
        last_row = rows[points[-1] if points else None]
        runs.append(
            Run(
                method=agent,
                game=game,
                seed=seed,
                source=Source("file", name),
                location=f"{path}, line {sheet.lines[last_row]}",
                protocol=measured_under,
                baselines=human_table(measured_under),
                budget=points[-1] if points else None,
                score=scores[last_row],
                rollovers=sum(scores[row] < 0 for row in rows.values()) if game in _WRAPPING_GAMES else 0,
                curve=Curve(np.array(points), np.array([scores[rows[p]] for p in points])) if points else None,
            )
        )
    return _with_budgets(runs), len(scores) - sum(map(len, rows_of_run.values()))


def _with_budgets(runs: list[Run]) -> list[Run]:
    """A file states no budget, so an agent's is where most of its runs end. A run that ends sooner is unfinished."""
    by_agent = defaultdict(list)
    for run in runs:
        by_agent[run.method, run.protocol].append(run)
    settled = []
    for group in by_agent.values():
        levels: list[int] = []
        level_of = {}
        for end in sorted({run.budget for run in group if run.budget is not None}, reverse=True):
            if not levels or not same_budget(levels[-1], end):
                levels.append(end)
            level_of[end] = levels[-1]
        votes = Counter(level_of[run.budget] for run in group if run.budget is not None)
        usual = max(levels, key=votes.__getitem__, default=0)  # a tie goes to the longest
        for run in group:
            if run.budget is None:
                settled.append(run)
            elif level_of[run.budget] >= usual:
                settled.append(replace(run, budget=level_of[run.budget]))
            else:
                problem = f"ends at {run.budget:,} frames, where this agent's other runs reach {usual:,}"
                settled.append(replace(run, budget=usual, status="unfinished", score=None, problem=problem))
    return settled


def _cleaned(sheet: Sheet, column: str, clean: Callable[[str], str], default: str = "") -> list[str]:
    if column not in sheet.columns:
        return [default] * len(sheet.lines)
    cells = sheet.columns[column]
    cleaned = {}
    for cell in dict.fromkeys(cells):
        try:
            if not cell:
                raise ValueError(f"{column} is empty.")
            if len(cell) > limits.NAME_CHARACTERS:
                raise ValueError(f"the {column} is longer than the limit of {limits.NAME_CHARACTERS} characters.")
            cleaned[cell] = clean(cell)
        except ValueError as error:
            raise sheet.error(cells.index(cell), str(error)) from None
    return [cleaned[cell] for cell in cells]


def _agents(sheet: Sheet) -> list[str]:
    spellings: dict[str, str] = {}

    def one_spelling(agent: str) -> str:
        agent = unicodedata.normalize("NFC", agent)
        if any(unicodedata.category(character) == "Cc" for character in agent):
            raise ValueError(f"the agent {agent!r} holds a control character.")
        # A slip of this kind would silently move some of an agent's rows to a second agent.
        first = spellings.setdefault(unicodedata.normalize("NFKC", agent).casefold().rstrip("."), agent)
        if first != agent:
            raise ValueError(f"the agents {agent!r} and {first!r} look like one. Use one spelling, or distinct names.")
        return agent

    return _cleaned(sheet, "agent", one_spelling)


def _game(spelling: str) -> str:
    if game := atari_game(spelling):
        return game
    nearest = nearest_game(spelling)
    raise ValueError(f"{spelling!r} is none of the 57 Atari games." + (f" Did you mean {nearest}?" if nearest else ""))


def _frames(sheet: Sheet, row: int, frames: float) -> int:
    if frames < 0 or not frames.is_integer():
        raise sheet.error(row, f"frames is {sheet.columns['frames'][row]!r}; it must be a whole count of frames.")
    return int(frames)
