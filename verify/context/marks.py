"""What a model answered on one test, and the accuracies that follow."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.sheets import Answers, Ending
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.support.confidence import cluster_interval


@dataclass(frozen=True)
class DepthPoint(Point):
    depth: float
    """The evidence lies about this share of the way into the text."""


class Mark(NamedTuple):
    number: int
    """Of the text."""
    text: Ids
    ending: Ending
    answers: Answers


@dataclass(frozen=True, eq=False)
class Marks:
    each: tuple[Mark, ...] = ()

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(self.each + other.each)

    def where(self, is_chosen: Callable[[Ending], object]) -> "Marks":
        return Marks((*(mark for mark in self.each if is_chosen(mark.ending)),))

    def at(self, *lengths: int) -> "Marks":
        return self.where(lambda ending: ending.length in lengths)

    @property
    def lengths(self) -> list[int]:
        return sorted({mark.ending.length for mark in self.each})

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each text's accuracy. Its depths count alike."""
        texts = self._right().values()
        return np.array([np.mean([*map(np.mean, depths.values())]) for depths in texts])

    @property
    def accuracy(self) -> float:
        return float(self.shares.mean())

    @property
    def log_probabilities(self) -> list[NDArray[np.float32]]:
        """Those of each text's answers."""
        texts = defaultdict(list)
        for mark in self.each:
            texts[mark.number].append(mark.answers.log_probability)
        return [*map(np.concatenate, texts.values())]

    def points(self) -> tuple[Point, ...]:
        return (*(self.at(n)._point(n) for n in self.lengths),)

    def depth_points(self) -> tuple[DepthPoint, ...]:
        points = []
        for n in self.lengths:
            texts = self.at(n)._right().values()
            for depth in sorted({depth for text in texts for depth in text}):
                right = [text[depth] for text in texts if depth in text]
                point = _point(n, np.array([*map(np.mean, right)]), map(len, right))
                points.append(DepthPoint(**vars(point), depth=depth))
        return (*points,)

    def _point(self, n: int) -> Point:
        return _point(n, self.shares, (len(mark.answers.right) for mark in self.each))

    def _right(self) -> dict[int, dict[float, list[bool]]]:
        """By text and depth."""
        found: dict[int, dict[float, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for number, _, ending, answers in self.each:
            parts = answers.right.reshape(len(ending.depths), -1).tolist()
            for depth, right in zip(ending.depths, parts, strict=True):
                found[number][depth] += right
        return found


def _point(n: int, shares: NDArray[np.float64], samples: Iterable[int]) -> Point:
    return Point(n, float(shares.mean()), *cluster_interval(shares), sum(samples), len(shares))
