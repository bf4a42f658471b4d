"""The forecast: where accuracy will fall below 90%, from runs at the training length alone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.ranges import last_holding
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import Placement
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.lengths.breaks import LEVEL, first_fall
from ropeproof.verify.lengths.curve import SAMPLES, check_samples
from ropeproof.verify.lengths.phantoms import draw_phantoms, phantom_logits
from ropeproof.verify.lengths.prefixes import reuses_prefixes
from ropeproof.verify.models.far_positions import check_reach
from ropeproof.verify.models.opened import Model
from ropeproof.verify.models.task_model import TaskModel, top_tokens
from ropeproof.verify.support.confidence import differ

HORIZON = 17_000
MOST_PHANTOMS = 2048
RESOLUTION = 0.25
"""The search narrows the fall to this share of the length, within which it is interpolated."""
EXPOSURE_SHARE = 4
"""Heads are compared on one in this many samples: the same ones, so the noise mostly cancels."""


@dataclass(frozen=True)
class Exposure(Result):
    """What the right answer loses in mean probability when this head alone sees the prefix."""

    layer: int
    head: int
    loss: float


@dataclass(frozen=True)
class Forecast(Result):
    task: str
    length: int | None
    """Where accuracy falls below 90%, or None if it is forecast to hold up to the horizon."""
    horizon: int
    heads: tuple[Exposure, ...]
    """The head that gives way first, then the others. Empty unless a prefix causes the fall."""
    accuracy: dict[int, float]
    """The forecast accuracy at each length that was tried."""

    @property
    def first_head(self) -> Exposure | None:
        return self.heads[0] if self.heads else None

    def table(self) -> list[dict[str, Any]]:
        return [{"n": n, "accuracy": accuracy} for n, accuracy in self.accuracy.items()]


@checked
def forecast(
    model: Model,
    samples: int = SAMPLES,
    seed: int = 0,
    horizon: int = HORIZON,
    answer: Placement = "near",
    *,
    task: TaskLike | None = None,
) -> Forecast:
    """Double the length of a phantom prefix until accuracy falls below 90%, then bisect."""
    model = TaskModel.of(model, task)
    task = model.task
    check_samples(samples)
    if horizon < task.length:
        raise InputError(f"The horizon must be at least {task.length} tokens, not {horizon}.")
    if not reuses_prefixes(model, horizon):
        raise InputError(
            "A forecast needs full attention under a RoPE that does not depend on the length. "
            "Measure this model's curve instead."
        )
    layers = HeadReader.of(model).layers
    check_reach(model.model, layers, horizon)

    @torch.no_grad()
    def run(n: int, count: int, exposed: tuple[int, int] | None = None) -> tuple[float, float]:
        """Accuracy, and the answer's mean probability. Every length gets the same endings."""
        rng = np.random.default_rng(seed)
        if answer == "near":
            groups = task.groups(count, rng)
        else:
            groups = multi_hop(task, "An answer anywhere").groups(count, rng, anywhere_in=n)
        phantoms = draw_phantoms(task, n, MOST_PHANTOMS, rng)
        logits = phantom_logits(model, layers, groups, phantoms, exposed)
        answers = model.encode(groups.answers)
        chances = logits.softmax(-1).gather(-1, answers[..., None])
        return float((top_tokens(logits) == answers).double().mean()), float(chances.mean())

    tried: dict[int, float] = {}

    def holds(n: int) -> bool:
        tried[n] = run(n, samples)[0]
        return tried[n] >= LEVEL

    low = last_holding(holds, task.length, horizon, within=RESOLUTION) if holds(task.length) else 0
    accuracy = dict(sorted(tried.items()))
    if not task.shares_prefixes:
        _check_endings(model, accuracy[task.length], samples, seed)
    if low in (0, horizon):
        return Forecast(task.name, first_fall(accuracy), horizon, (), accuracy)
    high = min(n for n in tried if n > low)
    fewer = math.ceil(samples / EXPOSURE_SHARE)
    shielded = run(task.length, fewer)[1]
    heads = [
        Exposure(layer.index, head, shielded - run(high, fewer, (layer.index, head))[1])
        for layer in layers
        for head in range(layer.head_count)
    ]
    heads.sort(key=lambda exposure: -exposure.loss)
    return Forecast(task.name, first_fall(accuracy), horizon, tuple(heads), accuracy)


def _check_endings(model: TaskModel, on_endings: float, samples: int, seed: int) -> None:
    """The end of a long instance need not be like a whole short one. Then nothing can be told."""
    whole = model.correct(model.task.sample(samples, np.random.default_rng([seed, 1]))).mean()
    if differ(whole, on_endings, samples):
        raise InputError(
            f"The forecast takes the last {model.task.length} tokens of a long instance for a "
            f"short one. But the model is right on {on_endings:.0%} and {whole:.0%} of the two."
        )
