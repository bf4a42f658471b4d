"""The short texts that a language model is fitted on, and the sketches that are made of them."""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, StaticCache

from ropeproof.theory.tasks.base import Ids, Mask
from ropeproof.verify.models.interception import running
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.repair.sketches import Sketches

SIZE = 384
"""The tokens of a text, and so of every input that a fit runs."""
OPENING, SPREAD, ASKING = 8, 208, 240
"""Where its parts end or begin. The opening stays at the start, and what follows is spread over
the long input. The rest stay side by side at the end, and the needles come again there."""
SLOT, SHORTEST_NEEDLE, LONGEST_NEEDLE = 12, 5, 10
RANDOM, FOREIGN = 0.6, 0.2
"""The shares of needles that are random tokens, and words of another text. The rest are its own."""
SINK = 0.02
"""An early key with this share of a layer's attention is a sink. Long texts have no more."""
INSIDE, LONGEST = 0.3, 0.35
"""The shares of sketches that fit the trained context, and that have the full length."""
SAMPLED_AT_ONCE = 64


@torch.no_grad()
def sampled(model: PreTrainedModel, first: Ids, count: int, rng: np.random.Generator) -> Tensor:
    """Texts of `SIZE` tokens that the model writes after `first`, at temperature 1."""
    ids, written = torch.tensor(first, device=model.device).repeat(count, 1), []
    cache = StaticCache(model.config, len(first) + SIZE)  # one that grows takes twice as long
    with running(model), quick_linear(model):
        for chance in torch.tensor(rng.random((SIZE, count, 1), np.float32), device=model.device):
            output = model(ids, cache=cache, use_cache=True, logits_to_keep=1)
            below = output.logits[:, -1].float().softmax(-1).cumsum(-1)
            written.append(ids := torch.searchsorted(below, chance * below[:, -1:]))
    return torch.cat(written, 1).cpu()


def with_needles(
    texts: Ids, which: int, words: Ids, count: int, rng: np.random.Generator
) -> Sketches:
    """One of the texts, not yet stretched, in which some early spans come again at the end."""
    ids, is_needle = texts[which].copy(), np.zeros(SIZE, bool)
    early, late = (
        rng.choice(np.arange(start, end - SLOT + 1, SLOT), count, replace=False)
        for start, end in ((OPENING, SPREAD), (ASKING, SIZE))
    )
    for source, again in zip(early, late, strict=True):
        span, kind = np.arange(rng.integers(SHORTEST_NEEDLE, LONGEST_NEEDLE + 1)), rng.random()
        if kind < RANDOM:
            ids[source + span] = rng.choice(words, len(span))
        elif kind < RANDOM + FOREIGN:
            ids[source + span] = rng.choice(texts)[rng.integers(OPENING, SIZE - SLOT) + span]
        ids[again + span], is_needle[source + span] = ids[source + span], True
    return Sketches(ids[None], np.arange(SIZE)[None], np.ones((1, SIZE)), is_needle[None])


def sinks(logits: Tensor) -> Mask:
    """(..., keys), from the (..., heads, queries, keys) logits of queries that are asking."""
    is_drawing = logits.softmax(-1).mean((-3, -2)).cpu().numpy() > SINK
    return np.asarray(is_drawing & (np.arange(SIZE) < SPREAD) | (np.arange(SIZE) < OPENING))


def stretched(short: Sketches, context: int, longest: int, rng: np.random.Generator) -> Sketches:
    """Each to a length of its own. The later a token is, the fewer it stands for."""
    kind, share = rng.random((2, len(short.ids)))
    beyond = np.where(kind > 1 - LONGEST, longest, context + share * (longest - context))
    lengths = np.where(kind < INSIDE, SIZE * (context / SIZE) ** share, beyond).astype(np.int64)
    return short.stretched(lengths, np.maximum(SPREAD - np.arange(SIZE, dtype=float), 0), rng)
