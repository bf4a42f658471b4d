"""Standing between a Hugging Face model and its attention function, and leaving no trace."""

import inspect
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, Cache, PreTrainedConfig
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from ropeproof.constructions.head import scaled_logits
from ropeproof.theory import RunError

_locks: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()
_making = threading.Lock()
INTERCEPTED, UNMASKED = "ropeproof", "ropeproof-unmasked"
QUERIES_PER_BLOCK = 256
_EXTRA_LOGITS = {"s_aux": "a learned sink logit", "position_bias": "a position bias"}
Arguments = dict[str, Any]


def turn_with(model: nn.Module) -> "threading.RLock":
    """The lock to hold while running `model`. Models that share a configuration share it too."""
    with _making:
        return _locks.setdefault(id(getattr(model, "config", model)), threading.RLock())


def unreadable(reason: str) -> RunError:
    return RunError(
        f"The heads of this model cannot be read faithfully: {reason}.\n"
        "If they are plain RoPE heads, pass their q and k to Head.from_arrays."
    )


@dataclass(frozen=True, eq=False)
class Call:
    """What one attention module hands to its attention function. Queries and keys are rotated."""

    module: nn.Module
    queries: Tensor
    """(batch, heads, n, width)."""
    keys: Tensor
    """(batch, key heads, n, width), as are the values."""
    values: Tensor
    mask: Tensor | None
    """True where a query sees a key, or None for the plain causal mask."""
    options: Mapping[str, Any]

    @property
    def group(self) -> int:
        """Query head h reads key head h // group."""
        return self.queries.shape[1] // self.keys.shape[1]

    @property
    def scale(self) -> float:
        scale = self.options.get("scaling")
        return float(self.queries.shape[-1] ** -0.5 if scale is None else scale)

    @property
    def softcap(self) -> float | None:
        return self.options.get("softcap")

    def causal(self, window: int | None = None) -> Tensor:
        """(queries, keys) causal mask in which a query sees the latest `window` positions."""
        rows, columns = self.queries.shape[2], self.keys.shape[2]
        causal = self.keys.new_ones(rows, columns, dtype=torch.bool).tril(columns - rows)
        return causal if window is None else causal.triu(columns - rows - window + 1)

    @property
    def full_mask(self) -> Tensor:
        return self.causal() if self.mask is None else self.mask

    def weights(self, head: int) -> Tensor:
        """(batch, queries, keys) attention of one head, in float32 at least."""
        dtype = torch.promote_types(self.keys.dtype, torch.float32)
        queries, keys = self.queries[:, head, None], self.keys[:, head // self.group, None]
        logits = scaled_logits(queries.to(dtype) @ keys.to(dtype).mT, self.scale, self.softcap)
        return _masked(logits, self.full_mask).softmax(-1)[:, 0]


Attend = Callable[[Call], Tensor]
"""Gives the (batch, n, heads, value width) output of a call."""
Handler = Callable[[Call, Attend], Tensor]
"""Takes a call, and the function that would otherwise have answered it."""

_attends: dict[nn.Module, Attend] = {}


def _attend(call: Call) -> Tensor:
    """Fused attention, which needs no n × n matrix. Only the model's eager one has a soft-cap."""
    module, keys, values, options = call.module, call.keys, call.values, call.options
    if call.softcap is None:
        fused: Tensor
        fused, _ = sdpa_attention_forward(module, call.queries, keys, values, call.mask, **options)
        return fused
    eager = sys.modules[type(module).__module__].eager_attention_forward
    blocks = (part.split(QUERIES_PER_BLOCK, -2) for part in (call.queries, call.full_mask))
    zero = keys.new_zeros(1, 1, 1, 1)
    outputs = [
        eager(module, queries, keys, values, _masked(zero, seen), **options)[0]
        for queries, seen in zip(*blocks, strict=True)
    ]
    return torch.cat(outputs, 1)


def _masked(logits: Tensor, seen: Tensor) -> Tensor:
    """Not −∞, which would turn a row of padding into NaN."""
    return torch.where(seen, logits, torch.finfo(logits.dtype).min)


def _dispatch(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    for name, meaning in _EXTRA_LOGITS.items():
        if options.get(name) is not None:
            raise unreadable(f"its softmax includes {meaning}")
    if attention_mask is not None and attention_mask.dtype != torch.bool:
        raise unreadable("it adds a mask of its own to the logits")
    call = Call(module, query, key, value, attention_mask, options)
    return _attends.get(module, _attend)(call), None


AttentionInterface.register(INTERCEPTED, _dispatch)
AttentionMaskInterface.register(INTERCEPTED, sdpa_mask)  # without it, windows are lost silently
AttentionInterface.register(UNMASKED, _dispatch)
AttentionMaskInterface.register(UNMASKED, lambda **_: None)


@contextmanager
def intercepted(model: nn.Module, handler: Handler, masked: bool = True) -> Iterator[None]:
    """Send the model's attention calls to `handler`. Blocks nest: the inner one is asked first.

    Unless `masked`, the model makes no mask, and `handler` must know which keys a query sees.
    """
    with evaluating(model, INTERCEPTED if masked else UNMASKED):
        outer = {module: _attends.get(module) for module in model.modules()}
        try:
            for module, attend in outer.items():
                _attends[module] = partial(_handle, handler, attend or _attend)
            yield
        finally:
            for module, attend in outer.items():
                _attends.pop(module, None)
                if attend is not None:
                    _attends[module] = attend


def _handle(handler: Handler, attend: Attend, call: Call) -> Tensor:
    return handler(call, attend)


@contextmanager
def running(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, so that dropout is off, while other threads wait. The mode is put back."""
    with turn_with(model), ExitStack() as undo:
        for module in model.modules():
            if module.training:
                undo.callback(setattr, module, "training", True)
                module.training = False
        yield


@contextmanager
def evaluating(model: nn.Module, implementation: str) -> Iterator[None]:
    """Evaluation mode under an attention implementation. Afterwards all is as it was.

    Other threads wait. Compiled code is set aside, since it would not see the change.
    """
    modules = list(model.modules())
    configs = {
        id(c): c for m in modules if isinstance(c := vars(m).get("config"), PreTrainedConfig)
    }
    with running(model), torch.compiler.set_stance("force_eager"), ExitStack() as undo:
        for module in modules:
            if any(name.endswith("inv_freq") for name in module._buffers):
                undo.enter_context(_fresh_frequencies(module))
        for config in configs.values():  # the public setter would overwrite sub-configurations
            undo.callback(
                setattr, config, "_attn_implementation_internal", config._attn_implementation
            )
            config._attn_implementation_internal = implementation
        yield


@contextmanager
def _fresh_frequencies(rotary: nn.Module) -> Iterator[None]:
    """Dynamic RoPE remembers its longest input, and LongRoPE overwrites its frequencies.

    Let them work on copies, starting from the state of a model that has just been loaded.
    """
    state = dict(vars(rotary))
    copies = {name: buffer.clone() for name, buffer in rotary.named_buffers(recurse=False)}
    vars(rotary)["_buffers"] = rotary._buffers | copies
    trained_length = state.get("original_max_seq_len", math.inf)
    for name, longest in state.items():
        if name.endswith("max_seq_len_cached") and longest > trained_length:
            prefix = name.removesuffix("max_seq_len_cached")
            setattr(rotary, name, trained_length)
            setattr(rotary, f"{prefix}inv_freq", copies[f"{prefix}original_inv_freq"])
    try:
        yield
    finally:
        vars(rotary).clear()
        vars(rotary).update(state)


class Finished(Exception):
    """Ends a forward pass once all that was wanted from it has been seen."""


def takes_table(module: nn.Module) -> bool:
    return "position_embeddings" in _parameters(type(module).forward)


@cache
def _parameters(forward: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(forward).parameters)[1:]


@contextmanager
def recorded_arguments(modules: Iterable[nn.Module]) -> Iterator[dict[nn.Module, Arguments]]:
    """Yield the arguments, by name, of the call that each module is in."""
    current: dict[nn.Module, Arguments] = {}

    def enter(module: nn.Module, args: tuple[Any, ...], kwargs: Arguments) -> None:
        current[module] = dict(zip(_parameters(type(module).forward), args, strict=False)) | kwargs

    def leave(module: nn.Module, args: Any, output: Any) -> None:
        current.pop(module, None)

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(leave))
        yield current


@contextmanager
def on_output(modules: Iterable[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(hook))
        yield


def first_call(module: nn.Module, arguments: Arguments) -> Call:
    """Run an attention module, without its hooks, as far as its attention function."""
    calls = []

    def stop(call: Call, attend: Attend) -> Tensor:
        calls.append(call)
        raise Finished

    # A layer may leave its keys in a mapping, for later layers to share.
    own = {name: copy(x) if isinstance(x, MutableMapping) else x for name, x in arguments.items()}
    own |= {name: None for name, x in own.items() if isinstance(x, Cache)}  # it would grow
    with intercepted(module, stop), suppress(Finished):
        module.forward(**own)
    if not calls:
        raise unreadable("its attention does not go through transformers' AttentionInterface")
    return calls[0]
