"""The material of a needle test: natural text, and the tokens that needles are made of."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory import InputError
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.inputs.files import read_passages
from ropeproof.verify.inputs.tokens import as_inputs, encode, encode_bare, several, usable_tokenizer
from ropeproof.verify.models.limits import common_ids, vocabulary_size
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer

MAX_CHARACTERS = 6_000_000
"""The rest of a text is not used. These hold more tokens than the longest run."""
LEAST_WORDS = 8

Passages = str | Path | Iterable[int] | Iterable[str | Sequence[int]] | Mapping[str, Any]
"""A text, a file, or token ids; or several, or a tokenizer's batch, which are joined."""


@dataclass(frozen=True, eq=False)
class Filler(Result):
    ids: Ids
    words: Ids
    """The tokens that needles are made of."""
    first: tuple[int, ...] = ()
    """What the tokenizer puts before a text, such as BOS. It stands nowhere else."""

    def split(self, tokens: int) -> tuple["Filler", "Filler"]:
        """The first `tokens` and the rest. The two share no word of their needles either."""
        return (
            replace(self, ids=self.ids[:tokens], words=self.words[0::2]),
            replace(self, ids=self.ids[tokens:], words=self.words[1::2]),
        )


def filler_for(
    config: PreTrainedConfig | Model,
    text: Passages | None = None,
    tokenizer: Tokenizer | None = None,
) -> Filler:
    """`text` in a model's tokens. The default is the prose of Python's built-in help."""
    opened, ids = OpenModel.of(config, tokenizer), list[int]()
    if text is None or isinstance(text, Path):
        text = _help_prose() if text is None else read_passages(text)
    for is_text, passages in groupby(several(text), lambda passage: isinstance(passage, str)):
        if is_text:
            joined = "".join(f"{passage}\n" for passage in passages)[:MAX_CHARACTERS]
            ids += encode_bare(joined, opened.needed_tokenizer())
        else:
            ids += (token for item in as_inputs(passages) for token in item.ids)
    size, words = vocabulary_size(opened.config), common_ids(opened.config)
    if (stray := next((token for token in ids if not 0 <= token < size), None)) is not None:
        raise InputError(f"The id {stray} is out of range. This model's run from 0 to {size - 1}.")
    if len(words) < LEAST_WORDS:
        raise InputError(f"Needles need {LEAST_WORDS} ordinary tokens. This model has fewer.")
    first = _first_tokens(opened.config, usable_tokenizer(opened))
    return Filler(np.array([i for i in ids if i not in first], dtype=np.int64), words, first)


def _first_tokens(config: PreTrainedConfig, tokenizer: Tokenizer | None) -> tuple[int, ...]:
    """What the tokenizer puts before a text. Without a tokenizer, the configuration's BOS."""
    if tokenizer is None:
        bos = getattr(config.get_text_config(), "bos_token_id", None)
        return (bos,) if isinstance(bos, int) and 0 <= bos < vocabulary_size(config) else ()
    word = tokenizer.decode(common_ids(config)[:1].tolist(), clean_up_tokenization_spaces=False)
    whole = encode(word, tokenizer)
    return tuple(whole[: len(whole) - len(encode_bare(word, tokenizer))])


def _help_prose() -> list[str]:
    """Its paragraphs of sentences, once each: the topics repeat one another, and hold code."""
    paragraphs = (" ".join(part.split()) for page in topics.values() for part in page.split("\n\n"))
    prose = re.compile(r"(?!.*(>>>|::=|\|))[A-Z].{40,}[.:]")
    return list(dict.fromkeys(filter(prose.fullmatch, paragraphs)))
