"""The paper's symbolic look-up: the key alone picks the value, wherever it stands."""

from itertools import islice

from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.codes import codes, things
from ropeproof.verify.context.tests.items import Item
from ropeproof.verify.context.tests.stated import StatedTest

KEYS = 6


def _draw(lot: Lot) -> list[Item]:
    rng, items = lot.rng(), []
    for thing, code in islice(zip(things(rng), codes(rng), strict=False), KEYS):
        cue = f"The code for the {thing} is"
        items.append(Item([f"{cue} {code}."], f"What is the code for the {thing}?", code, cue))
    return items


TEST = StatedTest(
    name="lookup", asks="a key's value, among other keys", rank=2, guess=1 / KEYS, draw=_draw
)
