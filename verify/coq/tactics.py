"""Finding the tactics that prove one inequality on a box. A mistake here only fails the check."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

from ropeproof.theory.support.errors import UnavailableError
from ropeproof.verify.coq.algebra import cancelled, half_turns
from ropeproof.verify.coq.terms import PI, ZERO, Box, Intervals, N, Term, call, cos, number

Script: TypeAlias = list[str]
"""Tactics, each for the first goal that is left."""

_FAR = 2**400
"""Stands for infinity where a goal is only tried out."""
_KNOWN_COSINES = {
    ZERO: ("cos_0", number(1)),
    PI / 6: ("cos_PI6", call("sqrt", number(3)) / 2),
    PI / 4: ("cos_eighth_turn", call("sqrt", number(2)) / 2),
    PI / 3: ("cos_PI3", number(1) / 2),
    PI / 2: ("cos_PI2", ZERO),
}


@dataclass(frozen=True)
class Goal:
    lesser: Term
    greater: Term
    strict: bool = False

    @property
    def slack(self) -> Term:
        return self.greater - self.lesser

    def replaced(self, changes: Mapping[Term, Term]) -> "Goal":
        lesser, greater = (side.replaced(changes) for side in (self.lesser, self.greater))
        return replace(self, lesser=lesser, greater=greater)


def joined(*scripts: Script | None) -> Script | None:
    """None if any part has no proof."""
    return None if None in scripts else [step for each in scripts for step in each or ()]


@dataclass(frozen=True)
class TacticFinder:
    intervals: Intervals
    box: Box

    def with_range(self, name: str, low: object, high: object) -> "TacticFinder":
        return replace(self, box={**self.box, name: self.intervals.between(low, high)})

    def prove(self, goal: Goal) -> Script | None:
        if self._is_evident(goal.slack, goal.strict):
            return ["estimate."]
        if self._fails_somewhere(goal.slack):
            return None
        if (n := self.box.get(N.head)) is not None and n.delta == 0 and N.head in goal.slack.names:
            value = number(int(n.a))
            return self._after(f"replace (IZR n) with {value} by lra.", goal, N, value)
        for part in goal.slack.walk():
            if step := _UNFOLDINGS.get(part.head):
                return step(self, goal, part)
        for tactic, old, new in _simplifications(goal.slack):
            return self._after(tactic, goal, old, new)
        return self._by_cancelling(goal) or self._by_series(goal)

    def _after(self, tactic: str, goal: Goal, old: Term, new: Term) -> Script | None:
        return joined([tactic], self.prove(goal.replaced({old: new})))

    def _is_evident(self, term: Term, strict: bool) -> bool:
        with suppress(ValueError):
            low = self.intervals.of(term, self.box).a
            return bool(low > 0 or (low == 0 and not strict))
        return False

    def _fails_somewhere(self, slack: Term) -> bool:
        """A look at some corners saves most of the algebra."""
        for long, high in product((False, True), repeat=2):
            corner = {
                name: min(x.b, x.a + _FAR) if (long if name == N.head else high) else x.a
                for name, x in self.box.items()
            }
            with suppress(ValueError, UnavailableError):
                if self.intervals.of(slack, corner).b < 0:
                    return True
        return False

    def _by_cancelling(self, goal: Goal) -> Script | None:
        unbounded = frozenset(name for name, x in self.box.items() if x.b > _FAR) - {N.head}
        top, power, bottom = cancelled(goal.slack, unbounded)
        for a, c in ((top, bottom), (-top, -bottom)):
            if self._is_evident(c, True) and self._is_evident(a, goal.strict):
                return [f"cancel_to {a.argument} {power.argument} {c.argument}."]
        return None

    def _by_series(self, goal: Goal) -> Script | None:
        for part in goal.slack.walk():
            if part.head == "cos" and part.names:
                (x,), share = part.parts, Term(f"part{len(self.box)}")
                if self._is_evident(2 - call("Rabs", x), False):
                    tactic = (
                        f"destruct (cos_series {x.argument}) as ({share} & ? & ->); [estimate|]."
                    )
                    series = 1 - x**2 / 2 + share * x**4 / 24
                    return self.with_range(share.head, 0, 1)._after(tactic, goal, part, series)
                tactic = f"destruct (cos_above_parabola {x.argument}) as ({share} & ? & ->)."
                return self.with_range(share.head, 0, None)._after(
                    tactic, goal, part, 1 - x**2 / 2 + share
                )
        return None

    def _extreme(self, goal: Goal, part: Term) -> Script | None:
        a, b = part.parts
        for side, chosen, other in (("left", a, b), ("right", b, a)):
            order = Goal(chosen, other) if part.head == "Rmin" else Goal(other, chosen)
            if ordered := self.prove(order):
                tactic = f"rewrite ({part.head}_{side} {a.argument} {b.argument})."
                return joined(self._after(tactic, goal, part, chosen), ordered)
        first = self._after(f"either {part.argument}.", goal, part, a)
        return first and joined(first, self.prove(goal.replaced({part: b})))

    def _absolute(self, goal: Goal, part: Term) -> Script | None:
        (x,) = part.parts
        for lemma, sign, value in (("pos_eq", Goal(ZERO, x), x), ("left1", Goal(x, ZERO), -x)):
            if signed := self.prove(sign):
                tactic = f"rewrite (Rabs_{lemma} {x.argument})."
                return joined(self._after(tactic, goal, part, value), signed)
        return None

    def _floor(self, goal: Goal, part: Term) -> Script | None:
        (x,) = part.parts
        with suppress(ValueError):
            if (values := self.intervals.of(x, self.box)).delta < 1:
                k = number(self.intervals.floor(values.b))
                if placed := joined(self.prove(Goal(k, x)), self.prove(Goal(x, k + 1, True))):
                    tactic = f"rewrite (floor_is {k.argument} {x.argument})."
                    return joined(self._after(tactic, goal, part, k), placed)
        lost = Term(f"part{len(self.box)}")
        tactic = f"destruct (floor_loses {x.argument}) as ({lost} & ? & ->)."
        return self.with_range(lost.head, 0, 1)._after(tactic, goal, part, x - lost)

    def _tan(self, goal: Goal, part: Term) -> Script | None:
        quotient = call("sin", *part.parts) / cos(*part.parts)
        return self._after(
            f"change {part.argument} with {quotient.argument}.", goal, part, quotient
        )

    def _ceil(self, goal: Goal, part: Term) -> Script | None:
        floor = -call("floor", -part.parts[0])
        return self._after(f"change {part.argument} with {floor.argument}.", goal, part, floor)


_UNFOLDINGS: dict[str, Callable[[TacticFinder, Goal, Term], Script | None]] = {
    "Rmin": TacticFinder._extreme,
    "Rmax": TacticFinder._extreme,
    "Rabs": TacticFinder._absolute,
    "floor": TacticFinder._floor,
    "ceil": TacticFinder._ceil,
    "tan": TacticFinder._tan,
}


def _simplifications(slack: Term) -> Iterator[tuple[str, Term, Term]]:
    """Rewritings that make equal sines and cosines look the same: a tactic, the old and the new."""
    parts = [*dict.fromkeys(slack.walk())]
    for part in parts:
        if part.head == "sin":
            (x,) = part.parts
            yield f"rewrite (sin_as_cos {x.argument}).", part, cos(PI / 2 - x)
        if part.head == "^" and part.parts[0].head == "cos" and part.parts[1].head == "2":
            (x,) = part.parts[0].parts
            yield f"rewrite (cos_squared {x.argument}).", part, (1 + cos(2 * x)) / 2
    angles = [part.parts[0] for part in parts if part.head == "cos"]
    for x in angles:
        if x in _KNOWN_COSINES:
            lemma, value = _KNOWN_COSINES[x]
            yield f"rewrite {lemma}.", cos(x), value
    for place, x in enumerate(angles):
        for y, (side, sign) in product(
            [*_KNOWN_COSINES, *angles[:place]], (("left", 1), ("right", -1))
        ):
            if (halves := half_turns(x, y, sign)) is not None:
                lemma, value = ("cos_opposite", -cos(y)) if halves % 2 else ("cos_same", cos(y))
                arguments = " ".join(each.argument for each in (number(halves // 2), x, y))
                yield f"rewrite ({lemma} {arguments}) by ({side}; algebra).", cos(x), value
