"""How tight a one-layer certificate is, and how short a failure the search finds."""

from functools import partial

import numpy as np

from benchmarks.repairs import DEEP_LONGEST, DEEP_SEEDS
from benchmarks.trained import fast_folder, fast_model, one_layer
from ropeproof.verify.certificates import certify, search
from ropeproof.verify.certificates.search import Guided, Sampling
from ropeproof.verify.models import load_task_model
from ropeproof.verify.repair import repaired_copy
from ropeproof.verify.repair.repairs import FRESH_EFFORT

TASKS, HEADS = ("number", "letter"), (1, 2, 4)
TRAINING_SEED = 5  # the repairs certify seeds 0 to 4
SAMPLES = 10_000
SEARCH_SEEDS, EFFORT, LONGEST = range(3), 128, 128
REPAIR_EFFORT, REPAIRED_LONGEST = FRESH_EFFORT * search.SAMPLES, 136


class Unedited(Guided):
    """The same starting points, but the closest calls are not edited."""

    def _climb(self, rows, leads):
        return ()


SEARCHES = {"guided": Guided, "unedited": Unedited, "sampling": Sampling}


def tightness():
    """Beside each shortest failure, the errors among random instances of its length."""
    for task in TASKS:
        for heads in HEADS:
            model = one_layer(task, heads, TRAINING_SEED)
            certificate, errors = certify(model), None
            if failure := certificate.witness and certificate.witness.n:
                drawn = model.task.sample(SAMPLES, np.random.default_rng(0), failure)
                errors = int((~model.correct(drawn)).sum())
            found = {"certified": certificate.certified_length, "failure": failure}
            yield {"task": task, "heads": heads, **found, "samples": SAMPLES, "errors": errors}


def searched(kind, model, effort=EFFORT, longest=LONGEST):
    tries = [kind(model, np.random.default_rng(seed), effort) for seed in SEARCH_SEEDS]
    found = [each.shortest_failure(model.task.length, longest) for each in tries]
    tokens = np.mean([each.tokens for each in tries])
    return {"failures": [witness and witness.n for witness in found], "tokens": round(tokens)}


def searches(task):
    for name, source in (("bundled", "reference"), ("fast preset", fast_folder(task))):
        for hops in (4, 1):
            model = load_task_model(source, task, hops=hops)
            found = {label: searched(kind, model) for label, kind in SEARCHES.items()}
            yield {"task": task, "model": name, "hops": hops} | found


def repaired():
    """The edits' control where failures are rare: on repaired models, at repair's last effort."""
    for seed in DEEP_SEEDS:
        model, _ = repaired_copy(fast_model("number", seed), DEEP_LONGEST)
        row = {"seed": seed, "effort": REPAIR_EFFORT, "longest": REPAIRED_LONGEST}
        for label in "guided", "unedited":
            row[label] = searched(SEARCHES[label], model, REPAIR_EFFORT, REPAIRED_LONGEST)
        yield row


CASES = {
    "tightness": tightness,
    **{f"search-{task}": partial(searches, task) for task in TASKS},
    "repaired": repaired,
}
