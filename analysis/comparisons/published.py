"""The published series that a sweep's method reproduces, where it is fair to set the two side by side."""

from typing import NamedTuple

from analysis.comparisons.comparison import Comparison
from analysis.sources.papers import PAPER_FRAMES, PAPERS, published_scores

_SERIES_OF_AGENT = {
    "dqn": [("vanhasselt2016", "dqn"), ("wang2016", "dqn")],
    "ddqn": [("vanhasselt2016", "double_dqn")],
    "ddqn_tuned": [("wang2016", "double_dqn_tuned")],
    "dueling": [("wang2016", "dueling_ddqn")],
    "per": [("hessel2018", "prioritized_ddqn_proportional")],
    "noisy": [("hessel2018", "noisy_dqn")],
    "c51": [("bellemare2017", "c51")],
    "rainbow": [("hessel2018", "rainbow")],
}


class Counterpart(NamedTuple):
    paper: str
    series: str
    scores: dict[str, float]  # raw, on the games that both have


def counterparts(comparison: Comparison) -> dict[str, Counterpart]:
    """Fair means the paper's protocol and budget, evaluation episodes, and an agent unchanged but for precision."""
    found = {}
    for method, run in comparison.methods.items():
        if not run.record or run.record.changes.keys() - {"precision"}:
            continue
        if run.budget != PAPER_FRAMES or comparison.options.score == "train":
            continue
        for paper, series in _SERIES_OF_AGENT.get(run.record.agent, []):
            scores = {
                game: score
                for game, score in published_scores(paper)[series].items()
                if game in comparison.scale.anchors and comparison.raw_scores(method, game).size
            }
            if scores and PAPERS[paper].protocol == comparison.protocol:
                found[method] = Counterpart(paper, series, scores)
    return found
