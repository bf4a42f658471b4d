"""Long instances in the training length: a few targets stand for all, by count and distance."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Floats, Ids, Instances, Mask


@dataclass(frozen=True)
class Sketches:
    ids: Ids
    """(count, training length), like the next three."""
    positions: Ids
    counts: Floats
    """How many tokens of the whole instance each stands for."""
    on_path: Mask
    answers: Ids

    @classmethod
    def of(cls, task: Task, whole: Instances, rng: np.random.Generator) -> "Sketches":
        """The answer, the pointers, and one wrong target from each span of a log-spaced grid."""
        (count, n), kept = whole.ids.shape, task.targets - 1
        window, answer = n - task.pointers - 1, whole.paths[:, -1:]
        edges = np.arange(kept + 1) + np.geomspace(1, window - kept, kept + 1).round().astype(int)
        rivals = window - 1 - rng.integers(edges[:-1], edges[1:], size=(count, kept))
        pointers = np.tile(np.arange(window, n), (count, 1))
        places = np.hstack([rivals + (rivals >= answer), answer, pointers])
        sizes = np.pad(np.diff(edges), (0, task.length - kept), constant_values=1)
        positions = np.sort(places)
        return cls(
            ids=np.take_along_axis(whole.ids, positions, 1),
            positions=positions,
            counts=sizes[places.argsort()].astype(float),
            on_path=(positions[..., None] == whole.paths[:, None]).any(-1),
            answers=whole.answers,
        )

    @classmethod
    def joined(cls, parts: Sequence["Sketches"]) -> "Sketches":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, rows: Ids) -> "Sketches":
        return Sketches(*(getattr(self, field.name)[rows] for field in fields(self)))

    def crowded(self, task: Task, most: float, rng: np.random.Generator) -> "Sketches":
        """With up to `most` copies of each wrong target: a random number for each."""
        powers = rng.random((len(self.ids), 1)) ** 0.5 * rng.random(self.ids.shape) ** 0.5
        is_rival = ~self.on_path & ~task.is_pointer(self.ids)
        return replace(self, counts=self.counts * most ** (powers * is_rival))
