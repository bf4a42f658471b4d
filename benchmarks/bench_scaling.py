"""Each job at ten times a usual size, beside the usual size."""

from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Case


def many_planes(length):
    from ropeproof.theory import IndexDiscrepancy, Planes, Rope

    return lambda: IndexDiscrepancy(Planes.of(Rope.geometric(10_000, 128)), 16).worst(length)


def scores(count):
    from ropeproof.verify.heads import survey
    from ropeproof.verify.models import load_task_model

    model = load_task_model("reference", "number")
    ids = model.task.sample(count, np.random.default_rng(0)).ids
    return lambda: survey(model.model, ids)


def build(length):
    from ropeproof.theory import task_named
    from ropeproof.verify.building import build_model

    def work():
        with TemporaryDirectory() as folder:
            build_model(task_named("number"), length, f"{folder}/built")

    work()  # the first call imports torch
    return work


def accuracy(length):
    from ropeproof.verify.lengths import accuracy_curve
    from ropeproof.verify.models import load_task_model

    model = load_task_model("reference", "number")
    return lambda: accuracy_curve(model, [length], samples=32, prefixes=1)


def tenfold(name, job, usual):
    return Case(
        name.format(10 * usual),
        partial(job, 10 * usual),
        "a tenth of the size",
        partial(job, usual),
        2,
    )


CASES = {
    "planes": tenfold("gap of 64 planes, n = {:,}", many_planes, 10**6),
    "scores": tenfold("scores, {:,} inputs", scores, 250),
    "build": tenfold("build and certify, {:,} tokens", build, 1600),
    "accuracy": tenfold("accuracy of the bundled number model at {:,} tokens", accuracy, 1700),
}
