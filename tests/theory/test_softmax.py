import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq

from ropeproof.theory import (
    IndexDiscrepancy,
    Planes,
    RetrievalDiscrepancy,
    Rope,
    ladder,
    retrieval,
    to_float,
)
from ropeproof.theory.functions import is_proper, wanted
from ropeproof.theory.support.errors import UnavailableError

SEVERAL = Planes.of(Rope.stored([0.21, -0.02, 0.0], gain=1.25), [1, 5, 2])
ROUNDING = 1e-8  # the twin's gaps, down to 1e-7, are differences of doubles


def logits(planes, distances, phase=0.0):
    angles, weights = (np.array(values, dtype=float) for values in (planes.angles, planes.weights))
    return np.cos(np.multiply.outer(distances, angles) + np.asarray(phase)[..., None]) @ weights


def root(gaps):
    if len(gaps) < 2:
        return 0
    return brentq(lambda b: np.exp(-b * gaps).sum() - 1, 0, 20 / gaps.min(), xtol=1e-14)


@pytest.mark.parametrize(
    "planes", [*map(Planes.one, ["0.8", "-2.9", "0.002", "2*pi*377/3001"]), SEVERAL]
)
@pytest.mark.parametrize(("n", "m"), [(2, 3), (3, 1), (3, 2), (9, 16), (130, 130), (3000, 16)])
def test_index_against_the_sum_over_every_position(planes, n, m):
    def gaps(s):
        return logits(planes, 0) - logits(planes, np.delete(np.arange(n) - s, s))

    head = IndexDiscrepancy(planes, m)
    expected = max(root(gaps(s)) for s in range(1, min(m, n - 1) + 1))
    assert head.least_beta(n) == pytest.approx(expected, rel=ROUNDING)
    enclosure = head.enclose_least_beta(n)
    assert abs(float(enclosure) - expected) + enclosure.rad() <= 10 * ROUNDING * expected
    assert expected <= to_float(head.enough_beta(n)) * (1 + ROUNDING)


@pytest.mark.parametrize(
    "planes", [Planes.one("2*pi/6"), Planes.of(ladder(2, 1)), Planes.of(ladder(2, 3))]
)
def test_a_tie_that_no_integer_can_see_leaves_beta_finite(planes):
    n = int(2 * math.pi / planes.angles[-1].evalf() + 1.5)
    head = IndexDiscrepancy(planes, n - 2)
    gaps = (1 - logits(planes, np.delete(np.arange(n) - s, s)) for s in range(1, n - 1))
    assert to_float(head.worst(n)) == 0
    assert head.least_beta(n) == pytest.approx(max(map(root, gaps)), rel=ROUNDING)
    assert head.least_beta(n + 1) == IndexDiscrepancy(planes, n - 1).least_beta(n) == math.inf


def test_a_rival_within_a_rounding_of_the_target():
    head = IndexDiscrepancy(Planes.one("2*pi/5+1e-30"), 1)
    with mpmath.workdps(100):
        theta = 2 * mpmath.pi / 5 + mpmath.mpf(10) ** -30
        gaps = [1 - mpmath.cos(t * theta) for t in (-1, 1, 2, 3, 4, 5)]
        beta = head.least_beta(7)
        masses = [sum(mpmath.exp(-beta * k * g) for g in gaps) for k in (1 - 1e-12, 1 + 1e-12)]
        assert masses[0] > 1 > masses[1]
    assert head.enclose_least_beta(7).contains(beta)


@pytest.mark.parametrize("n", [10**18, 10**36])
def test_index_at_any_length(n):
    head = IndexDiscrepancy(Planes.one("0.8"))
    enclosure = head.enclose_least_beta(n)
    assert enclosure.rel_accuracy_bits() > 30
    assert head.least_beta(n // 1000) < enclosure < to_float(head.enough_beta(n))


@pytest.mark.parametrize(
    ("planes", "letters", "n"),
    [(Planes.one("0.25"), 3, 4), (Planes.one("-0.5"), 2, 4), (SEVERAL, 3, 4)],
)
def test_retrieval_against_every_proper_input(planes, letters, n):
    alphabet = "abc"[:letters]
    pairs = [left + right for left in alphabet for right in alphabet + "1"] + ["a2"]
    needed = {True: {()}, False: {()}}
    table = logits(
        planes, np.zeros((letters, 1)) + np.arange(n), np.c_[:letters] * math.tau / letters
    )
    for tokens in itertools.product(*[pairs] * (n - 1), ["aa", "ba", "ca", "a1"]):
        if tokens[-1] not in pairs or not is_proper(tokens):
            continue
        answer, shifts = retrieval(tokens)[-1], [alphabet.index(t[0]) for t in tokens]
        values = table[shifts, np.arange(n)[::-1]]
        if tokens.count(answer) == 1:  # a second copy of the answer only helps
            for rival in set(tokens) - {answer}:
                gaps = values[tokens.index(answer)] - values[[t == rival for t in tokens]]
                needed[wanted(tokens[-1]) is not None].add(tuple(gaps))
    letter_letter, letter_integer = (max(root(np.array(g)) for g in needed[k]) for k in (1, 0))
    head = RetrievalDiscrepancy(planes, letters)
    assert head.least_beta(n) == pytest.approx(letter_letter, rel=ROUNDING)
    assert head.least_beta_all(n) == pytest.approx(max(letter_letter, letter_integer), rel=ROUNDING)


@pytest.mark.parametrize(("theta", "n"), [("0.0027", 146), ("0.0027", 3), ("-1e-5", 200)])
def test_retrieval_against_every_match_distance(theta, n):
    step = abs(float(theta))

    def gaps(e):
        others = np.arange(n - 1) if e == n - 1 else np.setdiff1d(np.arange(1, n), e)
        return math.cos(e * step) - np.cos(math.pi / 4 - others * step)

    head = RetrievalDiscrepancy(Planes.one(theta), 8)
    expected = max(root(gaps(e)) for e in range(n))
    assert head.least_beta(n) == pytest.approx(expected, rel=ROUNDING)
    assert float(head.enclose_least_beta(n)) == pytest.approx(expected, rel=ROUNDING)


def test_without_rope_beta_grows_like_log_n_and_integers_tie():
    head = RetrievalDiscrepancy(Planes.one(0), 4)
    assert head.least_beta(10**18 + 1) == pytest.approx(18 * math.log(10), rel=1e-15)
    assert head.least_beta_all(2) == math.inf
    assert IndexDiscrepancy(Planes.one("pi")).least_beta(3) == math.inf


def test_a_sum_that_is_too_long_says_so():
    with pytest.raises(UnavailableError, match="262,144"):
        RetrievalDiscrepancy(Planes.one("1e-20")).least_beta(10**18)
