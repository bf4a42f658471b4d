"""Choosing the planes and β of a whole model from the theory's gaps, and where it will break."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from ropeproof.constructions.catalogue import Construction, construction_named
from ropeproof.constructions.token_head import TokenHead
from ropeproof.theory import InputError, Planes, Rope, Task, to_float
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.exact.angles import Angle, parse_angle
from ropeproof.theory.support.ranges import last_holding
from ropeproof.theory.tasks.base import Ids

BASE = 10_000
"""GPT-J's RoPE base, which its configuration cannot change."""
MAX_BUILT_LENGTH = 2**16
MAX_BUILT_HOPS = 9
"""Answers double in each layer. The faintest must stay clear of the rounding of the rest."""
MAX_BUILT_PLANES = 16
"""They fill the 32 dimensions that the number task needs anyway."""
PAPER_ROTARY_DIM = 128
ONE_PLANE_POSITIONS = 2**14
"""A one-plane model takes inputs at least this long, so that it can be seen to break."""

FLOAT32_UNIT = 2.0**-24
FLOAT32_NOISE = 1e-4
"""About what LayerNorm, sin, cos and the dot product can take from a gap between unit vectors."""


@dataclass(frozen=True)
class Design:
    """One head, repeated in a layer for each of the task's hops."""

    task: Task
    length: int
    """The length that β is chosen for."""
    positions: int
    """The longest input that the model accepts."""
    rotary_dim: int
    planes: tuple[int, ...]
    """The planes that the head uses. With none, it uses two unrotated dimensions."""

    @property
    def construction(self) -> Construction:
        return construction_named(self.task.construction)

    @property
    def rope(self) -> Rope:
        if not self.planes:
            return Rope((sympy.S.Zero,))
        return Rope.geometric(BASE, self.rotary_dim).only(self.planes)

    @property
    def rows(self) -> list[int]:
        """Where the head's dimensions stand among the model's."""
        planes = self.planes or [self.rotary_dim // 2]
        return [2 * plane + axis for plane in planes for axis in (0, 1)]

    @cached_property
    def discrepancy(self) -> Discrepancy:
        return self.construction.gaps(Planes.of(self.rope), self.task.integers, self.task.letters)

    @cached_property
    def gap(self) -> float:
        """The theory's `worst` at `length`."""
        return to_float(self.discrepancy.worst(self.length))

    @property
    def noise(self) -> float:
        """What float32 can take from the gap. The table rounds the angles of two logits' ends."""
        return FLOAT32_NOISE + 4 * FLOAT32_UNIT * self.length * float(self.rope.radians.mean())

    @property
    def leak(self) -> float:
        """The attention that may miss in a layer. H·2^H times as much must be well below 1."""
        return 2.0 ** -(self.task.hops + 7)

    @property
    def beta(self) -> float:
        """(n − 1)·exp(−β·gap) is the leak, even if float32 takes half of the gap."""
        return math.log((self.length - 1) / self.leak) / (self.gap / 2)

    def head(self) -> TokenHead:
        task = self.task
        return self.construction.matrices(self.rope, integers=task.integers, letters=task.letters)


def design_stack(task: Task, max_length: int) -> Design:
    """A symbolic head in unrotated dimensions, a positional one on the planes of widest gap."""
    _check_request(task, max_length)
    if max_length > MAX_BUILT_LENGTH:
        raise too_long(max_length, MAX_BUILT_LENGTH)
    if construction_named(task.construction).kind == "symbolic":
        return Design(task, max_length, max_length, rotary_dim=2, planes=())
    designs = (
        Design(task, max_length, max_length, 2 * planes, tuple(range(planes)))
        for planes in range(2, MAX_BUILT_PLANES + 1)
    )
    return max(designs, key=lambda design: design.gap - design.noise)


def design_one_plane(task: Task, max_length: int, theta: Angle | None = None) -> Design:
    """The paper's head at GPT-J's angle nearest to θ, with β for as long as its gap lasts."""
    _check_request(task, max_length)
    if max_length > MAX_BUILT_LENGTH:
        raise InputError(f"A built model takes at most {MAX_BUILT_LENGTH} tokens. Ask for fewer.")
    usual = construction_named(task.construction).theta
    wanted = parse_angle(str(usual) if theta is None else theta)
    rotary_dim, plane = nearest_plane(to_float(wanted))
    positions = max(max_length, ONE_PLANE_POSITIONS)

    def design(length: int) -> Design:
        return Design(task, length, positions, rotary_dim, (plane,))

    def too_narrow(length: int) -> bool:
        return (candidate := design(length)).gap < 2 * candidate.noise

    if too_narrow(task.length):
        shortest = design(task.length)
        verb = "cannot solve" if shortest.gap <= 0 else "has too narrow a gap for float32 at"
        raise InputError(
            f"At θ = {shortest.rope.radians[0]:.4g}, one plane {verb} even {task.length} tokens. "
            "Choose another angle, or leave out `one_plane=`."
        )
    return design(last_holding(lambda n: not too_narrow(n), task.length, max_length))


def nearest_plane(theta: float) -> tuple[int, int]:
    """The rotary dimension, up to the paper's, and the plane whose angle is nearest to θ."""
    if not 0 < theta <= math.pi:
        raise InputError(f"GPT-J's angles lie between 0.0001 and 1. None is near {theta:.4g}.")
    offered = (
        (rotary_dim, plane)
        for rotary_dim in range(2, PAPER_ROTARY_DIM + 1, 2)
        for plane in range(rotary_dim // 2)
    )
    return min(offered, key=lambda pair: abs(BASE ** (-2 * pair[1] / pair[0]) - theta))


def _check_request(task: Task, max_length: int) -> None:
    if "stack" not in task.proofs:
        raise InputError(f"Nothing can be built or proved for this task: {task.why_unproved}.")
    if task.hops > MAX_BUILT_HOPS:
        raise InputError(f"At most {MAX_BUILT_HOPS} hops can be guaranteed, not {task.hops}.")
    if max_length < task.length:
        raise InputError(f"An instance has at least {task.length} tokens. Ask for that or more.")


def too_long(asked: int, longest: int) -> InputError:
    return InputError(
        f"{asked} tokens cannot be guaranteed. The longest length that can is {longest}."
    )


def predicted_break(design: Design) -> int | None:
    """The length at which the ideal stack starts to err on the worst inputs, if within reach.

    With one hop this is where β falls below β*. More hops lose attention more often.
    """
    head, task = design.head(), design.task

    def margin(ids: Ids, answer: int) -> float:
        """The answer's votes less the rival's. Each layer adds what it attends to."""
        votes = np.where(ids == ids[answer], 1.0, -1.0 * np.isin(ids, task.target_ids))
        reach = max(len(ids) - task.pointers - task.integers - 1, 0)
        rows = sorted({answer, *range(reach, len(ids))})  # the rest only hear the rival
        on_input = head.on(ids - 1, design.beta)
        attention = np.stack([on_input.attention(row) for row in rows])
        for _ in range(task.hops):
            heard = votes.copy()
            heard[rows] = attention @ votes
            votes += heard
        return float(votes[-1])

    def solves(length: int) -> bool:
        worst = task.worst_inputs(length)
        return min(map(margin, worst.ids, worst.paths[:, -1])) > 0

    last = last_holding(solves, design.length, design.positions)
    return None if last == design.positions else last + 1
