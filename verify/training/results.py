"""What a run leaves: its history, and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ropeproof.theory.errors import InputError
from ropeproof.verify.heads.profiles import GAMMA
from ropeproof.verify.models.records import locate, read_record

ByHead = list[list[float]]
"""A value for each layer and head."""


@dataclass(frozen=True)
class Snapshot:
    """The model after `step` steps, on held-out samples. Scores are at the last position."""

    step: int
    training_cpu_seconds: float
    accuracy: dict[int, float]
    positional: ByHead
    symbolic: ByHead
    entropy: ByHead

    @classmethod
    def stored(cls, fields: Mapping[str, Any]) -> "Snapshot":
        scores = (fields[name] for name in ("positional", "symbolic", "entropy"))
        return cls(
            fields["step"], fields["training_cpu_seconds"], by_hops(fields["accuracy"]), *scores
        )

    def pure(self, kind: str, gamma: float = GAMMA) -> list[tuple[int, int]]:
        """The (layer, head) of each γ-pure head of this kind, `positional` or `symbolic`."""
        high, low = {
            "positional": (self.positional, self.symbolic),
            "symbolic": (self.symbolic, self.positional),
        }[kind]
        return [
            (layer, head)
            for layer, scores in enumerate(high)
            for head, score in enumerate(scores)
            if score >= 1 - gamma and low[layer][head] <= gamma
        ]


@dataclass(frozen=True)
class Run:
    """A finished run, as its folder records it."""

    seed: int
    reached: bool
    """Whether `low` is at least 99% on every hop."""
    accuracy: dict[int, float]
    """By hops, on fresh samples."""
    low: dict[int, float]
    """The 99.9% lower confidence bound of each accuracy."""
    steps: int
    cpu_seconds: float
    """Spent on training and on measuring, over all sittings."""
    settings: dict[str, Any] = field(repr=False)
    history: tuple[Snapshot, ...] = field(repr=False)


def by_hops(stored: Mapping[Any, float]) -> dict[int, float]:
    """JSON's keys are text."""
    return {int(hops): value for hops, value in stored.items()}


def read_run(model: str | Path, task: str | None = None) -> Run:
    """The run that made MODEL: a folder that `train` finished, or `reference` with a task."""
    record = read_record(locate(model, task))
    if record is None or record.get("origin") != "trained":
        raise InputError(f"{model} holds no finished run. Give a folder that `train` wrote.")
    try:
        return Run(
            record["seed"],
            record["reached"],
            by_hops(record["accuracy"]),
            by_hops(record["low"]),
            record["steps"],
            record["cpu_seconds"],
            dict(record["settings"]),
            tuple(map(Snapshot.stored, record["history"])),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The record in {model} is damaged ({error}). Restore it.") from error
