"""Pythia-70m's context: its breaks, the heads to blame, half precision, and the best settings."""

from dataclasses import asdict
from functools import partial

import torch

from ropeproof.verify.context import LongModel, NeedleTest, filler_for, study_context
from ropeproof.verify.context.trials import SHORT, usual_lengths
from ropeproof.verify.models import load_model

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
TEXTS = 16
PAST_THE_BREAK = 2560


def breaks():
    for curve in study_context(PYTHIA, rope=["yarn=2", "base=3000"]).curves:
        yield {
            "rope": curve.rope,
            "measured": curve.measured_break,
            "forecast": curve.forecast_break,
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
    fields = "rope", "accuracy", "low", "high", "short_accuracy", "perplexity", "short_perplexity"
    for finalist in study_context(PYTHIA, [SHORT], target_length=target).finalists:
        yield {"target": target} | {field: getattr(finalist, field) for field in fields}


CASES = {
    "breaks": breaks,
    "shielding": shielding,
    "precision": precision,
    **{f"extension-{target}": partial(extension, target) for target in (4096, 8192)},
}
