"""The `status` command: a sweep's runs as a grid of games and methods, or as JSON."""

import dataclasses
import json
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from typing import get_args

from harness.errors import UserError
from harness.record.folder import Status, find_runs
from harness.sweep.standing import Standing, duration, read_standing, seconds_left


def _cell(standings: list[Standing]) -> str:
    if not standings:
        return "-"
    counts = Counter(standing.status for standing in standings)
    parts = [f"{counts['done']}/{len(standings)}"]
    if counts["done"] < len(standings):
        parts.append(f"{100 * sum(s.frames_done for s in standings) // sum(s.frames for s in standings)}%")
    if scores := [standing.score for standing in standings if standing.score is not None]:
        parts.append(f"({statistics.fmean(scores):,.1f})")
    return " ".join(parts + ["*"] * bool(counts["running"]) + ["FAILED"] * bool(counts["failed"]))


def _grid(standings: list[Standing]) -> list[str]:
    protocols, budgets = defaultdict(set), defaultdict(set)
    for standing in standings:
        protocols[standing.game].add(standing.protocol)
        budgets[standing.game].add(standing.frames)
    cells = defaultdict(list)
    for standing in standings:
        row = [standing.game] + [standing.protocol] * (len(protocols[standing.game]) > 1)
        row += [f"{standing.frames:,} frames"] * (len(budgets[standing.game]) > 1)
        cells[" ".join(row), standing.method].append(standing)
    rows, methods = (sorted({key[axis] for key in cells}) for axis in (0, 1))
    headings = [
        method if len(method) <= 26 else f"[{number}] {method.split()[0]}" for number, method in enumerate(methods, 1)
    ]
    table = [["game", *headings], *([row, *(_cell(cells[row, method]) for method in methods)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines += ["", "Each cell: runs done / all, share of frames trained, (mean latest score), * if running."]
    return lines + [f"[{n}] {method}" for n, method in enumerate(methods, 1) if method not in headings]


def status(path: Path, *, as_json: bool) -> str:
    standings = [read_standing(folder) for folder in find_runs(path) if folder.exists()]
    if not standings:
        raise UserError(f"There are no runs under {path}.")
    counts = Counter(standing.status for standing in standings)
    left = seconds_left(standings)
    if as_json:
        runs = [dataclasses.asdict(standing) | {"seconds_left": standing.seconds_left} for standing in standings]
        return json.dumps(
            {"counts": {key: counts[key] for key in get_args(Status)}, "seconds_left": left, "runs": runs}, indent=1
        )
    summary = f"{len(standings)} runs: " + ", ".join(f"{counts[key]} {key}" for key in get_args(Status) if counts[key])
    if counts["running"]:
        summary += f". Time left: {duration(left)}"
    elif counts["done"] < len(standings):
        summary += ". Unless they are queued on a cluster, repeat the sweep's command to carry on"
    failures = [f"failed: {standing.path}: {standing.error}" for standing in standings if standing.status == "failed"]
    return "\n".join([*_grid(standings), "", *failures, summary + "."])
