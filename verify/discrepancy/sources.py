"""The ways to name a head's planes, as the command line's options give them."""

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from ropeproof.theory.angles import parse_angle
from ropeproof.theory.discrepancy import Discrepancy
from ropeproof.theory.errors import InputError
from ropeproof.theory.expressions import parse_expression
from ropeproof.theory.planes import Planes, Weight
from ropeproof.theory.ranges import Ranges, parse_ranges
from ropeproof.theory.rope import MAX_PLANES, Rope
from ropeproof.verify.discrepancy.models import (
    choose_planes,
    discrepancy_of_config,
    weights_of_head,
)
from ropeproof.verify.discrepancy.subjects import Subject

_NEEDS = [
    ("base", "rotary_dim"),
    ("rotary_dim", "base"),
    ("layer", "config"),
    ("head", "config"),
    ("head", "layer"),
    ("inputs", "head"),
]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Source:
    theta: str | None = None
    angles: str | None = None
    base: str | None = None
    rotary_dim: int | None = None
    config: str | None = None
    planes: str | None = None
    weights: str | None = None
    layer: int | None = None
    head: int | None = None
    inputs: Path | None = None
    seed: int | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        given = self.settings()
        for name, other in _NEEDS:
            if name in given and other not in given:
                raise InputError(f"{_flag(name)} needs {_flag(other)}. Give both.")
        if len(given.keys() & {"theta", "angles", "base", "config"}) != 1:
            raise InputError("Give just one of --theta, --angles, --base and --config.")
        if {"weights", "head"} <= given.keys():
            raise InputError("--weights and --head both weight the planes. Leave one out.")

    def settings(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def options(self) -> str:
        """The options that name these planes again."""
        pairs = ((_flag(name), str(value)) for name, value in self.settings().items())
        return shlex.join(word for pair in pairs for word in pair)

    def subject(self, make: Callable[[Planes], Discrepancy], lengths: Ranges, task: str) -> Subject:
        """`task` says which model `reference` is."""
        planes = self._chosen()
        weights: list[Weight] | None = None if self.weights is None else [*_items(self.weights)]
        if self.config is None:
            return make(choose_planes(self._rope(), planes, weights))
        from ropeproof.verify.models.records import locate

        model = locate(self.config, task)
        if self.layer is not None and self.head is not None:
            how = self.inputs, self.seed or 0, self.device or "cpu"
            weights = [*weights_of_head(model, self.layer, self.head, *how)]
            planes = planes and sorted(planes)
        return discrepancy_of_config(model, lengths, make, self.layer, planes, weights)

    def _rope(self) -> Rope:
        if self.base is not None and self.rotary_dim is not None:
            return Rope.geometric(parse_expression(self.base, "Base"), self.rotary_dim)
        typed = [str(self.theta)] if self.angles is None else _items(self.angles)
        return Rope(tuple(map(parse_angle, typed)))

    def _chosen(self) -> list[int] | None:
        """In the order typed, which the weights follow."""
        if self.planes is None:
            return None
        spans = (parse_ranges(item, "Planes", 0, MAX_PLANES - 1) for item in _items(self.planes))
        chosen = [plane for span in spans for plane in span.every()]
        if len(set(chosen)) < len(chosen):
            raise InputError("Planes: one of them is listed twice. List each once.")
        return chosen


def _items(text: str) -> list[str]:
    items = text.split(",")
    if len(items) > MAX_PLANES:
        raise InputError(f"A list has at most {MAX_PLANES} entries, one a plane.")
    return items
