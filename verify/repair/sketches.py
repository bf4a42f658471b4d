"""Long inputs in few tokens: some stand for many, by their count and their distance."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Floats, Ids, Instances, Mask


@dataclass(frozen=True)
class Sketches:
    ids: Ids
    """(count, size), like the next three."""
    positions: Ids
    counts: Floats
    """How many tokens of the whole input each stands for."""
    on_path: Mask
    """The tokens that the model must find. Each stands only for itself."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, rows: Ids) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def stretched(self, lengths: Ids, shares: Floats, rng: np.random.Generator) -> Self:
        """To these lengths. Tokens off the path stand for the added ones, by their `shares`."""
        size, added = self.ids.shape[1], np.cumsum(shares * ~self.on_path, 1)
        added = (added / added[:, -1:] * (lengths[:, None] - size)).round().astype(np.int64)
        edges = np.arange(size + 1) + np.pad(added, ((0, 0), (1, 0)))
        positions, counts = _one_from_each(edges, rng)
        return replace(self, positions=positions, counts=counts.astype(float))


def _one_from_each(edges: Ids, rng: np.random.Generator) -> tuple[Ids, Ids]:
    """A place in each span between the (count, spans + 1) edges, and the span's size."""
    return rng.integers(edges[:, :-1], edges[:, 1:]), np.diff(edges)


@dataclass(frozen=True)
class TaskSketches(Sketches):
    """Of a task's instances, in its training length."""

    answers: Ids

    @classmethod
    def of(cls, task: Task, whole: Instances, rng: np.random.Generator) -> Self:
        """The answer, the pointers, and one wrong target from each span of a log-spaced grid."""
        (count, n), kept = whole.ids.shape, task.targets - 1
        window, answer = n - task.pointers - 1, whole.paths[:, -1:]
        edges = np.arange(kept + 1) + np.geomspace(1, window - kept, kept + 1).round().astype(int)
        back, sizes = _one_from_each(np.tile(edges, (count, 1)), rng)
        rivals = window - 1 - back
        pointers = np.tile(np.arange(window, n), (count, 1))
        places = np.hstack([rivals + (rivals >= answer), answer, pointers])
        sizes = np.pad(sizes[0], (0, task.length - kept), constant_values=1)
        positions = np.sort(places)
        return cls(
            ids=np.take_along_axis(whole.ids, positions, 1),
            positions=positions,
            counts=sizes[places.argsort()].astype(float),
            on_path=(positions[..., None] == whole.paths[:, None]).any(-1),
            answers=whole.answers,
        )

    def crowded(self, task: Task, most: float, rng: np.random.Generator) -> Self:
        """With up to `most` copies of each wrong target: a random number for each."""
        powers = rng.random((len(self.ids), 1)) ** 0.5 * rng.random(self.ids.shape) ** 0.5
        is_rival = ~self.on_path & ~task.is_pointer(self.ids)
        return replace(self, counts=self.counts * most ** (powers * is_rival))
