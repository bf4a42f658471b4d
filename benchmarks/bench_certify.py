"""The one-layer proof and the guided search, each beside random sampling."""

from functools import partial

import numpy as np

from benchmarks.harness import Case
from benchmarks.trained import one_layer
from ropeproof.verify.certificates import certify
from ropeproof.verify.certificates.search import Guided, Sampling
from ropeproof.verify.models import load_task_model

SEEDS = range(3)
PATIENT = 20_000
PROOF_SAMPLES = 10_000


def proof():
    return partial(certify, one_layer("letter"))


def samples():
    model = one_layer("letter")
    length = certify(model).witness.n
    return lambda: model.correct(model.task.sample(PROOF_SAMPLES, np.random.default_rng(0), length))


def first_failures(search, task):
    model = load_task_model("reference", task)
    rngs = partial(map, np.random.default_rng, SEEDS)
    return lambda: [search(model, rng, PATIENT).shortest_failure(17, 17) for rng in rngs()]


CASES = {
    "one-layer": Case(
        "certify a one-layer letter model, on every instance",
        proof,
        f"{PROOF_SAMPLES:,} samples at one length",
        samples,
    ),
    **{
        f"search-{task}": Case(
            f"find a 17-token failure of the {task} model, {len(SEEDS)} seeds",
            partial(first_failures, Guided, task),
            "random sampling",
            partial(first_failures, Sampling, task),
            repeats=1,
        )
        for task in ("number", "letter")
    },
}
