"""What is proved beside what sampling suggests."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from ropeproof.theory import Placement, Result, TaskLike, checked
from ropeproof.verify import plotting
from ropeproof.verify.certificates.certifying import certify
from ropeproof.verify.certificates.results import Certificate
from ropeproof.verify.lengths import Point, accuracy_curve, length_axis
from ropeproof.verify.models import HeldModel, TaskModel

SAMPLES = 256
LONGEST_SAMPLED = 1024


@dataclass(frozen=True)
class SideBySide(Result):
    certified_length: int | None
    shortest_failure: int | None
    sampled: Point
    """Accuracy at the shortest failure, or without one at the longest length sampled."""
    curve: tuple[Point, ...]
    certificate: Certificate

    def __bool__(self) -> bool:
        return bool(self.certificate)

    def table(self) -> tuple[Point, ...]:
        return self.curve


@checked
def side_by_side(
    model: HeldModel,
    certificate: Certificate | None = None,
    *,
    task: TaskLike | None = None,
    points: int = 5,
    samples: int = SAMPLES,
    seed: int = 0,
    answer: Placement = "near",
) -> SideBySide:
    """Certified length, shortest failure and sampled accuracy. It certifies unless that is done.

    Accuracy is sampled at the failure's length, and at `points` lengths within the claim.
    """
    if certificate is None:
        certificate = certify(model, task=task, seed=seed)  # a name adds to its scope
    model = TaskModel.of(model, task)
    failure = certificate.witness.n if certificate.witness else None
    shortest = model.task.length
    longest = max(shortest, min(certificate.max_length, LONGEST_SAMPLED))
    lengths = np.geomspace(shortest, longest, points).round().astype(int).tolist()
    marked = failure or max(lengths, default=longest)
    curve = accuracy_curve(model, [*lengths, marked], samples, seed, answer=answer).rows
    sampled = next(point for point in curve if point.n == marked)
    return SideBySide(certificate.certified_length, failure, sampled, curve, certificate)


@checked
def plot_side_by_side(result: SideBySide, title: str = "", ax: Axes | None = None) -> Axes:
    """Sampled accuracy against length, over the certified lengths and the shortest failure."""
    ax = plotting.axes(ax)
    lengths, accuracy, low, high = np.array(
        [(point.n, point.accuracy, point.low, point.high) for point in result.curve]
    ).T
    if certified := result.certified_length:
        label = f"proved right up to {certified:,}"
        span = lengths[0] - 0.5, certified + 0.5
        ax.axvspan(*span, color=plotting.GREEN, alpha=0.2, linewidth=0, label=label)
    if failure := result.shortest_failure:
        label = f"a failure at {failure:,}"
        ax.axvline(failure, color=plotting.VERMILION, linestyle="--", label=label)
    ax.errorbar(
        lengths,
        accuracy,
        [accuracy - low, high - accuracy],
        color=plotting.BLUE,
        marker="o",
        markersize=4,
        capsize=2,
        label="sampled, with 95% interval",
    )
    length_axis(ax)
    ax.set(ylabel="Accuracy", ylim=(-0.02, 1.04))
    ax.set_title(plotting.literal(title))
    ax.legend(loc="best", fontsize="small")
    return ax
