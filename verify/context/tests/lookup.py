"""The paper's symbolic look-up: the key alone picks the value, wherever it stands."""

from itertools import islice

from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Item
from ropeproof.verify.context.tests.pins import pins, things
from ropeproof.verify.context.tests.stated import StatedTest

KEYS = 6


def _draw(lot: Lot) -> list[Item]:
    rng, items = lot.rng(), []
    for thing, pin in islice(zip(things(rng), pins(rng), strict=False), KEYS):
        cue = f"The PIN for the {thing} is"
        items.append(Item([f"{cue} {pin}."], f"What is the PIN for the {thing}?", pin, cue))
    return items


TEST = StatedTest(
    name="lookup", asks="a key's value, among other keys", rank=2, guess=1 / KEYS, draw=_draw
)
