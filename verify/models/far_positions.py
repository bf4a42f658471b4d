"""Checking that what a short trial learned of a model's RoPE holds at the positions in use."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.verify.models.angle_tables import Table
from ropeproof.verify.models.interception import Attend, Call, intercepted, unreadable
from ropeproof.verify.models.limits import TRIAL_LENGTH, table_length, trial_ids
from ropeproof.verify.models.self_check import ROUNDINGS, CheckedLayer
from ropeproof.verify.models.turning import TABLE_ERROR, Turning


def _allowed(dtype: torch.dtype, phases: Tensor) -> Tensor:
    """The relative error of a rotation. Phases are float32, so theirs grows with them."""
    return TABLE_ERROR + ROUNDINGS * (
        torch.finfo(dtype).eps + torch.finfo(torch.float32).eps * phases
    )


def check_table(index: int, table: Table) -> None:
    """Each position must be turned from the last as far as position 1 is from position 0."""
    precision = (table if isinstance(table, Tensor) else table[0]).dtype
    if not isinstance(table, Tensor):  # swapping cos and sin only reverses the sense
        table = torch.complex(*(part.float() for part in table))
    rows = table.reshape(-1, *table.shape[-2:])[0]
    steps = rows[1:] / rows[:-1]
    uneven = (steps - steps[0]).abs() > _allowed(precision, len(rows) * steps[0].angle().abs())
    if uneven.any():
        first = 1 + int(uneven.any(1).int().argmax())
        raise unreadable(f"the angles of layer {index} change at position {first:,}")


def only_turn(queries: Tensor, keys: Tensor, positions: Tensor, turning: Turning) -> bool:
    """Whether those of one token, repeated at `positions` from 0 up, differ by RoPE alone."""
    vectors = torch.cat([queries, keys], 1).float()
    error = (vectors - turning.moved(vectors[..., :1, :], positions)).abs().max()
    return bool(error <= _allowed(queries.dtype, positions[-1]) * vectors.abs().max())


@torch.no_grad()
def check_reach(model: PreTrainedModel, layers: Sequence[CheckedLayer], length: int) -> None:
    """Refuse unless position is only the layers' rotation up to `length`. The run is short."""
    last = min(length, table_length(model.config) or length) - 1
    spread = (last ** torch.linspace(0, 1, TRIAL_LENGTH - 1, dtype=torch.float64)).round()
    positions = torch.tensor([0, *spread.long().unique().tolist()], device=model.device)
    known = {found.module: found for found in layers}

    def handle(call: Call, _: Attend) -> Tensor:
        found = known[call.module]
        if not only_turn(call.queries, call.keys, positions, found.turning):
            raise InputError(
                f"At {last + 1:,} tokens, layer {found.index} does not use position as it does "
                "on short inputs.\nMeasure this model on long inputs instead."
            )
        values = call.values.repeat_interleave(call.group, 1)  # the same at every position
        return values.transpose(1, 2).contiguous()

    ids = trial_ids(model)[:, :1].repeat(1, len(positions))
    with intercepted(model, handle, masked=False):
        model.base_model(input_ids=ids, position_ids=positions[None], use_cache=False)
