"""Linear layers through oneDNN. Torch's usual MKL runs at half speed on AMD's processors."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

IS_NEEDED = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


@contextmanager
def quick_linear(model: nn.Module) -> Iterator[None]:
    """For plain float32 layers on a CPU. It gives no gradients. Hold the model's lock."""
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
    product = torch.ops.mkldnn._linear_pointwise
    outputs: Tensor = product(inputs, layer.weight, layer.bias, "none", [], "")
    return outputs
