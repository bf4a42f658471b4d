"""A model's RoPE settings from its configuration alone."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

from ropeproof.theory.errors import InputError, RunError
from ropeproof.theory.rope import Rope
from ropeproof.verify.heads.hooks import first_call, takes_table
from ropeproof.verify.heads.rotation import Table
from ropeproof.verify.heads.self_check import is_rotary, no_rope
from ropeproof.verify.models.loading import load_config

LONGEST = 2**62
"""Positions are 64-bit integers."""


def rope_of_config(
    name: str | Path | PreTrainedConfig, layer: int | None = None, length: int | None = None
) -> Rope:
    """The angles and gain that the model's own rotary module computes. No weights are read.

    `layer` is needed if layers rotate differently. Dynamic RoPE and LongRoPE depend on the input's
    `length`; without one, they are those of a short input.
    """
    whole = name if isinstance(name, PreTrainedConfig) else load_config(name)
    config = copy.deepcopy(whole.get_text_config())
    if length is not None and length < 1:
        raise InputError(f"A length is at least 1, not {length}.")
    try:
        with torch.device("meta"):
            model = AutoModel.from_config(config, trust_remote_code=False)
    except Exception as error:  # each family rejects a bad configuration in its own way
        cause = f"{error!r:.200}"
        raise InputError(f"Cannot read the RoPE settings: {cause}. Check config.json.") from error
    rotary = next(filter(is_rotary, model.modules()), None)
    if rotary is None or getattr(config, "alibi", False):
        raise no_rope(config.model_type)
    depth = config.num_hidden_layers
    if layer is not None and not 0 <= layer < depth:
        raise InputError(f"There is no layer {layer}. Choose from 0 to {depth - 1}.")

    ropes: dict[Rope, int] = {}
    for index in range(depth) if layer is None else [layer]:
        rope, table = _evaluate(type(rotary)(config), config, index, length or 1)
        if _rotates(model, index, table):
            ropes.setdefault(rope, index)
    if not ropes and layer is not None:
        raise InputError(f"Layer {layer} of this model does not use RoPE. Choose another layer.")
    if not ropes:
        raise no_rope(config.model_type)
    if len(ropes) > 1:
        first, second, *_ = ropes.values()
        raise InputError(
            f"Layers {first} and {second} of this model have different angles. Choose a layer."
        )
    return next(iter(ropes))


def _evaluate(
    rotary: nn.Module, config: PreTrainedConfig, layer: int, length: int
) -> tuple[Rope, Table]:
    """A layer's RoPE once the module has seen an input of `length`, and its last position's row."""
    if hasattr(rotary, "embed_positions"):  # GPT-J and CodeGen keep their table, not their angles
        width = config.rotary_dim or config.hidden_size
        frequencies = 1.0 / 10000 ** (torch.arange(0, width, 2) / width)
        table = rotary(torch.zeros(()), torch.zeros(1, 1, dtype=torch.long))
        return Rope.stored(frequencies.tolist()), table
    layer_types = [] if hasattr(rotary, "inv_freq") else [config.layer_types[layer]]
    prefix = "".join(f"{layer_type}_" for layer_type in layer_types)
    if not hasattr(rotary, f"{prefix}inv_freq"):
        return Rope(()), None
    if length > LONGEST and "dynamic" in str(getattr(rotary, "rope_type", "")):
        raise InputError("Dynamic RoPE counts positions in 64-bit integers. Stay below 4e18.")
    position = torch.tensor([[min(length, LONGEST) - 1]])
    table = rotary(torch.zeros(()), position, *layer_types)
    gain = float(getattr(rotary, f"{prefix}attention_scaling", 1))
    return Rope.stored(getattr(rotary, f"{prefix}inv_freq").tolist(), gain), table


def _rotates(model: PreTrainedModel, layer: int, table: Table) -> bool:
    """Whether the layer's queries depend on the table. Autograd tells, even without weights."""
    attention = [
        module
        for module in model.modules()
        if getattr(module, "layer_idx", None) == layer and "Attention" in type(module).__name__
    ]
    if table is None or not attention:
        return False
    if not takes_table(attention[0]):
        return True

    def traced(part: Tensor) -> Tensor:
        return part.to("meta").requires_grad_()

    arguments = {
        "hidden_states": torch.empty(1, 1, model.config.hidden_size, device="meta"),
        "position_embeddings": traced(table) if torch.is_tensor(table) else (*map(traced, table),),
        "attention_mask": None,
    }
    try:
        with torch.enable_grad():
            call = first_call(attention[0].float().requires_grad_(False), arguments)
    except (RunError, TypeError):  # it cannot be traced, but it does take the table
        return True
    return call.queries.requires_grad
