"""`ropeproof report`: one page on a model of the user's own."""

from ropeproof.verify.report.own.examining import report_model
from ropeproof.verify.report.own.findings import ModelReport

__all__ = ["ModelReport", "report_model"]
