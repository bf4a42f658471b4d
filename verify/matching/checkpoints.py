"""Studies and gaps of a model, named or loaded: what `heads` and `discrepancy head` call.

The inputs are a task's instances, those of a file or a list, or else the built-in probes.
Whatever can be refused without the weights is refused before they are loaded.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ropeproof.theory import InputError, Task
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.ranges import Lengths, listed_lengths
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.heads.profiles import Positions
from ropeproof.verify.heads.reader import HeadReader
from ropeproof.verify.inputs.files import given_inputs
from ropeproof.verify.inputs.tokens import Input, Inputs
from ropeproof.verify.matching.gaps import (
    GAP_SAMPLES,
    GapCurve,
    check_study_size,
    gap_lengths,
    gap_samples,
    input_gaps,
    probe_gaps,
    probe_lengths,
    task_gaps,
)
from ropeproof.verify.matching.matches import (
    SAMPLES,
    Address,
    Match,
    find,
    match_task,
    score_and_match,
)
from ropeproof.verify.matching.patterns import pattern_named
from ropeproof.verify.matching.plots import plot_gap
from ropeproof.verify.matching.studies import InputStudy, TaskStudy, study_inputs, study_task
from ropeproof.verify.matching.tables import GAP_NOTE, gap_lines
from ropeproof.verify.matching.task_patterns import hop_pattern, task_patterns
from ropeproof.verify.matching.token_patterns import PROBES, TARGET, TOKEN_PATTERNS, default_probes
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.models.task_model import TaskModel
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines
from ropeproof.verify.support.progress import Progress, silent


@dataclass(frozen=True)
class MatchedGap(GapCurve, Answer):
    match: Match
    """What the head matches, which need not be the pattern that was measured."""

    def lines(self) -> Lines:
        name, wanted = f"Layer {self.layer}, head {self.head}", f"the {self.pattern} position"
        if behind := next((row for row in self.rows if row.ahead < 1), None):
            yield (
                f"{name} first fails to put {wanted} on top at {behind.n:,} tokens, in "
                f"{round((1 - behind.ahead) * behind.samples):,} of {behind.samples:,} samples."
            )
        else:
            yield f"{name} puts {wanted} on top in every sample, up to {self.rows[-1].n:,} tokens."
        yield "" if self.match.is_construction else "This head matches no construction.\n"
        yield from gap_lines([self])

    def findings(self) -> dict[str, Any]:
        return {**super().findings(), "note": GAP_NOTE}

    def draw(self, ax: Axes | None = None, divided: bool = False) -> Axes:
        return plot_gap(self, ax, divided=divided)


@checked
def study_checkpoint(
    model: Model,
    task: TaskLike | None = None,
    inputs: Path | Inputs | None = None,
    *,
    tokenizer: Tokenizer | None = None,
    column: str | None = None,
    samples: int | None = None,
    positions: Positions = None,
    lengths: Lengths = (),
    ablation: bool = False,
    singly: bool = True,
    needed_head: Address | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> TaskStudy | InputStudy:
    """`study_task` or `study_inputs` of a folder, a hub name, `reference` or a loaded model.

    `inputs` as one string names a file.
    A model that lacks `needed_head` is refused before it is studied.
    """
    _check_source(inputs, samples, column)
    task = model.task if task is None and isinstance(model, TaskModel) else task
    on_task = task is not None and inputs is None
    if ablation and on_task:
        raise InputError("A task's causal test is the swap-in, which always runs. Drop `ablate=`.")
    count = (SAMPLES if on_task else PROBES) if samples is None else samples
    check_study_size(count)
    ordered = listed_lengths(lengths)
    gap_lengths(ordered, each := gap_samples(samples, ordered))
    reader, solver, listed = _open(model, task, inputs, tokenizer, column, device, progress)
    if needed_head is not None:
        reader.check_head(*needed_head)
    if solver is not None:
        return study_task(
            solver,
            count,
            seed,
            positions=positions,
            lengths=ordered,
            gap_samples=each,
            singly=singly,
            progress=progress,
        )
    return study_inputs(
        reader,
        listed,
        seed,
        probes=count,
        positions=positions,
        lengths=ordered,
        gap_samples=each,
        ablation=ablation,
        progress=progress,
    )


@checked
def checkpoint_gap(
    model: Model,
    task: TaskLike | None = None,
    inputs: Path | Inputs | None = None,
    *,
    layer: int,
    head: int = 0,
    tokenizer: Tokenizer | None = None,
    column: str | None = None,
    lengths: Lengths = (),
    pattern: str | None = None,
    hops: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> MatchedGap:
    """One head's gap against length, for `pattern` or else for the pattern that it matches.

    A head that matches nothing is measured against one hop of the task, against the file's
    targets, or else against its closest pattern.
    """
    _check_source(inputs, samples, column)
    task = model.task if task is None and isinstance(model, TaskModel) else task
    count = GAP_SAMPLES if samples is None else samples
    ordered = gap_lengths(lengths, count)
    if bool(ordered) == (inputs is not None):
        raise InputError("Give `lengths=`, or else `inputs=`, whose own lengths are then used.")
    if hops is not None and (task is None or inputs is not None):
        raise InputError("Only the instances that `task=` draws have hops. Leave out `hops=`.")
    reader, solver, listed = _open(model, task, inputs, tokenizer, column, device, progress)
    reader.check_head(layer, head)
    if solver is not None:
        gap_lengths(ordered, count, solver.task.length)
        solver.task.sample(1, np.random.default_rng(seed), hops=hops)  # refuses too many hops
        if pattern is not None:
            pattern_named(pattern, task_patterns(solver.task))
        match = find(match_task(solver, seed=seed), layer, head)
        aimed = _aimed(match, pattern, hop_pattern(solver.task).name)
        return _with_match(task_gaps(solver, [aimed], ordered, count, seed, hops), match)

    probe_lengths(reader.model.config, ordered, count)
    has_targets = any(item.target is not None for item in listed or ())
    if pattern is not None:
        pattern_named(pattern, [*TOKEN_PATTERNS, *[TARGET] * has_targets])
    matched_on = listed or reader.inputs(default_probes(reader.model.config, seed))
    match = find(score_and_match(reader, matched_on, None, seed, progress, [layer])[1], layer, head)
    aimed = _aimed(match, pattern, TARGET.name if has_targets else match.pattern)
    if listed is None:
        return _with_match(probe_gaps(reader, [aimed], ordered, count, seed), match)
    return _with_match(input_gaps(reader, [aimed], listed, weighing=listed), match)


def task_if_recorded(model: Model) -> TaskLike | None:
    """That of a `TaskModel`, or the built-in task that the model's folder records."""
    if isinstance(model, TaskModel):
        return model.task
    with suppress(InputError):  # a model of the user's own task has heads to read without it
        return OpenModel.of(model).recorded_task()
    return None


def _with_match(curves: Sequence[GapCurve], match: Match) -> MatchedGap:
    [curve] = curves
    if not curve.rows:
        raise InputError(
            f"No input's query has any {curve.pattern} position. Choose another `pattern=`."
        )
    return MatchedGap(**vars(curve), match=match)


def _check_source(inputs: Path | Inputs | None, samples: int | None, column: str | None) -> None:
    if inputs is None and column is not None:
        raise InputError("`column=` names a field of `inputs=`. Give both.")
    if inputs is not None and samples is not None:
        raise InputError("Every line of `inputs=` is used. Drop `samples=`.")


def _open(
    model: Model,
    task: TaskLike | None,
    inputs: Path | Inputs | None,
    tokenizer: Tokenizer | None,
    column: str | None,
    device: str,
    progress: Progress,
) -> tuple[HeadReader, TaskModel | None, list[Input] | None]:
    """The reader, and then the task's model or the file's inputs. With neither, probes are used."""
    opened = OpenModel.of(model, tokenizer, device, task=task).unwrapped()
    listed = given_inputs(inputs, opened, column, progress)
    if task is None:
        return HeadReader.of(opened), None, listed
    solver = TaskModel.of(model if isinstance(model, TaskModel) else opened, task, tokenizer)
    reader = HeadReader.of(solver)
    if listed is None:
        return reader, solver, None
    where = str(inputs) if isinstance(inputs, str | Path) else "The inputs"
    return reader, None, _with_targets(solver, listed, where)


def _with_targets(model: TaskModel, inputs: Sequence[Input], source: str) -> list[Input]:
    """A query that is a pointer, and has no target yet, gets the position that it leads to."""
    task, aimed = model.task, []
    for number, item in enumerate(inputs, 1):
        try:
            ids = model.task_ids(item.ids[: item.position + 1])
            if item.target is None and isinstance(task, Task) and ids[-1] in task.pointer_ids:
                item = replace(item, target=task.follow(ids, item.position))
        except InputError as error:
            raise InputError(f"{source}, input {number}: {error} Mend it.") from error
        aimed.append(item)
    return aimed


def _aimed(match: Match, asked: str | None, if_unmatched: str | None) -> Match:
    """The match, with the pattern whose gap is to be measured."""
    pattern = asked or (match.pattern if match.construction else if_unmatched)
    if pattern is None:
        raise InputError("The inputs are too few to match this head. Name a `pattern=`.")
    return match if pattern == match.pattern else replace(match, pattern=pattern, construction=None)
