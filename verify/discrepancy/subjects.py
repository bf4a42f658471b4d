"""What tables and bounds are about: a head's discrepancy, over some lengths."""

from collections.abc import Callable, Iterable

from ropeproof.theory.discrepancy import Discrepancy, check_count
from ropeproof.theory.errors import InputError
from ropeproof.theory.ranges import Ranges, parse_lengths

Subject = Discrepancy | Callable[[int], Discrepancy]
"""One head, or the head at each length where the angles depend on it, as in dynamic RoPE.

A function that gives the same object at two lengths must give it at every length between them.
"""

Lengths = Ranges | str | Iterable[int]


def at_length(subject: Subject, n: int) -> Discrepancy:
    return subject if isinstance(subject, Discrepancy) else subject(n)


def as_ranges(lengths: Lengths) -> Ranges:
    if isinstance(lengths, Ranges):
        return lengths
    if isinstance(lengths, str):
        return parse_lengths(lengths)
    if isinstance(lengths, range) and lengths and lengths.step == 1:
        spans = [(lengths[0], lengths[-1])]
    else:
        spans = [(n, n) for n in lengths]
    if not spans:
        raise InputError("There are no lengths. Give at least one.")
    return Ranges.merged((check_count(a, "A length"), check_count(b, "A length")) for a, b in spans)


def describe(subject: Subject, n: int) -> str:
    """Such as `Index, θ = 4/5, m = 16`."""
    head = at_length(subject, n)
    count, values = len(head.planes), head.parameters
    planes = f"{count} plane" if count == 1 else f"{count} planes"
    if not isinstance(subject, Discrepancy):
        planes += " that vary with n"
    elif "theta" in values:
        theta = str(values["theta"]).replace("**", "^").replace("*pi", "π").replace("pi", "π")
        planes = f"θ = {theta}" if len(theta) <= 20 else f"θ ≈ {float(values['theta']):.6g}"
    sizes = [f"{name} = {values[name]}" for name in ("m", "A") if name in values]
    return ", ".join([head.name.capitalize(), planes, *sizes])
