"""What a repair achieves: proved for one layer, sampled for more, and with each part left out."""

from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.trained import fast_folder, fast_model, one_layer
from ropeproof.verify.certificates import certify
from ropeproof.verify.lengths import accuracy_curve
from ropeproof.verify.models.architectures.gptj import without_rotation
from ropeproof.verify.models.task_model import top_tokens
from ropeproof.verify.repair import repair, repaired_copy
from ropeproof.verify.repair.fitting import Fit
from ropeproof.verify.repair.planning import STEPS, STEPS_PER_HOP

TASKS, HEADS = ("letter", "number"), (1, 2, 4)
PROVED_SEEDS, DEEP_SEEDS = range(5), range(3)
LONGEST, DEEP_LONGEST, SAMPLED = 16_384, 17_000, 3000
CUT_SAMPLES = 500
CONTROLLED = {
    "one layer, 1 head": partial(one_layer, "letter"),
    "one layer, 4 heads": partial(one_layer, "letter", 4),
    "five layers, four hops": partial(fast_model, "letter"),
}


def cut_accuracy(model):
    """The trivial repair: the model is given only the last tokens of a long instance."""
    drawn = model.task.sample(CUT_SAMPLES, np.random.default_rng(0), LONGEST, answer="anywhere")
    answers = top_tokens(model.last_logits(drawn.ids[:, -model.task.length :]))
    return (answers == model.encode(drawn.answers)).double().mean().item()


def proved(task):
    for heads in HEADS:
        for seed in PROVED_SEEDS:
            model = one_layer(task, heads, seed)
            repaired, _ = repaired_copy(model, LONGEST, seed)
            before, after = (certify(each, LONGEST).certified_length for each in (model, repaired))
            lengths = {"before": before, "after": after}
            yield {"task": task, "heads": heads, "seed": seed, "cut": cut_accuracy(model)} | lengths


def sampled(task, name, source):
    """Accuracy by length before and after, and what a fresh search then finds."""
    with TemporaryDirectory() as folder:
        result = repair(source, task, DEEP_LONGEST, Path(folder, "repaired"))
    shown = {result.after[0].n, SAMPLED, DEEP_LONGEST}
    before, after = ([p for p in side if p.n in shown] for side in (result.before, result.after))
    return {
        "task": task,
        "model": name,
        "before": {str(point.n): point.accuracy for point in before},
        "cut": {str(point.n): point.cut for point in before},
        "after": {str(point.n): point.accuracy for point in after},
        "samples": after[-1].samples,
        "prefixes": after[-1].prefixes,
        "failure": result.search.witness and result.search.witness.n,
    }


def sampled_bundled(task):
    yield sampled(task, "bundled", "reference")


def sampled_fast(task):
    return (sampled(task, f"fast {seed}", fast_folder(task, seed)) for seed in DEEP_SEEDS)


def variants(model):
    task = model.task

    def fitted(weights, crowd):
        Fit(weights, task, task.length, crowd).run(
            STEPS + STEPS_PER_HOP * task.hops, np.random.default_rng(0)
        )
        return weights

    yield "unrepaired", model.model
    yield "fitted, with the rotation kept", fitted(deepcopy(model.model), LONGEST)
    yield "rotation removed, and no fit", without_rotation(model.model)
    yield "rotation removed, and fitted without counts", fitted(without_rotation(model.model), 1)
    yield "the whole repair", repaired_copy(model, LONGEST)[0].model


def controls():
    for name, load in CONTROLLED.items():
        model = load().with_positions(LONGEST)
        for label, weights in variants(model):
            variant = model.holding(weights)
            (point,) = accuracy_curve(variant, [SAMPLED], prefixes=32, answer="anywhere").rows
            row = {"model": name, "variant": label, "accuracy": point.accuracy}
            if model.task.hops == 1:
                row["proved"] = certify(variant, LONGEST, samples=1).certified_length
            yield row


CASES = {
    **{f"proved-{task}": partial(proved, task) for task in TASKS},
    **{
        f"sampled-{task}-{kind}": partial(study, task)
        for task in TASKS
        for kind, study in (("bundled", sampled_bundled), ("fast", sampled_fast))
    },
    "controls": controls,
}
