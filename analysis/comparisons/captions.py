"""What a figure or table must say about itself, so that it still tells the truth when copied out of the report."""

from typing import Any

from analysis.comparisons.comparison import Comparison
from analysis.sources.episodes import training_window
from analysis.wording import assignments, compact, counted, setting_text


def budget_text(comparison: Comparison) -> str:
    budgets = comparison.budgets
    if not budgets:
        return "unstated budget"
    if comparison.budget_per_task:
        return "each task's own budget"
    return " to ".join(dict.fromkeys([compact(budgets[0]), compact(budgets[-1])])) + " frames"


def title(comparison: Comparison) -> str:
    name, space, settings = comparison.protocol.partition(" (")
    return f"{name} protocol{space}{settings}, {budget_text(comparison)}"


def score_text(comparison: Comparison) -> str:
    window = "tenth" if comparison.budget_per_task else compact(training_window(max(comparison.budgets, default=0)))
    ours = {
        "final": "final weights",
        "best": "best snapshot on fresh episodes",
        "train": f"training returns of the last {window} {'of training' if comparison.budget_per_task else 'frames'}",
    }
    kinds = {"sweep": ours[comparison.options.score], "file": "scores as given", "paper": "published best snapshots"}
    present = {run.source.kind for run in comparison.methods.values()}
    return " and ".join(text for kind, text in kinds.items() if kind in present)


def curve_text(comparison: Comparison) -> str:
    return " and ".join(dict.fromkeys(run.curve_kind for run in comparison.runs if run.curve))


def seeds_text(fewest: int, most: int) -> str:
    return str(fewest) if fewest == most else f"{fewest} to {most}"


def games_text(comparison: Comparison, count: int) -> str:
    return counted(count, "game" if comparison.is_atari else "task")


def conditions(comparison: Comparison, measured: str = "", games: int | None = None, *, normalized: bool = True) -> str:
    """For example: `wang2016 human scores; noop protocol, 200M frames; final weights; 49 games.`"""
    parts = [
        *([comparison.scale.summary] if normalized else []),
        title(comparison),
        measured or score_text(comparison),
        games_text(comparison, len(comparison.games) if games is None else games),
    ]
    if shared := shared_changes(comparison):
        parts.append(f"all with {assignments(shared)}")
    return "; ".join(parts) + "."


def shared_changes(comparison: Comparison) -> dict[str, Any]:
    """Changes that every method has. They are stated once, in `conditions`, and not in each short label."""
    first, *others = (comparison.changes(method) for method in comparison.methods)
    labels = [f" {run.renamed_from or run.method} " for run in comparison.methods.values()]
    shared = {
        key: value
        for key, value in first.items()
        if others
        and all(key in changes and changes[key] == value for changes in others)
        and all(f" {key}={setting_text(value)} " in label or f" {key}={value} " in label for label in labels)
    }
    return shared if len({_without(method, shared) for method in comparison.methods}) == len(labels) else {}


def short_labels(comparison: Comparison) -> dict[str, str]:
    shared = shared_changes(comparison)
    return {method: _without(method, shared) for method in comparison.methods}


def _without(label: str, changes: dict[str, Any]) -> str:
    label += " "
    for key, value in changes.items():
        label = label.replace(f" {key}={setting_text(value)} ", " ").replace(f" {key}={value} ", " ")
    return label.strip()
