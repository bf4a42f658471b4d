"""What the rest of the package needs of a test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.sheets import SHORT, Sheet


class Lot(NamedTuple):
    """Which of a seed's texts to draw."""

    seed: int
    number: int

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self, *purpose])


@dataclass(frozen=True, eq=False, kw_only=True)
class ContextTest:
    name: str
    asks: str
    """What the model must give, as the object of a sentence."""
    rank: int = 100
    """Where it stands in a list of tests."""
    guess: float = 0.0
    """The accuracy of a pick among the answers that the text offers."""
    control: "ContextTest | None" = None
    """The same without its evidence, if a model may know the answers anyway."""

    def sheets(
        self, filler: Filler, lengths: Sequence[int], lot: Lot, forecast: bool
    ) -> Iterator[Sheet]:
        """Endings of each length, with their texts. A forecast gets only short texts."""
        raise NotImplementedError

    def chance(self, filler: Filler) -> float:
        """`guess`, on the texts that this filler gives."""
        return self.guess

    def texts(self, usual: int) -> int:
        """How many it needs a length."""
        return usual

    def short_length(self, filler: Filler, shortest: int) -> int:
        """Where its accuracy is first taken. Raises if it cannot be given."""
        return SHORT

    def note(self, usual: int) -> str | None:
        """What the user should know of how it is given on so many texts."""
        return None

    def why_no_forecast(self, filler: Filler) -> str | None:
        return None
