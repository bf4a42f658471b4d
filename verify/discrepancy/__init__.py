"""The hand-built heads' discrepancy against length: tables, plots, and verdicts on bounds."""

from ropeproof.verify.discrepancy.bounds import decide_bound
from ropeproof.verify.discrepancy.models import discrepancy_of_config
from ropeproof.verify.discrepancy.plots import plot_discrepancy
from ropeproof.verify.discrepancy.table import best_angles, discrepancy_table

__all__ = [
    "best_angles",
    "decide_bound",
    "discrepancy_of_config",
    "discrepancy_table",
    "plot_discrepancy",
]
