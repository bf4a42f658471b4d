"""Real expressions as Coq reads them, and the intervals that its `interval` tactic would find."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeAlias

import sympy
from mpmath.ctx_iv import MPIntervalContext

from ropeproof.theory import InputError
from ropeproof.theory.exact.balls import Sealed
from ropeproof.theory.exact.evaluation import evaluate
from ropeproof.theory.support.errors import UnavailableError

MAX_EXPONENT, LARGEST_POWER = 1000, 10**6
Interval: TypeAlias = Any
Box: TypeAlias = Mapping[str, Interval]

_LEVELS = {"+": 50, "-": 50, "*": 40, "/": 40, "neg": 35, "^": 30}
_APPLIED = 10
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_FUNCTIONS = {
    sympy.sin: "sin",
    sympy.cos: "cos",
    sympy.tan: "tan",
    sympy.exp: "exp",
    sympy.log: "ln",
    sympy.Abs: "Rabs",
    sympy.floor: "floor",
    sympy.ceiling: "ceil",
}
_OPERATIONS = {name: function for function, name in _FUNCTIONS.items()} | {
    "+": sympy.Add,
    "*": sympy.Mul,
    "^": sympy.Pow,
    "Rpower": sympy.Pow,
    "Rmin": sympy.Min,
    "Rmax": sympy.Max,
}
FUNCTIONS = dict.fromkeys([*_FUNCTIONS.values(), "sqrt"], 1) | {"Rmin": 2, "Rmax": 2, "Rpower": 2}
"""How many arguments each takes."""


class NotExportedError(InputError):
    """The kernel cannot be given this. The message is the reason."""


def _binary(sign: str, reflected: bool = False) -> Callable[["Term", "Term | int"], "Term"]:
    def applied(own: "Term", other: "Term | int") -> "Term":
        other = number(other) if isinstance(other, int) else other
        return Term(sign, (other, own) if reflected else (own, other))

    return applied


@dataclass(frozen=True)
class Term:
    head: str
    """An operator, a function, a name, or a whole number's digits."""
    parts: "tuple[Term, ...]" = ()

    __add__, __sub__, __mul__, __truediv__, __pow__ = (_binary(sign) for sign in "+-*/^")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_binary(sign, True) for sign in "+-*/")

    def __neg__(self) -> "Term":
        return Term("neg", (self,))

    @property
    def is_number(self) -> bool:
        return not self.parts and self.head.lstrip("-").isdigit()

    @cached_property
    def names(self) -> frozenset[str]:
        is_name = not (self.parts or self.is_number or self == PI)
        return frozenset([self.head] * is_name).union(*(part.names for part in self.parts))

    def walk(self) -> "Iterator[Term]":
        """Itself and all that it holds, innermost first."""
        for part in self.parts:
            yield from part.walk()
        yield self

    def replaced(self, changes: "Mapping[Term, Term]") -> "Term":
        if self in changes:
            return changes[self]
        return Term(self.head, tuple(part.replaced(changes) for part in self.parts))

    def __str__(self) -> str:
        level = _LEVELS.get(self.head, _APPLIED)
        if self.head == "neg":  # - 1 would be read as one number
            (part,) = self.parts
            return f"- ({part})" if part.is_number else f"- {part.below(level)}"
        if self.head in _LEVELS:
            left, right = self.parts
            return f"{left.below(level + (self.head != '^'))} {self.head} {right.below(level)}"
        return " ".join([self.head, *(part.argument for part in self.parts)])

    def below(self, level: int) -> str:
        """In brackets, unless it binds more tightly than `level`."""
        own = _LEVELS.get(self.head, _APPLIED) if self.parts else 0
        is_negative = self.is_number and self.head.startswith("-")
        return f"({self})" if own >= level or is_negative else str(self)

    @property
    def argument(self) -> str:
        return self.below(_APPLIED)


PI, ZERO, N = Term("PI"), Term("0"), Term("n")


def number(value: int) -> Term:
    return Term(str(value))


def call(function: str, *arguments: Term) -> Term:
    return Term(function, arguments)


def cos(angle: Term) -> Term:
    return call("cos", angle)


def term_of(formula: sympy.Expr, name_of: Callable[[str], Term] = Term) -> Term:
    """In the order in which it was typed, with nothing cancelled."""

    def of(part: sympy.Expr) -> Term:
        return term_of(part, name_of)

    if formula.is_Symbol:
        return name_of(formula.name)
    if formula.is_Rational:
        return number(formula.p) if formula.q == 1 else number(formula.p) / formula.q
    if formula in (sympy.pi, sympy.E):
        return PI if formula == sympy.pi else call("exp", number(1))
    if isinstance(formula, Sealed):
        return of(formula.args[0])
    if formula.is_Add:
        return reduce(_plus, map(of, formula.args))
    if formula.is_Mul:
        return reduce(_times, map(of, formula.args))
    if formula.is_Pow:
        exponent = evaluate(formula.exp)
        written = of(
            exponent if exponent.is_Integer and not formula.exp.free_symbols else formula.exp
        )
        return _power(of(formula.base), formula.exp, written)
    if formula.func in (sympy.Min, sympy.Max):
        extreme = "Rmin" if formula.func is sympy.Min else "Rmax"
        return reduce(lambda a, b: call(extreme, a, b), map(of, formula.args))
    if formula.func not in _FUNCTIONS:
        raise NotExportedError(f"Coq has no {formula.func}")
    return call(_FUNCTIONS[formula.func], of(formula.args[0]))


def formula_of(term: Term, symbol: Callable[[str], sympy.Expr] = sympy.Symbol) -> sympy.Expr:
    """What `term` means where it is defined, with nothing cancelled."""
    if not term.parts:
        return (
            sympy.Integer(term.head)
            if term.is_number
            else sympy.pi
            if term == PI
            else symbol(term.head)
        )
    x, *rest = (formula_of(part, symbol) for part in term.parts)
    match term.head:
        case "neg":
            return sympy.Mul(-1, x, evaluate=False)
        case "-":
            return sympy.Add(x, sympy.Mul(-1, *rest, evaluate=False), evaluate=False)
        case "/" if x.is_Integer and rest[0].is_Integer and rest[0] != 0:
            return x / rest[0]
        case "/":
            return sympy.Mul(x, sympy.Pow(*rest, -1, evaluate=False), evaluate=False)
        case "sqrt":
            return sympy.sqrt(x, evaluate=False)
    return _OPERATIONS[term.head](x, *rest, evaluate=False)


def _plus(left: Term, right: Term) -> Term:
    if right.head == "neg":
        return left - right.parts[0]
    return left - -int(right.head) if right.is_number and int(right.head) < 0 else left + right


def _times(left: Term, right: Term) -> Term:
    if left == number(-1):
        return number(-int(right.head)) if right.is_number else -right
    return (
        left / right.parts[1] if right.head == "/" and right.parts[0].head == "1" else left * right
    )


def _power(base: Term, exponent: sympy.Expr, written: Term) -> Term:
    if exponent == sympy.S.Half:
        return call("sqrt", base)
    if not written.is_number:
        return call("Rpower", base, written)
    if abs(whole := int(written.head)) > MAX_EXPONENT:
        raise NotExportedError(f"it has a power above {MAX_EXPONENT}")
    raised = base if abs(whole) == 1 else base ** abs(whole)
    return raised if whole >= 0 else 1 / raised


class Intervals:
    """Interval arithmetic that is no tighter than Coq's. Undefined values raise `ValueError`."""

    def __init__(self, bits: int) -> None:
        self.context = MPIntervalContext()
        self.context.prec = self.bits = bits

    def between(self, low: Interval, high: Interval | None) -> Interval:
        ends = (
            self.context.mpf(low).a,
            self.context.inf if high is None else self.context.mpf(high).b,
        )
        return self.context.mpf(ends)

    def floor(self, value: Interval) -> int:
        """Of its lower end."""
        whole = int(value.a)
        return whole - bool(value.a < whole)

    def nearest(self, term: Term) -> int:
        return self.floor(self.of(term) + 0.5)

    def of(self, term: Term, box: Box | None = None) -> Interval:
        iv, kind = self.context, term.head
        if not term.parts:
            return (
                +iv.pi if term == PI else iv.mpf(int(kind)) if term.is_number else (box or {})[kind]
            )
        x, *rest = (self.of(part, box) for part in term.parts)
        if kind == "/" and 0 in rest[0]:
            raise ValueError("division by zero")
        if kind in _ARITHMETIC:
            return _ARITHMETIC[kind](x, *rest)
        if (kind in ("ln", "Rpower") and x.a <= 0) or (kind == "sqrt" and x.a < 0):
            raise ValueError("outside the domain")
        match kind:
            case "neg":
                return -x
            case "^":
                return x ** int(term.parts[1].head)
            case "Rabs":
                return abs(x)
            case "Rpower":
                return self._exp(rest[0] * iv.ln(x))
            case "cos":
                return self._cos(x)
            case "sin":
                return iv.sin(x) if abs(x).b < 1.57 else self._cos(iv.pi / 2 - x)
            case "tan" if abs(x).b < 1.57:
                return iv.tan(x)
            case "exp":
                return self._exp(x)
            case "sqrt" | "ln":
                return getattr(iv, kind)(x)
        raise ValueError(f"no interval for {kind}")

    def _exp(self, x: Interval) -> Interval:
        """Coq runs out of memory when it adds numbers whose sizes differ vastly."""
        if any(LARGEST_POWER < abs(end) < self.context.inf for end in (x.a, x.b)):
            raise UnavailableError(f"it has a power beyond e^±{LARGEST_POWER:,}. Shorten the range")
        return self.context.exp(x)

    def _cos(self, x: Interval) -> Interval:
        """Past one turn, Coq goes from the middle with a slope of 1."""
        iv, whole = self.context, self.context.mpf([-1, 1])
        if abs(x).b < 6.28:
            return iv.cos(x)
        if not x.delta < 2:
            return whole
        near = iv.cos(x.mid) + x.delta * whole
        return iv.mpf([max(near.a, whole.a), min(near.b, whole.b)])
