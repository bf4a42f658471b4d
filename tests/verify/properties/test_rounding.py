"""A short float is its decimal, and a proof leaves room for the rounding of any other."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import strategies as st
from sympy import Rational

from ropeproof.constructions import TokenHead, index_head, retrieval_head
from ropeproof.theory import IndexDiscrepancy, InputError, OwnHead, Planes, Rope
from ropeproof.verify.claims import ClaimSettings
from ropeproof.verify.discrepancy import decide_bound, discrepancy_table
from ropeproof.verify.properties import BoundError, check_bound

KEYS = [[0, 0], [1, 1]]
SEVENTH = 2 * np.pi / 7
MATCH = {"target": {"match": {"0": ["1"]}}, "lengths": "2..4"}


def verdict(*arguments, **options):
    try:
        return check_bound(*arguments, **options).verdict
    except BoundError as error:
        return error.verdict


def two_keys(rival, wanted):
    """Its gap is wanted − rival."""
    return TokenHead.from_matrices([[1, 1]], [[rival, wanted]], Rope(()))


def in_a_file(rival, wanted):
    matrices = {"w_q": [[1, 1]], "w_k": [[rival, wanted]], "target": MATCH["target"]}
    return OwnHead.of({"vocabulary": ["0", "1"], "angles": []} | matrices)


def previous_token(theta):
    sin, cos = sympy.sin(theta), sympy.cos(theta)
    return TokenHead.from_matrices([[sin, sin], [cos, cos]], KEYS, theta)


@pytest.mark.parametrize(
    ("rival", "wanted", "gap"),
    [
        (0, Rational(1, 3), "1/3"),
        (0, Fraction(1, 3), "1/3"),
        (0, "1/3", "1/3"),
        (2**60, 2**60 + 1, "1"),
        (1, 1 + Rational(1, 2**20), "2^-20"),
        (0, Rational(99, 100) ** 8, "0.99^8"),
        (0, 2.0**-30, "2^-30"),
        (0, np.float32(0.3), "0.3"),
        (sympy.S.Zero, np.float32(0.3), "0.3"),
    ],
    ids=str,
)
def test_an_exact_key_stays_exact_beside_a_plain_query(rival, wanted, gap):
    head, one = two_keys(rival, wanted), {"inputs": ["1 0"], "target": lambda tokens: 0}
    for relation in ("<=", ">="):
        assert verdict(f"worst {relation} {gap}", head, **MATCH) == "proved"
        assert verdict(f"gap {relation} {gap}", head, **one) == "checked"
    assert verdict(f"worst > {gap}", head, **MATCH) == "refuted"


def test_a_float32_array_holds_decimals_too():
    head = TokenHead.from_matrices([[1, 1]], np.array([[0, 0.3]], dtype=np.float32), Rope(()))
    assert verdict("worst <= 0.3", head, **MATCH) == "proved"


def test_a_power_of_an_exact_parameter_is_exact():
    assert verdict("worst >= c^8", lambda c: two_keys(0, c**8), c=0.99, **MATCH) == "proved"


@pytest.mark.parametrize(
    ("rival", "wanted"),
    [
        (0.3, 0.1 + 0.2),
        (0, 0.1 + 0.2 - 0.3),
        (math.sqrt(5), float(np.sqrt(np.float32(5)))),
        (math.sqrt(5) / 3, float(np.sqrt(np.float32(5))) / 3),
        *((sympy.sqrt(2), sympy.sqrt(2).evalf(digits)) for digits in (8, 30)),
        (sympy.sqrt(2).evalf(3), sympy.sqrt(2)),
    ],
    ids=str,
)
@pytest.mark.parametrize("bound", ["worst > 0", "abs(worst) > 0", "least_beta <= 1e20"])
def test_a_tie_that_rounding_broke_is_not_proved(rival, wanted, bound):
    rival, wanted = sorted((rival, wanted), key=lambda x: sympy.N(x, 60))
    head = two_keys(rival, wanted)
    for own in (
        *(x.with_target(MATCH["target"]) for x in (head, head.to("sympy"))),
        in_a_file(rival, wanted),
    ):
        result = decide_bound(own.gaps(), bound, "2")
        assert result.verdict == "undecided" and '"2*pi/7"' in result.reason


@pytest.mark.parametrize(
    ("head", "options"),
    [
        (previous_token, {"theta": SEVENTH, "target": {"offset": 1}}),
        (TokenHead.from_matrices(KEYS, KEYS, SEVENTH), {"target": {"offset": 0}}),
        (
            TokenHead.from_matrices(KEYS, KEYS, Rope((SEVENTH,)).only([0])),
            {"target": {"offset": 0}},
        ),
        (
            lambda theta: TokenHead.from_matrices(KEYS, KEYS, theta / 3.0),
            {"theta": "6*pi/7", "target": {"offset": 0}},
        ),
        (previous_token(sympy.Symbol("theta")).with_target({"offset": 1}), {"theta": SEVENTH}),
    ],
)
def test_a_rounded_angle_is_proved_only_short_of_its_tie(head, options):
    assert verdict("worst > 0", head, lengths="2..20", **options) == "undecided"
    result = check_bound("worst > 0", head, lengths="2..7", **options)
    assert result.verdict == "proved" and "off by 1e-06" in result.scope


def test_the_papers_heads_leave_room_too():
    assert verdict("worst > 0", "index", theta=SEVENTH, lengths="2..inf") == "undecided"
    varying = lambda n: IndexDiscrepancy(Planes.one(1 if n < 8 else SEVENTH))  # noqa: E731
    assert decide_bound(varying, "worst > 0", "2..9").settled == "2..7"
    index = IndexDiscrepancy(Planes.one(1))
    assert decide_bound(index, "worst > 0", "5", angles=(1, np.pi / 2)).verdict == "undecided"
    assert decide_bound(index, "worst > 0", "4", angles=(1, np.pi / 2)).verdict == "proved"
    assert index_head(1, 1, 1, offsets=[1 / 3], backend="sympy").rounding
    assert retrieval_head(1, 2, 1, phases=[0, np.pi], backend="sympy").rounding


def test_a_rounded_parameter_is_not_made_exact_by_arithmetic():
    assert verdict("worst > 0", lambda c: two_keys(5, 3 * c), c=5 / 3, **MATCH) == "undecided"
    assert verdict("worst > 0", in_a_file(5, "3*c"), c=5 / 3, lengths=2) == "undecided"


@pytest.mark.parametrize(
    ("bound", "expected"),
    [("worst > c", "undecided"), ("worst > 3*c^2", "undecided"), ("worst > c^2/n", "proved")],
)
def test_a_rounded_number_in_the_bound_gets_room(bound, expected):
    assert verdict(bound, two_keys(0, Rational(1, 3)), c=1 / 3, **MATCH) == expected


def test_a_bound_may_name_a_rounded_angle():
    options = {"theta": np.pi / 30, "target": {"offset": 1}, "lengths": "2..20"}
    assert verdict("worst >= theta^2/3", previous_token, **options) == "proved"
    assert verdict("worst >= 1-cos(theta)", previous_token, **options) == "undecided"


def test_a_far_offset_magnifies_rounding_within_the_room():
    def far(theta):
        turn = 200.5 * float(theta)
        return TokenHead.from_matrices([[np.sin(turn)] * 2, [np.cos(turn)] * 2], KEYS, theta)

    options = {"theta": 1.3, "target": {"offset": 200}, "lengths": "202"}
    assert verdict("worst <= -0.20391610284811592", far, **options) == "undecided"
    assert verdict("worst <= -0.2039", far, **options) == "proved"


def test_the_room_grows_with_the_head_over_a_range_of_angles():
    def head(theta):
        """Its gap is 1 at every angle, but its keys grow."""
        w_q, w_k = [[0, 0], [0, 0], [1, 1]], [[0, 0], [0, 0], [theta**8 / 3.0, theta**8 / 3.0 + 1]]
        return TokenHead.from_matrices(w_q, w_k, 0)

    assert verdict("worst > 0", head, theta="0..2", **MATCH) == "proved"
    assert verdict("worst > 0", head, theta="0..8", **MATCH) == "undecided"


def test_a_sample_needs_no_room():
    options = {"theta": st.just(np.pi / 30), "samples": 1, "lengths": "2..9"}
    tight = "worst >= 1-cos(theta)"
    assert verdict(tight, previous_token, target={"offset": 1}, **options) == "checked"
    assert verdict(tight, "index", theta=np.pi / 30, lengths="2..9") == "checked"


def test_a_models_angles_and_gain_are_exact():
    rope = Rope.stored(np.float32([SEVENTH]), float(np.float32(1.2)))
    planes = Planes.with_unrotated(rope.only([0]), [1, 1])
    assert planes.scale == Rational(float(np.float32(1.2))) ** 2
    assert decide_bound(IndexDiscrepancy(planes), "worst > 0", "2..1e6").verdict == "proved"


@pytest.mark.parametrize("wrap", [np.array, mpmath.mpf, np.longdouble])
def test_a_float_is_rounded_or_short_whatever_holds_it(wrap):
    assert Planes.one(wrap(0.3)) == Planes.one("0.3") and not Planes.one(wrap(0.3)).rounding
    result = decide_bound(IndexDiscrepancy(Planes.one(wrap(SEVENTH))), "worst > 0", "2..9")
    assert (result.verdict, result.settled) == ("undecided", "2..7")
    assert in_a_file(0, wrap(SEVENTH)).rounding


def test_the_ends_of_a_range_get_room_in_an_array_too():
    index = IndexDiscrepancy(Planes.one(1))
    assert (
        decide_bound(index, "worst > 0", "5", angles=np.array([1, np.pi / 2])).verdict
        == "undecided"
    )


def test_an_undecided_bound_is_settled_only_where_it_has_room():
    index, undefined_at_20 = IndexDiscrepancy(Planes.one(SEVENTH)), "worst > 0/(n-20)"
    assert decide_bound(index, undefined_at_20, "2..30").settled == "2..7"


def test_a_table_does_not_call_a_rounded_head_safe_for_ever():
    own = previous_token(sympy.Symbol("theta")).with_target({"offset": 1})
    rounded, exact = (discrepancy_table(own.gaps(theta=x), [3]) for x in (SEVENTH, "0.9"))
    assert "proved" in exact.reasons["last_safe_length"]
    assert "proved" not in rounded.reasons["last_safe_length"]


@pytest.mark.parametrize(
    "entry", ["1 - floor(3*c)", "10^16*(1 - 3*c)", "10^16*(1 - 3*c) + 0*theta"]
)
def test_a_formula_that_magnifies_a_rounded_parameter_gets_more_room(entry):
    """Each is 1 at the float 1/3, and 0 at a third."""
    options = {"lengths": 2} | ({"theta": "0..1"} if "theta" in entry else {})
    assert verdict("worst > 1/2", in_a_file(0, entry), c=1 / 3, **options) == "undecided"
    assert verdict("worst > 1/2", in_a_file(0, entry), c=Rational(1, 3), **options) == "refuted"


def test_a_formula_that_is_steady_is_still_proved():
    assert verdict("worst > 1/2", in_a_file(0, "floor(4*c)"), c=1 / 3, lengths=2) == "proved"
    steady = in_a_file(0, "1 + sin(c*theta)")
    assert verdict("worst > 1/2", steady, c=1 / 3, theta="0..1", lengths=2) == "proved"


def test_an_angle_that_magnifies_a_rounded_parameter_gets_more_room():
    """Its angle is 1 at the float 1/3, and 0 at a third."""
    matrices = {"w_q": KEYS, "w_k": KEYS, "target": {"offset": 0}}
    own = OwnHead.of({"vocabulary": ["0", "1"], "angles": ["10^16*(1 - 3*c)"]} | matrices)
    for bound in ("worst > 0", "worst + 3 > 4 - 100*theta"):
        assert decide_bound(own.gaps(c=1 / 3), bound, "2").verdict == "undecided"
        assert decide_bound(own.gaps(c="1/3"), bound, "2").verdict == "refuted"


def test_a_function_may_not_jump_beside_a_rounded_parameter():
    def head(c):
        return two_keys(0, 1 if c < Fraction(1, 3) else 0)

    with pytest.raises(InputError, match="just beside it"):
        check_bound("worst > 0", head, c=1 / 3, **MATCH)
    assert verdict("worst > 0", head, c=Rational(1, 3), **MATCH) == "refuted"
    assert verdict("worst > 0", head, c=1 / 7, **MATCH) == "proved"
    assert verdict("worst > 0", head, c=st.just(1 / 3), samples=1, **MATCH) == "checked"


def test_an_angle_gets_room_however_a_function_makes_it_exact():
    def head(c):
        return TokenHead.from_matrices(KEYS, KEYS, str(c))

    assert check_bound(
        "worst > 0", head, c=SEVENTH, target={"offset": 0}, lengths=2
    ).head.rounding.angles


def test_omega_is_not_made_exact_from_a_rounded_alphabet():
    assert verdict("worst < omega/(6*pi)", in_a_file(0, 1), A=1 / 3, lengths=2) == "refuted"
    tied = in_a_file(0, "6*pi/7")
    found = {verdict(f"worst {side} omega", tied, A=7 / 3, lengths=2) for side in "<>"}
    assert found == {"refuted", "undecided"}


def test_the_papers_claims_take_no_rounded_angle():
    with pytest.raises(InputError, match="rounded float"):
        ClaimSettings(index_theta=SEVENTH)
    assert ClaimSettings(index_theta=0.8, retrieval_theta=0.0027)
