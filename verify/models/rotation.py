"""How a layer applies RoPE: the angles in its table, and which dimensions form each plane."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedConfig

from ropeproof.constructions import Pairing, interleave
from ropeproof.theory import InputError, Rope
from ropeproof.verify.models.interception import unreadable

NO_ROPE = Rope(())
TABLE_ERROR = 1e-5
"""Well above what float32 angles are off by within the 16 positions of a trial (1e-6)."""

Table = Any
"""A model's `position_embeddings`: cos and sin in either order, or one complex tensor."""


def mentions_rope(config: PreTrainedConfig) -> bool:
    """Whether it has RoPE settings. Only a forward pass shows if they are used."""
    names = config.get_text_config().to_dict()
    return any({"rope", "rotary"} & set(name.split("_")) for name in names)


def no_rope(name: object) -> InputError:
    return InputError(
        f"This {name} model does not use RoPE, so its heads have no planes. "
        "Give a model that does, such as Llama, Qwen, Pythia or GPT-J."
    )


def at_position_zero(table: Table) -> Table:
    """The table with position 0's row everywhere, which turns nothing."""
    if isinstance(table, Tensor):
        return table[..., :1, :].expand_as(table)
    return tuple(map(at_position_zero, table))


def read_rope(table: Table) -> Rope:
    """The angles and gain of a table with two positions or more.

    Position 1 gives each angle to the table's precision. Each doubling of the position halves that
    error, and adds none, since a float times a power of two is exact.
    """
    length = (table if isinstance(table, Tensor) else table[0]).shape[-2]
    steps = [2**power for power in range((length - 1).bit_length())]
    start, *rows = _entries(table, [0, *steps])
    angles = np.zeros(len(start))
    for step, row in zip(steps, rows, strict=True):
        angles += np.angle(row * np.exp(-1j * step * angles)) / step
    if not np.isfinite(angles).all():
        raise unreadable("its table of angles holds NaN")
    return stored_rope(tuple(angles.astype(np.float32).tolist()), float(start[0].real))


stored_rope = lru_cache(maxsize=64)(Rope.stored)  # every layer and batch asks for the same few


def _entries(table: Table, positions: list[int]) -> NDArray[np.complex128]:
    """(positions, planes) gain · exp(i · position · θ)."""

    def rows(part: Tensor) -> NDArray[np.complex128]:
        chosen = part[..., positions, :].reshape(-1, len(positions), part.shape[-1])[0]
        return chosen.cpu().to(torch.complex128).numpy()

    if isinstance(table, Tensor):
        return rows(table)
    sin, cos = sorted(map(rows, table), key=lambda part: abs(part[0]).max())  # sin 0 = 0
    entries = cos + 1j * sin
    half = entries.shape[1] // 2
    for first, second in ((np.s_[:half], np.s_[half:]), (np.s_[0::2], np.s_[1::2])):
        if np.array_equal(entries[:, first], entries[:, second]):  # each plane is stored twice
            return entries[:, first]
    return entries


def find_order(still: Tensor, turned: Tensor, rope: Rope) -> tuple[list[int] | None, float]:
    """The order of dimensions in which `rope` best maps `still` onto `turned`, and its error.

    Both are (vectors, n, width), from one input with position 0's table and with the true one.
    The order is None if the layer does not rotate. The error is relative to the largest entry.
    """
    still, turned = still.float(), turned.float()
    size = float(turned.abs().max())
    positions = torch.arange(still.shape[-2], device=still.device)
    errors = {  # `still` holds the gain already
        tuple(order): float(
            (turn(still[..., order], positions, rope, 1) - turned[..., order]).abs().max()
        )
        for order in _orders(rope.planes, still.shape[-1])
    }
    best = min(errors, key=errors.__getitem__)
    if errors[best] and torch.equal(still, turned):  # planes that hold only zeros fit exactly
        return None, 0.0
    return list(best), errors[best] / (size or 1)


def _orders(planes: int, width: int) -> Iterator[list[int]]:
    """The layouts in use: planes first or last, paired either way, turning in either sense."""
    if 2 * planes > width:
        raise unreadable(f"its {planes} planes do not fit in a head of width {width}")
    for start in sorted({0, width - 2 * planes}):
        rotated = np.arange(start, start + 2 * planes)
        rest = np.setdiff1d(np.arange(width), rotated).tolist()
        for pairing in get_args(Pairing):
            pairs = interleave(rotated, planes, pairing).reshape(planes, 2)
            yield [*pairs.ravel().tolist(), *rest]
            yield [*pairs[:, ::-1].ravel().tolist(), *rest]


def unrotate(vectors: Tensor, order: list[int] | None, rope: Rope) -> Tensor:
    """(..., n, width) vectors as they were before RoPE, in the dimensions of a `Head`."""
    vectors = vectors.to(torch.promote_types(vectors.dtype, torch.float32))
    if order is None:
        return vectors
    if order != sorted(order):
        vectors = vectors[..., order]
    positions = torch.arange(vectors.shape[-2], device=vectors.device)
    return turn(vectors, -positions, rope, 1 / rope.gain)


def turn(vectors: Tensor, steps: Tensor, rope: Rope, gain: float) -> Tensor:
    """`rotate` at the given gain, as one complex product: several times faster on large tensors."""
    planes, rest = vectors[..., : 2 * rope.planes], vectors[..., 2 * rope.planes :]
    factors = phasors(steps, rope, gain).to(vectors.dtype.to_complex())
    turned = torch.view_as_real(as_complex(planes) * factors).flatten(-2)
    return torch.cat([turned, rest.expand(*turned.shape[:-1], -1)], -1) if rest.numel() else turned


def phasors(steps: Tensor, rope: Rope, gain: float) -> Tensor:
    """(*steps, planes) gain · exp(i · step · θ)."""
    angles = steps[..., None] * torch.as_tensor(rope.radians, device=steps.device)
    return torch.polar(torch.full_like(angles, gain), angles)


def as_complex(planes: Tensor) -> Tensor:
    """Each plane as one complex number. A contiguous tensor is viewed, not copied."""
    aligned = planes.is_contiguous() and not planes.storage_offset() % 2
    pairs = (planes if aligned else planes.clone(memory_format=torch.contiguous_format)).view(-1, 2)
    return torch.view_as_complex(pairs).view(*planes.shape[:-1], planes.shape[-1] // 2)
