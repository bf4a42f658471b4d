"""The forecast of a task model's fall beside the measured one, on models that break far apart."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.trained import fast_folder
from ropeproof.theory.support.ranges import parse_lengths
from ropeproof.verify.lengths import accuracy_curve, forecast
from ropeproof.verify.models import load_task_model
from ropeproof.verify.models.interception import intercepted
from ropeproof.verify.training import read_run

SHAPES = [
    {"layers": 1, "hops": 1},
    {"layers": 1, "hops": 1, "width": 16},
    {"layers": 1, "hops": 1, "heads": 4},
    {"layers": 2, "hops": 1},
    {"layers": 3, "hops": 2, "width": 32},
    {"layers": 3, "hops": 2, "width": 128},
    {"layers": 5, "hops": 4},
    {"layers": 5, "hops": 4, "heads": 2},
]
TRAINING_SEED, JUDGING_SEED = 100, 1
SAMPLES, PREFIXES, HEAD_SAMPLES = 2048, 32, 128
HORIZON = 17 * 2**7
"""A model that holds this far counts as falling here, in the forecast and the measurement."""


def measured_fall(model):
    """Double until accuracy is below 90%, then measure that doubling at five lengths."""
    measure = partial(accuracy_curve, model, seed=JUDGING_SEED, prefixes=PREFIXES)
    n = 2 * model.task.length
    while measure([n], SAMPLES // 4).falls_below() is None:
        if n == HORIZON:
            return n
        n *= 2
    lengths = parse_lengths(f"{n // 2}..{n}").sample(5)
    return measure(lengths, SAMPLES).falls_below() or n


def measured_losses(model, length, heads):
    """What each head costs the answer's probability when it alone sees a real prefix."""
    instances = model.task.sample(HEAD_SAMPLES, np.random.default_rng(JUDGING_SEED), length)
    model, extra = model.with_positions(length), length - model.task.length

    def probability(layer, head):
        def shield(call, attend):
            seen = torch.ones(call.queries.shape[1], length, length, dtype=torch.bool).tril()
            seen[:, extra:, :extra] = False
            seen[head, extra:, :extra] = call.module.layer_idx == layer
            return attend(replace(call, mask=seen[None]))

        with intercepted(model.model, shield):
            chances = model.last_logits(instances.ids).softmax(-1)
        return chances[torch.arange(HEAD_SAMPLES), model.encode(instances.answers)].mean()

    shielded = probability(None, 0)
    return {pair: float(shielded - probability(*pair)) for pair in heads}


def judge(model):
    """No head is judged if the model has only one, or does not fall."""
    foreseen, fall = forecast(model, horizon=HORIZON), measured_fall(model)
    heads, right = [(exposure.layer, exposure.head) for exposure in foreseen.heads], None
    if len(heads) > 1 and fall < HORIZON:
        losses = measured_losses(model, math.ceil(1.1 * fall), heads)  # just past the fall
        right = heads[0] == max(losses, key=losses.get)
    return {"measured": fall, "forecast": foreseen.length or HORIZON, "names_worst_head": right}


def models(task):
    for shape in SHAPES:
        name = " ".join(f"--{option} {value}" for option, value in shape.items())
        folder = fast_folder(task, TRAINING_SEED, **shape)
        missed = not read_run(folder).reached
        yield f"`{name}`" + " (below 99%)" * missed, load_task_model(folder, task)
    yield "bundled", load_task_model("reference", task)


def judged(task):
    for name, model in models(task):
        yield {"task": task, "model": name} | judge(model)


CASES = {task: partial(judged, task) for task in ("number", "letter")}
