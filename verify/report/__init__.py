"""`ropeproof verify`: every check, gathered into one page."""

from ropeproof.verify.report.gathering import Findings
from ropeproof.verify.report.parts import ReportSettings
from ropeproof.verify.report.writing import write_report

__all__ = ["Findings", "ReportSettings", "write_report"]
