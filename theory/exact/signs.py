"""Signs, floors and floats of exact values: balls at rising precision, and exact zeros."""

import math
from collections import defaultdict
from functools import cmp_to_key, lru_cache

import sympy
from flint import arb

from ropeproof.theory.exact.balls import UndecidedError, ball, midpoint, precision, refine

FLOAT_BITS = 60  # a few more than a double holds
MAX_TERMS = 2000  # of an expansion; sympy takes about a second for this many
MAX_SEPARATION_BITS = 2**17

Waves = dict[sympy.Expr, sympy.Expr]
"""Σ coefficient · exp(i · phase), as {phase: coefficient}."""


@lru_cache(maxsize=1024)
def enclose(value: sympy.Expr, bits: int = FLOAT_BITS) -> arb:
    """A ball around `value` with `bits` of relative accuracy, or exactly 0.

    Raises `UndecidedError` if the value cannot be told from 0, nor proved to be 0.
    """
    may_be_zero = True

    def attempt() -> arb | None:
        nonlocal may_be_zero
        enclosure = ball(value)
        if not enclosure.is_finite():
            return None
        if enclosure.rel_accuracy_bits() >= bits:
            return enclosure
        if may_be_zero and enclosure.contains(0) and is_zero(value):
            return arb(0)
        may_be_zero = False
        return None

    return refine(attempt, "whether a value is zero")


def sign(value: sympy.Expr) -> int:
    """−1, 0 or 1, with certainty. Raises `UndecidedError` rather than guess."""
    enclosure = enclose(value, bits=4)
    return int(enclosure > 0) - int(enclosure < 0)


def _compare(left: sympy.Expr, right: sympy.Expr) -> int:
    return sign(left - right)


by_value = cmp_to_key(_compare)
"""A key for `min`, `max` and `sorted` that orders exact values with certainty."""


def to_float(value: sympy.Expr) -> float:
    """`value` to the last digit of a double, however much cancels within it."""
    return float(enclose(value))


def nearest_float(value: sympy.Expr) -> float:
    """`to_float`, or else sympy's own digits, for a function that balls do not know."""
    try:
        return float(value) if value.is_Number else to_float(value)
    except UndecidedError:
        return float(value.evalf(strict=True))


def floor(value: sympy.Expr) -> int:
    """⌊value⌋, with certainty."""

    def nearest() -> int | None:
        enclosure = ball(value)
        return (
            round(midpoint(enclosure)) if enclosure.is_finite() and enclosure.rad() < 0.5 else None
        )

    whole = refine(nearest, "the whole part of a value")
    return whole - (sign(value - whole) < 0)


def ceil(value: sympy.Expr) -> int:
    """⌈value⌉, with certainty."""
    return -floor(-value)


def is_zero(value: sympy.Expr) -> bool:
    """Whether `value` is proved to be 0 wherever it is defined. False means not proved.

    Products of sines and cosines are multiplied out into waves. Terms that share their
    transcendental and symbolic factors must then have algebraic coefficients that cancel.
    """
    if value.is_Rational:
        return bool(value == 0)
    if _terms(value) > MAX_TERMS or _terms(numerator := value.as_numer_denom()[0]) > MAX_TERMS:
        return False
    coefficients: dict[object, sympy.Expr] = defaultdict(lambda: sympy.S.Zero)
    for phase, amplitude in _waves(numerator).items():
        half_turns = phase.coeff(sympy.pi).as_coeff_Add(rational=True)[0]
        for term in sympy.Add.make_args(sympy.expand(amplitude)):
            algebraic, rest = sympy.sift(sympy.Mul.make_args(term), _is_algebraic, binary=True)
            for part in (0, sympy.S.Half):  # real, then imaginary
                key = (phase - half_turns * sympy.pi, sympy.Mul(*rest), part)
                coefficients[key] += sympy.Mul(*algebraic, _cos_pi(half_turns - part))
    return all(map(_is_algebraic_zero, coefficients.values()))


def multiplied_out(value: sympy.Expr) -> sympy.Expr:
    """The same value with no products of sines and cosines, so sin²x + cos²x is 1."""
    if _terms(value) > MAX_TERMS:
        return value
    terms = (
        term * sympy.cos(phase)
        for phase, amplitude in _waves(value).items()
        for term in sympy.Add.make_args(sympy.expand_mul(amplitude))
    )
    return sympy.Add(*terms)


def _cos_pi(half_turns: sympy.Rational) -> sympy.Expr:
    return sympy.cos(half_turns % 2 * sympy.pi)


def _terms(value: sympy.Expr) -> int:
    """An upper bound on the terms of `value` multiplied out, or else a number past the limit."""
    inner = [_terms(argument) for argument in value.args]
    if value.is_Add:
        return sum(inner)
    if value.is_Mul:
        return math.prod(inner)
    if value.is_Pow:
        power = math.ceil(max((abs(r) for r in value.exp.atoms(sympy.Rational)), default=1))
        return int(max(*inner, inner[0] ** power)) if power <= 64 else MAX_TERMS + 1
    if max(inner, default=0) > MAX_TERMS:
        return MAX_TERMS + 1
    return 2 if isinstance(value, sympy.cos | sympy.sin) else 1


def _waves(value: sympy.Expr) -> Waves:
    if isinstance(value, sympy.cos | sympy.sin):
        phase = sympy.expand(value.args[0] - (sympy.pi / 2 if value.func is sympy.sin else 0))
        return _total([(phase, sympy.S.Half), (-phase, sympy.S.Half)])
    if value.is_Add:
        return _total([wave for term in value.args for wave in _waves(term).items()])
    if value.is_Mul:
        factors = list(value.args)
    elif value.is_Pow and value.exp.is_Integer and value.exp > 0:
        factors = [value.base] * int(value.exp)
    else:
        return {sympy.S.Zero: value}
    product: Waves = {sympy.S.Zero: sympy.S.One}
    for waves in map(_waves, factors):
        product = _total([(p + q, a * b) for p, a in product.items() for q, b in waves.items()])
    return product


def _total(waves: list[tuple[sympy.Expr, sympy.Expr]]) -> Waves:
    total: Waves = {}
    for phase, amplitude in waves:
        total[phase] = total.get(phase, 0) + amplitude
    return total


def _is_algebraic(value: sympy.Expr) -> bool:
    """Whether `value` is built from rationals by sums, products and positive rational powers."""
    if value.is_Pow:
        return bool(value.exp.is_Rational and value.exp > 0 and _is_algebraic(value.base))
    if value.is_Add or value.is_Mul:
        return all(map(_is_algebraic, value.args))
    return bool(value.is_Rational)


def _is_algebraic_zero(value: sympy.Expr) -> bool:
    """Liouville's argument, for radicals and cosines of rational multiples of π.

    Let ℓ·value be an algebraic integer of degree at most D, with all conjugates at most u ≥ 1.
    Their product is a whole number, so either value = 0 or |value| ≥ 1 / (ℓ·u^(D−1)).
    """
    if value.is_Rational:
        return bool(value == 0)
    if any(power.exp < 0 for power in value.atoms(sympy.Pow)):
        return False
    degree = math.prod(power.exp.q for power in value.atoms(sympy.Pow))
    waves = value.atoms(sympy.cos, sympy.sin)
    degree *= 2 * math.lcm(*((wave.args[0] / sympy.pi).q for wave in waves))
    conjugate_bits, denominator_bits = _heights(value)
    bits = denominator_bits + (degree - 1) * conjugate_bits
    if bits > MAX_SEPARATION_BITS:
        return False
    with precision(bits + conjugate_bits + 256):
        return bool(abs(ball(value)) < arb(2) ** -bits)


def _heights(value: sympy.Expr) -> tuple[int, int]:
    """Upper bounds on log₂ u and log₂ ℓ."""
    if value.is_Rational:
        return value.p.bit_length(), value.q.bit_length()
    if isinstance(value, sympy.cos | sympy.sin):
        return 1, 1  # twice either is a sum of two roots of unity
    if value.is_Pow:  # ℓ^⌈r⌉ · x^r is (ℓx)^r times a power of ℓ below 1
        u, ell = _heights(value.base)
        return math.ceil(value.exp) * u + ell, math.ceil(value.exp) * ell
    us, ells = zip(*map(_heights, value.args), strict=True)
    return (sum(us) if value.is_Mul else max(us) + sum(ells) + len(us).bit_length()), sum(ells)
