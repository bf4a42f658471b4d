"""Fitting W_Q and W_K on inputs of the training length, behind phantom prefixes."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy, one_hot

from ropeproof.verify.repair.rehearsal import Rehearsal

BATCH = 64
RATE = 0.03
"""Adam's peak step, as a share of the root mean square of each matrix."""
WARM_UP = 10
MARGIN = 3.0
"""The lead in logits that an answer should have, so that near misses teach as well."""
FIT_PHANTOMS = 48


@torch.enable_grad()
def fit(rehearsal: Rehearsal, steps: int, rng: np.random.Generator) -> None:
    """Adam on every layer's W_Q and W_K, and nothing else, for the right answers at all lengths."""
    model, shortest, longest = rehearsal.model.model, rehearsal.model.task.length, rehearsal.longest
    for name, weight in model.named_parameters():
        weight.requires_grad_(name.endswith(("q_proj.weight", "k_proj.weight")))
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(
        [{"params": [w], "lr": RATE * float(w.data.square().mean().sqrt())} for w in weights],
        betas=(0.9, 0.99),
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP, 1 - step / steps)
    )
    for step in range(steps):
        between = round(shortest * (longest / shortest) ** rng.random())
        length = (shortest, longest, between)[step % 3]
        logits, answers = rehearsal.run(length, BATCH, FIT_PHANTOMS, rng)
        cross_entropy(logits - MARGIN * one_hot(answers, logits.shape[-1]), answers).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    model.requires_grad_(True)
