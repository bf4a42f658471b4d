"""Self-contained pages: that of `ropeproof verify` on the paper, and one on any model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ropeproof.verify.report.parts import ReportSettings
from ropeproof.verify.report.writing import write_report

if TYPE_CHECKING:
    from ropeproof.verify.report.own.examining import report_model
    from ropeproof.verify.report.own.findings import ModelReport

__all__ = ["ModelReport", "ReportSettings", "report_model", "write_report"]


def __getattr__(name: str) -> Any:
    """What concerns models is imported on first use, so that the claims alone need no torch."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.own.examining"), name)
