"""A 12-point curve to 3,000 tokens, beside plain forward passes over as many samples.

`python -m benchmarks.bench_lengths TASK MODEL ...` judges the forecast on each model instead: its
length beside the measured one, and its head beside the one that real long runs single out.
"""

import math
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.harness import Case
from ropeproof.theory.ranges import parse_lengths
from ropeproof.verify.heads.interception import intercepted
from ropeproof.verify.lengths import accuracy_curve, forecast
from ropeproof.verify.lengths.curve import SAMPLES
from ropeproof.verify.models.task_model import load_task_model

LENGTHS = parse_lengths("17..3000").sample(12)
PLAIN_SAMPLES = 8
JUDGING_SEED, JUDGING_SAMPLES, HEAD_SAMPLES = 1, 512, 128


def curve():
    return partial(accuracy_curve, load_task_model("reference", "letter"), LENGTHS)


def plain_passes():
    model, rng = load_task_model("reference", "letter", max_length=3000), np.random.default_rng(0)
    return lambda: [model.correct(model.task.sample(PLAIN_SAMPLES, rng, n)) for n in LENGTHS]


CASES = [
    Case(
        f"accuracy at 12 lengths to 3,000, {SAMPLES} samples each",
        curve,
        "plain forward passes",
        plain_passes,
        baseline_scale=SAMPLES / PLAIN_SAMPLES,
    )
]


def measured_fall(model):
    """Double until accuracy is below 90%, then measure that doubling at five lengths."""
    measure = partial(accuracy_curve, model, samples=JUDGING_SAMPLES, seed=JUDGING_SEED)
    n = 2 * model.task.length
    while measure([n]).falls_below() is None:
        n *= 2
    return measure(parse_lengths(f"{n // 2}..{n}").sample(5)).falls_below() or n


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


def judge(task, name):
    model = load_task_model(name, task)
    foreseen, fall = forecast(model), measured_fall(model)
    heads = [(exposure.layer, exposure.head) for exposure in foreseen.heads]
    losses = measured_losses(model, math.ceil(1.1 * fall), heads)  # just past the fall
    named, worst = heads[0], max(losses, key=losses.get)
    ratio = max(foreseen.length / fall, fall / foreseen.length)
    cells = [f"{pair[0]}.{pair[1]} ({losses[pair]:.3f})" for pair in (named, worst)]
    print(name, foreseen.length, fall, f"{ratio:.2f}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        judge(sys.argv[1], name)
