"""The material of a needle test: natural text, and the tokens that needles are made of."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pydoc_data.topics import topics

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory import Ids, InputError
from ropeproof.verify.heads import (
    Tokenizer,
    common_ids,
    encode,
    encode_bare,
    own_tokenizer,
    vocabulary_size,
)

MAX_TOKENS = 2_000_000
"""Passages that begin past this are not tokenised."""
LEAST_WORDS = 8

Passages = str | Iterable[str | Sequence[int]]
"""One text, or several texts or lists of token ids, which are joined."""


@dataclass(frozen=True, eq=False)
class Filler:
    ids: Ids
    words: Ids
    """The tokens that needles are made of."""
    first: tuple[int, ...] = ()
    """What the tokenizer puts before a text, such as BOS."""

    def split(self, tokens: int) -> tuple["Filler", "Filler"]:
        """The first `tokens` and the rest. The two share no word of their needles either."""
        return (
            replace(self, ids=self.ids[:tokens], words=self.words[0::2]),
            replace(self, ids=self.ids[tokens:], words=self.words[1::2]),
        )


def filler_for(
    config: PreTrainedConfig, text: Passages | None = None, tokenizer: Tokenizer | None = None
) -> Filler:
    """`text` in a model's tokens. The default is the prose of Python's built-in help."""
    own = cache(lambda: own_tokenizer(config) if tokenizer is None else tokenizer)
    ids: list[int] = []
    first: list[int] = []
    for passage in _help_prose() if text is None else [text] if isinstance(text, str) else text:
        if len(ids) >= MAX_TOKENS:
            break
        if not isinstance(passage, str):
            ids += map(int, passage)
            continue
        if not ids:
            whole, bare = encode(passage, own()), encode_bare(passage, own())
            first = whole[: len(whole) - len(bare)]
        ids += encode_bare(passage + "\n", own())
    size, words = vocabulary_size(config), common_ids(config)
    if (stray := next((token for token in ids if not 0 <= token < size), None)) is not None:
        raise InputError(f"The id {stray} is out of range. This model's run from 0 to {size - 1}.")
    if len(words) < LEAST_WORDS:
        raise InputError(f"Needles need {LEAST_WORDS} ordinary tokens. This model has fewer.")
    return Filler(np.array(ids, dtype=np.int64), words, tuple(first))


def _help_prose() -> list[str]:
    """Its paragraphs of sentences, once each: the topics repeat one another, and hold code."""
    paragraphs = (" ".join(part.split()) for page in topics.values() for part in page.split("\n\n"))
    prose = re.compile(r"(?!.*(>>>|::=|\|))[A-Z].{40,}[.:]")
    return list(dict.fromkeys(filter(prose.fullmatch, paragraphs)))
