"""What kind of head it is: scores averaged over inputs and positions, and the cut-offs on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.verify.heads.scores import TAU, score
from ropeproof.verify.inputs.tokens import FIRST_SCORABLE, check_position

Kind = Literal["positional", "symbolic", "mixed", "uninformative"]
Positions = Sequence[int] | Literal["all"] | None

GAMMA = 0.1
"""The paper's looser level of purity."""
LEADING_SCORE = 0.9
TRAILING_SCORE = 0.5
"""Looser than purity: a head that ignores position altogether is impure until it is sharp."""
SINK_MASS = 0.5
"""Past this the first token is the heaviest, so the scores only describe swaps with it."""
EVEN_SPREAD = 0.9
LEAST_ROTATED_USE = 0.01
"""Below this share of the logits' variance, the planes are not in use and none is named."""
LONGEST_FOR_ALL = 2048


@dataclass(frozen=True)
class HeadProfile(Result):
    """One head's means over inputs and query positions."""

    layer: int
    head: int
    positional: float
    symbolic: float
    kind: Kind
    sink_mass: float
    entropy: float
    """From 0 (one position) to 1 (even attention)."""
    plane: int | None
    """The plane that is used most."""
    mean_plane: float | None
    """The mean plane, weighted by use, as in the paper's Table 1."""
    plane_use: tuple[float, ...]
    """Each plane's share of the logits' variance over the keys."""
    unrotated_use: float
    """The share of the dimensions that RoPE leaves alone."""

    @property
    def address(self) -> tuple[int, int]:
        return self.layer, self.head

    def is_pure(self, gamma: float = GAMMA) -> bool:
        low, high = sorted((self.positional, self.symbolic))
        return self.kind != "uninformative" and are_pure(high, low, gamma)


def are_pure(high: float, low: float, gamma: float) -> bool:
    """Whether one score is at least 1 − γ and the other at most γ (section 3.2)."""
    return high >= 1 - gamma and low <= gamma


def kind_of(positional: float, symbolic: float, sink_mass: float, spread: float) -> Kind:
    low, high = sorted((positional, symbolic))
    if sink_mass >= SINK_MASS or spread >= EVEN_SPREAD or low >= LEADING_SCORE:
        return "uninformative"
    if high >= LEADING_SCORE and low <= TRAILING_SCORE:
        return "positional" if positional > symbolic else "symbolic"
    return "mixed"


@checked
def profile(
    head: Head, positions: Positions = None, *, tau: float = TAU, layer: int = 0, index: int = 0
) -> HeadProfile | ResultList[HeadProfile]:
    """The profile of one head, of shape (n, width) or (inputs, n, width).

    Several heads, as (inputs, heads, n, width), get a list with a profile for each. `layer` and
    `index` only label them.
    """
    if head.keys.ndim > 4:
        raise InputError(f"Give (inputs, heads, n, width) at most, not {tuple(head.keys.shape)}.")
    if head_count(head) == 1:
        return one_profile(head, positions, tau, layer, index)
    sums = score_sums(head, query_positions(positions, head.length), tau).sum(0)
    return ResultList(from_sums(layer, index + number, own) for number, own in enumerate(sums))


def one_profile(
    head: Head, positions: Positions = None, tau: float = TAU, layer: int = 0, index: int = 0
) -> HeadProfile:
    sums = score_sums(head, query_positions(positions, head.length), tau)
    return from_sums(layer, index, sums.reshape(-1, sums.shape[-1]).sum(0))


def head_count(head: Head) -> int:
    return math.prod(head.keys.shape[1:-2])


def query_positions(positions: Positions, length: int) -> list[int]:
    """The positions to score in an input of `length` tokens: by default the last."""
    if isinstance(positions, str) or not (positions is None or np.iterable(positions)):
        if positions != "all":
            raise InputError(f"Positions are 'all' or a list of integers, not {positions!r:.40}.")
        if length > LONGEST_FOR_ALL:
            raise InputError(
                f"All positions are scored up to {LONGEST_FOR_ALL:,} tokens, not {length:,}. "
                "List the positions instead."
            )
        positions = range(min(FIRST_SCORABLE, length - 1), length)
    chosen = [-1] if positions is None else [int(position) for position in positions]
    if not chosen:
        raise InputError("The list of positions is empty. Give at least one.")
    for position in chosen:
        check_position(position, length)
    return chosen


def score_sums(head: Head, positions: Iterable[int], tau: float) -> Tensor:
    """(..., columns) sums over `positions`, which add up over inputs and go to `from_sums`."""
    sums = torch.zeros(())
    for position in positions:
        s = score(head, position, tau)
        count = torch.ones_like(s.entropy)
        means = torch.stack([count, s.positional, s.symbolic, s.sink_mass, s.entropy, s.spread], -1)
        sums = sums + torch.cat([means, s.plane_variance], -1)
    return sums


def from_sums(layer: int, head: int, sums: Tensor) -> HeadProfile:
    positional, symbolic, sink_mass, entropy, spread, *variances = (sums[1:] / sums[0]).tolist()
    *use, unrotated = (np.array(variances) / (sum(variances) or 1)).tolist()
    rotates = sum(use) >= LEAST_ROTATED_USE
    return HeadProfile(
        layer=layer,
        head=head,
        positional=positional,
        symbolic=symbolic,
        kind=kind_of(positional, symbolic, sink_mass, spread),
        sink_mass=sink_mass,
        entropy=entropy,
        plane=int(np.argmax(use)) if rotates else None,
        mean_plane=float(np.average(range(len(use)), weights=use)) if rotates else None,
        plane_use=tuple(use),
        unrotated_use=unrotated,
    )
