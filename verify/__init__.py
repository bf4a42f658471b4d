"""Everything that checks: claims, trained heads, lengths, certificates and the report.

Called as `ropeproof.verify(...)`, it is the command: see `help(ropeproof.verify.__call__)`.
"""

import os
from enum import StrEnum

__all__ = ["Verdict"]

# torch reads this as it loads. Threads that spin as they wait crawl if any core is busy.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


class Verdict(StrEnum):
    """How much is known about a statement. Only `proved` and `checked` are true."""

    PROVED = "proved"
    """An argument, exact or with all its rounding bounded, covers a stated range."""
    CHECKED = "checked"
    """It held on a stated sample. Floating-point agreement is never more than this."""
    REFUTED = "refuted"
    """A witness shows that it is false."""
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        return self in (Verdict.PROVED, Verdict.CHECKED)
