"""Fitting one layer's heads under the new angles, so that each attends as it did.

The layer is given what it was given in the original, so a step runs no other part of the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from ropeproof.constructions.head import scaled_logits
from ropeproof.theory.tasks.base import Floats, Ids, Mask
from ropeproof.verify.models.turning import Turning, phasors, turn
from ropeproof.verify.repair.descent import descend
from ropeproof.verify.repair.language.projections import Projection, Site
from ropeproof.verify.repair.language.texts import (
    ASKING,
    OPENING,
    SIZE,
    SQUEEZED,
    sinks,
    squeezed,
    stretched,
)
from ropeproof.verify.repair.language.whitening import features, unit_steps
from ropeproof.verify.repair.sketches import Sketches

BATCH, ROWS, RATE = 4, 32, 0.002
"""The sketches of a step, and the queries of each. The rate is in logits."""
NEARBY = 0.125, 0.375
"""As `SQUEEZED`, for the keys that stand out."""
STANDS_OUT = 0.05
"""A far key that would get this much attention nearby is what the head looks for."""
SAMPLE, SINK_SHARE = 8192, 0.3
"""The tokens on which steps are scaled. Heads attend to sinks so much that those count for more."""
TINY = 1e-9


@dataclass(frozen=True)
class Edit:
    change: Tensor
    """To add to a projection's `matrix`."""
    steps: Tensor
    """(heads, width, width). Each column moves the head's logits by about 1."""


def fit_layer(
    site: Site,
    inputs: Tensor,
    short: Sketches,
    lengths: tuple[int, int],
    steps: int,
    rng: np.random.Generator,
    after: Callable[[int], object],
) -> tuple[Edit, Edit]:
    """The edits of its queries and of its keys. `lengths` are the trained one and the new one."""
    queries, keys = _Side(site.queries, inputs[:, ASKING:]), _Side(site.keys, inputs)
    layer = _Layer(site, queries, keys, lengths)
    is_sink = np.concatenate([layer.sinks(text) for text in range(len(inputs))])
    short = replace(short, on_path=short.on_path | is_sink)
    layer.scale_steps(is_sink, rng)

    def loss(_: int) -> Tensor:
        texts, rows = rng.integers(len(inputs), size=BATCH), rng.permutation(SIZE - ASKING)[:ROWS]
        return layer.loss(texts, rows, stretched(short[texts], *lengths, rng), is_sink[texts])

    weights = [queries.weights, keys.weights]
    adam = torch.optim.Adam(weights, RATE, (0.9, 0.97), TINY**2)
    descend(loss, weights, [adam], range(steps), after=after)
    return queries.edit(), keys.edit()


class _Side:
    """A layer's queries, or its keys, on all the texts, and a linear change to them."""

    def __init__(self, projection: Projection, inputs: Tensor) -> None:
        self.projection, self.inputs = projection, inputs
        self.made = self._through(projection.matrix)

    def sample(self, tokens: Ids) -> Tensor:
        return self.projection.padded(self.inputs.flatten(0, 1)[tokens])

    def prepare(self, sample: Tensor, steps: Tensor) -> None:
        """The features are made white on `sample`."""
        self.features, self.steps = features(sample, self.projection.matrix), steps
        self.read = self._through(self.features)
        self.weights = Parameter(steps.new_zeros(*steps.shape[:2], self.features.shape[1]))

    def old(self, texts: Ids, rows: Ids | slice = slice(None)) -> Tensor:
        return self.projection.finished(self.made[texts][:, :, rows]).detach()

    def new(self, texts: Ids, rows: Ids | slice = slice(None)) -> Tensor:
        change = torch.einsum(
            "thnf,hwf->thnw", self.read[texts][:, :, rows], self.steps @ self.weights
        )
        return self.projection.finished(self.made[texts][:, :, rows] + change)

    def edit(self) -> Edit:
        return Edit(self.steps @ self.weights.detach() @ self.features, self.steps)

    def _through(self, matrix: Tensor) -> Tensor:
        """(texts, heads, n, rows)."""
        parts = (
            torch.einsum("ni,hri->hnr", self.projection.padded(x), matrix) for x in self.inputs
        )
        return torch.stack([*parts])


@dataclass(frozen=True)
class _Layer:
    site: Site
    queries: _Side
    keys: _Side
    lengths: tuple[int, int]

    def sinks(self, text: int) -> Mask:
        texts, rows = np.array([text]), np.arange(0, SIZE - ASKING, 4)
        vectors = self.queries.old(texts, rows), self.keys.old(texts)
        return sinks(self._logits(*vectors, np.arange(SIZE)[None], rows, self.site.old))

    def scale_steps(self, is_sink: Mask, rng: np.random.Generator) -> None:
        is_sink = is_sink & ((np.arange(SIZE) == 0) | (np.arange(SIZE) >= OPENING))
        chances = (SINK_SHARE * is_sink / is_sink.sum() + (1 - SINK_SHARE) / is_sink.size).ravel()
        asked = self.queries.sample(rng.integers(len(is_sink) * (SIZE - ASKING), size=SAMPLE))
        seen = self.keys.sample(rng.choice(is_sink.size, SAMPLE, p=chances))
        distances = self.keys.made.new_tensor(self.lengths[1] ** rng.random(SAMPLE)).long()
        queries, keys = asked @ self.site.queries.matrix.mT, seen @ self.site.keys.matrix.mT
        for_queries, for_keys = unit_steps(self.site, queries, keys, distances)
        self.queries.prepare(asked, for_queries)
        self.keys.prepare(seen, for_keys)

    def loss(self, texts: Ids, rows: Ids, long: Sketches, is_sink: Mask) -> Tensor:
        """The divergence from the original's attention, where that sees the input made shorter.

        Its far keys are squeezed into the trained context, and are so many fewer. Only their sum
        is compared, since the fast planes scatter them at random. But a key that would stand out
        nearby is shown alone, at whichever of the two distances suits it better, and must get as
        much attention at its true distance.
        """
        site, old = self.site, (self.queries.old(texts, rows), self.keys.old(texts))
        crowded, nearby = (squeezed(long, *self.lengths, into) for into in (SQUEEZED, NEARBY))
        far, near = (self._logits(*old, x.positions, rows, site.old) for x in (crowded, nearby))
        crowd = far + self._by_key(np.log(crowded.counts)).float()
        is_moved = self._by_key((nearby.positions > long.positions) & ~is_sink)
        alone = torch.where(is_moved, torch.maximum(near, far), near)
        stands_out = (alone.softmax(-1) > STANDS_OUT) & is_moved
        new = self.queries.new(texts, rows), self.keys.new(texts)
        logits = self._logits(*new, long.positions, rows, site.new)
        logits = logits + self._by_key(np.log(long.counts)).float() * ~stands_out
        wanted = torch.where(stands_out, alone, crowd).softmax(-1)
        is_far = self._by_key((crowded.positions > long.positions) & (long.counts > 1))
        return _divergence(wanted, logits, (is_far & ~stands_out).float())

    def _logits(
        self, queries: Tensor, keys: Tensor, positions: Ids, rows: Ids, turning: Turning
    ) -> Tensor:
        """(texts, heads, rows, keys), and very low where a key is not seen."""
        places = torch.tensor(positions, device=keys.device)[:, None]
        asking = places[..., ASKING + rows]
        if turning.order:
            order = torch.tensor(turning.order, device=keys.device)
            queries = turn(
                queries.gather(-1, order.expand_as(queries)), phasors(asking, turning.rope)
            )
            keys = turn(keys.gather(-1, order.expand_as(keys)), phasors(places, turning.rope))
        grouped = queries.reshape(*keys.shape[:2], -1, keys.shape[-1])
        products = (grouped @ keys.mT).view(*queries.shape[:-1], -1)
        back = asking[..., None] - places[..., None, :]
        hidden = ((back < 0) | (back >= turning.reach)) / -TINY
        logits: Tensor = scaled_logits(products, self.site.scale, turning.softcap) + hidden
        return logits

    def _by_key(self, array: Floats | Mask) -> Tensor:
        return torch.tensor(array, device=self.keys.made.device)[:, None, None]


def _divergence(wanted: Tensor, logits: Tensor, is_far: Tensor) -> Tensor:
    """The cross-entropy of attention, in which the far keys are one."""
    logs, far = logits.log_softmax(-1), wanted * is_far
    together = far.sum(-1) * ((logs.exp() * is_far).sum(-1) + TINY).log()
    return -(((wanted - far) * logs).sum(-1) + together).mean()
