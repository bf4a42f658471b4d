"""Phantom prefixes: keys and values of short runs, rotated out to any distance.

Under RoPE a key's position is only a rotation. So a run at the training length can be made to
attend to a prefix of any length that was never run. A few short runs of targets supply it: an
opening, which stands for the first tokens, and middles, which see the phantoms too and stand for
all the others.
"""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.constructions import rotate, scaled_logits
from ropeproof.theory import PREFIX_RUNS, BaseTask, Groups, Ids
from ropeproof.verify.heads import Layout
from ropeproof.verify.models import TOKENS_PER_BATCH, Attend, Call, TaskModel, intercepted, unrotate

Heads = Collection[tuple[int, int]]

LOGITS_PER_PASS = 2**22


@dataclass(frozen=True)
class Phantoms:
    """A prefix, or a weighted sample of it. Each field has one entry a phantom."""

    behind: Ids
    """How many places before the ending's first token it stands."""
    sources: Ids
    """Which token of the sources, laid end to end, it copies."""
    counts: Ids
    """How many places of the prefix it stands for."""


def draw_phantoms(task: BaseTask, length: int, most: int, rng: np.random.Generator) -> Phantoms:
    """The prefix of an instance of `length` tokens.

    If more than `most` places follow the opening, each span of a log-spaced grid gets one phantom.
    """
    extra = length - task.length
    opening = np.arange(min(extra, task.length))
    rest = extra - len(opening)
    spaced = np.arange(1, rest + 2) if rest <= most else np.geomspace(1, rest + 1, most).round()
    edges = np.unique(spaced).astype(np.int64)
    middles = np.resize(np.arange(task.length, PREFIX_RUNS * task.length), len(edges) - 1)
    return Phantoms(
        behind=np.concatenate([extra - opening, rng.integers(edges[:-1], edges[1:])]),
        sources=np.concatenate([opening, middles]),
        counts=np.concatenate([np.ones_like(opening), np.diff(edges)]),
    )


def phantom_logits(
    model: TaskModel,
    layouts: Sequence[Layout],
    groups: Groups,
    phantoms: Phantoms,
    exposed: Heads | None = None,
) -> Tensor:
    """(groups, endings, vocabulary) last logits behind the phantoms.

    With `exposed`, the endings see them through those (layer, head) pairs alone.
    """
    count, rows, n = groups.ids.shape
    known, device = {layout.module: layout for layout in layouts}, model.model.device
    if groups.moved is not None:  # the place that a moved token leaves needs a phantom too
        vacated = (0, PREFIX_RUNS * n - 1, 1)
        phantoms = Phantoms(*map(np.append, astuple(phantoms), vacated))

    def run(part: slice) -> Tensor:
        moved = None if groups.moved is None else groups.moved[part]
        shared = torch.as_tensor(_log_counts(phantoms, rows, n, moved), device=device)

        def handle(call: Call, _: Attend) -> Tensor:
            layout = known[call.module]
            bias = shared.to(call.keys.dtype)
            if exposed is not None:
                shielded = [h for h in range(layout.head_count) if (layout.index, h) not in exposed]
                bias = bias.repeat(1, layout.head_count, 1, 1, 1)
                bias[:, shielded, PREFIX_RUNS:, :, n:] = -torch.inf
            return _attend(call, layout, phantoms, bias, moved)

        ids = model.encode(groups.ids[part]).flatten(0, 1)
        with intercepted(model.model, handle):
            logits: Tensor = model.model(ids, logits_to_keep=1, use_cache=False).logits
        return logits

    per_group = layouts[0].head_count * rows * n * (n + len(phantoms.behind))
    step = max(1, min(TOKENS_PER_BATCH // (rows * n), LOGITS_PER_PASS // per_group))
    outputs = [run(slice(start, start + step)) for start in range(0, count, step)]
    return torch.cat(outputs).view(count, rows, -1)[:, PREFIX_RUNS:]


def _log_counts(phantoms: Phantoms, rows: int, n: int, moved: Ids | None) -> NDArray[np.float32]:
    """(groups or 1, 1, rows, n, n + phantoms) the log of the places that each key stands for."""
    counts = np.tile(phantoms.counts, (1 if moved is None else len(moved), rows, 1))
    if moved is not None:  # a moved token changes places with the nearest phantom's token
        nearest = np.abs(phantoms.behind - moved[..., None]).argmin(-1)
        counts -= np.arange(counts.shape[-1]) == nearest[..., None]
    counts[:, 0] = 0
    with np.errstate(divide="ignore"):
        own, far = np.log(np.tri(n, dtype=np.float32)), np.log(counts, dtype=np.float32)
    bias = np.empty((*counts.shape[:2], n, n + counts.shape[-1]), np.float32)
    bias[..., :n], bias[..., n:] = own, far[:, :, None]
    if moved is not None:
        bias[:, :, 0, n:][phantoms.behind < moved[..., None]] = -np.inf
    return bias[:, None]


def _attend(
    call: Call, layout: Layout, phantoms: Phantoms, bias: Tensor, moved: Ids | None
) -> Tensor:
    """Attention over a run's own keys, then the phantoms'."""
    rows, n = bias.shape[2:4]

    def by_group(vectors: Tensor) -> Tensor:  # (groups, heads, rows, n, width)
        if vectors.shape[1] != layout.head_count:
            vectors = vectors.repeat_interleave(call.group, 1)
        return torch.unflatten(vectors, 0, (-1, rows)).transpose(1, 2)

    def turned(still: Tensor, positions: Ids) -> Tensor:
        """What `unrotate` gives, as the model would hold it at these positions."""
        if layout.order is not None:
            still = rotate(still, positions, layout.rope)
            if layout.order != sorted(layout.order):
                still = still[..., np.argsort(layout.order)]
        return still.to(bias.dtype)

    def with_first_moved(vectors: Tensor, steps: Ids) -> Tensor:
        first = unrotate(vectors[..., :1, :], layout.order, layout.rope)
        return torch.cat([turned(first, -steps[:, None, :, None]), vectors[..., 1:, :]], -2)

    queries, keys, values = map(by_group, (call.queries, call.keys, call.values))
    if moved is not None:
        queries, keys = with_first_moved(queries, moved), with_first_moved(keys, moved)
    sources = torch.as_tensor(phantoms.sources, device=bias.device)
    still = unrotate(keys[:, :, :PREFIX_RUNS], layout.order, layout.rope)
    far_keys = turned(still.flatten(2, 3).index_select(2, sources), -phantoms.behind)
    far_values = values[:, :, :PREFIX_RUNS].flatten(2, 3).index_select(2, sources)

    far = (queries.flatten(2, 3) @ far_keys.mT).unflatten(2, (rows, n))
    logits = scaled_logits(torch.cat([queries @ keys.mT, far], -1), call.scale, call.softcap)
    weights: Tensor = (logits + bias).softmax(-1)
    leaked: Tensor = (weights[..., n:].flatten(2, 3) @ far_values).unflatten(2, (rows, n))
    return (weights[..., :n] @ values + leaked).permute(0, 2, 3, 1, 4).flatten(0, 1)
