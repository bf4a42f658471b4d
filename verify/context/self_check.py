"""Showing on a short trial that packed passes and turned keys are faithful to a model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.passes import Layers, long_pass, short_passes
from ropeproof.verify.context.sheets import NEAR, Ending
from ropeproof.verify.lengths.stand_ins import View
from ropeproof.verify.models.interception import evaluating, unreadable
from ropeproof.verify.models.limits import vocabulary_size
from ropeproof.verify.models.self_check import has_mixers
from ropeproof.verify.models.turning import Turning

TRIAL, START = 24, 16
SCORED = np.arange(TRIAL - START - 1)
KERNEL_SLACK = 30
"""Two attention kernels differ by more than two runs of one."""


def checked_order(model: PreTrainedModel, layers: Layers) -> str | None:
    """Why endings cannot share a pass, if they cannot. Refuses a model that is not rebuilt."""
    if any(turning.selective for turning in layers.values()):
        raise unreadable("it chooses which keys to see, as sparse attention does")
    size, config = vocabulary_size(model.config), model.config.get_text_config()
    ids = np.random.default_rng(0).integers(size, size=TRIAL)
    shifted = ((ids[START:] + k) % size for k in range(3))
    own, one, another = (Ending(START, each, SCORED, SCORED, SCORED) for each in shifted)

    def behind(*before: Ending) -> NDArray[np.float32]:
        return long_pass(model, layers, ids, [*before, own])[-1].log_probability

    rounding = _rounding(model)
    error = abs(behind() - _own_log_probabilities(model, ids)[START:]).mean()
    if not error <= KERNEL_SLACK * rounding:
        raise unreadable(f"its own log-probabilities are {error:.2g} off the rebuilt ones")
    if has_mixers(model) or abs(behind(one) - behind(another)).max() > rounding:
        return "it also mixes tokens outside attention, as recurrent layers do"
    check_angles(model, layers, TRIAL)
    if getattr(config, "attn_temperature_tuning", False):
        return "it scales its queries by the count of tokens run, and not by their positions"
    return None


def check_angles(model: PreTrainedModel, layers: Layers, length: int) -> None:
    """On one token repeated, the first key must become the last when it is turned that far."""
    errors: list[float] = []

    def watch(_: int, turning: Turning, __: Ending, view: View) -> None:
        if turning.order:
            keys = view.keys.float()
            steps = torch.tensor([length - 1], device=keys.device)
            difference = turning.moved(keys[:, :1], steps) - keys[:, -1:]
            errors.append(float(difference.abs().max() / keys.abs().max().clamp(min=1e-30)))

    ids = np.full(NEAR, np.random.default_rng(0).integers(vocabulary_size(model.config)))
    last = Ending(length - 2, ids[:2], SCORED[:1], SCORED[:1], SCORED[:1])
    short_passes(model, layers, ids, [last], watch)
    # A model may round a phase otherwise than float32 does.
    if not errors[0] <= _rounding(model) + length * torch.finfo(torch.float32).eps:
        raise InputError(
            f"At {length:,} tokens, this model's angles are not those of its configuration: one "
            "was changed after loading.\nLoad it anew, and give the change as a RoPE setting."
        )


def _rounding(model: PreTrainedModel) -> float:
    """Half of the digits must agree. Angles and softmax are float32 even in a wider model."""
    return float(max(torch.finfo(model.dtype).eps, torch.finfo(torch.float32).eps) ** 0.5)


@torch.no_grad()
def _own_log_probabilities(model: PreTrainedModel, ids: Ids) -> NDArray[np.float32]:
    tokens = torch.as_tensor(ids, device=model.device)
    for kernel in ("eager", str(model.config._attn_implementation)):  # eager can overflow float16
        with evaluating(model, kernel):
            logits = model(input_ids=tokens[None], use_cache=False).logits[0, :-1]
        if logits.isfinite().all():
            break
    return -nn.functional.cross_entropy(logits.float(), tokens[1:], reduction="none").cpu().numpy()
