"""What every test comes down to: a text, and endings that each follow one of its beginnings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.spelling import Wanted
from ropeproof.verify.matching.matches import Address

SHORT = 256
"""The length against which a model's accuracy is judged."""
SHORT_RUN = 512
OPENING = 464
"""The tokens of a text that a forecast runs."""
NEAR = 128
"""The places just before an ending. Each has a stand-in of its own, and no shield hides them.
The stand-ins are the opening's last so many tokens."""
FAR = 80
"""No shield hides a text's first tokens either."""


@dataclass(frozen=True, eq=False)
class Ending:
    """Tokens that follow the first `start` tokens of a text."""

    start: int
    ids: Ids
    scored: Ids
    """The indices of the tokens whose successor the model must predict."""
    evidence: Ids
    """The indices in the text of what the answer needs."""
    sources: Ids
    """Those of the answer's own tokens, as far as it stands there. Heads are read on these."""
    depths: Sequence[float] = (0.0,)
    """About how far into the text the evidence stands. Each has an equal share of the answers."""
    wanted: Wanted | None = None
    """With this, the successors are only a draft, and the model writes one reply in their place.
    Otherwise each successor is an answer."""
    places: Ids | None = None
    """A forecast runs evidence early, and then moves it: where each token of the text stands."""
    shielded: frozenset[Address] = frozenset()
    """Heads that are not shown the far filler."""
    followed: Sequence[tuple[int, int, int]] = ()
    """Heads to report on: each one's layer, its number, and how far before a source it looks."""

    @property
    def length(self) -> int:
        return self.start + len(self.ids)


class Sheet(NamedTuple):
    text: Ids
    endings: Sequence[Ending]


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model makes of one ending."""

    right: NDArray[np.bool_]
    log_probability: NDArray[np.float32]
    """Each has an entry for each answer."""
    written: Ids
    """The model's top token after each scored one."""
    heads: list[list[float]] = field(default_factory=list)
    """Each followed head's layer, number, attention on the sources, and gap."""
