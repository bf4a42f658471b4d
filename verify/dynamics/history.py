"""A model's accuracy and its heads' scores, at some steps of its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ropeproof.theory.support.results import Result
from ropeproof.verify.heads.profiles import GAMMA, HeadProfile, are_pure

ANY_HOPS = 0
"""The key of an accuracy that is not split by hops."""
SCORES = ("positional", "symbolic", "entropy")
DIGITS = 4  # of a score; its sampling error is far larger

ByHead = list[list[float]]
"""A value for each layer and head."""


@dataclass(frozen=True)
class Snapshot(Result):
    """The model after `step` steps, on held-out samples."""

    step: int
    training_cpu_seconds: float | None
    accuracy: dict[int, float]
    positional: ByHead
    symbolic: ByHead
    entropy: ByHead
    uninformative: list[list[int]] = field(default_factory=list)
    """The layer and head of each sink, and of each head that attends evenly."""

    @classmethod
    def of(
        cls,
        step: int,
        seconds: float | None,
        accuracy: dict[int, float],
        profiles: Sequence[HeadProfile],
    ) -> "Snapshot":
        layers = [[p for p in profiles if p.layer == i] for i in range(profiles[-1].layer + 1)]
        scores = {
            name: [[round(getattr(head, name), DIGITS) for head in heads] for heads in layers]
            for name in SCORES
        }
        idle = [[*head.address] for head in profiles if head.kind == "uninformative"]
        return cls(step, seconds, accuracy, **scores, uninformative=idle)

    @classmethod
    def stored(cls, fields: Mapping[str, Any]) -> "Snapshot":
        return cls(**{**fields, "accuracy": by_hops(fields["accuracy"])})

    def pure(self, kind: str, gamma: float = GAMMA) -> list[tuple[int, int]]:
        """The (layer, head) of each head of this kind, `positional` or `symbolic`, that is pure."""
        high, low = {
            "positional": (self.positional, self.symbolic),
            "symbolic": (self.symbolic, self.positional),
        }[kind]
        return [
            (layer, head)
            for layer, scores in enumerate(high)
            for head, score in enumerate(scores)
            if are_pure(score, low[layer][head], gamma) and [layer, head] not in self.uninformative
        ]

    def __str__(self) -> str:
        accuracy = " ".join(f"{share:.3f}" for share in self.accuracy.values())
        pure = "; ".join(
            f"{kind} {' '.join(f'{layer}.{head}' for layer, head in self.pure(kind)) or '-'}"
            for kind in ("positional", "symbolic")
        )
        return f"step {self.step:>4}  by hop {accuracy}  pure: {pure}"


class Trained(Protocol):
    """A run, a sweep of them, or a series of checkpoints."""

    @property
    def histories(self) -> Sequence[Sequence[Snapshot]]: ...

    @property
    def title(self) -> str: ...


def by_hops(stored: Mapping[Any, float]) -> dict[int, float]:
    """JSON's keys are text."""
    return {int(hops): value for hops, value in stored.items()}
