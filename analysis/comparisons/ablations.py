"""Finds Rainbow and the methods that are that same Rainbow with one component removed."""

from typing import NamedTuple

from analysis.comparisons.comparison import Comparison

# Each component, and the change that puts it back to DQN's.
_REMOVALS = {
    "double": ("backup", "max"),
    "per": ("replay", "uniform"),
    "dueling": ("network", "nature"),
    "multistep": ("n_step", 1),
    "distributional": ("loss", "huber"),
    "noisy": ("exploration", "epsilon_greedy"),
}


class Ablation(NamedTuple):
    full: str
    without: dict[str, str]  # component to method


def find_ablations(comparison: Comparison) -> list[Ablation]:
    """Any other change, such as a learning rate, must be common to both, and so must the source."""
    identities = {
        method: (
            run.source,
            run.record.agent if run.record else (run.renamed_from or method).lower().split(" (")[0],
            comparison.changes(method),
        )
        for method, run in comparison.methods.items()
    }
    ablations: list[Ablation] = []
    for full, (source, agent, changes) in identities.items():
        if agent != "rainbow" or any(changes.get(key) == value for key, value in _REMOVALS.values()):
            continue
        without = {}
        for component, (key, value) in _REMOVALS.items():
            forms = [(source, f"rainbow_no_{component}", changes), (source, "rainbow", changes | {key: value})]
            if matches := [method for form in forms for method in identities if identities[method] == form]:
                without[component] = matches[0]
        if without:
            ablations.append(Ablation(full, without))
    return ablations
