"""Pythia-70m's context: its breaks, the heads to blame, half precision, and the best settings."""

from dataclasses import asdict
from functools import partial

import torch

from benchmarks.records import ROOT
from ropeproof.verify.context import LongModel, NeedleTest, filler_for, plot_context, study_context
from ropeproof.verify.context.trials import SHORT, usual_lengths
from ropeproof.verify.models import load_model
from ropeproof.verify.plotting import save_figure

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
TEXTS = 16
PAST_THE_BREAK = 2560


def breaks():
    """It also draws the manual's figure."""
    study = study_context(PYTHIA, rope=["yarn=2", "base=3000"])
    save_figure(plot_context(study), ROOT / "docs/figures/pythia-context.png")
    for curve in study.curves:
        yield {
            "rope": curve.rope,
            "measured": curve.measured_break,
            "measured_band": curve.measured_band,
            "forecast": curve.forecast_break,
            "forecast_band": curve.forecast_band,
            "rule": curve.rule_length,
        }


def shielding():
    [curve] = study_context(PYTHIA, usual_lengths(PAST_THE_BREAK)).curves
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
        row |= {"at_target": asdict(each.skills[-1]), "losses": [*map(asdict, each.losses)]}
        yield row | {"rope_parameters": each.rope_parameters}


CASES = {
    "breaks": breaks,
    "shielding": shielding,
    "precision": precision,
    **{f"extension-{target}": partial(extension, target) for target in (4096, 8192)},
}
