"""A window on one head's attention, made of a multi-plane Index with a fixed offset.

Index gives distance d the logit β Σₖ wₖ cos((d − s)θₖ). With wₖ ∝ 1/θₖ² this is the parabola
−(d − s)²/2σ² near s, up to a constant: gentle over the distances that the head was trained on,
and overwhelming beyond. The planes must not come back into phase before the longest length.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ropeproof.theory.tasks.base import Floats

ROUNDING = 1e-6
"""What float32 adds to a logit, as a share of the logit: a few units in the last place."""
MAX_BETA = 5e5
"""Beyond it, that rounding would rival the gaps between trained logits."""
MAX_TURN = 0.5
"""Radians that a plane may turn within σ, so that its cosine is still near a parabola there."""
WIDE_HEAD = 16
"""From this many planes on, a head can spare two or three, which need a far smaller β than one."""


@dataclass(frozen=True)
class Window:
    planes: tuple[int, ...]
    heights: tuple[float, ...]
    """β·wₖ for each plane."""
    offset: int
    reach: int
    """The distance from which every logit is lowered by `depth` or more."""
    depth: float

    def by_distance(self, radians: Floats, length: int) -> Floats:
        """The logit at each distance below `length`, less its peak."""
        turns = np.outer(np.arange(length) - self.offset, radians[list(self.planes)])
        logits: Floats = (np.cos(turns) - 1) @ np.array(self.heights)
        return logits


def design_window(
    radians: Floats, use: Floats, offset: int, width: float, depth: float, length: int
) -> Window | None:
    """The window of σ = `width` that stays `depth` down up to `length`, on the least used planes.

    `use` is the size of the head's logits in each plane. Where no planes stay that deep, the
    deepest will do; None means that the head has no plane of a suitable speed.
    """
    falls = 1 - np.cos(np.outer(radians, np.arange(max(length - offset, 2))))
    deepest = None
    for planes, heights in _candidates(radians, use, width):
        lowered = heights @ falls[planes]
        # The first trough ends the descent; nothing later may rise above `floor`.
        rises = np.flatnonzero(np.diff(lowered) < 0)
        floor = min(depth, lowered[rises[0] :].min()) if len(rises) else depth
        reach = offset + int(np.argmax(np.append(lowered, np.inf) >= floor))
        window = Window(tuple(planes), tuple(heights.tolist()), offset, reach, float(floor))
        if floor >= depth:
            return window
        if deepest is None or floor > deepest.depth:
            deepest = window
    return deepest


def _candidates(radians: Floats, use: Floats, width: float) -> Iterator[tuple[list[int], Floats]]:
    """Sets of planes and their heights, by the harm they do: the logits lost, and rounding."""
    heights = (radians * width) ** -2.0
    suitable = np.flatnonzero((heights >= MAX_TURN**-2) & (heights <= MAX_BETA)).tolist()
    sizes = (2, 3) if len(radians) >= WIDE_HEAD else (1, 2)
    sets = [
        list(planes)
        for size in sizes
        if size < len(radians)
        for planes in combinations(suitable, size)
    ]
    sets.sort(key=lambda planes: use[planes].sum() + ROUNDING * heights[planes].mean())
    return ((planes, heights[planes] / len(planes)) for planes in sets)
