"""The hand-built heads on a real model's planes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ropeproof.theory import InputError, Planes, Rope
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.rope import Weight
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.ranges import Lengths
from ropeproof.verify.discrepancy.subjects import Subject, Varying, as_ranges

if TYPE_CHECKING:
    from ropeproof.verify.models.configs import ConfigReader
    from ropeproof.verify.models.loading import Configured
    from ropeproof.verify.models.turning import Turning


def choose_planes(
    rope: Rope, planes: Sequence[int] | None, weights: Sequence[Weight] | None
) -> Planes:
    """The chosen `planes` of `rope`. `weights` has one for each of those, or for every plane."""
    if planes is None:
        return Planes.of(rope, weights)
    chosen = rope.only(planes)
    if weights is not None and len(weights) == rope.planes != len(planes):
        weights = [weights[plane] for plane in planes]
    return Planes.of(chosen, weights)


@checked
def discrepancy_of_config(
    model: "Configured | ConfigReader",
    lengths: Lengths,
    make: Callable[[Planes], Discrepancy],
    layer: int | None = None,
    planes: Sequence[int] | None = None,
    weights: Sequence[Weight] | None = None,
    *,
    unrotated: Weight | None = None,
    origin: str | None = None,
) -> Subject:
    """The head that `make` builds on a model's RoPE, with the layer's gain, window and soft-cap.

    `make` is `IndexDiscrepancy`, say. Unrotated dimensions count only if they are given a weight:
    `unrotated`, beside `weights` for every plane. All are shares of the logit after any gain.
    `origin` names the planes in titles. If the head changes with the length, as under dynamic
    RoPE, the result is a function that gives it at each.
    """
    from ropeproof.verify.models.configs import LONGEST, ConfigReader

    if unrotated is not None and (weights is None or planes is not None):
        raise InputError("Give `unrotated` with a weight for every plane, and without `planes`.")
    ranges, reader = as_ranges(lengths), ConfigReader.of(model)
    short, long = (reader.rope(layer, n) for n in (1, max(ranges.last, LONGEST)))
    sight, which = _sight(reader, layer)
    if planes is None and (weights is None or len(weights) != short.planes):
        planes = [plane for plane, angle in enumerate(short.angles) if angle]
    remarks = [origin or name_rope(reader.name, layer), *filter(None, [which])]
    if sight.selective:
        remarks.append("only where the layer's sparse attention keeps every key")

    @cache
    def on(rope: Rope) -> Discrepancy:
        if weights is not None and unrotated is not None:
            head = make(Planes.with_unrotated(rope, [*weights, unrotated]))
        else:
            head = make(choose_planes(rope, planes, weights))
        return replace(head, window=sight.window, softcap=sight.softcap, origin="; ".join(remarks))

    @cache
    def at(n: int) -> Discrepancy:
        head = on(short if short == long else reader.rope(reader.layers(layer)[0], n))
        if sight.chunk and n > sight.chunk:  # a head of its own: gaps rise again in each chunk
            return replace(head, window=(n - 1) % sight.chunk + 1)
        return head

    # Not just within `lengths`: the last safe length, or a later bound, may lie outside them.
    if short == long and not sight.chunk:
        return on(short)
    return Varying(at, short.angles == long.angles, sight.chunk)


def name_rope(model: str | Path, layer: int | None) -> str:
    where = "" if layer is None else f", layer {layer}"
    return f"a hand-built head on the RoPE of {model}{where}, not the model itself"


def _sight(reader: "ConfigReader", layer: int | None) -> "tuple[Turning, str | None]":
    """What the layers see: the furthest, with a remark, if they differ."""
    sights = {index: reader.sight(index) for index in reader.layers(layer)}
    furthest = max(sights, key=lambda index: sights[index].reach)
    remark = f"for layers that see as far as layer {furthest}, which not all do"
    return sights[furthest], remark if len(set(sights.values())) > 1 else None
