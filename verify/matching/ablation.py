"""Silencing named heads, beside as many random ones, to see whether the model needs them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.results import Result
from ropeproof.verify.heads.reader import HeadReader, intervene
from ropeproof.verify.inputs.tokens import Input, Inputs, batches
from ropeproof.verify.matching.matches import Address, Match
from ropeproof.verify.matching.token_patterns import seen_before
from ropeproof.verify.models.limits import checked_ids, vocabulary_size
from ropeproof.verify.models.opened import Model, Tokenizer

CONTROLS = 5
MAX_ABLATED_LENGTH = 2048
"""Every position's logits are held at once."""


@dataclass(frozen=True)
class Prediction(Result):
    """How well the model predicts next tokens."""

    copied: float | None
    """The share right where a token and the next have occurred together before, if any have."""
    loss: float
    """The mean over all tokens, in nats."""


@dataclass(frozen=True)
class Ablated(Result):
    name: str
    heads: tuple[Address, ...]
    silenced: Prediction
    controls: list[Prediction]
    """Each with as many heads from outside every group; empty if there are too few of those."""


@dataclass(frozen=True)
class Ablation(Result):
    intact: Prediction
    groups: list[Ablated]

    def table(self) -> list[dict[str, Any]]:
        """The intact model, then each group silenced, and each of its controls."""
        rows = [{"group": None, "silenced": "nothing", **vars(self.intact)}]
        for group in self.groups:
            rows += [{"group": group.name, "silenced": "the group", **vars(group.silenced)}]
            rows += ({"group": group.name, "silenced": "others", **vars(x)} for x in group.controls)
        return rows


def by_pattern(matches: Iterable[Match]) -> dict[str, list[Address]]:
    """The heads that match each pattern."""
    groups: dict[str, list[Address]] = {}
    for match in matches:
        if match.construction:
            groups.setdefault(str(match.pattern), []).append(match.address)
    return groups


def check_ablatable(model: PreTrainedModel, inputs: Sequence[Input]) -> None:
    if model.get_output_embeddings() is None:
        raise InputError("This model has no lm_head, so it predicts nothing. Leave out ablation.")
    if (longest := max(len(item.ids) for item in inputs)) > MAX_ABLATED_LENGTH:
        raise InputError(
            f"An input has {longest:,} tokens. For ablation, shorten it to {MAX_ABLATED_LENGTH:,}."
        )


@checked
def ablate(
    model: Model,
    groups: Mapping[str, Sequence[Address]],
    inputs: Inputs,
    controls: int = CONTROLS,
    seed: int = 0,
    *,
    tokenizer: Tokenizer | None = None,
) -> Ablation:
    """Predictions with the outputs of each group's heads set to zero, and with `controls` draws."""
    reader, rng = HeadReader.of(model, tokenizer), np.random.default_rng(seed)
    listed = reader.inputs(inputs)
    check_ablatable(reader.model, listed)
    named = {(layer, head) for heads in groups.values() for layer, head in heads}
    every = ((layer.index, head) for layer in reader.layers for head in range(layer.head_count))
    spare = [address for address in every if address not in named]

    def one(name: str, heads: Sequence[Address]) -> Ablated:
        count = controls if len(heads) <= len(spare) else 0
        draws = (rng.choice(len(spare), len(heads), replace=False) for _ in range(count))
        random = [_predict(reader, [spare[index] for index in draw], listed) for draw in draws]
        return Ablated(name, tuple(heads), _predict(reader, heads, listed), random)

    return Ablation(_predict(reader, [], listed), [one(*group) for group in groups.items()])


@torch.no_grad()
def _predict(
    reader: HeadReader, silenced: Sequence[Address], inputs: Sequence[Input]
) -> Prediction:
    model = reader.model
    copied, losses = [], []
    for batch in batches(inputs):
        ids = checked_ids([item.ids for item in batch], model.config)
        with intervene(reader, dict.fromkeys(silenced, 0)):
            logits = model(ids.to(model.device), use_cache=False).logits[:, :-1]
        pairs = ids[:, :-1] * vocabulary_size(model.config) + ids[:, 1:]
        copied.append((logits.argmax(-1).cpu() == ids[:, 1:]).numpy()[seen_before(pairs.numpy())])
        for row, following in zip(logits, ids[:, 1:].to(model.device), strict=True):
            losses.append(cross_entropy(row.float(), following, reduction="none"))
    right = np.concatenate(copied)
    return Prediction(float(right.mean()) if right.size else None, float(torch.cat(losses).mean()))
