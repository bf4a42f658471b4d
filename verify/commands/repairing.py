"""The command that repairs a model: a language model, or the model of a task."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ropeproof.theory.tasks.base import Placement
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.commands.arguments import FOR_LANGUAGE, FOR_TASKS, command, passages, refuse
from ropeproof.verify.support.progress import Progress, silent

if TYPE_CHECKING:
    from ropeproof.verify.context.filler import Passages
    from ropeproof.verify.models.opened import Model, Tokenizer
    from ropeproof.verify.repair.language.results import LanguageRepair
    from ropeproof.verify.repair.repairs import Repair


@command
def repair(
    model: "Model",
    *,
    max_length: int,
    out: str | Path,
    task: TaskLike | None = None,
    inputs: "Passages | None" = None,
    column: str | None = None,
    chat: bool = False,
    max_loss: float | None = None,
    answer: Placement = "anywhere",
    hops: int | None = None,
    samples: int | None = None,
    prefixes: int = 8,
    seed: int = 0,
    dtype: Literal["float32", "bfloat16", "float16"] = "float32",
    revision: str | None = None,
    device: str = "cpu",
    tokenizer: "Tokenizer | None" = None,
    progress: Progress = silent,
) -> "Repair | LanguageRepair":
    """Edit a copy of a trained model to work on long inputs.

    A language model is fitted on short texts, and then run on long ones, before and after. If it
    gains nothing or loses too much, the exit status is 1 and nothing is written. A stopped run
    resumes.

    The model of a task aims at 99% accuracy, and is then certified, or searched for failures. The
    exit status is 1 if the aim is missed, or if the verdict is refuted or undecided.

    Args:
      inputs: Text to fit on: plain text, CSV or JSON [the model's own samples].
      max_loss: The share by which perplexity may rise, or accuracy fall [0.03].
      samples: Inputs a length [1024 for a task, or else 256].

    Examples:
      ropeproof repair EleutherAI/pythia-70m --max-length 8192 --out pythia-8k
      ropeproof repair my-model --task letter --max-length 1000 --out repaired
    """
    import torch

    from ropeproof.verify.context.trials import text_count
    from ropeproof.verify.models.opened import OpenModel
    from ropeproof.verify.repair import repairs
    from ropeproof.verify.repair.language.repairs import MAX_LOSS, repair_language_model

    shared: dict[str, Any] = {"seed": seed, "device": device, "progress": progress}
    if task := task or getattr(model, "task", None) or OpenModel.of(model).recorded_task():
        unused: dict[str, object] = {"inputs": inputs, "column": column, "chat": chat or None}
        unused |= {"max_loss": max_loss, "tokenizer": tokenizer}
        refuse(unused | {"dtype": dtype != "float32" or None}, FOR_LANGUAGE)
        shared |= {"answer": answer, "hops": hops, "prefixes": prefixes}
        samples = samples or repairs.SAMPLES
        result = repairs.repair(model, task, max_length, out, samples=samples, **shared)
        return replace(result, settings={"hops": len(result.after[-1].by_hops), "samples": samples})

    refuse({"answer": answer != "anywhere" or None, "hops": hops}, FOR_TASKS)
    samples, max_loss = samples or 256, MAX_LOSS if max_loss is None else max_loss
    found = repair_language_model(
        model,
        max_length,
        out,
        text=passages(inputs, column),
        chat=chat,
        max_loss=max_loss,
        texts=text_count(samples, prefixes),
        tokenizer=tokenizer,
        dtype=getattr(torch, dtype),
        **shared,
    )
    return replace(found, settings={"samples": samples, "max_loss": max_loss})
