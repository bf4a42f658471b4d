"""How findings write their inputs and numbers."""

from collections.abc import Sequence
from itertools import groupby

from ropeproof.theory.discrepancy.base import spell

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SPELLED_ZEROS = 6


def abbreviate(tokens: Sequence[str]) -> str:
    """Tokens as text, with long runs written as `b*36`."""
    runs = [(token, len(list(run))) for token, run in groupby(tokens)]
    return " ".join(spell([run]) if run[1] > 3 else " ".join([run[0]] * run[1]) for run in runs)


def length(n: int) -> str:
    """Such as `1,000` or `10¹⁸`."""
    zeros = len(str(n)) - 1
    if n == 10**zeros and zeros > _SPELLED_ZEROS:
        return "10" + str(zeros).translate(_SUPERSCRIPTS)
    return f"{n:,}"


def span(text: str) -> str:
    """A span such as `17..1000000000` as `n = 17 to 10⁹`."""
    return "n = " + " to ".join(length(int(end)) for end in text.split(".."))


def apart(greater: float, lesser: float) -> str:
    """`greater` against `lesser`, with four digits or as many as tell them apart."""
    for digits in range(4, 17):
        if (first := f"{greater:.{digits}g}") != (second := f"{lesser:.{digits}g}"):
            return f"{first} against {second}"
    return f"{greater:.4g} against a bound just below it"
