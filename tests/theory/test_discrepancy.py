import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy
from flint import ctx

from ropeproof.theory import (
    IndexDiscrepancy,
    InputError,
    Planes,
    RetrievalDiscrepancy,
    Rope,
    sign,
    to_float,
)
from ropeproof.theory.exact.regions import N
from ropeproof.theory.functions import is_proper, is_valid, offset, parse_tokens, wanted
from ropeproof.theory.support.errors import UnavailableError

ANGLES = ["0", "pi", "0.8", "-0.8", "0.0027", "7", "3.1", "2*pi/5", "-3*pi/4", "6*pi/17", "pi/16"]
SEVERAL = [
    Planes.of(Rope.geometric(100, 6)),
    Planes.of(Rope.stored([0.9, -0.02, 0.0], gain=1.25), [1, 5, "1/3"]),
    Planes.of(Rope((sympy.pi / 2, sympy.pi / 8))),
]
ALL = [*map(Planes.one, ANGLES), Planes.of(Rope.stored([0.3], gain=2.0)), *SEVERAL]
ROUNDING = 1e-11  # of the twins, whose angles d·θ reach 1e4 in doubles


def index_head(theta="0.8", integers=16):
    return IndexDiscrepancy(Planes.one(theta), integers)


def retrieval_head(theta="0.0027", letters=8):
    return RetrievalDiscrepancy(Planes.one(theta), letters)


def printed(digits):
    """A reference value, to the 12 digits that it has."""
    return pytest.approx(digits, rel=5e-12, abs=0)


def logits(planes, distances, phase=0.0):
    angles, weights = (np.array(values, dtype=float) for values in (planes.angles, planes.weights))
    return np.cos(np.multiply.outer(distances, angles) + np.asarray(phase)[..., None]) @ weights


def top_gap(values):
    return np.diff(np.sort(values)[-2:])[0]


def retrieval_logits(planes, letters, tokens):
    """The last token's logits, and which keys it should match."""
    shifts = np.array([ord(t[0]) - ord(wanted(tokens[-1]) or tokens[-1][0]) for t in tokens])
    return logits(planes, np.arange(len(tokens))[::-1], shifts * 2 * np.pi / letters), shifts == 0


@pytest.mark.parametrize(
    ("n", "worst", "best", "beta"),
    [
        (9, 0.00681508124181, 0.303293290653, None),
        (17, 0.00681508124181, 0.00681508124181, 101.707838280),
        (100, 1.56691352309e-4, 1.56691352309e-4, 601.248246701),
        (10**6, 9.70644899087e-12, 9.70644899087e-12, None),
        (10**18, 4.49395174763e-37, 4.49395174763e-37, None),
    ],
)
def test_index_reference_values(n, worst, best, beta):
    head = index_head()
    assert to_float(head.worst(n)) == printed(worst)
    assert to_float(head.best(n)) == printed(best)
    assert beta is None or head.least_beta(n) == printed(beta)


@pytest.mark.parametrize(
    ("n", "worst", "best", "bound", "beta"),
    [
        (2, 0.290986610227, 1.99999635500, 0.289085170344, 0),
        (17, 0.262195406289, 1.99906702511, 0.261193151918, 10.0260404702),
        (100, 0.0964345928801, 1.96448755743, 0.129903456031, 31.7840750678),
        (146, 0.00194462016592, 1.92433773693, 0.0755471317744, 475.063522466),
        (300, -0.308548461721, None, None, math.inf),
        (2000, -1.99999922560, None, None, math.inf),
    ],
)
def test_retrieval_reference_values(n, worst, best, bound, beta):
    head = retrieval_head()
    assert to_float(head.worst(n)) == printed(worst)
    assert head.least_beta(n) == printed(beta)
    if best:
        assert to_float(head.best(n)) == printed(best)
        assert to_float(head.printed_bound(n)) == printed(bound)


def test_the_last_safe_length_and_its_witness():
    head = retrieval_head()
    assert head.last_safe_length == 146
    assert head.worst_input(147) == "a1 h1 e1*144 ea"
    for text in (head.worst_input(147), "h1 a1 e1*144 ea"):
        tokens = parse_tokens(text)
        assert tokens[retrieval_logits(head.planes, 8, tokens)[0].argmax()] == "h1"
    assert retrieval_head("0").last_safe_length is None
    assert retrieval_head("pi").last_safe_length == 1
    tie = retrieval_head("pi/4/17")  # (2n − 3)θ = ω at n = 10
    assert (tie.last_safe_length, sign(tie.worst(10)), tie.least_beta(10)) == (9, 0, math.inf)


def test_the_angle_must_be_exact():
    double = IndexDiscrepancy(Planes.of(Rope.stored([0.8])))
    assert to_float(double.worst(10**18)) == pytest.approx(2.77e-36, rel=2e-3, abs=0)


def test_the_usual_planes_keep_a_flat_gap():
    usual = IndexDiscrepancy(Planes.of(Rope.geometric(10000, 128)))
    assert to_float(usual.worst(2 * 10**6)) == printed(0.0297861905349)
    assert usual.since("worst", 2 * 10**6) == 2
    llama = IndexDiscrepancy(Planes.of(Rope.geometric(500000, 128)))
    assert to_float(llama.worst(8192)) == pytest.approx(0.0221, abs=5e-5)
    with pytest.raises(UnavailableError, match="up to n = 16,777,216"):
        usual.worst(10**18)


@pytest.mark.parametrize("planes", ALL)
@pytest.mark.parametrize(("n", "integers"), [(2, 1), (3, 16), (6, 2), (9, 16), (40, 5)])
def test_index_gaps_against_every_offset(planes, n, integers):
    head = IndexDiscrepancy(planes, integers)
    gaps = [top_gap(logits(planes, np.arange(n) - s)) for s in range(min(integers, n - 1) + 1)]
    for reading, extreme, text in [
        ("worst", min, head.worst_input),
        ("best", max, head.best_input),
    ]:
        tokens = parse_tokens(text(n))
        assert is_valid(tokens) and len(tokens) == n
        assert to_float(head.gap(reading, n)) == pytest.approx(extreme(gaps), abs=ROUNDING)
        assert gaps[offset(tokens[-1])] == pytest.approx(extreme(gaps), abs=ROUNDING)
        assert sign(head.gap(reading, head.since(reading, n)) - head.gap(reading, n)) == 0


@pytest.mark.parametrize("planes", ALL)
@pytest.mark.parametrize(("letters", "n"), [(2, 2), (2, 6), (3, 3), (3, 5), (4, 4), (5, 2)])
def test_retrieval_gaps_against_every_choice_of_left_letters(planes, letters, n):
    head = RetrievalDiscrepancy(planes, letters)
    shifts = np.array([s for s in itertools.product(range(letters), repeat=n) if 0 in s])
    values = logits(planes, np.arange(n) + 0 * shifts, shifts * 2 * np.pi / letters)
    leads = np.where(shifts == 0, values, 9).min(1) - np.where(shifts > 0, values, -9).max(1)
    best = max(map(top_gap, values))
    assert to_float(head.worst(n)) == pytest.approx(leads.min(), abs=ROUNDING)
    assert to_float(head.best(n)) == pytest.approx(best, abs=ROUNDING)

    tokens = parse_tokens(head.worst_input(n))
    values, matches = retrieval_logits(planes, letters, tokens)
    assert is_proper(tokens) and len(tokens) == n
    assert values[matches].max() - values[~matches].max() == pytest.approx(
        leads.min(), abs=ROUNDING
    )
    values, _ = retrieval_logits(planes, letters, parse_tokens(head.best_input(n)))
    assert top_gap(values) == pytest.approx(best, abs=ROUNDING)


def scanned_retrieval(planes, letters, n):
    phases = np.arange(letters)[:, None] * 2 * np.pi / letters
    table = logits(planes, np.arange(n) + 0 * phases, phases + np.zeros(n))
    rivals = table[1:].max(0)
    pairs = itertools.product(np.argsort(table[0])[:2], np.argsort(-rivals)[:2])
    worst = min(table[0, e] - rivals[d] for e, d in pairs if e != d)
    return worst, table[0, 0] - table.min(0)[1:].max(), table[0, 0] - table[0, 1:].max()


def test_continued_fractions_against_a_scan():
    rng = np.random.default_rng(0)
    for trial in range(150):
        p, q = int(rng.integers(-60, 60)), int(rng.integers(1, 40))
        theta = [f"{p}*pi/{q}", f"{p}/{q}", f"{p}*pi/{q}+1e-4", f"{p}/5000"][trial % 4]
        letters, n = int(rng.integers(2, 13)), int(2 * 400 ** rng.random())
        head = retrieval_head(theta, letters)
        found = [to_float(gap) for gap in (head.worst(n), head.best(n), index_head(theta).worst(n))]
        assert found == pytest.approx(scanned_retrieval(head.planes, letters, n), abs=ROUNDING)


@pytest.mark.parametrize("planes", SEVERAL)
@pytest.mark.parametrize("n", [4096, 4097, 30000])
def test_blocks_against_a_scan(planes, n):
    head = RetrievalDiscrepancy(planes, 7)
    found = [head.worst(n), head.best(n), IndexDiscrepancy(planes).worst(n)]
    assert list(map(to_float, found)) == pytest.approx(
        scanned_retrieval(planes, 7, n), abs=ROUNDING
    )


@pytest.mark.parametrize("planes", ALL)
def test_the_last_safe_length_is_where_worst_stops_being_positive(planes):
    head = RetrievalDiscrepancy(planes, 3)
    if (last := head.last_safe_length) is None:
        assert sign(head.worst(10**36)) > 0
    else:
        assert last == 1 or scanned_retrieval(planes, 3, last)[0] > ROUNDING
        assert scanned_retrieval(planes, 3, last + 1)[0] < ROUNDING


@pytest.mark.parametrize(("theta", "letters"), [("0.0027", 8), ("-0.01", 5), ("2*pi+pi/90", 2)])
def test_closed_forms_hold_wherever_they_are_offered(theta, letters):
    head = retrieval_head(theta, letters)
    for reading in ("worst", "best"):
        formula = head.closed_form(reading, 2, 30)
        for n in (2, 3, 30):
            assert sign(formula.subs(N, n) - head.gap(reading, n)) == 0
    assert head.closed_form("worst", 2, 2000) is None


@pytest.mark.parametrize("n", [2, 17, 10**18])
def test_the_sharp_bounds_are_attained(n):
    head = index_head(f"2*pi/{n}")
    assert sign(head.worst(n) - head.sharp_bound(n)) == 0
    assert head.worst(n + 1) == 0
    nope = retrieval_head("0")
    assert sign(nope.worst(n) - nope.sharp_bound(n)) == 0


def test_the_longest_length_agrees_with_mpmath():
    n, head = 10**36, retrieval_head("1e-37")
    with mpmath.workdps(120):
        theta = mpmath.mpf(10) ** -37
        expected = mpmath.cos((n - 2) * theta) - mpmath.cos(mpmath.pi / 4 - (n - 1) * theta)
        t = index_head().since("worst", n) - 1
        drop = 1 - mpmath.cos(mpmath.mpf(4) / 5 * t)
    before = ctx.prec
    assert to_float(head.worst(n)) == printed(float(expected))
    assert to_float(index_head().worst(n)) == printed(float(drop))
    assert 0 < drop < 2 * math.pi**2 / n**2
    assert ctx.prec == before


def test_what_does_not_exist_says_why():
    for head in (index_head(), retrieval_head()):
        assert head.least_beta(1) == 0
        with pytest.raises(UnavailableError, match="single token"):
            head.worst(1)
    single = retrieval_head("0.8", letters=1)
    assert sign(single.best(20) - index_head().worst(20)) == 0
    with pytest.raises(UnavailableError, match="one letter"):
        single.worst(5)
    with pytest.raises(UnavailableError, match="one plane"):
        IndexDiscrepancy(SEVERAL[0]).sharp_bound(5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: index_head().worst(0),
        lambda: index_head().worst(2.5),
        lambda: index_head().best(10**36 + 1),
        lambda: index_head(integers=0),
        lambda: retrieval_head(letters=-1),
        lambda: Planes.of(Rope.geometric(10, 4), [1]),
        lambda: Planes.of(Rope.geometric(10, 4), [1, -1]),
        lambda: Planes.of(Rope.geometric(10, 4), [0, 0]),
        lambda: Planes.of(Rope.geometric(10, 4), [1, math.nan]),
        lambda: Planes.of(Rope(())),
    ],
)
def test_bad_requests_are_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize("kind", [IndexDiscrepancy, RetrievalDiscrepancy])
def test_numpy_integers_count_as_whole_numbers(kind):
    plain, other = (kind(Planes.one("0.0027"), size) for size in (8, np.int64(8)))
    for name in ("worst", "best", "least_beta", "worst_input", "best_input"):
        assert getattr(other, name)(np.int64(100)) == getattr(plain, name)(100)
    assert other.best(10**30) == plain.best(10**30)


@pytest.mark.parametrize(("theta", "tokens"), [("1e-30", "b1*2 a1"), ("-1e-30", "c1*2 a1")])
def test_the_best_input_follows_an_angle_that_doubles_cannot_see(theta, tokens):
    assert RetrievalDiscrepancy(Planes.one(theta), 3).best_input(3) == tokens
