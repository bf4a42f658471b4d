"""Self-contained pages: that of `ropeproof verify` on the paper, and one on any model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ropeproof.verify.report.gathering import Findings
from ropeproof.verify.report.pages import PAGE
from ropeproof.verify.report.parts import ReportSettings
from ropeproof.verify.report.writing import write_report

if TYPE_CHECKING:
    from ropeproof.verify.report.models import Certified, ModelFindings
    from ropeproof.verify.report.own import ModelReport, report_model

__all__ = [
    "PAGE",
    "Certified",
    "Findings",
    "ModelFindings",
    "ModelReport",
    "ReportSettings",
    "report_model",
    "write_report",
]
_MODULES = {
    "Certified": "models",
    "ModelFindings": "models",
    "ModelReport": "own",
    "report_model": "own",
}


def __getattr__(name: str) -> Any:
    """What concerns models is imported on first use, so that the claims alone need no torch."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
