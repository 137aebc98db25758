"""The cells of a CSV file as people save it: any common separator, a title above the header, empty rows."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from analysis import limits
from harness.errors import UserError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    lines: list[int]
    columns: dict[str, list[str]]

    def error(self, row: int, message: str) -> UserError:
        return UserError(f"{self.path}, line {self.lines[row]}: {message}")


def read_sheet(path: Path, required: tuple[str, ...], optional: tuple[str, ...]) -> Sheet:
    limits.refuse_past(limits.FILE_MEGABYTES, path.stat().st_size / 1e6, f"MB in {path}", "Keep fewer rows per run.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    separator, header_line, header = _find_header(path, text, required)
    for name in required + optional:
        if header.count(name) > 1:
            raise UserError(f"{path}, line {header_line}: two columns are named {name!r}.")
    positions = {name: header.index(name) for name in required + optional if name in header}

    sheet = Sheet(path, separator, [], {name: [] for name in positions})
    shared: dict[str, str] = {}  # agents, games and seeds repeat on every row
    for line, cells in _rows(path, text, separator, skip=header_line):
        if not any(cells) or [cell.lower() for cell in cells] == header:  # files joined with cat repeat the header
            continue
        sheet.lines.append(line)
        if any(cells[len(header) :]):
            raise sheet.error(-1, f"more cells than the header has. Quote any cell that holds a {separator!r}.")
        for name, position in positions.items():
            cell = cells[position] if position < len(cells) else ""
            sheet.columns[name].append(shared.setdefault(cell, cell))
    if not sheet.lines:
        raise UserError(f"{path} has a header and no rows.")
    return sheet


def _rows(path: Path, text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(io.StringIO(text), skip, None), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for cells in reader:
            yield line, [" ".join(cell.split()) for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Is a quotation mark left open?") from None


def _find_header(path: Path, text: str, required: tuple[str, ...]) -> tuple[str, int, list[str]]:
    nearest = list(required)
    for number, line in enumerate(islice(io.StringIO(text), _LINES_SEARCHED_FOR_HEADER), start=1):
        for separator in _SEPARATORS:
            header = [cell.lower() for _, cells in _rows(path, line, separator, skip=0) for cell in cells]
            lacking = [name for name in required if name not in header]
            if not lacking:
                return separator, number, header
            nearest = min(nearest, lacking, key=len)
    raise UserError(
        f"{path} has no column named {', '.join(nearest)}. Its header must name {', '.join(required)}, "
        "with commas, semicolons or tabs between them."
    )
