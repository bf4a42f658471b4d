"""The heads that copy: which they are, how they fare with length, and if they are to blame."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import FAR, Ending
from ropeproof.verify.context.passes import Answers
from ropeproof.verify.context.trials import SHORT, NeedleTest, far_endings
from ropeproof.verify.lengths.breaks import first_fall
from ropeproof.verify.lengths.stand_ins import View
from ropeproof.verify.matching.matches import Address
from ropeproof.verify.matching.token_patterns import DUPLICATE_TOKEN, INDUCTION
from ropeproof.verify.models.turning import Turning
from ropeproof.verify.support.confidence import exceeds

BEFORE_THE_ANSWER = {INDUCTION.name: 0, DUPLICATE_TOKEN.name: 1}
"""Where each pattern's key stands. Induction heads read the answer itself, so they rank first."""
LEAST_ATTENTION = 0.2
"""On its key, at 256 tokens. An even spread would give 0.004."""
MOST_HEADS = 16
LEAST_PLANE_SHARE = 0.05
CONTROLS = 2


@dataclass(frozen=True)
class PlaneShare(Result):
    """Of the lead that the right key's logit has over the filler's mean, at 256 tokens."""

    plane: int | None
    """None for the dimensions that are not rotated."""
    period: float | None
    """In tokens, under the model's own RoPE."""
    share: float


@dataclass(frozen=True)
class HeadPoint(Result):
    """Means over the scored tokens."""

    n: int
    attention: float
    """On the right key."""
    gap: float
    """The right key's logit less the best other's."""


@dataclass(frozen=True)
class CopyingHead(Result):
    layer: int
    head: int
    pattern: str
    attention: float
    """On the right key, in the unchanged model at 256 tokens."""
    planes: tuple[PlaneShare, ...]
    window: int | None
    """How far back its layer sees, if not all the way."""
    break_: int | None = None
    """Where its attention on the right key first falls below the break's share of that."""
    rows: tuple[HeadPoint, ...] = ()

    @property
    def address(self) -> Address:
        return self.layer, self.head


@dataclass(frozen=True)
class Shielding(Result):
    """Accuracy at `n` tokens when some heads do not see the far filler from the ending."""

    n: int
    unshielded: float
    named: float
    others: float
    """As many other heads, drawn anew for each text."""
    every_head: float
    confirmed: bool
    """Whether `named` is above both `unshielded` and `others`, beyond sampling error."""


@dataclass(frozen=True)
class Ranking:
    """The unchanged model at 256 tokens."""

    accuracy: float
    named: tuple[CopyingHead, ...]
    others: tuple[Address, ...]

    def shields(self, ending: Ending, rng: np.random.Generator) -> list[Ending]:
        """The ending with the named heads shielded; with all; and with each control."""
        named = [head.address for head in self.named]
        drawn = (rng.permutation(len(self.others))[: len(named)] for _ in range(CONTROLS))
        groups = [named, [*named, *self.others], *([self.others[i] for i in d] for d in drawn)]
        return [replace(ending, shielded=frozenset(group)) for group in groups]


def shielding(n: int, unshielded: Answers, shielded: Sequence[Answers]) -> Shielding:
    """From the results of `Ranking.shields`."""
    named, every, *controls = shielded
    others = np.mean([control.shares for control in controls], 0)
    confirmed = exceeds(named.shares, unshielded.shares) and exceeds(named.shares, others)
    accuracies = unshielded.accuracy, named.accuracy, float(others.mean()), every.accuracy
    return Shielding(n, *accuracies, confirmed)


def rank_heads(model: LongModel, test: NeedleTest) -> Ranking:
    """By their attention on the far needles. At most half are named, so that controls remain."""
    attention: dict[tuple[int, str], Tensor] = defaultdict(lambda: torch.zeros(()))
    leads: dict[tuple[int, str], Tensor] = defaultdict(lambda: torch.zeros(()))

    def watch(layer: int, turning: Turning, ending: Ending, view: View) -> None:
        for pattern, back in BEFORE_THE_ANSWER.items():
            key = layer, pattern
            attention[key] = attention[key] + _attention_and_gap(view, ending, back)[0] / test.texts
            leads[key] = leads[key] + _leads(view, ending, back)

    (results,) = test.run(model, far_endings([SHORT]), SHORT, watch=watch)
    found: dict[Address, CopyingHead] = {}
    for (layer, pattern), shares in attention.items():
        for head, share in enumerate(shares.tolist()):
            if (layer, head) not in found or share > found[layer, head].attention:
                turning = model.layers(SHORT)[layer]
                planes = _planes(leads[layer, pattern][head], turning)
                window = turning.window or turning.chunk
                found[layer, head] = CopyingHead(layer, head, pattern, share, planes, window)
    named = sorted(
        (head for head in found.values() if head.attention >= LEAST_ATTENTION),
        key=lambda head: (BEFORE_THE_ANSWER[head.pattern], -head.attention),
    )[: min(MOST_HEADS, len(found) // 2)]
    others = sorted(found.keys() - {head.address for head in named})
    return Ranking(results.accuracy, tuple(named), tuple(others))


class HeadWatch:
    """Follows some heads on the far needles, while a test runs."""

    def __init__(self, heads: Collection[CopyingHead]) -> None:
        self.heads = heads
        self.seen: dict[Address, dict[int, list[list[float]]]] = {
            head.address: defaultdict(list) for head in heads
        }

    def __call__(self, layer: int, _: Turning, ending: Ending, view: View) -> None:
        if ending.shielded or ending.sources.max() >= FAR:
            return
        for head in self.heads:
            if head.layer == layer:
                found = _attention_and_gap(
                    view.of(head.head), ending, BEFORE_THE_ANSWER[head.pattern]
                )
                self.seen[head.address][ending.length].append([float(x) for x in found])

    def followed(self, share: float) -> tuple[CopyingHead, ...]:
        return tuple(self._followed(head, share) for head in self.heads)

    def _followed(self, head: CopyingHead, share: float) -> CopyingHead:
        seen = sorted(self.seen[head.address].items())
        rows = tuple(HeadPoint(n, *np.mean(each, 0).tolist()) for n, each in seen)
        fall = first_fall({row.n: row.attention for row in rows}, share * head.attention)
        return replace(head, rows=rows, break_=fall)


def _attention_and_gap(view: View, ending: Ending, back: int) -> tuple[Tensor, Tensor]:
    """Each is (heads,). The far needles were run, so a key's index is its position."""
    bias = view.bias[:, ending.scored]
    logits = view.logits(ending.scored).masked_fill(bias.isinf(), -torch.inf)
    right = np.s_[:, np.arange(len(ending.scored)), ending.sources - back]
    attention, own = (logits + bias).softmax(-1)[right], logits[right]
    logits[right] = -torch.inf
    return attention.mean(1).cpu(), (own - logits.amax(-1)).mean(1).cpu()


def _leads(view: View, ending: Ending, back: int) -> Tensor:
    """(heads, width): what each dimension adds to the right key's lead over the filler's mean."""
    keys = view.keys.float().repeat_interleave(view.call.group, 0)
    leads = keys[:, ending.sources - back] - keys[:, FAR : ending.start].mean(1, keepdim=True)
    return (view.queries[:, ending.scored] * leads).mean(1).cpu()


def _planes(leads: Tensor, turning: Turning) -> tuple[PlaneShare, ...]:
    """Largest first: the largest plane, and all else that gives a twentieth of the lead."""
    shares = leads / leads.sum()
    rotated = shares[turning.rotated].view(-1, 2).sum(1).tolist()
    planes = [
        PlaneShare(plane, 2 * math.pi / angle if angle else None, share)
        for plane, (angle, share) in enumerate(
            zip(turning.rope.radians.tolist(), rotated, strict=True)
        )
    ]
    planes.append(PlaneShare(None, None, 1 - sum(rotated)))
    least = min([LEAST_PLANE_SHARE, *sorted(rotated)[-1:]])
    chosen = (plane for plane in planes if plane.share >= least)
    return tuple(sorted(chosen, key=lambda plane: -plane.share))
