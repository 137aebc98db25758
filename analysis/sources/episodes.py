"""From a run's episodes to its score and its curves."""

import io
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.sources.run import Curve
from harness.errors import UserError
from harness.record.folder import RunFolder, RunRecord
from harness.record.tables import COLUMNS, complete_text

_TRAINING_CURVE_POINTS = 100
_TYPES = {
    "frames": np.int64,
    "phase": object,
    "episode": np.int64,
    "score": float,
    "rollover": bool,
    "predicted_value": float,
    "discounted_return": float,
}


def training_window(budget: int) -> int:
    """The frames at the end of a run whose episodes make its training score. At full length this is Dopamine's."""
    return min(1_000_000, math.ceil(budget / 10))


def from_evaluation(folder: RunFolder, record: RunRecord, phase: str) -> dict[str, Any]:
    """The fields of a `Run` that eval.csv gives, scored on the episodes of `phase`."""
    table = _read(folder, "eval")
    frames, done = table["frames"], record.status == "done"
    periodic = table["phase"] == "periodic"
    if not done and periodic.any():
        # An evaluation cut short holds only the episodes that ended soonest.
        latest = periodic & (frames == frames[periodic].max())
        if latest.sum() < record.config["eval"]["episodes"]:
            periodic &= ~latest
    final = (table["phase"] == "final") & done
    # The curve ends on the final evaluation, which has the most episodes and is what the tables show.
    drawn = final | (periodic & ~np.isin(frames, frames[final])) if periodic.any() else periodic
    scored = (table["phase"] == phase) & done
    return _score(table["score"][scored]) | {
        "rollovers": int(table["rollover"][drawn | scored].sum()),
        "curve": _mean_by_frames(frames[drawn], table["score"][drawn]),
        "curve_kind": "evaluation episodes",
        "predicted_value": _mean_by_frames(frames[drawn | final], table["predicted_value"][drawn | final]),
        "discounted_return": _mean_by_frames(frames[drawn | final], table["discounted_return"][drawn | final]),
    }


def from_training(folder: RunFolder, record: RunRecord) -> dict[str, Any]:
    """The fields of a `Run` that train.csv gives."""
    table = _read(folder, "train")
    frames, budget = table["frames"], record.config["frames"]
    # If no episode ended inside the window, the last one that did end stands for it.
    first_scored = min(budget - training_window(budget) + 1, frames.max(initial=0))
    width = max(1, math.ceil(budget / _TRAINING_CURVE_POINTS))
    return _score(table["score"][(frames >= first_scored) & (record.status == "done")]) | {
        "rollovers": int(table["rollover"].sum()),
        "curve": _mean_by_frames(np.minimum(-(-frames // width) * width, budget), table["score"]),
        "curve_kind": "training episodes",
    }


def _score(scores: np.ndarray) -> dict[str, Any]:
    # fsum gives the same bits in any row order, so that tied runs stay tied.
    return {"score": math.fsum(scores) / len(scores) if len(scores) else None, "episodes": len(scores)}


def _mean_by_frames(frames: np.ndarray, values: np.ndarray) -> Curve | None:
    known = np.isfinite(values)
    points, point_of_row = np.unique(frames[known], return_inverse=True)
    if not len(points):
        return None
    return Curve(points, np.bincount(point_of_row, values[known]) / np.bincount(point_of_row))


def _read(folder: RunFolder, name: str) -> dict[str, np.ndarray]:
    path = folder.table(name)
    types = {column: kind for column, kind in _TYPES.items() if column in COLUMNS[name]}
    try:
        text = complete_text(path)
        if not text:
            return {column: np.empty(0, kind) for column, kind in types.items()}
        table = pd.read_csv(io.StringIO(text), usecols=list(types), dtype=types)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    if not np.isfinite(table["score"].to_numpy()).all():
        raise UserError(f"{path} is damaged: an episode's score is not a number.")
    return {column: table[column].to_numpy() for column in types}
