"""Makes every file of a report in memory, then writes them, so that a failure leaves the last report whole."""

import os
from pathlib import Path

from analysis.comparisons.caveats import caveats
from analysis.comparisons.comparison import Comparison
from analysis.report import formats, tables
from analysis.report.folder import ReportFolder
from analysis.report.page import Picture, page
from analysis.study import Study
from analysis.wording import compact, slugs

_DATA = ("summary", "scores", "games_above", "improvement")
_TABLES = {"summary": tables.summary_table, "scores": tables.game_table}


def write_report(study: Study, out: str | os.PathLike[str], command: str = "analysis.write_report()") -> Path:
    """Writes the figures, tables and report.html into `out`, and returns the page's path."""
    folder = ReportFolder(Path(out).expanduser())
    texts = [f"{name}.csv" for name in _DATA] + [f"{name}.{ending}" for name in _TABLES for ending in ("md", "tex")]
    folder.check_free([*texts, "report.html"])  # before the slow part

    files, pictures = _figures(study)
    files |= {name: text.encode() for name, text in _tables(study).items()}
    files["report.html"] = page(study, pictures, command).encode()
    folder.replace(files)
    return folder.path / "report.html"


def _tables(study: Study) -> dict[str, str]:
    files = {f"{name}.csv": formats.csv_text(getattr(study, name)) for name in _DATA}
    for name, make in _TABLES.items():
        markdown, latex = [], ["% Needs booktabs. With graphicx, a table too wide for the page shrinks to fit.\n"]
        for comparison in study.comparisons:
            if (table := make(comparison)).rows:
                warnings = [caveat.text for caveat in study.input_caveats + caveats(comparison)]
                markdown.append(formats.markdown(table, warnings))
                latex.append(formats.latex(table, warnings))
        files |= {f"{name}.md": "\n".join(markdown), f"{name}.tex": "\n".join(latex)}
    return files


def _figures(study: Study) -> tuple[dict[str, bytes], list[list[Picture]]]:
    # Imported late: seaborn takes a second to load, which bad input and notebook users need not wait for.
    from analysis.figures.canvas import Subject, render
    from analysis.figures.gallery import exhibits
    from analysis.figures.style import assign_looks, theme

    files: dict[str, bytes] = {}
    pictures: list[list[Picture]] = []
    looks = assign_looks(study.comparisons)
    with theme():
        for comparison, folder in zip(study.comparisons, slugs(map(_folder_name, study.comparisons)), strict=True):
            pictures.append([])
            for exhibit in exhibits(Subject(comparison, looks)):
                path, rendered = f"figures/{folder}/{exhibit.name}", render(exhibit.figure)
                files |= {f"{path}.{ending}": content for ending, content in rendered.items()}
                pictures[-1].append(Picture(exhibit.section, path, exhibit.caption, rendered["png"]))
    return files, pictures


def _folder_name(comparison: Comparison) -> str:
    has_one_budget = comparison.budgets and not comparison.budget_per_task
    return comparison.protocol.partition(" (")[0][:40] + (
        f"-{compact(comparison.budgets[-1])}" if has_one_budget else ""
    )
