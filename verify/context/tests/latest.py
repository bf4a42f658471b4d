"""A look-up that needs position as well: the key matches three times, and the last one counts."""

from itertools import islice

from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Item
from ropeproof.verify.context.tests.pins import pins, things
from ropeproof.verify.context.tests.stated import StatedTest

KEYS, VALUES = 4, 3


def _draw(lot: Lot) -> list[Item]:
    rng, items = lot.rng(), []
    values = pins(rng)
    for thing in islice(things(rng), KEYS):
        given = [*islice(values, VALUES)]
        evidence = [f"The PIN for the {thing} is now {pin}." for pin in given]
        question = f"What is the latest PIN for the {thing}?"
        items.append(Item(evidence, question, given[-1], f"The latest PIN for the {thing} is now"))
    return items


TEST = StatedTest(
    name="latest", asks="the last of a key's three values", rank=3, guess=1 / VALUES, draw=_draw
)
