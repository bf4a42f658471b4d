"""Running the beginning of a text once, and many endings behind it.

An ending that starts past the tokens that were run attends to stand-ins for the missing ones:
keys and values of the last tokens that were run, turned to the missing positions.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy, scaled_dot_product_attention
from transformers import Cache, PreTrainedModel

from ropeproof.theory import RunError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.greedy import decoded
from ropeproof.verify.context.sheets import FAR, NEAR, OPENING, SHORT_RUN, Answers, Ending
from ropeproof.verify.lengths.stand_ins import Keys, StandIns, View
from ropeproof.verify.models.interception import Attend, Call, evaluating, intercepted, unreadable
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.models.turning import Turning

STAND_INS = 1024
"""The most for the places that are not near the ending."""
CHUNK = 512
"""The most tokens that go into a cache at once."""

QUERIES_PER_BLOCK = 256

Watch = Callable[[int, Turning, Ending, View], None]
"""Is shown what each layer sees from each ending that has sources."""
Layers = dict[int, Turning]
"""In the order in which they attend."""
Pack = tuple[Ending, ...]
"""Endings that have the same past, and so attend to it together."""


def long_pass(
    model: PreTrainedModel,
    layers: Layers,
    text: Ids,
    endings: Sequence[Ending],
    watch: Watch | None = None,
    afresh: bool = False,
) -> list[Answers]:
    """What the model answers on each ending's whole input. The text is run once for all.

    If `afresh`, a lone ending gets it again for each draft, so a model may mix tokens in any way.
    """
    opening = text[: max(ending.start for ending in endings)]
    keeps = not afresh and any(ending.wanted for ending in endings)
    one_pass = partial(_Pass, model, layers, opening, watch, {} if keeps else None)
    return decoded(lambda drafts: one_pass(drafts).answers(), endings)


@torch.no_grad()
def cached_passes(model: PreTrainedModel, text: Ids, endings: Sequence[Ending]) -> list[Answers]:
    """The same as the model is served: by its own attention, fed to its own cache in chunks."""
    tensor = partial(torch.as_tensor, device=model.device)
    feed = partial(model, use_cache=True)
    held: Cache | None = None
    fed, found = 0, {}

    def read(ending: Ending) -> Answers:
        ids, rows = tensor(ending.ids), tensor(ending.scored)
        logits = feed(ids[None], cache=deepcopy(held), logits_to_keep=rows).logits
        return _answers(logits[0], ids[rows + 1])

    with evaluating(model, str(model.config._attn_implementation)):
        for ending in sorted(endings, key=lambda each: each.start):
            while fed < ending.start:
                chunk = tensor(text[fed : min(fed + CHUNK, ending.start)])
                held = feed(chunk[None], cache=held, logits_to_keep=1).cache
                fed += len(chunk)
            (found[ending],) = decoded(lambda drafts: [*map(read, drafts)], [ending])
    return [found[ending] for ending in endings]


def short_passes(
    model: PreTrainedModel,
    layers: Layers,
    text: Ids,
    endings: Sequence[Ending],
    watch: Watch | None = None,
) -> list[Answers]:
    """The forecast of that, from passes of `SHORT_RUN` tokens. Only the first runs the text."""
    needed = max(ending.start if ending.places is None else OPENING for ending in endings)
    opening, kept = text[: min(OPENING, needed)], dict[int, Keys]()

    def read(drafts: Sequence[Ending]) -> list[Answers]:
        runs = _runs(drafts, 0 if kept else len(opening))
        passes = (_Pass(model, layers, opening, watch, kept, run) for run in runs)
        return [answers for each in passes for answers in each.answers()]

    return decoded(read, endings)


def _runs(endings: Sequence[Ending], used: int) -> Iterator[list[Ending]]:
    run: list[Ending] = []
    for ending in endings:
        if run and used + len(ending.ids) > SHORT_RUN:
            yield run
            run, used = [], 0
        run.append(ending)
        used += len(ending.ids)
    yield run


def _answers(logits: Tensor, wanted: Tensor) -> Answers:
    if not logits.sum(dtype=torch.float32).isfinite():
        raise RunError('The model\'s output holds NaN or infinity. Try `dtype="float32"`.')
    top, losses = logits.max(-1).indices, cross_entropy(logits.float(), wanted, reduction="none")
    return Answers((top == wanted).cpu().numpy(), -losses.cpu().numpy(), top.cpu().numpy())


def attention_and_gap(view: View, ending: Ending, back: int) -> tuple[Tensor, Tensor]:
    """Each head's mean attention on the keys so far `back` from the sources, and their lead."""
    rows = ending.scored[: len(ending.sources)]
    bias = view.bias[:, rows]
    logits = view.logits(rows).masked_fill(bias.isinf(), -torch.inf)
    right = np.s_[:, np.arange(len(rows)), ending.sources - back]
    attention, own = (logits + bias).softmax(-1)[right], logits[right]
    logits[right] = -torch.inf
    return attention.mean(1).cpu(), (own - logits.amax(-1)).mean(1).cpu()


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
        watch: Watch | None,
        kept: dict[int, Keys] | None,
        endings: Sequence[Ending],
    ) -> None:
        self.model, self.endings, self.watch, self.kept = model, endings, watch, kept
        self.layers, self.run = iter(layers.items()), len(opening)
        self.opening = opening[:0] if kept else opening
        self.behind = [ending for ending in endings if not _is_part_of(self.opening, ending)]
        # Endings share a pass only if attention alone mixes tokens. Its last output is then unread.
        is_shared = len(endings) > 1 or kept is not None
        self.unread = [*layers][-1] if is_shared and len(self.behind) == len(endings) else None
        alike = groupby(self.behind, lambda each: (each.start, each.shielded, id(each.places)))
        self.packs = [(*pack,) for _, pack in alike]
        self.heads: dict[Ending, list[list[float]]] = {ending: [] for ending in endings}

    @torch.no_grad()
    def answers(self) -> list[Answers]:
        parts = [self.opening, *(ending.ids for ending in self.behind)]
        positions = np.append(np.arange(len(self.opening)), _positions(self.behind))
        starts = dict(zip(self.behind, np.cumsum([*map(len, parts)]), strict=False))
        rows = self._tensor(np.hstack([starts.get(e, e.start) + e.scored for e in self.endings]))
        tokens = self._tensor(np.concatenate(parts))[None]
        self.past = cache(self._past)  # most layers are alike
        try:
            with intercepted(self.model, self._attend, masked=False), quick_linear(self.model):
                logits = self.model(
                    input_ids=tokens,
                    position_ids=self._tensor(positions)[None],
                    attention_mask=torch.ones_like(tokens),  # else a jump starts another sequence
                    logits_to_keep=rows,
                    use_cache=False,
                ).logits[0]
        finally:
            del self.past  # it refers to this pass, and would outlive it
        sizes = [len(ending.scored) for ending in self.endings]
        found = map(_answers, logits.split(sizes), tokens[0, rows + 1].split(sizes))
        return [replace(a, heads=h) for a, h in zip(found, self.heads.values(), strict=True)]

    def _attend(self, call: Call, _: Attend) -> Tensor:
        layer, turning = next(self.layers, (None, Turning()))
        if layer is None:
            raise unreadable("a layer attends more than once")
        sizes = [len(self.opening), *(sum(len(e.ids) for e in pack) for pack in self.packs)]
        split = (whole[0].split(sizes, 1) for whole in (call.queries, call.keys, call.values))
        (queries, *opening), *parts = zip(*split, strict=True)
        run = Keys(*opening)
        outputs = [run.values.new_zeros(*queries.shape[:2], run.values.shape[-1])]
        if sizes[0] and layer != self.unread:
            outputs = [_causal(call, turning, queries, run)]
        if self.kept is not None and layer not in self.kept:
            self.kept[layer] = Keys(*(part.clone() for part in run))  # else the queries stay too
        run = run if self.kept is None else self.kept[layer]
        for pack, (queries, *own) in zip(self.packs, parts, strict=True):
            unmoved, standing, bias, rivals = self.past(pack, turning)
            if shielded := [head for its_layer, head in pack[0].shielded if its_layer == layer]:
                bias = bias.repeat(len(queries), 1, 1)
                bias[shielded] = bias[shielded].masked_fill(rivals, -torch.inf)
            seen = run.at(slice(unmoved)), standing.among(run, turning), Keys(*own)
            view = View(call, queries, seen, bias)
            self._observe(layer, turning, pack, view)
            outputs.append(view.output())
        return torch.cat([output.transpose(0, 1) for output in outputs])[None]

    def _observe(self, layer: int, turning: Turning, pack: Pack, whole: View) -> None:
        """Among the keys of a view, those of the text have the indices that they have there."""
        if not (self.watch or any(head[0] == layer for each in pack for head in each.followed)):
            return
        sizes = [len(ending.ids) for ending in pack]
        parts = zip(pack, whole.queries.split(sizes, 1), whole.bias.split(sizes, 1), strict=True)
        for ending, queries, bias in parts:
            view = View(whole.call, queries, whole.parts, bias)
            if self.watch and len(ending.sources):
                self.watch(layer, turning, ending, view)
            for its_layer, head, back in ending.followed:
                if its_layer == layer:
                    found = attention_and_gap(view.of(head), ending, back)
                    self.heads[ending].append([layer, head, *map(float, found)])

    def _past(self, pack: Pack, turning: Turning) -> tuple[int, StandIns, Tensor, Tensor]:
        """How many keys stay as they were run; the others; the bias; and which are far filler."""
        start, places, own = pack[0].start, pack[0].places, _positions(pack)
        unmoved = min(self.run, start)
        sources, targets, counts = stand_ins(unmoved, start)
        if places is not None:
            unmoved, run = 0, np.arange(self.run)
            sources, targets = np.append(run, sources), np.append(places[run], targets)
            counts = np.append(np.ones_like(run), counts)
        past = np.append(np.arange(unmoved), targets)
        owners = np.repeat(np.arange(len(pack)), [len(ending.ids) for ending in pack])
        bias = turning.hidden(self._tensor(own), self._tensor(np.append(past, own)))
        bias[:, unmoved : len(past)] += self._tensor(np.log(counts, dtype=np.float32))
        bias[:, self._tensor(np.flatnonzero(past >= start))] = -torch.inf
        bias[:, len(past) :].masked_fill_(self._tensor(owners[:, None] != owners), -torch.inf)
        rivals = np.tile(np.append((past >= FAR) & (past < start - NEAR), own < 0), (len(pack), 1))
        for row, ending in zip(rivals, pack, strict=True):
            row[ending.evidence] = False
        standing = StandIns(self._tensor(sources), self._tensor(targets - sources))
        return unmoved, standing, bias[None], self._tensor(rivals[owners])

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)


def _is_part_of(opening: Ids, ending: Ending) -> bool:
    """Whether it is the text's own prose, which need not be run again."""
    is_plain = not (len(ending.evidence) or ending.shielded)
    return is_plain and np.array_equal(opening[ending.start : ending.length], ending.ids)


def _positions(endings: Sequence[Ending]) -> Ids:
    return np.array([n for ending in endings for n in range(ending.start, ending.length)], np.int64)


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
