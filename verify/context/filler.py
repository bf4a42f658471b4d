"""The material of a test: natural text, the tokens that needles are made of, and a speller."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory import InputError
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.spelling import Speller
from ropeproof.verify.inputs.files import read_passages
from ropeproof.verify.inputs.tokens import as_inputs, encode_bare, several, usable_tokenizer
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
    speller: Speller | None = field(default=None, repr=False)

    def stretch(self, rng: np.random.Generator, length: int) -> Ids:
        """It starts anywhere, and wraps round. A greater `length` only makes it go on."""
        return self.ids.take(rng.integers(len(self.ids)) + np.arange(length), mode="wrap")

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
    *,
    chat: bool = False,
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
    speller, first = None, _bos(opened.config)
    tokenizer = opened.needed_tokenizer() if chat else usable_tokenizer(opened)
    if tokenizer is not None:
        word = tokenizer.decode(words[:1].tolist(), clean_up_tokenization_spaces=False)
        speller = Speller(tokenizer, word, chat)
        first, _ = speller.first, speller.frame  # a template is refused here
    return Filler(np.array([i for i in ids if i not in first], np.int64), words, first, speller)


def _bos(config: PreTrainedConfig) -> tuple[int, ...]:
    bos = getattr(config.get_text_config(), "bos_token_id", None)
    return (bos,) if isinstance(bos, int) and 0 <= bos < vocabulary_size(config) else ()


def _help_prose() -> list[str]:
    """Its paragraphs of sentences, once each: the topics repeat one another, and hold code."""
    paragraphs = (" ".join(part.split()) for page in topics.values() for part in page.split("\n\n"))
    prose = re.compile(r"(?!.*(>>>|::=|\|))[A-Z].{40,}[.:]")
    return list(dict.fromkeys(filter(prose.fullmatch, paragraphs)))
