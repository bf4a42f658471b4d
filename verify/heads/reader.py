"""Reading the heads of any Hugging Face RoPE model one layer at a time, and overriding them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.constructions.arrays import Array
from ropeproof.theory import InputError, Rope, RunError
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.verify.inputs.tokens import Input, Inputs, as_inputs
from ropeproof.verify.models.angle_tables import Table, read_rope
from ropeproof.verify.models.far_positions import check_table
from ropeproof.verify.models.interception import (
    Attend,
    Call,
    Finished,
    evaluating,
    intercepted,
    recorded_arguments,
)
from ropeproof.verify.models.layers import Layer, check_head, read_layer
from ropeproof.verify.models.limits import checked_ids
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.models.self_check import CheckedLayer
from ropeproof.verify.models.turning import NO_ROPE

T = TypeVar("T")

_OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "dense")
Edit = Array | Callable[[Tensor], Array]


@dataclass(frozen=True, eq=False)
class HeadReader(Result):
    """A model whose attention has been rebuilt once. Every read leaves it as it was."""

    opened: OpenModel
    layers: tuple[CheckedLayer, ...]

    @classmethod
    def of(cls, model: Model, tokenizer: Tokenizer | None = None) -> "HeadReader":
        """Run the self-check: `InputError` without RoPE, `RunError` if the rebuild is wrong."""
        if isinstance(model, HeadReader):
            return replace(model, opened=OpenModel.of(model, tokenizer))
        opened = OpenModel.of(model, tokenizer).unwrapped()
        return cls(opened, opened.layers)

    @property
    def model(self) -> PreTrainedModel:
        return self.opened.model

    def inputs(self, inputs: Inputs) -> ResultList[Input]:
        """Text or ids in any form, as this model's inputs."""
        return as_inputs(inputs, self.opened)

    @property
    def error(self) -> float:
        """The largest error of a rebuilt attention weight in the self-check."""
        return max(layer.error for layer in self.layers)

    def read(self, ids: Inputs, layers: Iterable[int] | None = None) -> dict[int, Layer]:
        """The chosen layers, or all, on inputs of one length. All are kept: see `stream`."""
        rows = [item.ids for item in self.inputs(ids)]
        if len({len(row) for row in rows}) > 1:
            raise InputError("These inputs differ in length. Read them one at a time.")
        return self.stream(rows, partial(replace, call=None), layers)

    @torch.no_grad()
    def stream(
        self, ids: Array, visit: Callable[[Layer], T], layers: Iterable[int] | None = None
    ) -> dict[int, T]:
        """`visit` of each chosen layer, called during one forward pass, which stops at the last.

        Only the results are kept, so memory does not grow with depth.
        """
        batch = checked_ids(ids, self.model.config).to(self.model.device)
        chosen = self.layers if layers is None else map(self.layer, layers)
        wanted = {layer.module: layer for layer in chosen}
        results: dict[int, T] = {}
        latest: tuple[Table, Rope] = (None, NO_ROPE)

        def handle(call: Call, attend: Attend) -> Tensor:
            nonlocal latest
            if checked := wanted.get(call.module):
                turning = checked.turning
                if turning.order and batch.shape[1] > 1:  # angles may depend on length
                    table = current[call.module]["position_embeddings"]
                    if table is not latest[0]:  # most models hand every layer the same table
                        latest = table, read_rope(table)
                        check_table(checked.index, table)
                    turning = replace(turning, rope=latest[1])
                results[checked.index] = visit(read_layer(checked.index, call, turning))
            if len(results) == len(wanted):
                raise Finished
            return attend(call)

        with (
            intercepted(self.model, handle),
            recorded_arguments(wanted) as current,
            suppress(Finished),
        ):
            self.model.base_model(input_ids=batch, use_cache=False)
        return results

    @torch.no_grad()
    def output_weights(self, layer: int, head: int) -> Tensor:
        """(model width, value width): the head's share of the layer's output projection."""
        self.check_head(layer, head)
        checked = self.layer(layer)
        for name, child in checked.module.named_children():
            if name not in _OUTPUT_PROJECTIONS or not hasattr(child, "in_features"):
                continue
            if type(child) is nn.Linear and type(child.weight) is nn.Parameter:
                return child.weight.detach().chunk(checked.head_count, 1)[head]
            # With an adapter or packed weights, only running it shows what it does.
            width = cast(int, child.in_features)
            units = torch.eye(width, dtype=self.model.dtype, device=self.model.device)
            own = units.chunk(checked.head_count)[head]
            with evaluating(self.model, "eager"):
                written: Tensor = child(own) - child(torch.zeros_like(own))
            return written.T
        raise RunError(f"Layer {layer} has no linear output projection under a known name.")

    def check_head(self, layer: int, head: int) -> None:
        check_head(layer, head, self.layer(layer).head_count)

    def layer(self, layer: int) -> CheckedLayer:
        layers = {each.index: each for each in self.layers}
        if layer not in layers:
            raise InputError(
                f"There is no attention layer {layer}. Choose from {min(layers)} to {max(layers)}."
            )
        return layers[layer]

    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "layer": layer.index,
                "heads": layer.head_count,
                "planes": layer.turning.rope.planes,
                "error": layer.error,
            }
            for layer in self.layers
        ]


@contextmanager
def intervene(model: Model, edits: Mapping[tuple[int, int], Edit]) -> Iterator[None]:
    """Within the block, each (layer, head) of `edits` attends as it is told. Its values stay.

    An edit is weights that broadcast to (batch, n, n), one row a query, or a function from the
    head's own weights to such. They are not normalised, so 0 ablates the head.
    """
    if isinstance(model, str | Path):
        raise InputError("Only a loaded model can be run while it is edited. Use load_model.")
    reader = HeadReader.of(model)
    for layer, head in edits:
        reader.check_head(layer, head)
    layers = {layer.module: layer.index for layer in reader.layers}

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
