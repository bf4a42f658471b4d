"""Running the beginning of a text once, and many endings behind it.

An ending that starts past the tokens that were run attends to stand-ins for the missing ones:
keys and values of the last tokens that were run, turned to the missing positions.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import Cache, PreTrainedModel

from ropeproof.theory import RunError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.needles import ENDING, FAR, Ending
from ropeproof.verify.lengths.stand_ins import Keys, StandIns, View
from ropeproof.verify.models.interception import Attend, Call, evaluating, intercepted, unreadable
from ropeproof.verify.models.turning import Turning

SHORT_RUN = 512
OPENING = SHORT_RUN - ENDING
"""The tokens of a text that a forecast runs."""
NEAR = 128
"""The places just before an ending. Each has a stand-in of its own, and no shield hides them."""
STAND_INS = 1024
"""The most for the places before those."""
CHUNK = 512
"""The most tokens that go into a cache at once."""

QUERIES_PER_BLOCK = 256

Watch = Callable[[int, Turning, Ending, View], None]
"""Is shown what each layer sees from each ending."""
Layers = dict[int, Turning]
"""In the order in which they attend."""


@dataclass(frozen=True, eq=False)
class Answers:
    """For each scored token of an ending: (tokens,) on one text, or (texts, tokens) on many."""

    right: NDArray[np.bool_]
    log_probability: NDArray[np.float32]

    @classmethod
    def of(cls, logits: Tensor, wanted: Tensor) -> "Answers":
        if not logits.sum(dtype=torch.float32).isfinite():
            raise RunError('The model\'s output holds NaN or infinity. Try `dtype="float32"`.')
        losses = torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="none")
        return cls((logits.max(-1).indices == wanted).cpu().numpy(), -losses.cpu().numpy())

    @property
    def shares(self) -> NDArray[np.float64]:
        """Of right answers, one a text."""
        return np.asarray(self.right.mean(-1))

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


def long_pass(
    model: PreTrainedModel,
    layers: Layers,
    text: Ids,
    endings: Sequence[Ending],
    watch: Watch | None = None,
) -> list[Answers]:
    """What the model answers on each ending's whole input, from one forward pass for all."""
    opening = text[: max(ending.start for ending in endings)]
    return _Pass(model, layers, opening, endings, watch, None).answers()


@torch.no_grad()
def cached_passes(model: PreTrainedModel, text: Ids, endings: Sequence[Ending]) -> list[Answers]:
    """The same as the model is served: by its own attention, fed to its own cache in chunks."""
    tensor = partial(torch.as_tensor, device=model.device)
    feed = partial(model, use_cache=True)
    held: Cache | None = None
    fed, found = 0, {}
    with evaluating(model, str(model.config._attn_implementation)):
        for ending in sorted(endings, key=lambda each: each.start):
            while fed < ending.start:
                chunk = tensor(text[fed : min(fed + CHUNK, ending.start)])
                held = feed(chunk[None], cache=held, logits_to_keep=1).cache
                fed += len(chunk)
            ids, rows = tensor(ending.ids), tensor(ending.scored)
            logits = feed(ids[None], cache=deepcopy(held), logits_to_keep=rows).logits
            found[ending] = Answers.of(logits[0], ids[rows + 1])
    return [found[ending] for ending in endings]


def short_passes(
    model: PreTrainedModel,
    layers: Layers,
    text: Ids,
    endings: Sequence[Ending],
    watch: Watch | None = None,
) -> list[Answers]:
    """The forecast of that, from passes of `SHORT_RUN` tokens. Only the first runs the text."""
    opening = text[: min(OPENING, max(ending.start for ending in endings))]
    kept: dict[int, Keys] = {}
    passes = (_Pass(model, layers, opening, p, watch, kept) for p in _packs(endings, len(opening)))
    return [answers for each in passes for answers in each.answers()]


def _packs(endings: Sequence[Ending], used: int) -> Iterator[list[Ending]]:
    pack: list[Ending] = []
    for ending in endings:
        if pack and used + len(ending.ids) > SHORT_RUN:
            yield pack
            pack, used = [], 0
        pack.append(ending)
        used += len(ending.ids)
    yield pack


def stand_ins(run: int, start: int) -> tuple[Ids, Ids, Ids]:
    """For the places from `run` to `start`: whose keys stand in, where, and for how many places.

    The nearest places repeat the last tokens that were run, in order. The rest are cut into equal
    spans, and each span gets one of those tokens at a random place. Earlier tokens would not do:
    with little context behind them, they are stronger rivals than a long text has.
    """
    near = np.arange(max(run, start - NEAR), start)
    missing = max(0, start - NEAR - run)
    edges = np.linspace(run, run + missing, min(missing, STAND_INS) + 1).round().astype(np.int64)
    counts = np.diff(edges)
    far = edges[:-1] + np.random.default_rng(start).integers(counts)
    sources = np.append(np.resize(np.arange(run - NEAR, run), len(far)), near - start + run)
    return sources, np.append(far, near), np.append(counts, np.ones_like(near))


class _Pass:
    """One forward pass over the opening, unless its keys are `kept` already, and the endings."""

    def __init__(
        self,
        model: PreTrainedModel,
        layers: Layers,
        opening: Ids,
        endings: Sequence[Ending],
        watch: Watch | None,
        kept: dict[int, Keys] | None,
    ) -> None:
        self.model, self.endings, self.watch, self.kept = model, endings, watch, kept
        self.layers, self.run = iter(layers.items()), len(opening)
        # Endings share a pass only if attention alone mixes tokens. Its last output is then unread.
        self.unread = [*layers][-1] if len(endings) > 1 else None
        self.parts = [opening[:0] if kept else opening, *(ending.ids for ending in endings)]
        self.sizes = [len(part) for part in self.parts]

    @torch.no_grad()
    def answers(self) -> list[Answers]:
        spans = [np.arange(self.sizes[0]), *(np.arange(e.start, e.length) for e in self.endings)]
        starts = zip(np.cumsum(self.sizes), self.endings, strict=False)
        rows = self._tensor(np.concatenate([start + ending.scored for start, ending in starts]))
        tokens = self._tensor(np.concatenate(self.parts))[None]
        self.past = cache(self._past)  # most layers are alike
        try:
            with intercepted(self.model, self._attend, masked=False):
                logits = self.model(
                    input_ids=tokens,
                    position_ids=self._tensor(np.concatenate(spans))[None],
                    attention_mask=torch.ones_like(tokens),  # else a jump starts another sequence
                    logits_to_keep=rows,
                    use_cache=False,
                ).logits[0]
        finally:
            del self.past  # it refers to this pass, and would outlive it
        sizes = [len(ending.scored) for ending in self.endings]
        return [*map(Answers.of, logits.split(sizes), tokens[0, rows + 1].split(sizes))]

    def _attend(self, call: Call, _: Attend) -> Tensor:
        layer, turning = next(self.layers, (None, Turning()))
        if layer is None:
            raise unreadable("a layer attends more than once")
        split = (whole[0].split(self.sizes, 1) for whole in (call.queries, call.keys, call.values))
        (queries, *opening), *parts = zip(*split, strict=True)
        run = Keys(*opening)
        outputs = [run.values.new_zeros(*queries.shape[:2], run.values.shape[-1])]
        if self.sizes[0] and layer != self.unread:
            outputs = [_causal(call, turning, queries, run)]
        run = run if self.kept is None else self.kept.setdefault(layer, run)
        for ending, (queries, *own) in zip(self.endings, parts, strict=True):
            standing, bias, rivals = self.past(ending, turning)
            if shielded := [head for its_layer, head in ending.shielded if its_layer == layer]:
                bias = bias.repeat(len(queries), 1, 1)
                bias[shielded] = bias[shielded].masked_fill(rivals, -torch.inf)
            seen = run.at(slice(ending.start)), standing.among(run, turning), Keys(*own)
            view = View(call, queries, seen, bias)
            if self.watch:
                self.watch(layer, turning, ending, view)
            outputs.append(view.output())
        return torch.cat([output.transpose(0, 1) for output in outputs])[None]

    def _past(self, ending: Ending, turning: Turning) -> tuple[StandIns, Tensor, Tensor]:
        """An ending's stand-ins, its bias, and which keys are far filler."""
        start, own = ending.start, np.arange(ending.start, ending.length)
        known = min(self.run, start)
        moved = ending.evidence if ending.moved else own[:0]
        more = moved, moved + ending.moved, np.ones_like(moved)
        sources, places, counts = map(np.append, stand_ins(known, start), more)
        positions = self._tensor(np.concatenate([np.arange(known), places, own]))
        bias = turning.hidden(self._tensor(own), positions)[None]
        bias[..., known : known + len(places)] += self._tensor(np.log(counts, dtype=np.float32))
        bias[..., self._tensor(moved)] = -torch.inf
        rivals = (positions >= FAR) & (positions < start - NEAR)
        return StandIns(self._tensor(sources), self._tensor(places - sources)), bias, rivals

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)


def _causal(call: Call, turning: Turning, queries: Tensor, run: Keys) -> Tensor:
    """The output of a text's first tokens, with no n × n matrix."""
    length, same_width = queries.shape[1], run.keys.shape[-1] == run.values.shape[-1]
    if length <= turning.reach and call.softcap is None and same_width:  # the fused kernels' case
        keys, values = (part.repeat_interleave(call.group, 0)[None] for part in run)
        parts = queries[None], keys, values
        return scaled_dot_product_attention(*parts, is_causal=True, scale=call.scale)[0]
    positions, outputs = torch.arange(length, device=queries.device), []
    for start in range(0, length, QUERIES_PER_BLOCK):
        rows = slice(start, start + QUERIES_PER_BLOCK)
        seen = slice(int(max(0, start - turning.reach)), rows.stop)
        bias = turning.hidden(positions[rows], positions[seen])[None]
        outputs.append(View(call, queries[:, rows], [run.at(seen)], bias).output())
    return torch.cat(outputs, 1)
