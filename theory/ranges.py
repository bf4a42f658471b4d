"""Lists and ranges of whole numbers as users type them: `17,100,1e6` or `2..1e18`."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from ropeproof.theory.errors import InputError

MAX_LENGTH = 10**36
MAX_SEED = 2**32 - 1
MAX_LISTED = 10_000

_NUMBER = re.compile(r"(?P<mantissa>[0-9]{1,40}(\.[0-9]{1,40})?)(e\+?(?P<exponent>[0-9]{1,40}))?")
_POWER = re.compile(r"(?P<base>[0-9]{1,40})(\^|\*\*)(?P<exponent>[0-9]{1,40})")
_SUPERSCRIPTS = re.compile("([⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_MAX_EXPONENT = 200  # 2^200 is past every limit, and is still quick to compute


@dataclass(frozen=True)
class Ranges:
    """A set of whole numbers, held as ascending, disjoint spans (first, last)."""

    spans: tuple[tuple[int, int], ...]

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
            raise InputError(f"{self} holds more than {MAX_LISTED:,} numbers. Choose fewer.")
        return [n for first, last in self.spans for n in range(first, last + 1)]

    def sample(self, most: int) -> list[int]:
        """Every number of each span of up to `most`; of a longer span, `most` on a log scale."""
        return [n for first, last in self.spans for n in _log_spaced(first, last, most)]

    def __str__(self) -> str:
        return ",".join(str(a) if a == b else f"{a}..{b}" for a, b in self.spans)


def _log_spaced(first: int, last: int, count: int) -> list[int]:
    if last - first < count:
        return list(range(first, last + 1))
    start = max(first, 1)
    inner = (round(start * (last / start) ** (step / (count - 1))) for step in range(1, count - 1))
    return sorted({first, last, *(n for n in inner if first < n < last)})


def parse_whole(text: str, what: str, least: int, most: int) -> int:
    """One whole number from `least` to `most`, written as `1000`, `1_000`, `1e3` or `10^3`."""
    spelled = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\1", text))
    spelled = spelled.strip().lower().replace("_", "")
    if re.match("0[0-9]", spelled):
        raise InputError(f"{what}: {text!r} starts with 0. Commas separate numbers: write 1000.")
    if match := _NUMBER.fullmatch(spelled):
        value = Fraction(match["mantissa"]) * 10 ** min(int(match["exponent"] or 0), _MAX_EXPONENT)
    elif match := _POWER.fullmatch(spelled):
        value = Fraction(int(match["base"]) ** min(int(match["exponent"]), _MAX_EXPONENT))
    else:
        raise InputError(
            f"{what}: cannot read {text[:60]!r}. Write whole numbers, as in 17 or 1e6."
        )
    if value.denominator != 1 or not least <= value <= most:
        limit = "1e36" if most == MAX_LENGTH else most
        raise InputError(f"{what}: {text!r} must be a whole number from {least} to {limit}.")
    return int(value)


def parse_ranges(text: str, what: str, least: int, most: int) -> Ranges:
    """Numbers and `first..last` ranges, split by commas or spaces. `what` names them in errors."""
    items = re.sub(r"\s*\.\.\s*", "..", text).replace(",", " ").split()
    if not 0 < len(items) <= MAX_LISTED:
        raise InputError(f"{what}: give 1 to {MAX_LISTED:,} numbers or ranges, as in 3,5 or 2..9.")
    spans = []
    for item in items:
        ends = [parse_whole(end, what, least, most) for end in item.split("..", maxsplit=1)]
        if ends[0] > ends[-1]:
            raise InputError(f"{what}: the range {item} runs backwards. Put its smaller end first.")
        spans.append((ends[0], ends[-1]))
    return Ranges.merged(spans)


def parse_lengths(text: str, least: int = 1, most: int = MAX_LENGTH) -> Ranges:
    """Sequence lengths, such as `17,100,1e6` or `2..1e18`."""
    return parse_ranges(text, "Lengths", least, most)
