"""Examining a model for its report, with little or with full effort."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ropeproof.theory import InputError, RunError, TaskLike, checked
from ropeproof.verify.context import ContextStudy, study_context
from ropeproof.verify.heads import (
    MAX_INPUT_LENGTH,
    Inputs,
    Readable,
    Tokenizer,
    longest_input,
    own_tokenizer,
    unwrapped,
)
from ropeproof.verify.lengths import LengthStudy, study_lengths
from ropeproof.verify.matching import Study, TaskStudy, closeups, notable, study_checkpoint
from ropeproof.verify.models import TaskModel, is_gptj, task_of_folder
from ropeproof.verify.progress import Progress, silent
from ropeproof.verify.report.own.findings import ModelReport
from ropeproof.verify.report.own.page import write_page
from ropeproof.verify.report.pages import report_folder

SHORTEST_GAP = 16


@dataclass(frozen=True)
class Effort:
    notable_heads: int
    gap_samples: int
    gap_doublings: int
    """Of a task's length, or of `SHORTEST_GAP`."""
    length_samples: int
    prefixes: int
    longest_task: int
    """As a multiple of a task's length."""
    longest_text: int
    ablation: bool


QUICK = Effort(6, 16, 5, 128, 4, 32, 4096, ablation=False)
FULL = Effort(24, 32, 7, 512, 8, 192, 8192, ablation=True)


@checked
def report_model(
    model: Readable,
    task: TaskLike | None = None,
    inputs: Path | Inputs | None = None,
    *,
    out: Path | str | None = None,
    tokenizer: Tokenizer | None = None,
    column: str | None = None,
    full: bool = False,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> ModelReport:
    """Study the heads of any model that `study_checkpoint` reads, and find where it breaks.

    A folder that records a built-in task is studied on that task. With `out`, the page is written
    into that folder, which may replace only an earlier report.
    """
    effort, is_named = FULL if full else QUICK, isinstance(model, str | Path)
    if task is None and isinstance(model, str | Path):
        with suppress(InputError):  # a model of the user's own task has heads to read without it
            task = task_of_folder(model)
    with nullcontext() if out is None else report_folder(out) as folder:
        solver = None
        if task is not None or isinstance(model, TaskModel):
            held = model if isinstance(model, str | Path | TaskModel) else unwrapped(model)
            solver = TaskModel.of(held, task, tokenizer, device)
        study = study_checkpoint(
            model if solver is None else solver,
            None if solver is None else solver.task,
            inputs,
            tokenizer=tokenizer,
            column=column,
            ablation=effort.ablation and solver is None,
            seed=seed,
            device=device,
            progress=progress,
        )
        progress("Looking closely at the notable heads.")
        chosen, at = notable(study, effort.notable_heads), _gap_lengths(study, effort)
        close = closeups(study, chosen, at, effort.gap_samples, seed)
        lengths, context, reason = None, None, None
        try:
            if solver is None:
                context = _context(study, inputs is not None, effort, seed, progress)
            else:
                lengths = _lengths(solver, effort, seed, progress)
        except (InputError, RunError) as error:
            reason = " ".join(str(error).split())
        loaded = study.reader.model
        settings = {
            "model": str(model) if is_named else loaded.name_or_path or type(loaded).__name__,
            "task": task if isinstance(task, str) else solver and solver.task.name,
            "inputs": inputs if isinstance(inputs, str | Path | None) else "given in Python",
            "column": column,
            "full": full,
            "seed": seed,
            "device": str(loaded.device),
        }
        report = ModelReport(settings, study, close, lengths, context, reason)
        if folder:
            progress("Drawing the page.")
            write_page(report, folder)
    return report


def _gap_lengths(study: Study, effort: Effort) -> list[int]:
    doubled = [2**times for times in range(effort.gap_doublings + 1)]
    if isinstance(study, TaskStudy):
        return sorted({_within_reach(study.model, factor) for factor in doubled[:-1]})
    longest = longest_input(study.reader.model.config)
    return sorted({min(SHORTEST_GAP * factor, longest) for factor in doubled})


def _within_reach(solver: TaskModel, factor: int) -> int:
    """A multiple of the task's length, or the most that the model takes. GPT-J can be extended."""
    config = solver.model.config
    longest = MAX_INPUT_LENGTH if is_gptj(config) else longest_input(config)
    return min(solver.task.length * factor, longest)


def _lengths(solver: TaskModel, effort: Effort, seed: int, progress: Progress) -> LengthStudy:
    return study_lengths(
        solver,
        f"{solver.task.length}..{_within_reach(solver, effort.longest_task)}",
        samples=effort.length_samples,
        prefixes=effort.prefixes,
        seed=seed,
        progress=progress,
    )


def _context(
    study: Study, own_inputs: bool, effort: Effort, seed: int, progress: Progress
) -> ContextStudy:
    """A model without a tokenizer cannot read the usual filler, so it gets the user's inputs."""
    model, tokenizer, text = study.reader.model, study.reader.tokenizer, None
    if model.name_or_path:
        task_of_folder(model.name_or_path)  # asks for the task, if it is the user's own
    try:
        tokenizer = own_tokenizer(model.config) if tokenizer is None else tokenizer
    except InputError as error:
        if not own_inputs:
            raise InputError("The model has no tokenizer. Give --inputs with input_ids.") from error
        text = [item.ids for item in study.inputs]
    return study_context(
        model,
        text=text,
        tokenizer=tokenizer,
        longest_run=effort.longest_text,
        samples=effort.length_samples,
        prefixes=effort.prefixes,
        seed=seed,
        progress=progress,
    )
