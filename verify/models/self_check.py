"""Learning how a model applies RoPE, and rebuilding its own attention before trusting that."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.theory import RunError
from ropeproof.theory.support.errors import first_line
from ropeproof.theory.support.results import Result
from ropeproof.verify.models.angle_tables import (
    Table,
    at_position_zero,
    mentions_rope,
    no_rope,
    read_rope,
)
from ropeproof.verify.models.interception import (
    Arguments,
    Attend,
    Call,
    evaluating,
    first_call,
    intercepted,
    on_output,
    recorded_arguments,
    takes_table,
    unreadable,
)
from ropeproof.verify.models.layers import Layer, not_finite, read_layer
from ropeproof.verify.models.limits import trial_ids
from ropeproof.verify.models.turning import TABLE_ERROR, Turning, find_turning

ROUNDINGS = 4
"""How many roundings, each relative to the largest term, a rotation or a dot product may cost."""
LARGEST_ERROR = 0.1
"""Weights further apart than this tell different stories, even if rounding is the cause."""


@dataclass(frozen=True, eq=False)
class CheckedLayer(Result):
    """An attention module whose weights were rebuilt from its queries and keys."""

    index: int
    module: nn.Module
    turning: Turning
    """Its rotation on a short input."""
    head_count: int
    error: float
    """The largest difference between a rebuilt attention weight and the model's own."""


@torch.no_grad()
def checked_layers(model: PreTrainedModel) -> tuple[CheckedLayer, ...]:
    """Every attention layer, once each has rebuilt a separate eager run."""
    candidates = [module for module in model.modules() if takes_table(module)]
    if not (candidates or mentions_rope(model.config)):
        raise no_rope(model.config.model_type)
    generator = torch.Generator().manual_seed(0)
    inputs = {"input_ids": trial_ids(model), "use_cache": False}

    eager: dict[nn.Module, Any] = {}
    layers: dict[nn.Module, CheckedLayer] = {}
    made_keys: list[tuple[Tensor, CheckedLayer]] = []

    def keep(module: nn.Module, args: Any, output: Any) -> None:
        eager[module] = output

    def handle(call: Call, attend: Attend) -> Tensor:
        module, index = call.module, getattr(call.module, "layer_idx", None)
        index = len(layers) if index is None else index
        if module not in eager or "hidden_states" not in current[module]:
            raise unreadable(f"layer {index} is not handed its cos and sin")
        if any(known.index == index for known in layers.values()):
            raise unreadable(f"layer {index} attends more than once")
        lender = next((known for keys, known in made_keys if keys is call.keys), None)
        turning = _find_turning(index, module, current[module], generator, lender is None)
        if lender and turning != lender.turning:
            raise unreadable(f"layer {index} shares keys with a layer that rotates differently")
        error = _compare(read_layer(index, call, turning), eager[module])
        layers[module] = CheckedLayer(index, module, turning, call.queries.shape[1], error)
        made_keys.append((call.keys, layers[module]))
        return attend(call)

    def resume(module: nn.Module, args: Any, output: Any) -> Any:
        """Go on from the eager run's output, so that no layer is blamed for earlier rounding."""
        return eager[module] if module in layers else None

    with evaluating(model, "eager"), on_output(candidates, keep):
        try:
            model.base_model(**inputs)
        except (TypeError, ValueError) as error:  # some need an image, a sound or an encoder
            raise unreadable(f"it does not run on token ids alone ({first_line(error)})") from error
    with (
        intercepted(model, handle),
        recorded_arguments(candidates) as current,
        on_output(candidates, resume),
    ):
        model.base_model(**inputs)
    if not layers:
        raise unreadable("its attention does not go through transformers' AttentionInterface")
    if not any(known.turning.order for known in layers.values()):
        raise no_rope(model.config.model_type)
    return tuple(layers.values())


def _replay(module: nn.Module, arguments: Arguments, own_keys: bool) -> Tensor:
    """(heads + key heads, n, width) queries and keys that the module makes of `arguments`."""
    call = first_call(module, arguments)
    return torch.cat([call.queries[0], call.keys[0]]) if own_keys else call.queries[0]


def _find_turning(
    index: int, module: nn.Module, arguments: Arguments, generator: torch.Generator, own_keys: bool
) -> Turning:
    """Replay the module with and without rotation, on noise, which leaves no dimension idle.

    Keys that come from an earlier layer are rotated already, so then the queries alone tell.
    """
    table: Table = arguments.get("position_embeddings")
    if table is None:
        return Turning()
    if not isinstance(table, Tensor) and [type(part) for part in table] != [Tensor, Tensor]:
        raise unreadable(f"layer {index} takes its angles in an unknown form")
    hidden = arguments["hidden_states"]
    noisy = arguments | {"hidden_states": torch.randn(hidden.shape, generator=generator).to(hidden)}
    turned = _replay(module, noisy, own_keys)
    still = _replay(module, noisy | {"position_embeddings": at_position_zero(table)}, own_keys)
    if not turned.isfinite().all():
        raise not_finite(index)
    turning, error = find_turning(still, turned, read_rope(table))
    if not error <= TABLE_ERROR + ROUNDINGS * torch.finfo(turned.dtype).eps:
        raise unreadable(f"no pairing of dimensions explains how layer {index} uses position")
    return turning


def _compare(layer: Layer, eager_output: Any) -> float:
    """The largest difference from the eager weights. Refuses one that rounding cannot explain."""
    heads = layer.heads
    rebuilt = heads.attention_matrix()
    own = eager_output[1] if isinstance(eager_output, tuple) and len(eager_output) > 1 else None
    if not isinstance(own, Tensor) or own.shape != rebuilt.shape:
        raise unreadable(f"layer {layer.index} returns no attention weights to compare with")
    if not own.isfinite().all():
        raise not_finite(layer.index)
    norms = heads.queries.norm(dim=-1).amax(-1) * heads.keys.norm(dim=-1).amax(-1)
    largest_logit = heads.scale * max(1, heads.rope.gain**2) * norms
    # Eager attention takes its softmax in float32, even in a float64 model.
    rounding = max(torch.finfo(own.dtype).eps, torch.finfo(torch.float32).eps)
    errors = (rebuilt - own).abs().amax((-1, -2))
    if not (errors <= ROUNDINGS * rounding * (1 + largest_logit)).all():
        raise unreadable(
            f"the rebuilt attention of layer {layer.index} is {float(errors.max()):.2g} off its own"
        )
    if errors.max() > LARGEST_ERROR:
        raise RunError(
            f"Rounding in {own.dtype} moves the attention of layer {layer.index} by "
            f"{float(errors.max()):.2g}, so it cannot be rebuilt. "
            "Load the model in a wider dtype, as with dtype=torch.float32."
        )
    return float(errors.max())


def has_mixers(model: PreTrainedModel) -> bool:
    """Whether it is known to mix tokens outside attention. Rounding could hide that in a trial."""
    types = getattr(model.config.get_text_config(), "layer_types", None) or ()
    modules = model.get_decoder().modules()
    return "linear_attention" in types or any(isinstance(each, nn.Conv1d) for each in modules)
