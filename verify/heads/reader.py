"""Reading the heads of any Hugging Face RoPE model one layer at a time, and overriding them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.constructions import Array
from ropeproof.theory import InputError, Result, ResultList, Rope, RunError, first_line
from ropeproof.verify.heads.far_positions import check_table
from ropeproof.verify.heads.inputs import (
    Input,
    Inputs,
    Tokenizer,
    as_inputs,
    checked_ids,
    trial_ids,
)
from ropeproof.verify.heads.layers import Layer, check_head, read_layer
from ropeproof.verify.heads.self_check import Layout, checked_layouts
from ropeproof.verify.models import (
    NO_ROPE,
    Attend,
    Call,
    Finished,
    HeldModel,
    Table,
    TaskModel,
    evaluating,
    intercepted,
    load_attention,
    locate,
    on_output,
    read_rope,
    recorded_arguments,
)

T = TypeVar("T")

_OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "dense")
Edit = Array | Callable[[Tensor], Array]


@dataclass(frozen=True, eq=False)
class HeadReader(Result):
    """A loaded model whose attention has been rebuilt once. Every read leaves it as it was."""

    model: PreTrainedModel
    layouts: tuple[Layout, ...]
    tokenizer: Tokenizer | None = None
    """For text. Without one, that which stands where the model was loaded from is used."""

    @classmethod
    def of(cls, model: "Readable", tokenizer: Tokenizer | None = None) -> "HeadReader":
        """Run the self-check: `InputError` without RoPE, `RunError` if the rebuild is wrong."""
        if isinstance(model, HeadReader):
            return model if tokenizer is None else replace(model, tokenizer=tokenizer)
        if isinstance(model, str | Path):
            model = load_attention(locate(model, None))
        inner = unwrapped(model)
        return cls(inner, checked_layouts(inner), tokenizer)

    def inputs(self, inputs: Inputs) -> ResultList[Input]:
        """Text or ids in any form, as this model's inputs."""
        return as_inputs(inputs, self.model.config, self.tokenizer)

    @property
    def head_counts(self) -> dict[int, int]:
        """The number of heads in each layer that has attention."""
        return {layout.index: layout.head_count for layout in self.layouts}

    @property
    def error(self) -> float:
        """The largest error of a rebuilt attention weight in the self-check."""
        return max(layout.error for layout in self.layouts)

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
        chosen = self.layouts if layers is None else map(self.layout, layers)
        wanted = {layout.module: layout for layout in chosen}
        results: dict[int, T] = {}
        latest: tuple[Table, Rope] = (None, NO_ROPE)

        def handle(call: Call, attend: Attend) -> Tensor:
            nonlocal latest
            if layout := wanted.get(call.module):
                rope = layout.rope
                if layout.order is not None and batch.shape[1] > 1:  # angles may depend on length
                    table = current[call.module]["position_embeddings"]
                    if table is not latest[0]:  # most models hand every layer the same table
                        latest = table, read_rope(table)
                        check_table(layout.index, table)
                    rope = latest[1]
                results[layout.index] = visit(read_layer(layout.index, call, layout.order, rope))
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
        layout = self.layout(layer)
        for name, child in layout.module.named_children():
            if name not in _OUTPUT_PROJECTIONS or not hasattr(child, "in_features"):
                continue
            if type(child) is nn.Linear and type(child.weight) is nn.Parameter:
                return child.weight.detach().chunk(layout.head_count, 1)[head]
            # With an adapter or packed weights, only running it shows what it does.
            width = cast(int, child.in_features)
            units = torch.eye(width, dtype=self.model.dtype, device=self.model.device)
            own = units.chunk(layout.head_count)[head]
            with evaluating(self.model, "eager"):
                written: Tensor = child(own) - child(torch.zeros_like(own))
            return written.T
        raise RunError(f"Layer {layer} has no linear output projection under a known name.")

    def check_head(self, layer: int, head: int) -> None:
        check_head(layer, head, self.layout(layer).head_count)

    def layout(self, layer: int) -> Layout:
        known = {layout.index: layout for layout in self.layouts}
        if layer not in known:
            raise InputError(
                f"There is no attention layer {layer}. Choose from {min(known)} to {max(known)}."
            )
        return known[layer]

    def table(self) -> list[dict[str, Any]]:
        return [
            {"layer": x.index, "heads": x.head_count, "planes": x.rope.planes, "error": x.error}
            for x in self.layouts
        ]


Readable: TypeAlias = HeldModel | HeadReader
"""What `HeadReader.of` takes: a folder, a hub name, or a loaded model, wrapped or not."""


@contextmanager
def intervene(
    model: PreTrainedModel | HeadReader, edits: Mapping[tuple[int, int], Edit]
) -> Iterator[None]:
    """Within the block, each (layer, head) of `edits` attends as it is told. Its values stay.

    An edit is weights that broadcast to (batch, n, n), one row a query, or a function from the
    head's own weights to such. They are not normalised, so 0 ablates the head.
    """
    if isinstance(model, str | Path):
        raise InputError("Only a loaded model can be run while it is edited. Use load_model.")
    reader = HeadReader.of(model)
    for layer, head in edits:
        reader.check_head(layer, head)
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


def _inner_model(model: Any) -> PreTrainedModel:
    """`model`, or the one Hugging Face model that it wraps."""
    if not isinstance(model, nn.Module):
        raise InputError(
            f"This needs a loaded model, not a {type(model).__name__}. Open one with load_model."
        )
    found = [module for module in model.modules() if isinstance(module, PreTrainedModel)]
    if not found:
        raise InputError(
            f"This {type(model).__name__} holds no Hugging Face model. "
            "Wrap it with adapt, or pass its q and k to Head.from_arrays."
        )
    return found[0]


@torch.no_grad()
def unwrapped(model: Any) -> PreTrainedModel:
    """The inner model, once it is seen to compute the same alone as it does in its wrapper."""
    model = model.model if isinstance(model, TaskModel | HeadReader) else model
    inner = _inner_model(model)
    if inner is model:
        return inner
    name, ids = type(model).__name__, trial_ids(inner)
    remedy = "Pass the model inside it, if that is what you mean to read."
    states: list[Tensor] = []

    def keep(module: nn.Module, args: Any, output: Any) -> None:
        states.append(output[0])

    with evaluating(model, "eager"), on_output([inner.base_model], keep):
        inner.base_model(input_ids=ids)
        try:
            model(ids)
        except Exception as error:  # a wrapper may want any arguments
            raise InputError(f"This {name} fails on ids: {first_line(error)}\n{remedy}") from error
    alone, wrapped = states[0], states[-1]
    if len(states) != 2 or alone.shape != wrapped.shape or not torch.allclose(alone, wrapped):
        raise InputError(
            f"This {name} changes what its model sees, as prompt tuning does.\n{remedy}"
        )
    return inner
