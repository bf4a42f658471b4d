"""The command for the paper."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ropeproof.theory.exact.angles import Angle
from ropeproof.verify.commands.arguments import command
from ropeproof.verify.support.progress import Progress, silent

if TYPE_CHECKING:
    from ropeproof.verify.report.gathering import Findings


@command
def verify(
    *,
    out: str | Path = "report",
    claims_only: bool = False,
    full: bool = False,
    index_theta: Angle = "4/5",
    retrieval_theta: Angle = "27/10000",
    integers: int = 16,
    letters: int = 8,
    samples: int = 50,
    seed: int = 0,
    device: str = "cpu",
    figure_format: Literal["png", "svg", "pdf"] = "png",
    parallel: bool = False,
    progress: Progress = silent,
) -> "Findings":
    """Check the paper's claims, and write a report.

    Each claim about the Index and Retrieval heads under RoPE is proved, or refuted with an input
    on which it fails. The heads of the bundled trained models are then compared with these
    constructions. It takes about a minute, and needs no network.

    Args:
      claims_only: Leave out the models.
      full: Add what takes minutes.
      index_theta: The Index head's exact angle.
      retrieval_theta: The Retrieval head's exact angle.
      integers: m, the largest offset.
      letters: A, the number of letters.
      samples: Inputs that each claim's search may try.
      figure_format: Also save the figures in this format.
      parallel: Start two more processes. A script then needs `if __name__ == "__main__":`.

    Examples:
      ropeproof verify
      ropeproof verify --claims-only --index-theta pi/8 --out other-angle
    """
    if parallel:
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are small

    from ropeproof.verify.claims.checking import ClaimSettings
    from ropeproof.verify.report.parts import ReportSettings
    from ropeproof.verify.report.writing import write_report

    claims = ClaimSettings(index_theta, retrieval_theta, integers, letters, samples, seed)
    settings = ReportSettings(claims, claims_only, full, device, figure_format)
    return write_report(out, settings, parallel=parallel, progress=progress)
