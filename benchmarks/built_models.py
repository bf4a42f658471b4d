"""Hand-built models: how far each is certified, and what stock transformers makes of it."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ropeproof.theory import task_named
from ropeproof.verify.building import build_model
from ropeproof.verify.models import load_task_model

LONGEST, ONE_PLANE_LONGEST, SCANNED = 16_384, 1000, 1200


@contextmanager
def built(task, hops, length, one_plane=False):
    with TemporaryDirectory() as folder:
        out = Path(folder, "built")
        record = build_model(task_named(task, hops), length, out, one_plane=one_plane)
        row = {"task": task, "hops": hops, "asked": length, "certified": record.certified_length}
        yield row, record, load_task_model(out, task)


def stacks():
    """Each is run on its worst inputs, and on one random instance for each number of hops."""
    for task, hops in (("number", 8), ("letter", 7)):
        with built(task, hops, LONGEST) as (row, record, model):
            drawn = model.task.sample(hops, np.random.default_rng(0), LONGEST)
            right = [*model.correct(model.task.worst_inputs(LONGEST)), *model.correct(drawn)]
            design = {"planes": len(record.angles), "gap": record.gap, "beta": record.beta}
            yield row | design | {"tried": len(right), "right": int(sum(right))}


def first_error(model):
    lengths = range(model.task.length, SCANNED + 1)
    return next((n for n in lengths if not model.correct(model.task.worst_inputs(n)).all()), None)


def one_plane():
    for task in ("letter", "number"):
        for hops in (1, 4):
            with built(task, hops, ONE_PLANE_LONGEST, one_plane=True) as (row, record, model):
                design = {"theta": record.angles[0], "predicted": record.predicted_break}
                yield (
                    row
                    | design
                    | {
                        "gap": record.gap,
                        "beta": record.beta,
                        "scanned": SCANNED,
                        "first_error": first_error(model),
                    }
                )


CASES = {"stacks": stacks, "one-plane": one_plane}
