"""The short texts that a language model is fitted on, and the sketches that are made of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, StaticCache

from ropeproof.theory.tasks.base import Ids, Mask
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.spelling import Speller
from ropeproof.verify.models.interception import Attend, Call, intercepted
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.repair.sketches import Sketches

SIZE = 384
"""The tokens of a text, and so of every input that a fit runs."""
OPENING, SPREAD, ASKING = 8, 208, 240
"""Where its parts end or begin. The opening stays at the start, and what follows is spread over
the long input. The rest stay side by side at the end, and the needles come again there."""
NEEDLES, SLOT, SHORTEST_NEEDLE, LONGEST_NEEDLE = 6, 24, 5, 10
CUE = 2
"""The tokens of a span that tell which one comes again."""
RANDOM, FOREIGN = 0.6, 0.2
"""The shares of needles that are random tokens, and words of another text. The rest are its own."""
STATED = 0.7
"""The share of texts whose needles are instead statements of one form, and so are rivals."""
FORMS = (
    "The code of{} is{}.",
    "{} has the number{}.",
    "{} ={}",
    "The{} is in room{}.",
    "Name:{}, ID:{}",
    "The price of the{} was{} dollars.",
    "Our word for{} is{}.",
)
SINK = 0.02
"""An early key with this share of a layer's attention is a sink. Long texts have no more."""
INSIDE, LONGEST = 0.3, 0.35
"""The shares of sketches that fit the trained context, and that have the full length."""
SQUEEZED = 0.45, 0.9
"""In trained contexts: up to where the original is shown true distances, and the greatest."""
SAMPLED_AT_ONCE = 64


@dataclass(frozen=True)
class Needled(Sketches):
    is_answer: Mask
    """The late tokens that only an early needle can tell."""
    is_stated: Mask
    """For each text, whether its needles are statements. Their answers are then the values."""


@torch.no_grad()
def sampled(model: PreTrainedModel, first: Ids, count: int, rng: np.random.Generator) -> Tensor:
    """Texts of `SIZE` tokens that the model writes after `first`, at temperature 1."""
    ids, written = torch.tensor(first, device=model.device).repeat(count, 1), list[Tensor]()
    cache = StaticCache(model.config, len(first) + SIZE)  # one that grows takes twice as long

    def without_empty_places(call: Call, attend: Attend) -> Tensor:
        filled = slice(len(first) + len(written))
        keys, values = call.keys[:, :, filled], call.values[:, :, filled]
        mask = None if call.mask is None else call.mask[..., filled]
        return attend(replace(call, keys=keys, values=values, mask=mask))

    with intercepted(model, without_empty_places), quick_linear(model):
        for chance in torch.tensor(rng.random((SIZE, count, 1), np.float32), device=model.device):
            output = model(ids, cache=cache, use_cache=True, logits_to_keep=1)
            below = output.logits[:, -1].float().softmax(-1).cumsum(-1)
            written.append(ids := torch.searchsorted(below, chance * below[:, -1:]))
    return torch.cat(written, 1).cpu()


def with_needles(texts: Ids, which: int, filler: Filler, rng: np.random.Generator) -> Needled:
    """One of the texts, not yet stretched, in which some early spans come again at the end."""
    ids, (is_needle, is_answer) = texts[which].copy(), np.zeros((2, SIZE), bool)
    early, late = (
        rng.choice(np.arange(start, end - SLOT + 1, SLOT), NEEDLES, replace=False)
        for start, end in ((OPENING, SPREAD), (ASKING, SIZE))
    )
    if speller := filler.speller if rng.random() < STATED else None:
        needles = _statements(filler.words, speller, rng)
    else:
        needles = ((_span(ids[at:], texts, filler.words, rng), slice(CUE, None)) for at in early)
    for starts, (needle, answer) in zip(np.stack([early, late], 1), needles, strict=False):
        places = starts[:, None] + np.arange(len(needle))
        ids[places], is_needle[places], is_answer[places[1, answer]] = needle, True, True
    fields = ids, np.arange(SIZE), np.ones(SIZE), is_needle, is_answer, bool(speller)
    return Needled(*(np.array([each]) for each in fields))


def _span(own: Ids, texts: Ids, words: Ids, rng: np.random.Generator) -> Ids:
    size, kind = rng.integers(SHORTEST_NEEDLE, LONGEST_NEEDLE + 1), rng.random()
    if kind < RANDOM:
        return rng.choice(words, size)
    foreign = rng.choice(texts)[rng.integers(OPENING, SIZE - SLOT) :]
    return np.array((foreign if kind < RANDOM + FOREIGN else own)[:size])


def _statements(
    words: Ids, speller: Speller, rng: np.random.Generator
) -> Iterator[tuple[Ids, slice]]:
    """Each gives some random words a value, and says where. Half of the time, all are numbers."""
    (opening, middle, end), digits = rng.choice(FORMS).split("{}"), rng.integers(8)

    def some(count: int) -> str:
        return "".join(f" {speller.text(word).strip()}" for word in rng.choice(words, (count, 1)))

    while True:
        value = f" {rng.integers(10**digits, 10 ** (digits + 1))}" if 2 <= digits <= 5 else some(2)
        cue = f"\n{(opening + some(int(rng.integers(1, 3)))).strip()}{middle}"
        where = slice(len(speller.ids(cue)), len(speller.ids(cue + value)))
        yield speller.ids(f"{cue}{value}{end}\n")[:SLOT], where


def sinks(logits: Tensor) -> Mask:
    """(..., keys), from the (..., heads, queries, keys) logits of queries that are asking."""
    is_drawing = logits.softmax(-1).mean((-3, -2)).cpu().numpy() > SINK
    return np.asarray(is_drawing & (np.arange(SIZE) < SPREAD) | (np.arange(SIZE) < OPENING))


def stretched(short: Sketches, context: int, longest: int, rng: np.random.Generator) -> Sketches:
    """Each to a length of its own. The later a token is, the fewer it stands for."""
    kind, share = rng.random((2, len(short.ids)))
    beyond = np.where(kind > 1 - LONGEST, longest, context + share * (longest - context))
    lengths = np.where(kind < INSIDE, SIZE * (context / SIZE) ** share, beyond)
    shares = np.maximum(SPREAD - np.arange(SIZE, dtype=float), 0)
    return short.stretched(lengths.clip(min=SIZE).astype(np.int64), shares, rng)


def squeezed(long: Sketches, context: int, longest: int, into: tuple[float, float]) -> Sketches:
    """As the original can read them: the far tokens are nearer, and stand for so many fewer."""
    asking, (kept, most) = long.positions[:, ASKING, None], np.multiply(into, context)
    slope = np.where((back := asking - long.positions) > kept, (most - kept) / (longest - kept), 1)
    positions = asking - (kept + (back - kept) * slope).round().astype(np.int64)
    return replace(long, positions=positions, counts=1 + (long.counts - 1) * slope)
