"""Sentences as a model's tokens, and whether its reply gives an answer."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.inputs.chats import around_a_message
from ropeproof.verify.inputs.tokens import encode, encode_bare
from ropeproof.verify.models.opened import Tokenizer


@dataclass(frozen=True, eq=False)
class Speller:
    tokenizer: Tokenizer
    word: str
    """Any word that the tokenizer knows."""
    chat: bool = False

    def ids(self, text: str) -> Ids:
        """As they would stand after other text. Some tokenizers open a text with a space."""
        word, both = (encode_bare(each, self.tokenizer) for each in (self.word, self.word + text))
        is_apart = both[: len(word)] == word
        return np.array(both[len(word) :] if is_apart else encode_bare(text, self.tokenizer), int)

    def text(self, ids: Ids) -> str:
        return str(self.tokenizer.decode(ids.tolist(), clean_up_tokenization_spaces=False))

    @cached_property
    def first(self) -> tuple[int, ...]:
        """What the tokenizer puts before a text, such as BOS."""
        whole = encode(self.word, self.tokenizer)
        return tuple(whole[: len(whole) - len(encode_bare(self.word, self.tokenizer))])

    @cached_property
    def frame(self) -> tuple[Ids, str]:
        """What stands before the filler, and between a question and its reply."""
        if not self.chat:
            return np.array(self.first, int), ""
        before, after = around_a_message(self.tokenizer)
        return np.array(encode_bare(before, self.tokenizer), int), after

    @cached_property
    def special(self) -> list[int]:
        """Any of these ends a reply."""
        added = self.tokenizer.added_tokens_decoder.items()
        return [*self.tokenizer.all_special_ids, *(i for i, token in added if token.special)]

    def answer_ids(self, answer: str, after: str) -> Ids:
        """The likeliest tokens for `answer`, where it follows `after`."""
        ids = self.ids(f" {answer}")
        if after[-1:].isspace():
            ids = self.ids(f"\n{answer}")[len(self.ids("\n")) :]
        if not len(ids) or np.isin(ids, self.special).any():
            raise InputError(f"The model's tokenizer cannot spell the answer {answer!r:.40}.")
        return ids


@dataclass(frozen=True, eq=False)
class Wanted:
    """An answer, which is compared as text. So it may be given in any tokens, and in any case."""

    speller: Speller
    ids: Ids
    anywhere: bool
    """Whether it may stand anywhere in the reply. Otherwise the reply must begin with it."""
    in_full: bool = False
    """Whether the reply is written to its end, and not only until it is right or wrong."""

    @cached_property
    def text(self) -> str:
        return self.speller.text(self.ids).strip()

    def reply(self, written: Ids) -> str:
        ends = np.flatnonzero(np.isin(written, self.speller.special))
        return self.speller.text(written[: min(ends, default=None)])

    def verdict(self, written: Ids, has_room: bool) -> bool | None:
        """Whether a reply that begins so is right. None if more of it must be written."""
        goes_on = has_room and not np.isin(written, self.speller.special).any()
        if goes_on and self.in_full:
            return None
        reply, answer = (" ".join(t.casefold().split()) for t in (self.reply(written), self.text))
        reply += " " * self.reply(written)[-1:].isspace()
        if not self.anywhere:
            reply = re.sub(r"^\W+", "", reply)
        # 482 is not in 4821. Scripts that put no space between words have no such edges.
        edges = r"(?<![a-z0-9])", r"(?![a-z0-9])"
        left, right = (e * _is_plain(answer[end]) for e, end in zip(edges, (0, -1), strict=True))
        find = re.search if self.anywhere else re.match
        if found := find(left + re.escape(answer) + right, reply):
            return None if goes_on and right and found.end() == len(reply) else True
        return None if goes_on and (self.anywhere or answer.startswith(reply)) else False


def _is_plain(sign: str) -> bool:
    return sign.isascii() and sign.isalnum()
