"""What the heads of trained models match, and the causal tests of those matches."""

from functools import partial

import numpy as np

from benchmarks.bench_heads import PYTHIA, SMOLLM, hub_model, number_model, swap_and_rerun
from ropeproof.verify.heads import HeadReader, survey
from ropeproof.verify.matching import checkpoint_gap, study_checkpoint

TASKS = "number", "letter"
SWAPS = "swap_in_strict", "swap_in_hops", "swap_in", "swap_in_shortcut"
GAPS = [
    *(("reference", task, 1, 0, (17, 1024)) for task in TASKS),
    *((PYTHIA, None, layer, head, (32, 512)) for layer, head in ((2, 1), (2, 6), (3, 6))),
]


def bundled():
    for task in TASKS:
        study = study_checkpoint("reference", task)
        heads = [
            {
                "layer": match.layer,
                "match": match.label if match.construction else "none",
                "agreement": match.agreement,
                "control": match.control,
            }
            for match in study.matches
        ]
        swaps = {name: getattr(study, name) for name in SWAPS}
        swapped = {name: [swap.accuracy, swap.control] for name, swap in swaps.items()}
        yield {"task": task, "accuracy": study.accuracy, **study.counts, **swapped, "heads": heads}


def ablation(name):
    ablated = study_checkpoint(name, ablation=True).ablation
    for group in ablated.groups:
        yield {
            "model": name,
            "pattern": group.name,
            "heads": [f"{layer}.{head}" for layer, head in group.heads],
            "intact": ablated.intact.copied,
            "silenced": group.silenced.copied,
            "controls": [control.copied for control in group.controls],
        }


def gaps():
    for name, task, layer, head, lengths in GAPS:
        curve = checkpoint_gap(name, task, layer=layer, head=head, lengths=lengths)
        yield {
            "model": f"bundled {task}" if task else name,
            "head": f"{layer}.{head}",
            "pattern": curve.pattern,
            **{
                field: [getattr(row, field) for row in curve.rows]
                for field in ("n", "least", "median", "median_raw", "construction")
            },
        }


def scores():
    """The largest difference between a closed-form score and that of real swaps, in float64."""
    subjects = {"the bundled number model": number_model(20), PYTHIA: hub_model(PYTHIA, 3, 12)}
    for name, (model, ids) in subjects.items():
        reader = HeadReader.of(model.double())
        closed = [[(p.positional, p.symbolic) for p in survey(reader, [row])] for row in ids]
        swapped = [swap_and_rerun(model, row).numpy() for row in ids]
        difference = float(np.abs(np.array(closed) - swapped).max())
        yield {"model": name, "inputs": len(ids), "difference": difference}


CASES = {
    "bundled": bundled,
    "ablation-pythia": partial(ablation, PYTHIA),
    "ablation-smollm": partial(ablation, SMOLLM),
    "gaps": gaps,
    "scores": scores,
}
