"""A trained head's gap against length, beside that of the construction on the same planes.

The gap is signed: the logit where the construction attends, less the best rival's.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedConfig

from ropeproof.constructions import CONSTRUCTIONS, Head, rotate
from ropeproof.constructions.catalogue import INDEX, RETRIEVAL
from ropeproof.theory import InputError, InputWarning, Planes, Rope, Task, task_named, to_float
from ropeproof.theory.discrepancy.base import Discrepancy, lead
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.theory.support.ranges import Lengths, listed_lengths
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.theory.tasks.base import BaseTask, Instances
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.heads.surveys import plane_amplitudes, summed_amplitudes
from ropeproof.verify.inputs.tokens import Input, Inputs, as_inputs, batches
from ropeproof.verify.matching.agreement import as_layer, logit_rows
from ropeproof.verify.matching.matches import Match, examples_of, model_examples
from ropeproof.verify.matching.patterns import Examples, Pattern
from ropeproof.verify.matching.task_patterns import SAME_ANSWER
from ropeproof.verify.matching.token_patterns import (
    SHORTEST_PROBE,
    TARGET,
    default_probes,
    probe_ids,
    token_examples,
)
from ropeproof.verify.models.layers import Layer
from ropeproof.verify.models.limits import MAX_INPUT_LENGTH, longest_input
from ropeproof.verify.models.opened import Model
from ropeproof.verify.models.task_model import TaskModel

GAP_SAMPLES = 32
MAX_STUDIED = 100_000
MAX_GAP_TOKENS = 10**7


@dataclass(frozen=True)
class GapRow(Result):
    """The gaps at one length, divided by ‖q‖‖k‖ unless they are raw."""

    n: int
    least: float
    """The least over the samples, which is only an upper estimate of `worst`."""
    median: float
    construction: float | None
    """The construction's `worst`, exactly, with the weights that the head gives its planes."""
    least_raw: float
    median_raw: float
    ahead: float
    """The share of the samples whose gap is positive."""
    samples: int


@dataclass(frozen=True)
class GapCurve(Result):
    layer: int
    head: int
    pattern: str
    compared_with: str | None
    rows: list[GapRow]


@checked
def task_gaps(
    model: Model,
    matches: Sequence[Match],
    lengths: Lengths,
    samples: int = GAP_SAMPLES,
    seed: int = 0,
    hops: int | None = None,
    *,
    task: TaskLike | None = None,
) -> ResultList[GapCurve]:
    """Each head's gap at the last position of instances with `hops` hops, or with any number."""
    model = TaskModel.of(model, task)
    if not (ordered := gap_lengths(lengths, samples, model.task.length)):
        raise InputError("There are no lengths. Give at least one.")
    model = model.with_positions(ordered[-1])
    drawn = (model.task.sample(samples, np.random.default_rng([seed, n]), n, hops) for n in ordered)
    examples = (batch for instances in drawn for batch in model_examples(model, instances))
    tallies = _tallies(HeadReader.of(model), matches, examples)
    return ResultList(tally.curve(model.task) for tally in tallies)


def probe_lengths(config: PreTrainedConfig, lengths: Lengths, samples: int) -> list[int]:
    """The lengths in order, if this model can read probes of them."""
    return gap_lengths(lengths, samples, SHORTEST_PROBE, longest_input(config))


def probe_gaps(
    reader: HeadReader, matches: Sequence[Match], lengths: Lengths, samples: int, seed: int
) -> list[GapCurve]:
    """Each head's gap at the last position of the built-in probes.

    Probes of the usual length weigh its planes, so `construction` does not depend on `lengths`.
    """
    config = reader.model.config
    ordered = probe_lengths(config, lengths, samples)
    drawn = (probe_ids(config, samples, n, np.random.default_rng([seed, n])) for n in ordered)
    probes = as_inputs(row for ids in drawn for row in ids)
    return input_gaps(reader, matches, probes, default_probes(config, seed))


def input_gaps(
    reader: HeadReader, matches: Sequence[Match], inputs: Sequence[Input], weighing: Inputs
) -> list[GapCurve]:
    """Each head's gap at the inputs' queries, with a row for each of their lengths."""
    rng = np.random.default_rng(0)  # only the inputs' own queries count here
    examples = (token_examples(batch, rng) for batch in list(batches(inputs))[::-1])
    amplitudes = summed_amplitudes(reader, weighing, {match.address for match in matches})
    tallies = _tallies(reader, matches, examples)
    for tally in tallies:
        tally.amplitudes = amplitudes[tally.match.address]
    return [tally.curve() for tally in tallies]


def matched_gaps(
    reader: HeadReader,
    matches: Sequence[Match],
    inputs: Sequence[Input],
    lengths: Lengths,
    samples: int,
    seed: int,
) -> list[GapCurve]:
    """On probes of these lengths. Probes have no targets, so those are measured on `inputs`."""
    aimed = [match for match in matches if match.pattern == TARGET.name]
    others = [match for match in matches if match.pattern != TARGET.name]
    on_probes = probe_gaps(reader, others, lengths, samples, seed)
    return on_probes + input_gaps(reader, aimed, inputs, weighing=inputs)


@checked
def head_gap(
    head: Head, match: Match, inputs: Inputs | Instances, task: TaskLike | None = None
) -> GapCurve:
    """The gap of one `Head` of shape (count, n, width), on the inputs that it was run on."""
    examples, tally = examples_of(inputs, task, np.random.default_rng(0)), _Tally(match)
    tally.add(as_layer(head, examples.ids), examples)
    return tally.curve(None if task is None else task_named(task))


def _tallies(
    reader: HeadReader, matches: Sequence[Match], examples: Iterable[Examples]
) -> list["_Tally"]:
    tallies = [_Tally(match) for match in matches]

    def visit(batch: Examples, layer: Layer) -> None:
        for tally in tallies:
            if tally.match.layer == layer.index:
                tally.add(as_layer(layer.head(tally.match.head), batch.ids), batch)

    for batch in examples if tallies else ():
        reader.stream(batch.ids, partial(visit, batch), {match.layer for match in matches})
    return tallies


@dataclass
class _Tally:
    """One head's gaps so far, by length. The shortest inputs come first, and weigh its planes."""

    match: Match
    gaps: dict[int, list[NDArray[np.float64]]] = field(default_factory=lambda: defaultdict(list))
    ropes: dict[int, Rope] = field(default_factory=dict)
    window: int | None = None
    amplitudes: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    pattern: Pattern = field(init=False)

    def add(self, head: Head, examples: Examples) -> None:
        self.pattern = examples.pattern(self.match.pattern)
        self.gaps[head.length].append(_gaps(head, examples, self.pattern))
        self.ropes[head.length], self.window = head.rope, head.window or self.window
        if head.length == min(self.gaps):
            self.amplitudes = self.amplitudes + plane_amplitudes(head).sum((0, 1)).cpu().numpy()

    def curve(self, task: BaseTask | None = None) -> GapCurve:
        """Retrieval needs an alphabet. Outside the tasks it is the paper's."""
        letters = task.letters if isinstance(task, Task) else RETRIEVAL.letters
        construction = self.match.construction or self.pattern.construction
        if self.pattern == SAME_ANSWER:  # Retrieval, looking up the query's own token
            construction = RETRIEVAL.name
        built, total = {}, self.amplitudes.sum()
        for rope in set(self.ropes.values()) if construction and total else ():
            # No gain, since the gaps are divided by ‖q‖‖k‖. Reflexive is Index at offset 0.
            planes = Planes.with_unrotated(Rope(rope.angles), (self.amplitudes / total).tolist())
            built[rope] = CONSTRUCTIONS.get(str(construction), INDEX).gaps(planes, letters=letters)
        rows = []
        for n, parts in sorted(self.gaps.items()):
            raw, divided = np.hstack(parts)
            if raw.size:
                worst = _worst(built.get(self.ropes[n]), min(n, self.window or n))
                scaled, plain = ((float(v.min()), float(np.median(v))) for v in (divided, raw))
                rows.append(GapRow(n, *scaled, worst, *plain, float((raw > 0).mean()), raw.size))
        return GapCurve(*self.match.address, self.pattern.name, construction, rows)


def _gaps(head: Head, examples: Examples, pattern: Pattern) -> NDArray[np.float64]:
    """(2, inputs) raw and divided gaps at each input's first query, where the pattern applies."""
    logits = logit_rows(head, examples.queries[:, :1])[:, 0, 0].cpu().numpy()
    wanted = examples.wanted[pattern][:, 0]
    places = examples.queries[:, 0], np.where(wanted, logits, -np.inf).argmax(-1)
    query, key = (
        rotate(vectors[np.arange(len(logits)), 0, place].double(), 0, head.rope).norm(dim=-1)
        for vectors, place in zip((head.queries, head.keys), places, strict=True)
    )
    raw, size = lead(logits, wanted), abs(head.scale) * (query * key).cpu().numpy()
    with np.errstate(all="ignore"):
        gaps = np.stack([raw, np.where(raw == 0, 0, raw / size)])
    return gaps[:, wanted.any(-1) & (np.isfinite(logits) & ~wanted).any(-1)]


def _worst(construction: Discrepancy | None, n: int) -> float | None:
    try:
        return None if construction is None else to_float(construction.worst(n))
    except UnavailableError:
        return None


def check_study_size(samples: int) -> None:
    if not 0 < samples <= MAX_STUDIED:
        raise InputError(f"A study takes 1 to {MAX_STUDIED:,} samples. Choose within that limit.")


def gap_samples(asked: int | None, lengths: Sequence[int]) -> int:
    """As many as were asked for. Past the limit, those that fit, but no fewer than usual."""
    fitting = max(GAP_SAMPLES, MAX_GAP_TOKENS // max(sum(lengths), 1))
    if asked is not None and asked > fitting:
        message = (
            f"The gaps get {fitting:,} samples a length, to stay within {MAX_GAP_TOKENS:,} tokens."
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    return GAP_SAMPLES if asked is None else min(asked, fitting)


def gap_lengths(
    lengths: Lengths, samples: int, shortest: int = 1, longest: int = MAX_INPUT_LENGTH
) -> list[int]:
    """The lengths of gaps, in order, unless one is out of range or they are too much work."""
    ordered = listed_lengths(lengths)
    if ordered and ordered[0] < shortest:
        raise InputError(f"Gaps need at least {shortest} tokens here. Start the lengths there.")
    if ordered and ordered[-1] > longest:
        raise InputError(f"Gaps go up to {longest:,} tokens here. End the lengths there.")
    if samples * sum(ordered) > MAX_GAP_TOKENS:
        raise InputError(
            f"That is {samples * sum(ordered):,} tokens to run, and the limit is "
            f"{MAX_GAP_TOKENS:,}. Choose fewer samples, or fewer or shorter lengths."
        )
    return ordered
