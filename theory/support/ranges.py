"""Ranges of whole numbers: reading them, as in `17,100,1e6` or `2..1e18`, and searching them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from ropeproof.theory.support.arguments import whole
from ropeproof.theory.support.errors import InputError

MAX_LENGTH = 10**36
MAX_SEED = 2**32 - 1
MAX_LISTED = 10_000
LENGTHS_IN_A_RANGE = 12

_NUMBER = re.compile(r"(?P<mantissa>-?[0-9]{1,40}(\.[0-9]{1,40})?)(e\+?(?P<exponent>[0-9]{1,40}))?")
_POWER = re.compile(r"(?P<base>[0-9]{1,40})(\^|\*\*)(?P<exponent>[0-9]{1,40})")
_SUPERSCRIPTS = re.compile("([⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_DASHED = re.compile(r"([0-9e^]*[0-9])\s*(?:[-–—:]|to|\.\.\.)\s*([0-9][0-9e^]*)")
_THOUSANDS = re.compile(r"[^\s,]+\.\.[0-9]{1,3}(?:[,\s][0-9]{3})+(?![^\s,])")
"""A range whose end is followed by three digits, as in `17..32,768`."""
_ENDLESS = re.compile(r"\.\.\s*(?:infinity|inf|oo|∞)(?![^\s,])", re.IGNORECASE)
_MAX_EXPONENT = 200  # 2^200 is past every limit, and is still quick to compute


@dataclass(frozen=True)
class Ranges:
    """A set of whole numbers, held as ascending, disjoint spans (first, last)."""

    spans: tuple[tuple[int, int], ...]
    endless: bool = False
    """Whether the last span goes on for ever, past the end that it is held with."""

    @classmethod
    def merged(cls, spans: Iterable[tuple[int, int]]) -> "Ranges":
        joined: list[tuple[int, int]] = []
        for first, last in sorted(spans):
            if joined and first <= joined[-1][1]:
                joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
            else:
                joined.append((first, last))
        return cls(tuple(joined))

    @property
    def first(self) -> int:
        return self.spans[0][0]

    @property
    def last(self) -> int:
        return self.spans[-1][1]

    def every(self) -> list[int]:
        """Every number in the set."""
        if sum(last - first + 1 for first, last in self.spans) > MAX_LISTED:
            raise InputError(
                f"{self.in_words()} holds more than {MAX_LISTED:,} numbers. Choose fewer."
            )
        return [n for first, last in self.spans for n in range(first, last + 1)]

    def sample(self, most: int) -> list[int]:
        """Every number of each span of up to `most`; of a longer span, `most` on a log scale."""
        return [n for first, last in self.spans for n in _log_spaced(first, last, most)]

    def in_words(self) -> str:
        """Such as `17 to 32, and 768`: a comma between digits would read as thousands."""
        if len(self.spans) == 1:
            return str(self)
        *first, last = (span.replace("..", " to ") for span in self._written())
        return ", ".join([*first, f"and {last}"])

    def __str__(self) -> str:
        text = ",".join(self._written())
        return text.replace(",", ", ") if _THOUSANDS.search(text) else text

    def _written(self) -> list[str]:
        spans = [str(a) if a == b else f"{a}..{b}" for a, b in self.spans]
        return [*spans[:-1], f"{self.spans[-1][0]}..inf"] if self.endless else spans


Lengths = Ranges | str | int | Iterable[int]


def _log_spaced(first: int, last: int, count: int) -> list[int]:
    if last - first < count:
        return list(range(first, last + 1))
    start = max(first, 1)
    inner = (round(start * (last / start) ** (step / (count - 1))) for step in range(1, count - 1))
    return sorted({first, last, *(n for n in inner if first < n < last)})


def parse_number(text: str, what: str) -> Fraction:
    """Written as `1000`, `1_000`, `1e3` or `10^3`."""
    spelled = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\1", text))
    spelled = spelled.strip().lower().replace("_", "")
    if ".." in spelled:
        raise InputError(f"{what}: {text[:60]!r} is a range. Give one value here.")
    if re.match("0[0-9]", spelled):
        raise InputError(f"{what}: {text!r} starts with 0. Commas separate numbers: write 1000.")
    if match := _NUMBER.fullmatch(spelled):
        value: Fraction = Fraction(match["mantissa"]) * 10 ** min(
            int(match["exponent"] or 0), _MAX_EXPONENT
        )
    elif match := _POWER.fullmatch(spelled):
        value = Fraction(int(match["base"]) ** min(int(match["exponent"]), _MAX_EXPONENT))
    else:
        raise InputError(
            f"{what}: cannot read {text[:60]!r}. Write whole numbers, as in 17 or 1e6."
        )
    return value


def parse_whole(text: str, what: str, least: int, most: int) -> int:
    value = parse_number(text, what)
    if value.denominator != 1 or not least <= value <= most:
        limit = "1e36" if most == MAX_LENGTH else most
        raise InputError(f"{what}: {text!r} must be a whole number from {least} to {limit}.")
    return int(value)


def parse_ranges(text: str, what: str, least: int, most: int) -> Ranges:
    """Numbers and `first..last` ranges, split by commas or spaces. `what` names them in errors."""
    if dashed := _DASHED.search(unicodedata.normalize("NFKC", text)):
        raise InputError(f"{what}: write a range with two dots, as in {dashed[1]}..{dashed[2]}.")
    text = re.sub(r"\s*\.\.\s*", "..", text)
    if grouped := _THOUSANDS.search(text):
        whole_end, listed = (re.sub(r"[,\s]", between, grouped[0]) for between in ("", ", "))
        raise InputError(
            f"{what}: {grouped[0]} can be read in two ways.\n"
            f'Write {whole_end} for one range, or "{listed}" for a list.'
        )
    items = text.replace(",", " ").split()
    if not 0 < len(items) <= MAX_LISTED:
        raise InputError(f"{what}: give 1 to {MAX_LISTED:,} numbers or ranges, as in 3,5 or 2..9.")
    spans = []
    for item in items:
        if item.count("..") > 1:
            raise InputError(
                f"{what}: a range has two ends and no step, as in 2..9, not {item:.60}."
            )
        ends = [parse_whole(end, what, least, most) for end in item.split("..")]
        if ends[0] > ends[-1]:
            raise InputError(f"{what}: the range {item} runs backwards. Put its smaller end first.")
        spans.append((ends[0], ends[-1]))
    return Ranges.merged(spans)


def parse_lengths(text: str, most: int = MAX_LENGTH) -> Ranges:
    """Sequence lengths, such as `17,100,1e6` or `2..1e18`."""
    return parse_ranges(text, "Lengths", 1, most)


def parse_endless(text: str) -> Ranges:
    """Lengths that may go on for ever, as in `2..inf`."""
    finite, endless = _ENDLESS.subn(f"..{MAX_LENGTH}", text)
    return replace(parse_lengths(finite), endless=bool(endless))


def listed_lengths(lengths: Lengths, most: int = LENGTHS_IN_A_RANGE) -> list[int]:
    """The lengths at which to run a model, in order. A range in text gives `most` of them."""
    if isinstance(lengths, str):
        lengths = parse_lengths(lengths)
    if isinstance(lengths, Ranges):
        return lengths.sample(most)
    lengths = lengths if isinstance(lengths, Iterable) else [lengths]
    return sorted({whole(n, "A length") for n in lengths})


def last_holding(
    holds: Callable[[int], bool], known: int, limit: int, *, growth: int = 2, within: float = 0
) -> int:
    """The last number up to `limit` at which `holds`, by growing from `known` and then bisecting.

    The result is `known`, or was tried and held. It may fall short by the share `within`.
    """
    failing = None
    while known < limit and (failing is None or failing - known > max(1, within * known)):
        if failing is None:
            n = min(max(growth * known, known + 1), limit)
        else:  # the middle, on a log scale
            n = max((math.isqrt(4 * known * failing) + 1) // 2, known + 1)
        known, failing = (n, failing) if holds(n) else (known, n)
    return known
