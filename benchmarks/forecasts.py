"""Judge the forecast on models that break far apart, beside the best constant for each task.

    python -m benchmarks.forecasts FOLDER [anywhere]

It trains the models into FOLDER, unless they are there, and prints the table of docs/lengths.md.
"""

import math
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ropeproof.theory import parse_lengths
from ropeproof.verify.lengths import accuracy_curve, forecast
from ropeproof.verify.models import load_task_model
from ropeproof.verify.models.interception import intercepted
from ropeproof.verify.training import recipe_for, train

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
CLOSE = 1.25
HORIZON = 17 * 2**7
"""A model that holds this far counts as falling here, in the forecast and the measurement."""


@dataclass(frozen=True)
class Judged:
    name: str
    forecast: int
    measured: int
    names_worst_head: bool | None
    """None if the model has one head or does not fall, or the answer is not near."""


def measured_fall(model, answer):
    """Double until accuracy is below 90%, then measure that doubling at five lengths."""
    measure = partial(accuracy_curve, model, seed=JUDGING_SEED, prefixes=PREFIXES, answer=answer)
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


def judge(name, model, answer):
    foreseen, fall = forecast(model, horizon=HORIZON, answer=answer), measured_fall(model, answer)
    heads, right = [(exposure.layer, exposure.head) for exposure in foreseen.heads], None
    if len(heads) > 1 and fall < HORIZON and answer == "near":
        losses = measured_losses(model, math.ceil(1.1 * fall), heads)  # just past the fall
        right = heads[0] == max(losses, key=losses.get)
    judged = Judged(name, foreseen.length or HORIZON, fall, right)
    print(judged, file=sys.stderr, flush=True)
    return judged


def models(task, folder):
    for shape in SHAPES:
        name = " ".join(f"--{option} {value}" for option, value in shape.items())
        out = folder / "-".join([task, *(f"{option}{value}" for option, value in shape.items())])
        missed = not train(recipe_for(task, **shape), out, TRAINING_SEED).reached
        yield f"`{name}`" + " (below 99%)" * missed, load_task_model(out, task)
    yield "bundled", load_task_model("reference", task)


def ratio(one, other):
    return max(one / other, other / one)


def main(folder, answer="near"):
    for task in ("number", "letter"):
        rows = [judge(name, model, answer) for name, model in models(task, folder)]
        breaks = [row.measured for row in rows]
        constant = max(  # chosen with hindsight: the most hits, and then the least error
            range(min(breaks), max(breaks) + 1),
            key=lambda n: (
                sum(ratio(n, each) <= CLOSE for each in breaks),
                -math.prod(ratio(n, each) for each in breaks),
            ),
        )
        for row in rows:
            ratios = (f"{ratio(guess, row.measured):.2f}" for guess in (row.forecast, constant))
            head = {None: "-", True: "yes", False: "no"}[row.names_worst_head]
            print("", task, row.name, row.measured, row.forecast, *ratios, head, "", sep=" | ")
        print(f"The best constant for {task} is {constant}.", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
