"""Pythia-70m's context: its tests, the heads to blame, half precision, and the best settings."""

from dataclasses import asdict
from functools import partial

import torch

from benchmarks.records import ROOT
from ropeproof.verify.context import LongModel, NeedleTest, filler_for, plot_context, study_context
from ropeproof.verify.context.sheets import SHORT
from ropeproof.verify.context.trials import usual_lengths
from ropeproof.verify.models import load_model
from ropeproof.verify.plotting import save_figure

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
TEXTS = 16
PAST_THE_BREAK = 2560


def tests():
    """It also draws the manual's figure."""
    study = study_context(PYTHIA)
    save_figure(plot_context(study), ROOT / "docs/figures/pythia-context.png")
    for curve in study.curves:
        for test in curve.tests:
            row = {"rope": curve.rope, "test": test.name, "short": test.short_accuracy}
            yield row | {"guess": test.guess, "measured": test.reach, "forecast": test.foreseen}


def shielding():
    [curve] = study_context(PYTHIA, usual_lengths(PAST_THE_BREAK), tests="copy").curves
    yield {"heads": [f"{h.layer}.{h.head}" for h in curve.heads]} | asdict(curve.shielding)


def precision():
    for name in (PYTHIA, SMOLLM):
        row = {"model": name}
        for dtype in ("float32", "bfloat16"):
            model = load_model(name, dtype=getattr(torch, dtype))
            [point] = NeedleTest(filler_for(model.config), TEXTS).measure(LongModel(model), [SHORT])
            row[dtype] = point.accuracy
        yield row


def extension(target):
    study = study_context(PYTHIA, [SHORT], target_length=target)
    for each in study.finalists:
        row = {"target": target, "rope": each.rope, "recommended": each is study.recommended}
        row |= {"hardest": each.accuracy, "gain": each.gain, "loss": each.loss}
        row |= {"at_target": each.skills[-1], "losses": [*map(asdict, each.losses)]}
        row["effective"] = {test.name: test.reach for test in each.tests}
        yield row | {"rope_parameters": each.rope_parameters}


CASES = {
    "tests": tests,
    "shielding": shielding,
    "precision": precision,
    "extension-4096": partial(extension, 4096),
}
