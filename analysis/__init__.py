"""From sweeps and others' results to a paper's figures and tables. Imports no torch.

sources/ -> comparisons/ -> statistics/ -> figures/ -> report/; docs/analysis.md is the manual.
"""

from analysis.options import Options
from analysis.report.writer import write_report
from analysis.study import Study, load
from harness.errors import UserError

__all__ = ["Options", "Study", "UserError", "load", "write_report"]
