"""What a repair achieves.

`python -m benchmarks.repairs proved TASK HEADS SEED ...` trains one-layer models, and certifies
them before and after. `... controls MODEL` leaves each part out of a letter model's repair.
"""

import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np

from benchmarks.bench_certify import one_layer
from ropeproof.verify.certificates import certify
from ropeproof.verify.lengths import accuracy_curve
from ropeproof.verify.models import load_task_model
from ropeproof.verify.repair import repaired_copy
from ropeproof.verify.repair.edits import without_rotation
from ropeproof.verify.repair.fitting import Fit
from ropeproof.verify.repair.planning import STEPS, STEPS_PER_HOP

LONGEST, SAMPLED = 16_384, 3000


def proved(task, heads, *seeds):
    for seed in map(int, seeds):
        model = one_layer(task, int(heads), seed)
        repaired, changes = repaired_copy(model, LONGEST, seed)
        before, after = (certify(each, LONGEST).certified_length for each in (model, repaired))
        print(f"{task}, {heads} heads, seed {seed}: {before} -> {after}", changes[-1].details)


def controls(name):
    model = load_task_model(name, "letter", max_length=LONGEST)
    task = model.task

    def fitted(weights, crowd):
        Fit(weights, task, task.length, crowd).run(
            STEPS + STEPS_PER_HOP * task.hops, np.random.default_rng(0)
        )
        return weights

    variants = {
        "unrepaired": lambda: model.model,
        "no fit": lambda: without_rotation(model.model),
        "rotation kept": lambda: fitted(deepcopy(model.model), LONGEST),
        "no counts": lambda: fitted(without_rotation(model.model), 1),
        "whole repair": lambda: repaired_copy(model, LONGEST)[0].model,
    }
    for label, make in variants.items():
        variant = replace(model, model=make())
        (row,) = accuracy_curve(variant, [SAMPLED], prefixes=32, answer="anywhere").rows
        length = task.hops == 1 and certify(variant, LONGEST, samples=1).certified_length
        print(f"{label}: {row.accuracy:.3f}, cut {row.cut:.3f}, proved to {length or None}")


if __name__ == "__main__":
    {"proved": proved, "controls": controls}[sys.argv[1]](*sys.argv[2:])
