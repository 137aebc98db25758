"""One method's result on one game with one seed, wherever it came from."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from harness.record.folder import RunRecord

# Others' logs end near a round number rather than on it: Dopamine's 200M-frame runs end at 199M.
BUDGET_TOLERANCE = 0.01


class Curve(NamedTuple):
    frames: np.ndarray  # rising
    values: np.ndarray


class Source(NamedTuple):
    kind: Literal["sweep", "file", "paper"]
    name: str


@dataclass(frozen=True, eq=False)
class Run:
    method: str
    game: str
    seed: str
    source: Source
    location: str
    protocol: str
    baselines: str | None  # the human table that the protocol calls for
    budget: int | None
    status: str = "done"
    score: float | None = None  # raw; never set for a run that is not done
    problem: str = ""  # why there is no score
    episodes: int | None = None
    rollovers: int = 0
    curve: Curve | None = None
    curve_kind: str = "scores as given"
    predicted_value: Curve | None = None
    discounted_return: Curve | None = None
    record: RunRecord | None = None
    renamed_from: str = ""

    @property
    def finished(self) -> bool:
        return self.status == "done"

    @property
    def config(self) -> dict[str, Any]:
        return self.record.config if self.record else {}

    @property
    def is_atari(self) -> bool:
        return not self.record or self.config["game"]["kind"] == "atari"


def same_budget(first: int | None, second: int | None) -> bool:
    if first is None or second is None:
        return first == second
    return abs(first - second) <= BUDGET_TOLERANCE * max(first, second)
