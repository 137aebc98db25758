"""Sorts runs into comparisons. Nothing is ever pooled or ranked across two of them."""

from collections import defaultdict

from analysis import limits
from analysis.comparisons.comparison import Comparison
from analysis.comparisons.normalization import make_scale, scale_name
from analysis.options import Options
from analysis.sources.run import Run, same_budget


def group(runs: list[Run], options: Options) -> list[Comparison]:
    """The largest comparison comes first."""
    settings: dict[tuple[bool, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        settings[run.is_atari, run.protocol, scale_name(run, options.baselines)].append(run)
    groups = [
        (protocol, scale, members)
        for (is_atari, protocol, scale), alike in settings.items()
        for members in (_by_budget(alike) if is_atari else _by_task_budgets(alike))
    ]
    limits.refuse_past(
        limits.COMPARISONS, len(groups), "combinations of protocol and budget", "Analyse fewer sweeps at once."
    )
    groups.sort(key=lambda one: (-len(one[2]), one[0], one[1], one[2][0].budget or 0))
    return [Comparison(members, protocol, make_scale(scale, members), options) for protocol, scale, members in groups]


def _by_budget(runs: list[Run]) -> list[list[Run]]:
    """A sweep's budgets are exact. Others' results join the nearest one that is the same within the tolerance."""
    levels = list({run.budget for run in runs if run.record})
    level_of = {level: level for level in levels}
    for budget in sorted({run.budget for run in runs} - set(levels), key=lambda budget: -(budget or 0)):
        near = [level for level in levels if same_budget(level, budget)]
        if not near:
            levels.append(budget)
        level_of[budget] = min(near, key=lambda level: (abs((level or 0) - (budget or 0)), level), default=budget)
    return [[run for run in runs if level_of[run.budget] == level] for level in levels]


def _by_task_budgets(runs: list[Run]) -> list[list[Run]]:
    """Each classic task has a budget of its own, so tasks go together as long as each was run at only one."""
    budgets = defaultdict(set)
    for run in runs:
        budgets[run.game].add(run.budget)
    groups = defaultdict(list)
    for run in runs:
        groups[run.budget if len(budgets[run.game]) > 1 else None].append(run)
    # Tasks that all have one budget belong with the other tasks' runs at that budget.
    if len(alone := {run.budget for run in groups.get(None, [])}) == 1 and (budget := alone.pop()) in groups:
        joined = {*groups.pop(None), *groups[budget]}
        groups[budget] = [run for run in runs if run in joined]
    return list(groups.values())
