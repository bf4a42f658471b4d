"""Hypothesis strategies for the functions' inputs. It is imported on first use."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING

from ropeproof.theory.functions import LETTER_NAMES
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.errors import InputError
from ropeproof.theory.support.ranges import parse_lengths

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

LENGTHS = "2..64"
MAX_DRAWN_LENGTH = 1000  # Hypothesis gives up on examples of a few thousand choices
Spelled = tuple[str, ...]


@checked
def index_inputs(
    integers: int = 16, letters: int = 8, lengths: str | int = LENGTHS
) -> "SearchStrategy[Spelled]":
    """Valid inputs of Index: every integer points inside the sequence."""
    _check_alphabet(integers, letters, len(LETTER_NAMES))
    pointers = [str(integer) for integer in range(1, integers + 1)]
    return token_sequences([*LETTER_NAMES[:letters], *pointers], lengths).map(_made_valid)


@checked
def retrieval_inputs(
    letters: int = 8, integers: int = 8, lengths: str | int = LENGTHS
) -> "SearchStrategy[Spelled]":
    """Proper inputs of Retrieval: every letter-letter pair has a match, and only one kind."""
    from hypothesis import strategies as st

    _check_alphabet(integers, letters, len(ascii_lowercase))
    alphabet = ascii_lowercase[:letters]
    rights = [*map(str, range(1, integers + 1)), *alphabet]
    sequences = token_sequences([left + right for right in rights for left in alphabet], lengths)
    if letters == 1:
        return sequences.map(_made_proper)
    # A long random input repeats every left letter, so its last token could look nothing up.
    lookups = st.builds(
        _with_lookup,
        st.permutations(alphabet).map(lambda shuffled: shuffled[:2]),
        st.integers(0, MAX_DRAWN_LENGTH),
        sequences,
    )
    return st.one_of(lookups, sequences).map(_made_proper)


def token_sequences(
    vocabulary: Sequence[str], lengths: str | int = LENGTHS
) -> "SearchStrategy[Spelled]":
    """Any tokens of `vocabulary`. They are drawn from the end, so shrinking keeps the query."""
    from hypothesis import strategies as st

    if not len(vocabulary):
        raise InputError("The vocabulary is empty. Give at least one token.")
    spans = parse_lengths(str(lengths), most=MAX_DRAWN_LENGTH).spans
    sizes, tokens = st.one_of([st.integers(*span) for span in spans]), st.sampled_from(vocabulary)
    backwards = sizes.flatmap(lambda n: st.lists(tokens, min_size=n, max_size=n))
    return backwards.map(lambda drawn: tuple(reversed(drawn)))


def _made_valid(tokens: Spelled) -> Spelled:
    """Pointers that leave the sequence stop at its start."""
    return tuple(
        token if token.isalpha() else str(min(int(token), position)) if position else "a"
        for position, token in enumerate(tokens)
    )


def _with_lookup(letters: Sequence[str], place: int, tokens: Spelled) -> Spelled:
    """End on a look-up of the first of `letters`, which only the token at `place` starts with."""
    wanted, other = letters
    edited = [other + token[1:] if token[0] == wanted else token for token in tokens]
    edited[-1] = edited[-1][0] + wanted
    edited[place % len(edited)] = wanted + edited[place % len(edited)][1:]
    return tuple(edited)


def _made_proper(tokens: Spelled) -> Spelled:
    """Pairs without exactly one kind of match become letter-integer pairs."""
    proper: list[str] = []
    for token in tokens:
        matches = {earlier for earlier in (*proper, token) if earlier[0] == token[1]}
        proper.append(token if token[1].isdigit() or len(matches) == 1 else token[0] + "1")
    return tuple(proper)


def _check_alphabet(integers: int, letters: int, most_letters: int) -> None:
    if not (1 <= integers <= MAX_DRAWN_LENGTH * 10 and 1 <= letters <= most_letters):
        raise InputError(
            f"Choose 1 to {MAX_DRAWN_LENGTH * 10:,} integers and 1 to {most_letters} letters."
        )
