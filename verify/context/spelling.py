"""Sentences as a model's tokens, and whether its reply gives an answer."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.inputs.chats import around_a_message
from ropeproof.verify.inputs.tokens import encode, encode_bare
from ropeproof.verify.models.opened import Tokenizer

_LETTER = r"[^\W_\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
"""Or a digit, of a script that puts spaces between its words."""
_MARKS = str.maketrans("‘’“”−", "''\"\"-")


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
    """An answer, which is compared as text. So it may be given in any tokens."""

    speller: Speller
    ids: Ids
    anywhere: bool
    """Whether it may stand anywhere in the reply. Otherwise the reply must begin with it."""
    in_full: bool = False
    """Whether the reply is written to its end, and not only until it is right or wrong."""

    @cached_property
    def text(self) -> str:
        return self.speller.text(self.ids).strip()

    def reply(self, written: Ids) -> tuple[str, bool]:
        """Its text, and whether it has ended: at a special token or, outside a chat, its line."""
        ends = np.flatnonzero(np.isin(written, self.speller.special))
        text = self.speller.text(written[: min(ends, default=None)])
        line = None if self.speller.chat else re.match(r"\W*\w.*(?=\n)", text)
        return (line[0], True) if line else (text, bool(len(ends)))

    def verdict(self, written: Ids, has_room: bool) -> bool | None:
        """Whether a reply that begins so is right. None if more of it must be written."""
        reply, has_ended = self.reply(written)
        if not has_room or has_ended:
            return self._is_in(reply)
        unfinished = r"[\w.,\ufffd]*$" if self.anywhere else r"[\w\ufffd]*$"
        if not self.in_full and self._is_in(re.sub(unfinished, "", reply)):
            return True
        begun = re.sub(r"^\W+", "", self._plain(reply))
        could_be = self.anywhere or self._plain(self.text).startswith(begun)
        return None if self.in_full or could_be else False

    def _is_in(self, reply: str) -> bool:
        """As whole words and numbers: 482 is not in 4821, nor 5 in −5, nor 3 in 3.75."""
        answer = self._plain(self.text)
        answer = answer.rstrip(".,;:!?。") or answer
        left, right = ("" if self.anywhere else r"^\W*"), ""
        if re.match(_LETTER, answer[0]):
            left += f"(?<!{_LETTER})" + r"(?<!\d\.)(?<!(?<!\w)-)" * answer[0].isdigit()
        if re.match(_LETTER, answer[-1]):
            right += f"(?!{_LETTER})" + r"(?!\.\d)" * (answer[-1].isdigit() and self.anywhere)
        return bool(re.search(left + re.escape(answer) + right, self._plain(reply)))

    def _plain(self, text: str) -> str:
        """One spelling of spaces, quotes, numbers and case. The answer A is not the word a."""
        text = " ".join(unicodedata.normalize("NFKC", text).translate(_MARKS).split())
        if self.anywhere:
            text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\d)\.0+(?!\d)", "", text)
            text = re.sub(r"(\d\.\d*[1-9])0+(?!\d)", r"\1", text)
        return text.casefold() if len(self.text) > 1 else text
