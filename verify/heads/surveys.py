"""Measuring a model's heads over many inputs, in memory that does not grow with their number."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.results import ResultList
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.heads.profiles import (
    HeadProfile,
    Positions,
    from_sums,
    query_positions,
    score_sums,
)
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.heads.scores import TAU, as_rows
from ropeproof.verify.inputs.tokens import Input, Inputs, batches
from ropeproof.verify.models.layers import Layer
from ropeproof.verify.models.limits import checked_ids
from ropeproof.verify.models.opened import Model, Tokenizer
from ropeproof.verify.support.progress import Progress, meter, silent


def survey(
    model: Model,
    inputs: Inputs,
    positions: Positions = None,
    *,
    tokenizer: Tokenizer | None = None,
    layers: Iterable[int] | None = None,
    tau: float = TAU,
    progress: Progress = silent,
) -> ResultList[HeadProfile]:
    """The profile of every head, in order, from one forward pass over the inputs.

    By default each input is scored at its query, or else at its last position.
    """
    reader = HeadReader.of(model, tokenizer)
    listed = reader.inputs(inputs)
    chosen = None if layers is None else list(layers)
    tally = Tally.of(reader, listed, positions, tau, progress, chosen)
    for batch in batches(listed):
        reader.stream([item.ids for item in batch], tally.visitor(batch), chosen)
    return tally.profiles()


@dataclass(frozen=True)
class Tally:
    """A survey's running sums, which a forward pass for any other purpose can add to."""

    positions: Positions
    tau: float
    advance: Callable[[float], None]
    totals: dict[int, Tensor] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        reader: HeadReader,
        inputs: Sequence[Input],
        positions: Positions,
        tau: float = TAU,
        progress: Progress = silent,
        layers: Collection[int] | None = None,
    ) -> "Tally":
        """Inputs that cannot be scored are refused at once."""
        for length, query in {(len(item.ids), item.position) for item in inputs}:
            query_positions([query] if positions is None else positions, length)
        for batch in batches(inputs):
            checked_ids([item.ids for item in batch], reader.model.config)
        tokens = sum(len(item.ids) for item in inputs) * len(layers or reader.layers)
        return cls(positions, tau, meter(progress, "Scoring the heads", tokens))

    def visitor(self, batch: Sequence[Input]) -> Callable[[Layer], None]:
        queries = np.array([item.position for item in batch])

        def add(layer: Layer) -> None:
            sums = _layer_sums(layer, queries, self.positions, self.tau, self.advance)
            self.totals[layer.index] = self.totals.get(layer.index, 0) + sums

        return add

    def profiles(self) -> ResultList[HeadProfile]:
        return ResultList(
            from_sums(layer, head, sums)
            for layer, rows in self.totals.items()
            for head, sums in enumerate(rows.cpu())
        )


def _layer_sums(
    layer: Layer, queries: Ids, positions: Positions, tau: float, advance: Callable[[float], None]
) -> Tensor:
    """(heads, columns) sums over the batch, whose inputs have these query positions."""
    heads, tokens = layer.heads, len(queries) * layer.heads.length
    if positions is not None:
        chosen, total = query_positions(positions, heads.length), torch.zeros(())
        for position in chosen:
            total = total + score_sums(heads, [position], tau)
            advance(tokens / len(chosen))
        return total.sum(0)
    sums = []
    for position in np.unique(queries).tolist():
        rows = np.flatnonzero(queries == position).tolist()
        asking = heads
        if len(rows) < len(queries):
            asking = replace(heads, queries=heads.queries[rows], keys=heads.keys[rows])
        sums.append(score_sums(asking, [position], tau))
    advance(tokens)
    return torch.cat(sums).sum(0)


@checked
def plane_amplitudes(head: Head) -> Tensor:
    """(..., planes + 1) mean ‖q‖‖k‖ in each plane, gain included; last, in the unrotated part.

    The mean is over the keys up to each query, then over the queries.
    """
    queries, keys = (
        _plane_norms(as_rows(vectors).double(), head.rope.planes)
        for vectors in (head.queries, head.keys)
    )
    seen = torch.arange(1, head.length + 1, device=keys.device)[:, None]
    amplitudes = (queries * keys.cumsum(1) / seen).mean(1)
    amplitudes[:, :-1] *= head.rope.gain**2
    return amplitudes.reshape(*head.keys.shape[:-2], -1)


def _plane_norms(vectors: Tensor, planes: int) -> Tensor:
    rotated = vectors[..., 0 : 2 * planes : 2].hypot(vectors[..., 1 : 2 * planes : 2])
    return torch.cat([rotated, vectors[..., 2 * planes :].norm(dim=-1, keepdim=True)], -1)


@checked
def plane_weights(
    model: Model,
    inputs: Inputs,
    layer: int,
    head: int = 0,
    *,
    tokenizer: Tokenizer | None = None,
) -> NDArray[np.float64]:
    """One head's amplitude in each plane, over all tokens of the inputs, scaled to sum to 1.

    An Index head with these weights has the gap Σ wₖ(1 − cos tθₖ) at t steps from its target.
    """
    reader = HeadReader.of(model, tokenizer)
    total = summed_amplitudes(reader, inputs, [(layer, head)])[layer, head][:-1]
    if not total.any():
        raise InputError(f"Head {head} of layer {layer} uses no RoPE plane. Choose another head.")
    return total / float(total.sum())


def summed_amplitudes(
    model: Model, inputs: Inputs, heads: Collection[tuple[int, int]]
) -> dict[tuple[int, int], NDArray[np.float64]]:
    """The `plane_amplitudes` of each (layer, head), summed over all tokens of the inputs."""
    reader = HeadReader.of(model)
    listed = reader.inputs(inputs)
    for layer, head in heads:
        reader.check_head(layer, head)
    totals = {
        address: np.zeros(reader.layer(address[0]).turning.rope.planes + 1) for address in heads
    }

    def add(read: Layer) -> None:
        for (layer, head), total in totals.items():
            if layer == read.index:
                total += plane_amplitudes(read.head(head)).sum(0).cpu().numpy() * read.heads.length

    for batch in batches(listed) if heads else ():
        reader.stream([item.ids for item in batch], add, {layer for layer, _ in heads})
    return totals
