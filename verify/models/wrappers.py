"""Finding the Hugging Face model inside a wrapper, such as an adapter or a compiled model."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.theory.support.errors import first_line
from ropeproof.verify.models.interception import evaluating, on_output
from ropeproof.verify.models.limits import trial_ids


def inner_model(model: Any) -> PreTrainedModel:
    """`model`, or the one Hugging Face model that it wraps."""
    if not isinstance(model, nn.Module):
        raise InputError(
            f"This needs a folder, a hub name or a loaded model, not a {type(model).__name__}."
        )
    found = next((each for each in model.modules() if isinstance(each, PreTrainedModel)), None)
    if found is None:
        raise InputError(
            f"This {type(model).__name__} holds no Hugging Face model. "
            "Wrap it with adapt, or pass its q and k to Head.from_arrays."
        )
    return found


@torch.no_grad()
def unwrapped(model: Any) -> PreTrainedModel:
    """The inner model, once it is seen to compute the same alone as it does in its wrapper."""
    inner = inner_model(model)
    if inner is model:
        return inner
    name, ids = type(model).__name__, trial_ids(inner)
    remedy = "Pass the model inside it, if that is what you mean to read."
    states: list[Tensor] = []

    def keep(module: nn.Module, args: Any, output: Any) -> None:
        states.append(output[0])

    with evaluating(model, "eager"), on_output([inner.base_model], keep):
        own: Any = getattr(inner(input_ids=ids), "logits", None)
        try:
            output = model(ids)
        except Exception as error:  # a wrapper may want any arguments
            raise InputError(f"This {name} fails on ids: {first_line(error)}\n{remedy}") from error
    alone, wrapped = states[0], states[-1]
    if len(states) != 2 or alone.shape != wrapped.shape or not torch.allclose(alone, wrapped):
        raise InputError(
            f"This {name} changes what its model sees, as prompt tuning does.\n{remedy}"
        )
    logits = getattr(output, "logits", output)
    predicts = own is not None and getattr(logits, "shape", None) == own.shape
    if predicts and not torch.equal(logits.argmax(-1), own.argmax(-1)):
        raise InputError(f"This {name} changes what its model predicts.\n{remedy}")
    return inner
