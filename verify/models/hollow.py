"""Running a model's own forward pass without its weights, to see what it does with positions.

Each weight holds one number, and every product with a weight is one fixed row. So a model of any
size is small and quick, and its queries and keys differ only by what position does to them.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import (
    MODEL_MAPPING,
    AttentionInterface,
    AttentionMaskInterface,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.masking_utils import sdpa_mask

from ropeproof.theory import InputError
from ropeproof.verify.models.interception import (
    Arguments,
    Call,
    Finished,
    evaluating,
    recorded_arguments,
    takes_table,
)

HOLLOW = "ropeproof-hollow"

Sees = Callable[[int, int], bool]
"""Whether the query at one position sees the key at another."""

_PRODUCTS = {torch.matmul, torch.bmm, Tensor.matmul, Tensor.__matmul__}
_TAKE_PHASES = {torch.cos, torch.sin, Tensor.cos, Tensor.sin, torch.polar}


@dataclass(frozen=True)
class Trace:
    """One pass over three tokens: the first, the second, and the last of an input.

    The last token's phases are set to 0, so it shows what position does apart from turning.
    """

    calls: dict[int, Call]
    """By layer."""
    sights: dict[int, Sees | None]
    """The rule of the mask that each layer is handed, if it is known."""
    phases: list[tuple[float, ...]]
    """Every row of phases at position 1 whose cosine or sine the model took."""


_running: ContextVar[tuple[Trace, int | None, dict[nn.Module, Arguments]]] = ContextVar("running")


class HollowModel:
    """The text model of a configuration, at its full size."""

    def __init__(self, config: PreTrainedConfig) -> None:
        self.stored_phases = list[tuple[float, ...]]()
        model = _unfilled(
            _model_class(config), config, dtype=torch.float32, experts_implementation="eager"
        )
        with _Weightless(self.stored_phases):
            _fill_buffers(model)
        self.model = model.base_model
        weights = [
            (module, name, weight)
            for module in model.modules()
            for name, weight in module.named_parameters(recurse=False)
        ]
        self._numbers = torch.ones(len(weights), dtype=torch.float32)
        for number, (module, name, weight) in zip(self._numbers, weights, strict=True):
            filled = number.to(weight.dtype).expand(weight.shape)
            setattr(module, name, nn.Parameter(filled, requires_grad=False))
        _run_mixers_once(model)

    @torch.no_grad()
    def trace(self, last: int, stop: int | None = None, other_weights: bool = False) -> Trace:
        """Run an input whose last position is `last`, as far as the layer `stop`.

        The weights are all 1. What changes with `other_weights` is learned, and so is no setting.
        """
        self._numbers[:] = _row(len(self._numbers)) if other_weights else 1
        trace = Trace({}, {}, [*self.stored_phases])
        positions = torch.tensor([[0, 1, last]])
        ones = torch.ones_like(positions)  # without a mask, a jump would start another sequence
        inputs = {"input_ids": ones, "attention_mask": ones, "position_ids": positions}
        with (
            evaluating(self.model, HOLLOW),
            recorded_arguments(filter(takes_table, self.model.modules())) as arguments,
            _Weightless(trace.phases),
            suppress(Finished),
        ):
            context = copy_context()
            context.run(_running.set, (trace, stop, arguments))
            context.run(self.model, **inputs, use_cache=False)
        return trace


def reconfigured(model: PreTrainedModel, config: PreTrainedConfig) -> PreTrainedModel:
    """The model as it would load under `config`. The weights are shared, not copied."""
    twin = _unfilled(type(model), deepcopy(config), dtype=model.dtype)
    _fill_buffers(twin)
    weights = model.state_dict()
    if weights.keys() != twin.state_dict().keys():
        raise InputError(
            "A model with an adapter or packed weights cannot be given another RoPE setting. "
            "Merge the adapter, or load the plain weights."
        )
    twin.load_state_dict(weights, assign=True)
    return twin.to(model.device).eval()


def weight_count(config: PreTrainedConfig) -> int:
    """With the matrix of the predictions, if that is not the embedding's."""
    body, text = _unfilled(_model_class(config), config), config.get_text_config()
    own_head = not getattr(config, "tie_word_embeddings", False)
    return int(body.num_parameters() + own_head * text.vocab_size * text.hidden_size)


def _unfilled(kind: Any, config: PreTrainedConfig, **options: Any) -> PreTrainedModel:
    with torch.device("meta"), _Undrawn():
        return kind._from_config(config, **options)


def _fill_buffers(model: PreTrainedModel) -> None:
    """As when it is loaded, the model fills in its own buffers."""
    for module in model.modules():
        for name, buffer in module.named_buffers(recurse=False):
            unknown = torch.nan if buffer.is_floating_point() else 0
            setattr(module, name, torch.full_like(buffer, unknown, device="cpu"))
    with torch.random.fork_rng(devices=[]), _Undrawn():
        model.initialize_weights()


def _model_class(config: PreTrainedConfig) -> Any:
    """The one that `AutoModel` names. It lacks the text parts of some multimodal models."""
    with suppress(KeyError, ValueError):
        listed = MODEL_MAPPING[type(config)]
        return listed[0] if isinstance(listed, tuple) else listed
    source = import_module(type(config).__module__.replace(".configuration_", ".modeling_"))
    for kind in vars(source).values():
        if getattr(kind, "config_class", None) is type(config) and "forward" in vars(kind):
            return kind
    raise LookupError(f"no model takes a {type(config).__name__}")


def _run_mixers_once(model: nn.Module) -> None:
    """Recurrent layers, known by their convolution, are slow. One's output stands for its like."""
    outputs: dict[object, Any] = {}

    def once(forward: Callable[..., Any], kind: object, *args: Any, **kwargs: Any) -> Any:
        if kind in outputs:
            return outputs[kind]
        calls = _running.get()[0].calls
        before, output = len(calls), forward(*args, **kwargs)
        if len(calls) == before:
            outputs[kind] = output
        return output

    for module in model.modules():
        if any(isinstance(child, nn.Conv1d) for child in module.children()):
            kind = type(module), *(weight.shape for weight in module.parameters())
            module.forward = partial(once, module.forward, kind)


class _Undrawn(TorchFunctionMode):
    """Skips the drawing of random weights, which is slow even on the meta device."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "").endswith(("normal_", "uniform_")):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **kwargs or {})


class _Weightless(TorchFunctionMode):
    """Skips the products with weights, and notes the phases."""

    def __init__(self, phases: list[tuple[float, ...]]) -> None:
        super().__init__()
        self.phases = phases

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is nn.functional.linear:
            return _rows(args[0].shape[:-1], args[1].shape[0])
        if function is nn.functional.embedding:
            return _rows(args[0].shape, args[1].shape[1])
        if function in _PRODUCTS and args[1].ndim > 1 and not any(args[1].stride()):
            return _rows(args[0].shape[:-1], args[1].shape[-1])
        if function is torch.conv1d:
            return torch.ones_like(function(*args, **kwargs or {}))
        if function in _TAKE_PHASES and args[-1].ndim > 1 and args[-1].shape[-2] > 1:
            phases = args[-1].clone()
            self.phases.append(tuple(phases[..., 1, :].reshape(-1, phases.shape[-1])[0].tolist()))
            phases[..., 2:, :] = 0
            args = (*args[:-1], phases)
        return function(*args, **kwargs or {})


def _rows(shape: torch.Size, width: int) -> Tensor:
    return _row(width).repeat(*shape, 1)


@cache
def _row(width: int) -> Tensor:
    """Irregular, so that only the true pairing of dimensions fits, and nowhere near 0."""
    return 1 + torch.rand(width, generator=torch.Generator().manual_seed(0), dtype=torch.float32)


def _mask(mask_function: Callable[..., Tensor], **options: Any) -> Tensor:
    """The usual mask, which carries its rule along to the layers."""
    always = {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    mask: Tensor = sdpa_mask(mask_function=mask_function, **options | always)
    vars(mask)["sees"] = partial(_sees, mask_function)
    return mask


def _sees(mask_function: Callable[..., Tensor], query: int, key: int) -> bool:
    return bool(mask_function(*torch.tensor([0, 0, query, key])))


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    trace, stop, arguments = _running.get()
    given = arguments.get(module, {})
    layer = given.get("layer_idx", getattr(module, "layer_idx", None))  # layers may share a module
    layer = len(trace.calls) if layer is None else layer
    trace.calls.setdefault(layer, Call(module, query, key, value, attention_mask, options))
    handed = getattr(given.get("attention_mask"), "sees", None)
    trace.sights.setdefault(layer, getattr(attention_mask, "sees", handed))
    if layer == stop:
        raise Finished
    batch, heads, length, _ = query.shape
    return query.new_zeros(batch, length, heads, value.shape[-1]), None


AttentionInterface.register(HOLLOW, _attend)
AttentionMaskInterface.register(HOLLOW, _mask)
