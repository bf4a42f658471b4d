"""A 12-point curve to 3,000 tokens, beside plain forward passes over as many samples."""

from functools import partial

import numpy as np

from benchmarks.harness import Case
from ropeproof.theory.support.ranges import parse_lengths
from ropeproof.verify.lengths import accuracy_curve
from ropeproof.verify.lengths.curve import SAMPLES
from ropeproof.verify.models import load_task_model

LENGTHS = parse_lengths("17..3000").sample(12)
PLAIN_SAMPLES = 8


def curve():
    return partial(accuracy_curve, load_task_model("reference", "letter"), LENGTHS)


def plain_passes():
    model, rng = load_task_model("reference", "letter", max_length=3000), np.random.default_rng(0)
    return lambda: [model.correct(model.task.sample(PLAIN_SAMPLES, rng, n)) for n in LENGTHS]


CASES = {
    "curve": Case(
        f"accuracy at 12 lengths to 3,000, {SAMPLES} samples each",
        curve,
        "plain forward passes",
        plain_passes,
        baseline_scale=SAMPLES / PLAIN_SAMPLES,
    )
}
