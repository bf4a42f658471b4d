"""How far sampling error could move the length at which accuracy falls."""

from collections.abc import Sequence
from itertools import takewhile

from ropeproof.verify.lengths.curve import LEVEL, Point

TELLING_PREFIXES = 64
"""With fewer than 36, the band's lower edge is below 90% even if every answer is right."""

Band = tuple[int | None, int | None]
"""The last length up to which a curve's 95% band is all above a level, and the first at which it
is all below. Nothing is known between two lengths, so both are lengths that were run."""


def fall_band(rows: Sequence[Point], level: float = LEVEL) -> Band:
    held = max((row.n for row in takewhile(lambda row: row.low >= level, rows)), default=None)
    return held, next((row.n for row in rows if row.high < level), None)


def band_sentence(rows: Sequence[Point], level: float = LEVEL, fall: str = "fall") -> str:
    held, fallen = fall_band(rows, level)
    if held == rows[-1].n:
        return "Its whole 95% band stays above that level."
    if fallen is None:
        where = f"past {held:,} tokens" if held else "at any length"
        return f"Its 95% band allows a {fall} {where}, or none."
    if held is None:
        return f"Its 95% band puts the {fall} at {fallen:,} tokens or before."
    return f"Its 95% band puts the {fall} between {held:,} and {fallen:,} tokens."
