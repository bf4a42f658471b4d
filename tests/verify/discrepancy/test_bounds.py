import operator
import shlex

import mpmath
import pytest
from flint import ctx
from hypothesis import given, settings
from hypothesis import strategies as st

from ropeproof.theory import IndexDiscrepancy, InputError, Planes, RetrievalDiscrepancy, Rope
from ropeproof.verify.discrepancy import decide_bound
from ropeproof.verify.discrepancy.subjects import Varying


def index(theta="0.8"):
    return IndexDiscrepancy(Planes.one(theta), 16)


def retrieval(theta="0.0027"):
    return RetrievalDiscrepancy(Planes.one(theta), 8)


SEVERAL = IndexDiscrepancy(Planes.of(Rope.geometric(100, 8), [1, 2, 3, 4]))
W = "cos((n-2)*theta) - cos(omega-(n-1)*theta)"


@pytest.mark.parametrize(
    ("head", "claim", "lengths"),
    [
        (index(), "worst <= 2*pi^2/n^2", "2..1e36"),
        (index(), "1/n^3 < worst", "2..1e18"),
        (index(), "worst*n^2 ≤ 2π²", "2..1e18"),
        (index(), "best >= worst", "2..1e18"),
        (index(), "worst <= 1-cos(theta)", "1..1e18"),
        (index(), "worst > 2^-n", "20..1e18"),
        (index(), "best <= 2*pi^2/n^2", "17..53, 100"),
        (index(), "least_beta <= log(n-1)/worst", "2..1e6"),
        (index(), "worst <= 1 + sqrt(n-2)", "2..1e6"),
        (index("1e-9"), "worst <= min(1-cos(theta), 2*pi^2/n^2)", "2..1e18"),
        (index("2*pi/1e12"), "worst <= 1-cos(2*pi/n)", "2..1e18"),
        (index("pi/3"), "least_beta >= 0", "2..1e18"),
        (index("0"), "worst >= 0", "2..1e36"),
        (retrieval(), "worst <= 1-cos(omega-(n-1)*theta)", "2..1e18"),
        (retrieval("1e-20"), f"worst >= {W}", "2..1e18"),
        (retrieval("0"), "worst >= 1-cos(2*pi/A)", "2..1e18"),
        (retrieval("0"), "least_beta >= log(n-1)/(1-cos(omega))", "2..1e18"),
        (retrieval("1e-20"), "least_beta <= 1000", "2..1e18"),
        (SEVERAL, "worst <= 1", "2..1e18"),
    ],
)
def test_true_bounds_are_proved(head, claim, lengths):
    before = ctx.prec
    result = decide_bound(head, claim, lengths, budget=8000)
    assert (result.verdict, result.witness, result.reason) == ("proved", None, None)
    assert ctx.prec == before


@pytest.mark.parametrize(
    ("head", "claim", "lengths", "first"),
    [
        (index(), "best <= min(1-cos(theta), 2*pi^2/n^2)", "17..1e18", 54),
        (index(), "worst < 1-cos(theta)", "2..100", 2),
        (index(), "worst <= 1-cos(theta)-1e-200", "2..100", 2),
        (index(), "least_beta <= 1000", "2..1e18", 112),
        (index(), "worst <= abs(n-123456789012345)", "2..1e18", 123456789012345),
        (index(), "worst <= 1 - floor(n/1e15)", "2..1e18", 10**15),
        (index(), "worst >= worst + sqrt(log(cos(1e-150))^2)", "2..100", 2),
        (index(), "worst <= 1/n^2.0001", "2..1e18", 2),
        (index("6*pi/17"), "worst < 1-cos(2*pi/n)", "2..1e18", 17),
        (index("2*pi/1e12"), "2*sin(pi/n)^2 > worst", "2..1e18", 10**12),
        (index("pi/3"), "least_beta <= 1e100", "2..1e18", 7),
        (index("pi"), "worst > 0", "2..1e18", 3),
        (retrieval(), "worst <= 1-cos(omega-n*theta)", "2..146", 2),
        (retrieval(), "worst > 1-cos(omega-n*theta)", "2..146", 25),
        (retrieval(), "worst > 0", "2..1e18", 147),
        (retrieval(), f"worst > {W}", "5..100", 5),
        (retrieval("0"), "least_beta < log(n-1)/worst", "9..1e18", 9),
        (SEVERAL, "worst >= 0.1", "2..1e6", 2),
    ],
)
def test_false_bounds_fail_first_where_they_should(head, claim, lengths, first, cli):
    result = decide_bound(head, claim, lengths)
    assert (result.verdict, result.witness.n) == ("refuted", first)
    assert result.witness.lesser >= result.witness.greater
    replay = cli(*shlex.split(result.witness.command)[1:], "--json")
    assert (replay.status, replay.json["bound"]["witness"]["n"]) == (1, first)


def test_a_formula_is_not_trusted_past_its_range():
    result = decide_bound(retrieval(), f"worst >= {W}", "2..1e18")
    assert result.verdict == "refuted" and result.witness.n > 146


@pytest.mark.parametrize(
    ("head", "claim", "settled", "reason"),
    [
        (index(), "worst <= 1 + 1/(n-5)^2", "2..4", "divides by zero"),
        (index(), "worst <= (n-7)/(n-7)", "2..6", "divides by zero"),
        (index(), "worst <= 1 + sqrt(1e9-n)", "2..1000000000", "root of a negative"),
        (index(), "worst <= 1 + 0*log(n-2)", None, "logarithm"),
        (index("pi"), "least_beta/n <= 100", "2", "alone on one side"),
        (retrieval("1e-9"), "least_beta <= 40", "2..122062", "enclosed only up to"),
        (RetrievalDiscrepancy(Planes.one(1), 1), "worst > 0", None, "one letter"),
    ],
)
def test_what_cannot_be_decided_says_how_far_it_got(head, claim, settled, reason):
    result = decide_bound(head, claim, "2..1e18")
    assert (result.verdict, result.settled, result.witness) == ("undecided", settled, None)
    assert reason in result.reason


def test_the_budget_ends_the_search():
    """The two sines together stay above -1.09, but no rule looks at them together."""
    result = decide_bound(index(), "worst <= 3/2 + sin(n) + sin(n+2)", "2..1e18", budget=300)
    assert result.verdict == "undecided" and "budget" in result.reason
    assert result.settled.startswith("2..")


@pytest.mark.parametrize(
    ("claim", "lengths"),
    [("n >= 1", "2"), ("worst <= omega", "2"), ("worst <= 9^9^9", "2"), ("worst <= 1", "1")],
)
def test_bad_bounds_are_refused(claim, lengths):
    with pytest.raises(InputError):
        decide_bound(index(), claim, lengths)


RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SHAPES = {
    "{c}/n^2": lambda c, n: mpmath.mpf(c) / n**2,
    "1/({c}*n^3)": lambda c, n: 1 / mpmath.mpf(c * n**3),
    "{c}*(1-cos(1/n))": lambda c, n: c * (1 - mpmath.cos(mpmath.mpf(1) / n)),
    "abs(sin(n/{c}))/n": lambda c, n: abs(mpmath.sin(mpmath.mpf(n) / c)) / n,
    "min(1/{c}, 30/n^2)": lambda c, n: min(mpmath.mpf(1) / c, mpmath.mpf(30) / n**2),
}


@settings(max_examples=60)
@given(
    st.integers(1, 700),
    st.sampled_from(list(RELATIONS)),
    st.sampled_from(list(SHAPES)),
    st.integers(3, 40),
    st.integers(2, 60),
)
def test_verdicts_agree_with_trying_every_length(hundredths, relation, shape, c, first):
    with mpmath.workdps(30):
        worst, failures = mpmath.inf, []
        for n in range(2, 301):
            worst = min(worst, 1 - mpmath.cos(mpmath.mpf(hundredths) / 101 * (n - 1)))
            if n >= first and not RELATIONS[relation](worst, SHAPES[shape](c, n)):
                failures.append(n)
                break
    claim = f"worst {relation} {shape.format(c=c)}"
    result = decide_bound(index(f"{hundredths}/101"), claim, range(first, 301))
    assert result.verdict == ("refuted" if failures else "proved")
    assert not failures or result.witness.n == failures[0]


def test_angles_that_change_with_the_length_are_followed():
    short, long = index("0.8"), index("pi")
    subject = Varying(lambda n: short if n <= 1000 else long, same_angles=False, chunk=None)
    result = decide_bound(subject, "worst > 0", "2..1e6")
    assert (result.verdict, result.witness.n) == ("refuted", 1001)


def test_a_function_of_the_length_is_asked_at_every_length():
    usual, tied = index(), index(0)
    assert decide_bound(lambda n: tied if n == 11 else usual, "worst > 0", "2..20").witness.n == 11
    assert decide_bound(lambda n: usual, "worst > 0", "2..20").verdict == "proved"
    assert decide_bound(lambda n: usual, "worst > 0", "2..1e6").verdict == "undecided"
