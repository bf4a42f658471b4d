"""Matching and gaps, beside the same from the stock model's n × n attention matrices."""

import numpy as np
import torch

from benchmarks.harness import Case
from ropeproof.verify.matching import match_task, task_gaps
from ropeproof.verify.models import load_task_model

LAYER, LENGTH, SAMPLES = 1, 2048, 4


def gaps():
    model = load_task_model("reference", "letter", max_length=LENGTH)
    match = match_task(model, 64)[LAYER]
    return lambda: task_gaps(model, [match], [LENGTH], SAMPLES)


def gaps_from_attention_matrices():
    model = load_task_model("reference", "letter", max_length=LENGTH)
    model.model.set_attn_implementation("eager")

    @torch.no_grad()
    def work():
        instances = model.task.sample(SAMPLES, np.random.default_rng(0), LENGTH)
        for ids, wanted in zip(model.encode(instances.ids), instances.paths[:, 1], strict=True):
            attentions = model.model.base_model(ids[None], output_attentions=True).attentions
            logits = attentions[LAYER][0, 0, -1].log().numpy()
            yield logits[wanted] - np.delete(logits, wanted).max()

    return lambda: list(work())


def matching():
    model = load_task_model("reference", "number")
    return lambda: match_task(model, 1000)


def forward_pass():
    model = load_task_model("reference", "number")
    ids = model.task.sample(1000, np.random.default_rng(0)).ids
    return lambda: model.last_logits(ids)


CASES = {
    "gap": Case(
        "one head's gap at 2,048 tokens",
        gaps,
        "stock attention matrices",
        gaps_from_attention_matrices,
    ),
    "match": Case("match every head, 1,000 inputs", matching, "a bare forward pass", forward_pass),
}
