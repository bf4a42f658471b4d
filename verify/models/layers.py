"""One layer's heads, as read from an intercepted attention call."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.results import ArrayRows, Result
from ropeproof.verify.models.interception import Call, unreadable
from ropeproof.verify.models.turning import NO_ROPE, Turning


@dataclass(frozen=True, eq=False)
class Layer(Result):
    """All the heads of one layer on a batch of inputs, on the model's device."""

    index: int
    heads: Head
    """Queries and keys are (batch, heads, n, width). Shared keys are repeated for each head."""
    values: Tensor
    """(batch, heads, n, value width)."""
    call: Call | None = field(default=None, repr=False)
    """Only while the layer is being visited."""

    @property
    def turned(self) -> Head:
        """Heads with the same logits. During a visit they are the model's own, rotated already."""
        if (call := self.call) is None:
            return self.heads
        keys = call.keys.repeat_interleave(call.group, 1) if call.group > 1 else call.keys
        return replace(self.heads, queries=call.queries, keys=keys, rope=NO_ROPE)

    @property
    def head_count(self) -> int:
        return self.values.shape[1]

    def head(self, index: int) -> Head:
        """One head, with (batch, n, width) queries and keys."""
        check_head(self.index, index, self.head_count)
        queries, keys = self.heads.queries[:, index], self.heads.keys[:, index]
        return replace(self.heads, queries=queries, keys=keys)

    def table(self) -> ArrayRows:
        """What the last query gives each position."""
        return ArrayRows(["input", "head", "position"], **self.heads.table().columns)


def check_head(layer: int, head: int, count: int) -> None:
    if not 0 <= head < count:
        raise InputError(f"Layer {layer} has no head {head}. Choose from 0 to {count - 1}.")


def read_layer(index: int, call: Call, turning: Turning) -> Layer:
    queries, keys = turning.still(call.queries), turning.still(call.keys)
    if not torch.isfinite(queries.sum() + keys.sum()):
        raise not_finite(index)
    values = call.values
    if call.group > 1:
        keys, values = (shared.repeat_interleave(call.group, 1) for shared in (keys, values))
    heads = Head(queries, keys, turning.rope, call.scale, call.softcap, _window(call))
    return Layer(index, heads, values, call)


def not_finite(layer: int) -> RunError:
    return RunError(
        f"The attention of layer {layer} holds NaN or infinity. "
        "Load the model in float32, and check its weights."
    )


def _window(call: Call) -> int | None:
    """The window that the mask shows, or else a declared one that this input is too short for."""
    length = call.keys.shape[2]
    if call.mask is not None:
        window = int(call.mask[0, 0, -1].sum())
        if not (call.mask == call.causal(window)).all():
            raise unreadable("its mask is neither causal nor a sliding window")
        if window < length:
            return window
    declared = call.options.get("sliding_window")
    return declared if declared is not None and declared >= length else None
