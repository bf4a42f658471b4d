"""The heads that fetch an answer: which they are, how they fare, and if they are to blame."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.marks import Marks
from ropeproof.verify.context.passes import attention_and_gap
from ropeproof.verify.context.sheets import FAR, Ending
from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.trials import Ask, NeedleTest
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
    """The heads of the unchanged model, on one test at its short length."""

    named: tuple[CopyingHead, ...]
    others: tuple[Address, ...]

    def following(self, ending: Ending) -> Ending:
        heads = [(*head.address, BEFORE_THE_ANSWER[head.pattern]) for head in self.named]
        return replace(ending, followed=heads) if len(ending.sources) else ending

    def followed(self, marks: Marks, share: float) -> tuple[CopyingHead, ...]:
        """The named heads, with what they did on the endings that were `following` them."""
        seen: dict[tuple[float, ...], list[list[float]]] = defaultdict(list)
        for mark in marks.each:
            for layer, head, *found in mark.answers.heads:
                seen[mark.ending.length, layer, head].append(found)

        def followed(head: CopyingHead) -> CopyingHead:
            found = ((n, seen[n, *head.address]) for n in marks.lengths)
            rows = tuple(HeadPoint(n, *np.mean(each, 0).tolist()) for n, each in found if each)
            fall = first_fall({row.n: row.attention for row in rows}, share * head.attention)
            return replace(head, rows=rows, break_=fall)

        return (*map(followed, self.named),)

    def shields(self, ask: Ask, n: int) -> list[Ask]:
        """At `n` tokens: with the named heads shielded; with all; and with each control."""
        named = [head.address for head in self.named]

        def shield(group: int) -> Ask:
            def vary(ending: Ending, lot: Lot) -> list[Ending]:
                drawn = lot.rng(4, group).permutation(len(self.others))[: len(named)]
                groups = (
                    named,
                    [*named, *self.others],
                    *[[self.others[i] for i in drawn]] * CONTROLS,
                )
                return [replace(ending, shielded=frozenset(groups[group]))] * is_traced(ending)

            return ask._replace(lengths=[n], vary=vary)

        return [*map(shield, range(2 + CONTROLS))]


def is_traced(ending: Ending) -> bool:
    return len(ending.sources) > 0


def shielding(n: int, unshielded: Marks, shielded: Sequence[Marks]) -> Shielding:
    """From the marks of `Ranking.shields`."""
    named, every, *controls = shielded
    others = np.mean([control.shares for control in controls], 0)
    confirmed = exceeds(named.shares, unshielded.shares) and exceeds(named.shares, others)
    accuracies = unshielded.accuracy, named.accuracy, float(others.mean()), every.accuracy
    return Shielding(n, *accuracies, confirmed)


def rank_heads(model: LongModel, giving: NeedleTest, ask: Ask) -> tuple[Marks, Ranking]:
    """By their attention on the answer. At most half are named, so that controls remain."""
    attention: dict[tuple[int, str], Tensor] = defaultdict(lambda: torch.zeros(()))
    leads: dict[tuple[int, str], Tensor] = defaultdict(lambda: torch.zeros(()))

    def watch(layer: int, turning: Turning, ending: Ending, view: View) -> None:
        for pattern, back in BEFORE_THE_ANSWER.items():
            key = layer, pattern
            attention[key] = attention[key] + attention_and_gap(view, ending, back)[0]
            leads[key] = leads[key] + _leads(view, ending, back)

    (marks,) = giving.run(model, [ask], watch=watch)
    found: dict[Address, CopyingHead] = {}
    for (layer, pattern), sums in attention.items():
        for head, share in enumerate((sums / len(marks.where(is_traced).each)).tolist()):
            if (layer, head) not in found or share > found[layer, head].attention:
                turning = model.layers(ask.lengths[0])[layer]
                planes = _planes(leads[layer, pattern][head], turning)
                window = turning.window or turning.chunk
                found[layer, head] = CopyingHead(layer, head, pattern, share, planes, window)
    named = sorted(
        (head for head in found.values() if head.attention >= LEAST_ATTENTION),
        key=lambda head: (BEFORE_THE_ANSWER[head.pattern], -head.attention),
    )[: min(MOST_HEADS, len(found) // 2)]
    others = sorted(found.keys() - {head.address for head in named})
    return marks, Ranking(tuple(named), tuple(others))


def _leads(view: View, ending: Ending, back: int) -> Tensor:
    """(heads, width): what each dimension adds to the right key's lead over the filler's mean."""
    keys = view.keys.float().repeat_interleave(view.call.group, 0)
    filler = keys[:, min(FAR, ending.start // 2) : ending.start].mean(1, keepdim=True)
    leads = keys[:, ending.sources - back] - filler
    return (view.queries[:, ending.scored[: len(ending.sources)]] * leads).mean(1).cpu()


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
