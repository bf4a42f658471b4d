"""The stand-ins of a task's forecast: a prefix of any length, from runs at the training length.

A few short runs of targets supply it: an opening, which stands for the first tokens, and middles,
which see the phantoms too and stand for all the others.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.theory.tasks.base import PREFIX_RUNS, BaseTask, Groups, Ids
from ropeproof.verify.lengths.stand_ins import Keys, StandIns, View
from ropeproof.verify.models.interception import Attend, Call, intercepted
from ropeproof.verify.models.self_check import CheckedLayer
from ropeproof.verify.models.task_model import TOKENS_PER_BATCH, TaskModel
from ropeproof.verify.models.turning import Turning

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
    layers: Sequence[CheckedLayer],
    groups: Groups,
    phantoms: Phantoms,
    exposed: tuple[int, int] | None = None,
) -> Tensor:
    """(groups, endings, vocabulary) last logits behind the phantoms.

    With `exposed`, the endings see them through that (layer, head) alone.
    """
    count, rows, n = groups.ids.shape
    by_module, device = {layer.module: layer for layer in layers}, model.model.device
    if groups.moved is not None:  # the place that a moved token leaves needs a phantom too
        vacated = (0, PREFIX_RUNS * n - 1, 1)
        phantoms = Phantoms(*map(np.append, astuple(phantoms), vacated))

    sources = torch.as_tensor(phantoms.sources, device=device)
    stand_ins = StandIns(sources, -torch.as_tensor(phantoms.behind, device=device) - sources % n)

    def run(part: slice) -> Tensor:
        moved = None if groups.moved is None else groups.moved[part]
        shared = torch.as_tensor(_log_counts(phantoms, rows, n, moved), device=device)

        def handle(call: Call, _: Attend) -> Tensor:
            layer, bias = by_module[call.module], shared
            if exposed is not None:
                shielded = [h for h in range(layer.head_count) if (layer.index, h) != exposed]
                bias = bias.repeat(1, 1, layer.head_count, 1, 1)
                bias[:, PREFIX_RUNS:, shielded, :, n:] = -torch.inf
            return _attend(call, layer.turning, stand_ins, bias, moved)

        ids = model.encode(groups.ids[part]).flatten(0, 1)
        with intercepted(model.model, handle):
            logits: Tensor = model.model(ids, logits_to_keep=1, use_cache=False).logits
        return logits

    per_group = layers[0].head_count * rows * n * (n + len(phantoms.behind))
    step = max(1, min(TOKENS_PER_BATCH // (rows * n), LOGITS_PER_PASS // per_group))
    outputs = [run(slice(start, start + step)) for start in range(0, count, step)]
    return torch.cat(outputs).view(count, rows, -1)[:, PREFIX_RUNS:]


def _log_counts(phantoms: Phantoms, rows: int, n: int, moved: Ids | None) -> NDArray[np.float32]:
    """(groups or 1, rows, 1, n, n + phantoms) the log of the places that each key stands for."""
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
    return bias[:, :, None]


def _attend(
    call: Call, turning: Turning, stand_ins: StandIns, bias: Tensor, moved: Ids | None
) -> Tensor:
    """Attention over a run's own keys, then over the phantoms of its group."""
    queries, keys, values = (  # (groups, rows, heads, n, width)
        torch.unflatten(each, 0, (-1, bias.shape[1]))
        for each in (call.queries, call.keys, call.values)
    )
    if moved is not None:  # each run's first token goes so far back
        steps = -torch.as_tensor(moved, device=bias.device)[..., None, None]
        queries, keys = (
            torch.cat([turning.moved(each[..., :1, :], steps), each[..., 1:, :]], -2)
            for each in (queries, keys)
        )
    run = Keys(
        *(each[:, :PREFIX_RUNS].transpose(1, 2).flatten(2, 3)[:, None] for each in (keys, values))
    )
    view = View(call, queries, [Keys(keys, values), stand_ins.among(run, turning)], bias)
    return view.output().flatten(0, 1).transpose(1, 2)
