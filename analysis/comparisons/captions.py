"""What a figure or table must say about itself, so that it still tells the truth when copied out of the report."""

from analysis.comparisons.comparison import Comparison
from analysis.sources.episodes import training_window
from analysis.wording import compact, counted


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
        parts.append(f"all with {' '.join(shared)}")
    return "; ".join(parts) + "."


def shared_changes(comparison: Comparison) -> list[str]:
    """The `key=value` words that every method's label has. They are stated once, in `conditions`."""
    labels = {method: (run.renamed_from or method).split(" ") for method, run in comparison.methods.items()}
    first, *others = (
        [word for word in words if word.partition("=")[0] in comparison.changes(method)]
        for method, words in labels.items()
    )
    shared = [word for word in first if others and all(word in words for words in others)]
    return shared if len({_without(method, shared) for method in comparison.methods}) == len(others) + 1 else []


def short_labels(comparison: Comparison) -> dict[str, str]:
    shared = shared_changes(comparison)
    return {method: _without(method, shared) for method in comparison.methods}


def _without(label: str, words: list[str]) -> str:
    return " ".join(word for word in label.split(" ") if word not in words)
