"""All that `ropeproof heads` finds out about a model, on a task or on any inputs."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from transformers import PreTrainedModel

from ropeproof.verify.heads import HeadProfile, HeadReader, Input, survey
from ropeproof.verify.heads.inputs import Inputs, as_inputs
from ropeproof.verify.heads.profiles import Positions
from ropeproof.verify.matching.ablation import Ablation, ablate, by_pattern, check_ablatable
from ropeproof.verify.matching.comparison import Comparison, compare
from ropeproof.verify.matching.matches import SAMPLES, Match, match_inputs, match_task
from ropeproof.verify.matching.probes import PROBES, default_probes
from ropeproof.verify.matching.swaps import Swap, swap_in
from ropeproof.verify.models.task_model import TaskModel
from ropeproof.verify.serialise import plain

MOST_COMPARED = 512
MOST_SWAPPED_SINGLY = 128
ABLATED_PROBES = 8
"""These three steps hold a whole batch, or rerun the model many times, so their samples are few."""


@dataclass(frozen=True, eq=False)
class Study:
    """Every head's profile and match, in order, and the inputs on which it was profiled."""

    profiles: list[HeadProfile]
    matches: list[Match]
    inputs: list[Input]

    @property
    def matched(self) -> list[Match]:
        return [match for match in self.matches if match.construction]

    def rows(self) -> list[dict[str, Any]]:
        """One flat record a head."""
        return [plain(p) | plain(m) for p, m in zip(self.profiles, self.matches, strict=True)]

    def findings(self) -> dict[str, Any]:
        """The rows as `heads`, and whatever else this kind of study holds."""
        extra = fields(self)[len(fields(Study)) :]
        return {"heads": self.rows()} | {field.name: getattr(self, field.name) for field in extra}


@dataclass(frozen=True, eq=False)
class TaskStudy(Study):
    accuracy: float
    """Of the model as it is, on the instances of `swap_in`."""
    swap_in: Swap
    """All the matched heads together."""
    swap_in_hops: Swap
    """The Index or Retrieval heads together, without the Reflexive ones."""
    swap_in_singly: list[Swap]
    comparisons: list[Comparison]


@dataclass(frozen=True, eq=False)
class InputStudy(Study):
    ablation: Ablation | None


def study_task(
    model: TaskModel,
    samples: int = SAMPLES,
    seed: int = 0,
    *,
    positions: Positions = None,
    singly: bool = True,
) -> TaskStudy:
    """Profile and match every head, compare Q, K and V, and swap the constructions in."""
    rng = np.random.default_rng(seed)
    inputs = as_inputs(model.token_ids[model.task.sample(samples, rng).ids])
    profiles, matches = survey(model.model, inputs, positions), match_task(model, samples, seed)
    matched = [match for match in matches if match.construction]
    held_out = model.task.sample(samples, rng)
    together, hops = swap_in(model, [matched, [m for m in matched if m.hops]], held_out, seed)
    alone = [[match] for match in matched if singly]
    return TaskStudy(
        profiles,
        matches,
        inputs,
        accuracy=float(model.correct(held_out).mean()),
        swap_in=together,
        swap_in_hops=hops,
        swap_in_singly=swap_in(model, alone, held_out[:MOST_SWAPPED_SINGLY], seed),
        comparisons=compare(model, matches, min(samples, MOST_COMPARED), seed),
    )


def study_inputs(
    model: PreTrainedModel | HeadReader,
    inputs: Inputs | None = None,
    seed: int = 0,
    *,
    probes: int = PROBES,
    positions: Positions = None,
    ablation: bool = False,
) -> InputStudy:
    """Profile and match every head of any RoPE model, on `inputs` or else on built-in probes.

    `ablation` then silences the heads of each pattern, on those inputs or on fresh probes.
    """
    reader = HeadReader.of(model)
    if inputs is None:
        drawn = as_inputs(default_probes(reader.model.config, seed, probes + ABLATED_PROBES))
        listed, tested = drawn[:probes], drawn[probes:]
    else:
        listed = tested = as_inputs(inputs)
    if ablation:
        check_ablatable(tested)
    profiles, matches = survey(reader, listed, positions), match_inputs(reader, listed, seed)
    ablated = ablate(reader, by_pattern(matches), tested, seed=seed) if ablation else None
    return InputStudy(profiles, matches, listed, ablated)
