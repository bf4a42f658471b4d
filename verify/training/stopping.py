"""The stopping rule: 99% on every hop, as a confidence bound on samples never seen before."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory.tasks import Ids
from ropeproof.verify.intervals import binomial_interval

TARGET = 0.99
RISK = 0.001
"""The most often that one check passes a model that is below the target on some hop."""
SAMPLES = 2000
LEAST_SAMPLES = math.ceil(math.log(RISK) / math.log(TARGET))  # with fewer, no model could pass


@dataclass(frozen=True)
class Check:
    """Accuracy by hops on fresh samples, with its lower confidence bound."""

    accuracy: dict[int, float]
    low: dict[int, float]

    @classmethod
    def of(cls, right: NDArray[np.bool_], hops: Ids) -> "Check":
        groups = {int(h): right[hops == h] for h in np.unique(hops)}
        return cls(
            {h: float(group.mean()) for h, group in groups.items()},
            {h: lower_bound(int(group.sum()), len(group)) for h, group in groups.items()},
        )

    @property
    def passed(self) -> bool:
        """Every hop must pass, so their risks do not add up."""
        return min(self.low.values()) >= TARGET


def lower_bound(right: int, count: int) -> float:
    """Clopper and Pearson's one-sided bound, which exceeds the truth with chance `RISK` at most."""
    return binomial_interval(right, count, confidence=1 - 2 * RISK)[0]
