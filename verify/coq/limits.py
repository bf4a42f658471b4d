"""What the kernel can be told about a head's gap on a piece of lengths: Index and Retrieval."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import sympy

from ropeproof.theory import IndexDiscrepancy, RetrievalDiscrepancy
from ropeproof.theory.discrepancy.base import Discrepancy, Reading
from ropeproof.theory.discrepancy.orbit import Orbit
from ropeproof.theory.discrepancy.returns import quadratic_form
from ropeproof.theory.exact.angles import neighbours, stand_in
from ropeproof.verify.coq.tactics import Goal, Script, TacticFinder, joined
from ropeproof.verify.coq.terms import PI, ZERO, Intervals, N, Term, call, cos, number, term_of

SPARE_BITS = 32
"""By so many, the whole-number computation is coarser than the intervals."""
ROUNDING = 32
"""In units of the scale, for each distance and each unit of a logit's size: over 8π."""
MOST_LETTERS = 128
WAVES_PER_STEP = 40
"""So many waves take the kernel as long as one piece."""


Side = Literal["above", "below", "equal"]
"""Where a gap lies, from its limit."""


class Piece(NamedTuple):
    first: int
    last: int | None
    """None if it has no end."""


class Limit(NamedTuple):
    side: Side
    term: Term
    proof: Callable[[TacticFinder], Script | None]
    work: float = 0


@dataclass
class Gaps(ABC):
    """A head, as an exported theorem names it."""

    head: Discrepancy
    intervals: Intervals
    values: Mapping[str, Term]
    """Of its parameters. If θ has a range, its value is its name."""
    obstacle: str | None = None
    """Why some limit could not be offered."""

    @abstractmethod
    def limits(self, reading: Reading, piece: Piece) -> Iterator[Limit]:
        """The cheapest to check come first."""

    def preamble(self, script: Script) -> Script:
        """What these tactics take for granted."""
        return []

    def positivity(self) -> Script | None:
        """A proof that the gap is above 0 at every length."""
        return None

    @property
    def is_fixed(self) -> bool:
        return not any(value.names for value in self.values.values())

    def turn(self, angle: Term, scale: int) -> int:
        return self.intervals.nearest(angle / (2 * PI) * scale)

    def units(self, gap: sympy.Expr, scale: int) -> int:
        return self.intervals.nearest(term_of(gap) * scale)


def given(*script: str) -> Callable[[TacticFinder], Script]:
    return lambda _: [*script]


def needing(tactic: str, *goals: Goal) -> Callable[[TacticFinder], Script | None]:
    return lambda finder: joined([tactic], *map(finder.prove, goals))


def numerals(*values: int) -> str:
    return " ".join(number(value).argument for value in values)


def listed(values: list[str] | list[int]) -> str:
    return f"[{'; '.join(map(str, values))}]"


@dataclass
class IndexGaps(Gaps):
    head: IndexDiscrepancy

    def positivity(self) -> Script | None:
        theta = self.head.parameters["theta"]
        if not (self.is_fixed and theta.is_Rational and theta):
            return None
        fraction = numerals(theta.p, theta.q)
        return [f"index_gap; apply (D_positive_rational {fraction}); [algebra | whole]."]

    def limits(self, reading: Reading, piece: Piece) -> Iterator[Limit]:
        theta = self.values["theta"]
        for t in {self._around(reading, piece.first)[0], 1}:
            yield Limit("below", 1 - cos(t * theta), given("index_gap; apply D_le; whole."))
        if piece.last:
            yield self._floor(reading, piece.last)
        yield Limit("above", ZERO, given("index_gap; apply D_nonneg; whole."))
        spacings = [(0, 1)] if reading == "worst" else [(-self.head.integers, 1), (1, 2)]
        for more, parts in spacings:
            if piece.first + more >= 2 * parts:
                tactic = (
                    f"(D_ceiling (n + {numerals(more)}) {parts}); whole | right; now push_casts]."
                )
                proof = given(f"index_gap; eapply Rle_trans; [apply {tactic}")
                yield Limit("below", 1 - cos(2 * PI * parts / (N + more)), proof)
        if self.is_fixed and not piece.last:
            yield from self._by_liouville()

    def _around(self, reading: Reading, n: int) -> tuple[int, int]:
        """The denominators on either side of θ/2π, the closer one first."""
        most = n - 1 if reading == "worst" else self.head.shortest_span(n)
        return neighbours(stand_in(self.head.parameters["theta"], 8 * most), most)

    def _floor(self, reading: Reading, n: int) -> Limit:
        """From the last convergent p/q, and a fraction p′/q′ beside it with q′ out of reach."""
        theta, exact = self.values["theta"], self.head.parameters["theta"]
        q, other = self._around(reading, n)
        far, turns = q + other, self.intervals.of(term_of(exact) / (2 * PI))
        p = self.intervals.floor(q * turns + 0.5)

        def proof(finder: TacticFinder) -> Script | None:
            for sign in (1, -1):
                beside, left = divmod(sign + p * far, q)
                one, two = q * theta - 2 * PI * p, 2 * PI * beside - far * theta
                tactic = (
                    f"index_gap; apply (D_floor {numerals(sign, p, q, beside, far)}); [whole | ..]."
                )
                sides = Goal(ZERO, sign * one), Goal(ZERO, sign * two)
                if not left and (script := needing(tactic, *sides)(finder)):
                    return script
            return None

        return Limit("above", 1 - cos(q * theta), proof)

    def _by_liouville(self) -> Iterator[Limit]:
        theta = self.values["theta"]
        roots = {part.parts[0] for part in theta.walk() if part.head == "sqrt"}
        form = quadratic_form(self.head.parameters["theta"] / (2 * sympy.pi))
        if form and len(roots) == 1 and (root := roots.pop()).is_number:
            a, b, c = form
            spread = b * b - 4 * a * c
            numbers = numerals(a, b, c, spread, int(sympy.integer_nthroot(spread, 2)[0]))
            tactic = f"apply (D_floor_quadratic {numbers} n); [whole | whole | with_root {root}]."
            floor = 1 - cos(2 * PI / (N * call("sqrt", number(spread)) + a))
            yield Limit("above", floor, given(f"index_gap; {tactic}"))


@dataclass
class RetrievalGaps(Gaps):
    head: RetrievalDiscrepancy

    def limits(self, reading: Reading, piece: Piece) -> Iterator[Limit]:
        theta, omega = self.values["theta"], self.values["omega"]
        if reading == "worst":
            slow = cos((N - 2) * theta) - cos(omega - (N - 1) * theta)
        else:
            slow = 1 + cos(omega / 2 - theta if self.head.letters % 2 else (N - 1) * theta)
        tactic = f"apply retrieval_{reading}_when_slow; [whole..| | show_omega]."
        yield Limit(
            "equal", slow, needing(tactic, Goal(ZERO, theta), Goal((N - 1) * theta, omega / 2))
        )
        yield from (self._worst if reading == "worst" else self._best)(piece, theta, omega)

    @property
    def _scale(self) -> int:
        return self.head.letters << (self.intervals.bits - SPARE_BITS)

    def _worst(self, piece: Piece, theta: Term, omega: Term) -> Iterator[Limit]:
        (e, _), (d, k) = self.head.closest_call(piece.first).keys
        tactic = f"apply (worst_ceiling {numerals(e, k, d)}); whole."
        yield Limit("below", cos(e * theta) - cos(k * omega + d * theta), given(tactic))
        tactic = "apply retrieval_bound_for_worst_corrected; whole."
        yield Limit("below", 1 - cos(omega - (N - 1) * theta), given(tactic))
        yield Limit("above", number(-2), given("apply worst_floor_of_cosines; whole."))
        if self.head.letters > MOST_LETTERS:
            self.obstacle = f"past a slow angle, a floor takes at most {MOST_LETTERS} letters"
        elif piece.last and self.is_fixed:
            scale, closest = self._scale, self.head.closest_call(piece.last)
            floor = self.units(closest.gap, scale) - ROUNDING * piece.last
            cuts = listed(sorted(key.distance for key in closest.keys))
            turn = numerals(scale, self.turn(theta, scale))
            hints = f"{turn} {cuts}%Z {numerals(piece.last - 1, floor)}"
            tactic = f"apply (worst_floor _ {hints}); [measure | whole | by_computing]."
            work = 5 * self.head.letters / WAVES_PER_STEP
            yield Limit("above", number(floor) / scale, given(tactic), work)

    def _best(self, piece: Piece, theta: Term, omega: Term) -> Iterator[Limit]:
        letters, exact = self.head.letters, self.head.parameters["theta"]

        def second(n: int) -> tuple[int, int]:
            """The runner-up's distance, and the letter that comes nearest to half a turn there."""
            d = Orbit(exact).runner_up(letters, n - 1).distance
            return d, self.intervals.nearest((d * term_of(exact) - PI) / omega)

        d, i = second(piece.first)
        miss = d * theta - PI - i * omega
        tactic = f"apply (best_ceiling {numerals(d, i)}); [whole | show_omega]."
        yield Limit("below", 1 + cos(miss), needing(tactic, Goal(call("Rabs", miss), omega / 2)))
        yield Limit("above", 1 + cos(omega / 2), given("apply best_floor_of_letters; whole."))
        if piece.last and self.is_fixed:
            scale, (d, i) = self._scale, second(piece.last)
            away = PI - letters * call("Rabs", d * theta - PI - i * omega)
            clear = max(self.turn(away, scale) - ROUNDING * piece.last, 0)
            hints = numerals(scale, self.turn(letters * theta, scale), piece.last - 1, clear)
            tactic = f"apply (best_floor _ {hints}); [measure | whole | by_computing]."
            yield Limit("above", 1 + cos((PI - 2 * PI * clear / scale) / letters), given(tactic))
