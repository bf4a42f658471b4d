"""The user's own test: a file of records, each of which gets inputs of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ropeproof.theory import InputError
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.sheets import NEAR, OPENING, SHORT
from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Item, room, spelled
from ropeproof.verify.context.tests.layout import THIRDS
from ropeproof.verify.context.tests.stated import StatedTest
from ropeproof.verify.inputs.files import read_fields

FIELDS = "evidence", "prompt", "answer"
MOST_RECORDS = 10_000
USUAL_RECORDS = 64
"""No more are asked unless more texts are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnTest(StatedTest):
    records: dict[str, Item]
    """By their places in the file."""

    def texts(self, usual: int) -> int:
        """Each record is asked equally often, if there are few enough."""
        count = len(self.records)
        return min(count * math.ceil(max(usual, len(THIRDS)) / count), max(usual, USUAL_RECORDS))

    def note(self, usual: int) -> str | None:
        asked, count = self.texts(usual), len(self.records)
        said = f"A random {asked:,} of the {count:,} records of {self.name} are asked."
        return f"{said} More samples ask more." if asked < count else None

    def short_length(self, filler: Filler, shortest: int) -> int:
        speller, most = self.speller(filler), 0
        for place, item in self.records.items():
            try:
                most = max(most, needed := room([spelled(item, speller)], speller))
                if needed > shortest:
                    raise InputError(
                        f"This record needs an input of {needed:,} tokens, and the shortest has "
                        f"{shortest:,}.\nShorten its evidence, or start `lengths=` higher."
                    )
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
        return SHORT if most <= SHORT else shortest

    def why_no_forecast(self, filler: Filler) -> str | None:
        speller = self.speller(filler)
        for place, item in self.records.items():
            if room([spelled(item, speller)], speller) > OPENING - NEAR:
                return (
                    f"the record of {place} needs over the {OPENING - NEAR} tokens that it can run"
                )
        return None


def own_test(path: Path) -> OwnTest:
    found = read_fields(path, FIELDS)
    if len(found) > MOST_RECORDS:
        raise InputError(f"{path} has over {MOST_RECORDS:,} records. Give a sample of them.")
    # A space belongs to the next token, so the model must be left to write it.
    records = {
        place: Item([evidence.strip()], prompt.strip(" "), answer.strip())
        for place, (evidence, prompt, answer) in found.items()
    }
    blind = [item._replace(evidence=[]) for item in records.values()]
    test = OwnTest(
        name=path.name,
        asks="the answers of its records",
        records=records,
        draw=partial(_draw, [*records.values()]),
    )
    return replace(test, control=replace(test, draw=partial(_draw, blind)))


def _draw(items: Sequence[Item], lot: Lot) -> list[Item]:
    """In an order of the seed's own, since a file may be sorted."""
    return [items[Lot(lot.seed, 0).rng().permutation(len(items))[lot.number % len(items)]]]
