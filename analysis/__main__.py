"""python -m analysis PATH... [--out DIR]"""

import argparse
import io
import shlex
import sys
from pathlib import Path

from analysis import Options, Study, UserError, load, write_report
from analysis.comparisons import captions
from analysis.comparisons.caveats import caveats
from analysis.options import CHOICES
from analysis.report import formats, tables
from analysis.sources.papers import PAPERS


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m analysis",
        description="Turns sweeps and others' results into normalized scores, figures, tables and one report.html.",
    )
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a sweep folder, or a CSV of agent,game,seed,frames,score")
    add("--out", type=Path, metavar="DIR", help="default: report/ inside the sweep folder if there is one, else here")
    add(
        "--score",
        choices=CHOICES["score"],
        default=Options.score,
        help="a sweep's final weights (default), its best snapshot on fresh episodes, or its last training returns",
    )
    add("--baselines", choices=CHOICES["baselines"], help="the human table; default: the one the protocol calls for")
    add("--protocol", choices=CHOICES["protocol"], help="what the CSV files were measured under")
    add("--decimal", choices=CHOICES["decimal"], help="the CSV files' decimal mark, if their numbers leave it open")
    repeatable = {
        "--paper": ("NAME[:AGENT]", f"add a paper's published scores: {', '.join(PAPERS)}"),
        "--method": ("LABEL", "keep only the methods named, in this order"),
        "--game": ("NAME", "keep only the games named"),
    }
    for flag, (metavar, text) in repeatable.items():
        add(flag, dest=f"{flag[2:]}s", action="append", default=[], metavar=metavar, help=f"{text}; repeatable")
    add(
        "--rename", nargs=2, action="append", default=[], metavar=("LABEL", "NAME"), help="a name for print; repeatable"
    )
    add("--reference", metavar="LABEL", help="the method that gains are measured from; default: dqn, if present")
    add("--resamples", type=int, default=Options.resamples, metavar="N", help="of the bootstrap; default: %(default)s")
    add("--seed", type=int, default=Options.seed, metavar="N", help="of the bootstrap; default: %(default)s")
    return parser


def main(arguments: list[str]) -> int:
    choices = vars(parser().parse_intermixed_args(arguments))
    paths, out = choices.pop("paths"), choices.pop("out")
    choices["rename"] = dict(choices["rename"])
    try:
        study = load(*paths, **choices)
        report = write_report(study, out or _default_out(paths), f"python -m analysis {shlex.join(arguments)}")
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    _show(study)
    print(f"Report: {report}")
    return 0


def _default_out(paths: list[Path]) -> Path:
    folders = [path for path in paths if path.is_dir()]
    return (folders[0] if len(folders) == 1 else Path()) / "report"


def _show(study: Study) -> None:
    for caveat in study.input_caveats:
        print(f"! {caveat.text}")
    for comparison in study.comparisons:
        print(f"\nIn percent: {captions.conditions(comparison)}")
        if comparison.samples:
            print(formats.plain(tables.summary_table(comparison), columns=5))
        for caveat in caveats(comparison):
            print(f"! {caveat.text}")
    print()


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a method's name may be more than the terminal can show
    sys.exit(main(sys.argv[1:]))
