"""The lines that tell how far long work has come."""

from types import SimpleNamespace

import pytest

from ropeproof.verify.support import progress


@pytest.mark.parametrize(
    ("amounts", "last"),
    [
        ([250], "25.0% done."),
        ([0, 0], "0.0% done."),
        ([1, 249], "25.0% done. About 30 s left."),
        ([1, 1], "0.2% done. About 3 hours left."),
    ],
)
def test_the_time_left_is_guessed_from_the_pace_after_the_first_step(amounts, last, monkeypatch):
    clock, lines = SimpleNamespace(now=0, monotonic=lambda: clock.now), []
    monkeypatch.setattr(progress, "time", clock)
    advance = progress.meter(lines.append, "Fitting", 1000)
    for amount in amounts:
        clock.now += 10
        advance(amount)
    assert lines[-1] == f"Fitting: {last}"
