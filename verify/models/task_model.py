"""A model together with the task that it is meant to solve."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ropeproof.theory import (
    PAD,
    TASKS,
    BaseTask,
    Ids,
    InputError,
    InputWarning,
    Instances,
    Result,
    RunError,
    Task,
    TaskLike,
    checked,
    first_line,
    task_named,
)
from ropeproof.verify.exhaustion import is_out_of_memory
from ropeproof.verify.models.folders import (
    BUILT_IN_FORMAT,
    locate,
    read_record,
    recorded_task,
    task_of_folder,
)
from ropeproof.verify.models.gptj import needs_longer_table, with_longer_table
from ropeproof.verify.models.hub import may_be_missed
from ropeproof.verify.models.interception import on_output, running
from ropeproof.verify.models.loading import load_config, load_model, load_tokenizer

TOKENS_PER_BATCH = 4096


@dataclass(frozen=True, eq=False)
class TaskModel(Result):
    model: PreTrainedModel
    task: BaseTask
    token_ids: Ids
    """The model's id for each of the task's ids."""
    record: dict[str, Any] | None = None
    """What `ropeproof.json` says about the model, if its folder has one."""

    @classmethod
    def of(
        cls,
        model: "HeldModel",
        task: TaskLike | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        device: str = "cpu",
    ) -> "TaskModel":
        """A name, a folder or a loaded model, with a task. Without one, its folder must record it.

        A loaded model with a task object has the task's own ids, unless its folder records that
        task's tokens. With a task's name, it has the sizes and ids of the place it was loaded from.
        A `TaskModel` keeps its id for each token, and its sizes unless another task is given. A
        `tokenizer` gives the ids in every case.
        `device` applies to a model that is given by name.
        """
        if isinstance(model, str | Path):
            task = _recorded(model) if task is None else task
            return load_task_model(model, task, device, tokenizer=tokenizer)
        if isinstance(model, TaskModel):
            return model._with(task, tokenizer)
        if not hasattr(model, "config"):
            raise InputError(f"This needs a Hugging Face model, not a {type(model).__name__}.")
        source = model.config.name_or_path
        if isinstance(task, BaseTask) and not _records_tokens_of(source, task):
            source = ""
        settings, record = _as_recorded(source, source, _recorded(source) if task is None else task)
        ids = _token_ids(settings, model.config, tokenizer, source, "The model")
        return cls(model, settings, ids, record)

    def _with(
        self, task: TaskLike | None, tokenizer: PreTrainedTokenizerBase | None
    ) -> "TaskModel":
        wanted = self.task if task is None or task == self.task.name else task_named(task)
        if tokenizer is not None:
            ids = _tokenizer_ids(wanted, self.model.config, tokenizer)
        elif wanted is self.task:
            return self
        else:
            held = dict(zip(self.task.vocabulary, self.token_ids.tolist(), strict=False))
            ids = _spelled_ids(wanted, held, f"This model of the {self.task.name} task")
        return replace(self, task=wanted, token_ids=ids)

    def with_positions(self, length: int) -> "TaskModel":
        """Itself, or a copy with a longer table of angles if it is a GPT-J that needs one."""
        if not needs_longer_table(self.model.config, length):
            return self
        return replace(self, model=with_longer_table(self.model, length))

    def encode(self, ids: Ids) -> torch.Tensor:
        """The task's ids as the model's, on its device."""
        return torch.as_tensor(self.token_ids[ids], device=self.model.device)

    @cached_property
    def _task_id_of(self) -> dict[int, int]:
        return {own: index for index, own in enumerate(self.token_ids.tolist())}

    def task_ids(self, ids: Sequence[int]) -> list[int]:
        """The model's ids as the task's."""
        known = self._task_id_of
        if unknown := [token for token in ids if token not in known]:
            raise InputError(f"The id {unknown[0]} is not a token of the {self.task.name} task.")
        return [known[token] for token in ids]

    @torch.no_grad()
    def logit_lens(self) -> torch.nn.Module:
        """The part that gives the model's last hidden state, and then its unembedding."""
        calls, base = [], self.model.base_model
        with running(self.model), on_output(base.children(), lambda *call: calls.append(call)):
            last = base(self.encode(np.ones((1, 1), np.int64)), use_cache=False)[0]
        norm, _, output = calls[-1]
        if base is self.model or not (
            isinstance(output, torch.Tensor) and torch.equal(output, last)
        ):
            raise RunError("This model has no final norm, so its layers cannot be read out.")
        return torch.nn.Sequential(norm, self.model.get_output_embeddings())

    @torch.no_grad()
    def last_logits(self, ids: Ids) -> torch.Tensor:
        """(count, model vocabulary) logits at the last position, from plain forward passes."""
        batches = self.encode(ids).split(max(1, TOKENS_PER_BATCH // ids.shape[1]))
        outputs = (self.model(batch, logits_to_keep=1, use_cache=False) for batch in batches)
        with running(self.model):
            return torch.cat([output.logits[:, -1] for output in outputs])

    def check_runs(self) -> None:
        """Transformers loads some configurations that it cannot run; each fails in its own way."""
        ids = self.task.sample(1, np.random.default_rng(0)).ids
        try:
            self.last_logits(ids)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"Stock transformers cannot run this model: {first_line(error)}\n"
                "Check its configuration, above all rotary_dim, n_head and return_dict."
            ) from error

    def correct(self, instances: Instances) -> NDArray[np.bool_]:
        """Whether the model's top token is the answer, for each instance."""
        right = top_tokens(self.last_logits(instances.ids)) == self.encode(instances.answers)
        return right.cpu().numpy()

    def accuracy_by_hops(self, instances: Instances) -> dict[int, float]:
        return instances.share_by_hops(self.correct(instances))


HeldModel: TypeAlias = TaskModel | PreTrainedModel | str | Path
"""What `TaskModel.of` takes."""


def top_tokens(logits: torch.Tensor) -> torch.Tensor:
    """The model's answers. A NaN is no answer, and must not pass for a wrong one."""
    if logits.isnan().any():
        raise RunError("The model's logits hold NaN. Check its weights, and run it in float32.")
    return logits.argmax(-1)


@checked
def load_task_model(
    name: str | Path,
    task: TaskLike,
    device: str = "cpu",
    hops: int | None = None,
    max_length: int | None = None,
    *,
    tokenizer: PreTrainedTokenizerBase | None = None,
) -> TaskModel:
    """Open MODEL (a folder, a hub name or `reference`) for a task, as `task_named` reads it.

    A named built-in task has the sizes in the folder's record, else the paper's. `max_length`
    extends GPT-J's table of angles, which otherwise ends at `n_positions`. A `tokenizer` stands in
    for the model's own.
    """
    source = locate(name, task)
    settings, record = _as_recorded(name, source, task)
    if hops is not None:
        settings = settings.with_hops(hops)
    token_ids = _token_ids(settings, load_config(source), tokenizer, source, str(name))
    loaded = TaskModel(load_model(source, device), settings, token_ids, record)
    loaded = loaded.with_positions(max(max_length or 0, settings.length))
    loaded.check_runs()
    return loaded


def _recorded(name: str | Path) -> str:
    if not (name and (task := task_of_folder(name))):
        raise InputError(
            'This model records no task. Add task="number", task="letter", or a task of your own.'
        )
    return task


def _records_tokens_of(source: str, task: BaseTask) -> bool:
    """Whether `source` was trained on this task of the user's, with its tokens in any order."""
    held = ((source and read_record(source)) or {}).get("task", {})
    return held.get("name") == task.name and {*held.get("vocabulary", ())} == {*task.vocabulary}


def _as_recorded(
    name: str | Path, source: str, task: TaskLike
) -> tuple[BaseTask, dict[str, Any] | None]:
    """The task, with the sizes in the record of `source` if it is only named; and that record."""
    settings = task_named(task)
    if not source or (record := read_record(source)) is None:
        return settings, None
    own, built_in = record["task"]["name"], record["format"] == BUILT_IN_FORMAT
    if (own, built_in) != (settings.name, isinstance(settings, Task)):
        remedy = f"Use --task {own}" if built_in else "Give a task of that name"
        raise InputError(f"{name} is a model of the {own} task. {remedy}.")
    if built_in and not isinstance(task, BaseTask):
        settings = recorded_task(record)
    elif not built_in and record["task"] != {"name": own, **settings.settings}:
        message = f"The {own} task has changed since {name} was trained. It is used as it is."
        warnings.warn(message, InputWarning, stacklevel=4)
    return settings, record


def _own_tokenizer(source: str) -> PreTrainedTokenizerBase | None:
    # The authors' folders hold a `tokenizer.json` in a format of their own.
    is_folder = Path(source).is_dir()
    if not source or (is_folder and not (Path(source) / "tokenizer_config.json").is_file()):
        return None
    try:
        return load_tokenizer(source)
    except InputError:
        if is_folder or may_be_missed(source, "tokenizer_config.json"):
            raise
        return None  # a hub model need not have a tokenizer


def _token_ids(
    task: BaseTask,
    config: PreTrainedConfig,
    given: PreTrainedTokenizerBase | None,
    source: str,
    name: str,
) -> Ids:
    """A given tokenizer's ids, else those of the one at `source`, else the task's own.

    A built-in task passes over a tokenizer at `source` that does not spell all of its tokens.
    """
    if given is not None:
        return _tokenizer_ids(task, config, given)
    found = _own_tokenizer(source)
    if found is None or (isinstance(task, Task) and _lacking(task, _vocabulary(found, config))):
        return _own_ids(task, config.get_text_config().vocab_size, name)
    return _tokenizer_ids(task, config, found)


def _tokenizer_ids(
    task: BaseTask, config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase
) -> Ids:
    if not hasattr(tokenizer, "get_vocab"):
        raise InputError("The tokenizer must be a loaded one. Open it with load_tokenizer.")
    owner = f"The tokenizer of {getattr(tokenizer, 'name_or_path', '') or 'this model'}"
    return _spelled_ids(task, _vocabulary(tokenizer, config), owner)


def _vocabulary(tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, int]:
    """Without the tokens that the model has no embedding for."""
    size = config.get_text_config().vocab_size
    return {token: own for token, own in tokenizer.get_vocab().items() if own < size}


def _lacking(task: BaseTask, vocabulary: Mapping[str, int]) -> list[str]:
    return [token for token in task.vocabulary if token != PAD and token not in vocabulary]


def _spelled_ids(task: BaseTask, vocabulary: Mapping[str, int], owner: str) -> Ids:
    if lacking := _lacking(task, vocabulary):
        raise InputError(
            f"{owner} lacks the token {lacking[0]!r} of the {task.name} task. "
            "Use the vocabulary that the model was trained on."
        )
    ids = [vocabulary[token] for token in task.vocabulary if token != PAD]
    if len(set(ids)) < len(ids):
        raise InputError(f"{owner} gives two tokens one id. Mend or remove it.")
    return np.array([vocabulary.get(token, 0) for token in task.vocabulary])


def _own_ids(task: BaseTask, vocab_size: int, name: str) -> Ids:
    """The authors' ids. Embedding tables are often padded, so spare rows are allowed."""
    size = len(task.vocabulary)
    others = {len(other.vocabulary) for other in TASKS.values() if other.name != task.name}
    if vocab_size < size or vocab_size in others - {size}:
        raise InputError(
            f"{name} has {vocab_size} token ids, but the {task.name} task has {size}. "
            "Check --task and the model."
        )
    return np.arange(size)
