"""The ways to name a head's planes, as the command line's options give them."""

import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from ropeproof.theory import InputError, Planes, Rope
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.exact.angles import parse_angle, parse_angles
from ropeproof.theory.exact.expressions import parse_expression
from ropeproof.theory.exact.floats import without_floats
from ropeproof.theory.rope import MAX_PLANES, Weight
from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.ranges import Ranges, parse_ranges
from ropeproof.verify.discrepancy.models import choose_planes, discrepancy_of_config, name_rope
from ropeproof.verify.discrepancy.subjects import Subject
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
    column: str | None = None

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

    def subject(
        self, make: Callable[[Planes], Discrepancy], lengths: Ranges, task: str | None
    ) -> Subject:
        """`task` says which model `reference` is."""
        planes = self._chosen()
        weights: list[Weight] | None = None if self.weights is None else [*_items(self.weights)]
        if planes and weights and len(weights) > len(planes):  # else their number shows the meaning
            _refuse_decimal_comma(str(self.weights), "Weights")
        if self.config is None:
            return make(choose_planes(self._rope(), planes, weights))
        from ropeproof.verify.models.folders import locate

        model, origin = locate(self.config, task), name_rope(self.config, self.layer)
        unrotated = None
        if self.layer is not None and self.head is not None:
            how = self.inputs, self.column, self.seed or 0, self.device or "cpu"
            measured = _weights_of_head(_folder(model), self.layer, self.head, *how)
            *shares, rest = map(without_floats, measured)  # they define the head, so are exact
            weights, unrotated = [*shares], None if planes else rest
            planes = planes and sorted(planes)
            origin += f"; planes weighted as by its head {self.head}"
        return discrepancy_of_config(
            model, lengths, make, self.layer, planes, weights, unrotated=unrotated, origin=origin
        )

    def _rope(self) -> Rope:
        if self.base is not None and self.rotary_dim is not None:
            return Rope.geometric(parse_expression(self.base, "Base"), self.rotary_dim)
        if self.theta is not None and ".." in self.theta:  # any angle stands for the range
            return Rope(parse_angles(self.theta)[:1])
        if self.angles is None:
            return Rope((parse_angle(str(self.theta)),))
        _refuse_decimal_comma(self.angles, "Angles")
        return Rope(tuple(map(parse_angle, _items(self.angles))))

    def _chosen(self) -> list[int] | None:
        """In the order typed, which the weights follow."""
        if self.planes is None:
            return None
        spans = (parse_ranges(item, "Planes", 0, MAX_PLANES - 1) for item in _items(self.planes))
        chosen = [plane for span in spans for plane in span.every()]
        if len(set(chosen)) < len(chosen):
            raise InputError("Planes: one of them is listed twice. List each once.")
        return chosen


def _folder(model: str) -> str:
    """The weights that go with a `config.json` lie beside it."""
    path = expanded(model)
    return str(path.parent) if path.name == "config.json" and path.is_file() else model


def _refuse_decimal_comma(text: str, what: str) -> None:
    if "." not in text and (found := _DECIMAL_COMMA.search(text)):
        one, two = (found[1].replace(",", between) for between in (".", ", "))
        raise InputError(
            f"{what}: {found[1]} can be read in two ways.\n"
            f'Write {one} for one number, or "{two}" for two.'
        )


def _items(text: str) -> list[str]:
    """Split at the commas outside brackets: `min(1,2)` is one item."""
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


def _weights_of_head(
    model: str | Path,
    layer: int,
    head: int,
    inputs: Path | None,
    column: str | None,
    seed: int,
    device: str,
) -> list[float]:
    """The weight that one of the model's heads gives each plane; last, its unrotated dimensions."""
    from ropeproof.verify.heads.surveys import summed_amplitudes
    from ropeproof.verify.inputs.files import read_inputs
    from ropeproof.verify.matching.token_patterns import default_probes
    from ropeproof.verify.models.loading import load_config

    config = load_config(model)
    listed = (
        default_probes(config, seed)
        if inputs is None
        else read_inputs(inputs, config, column=column)
    )
    address = layer, head
    total = summed_amplitudes(OpenModel.of(model, None, device), listed, [address])[address]
    if not total.any():
        raise InputError(f"Head {head} of layer {layer} has no logits. Choose another head.")
    return [float(share) for share in total / total.sum()]
