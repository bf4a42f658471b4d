"""Fitting every layer's W_Q and W_K together, so that the model predicts as the original does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import one_hot
from transformers import PreTrainedModel

from ropeproof.theory.tasks.base import Mask
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.lengths.stand_ins import Keys, StandIns, View
from ropeproof.verify.models.interception import Attend, Call, intercepted
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.models.turning import Turning
from ropeproof.verify.repair.language.angles import has_still_half
from ropeproof.verify.repair.language.texts import (
    ASKING,
    SIZE,
    SQUEEZED,
    Needled,
    sinks,
    squeezed,
    stretched,
)
from ropeproof.verify.repair.sketches import Sketches

NEAR = 48
"""Every token has at least so many neighbours at their true distances."""
WEIGHT, FAR_WEIGHT = 20, 5
"""Of a prediction, and of one from a far needle in a model whose heads have a still half. Such a
model copies well enough with that, and more would cost perplexity."""
BLOCKS = 0, 64, 128, 192, 256, SIZE
"""Between two of these, the queries see the earlier tokens alike."""


@dataclass(frozen=True)
class Distillation:
    original: LongModel
    slowed: LongModel
    context: int
    longest: int

    def loss(
        self, weights: Mapping[str, Tensor], short: Needled, rng: np.random.Generator
    ) -> Tensor:
        """On one text. Within the trained context, the original is given the same sketch.

        Beyond it, the answers are to be predicted as from the text itself, where the evidence is
        near. The prose is to be predicted as from a sketch that the original can still read.
        There, a model that has only slowed planes to tell rivals apart is taught the true values.
        """
        answers, found = np.flatnonzero(short.is_answer[0]) - 1, list[Mask]()

        def watch(view: View) -> None:
            found.append(sinks(view.logits(slice(None, None, 4)) + view.bias[:, ::4]))

        with torch.no_grad():
            answered = log_probabilities(self.original, short, answers, {}, watch).exp()
            with_sinks = replace(short, on_path=short.on_path | np.any(found, 0))
            long = stretched(with_sinks, self.context, self.longest, rng)
            if long.positions.max() < self.context:
                shown, rows = long, np.arange(rng.integers(2), SIZE, 2)
                answers, answered = answers[:0], answered[:0]
            else:
                shown = squeezed(long, self.context, self.longest, SQUEEZED)
                rows = np.setdiff1d(np.arange(ASKING, SIZE), np.flatnonzero(short.on_path[0]) - 1)
                is_still = has_still_half(self.original)
                if short.is_stated[0] and not is_still:
                    values = torch.tensor(short.ids[0, answers + 1], device=answered.device)
                    answered = one_hot(values, answered.shape[-1])
                answered *= FAR_WEIGHT if is_still else WEIGHT
            kept = WEIGHT * log_probabilities(self.original, shown, rows, {}).exp()
        got = log_probabilities(self.slowed, long, np.append(answers, rows), weights)
        return -(torch.cat([answered, kept]) * got).sum() / (SIZE - ASKING)


def log_probabilities(
    model: LongModel,
    sketch: Sketches,
    rows: Sequence[int] | np.ndarray,
    weights: Mapping[str, Tensor],
    watch: Callable[[View], None] = lambda _: None,
) -> Tensor:
    """Of the tokens that follow `rows` of one sketch, with `weights` in place of the model's own.

    The tokens are run side by side, and each block of them sees the earlier ones moved away.
    `watch` is shown what each layer sees from the last block.
    """
    inner: PreTrainedModel = model.model
    positions, turnings = torch.tensor(sketch.positions[0]).to(inner.device), model.layers(1)
    counts = torch.tensor(np.log(sketch.counts[0], dtype=np.float32), device=inner.device)
    layers = iter(turnings.values())

    @cache
    def past(start: int, end: int, turning: Turning) -> tuple[StandIns, Tensor]:
        own, far = torch.arange(end, device=inner.device), max(start - NEAR, 0)
        places = positions[far] + own - far
        places[:far] = positions[:far]
        bias = turning.hidden(places[start:], places)
        bias[:, :far] += counts[:far]
        return StandIns(own[:far], (places - own - places[far] + far)[:far]), bias[None]

    def attend(call: Call, _: Attend) -> Tensor:
        turning, run, outputs = next(layers), Keys(call.keys[0], call.values[0]), []
        for start, end in pairwise(BLOCKS):
            moved, bias = past(start, end, turning)
            parts = [run.at(slice(far := len(moved.sources), end))]
            parts[:0] = [moved.among(run, turning)] if far else []
            outputs.append(
                (view := View(call, call.queries[0, :, start:end], parts, bias)).output()
            )
        watch(view)
        return torch.cat(outputs, 1).transpose(0, 1)[None].contiguous()

    ids, kept = (torch.tensor(each, device=inner.device) for each in (sketch.ids, rows))
    options = {"input_ids": ids, "logits_to_keep": kept, "use_cache": False}
    with intercepted(inner, attend, masked=False), quick_linear(inner):
        logits: Tensor = functional_call(
            inner, dict(weights), (), options, tie_weights=False
        ).logits
    return logits[0].float().log_softmax(-1)
