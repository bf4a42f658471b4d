import pytest
import sympy
from flint import arb, ctx
from sympy import Rational, cos, pi, sin, sqrt

from ropeproof.theory import sign, to_float
from ropeproof.theory.exact.balls import UndecidedError, ball
from ropeproof.theory.exact.signs import floor, is_zero

x = sympy.Symbol("x")
TINY = Rational(1, 10**300)
ZEROS = [
    1 - cos(2 * pi / 10**18) - 2 * sin(pi / 10**18) ** 2,
    cos(pi / 7) - cos(2 * pi / 7) + cos(3 * pi / 7) - Rational(1, 2),
    sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2),
    cos(pi / 4 - Rational(27, 100)) - (cos(Rational(27, 100)) + sin(Rational(27, 100))) / sqrt(2),
    cos(1) + cos(1 + 2 * pi / 3) + cos(1 + 4 * pi / 3),
    1 / (pi + 1) + 1 / (pi - 1) - 2 * pi / (pi**2 - 1),
    sympy.log(4) - 2 * sympy.log(2),
]


@pytest.mark.parametrize("zero", ZEROS)
def test_zeros_are_proved_and_their_neighbours_are_not(zero):
    before = ctx.prec
    assert [sign(zero + shift) for shift in (-TINY, 0, TINY)] == [-1, 0, 1]
    assert not is_zero(zero + TINY) and not is_zero(zero + TINY * sqrt(2) * cos(pi / 7))
    assert to_float(zero + TINY) == 1e-300
    assert [floor(zero + shift) for shift in (-TINY, 0, TINY)] == [-1, 0, 0]
    assert ctx.prec == before


def test_identities_in_a_symbol():
    assert is_zero(cos(x + 1) - cos(x) * cos(1) + sin(x) * sin(1))
    assert not is_zero(cos(x + 1) - cos(x) * cos(1) - sin(x) * sin(1))
    assert not is_zero(sin(x) + sin(-x + TINY))
    assert not is_zero(sqrt(x**2) - x)


def test_a_zero_without_a_proof_is_undecided():
    with pytest.raises(UndecidedError):
        sign(sympy.log(1 + sqrt(2)) + sympy.log(sqrt(2) - 1))


def test_a_huge_expansion_is_not_attempted():
    assert not is_zero(sum(1 / (2 + sin(k)) for k in range(1, 30)))


def test_a_ball_is_not_finite_where_its_formula_may_be_undefined():
    around_zero = {x: arb(0, 1)}
    for formula in (1 / x, sqrt(x), sympy.log(x), sin(1 / x), sympy.Min(1, 1 / x)):
        assert not ball(formula, around_zero).is_finite()


def test_powers_and_cosines_of_a_ball_around_zero():
    wide = {x: arb(0, 10)}
    assert ball(x**3, wide).contains(arb(0, 999)) and ball(x**2, wide) > -1
    assert abs(ball(cos(x), wide)) < 1.001


def test_one_minus_cosine_stays_tight():
    with ctx.workprec(256):
        assert ball(1 - cos(x), {x: arb(1e-18, 1e-19)}) > 0
