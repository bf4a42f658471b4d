"""Replacing the attention weights of chosen heads during a forward pass."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ropeproof.constructions.arrays import Array
from ropeproof.theory.errors import InputError
from ropeproof.verify.heads.interception import Attend, Call, intercepted
from ropeproof.verify.heads.layers import check_head
from ropeproof.verify.heads.reader import HeadReader

Edit = Array | Callable[[Tensor], Array]


@contextmanager
def intervene(
    model: PreTrainedModel | HeadReader, edits: Mapping[tuple[int, int], Edit]
) -> Iterator[None]:
    """Within the block, each (layer, head) of `edits` attends as it is told. Its values stay.

    An edit is weights that broadcast to (batch, n, n), one row a query, or a function from the
    head's own weights to such. They are not normalised, so 0 ablates the head.
    """
    reader = HeadReader.of(model)
    for layer, head in edits:
        check_head(layer, head, reader.layout(layer).head_count)
    layers = {layout.module: layout.index for layout in reader.layouts}

    def handle(call: Call, attend: Attend) -> Tensor:
        output = attend(call).clone()
        for (layer, head), edit in edits.items():
            if layer == layers[call.module]:
                values = call.values[:, head // call.group]
                weights = edit(call.weights(head)) if callable(edit) else edit
                shape = (*output.shape[:2], values.shape[1])
                output[:, :, head] = _broadcast(weights, shape, values) @ values
        return output

    with intercepted(reader.model, handle):
        yield


def _broadcast(weights: Array, shape: tuple[int, ...], like: Tensor) -> Tensor:
    tensor = torch.as_tensor(weights, dtype=like.dtype, device=like.device)
    try:
        return tensor.expand(shape)
    except RuntimeError as error:
        raise InputError(
            f"Attention weights of shape {tuple(tensor.shape)} do not fit a batch of shape {shape}."
        ) from error
