"""Telling the user how far long work has come."""

import time
from collections.abc import Callable

Progress = Callable[[str], None]

SECONDS_BETWEEN_LINES = 5
RESUMES = "Run it again to go on from what was saved."
"""The note on an interruption of work that resumes."""


def silent(_: str) -> None:
    """Report no progress."""


def meter(progress: Progress, doing: str, total: float) -> Callable[[float], None]:
    """A function to call with each amount of work done. It reports every few seconds.

    The pace is taken from the first amount on, since that one's time includes any setting up.
    """
    done, timed, since = 0.0, 0.0, 0.0
    due = time.monotonic() + SECONDS_BETWEEN_LINES

    def advance(amount: float) -> None:
        nonlocal done, timed, since, due
        timed, since = (timed + amount, since) if done else (0, time.monotonic())
        done += amount
        if time.monotonic() >= due:
            left = timed and (time.monotonic() - since) * (total - done) / timed
            rest = f" About {duration(left)} left." if left >= 1 else ""
            progress(f"{doing}: {done / total:.1%} done.{rest}")
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    return advance


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.0f} hours"
