"""Forward passes that sum each head's agreement with the patterns, and with it its scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from ropeproof.theory import Floats, Ids
from ropeproof.verify.heads import (
    HeadProfile,
    HeadReader,
    Input,
    Layer,
    Positions,
    Tally,
    batches,
    in_shares,
    profiles_of,
    useful_processes,
)
from ropeproof.verify.matching.agreement import UNCOUNTED, Sums, Yardstick
from ropeproof.verify.matching.patterns import Examples, Pattern
from ropeproof.verify.matching.token_patterns import token_examples
from ropeproof.verify.progress import Progress, meter, silent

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
    reader: HeadReader,
    inputs: Sequence[Input],
    positions: Positions,
    seed: int,
    progress: Progress,
    parallel: bool,
) -> tuple[list[HeadProfile], ByLayer]:
    """The sums are for the patterns of `token_examples`."""
    batched = list(batches(inputs))
    count = useful_processes(reader.model, batched) if parallel else 1

    def share(number: int) -> tuple[dict[int, Floats], ByLayer]:
        """Every share draws all the controls, so that the results are those of one process."""
        own, rng, totals = batched[number::count], np.random.default_rng(seed), ByLayer()
        listed = [item for batch in own for item in batch]
        tally = Tally.of(reader, listed, positions, progress=silent if number else progress)
        halves = halves_of(len(inputs), rng, [item for batch in batched for item in batch])
        drawn = _yardsticks((token_examples(batch, rng) for batch in batched), halves, rng)
        mine = islice(drawn, number, None, count)
        for batch, (examples, yardstick) in zip(own, mine, strict=True):
            reader.stream(examples.ids, partial(_add, totals, yardstick, tally.visitor(batch)))
        return {layer: sums.cpu().numpy() for layer, sums in tally.totals.items()}, totals

    scores, totals = map(_summed, zip(*in_shares(share, count), strict=True))
    return profiles_of(scores), totals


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


def _summed(shares: Sequence[dict[int, Floats]]) -> dict[int, Floats]:
    return {layer: np.sum([share[layer] for share in shares], 0) for layer in shares[0]}
