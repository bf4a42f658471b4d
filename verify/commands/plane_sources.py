"""The ways to name a head's planes, as the options of `discrepancy` give them."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ropeproof.theory import InputError, Planes, Rope
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.exact.angles import Angle, parse_angle, parse_angles
from ropeproof.theory.exact.floats import Rounding, rounding_of, without_floats
from ropeproof.theory.rope import MAX_PLANES, Weight
from ropeproof.theory.support.ranges import Ranges, parse_ranges
from ropeproof.verify.discrepancy.models import choose_planes, discrepancy_of_config, name_rope
from ropeproof.verify.discrepancy.subjects import Subject

if TYPE_CHECKING:
    from ropeproof.verify.models.opened import OpenModel

_NEEDS = [
    ("base", "rotary_dim"),
    ("rotary_dim", "base"),
    ("layer", "config"),
    ("head", "config"),
    ("head", "layer"),
    ("inputs", "head"),
    ("column", "inputs"),
]
_DECIMAL_COMMA = re.compile(r"(?:^|,)\s*(-?0,[0-9]+|-?[0-9]+,0[0-9]+)")


@dataclass(frozen=True)
class Source:
    theta: Angle | tuple[Angle, Angle] | None = None
    angles: str | Sequence[Angle] | None = None
    base: Angle | None = None
    rotary_dim: int | None = None
    config: Any = None
    planes: str | Sequence[int] | None = None
    weights: str | Sequence[Weight] | None = None
    layer: int | None = None
    head: int | None = None
    inputs: Any = None
    seed: int | None = None
    device: str | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        given = self.settings()
        for name, other in _NEEDS:
            if name in given and other not in given:
                raise InputError(f"`{name}=` needs `{other}=`. Give both.")
        if len(given.keys() & {"theta", "angles", "base", "config"}) != 1:
            raise InputError("Give just one of `theta=`, `angles=`, `base=` and `config=`.")
        if {"weights", "head"} <= given.keys():
            raise InputError("`weights=` and `head=` both weight the planes. Leave one out.")

    def settings(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def options(self) -> str | None:
        """The options that name these planes again, if all of them could have been typed."""
        given = self.settings()
        if not all(isinstance(value, str | int | Path) for value in given.values()):
            return None
        pairs = ((f"--{name.replace('_', '-')}", str(value)) for name, value in given.items())
        return shlex.join(word for pair in pairs for word in pair)

    def subject(
        self, make: Callable[[Planes], Discrepancy], lengths: Ranges, task: str | None
    ) -> Subject:
        """`task` says which model `reference` is."""
        planes = self._chosen()
        weights: list[Weight] | None = None if self.weights is None else _items(self.weights)
        if planes and weights and len(weights) > len(planes):  # else their number shows the meaning
            _refuse_decimal_comma(self.weights, "Weights")
        if self.config is None:
            return make(choose_planes(self._rope(), planes, weights))
        from ropeproof.verify.models.opened import OpenModel

        model = OpenModel.of(self.config, device=self.device or "cpu", task=task)
        origin = name_rope(model.name if model.is_named else "the model given", self.layer)
        unrotated = None
        if self.layer is not None and self.head is not None:
            measured = self._weights_of_head(model, self.layer, self.head)
            *shares, rest = map(without_floats, measured)  # they define the head, so are exact
            weights, unrotated = [*shares], None if planes else rest
            planes = planes and sorted(planes)
            origin += f"; planes weighted as by its head {self.head}"
        return discrepancy_of_config(
            model.config,
            lengths,
            make,
            self.layer,
            planes,
            weights,
            unrotated=unrotated,
            origin=origin,
        )

    def _rope(self) -> Rope:
        if self.base is not None and self.rotary_dim is not None:
            return Rope.geometric(self.base, self.rotary_dim)
        if angles := range_of(self.theta):  # any angle stands for the range
            return Rope(parse_angles(angles)[:1])
        _refuse_decimal_comma(self.angles, "Angles")
        given = [self.theta] if self.angles is None else _items(self.angles)
        return Rope(tuple(map(parse_angle, given)), rounding=Rounding(angles=rounding_of(given)))

    def _chosen(self) -> list[int] | None:
        """In the order typed, which the weights follow."""
        if self.planes is None:
            return None
        spans = (
            parse_ranges(str(item), "Planes", 0, MAX_PLANES - 1) for item in _items(self.planes)
        )
        chosen = [plane for span in spans for plane in span.every()]
        if len(set(chosen)) < len(chosen):
            raise InputError("Planes: one of them is listed twice. List each once.")
        return chosen

    def _weights_of_head(self, model: "OpenModel", layer: int, head: int) -> list[float]:
        """The weight that one of the model's heads gives each plane; last, its unrotated part."""
        from ropeproof.verify.heads.surveys import summed_amplitudes
        from ropeproof.verify.inputs.files import given_inputs
        from ropeproof.verify.matching.token_patterns import default_probes

        if (path := Path(model.source)).name == "config.json":  # the weights lie beside it
            model = model.of(path.parent, device=self.device or "cpu")
        listed = given_inputs(self.inputs, model, self.column)
        inputs = listed or default_probes(model.config, self.seed or 0)
        total = summed_amplitudes(model, inputs, [(layer, head)])[layer, head]
        if not total.any():
            raise InputError(f"Head {head} of layer {layer} has no logits. Choose another head.")
        return [float(share) for share in total / total.sum()]


def range_of(theta: Any) -> str | tuple[Angle, Angle] | None:
    """`theta` if it is a range: two ends, or text such as `0.1..1`."""
    if isinstance(theta, str):
        return theta if ".." in theta else None
    return (*theta,) if isinstance(theta, tuple | list) else None


def _refuse_decimal_comma(text: object, what: str) -> None:
    if isinstance(text, str) and "." not in text and (found := _DECIMAL_COMMA.search(text)):
        one, two = (found[1].replace(",", between) for between in (".", ", "))
        raise InputError(
            f"{what}: {found[1]} can be read in two ways.\n"
            f'Write {one} for one number, or "{two}" for two.'
        )


def _items(text: Any) -> list[Any]:
    """Split at the commas outside brackets: `min(1,2)` is one item."""
    if not isinstance(text, str):
        return [*text] if np.iterable(text) else [text]
    items, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += character
    if len(items) > MAX_PLANES:
        raise InputError(f"A list has at most {MAX_PLANES} entries, one a plane.")
    return items
