"""How far sampling error could move the length at which a task's accuracy falls."""

from itertools import takewhile

from ropeproof.verify.lengths.curve import LEVEL, Curve

TELLING_PREFIXES = 64
"""With fewer than 36, the band's lower edge is below the level even if every answer is right."""


def band_sentence(curve: Curve) -> str:
    """The measured lengths between which the 95% band leaves the first fall open."""
    held = [row.n for row in takewhile(lambda row: row.low >= LEVEL, curve.rows)]
    fallen = next((row.n for row in curve.rows if row.high < LEVEL), None)
    if len(held) == len(curve.rows):
        return f"The curve's whole 95% band is above {LEVEL:.0%} too."
    if fallen is None:
        where = f"past {held[-1]:,} tokens" if held else "at any length"
        return f"The curve's 95% band allows a fall {where}, or none."
    if not held:
        return f"The curve's 95% band puts the fall at {fallen:,} tokens or before."
    return f"The curve's 95% band puts the fall between {held[-1]:,} and {fallen:,} tokens."
