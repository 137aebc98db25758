"""Everything that the user named, read."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.sources.papers import read_papers
from analysis.sources.results_file import read_results_file
from analysis.sources.run import Run
from analysis.sources.sweeps import read_sweeps
from analysis.wording import counted
from harness.errors import UserError


@dataclass
class Inputs:
    runs: list[Run]
    unreadable: list[str] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)


def read_inputs(
    paths: Sequence[Path], papers: Sequence[str], score: str, protocol: str | None, decimal: str | None
) -> Inputs:
    if not paths and not papers:
        raise UserError("Name a sweep folder, a CSV file or a --paper. For example: python -m analysis multirun/NAME")
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
    files = [path for path in paths if not path.is_dir()]
    if protocol and not files:
        raise UserError("--protocol says what a CSV file was measured under, and no CSV file was named.")

    inputs = Inputs(read_papers(list(papers)))
    distinct: list[Path] = []
    for path in files:
        if twin := next((other for other in distinct if filecmp.cmp(path, other, shallow=False)), None):
            inputs.duplicates.append(f"{path} is the same as {twin}")
        else:
            distinct.append(path)
    for path in distinct:
        name = path.name if sum(other.name == path.name for other in distinct) == 1 else str(path)
        runs, repeats = read_results_file(path, name, protocol, decimal)
        inputs.runs += runs
        if repeats:
            inputs.duplicates.append(f"{path} has {counted(repeats, 'repeated row')}")
    runs, inputs.unreadable = read_sweeps([path for path in paths if path.is_dir()], score)
    inputs.runs += runs
    return inputs
