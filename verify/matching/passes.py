"""Forward passes that sum each head's agreement with the patterns, and with it its scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.heads.profiles import HeadProfile, Positions
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.heads.surveys import Tally
from ropeproof.verify.inputs.tokens import Input, batches
from ropeproof.verify.matching.agreement import UNCOUNTED, Sums, Yardstick
from ropeproof.verify.matching.patterns import Examples, Pattern
from ropeproof.verify.matching.token_patterns import token_examples
from ropeproof.verify.models.layers import Layer
from ropeproof.verify.support.progress import Progress, meter

ByLayer = dict[int, Sums]


def halves_of(count: int, rng: np.random.Generator, inputs: Sequence[Input] = ()) -> Ids:
    """A task's instances are independent even if they repeat. A copy among `inputs` is not."""
    firsts = sorted({item: row for row, item in [*enumerate(inputs)][::-1]}.values()) or range(
        count
    )
    halves = np.full(count, UNCOUNTED)
    halves[firsts] = rng.permutation(len(firsts)) % 2
    return halves


def agreement_sums(
    reader: HeadReader,
    examples: Iterable[Examples],
    count: int,
    rng: np.random.Generator,
    progress: Progress,
    inputs: Sequence[Input] = (),
) -> tuple[list[Pattern], ByLayer]:
    totals, advance = ByLayer(), meter(progress, "Matching the heads", count)
    for batch, yardstick in _yardsticks(examples, halves_of(count, rng, inputs), rng):
        reader.stream(batch.ids, partial(_add, totals, yardstick, None))
        advance(len(batch.ids))
    return list(batch.wanted), totals


def profiles_and_sums(
    reader: HeadReader, inputs: Sequence[Input], positions: Positions, seed: int, progress: Progress
) -> tuple[list[HeadProfile], ByLayer]:
    """The sums are for the patterns of `token_examples`."""
    batched, rng, totals = list(batches(inputs)), np.random.default_rng(seed), ByLayer()
    tally = Tally.of(reader, inputs, positions, progress=progress)
    halves = halves_of(len(inputs), rng, [item for batch in batched for item in batch])
    drawn = _yardsticks((token_examples(batch, rng) for batch in batched), halves, rng)
    for batch, (examples, yardstick) in zip(batched, drawn, strict=True):
        reader.stream(examples.ids, partial(_add, totals, yardstick, tally.visitor(batch)))
    return tally.profiles(), totals


def _yardsticks(
    examples: Iterable[Examples], halves: Ids, rng: np.random.Generator
) -> Iterator[tuple[Examples, Yardstick]]:
    for batch in examples:
        mine, halves = np.split(halves, [len(batch.ids)])
        yield batch, Yardstick.of(batch, mine, rng)


def _add(
    totals: ByLayer, yardstick: Yardstick, also: Callable[[Layer], None] | None, layer: Layer
) -> None:
    totals[layer.index] = totals.get(layer.index, 0) + yardstick.heads(layer.turned)
    if also:
        also(layer)
