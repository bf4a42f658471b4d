"""Index, Retrieval and Reflexive on sequences of tokens (Definitions F.1 to F.3).

Index reads letters and positive integers (`a`, `3`). Retrieval reads pairs: a letter, then a letter
or an integer (`ca`, `a4`). Positions count from 0.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import product
from string import ascii_lowercase

from ropeproof.theory.support.errors import InputError

MAX_TOKENS = 10**6
LETTER_NAMES = (*ascii_lowercase, *map("".join, product(ascii_lowercase, repeat=2)))

_LETTER = re.compile("[a-z]+")
_INTEGER = re.compile("[1-9][0-9]{0,17}")
_PAIR = re.compile(f"[a-z]([a-z]|{_INTEGER.pattern})")
_RUN = re.compile("(?P<token>[a-z0-9]{1,20})([*×](?P<count>[0-9]{1,40}))?")


def parse_tokens(text: str) -> list[str]:
    """Tokens in either case, split by spaces or commas. `e1*3` stands for `e1 e1 e1`."""
    tokens: list[str] = []
    for item in unicodedata.normalize("NFKC", text).lower().replace(",", " ").split():
        if not (run := _RUN.fullmatch(item)):
            raise InputError(f"{item[:30]!r} is not a token. Use letters and digits, as in a b 2.")
        count = int(run["count"] or 1)
        if len(tokens) + count > MAX_TOKENS:
            raise InputError(f"Too many tokens. Give at most {MAX_TOKENS:,}.")
        tokens += [run["token"]] * count
    if not tokens:
        raise InputError("There are no tokens. Give some, split by spaces or commas.")
    return tokens


def offset(token: str) -> int:
    """How far left an Index token looks: s for the integer s, and 0 for a letter."""
    if _LETTER.fullmatch(token):
        return 0
    if not _INTEGER.fullmatch(token):
        raise InputError(f"Index reads letters and integers from 1, as in a b 2, not {token!r}.")
    return int(token)


def is_valid(tokens: Sequence[str]) -> bool:
    """Whether every integer of an Index input points inside it."""
    return all(offset(token) <= position for position, token in enumerate(tokens))


def index(tokens: Sequence[str]) -> list[str]:
    """Selective Indexing: the integer s becomes the token s places left, if that is a letter."""
    output = []
    for position, token in enumerate(tokens):
        if offset(token) > position:
            raise InputError(
                f"The {token} at position {position} points before the start. "
                "Put more tokens in front of it."
            )
        source = tokens[position - offset(token)]
        output.append(token if offset(source) else source)
    return output


def index_target(tokens: Sequence[str]) -> list[int]:
    """The position that the last token points at; a letter points at itself."""
    if offset(tokens[-1]) >= len(tokens):
        raise InputError(
            f"The last token, {tokens[-1]}, has no target: it points before the start."
        )
    return [len(tokens) - 1 - offset(tokens[-1])]


def wanted(token: str) -> str | None:
    """The letter that a Retrieval token looks up, or None if it ends in an integer."""
    if not _PAIR.fullmatch(token):
        raise InputError(
            f"Retrieval reads a letter, then a letter or an integer, as in a4 ca, not {token!r}."
        )
    return token[1] if token[1].isalpha() else None


def retrieval_target(tokens: Sequence[str]) -> list[int]:
    """The positions whose left letter the last token wants; `x4` wants x."""
    letter = wanted(tokens[-1]) or tokens[-1][0]
    return [position for position, token in enumerate(tokens) if token[0] == letter]


def _retrieved(tokens: Sequence[str | None]) -> list[str | None]:
    only: dict[str, str | None] = {}  # the one token so far with each left letter
    output: list[str | None] = []
    for token in tokens:
        if token is None:
            output.append(None)
            continue
        letter = wanted(token)
        only[token[0]] = token if only.get(token[0], token) == token else None
        output.append(token if letter is None else only.get(letter))
    return output


def is_proper(tokens: Sequence[str]) -> bool:
    """Whether every letter-letter pair has a match, and all its matches are the same token."""
    return None not in _retrieved(tokens)


def retrieval(tokens: Sequence[str | None]) -> list[str | None]:
    """The pair `xy` becomes the pair at or before it whose left letter is y.

    The result is None where there is no such pair, or several that differ; at the last position
    that is refused. A None from an earlier round stays None, and matches nothing.
    """
    output = _retrieved(tokens)
    if output and output[-1] is None:
        raise InputError(
            f"The last token, {tokens[-1]}, has no match or several that differ. "
            "Give exactly one kind of token that starts with its second letter."
        )
    return output


def reflexive(tokens: Sequence[str]) -> list[str]:
    """The identity."""
    return list(tokens)
