import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import pi

from ropeproof.theory import InputError, to_float
from ropeproof.theory.exact.angles import convergents, parse_angle, period, reduce_angle, stand_in


@pytest.mark.parametrize("angle", ["0.8", 0.8, np.float64(0.8), Fraction(4, 5), sympy.Float("0.8")])
def test_every_spelling_is_the_same_angle(angle):
    assert parse_angle(angle) == sympy.Rational(4, 5)


@pytest.mark.parametrize("angle", ["1e101", "1e-101", math.inf, sympy.Symbol("x"), sympy.I, None])
def test_what_is_not_an_angle_is_refused(angle):
    with pytest.raises(InputError):
        parse_angle(angle)


@given(st.fractions(-50, 50, max_denominator=10**6), st.sampled_from(["{}π/{}", "{} * pi / {}"]))
def test_rational_multiples_of_pi(ratio, form):
    theta = parse_angle(form.format(*ratio.as_integer_ratio()))
    assert period(theta) == (ratio / 2).denominator
    assert reduce_angle(theta) == pi * sympy.Rational(1 - (1 - ratio) % 2)
    assert parse_angle(str(theta)) == theta


def test_a_period_in_disguise_is_found():
    assert period(parse_angle("pi*(1+1/pi)-1")) == 2
    assert period(parse_angle("pi+1e-90")) is None


def denominators(theta, most):
    return sorted({q for _, q in convergents(stand_in(theta, 2 * most)) if q <= most})


@given(st.fractions(-50, 50, max_denominator=1000).filter(bool))
def test_denominators_are_the_record_returns(theta):
    misses = np.abs(np.sin(np.arange(1, 2001) * float(theta) / 2))
    records = 1 + np.flatnonzero(misses == np.minimum.accumulate(misses))
    assert denominators(parse_angle(theta), 2000) == records.tolist()
    reduced = to_float(reduce_angle(parse_angle(theta)))
    assert reduced == pytest.approx(math.remainder(theta, math.tau), abs=1e-13)


def test_the_papers_angle_has_39_steps():
    assert len(denominators(parse_angle("0.8"), 10**18)) == 39
