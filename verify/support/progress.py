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
    """A function to call with each amount of work done. It reports every few seconds."""
    started = time.monotonic()
    done, due = 0.0, started + SECONDS_BETWEEN_LINES

    def advance(amount: float) -> None:
        nonlocal done, due
        done += amount
        if time.monotonic() >= due:
            is_setting_up = done == amount < total / 100  # its time says nothing of the rest
            left = 0 if is_setting_up else (time.monotonic() - started) * (total / done - 1)
            rest = f" About {duration(left)} left." if left >= 1 else ""
            progress(f"{doing}: {done / total:.1%} done.{rest}")
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    return advance


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.0f} hours"
