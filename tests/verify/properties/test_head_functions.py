"""A proof is about the head that the user's function means, or there is no proof."""

import copy
import dataclasses
import functools
import math
import numbers
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import strategies as st
from sympy import Rational

from ropeproof.constructions import TokenHead, index_head
from ropeproof.theory import IndexDiscrepancy, InputError, OwnHead, Planes, Rope
from ropeproof.verify.discrepancy import decide_bound
from ropeproof.verify.properties import BoundError, check_bound

ODD = Rational(3, 100)
PREVIOUS = {"target": {"offset": 1}, "lengths": "2..9"}


def previous_token(theta):
    sin, cos = sympy.sin(theta), sympy.cos(theta)
    return TokenHead.from_matrices([[sin, sin], [cos, cos]], [[0, 0], [1, 1]], theta)


def over_angles(function):
    return check_bound("worst >= theta^2/3", function, theta="0.01..0.1", **PREVIOUS)


def converts_to_odd(theta):
    try:
        return float(theta) == 0.03
    except TypeError:
        return False


QUESTIONS = {
    "==": lambda x: x == ODD,
    "a whole number": lambda x: x - ODD == 0,
    "a float": lambda x: x * 1.0 == 0.03,
    "reflected ==": lambda x: ODD.__eq__(x),
    "!=": lambda x: not x != ODD,  # noqa: SIM202
    "a fraction": lambda x: Fraction(3, 100).__eq__(x) is True or x == Fraction(3, 100),
    "<": lambda x: x < ODD,
    "in a list": lambda x: x in [ODD, 7],
    "in a set": lambda x: x in {ODD},
    "a dict": lambda x: {ODD: True}.get(x),
    "truth": lambda x: not x - ODD,
    "a product": lambda x: 100 * x == 3,
    "a sine": lambda x: sympy.sin(x - ODD) == 0,
    "an assumption": lambda x: (x - ODD).is_zero,
    "a kind": lambda x: x.is_Rational and x.q == 100 and x.p == 3,
    "ask": lambda x: sympy.ask(sympy.Q.zero(x - ODD)),
    "equals": lambda x: x.equals(ODD),
    "Eq": lambda x: sympy.Eq(x, ODD) == sympy.true,
    "not a symbol": lambda x: not isinstance(x, sympy.Symbol) and x == ODD,
    "isinstance": lambda x: isinstance(x, Rational) and x == ODD,
    "hasattr": lambda x: getattr(x, "q", 0) == 100 and x == ODD,
    "free symbols": lambda x: not x.free_symbols and x == ODD,
    "try": converts_to_odd,
    "text": lambda x: f"{x}" == "3/100",
    "an array": lambda x: (np.array([x]) == ODD).any(),
    "numpy's own": lambda x: np.array_equal([x], [ODD]),
    "a matrix": lambda x: sympy.Matrix([x]) == sympy.Matrix([ODD]),
    "a rank": lambda x: sympy.Matrix([x - ODD]).rank() == 0,
    "a callback": lambda x: sympy.Matrix(1, 1, lambda i, j: int(x == ODD))[0],
    "math": lambda x: math.isclose(x, 0.03),
    "Eq by identity": lambda x: sympy.Eq(x, ODD) is sympy.true,
    "denom": lambda x: sympy.denom(x) == 100,
    "fraction": lambda x: sympy.fraction(x)[1] == 100,
    "as_numer_denom": lambda x: x.as_numer_denom()[1] == 100,
    "coeff": lambda x: (x * sympy.pi).coeff(ODD * sympy.pi) == 1,
    "a null space": lambda x: sympy.Matrix([x - ODD]).nullspace(),
    "rref": lambda x: not sympy.Matrix([x - ODD]).rref()[1],
    "solve": lambda x: not sympy.solve((x - ODD) * sympy.Symbol("y") - 1, sympy.Symbol("y")),
    "a finite set": lambda x: len(sympy.FiniteSet(x, ODD)) == 1,
    "an abstract class": lambda x: isinstance(x, numbers.Rational),
}


@pytest.mark.parametrize("is_odd", QUESTIONS.values(), ids=QUESTIONS)
def test_a_function_that_asks_about_its_angle_is_refused(is_odd):
    assert is_odd(ODD) or is_odd(ODD / 2)
    with pytest.raises(InputError, match="sympy symbol"):
        over_angles(lambda theta: previous_token(0 if is_odd(theta) else theta))
    assert sys.getprofile() is None and "__bool__" not in vars(sympy.Expr)


def test_the_refusal_names_the_line():
    with pytest.raises(InputError, match=r"line \d+ of test_head_functions\.py asks"):
        over_angles(lambda theta: previous_token(0 if theta == ODD else theta))


def test_a_cache_does_not_hide_a_question():
    function = functools.cache(lambda theta: previous_token(0 if theta == ODD else theta))
    for _ in range(2):
        with pytest.raises(InputError, match="asks about it"):
            over_angles(function)


def test_an_entry_with_cases_is_refused():
    with pytest.raises(InputError, match="several cases"):
        over_angles(lambda theta: previous_token(sympy.Piecewise((0, theta > ODD), (theta, True))))


def test_a_branch_that_cannot_be_seen_shows_at_the_ends_of_the_range():
    with pytest.raises(InputError, match="builds another head"):
        over_angles(lambda theta: previous_token(1 if type(theta) is Rational else theta))


def with_arrays(theta):
    w_q = np.zeros((2, 2), dtype=object)
    w_q[:] = np.array([sympy.sin(theta), sympy.cos(theta)])[:, None]
    w_q = np.vstack([w_q[:1] * np.ones(2), np.cos(0) * sympy.cos(theta) * np.ones((1, 2))])
    return TokenHead.from_matrices(w_q @ np.eye(2), [[0, 0], [1, 1]], Rope((theta,)))


def with_matrices(theta):
    turn, w_q = sympy.rot_axis3(theta)[:2, :2], sympy.zeros(2, 2)
    for column in range(turn.shape[1]):
        w_q[:, column] = sympy.simplify(turn * sympy.Matrix([0, 1]))
    rows = [[entry.expand() for entry in row] for row in w_q.tolist()]
    return TokenHead.from_matrices(rows, sympy.Matrix([[0, 0], [1, 1]]), sum([theta / 2] * 2))


def in_place(theta):
    w_q, rows = sympy.zeros(3, 2), [[sympy.cos(theta)] * 2, [sympy.sin(theta)] * 2]
    w_q.copyin_matrix((slice(0, 2), slice(0, 2)), sympy.Matrix(rows))
    w_q.row_swap(0, 1)
    w_q.row_del(2)
    w_q.simplify()
    assert w_q.is_square
    return TokenHead.from_matrices(w_q, [[0, 0], [1, 1]], theta)


def through_libraries(theta):
    settings = dataclasses.make_dataclass("Settings", ["theta"])(Fraction(1, 1) * theta)
    theta = copy.deepcopy(dataclasses.asdict(settings)["theta"])
    w_q = np.block([[np.vectorize(sympy.sin)([theta] * 2)], [sympy.cos(theta)] * 2])
    return TokenHead.from_matrices(w_q, [[0, 0], [1, 1]], theta)


@pytest.mark.parametrize(
    "function", [previous_token, with_arrays, with_matrices, in_place, through_libraries]
)
def test_arithmetic_is_no_question_and_the_scope_names_the_matrices(function):
    result = over_angles(function)
    assert result.verdict == "proved" and result.head.parameters == ["theta"]
    assert result.scope.endswith(
        "angles = [theta], w_q = [[sin(theta), sin(theta)], [cos(theta), cos(theta)]] "
        "and w_k = [[0, 0], [1, 1]]"
    )


def test_the_papers_own_matrices_take_a_symbol():
    def head(theta):
        return index_head(theta, 1, 1, backend="sympy")

    options = {"theta": "0.1..0.2", "target": {"offset": {"1": 1}}, "lengths": "2..9"}
    assert check_bound("worst > 0", head, **options).verdict == "proved"


FLOATS = [0.3, np.float32(0.3), float(np.float32(0.3)), sympy.Float(0.3), sympy.Float("0.3", 40)]


@pytest.mark.parametrize("theta", [*FLOATS, st.just(0.3)], ids=repr)
@pytest.mark.parametrize("relation", ["<", ">"])
def test_a_float_parameter_is_the_decimal_though_the_bound_does_not_name_it(theta, relation):
    with pytest.raises(BoundError, match="refuted"):
        check_bound(f"worst {relation} 1-cos(0.3)", previous_token, theta=theta, **PREVIOUS)
    with pytest.raises(BoundError, match="refuted"):
        check_bound(f"gap {relation} 1-cos(0.3)", previous_token, theta=theta, inputs=["0 1"])


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        *((x, Rational(3, 10)) for x in FLOATS),
        (sympy.Float(0.1 + 0.2), Rational("0.30000000000000004")),
        (0.3 * sympy.pi, 3 * sympy.pi / 10),
        (2.0**-30, Rational(1, 2**30)),
    ],
    ids=repr,
)
def test_a_float_has_one_meaning_by_every_route(given, meant):
    fields = {"vocabulary": ["x"], "angles": [given], "w_q": [[given], [0]], "w_k": [["c"], [0]]}
    own = OwnHead.of(fields | {"target": {"offset": 1}}).gaps(c=given)
    written = TokenHead.from_matrices([[given], [sympy.S.Zero]], [[1], [0]], given)
    typed = written.with_target({"offset": 1}).typed
    index = IndexDiscrepancy(Planes.one(given), integers=1)
    assert {
        *(own.angles[0], own.parameters["c"], own.head.typed.queries[0][0]),
        *(typed.angles[0], typed.queries[0][0], index.parameters["theta"]),
        *(Rope((given,)).angles[0], 1 / Rope.geometric(given, 4).angles[1] ** 2),
        Planes.of(Rope((1, 2)), [given, 1 - meant]).weights[0],
    } == {meant}
    decided = decide_bound(index, "worst > c", "2", constants={"c": given})
    assert decided.claim == f"worst > ({meant})"


@pytest.mark.parametrize("dtype", [None, np.float64, np.float32])
def test_no_proof_hinges_on_how_a_matrix_was_rounded(dtype):
    head = previous_token(0.3)
    if dtype:
        head = TokenHead.from_matrices(head.w_q.astype(dtype), head.w_k, 0.3)
    gaps = head.with_target({"offset": 1}).gaps()
    verdicts = {decide_bound(gaps, f"worst {each} 1-cos(0.3)", "2..9").verdict for each in "<>"}
    assert verdicts == {"refuted", "undecided"}
    assert decide_bound(gaps, "worst > 1 - cos(0.3) - 1e-4", "2..9").verdict == "proved"


def test_a_float_in_a_matrix_is_the_decimal_too():
    head = TokenHead.from_matrices([[0, 0], [0, 0], [0.1, 0]], [[0, 0], [0, 0], [1, 0]], 0)
    for options in ({"target": {"match": {"0": ["0"]}}}, {"inputs": ["1 0"]}):
        assert check_bound("worst >= 0.1", head, **options)
        with pytest.raises(BoundError, match="refuted"):
            check_bound("worst > 0.1", head, **options)


def test_a_function_that_tells_a_float_from_its_decimal_is_sampled_but_not_proved():
    def function(theta):
        return previous_token(0 if theta == 0.3 else theta)

    with pytest.raises(InputError, match="from the float itself"):
        check_bound("worst >= 0", function, theta=0.3, **PREVIOUS)
    assert check_bound("gap >= 0", function, theta=0.3, inputs=["0 1"]).verdict == "checked"


def scaled(c):
    w_q = np.array([[np.sin(0.3)] * 2, [np.cos(0.3)] * 2])
    w_q *= c
    return TokenHead.from_matrices(np.sqrt(c) * w_q, [[0, 0], [1, 1]], 0.3)


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (lambda theta: previous_token(np.arcsin(np.sin(theta))), {"theta": 0.3}),
        (scaled, {"c": 1.0}),
    ],
)
def test_a_function_that_needs_floats_gets_them_and_a_verdict(function, parameters):
    assert check_bound("worst > 0.044", function, **parameters, **PREVIOUS).verdict == "proved"
    with pytest.raises(BoundError, match="refuted"):
        check_bound("worst > 0.045", function, **parameters, **PREVIOUS)


def test_a_function_that_needs_the_fraction_gets_it():
    function = lambda theta: previous_token(Rational(theta.p, theta.q))  # noqa: E731
    assert check_bound("worst >= 1-cos(theta)", function, theta=0.3, **PREVIOUS).verdict == "proved"
