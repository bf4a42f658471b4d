"""A passage of the filler itself, from a little way back. Only the input's length changes."""

from ropeproof.verify.context.needles import BACK
from ropeproof.verify.context.tests.copying import PROSE, CopyingTest

TEST = CopyingTest(
    name="near",
    asks=f"a passage from {BACK} tokens back",
    rank=1,
    control=PROSE,
    ask=lambda text, length: [text.near_ending(length)],
)
