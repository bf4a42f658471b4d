import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ropeproof.verify.certificate_checker.intervals import Interval, cos_sin

numbers = st.floats(-1e30, 1e30)
intervals = st.tuples(numbers, numbers).map(lambda ends: Interval(*map(np.array, sorted(ends))))


def ends(interval):
    return Fraction(float(interval.low)), Fraction(float(interval.high))


@given(intervals, intervals)
def test_arithmetic_contains_the_exact_results(a, b):
    divides = b.low > 1e-200 or b.high < -1e-200
    for operation in [operator.add, operator.sub, operator.mul, *[operator.truediv] * int(divides)]:
        low, high = ends(operation(a, b))
        assert all(low <= operation(x, y) <= high for x in ends(a) for y in ends(b))


@given(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=8))
def test_sums_and_products_survive_cancellation(pairs):
    x, y = np.array(pairs).T
    low, high = ends((Interval.of(x[None]) @ y[:, None])[0, 0])
    assert low <= sum(Fraction(a) * Fraction(b) for a, b in pairs) <= high
    low, high = ends(Interval.of(x).sum())
    assert low <= sum(map(Fraction, x)) <= high


@given(st.floats(-700, 700))
def test_elementary_functions_contain_the_exact_values(x):
    cos, sin = cos_sin(np.array(x))
    root = Interval.of(abs(x)).sqrt()
    with mpmath.workprec(200):
        exact = mpmath.exp(x), mpmath.cos(x), mpmath.sin(x), mpmath.sqrt(abs(x))
        for interval, value in zip((Interval.of(x).exp(), cos, sin, root), exact, strict=True):
            assert float(interval.low) <= value <= float(interval.high)


def test_a_square_starts_at_zero_and_a_quotient_by_zero_is_unknown():
    around_zero = Interval(np.array(-1.0), np.array(2.0))
    assert around_zero.square().low == 0
    assert around_zero.square().high == pytest.approx(4)
    assert not around_zero.reciprocal().contains(1.0)
    assert np.isnan((around_zero.reciprocal() * 0.0).low)
