"""What training, repairing and building need to know of an architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor
from torch.nn import Parameter
from transformers import PreTrainedModel

from ropeproof.constructions.design import Design
from ropeproof.theory import Task
from ropeproof.theory.tasks.base import BaseTask

Weigh = Callable[[int, Tensor], Tensor]
"""A layer's attention, from its index and its masked (count, heads, queries, n) logits."""


def softmax(_: int, logits: Tensor) -> Tensor:
    return logits.softmax(-1)


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    mlp_ratio: int
    dropout: float
    weight_scale: float


class Architecture(Protocol):
    """A module of this package with these functions. Reading a model's heads needs none of them."""

    def with_positions(self, model: PreTrainedModel, length: int) -> PreTrainedModel:
        """A copy that accepts `length` tokens, and computes the same on shorter inputs."""

    def new_model(self, task: BaseTask, positions: int, shape: Shape) -> PreTrainedModel:
        """With the task's own token ids, and torch's next random numbers as its weights."""

    def block_matrices(self, model: PreTrainedModel) -> list[Parameter]:
        """Those that Muon moves. They have one shape."""

    def answer_logits(
        self,
        model: PreTrainedModel,
        ids: Tensor,
        positions: Tensor | None = None,
        weigh: Weigh = softmax,
    ) -> Tensor:
        """(count, vocabulary) logits at the last position, without dropout."""

    def head_rows(self, model: PreTrainedModel, layer: int, head: int) -> tuple[Tensor, Tensor]:
        """Views of one head's (head width, model width) rows of W_Q and W_K, plane after plane."""

    def why_not_editable(self, model: PreTrainedModel) -> str | None:
        """What stands in the way of `expose_constant`, in words that follow the model's name."""

    def without_rotation(self, model: PreTrainedModel) -> PreTrainedModel:
        """A copy whose logits ignore distance."""

    def expose_constant(self, model: PreTrainedModel, layer: int) -> Tensor:
        """Index's constant: a vector f with f·y = 1 for each output y of the layer's norm."""

    def build(self, design: Design) -> PreTrainedModel:
        """The design as a float32 model, with the task's own token ids."""

    def dimension_names(self, task: Task) -> list[str]:
        """Those of a built model's residual stream that are used. Any after them hold zero."""
