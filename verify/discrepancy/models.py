"""The hand-built heads on a real model's planes."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ropeproof.theory.discrepancy import Discrepancy
from ropeproof.theory.planes import Planes, Weight
from ropeproof.theory.rope import Rope
from ropeproof.verify.discrepancy.subjects import Lengths, Subject, as_ranges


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


def discrepancy_of_config(
    model: str | Path,
    lengths: Lengths,
    make: Callable[[Planes], Discrepancy],
    layer: int | None = None,
    planes: Sequence[int] | None = None,
    weights: Sequence[Weight] | None = None,
) -> Subject:
    """The head that `make` builds on a model's RoPE, scaling and gain included.

    `make` is `IndexDiscrepancy`, say. If the angles change with the length, as those of dynamic
    RoPE and LongRoPE do, the result is a function that gives the head at each length.
    """
    from ropeproof.verify.heads import rope_of_config
    from ropeproof.verify.heads.configs import LONGEST
    from ropeproof.verify.models.loading import load_config

    ranges, config = as_ranges(lengths), load_config(model)

    @cache
    def on(rope: Rope) -> Discrepancy:
        return make(choose_planes(rope, planes, weights))

    @cache
    def at(n: int) -> Discrepancy:
        return on(rope_of_config(config, layer, n))

    # Not just within `lengths`: the last safe length, or a later bound, may lie outside them.
    return at(1) if at(1) is at(max(ranges.last, LONGEST)) else at


def weights_of_head(
    model: str | Path, layer: int, head: int, inputs: Path | None, seed: int, device: str
) -> list[float]:
    """The weight that one of the model's heads gives each plane, on `inputs` or on probes."""
    from ropeproof.verify.heads import Input, plane_weights, read_inputs
    from ropeproof.verify.matching.probes import default_probes
    from ropeproof.verify.models.loading import load_config, load_model

    config = load_config(model)
    if inputs is None:
        listed = [Input(tuple(ids)) for ids in default_probes(config, seed).tolist()]
    else:
        listed = read_inputs(inputs, config)
    return [float(w) for w in plane_weights(load_model(model, device), listed, layer, head)]
