"""Linear layers through oneDNN. Torch's usual MKL runs at half speed on AMD's processors."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx

IS_NEEDED = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


@contextmanager
def quick_linear(model: nn.Module) -> Iterator[None]:
    """For plain float32 layers on a CPU. Hold the model's lock."""
    with ExitStack() as undo:
        if IS_NEEDED and not torch.is_autocast_enabled("cpu"):
            for layer in filter(_is_plain, model.modules()):
                vars(layer)["forward"] = partial(_forward, layer)
                undo.callback(vars(layer).pop, "forward")
        yield


def _is_plain(layer: nn.Module) -> bool:
    if type(layer) is not nn.Linear or "forward" in vars(layer):
        return False
    weight = layer.weight
    return type(weight) is nn.Parameter and weight.is_cpu and weight.dtype == torch.float32


def _forward(layer: nn.Module, inputs: Tensor) -> Tensor:
    outputs: Tensor = _Product.apply(inputs, layer.weight, layer.bias)  # type: ignore[no-untyped-call]
    return outputs


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs if weight.requires_grad else inputs[:0], weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        rows = slopes.flatten(0, -2)
        return (
            _linear(slopes, weight.T) if wanted[0] else None,
            _linear(rows.T, inputs.flatten(0, -2).T) if wanted[1] else None,
            rows.sum(0) if wanted[2] else None,
        )


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
