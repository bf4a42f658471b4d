"""Evaluating a typed formula exactly, one node at a time.

Left to itself, sympy would expand 9^9^9, cancel (n − 2)/(n − 2) at n = 2, and compare numbers in
floating point. Here each node is checked first, comparisons are made with balls, and a constant
that sympy misjudges is sealed.
"""

import math
from collections.abc import Mapping
from typing import Any

import sympy
from flint import arb

from ropeproof.theory.exact.balls import PRECISIONS, Sealed, ball, precision
from ropeproof.theory.exact.signs import by_value, ceil, floor, sign
from ropeproof.theory.support.errors import InputError

MAX_BITS = 2048
"""Of any number on the way to the result: about 600 digits."""
MAX_POWER_BITS = 2**16
"""Of the whole numbers that sympy forms while it simplifies a power or a root."""


class UndefinedError(InputError):
    """A formula has no real value."""


def evaluate(
    formula: sympy.Expr, values: Mapping[sympy.Symbol, sympy.Expr] | None = None
) -> sympy.Expr:
    """`formula` with `values` for its symbols. Symbols without a value stay.

    Raises `UndefinedError` if it has no real value, and `InputError` if it grows too large.
    """
    if not formula.args or isinstance(formula, Sealed):
        return (values or {}).get(formula, formula)
    arguments = [evaluate(argument, values) for argument in formula.args]
    _check_powers(formula.func, arguments)
    if formula.func in (sympy.tan, sympy.cot):
        return _as_quotient(formula.func, arguments[0])
    if any(argument.free_symbols for argument in arguments):
        is_power_of_zero = formula.func is sympy.Pow and arguments[0] == 0
        value = formula.func(*arguments, evaluate=not (is_power_of_zero or formula.func in _STEPS))
        return value if value.free_symbols else _sealed(value)  # the symbols may cancel
    if formula.func in _STEPS:
        return _STEPS[formula.func](*arguments)
    _check_domain(formula.func, arguments)
    if formula.func is sympy.Pow and sign(arguments[0]) == 0:
        arguments[0] = sympy.S.Zero
    _check_size(formula.func(*arguments, evaluate=False))
    value = formula.func(*arguments)
    if value.is_Rational and max(value.p.bit_length(), value.q.bit_length()) > MAX_BITS:
        raise _too_large()
    return _sealed(value)


def substituted(formula: sympy.Expr, values: Mapping[sympy.Expr, sympy.Expr]) -> sympy.Expr:
    """`formula` with these parts replaced, and with nothing cancelled or computed."""
    if formula in values or not formula.has(*values):
        return values.get(formula, formula)
    return formula.func(*(substituted(part, values) for part in formula.args), evaluate=False)


def _as_quotient(operation: type, angle: sympy.Expr) -> sympy.Expr:
    """sympy claims more digits of a tangent than it has, and then misjudges differences."""
    sin, cos = (evaluate(wave(angle, evaluate=False)) for wave in (sympy.sin, sympy.cos))
    top, bottom = (sin, cos) if operation is sympy.tan else (cos, sin)
    if not bottom.free_symbols and sign(bottom) == 0:
        raise UndefinedError("it takes the tangent of a right angle")
    return evaluate(sympy.Mul(top, sympy.Pow(bottom, -1, evaluate=False), evaluate=False))


def _sealed(value: sympy.Expr) -> sympy.Expr:
    """Sealed, if the two digits by which sympy decides signs are wrong. It may admit to none."""
    if value.is_Rational or not (estimate := value.evalf(2)).is_comparable:
        return value
    with precision(PRECISIONS[-2]):
        truth = ball(value)
        is_right = abs(ball(sympy.Rational(estimate)) - truth) <= abs(truth) / 8
    return value if is_right else Sealed(value)


def _in_order(values: tuple[sympy.Expr, ...]) -> list[sympy.Expr]:
    return sorted(values, key=by_value)


_STEPS: dict[Any, Any] = {
    sympy.Min: lambda *values: _in_order(values)[0],
    sympy.Max: lambda *values: _in_order(values)[-1],
    sympy.Abs: lambda value: sign(value) * value,
    sympy.floor: lambda value: sympy.Integer(floor(value)),
    sympy.ceiling: lambda value: sympy.Integer(ceil(value)),
}


def _too_large() -> InputError:
    return InputError("a number in it is too large or too fine (the limit is about 600 digits)")


def _check_domain(operation: type, arguments: list[sympy.Expr]) -> None:
    first = arguments[0]
    if operation is sympy.log and sign(first) <= 0:
        raise UndefinedError("it takes the logarithm of a number that is not positive")
    if operation is sympy.Pow and sign(first) == 0 and sign(arguments[1]) < 0:
        raise UndefinedError("it divides by zero")
    if operation is sympy.Pow and sign(first) < 0 and not arguments[1].is_Integer:
        raise UndefinedError("it takes a root of a negative number")


def _check_size(value: sympy.Expr) -> None:
    with precision(PRECISIONS[-2]):
        size = abs(ball(value))
        if not size < arb(2) ** MAX_BITS or 0 < size < arb(2) ** -MAX_BITS:
            raise _too_large()


def _check_powers(operation: Any, arguments: list[sympy.Expr]) -> None:
    if operation is sympy.Pow:
        powers = [(arguments[0], arguments[1])]
    elif operation is sympy.exp:  # sympy turns exp(r·log x) into x^r
        terms = sympy.Add.make_args(arguments[0])
        powers = [(log, term) for term in terms for log in term.atoms(sympy.log)]
    elif operation is sympy.Mul:  # and merges the roots in a product
        roots = [f for a in arguments for f in sympy.Mul.make_args(a) if _is_root(f)]
        powers = [(sympy.Tuple(*roots), sympy.S.One)]
    else:
        return
    for base, exponent in powers:
        exponents = {power.exp for power in base.atoms(sympy.Pow) if _is_root(power)}
        bits = sum(math.log2(max(abs(r.p), r.q)) for r in base.atoms(sympy.Rational) - exponents)
        depth = math.lcm(*(r.q for r in exponents))
        ratio = exponent.as_coeff_Mul(rational=True)[0]
        if math.ceil(bits) * depth * max(abs(ratio.p), ratio.q) > MAX_POWER_BITS:
            raise _too_large()


def _is_root(value: sympy.Expr) -> bool:
    return bool(value.is_Pow and value.exp.is_Rational and not value.exp.is_Integer)
