"""The steps that the fast preset takes to reach 99%, beside the runs of the bundled models."""

from benchmarks.trained import fast_folder
from ropeproof.verify.models import locate
from ropeproof.verify.models.folders import read_record
from ropeproof.verify.training import read_run

TASKS, SEEDS = ("number", "letter"), range(8)


def fast():
    for task in TASKS:
        for seed in SEEDS:
            run = read_run(fast_folder(task, seed))
            yield {"task": task, "seed": seed, "steps": run.steps, "reached": run.reached}


def bundled():
    """Read from the record that each model's training left."""
    for task in TASKS:
        run = read_run("reference", task)
        rounded = read_record(locate("reference", task))["float16"]
        yield {
            "task": task,
            "steps": run.steps,
            "untrained": max(run.history[0].accuracy.values()),
            "samples": rounded["samples"],
            "accuracy": list(rounded["accuracy"].values()),
            "low": min(rounded["low"].values()),
        }


CASES = {"fast": fast, "bundled": bundled}
