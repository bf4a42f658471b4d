import contextlib
from fractions import Fraction

import mpmath
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, pi

from ropeproof.theory import InputError, to_float
from ropeproof.theory.exact.evaluation import UndefinedError, evaluate
from ropeproof.theory.exact.expressions import parse_formula, parse_inequality

n = sympy.Symbol("n")
PIECES = [*"0129.e+-*/^(),π√²<>=≤ n", "pi", "1e300", "sin(", "log(", "min(", "floor(", "exp("]


def read(text):
    return evaluate(parse_formula(text, "Angle", {"n": n}))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.8", Rational(4, 5)),
        (" 4 / 5 ", Rational(4, 5)),
        ("2.7E-3", Rational(27, 10000)),
        ("2π/17", 2 * pi / 17),
        ("2*PI/17", 2 * pi / 17),
        ("10000^(-2/128)", 10000 ** Rational(-1, 64)),
        ("2**3**2", 512),
        ("−2^2", -4),
        ("10⁻³", Rational(1, 1000)),
        ("2π²/n²", 2 * pi**2 / n**2),
        ("1-2-3", -4),
        ("8/4/2", 1),
        ("3(n-1)", 3 * n - 3),
        ("min{3, pi, 4}", 3),
        ("floor(1e30*pi) - ceil(1e30*pi)", -1),
        ("abs(3-pi)", pi - 3),
        ("log2(8)", sympy.log(8) / sympy.log(2)),
    ],
)
def test_values_are_exact(text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a number"),
        ("0,8", "expected the end"),
        ("1 2", "expected the end"),
        ("(1", "expected '\\)'"),
        ("pi/2n", "ambiguous"),
        ("theta", "unknown"),
        ("nan", "unknown"),
        ("__import__('os')", "expected a number"),
        ("9^9^9", "too large"),
        ("n + 9^9^9", "too large"),
        ("exp(exp(100))", "too large"),
        ("(1+1e-30)^1e30", "too large"),
        ("exp(1e30*log(1+1e-30))", "too large"),
        ("12^(500/997)*12^(500/991)*12^(500/983)", "too large"),
        ("1e999999999", "exponents of ten"),
        ("(" * 99 + "1" + ")" * 99, "nested"),
        ("1+" * 300 + "1", "too long"),
        ("0*(1/0)", "divides by zero"),
        ("1/(sin(1)^2+cos(1)^2-1)", "divides by zero"),
        ("sqrt(-1)^2", "root of a negative"),
        ("log(0)", "logarithm"),
        ("tan(pi/2)", "tangent"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(text)
    assert len(str(error.value).splitlines()) <= 2


def test_a_formula_keeps_its_undefined_points():
    formula = parse_formula("(n-2)/(n-2)", "Bound", {"n": n})
    assert evaluate(formula, {n: sympy.Integer(3)}) == 1
    with pytest.raises(UndefinedError):
        evaluate(formula, {n: sympy.Integer(2)})


@given(st.decimals(-(10**9), 10**9, places=12))
def test_a_decimal_means_what_it_spells(number):
    assert read(str(number)) == Rational(Fraction(number))


def _combine(smaller):
    binary = {"({}+{})": mpmath.fadd, "({}-{})": mpmath.fsub, "({}*{})": mpmath.fmul}
    binary |= {"max({},{})": max, "({}/(1+{}^2))": lambda a, b: a / (1 + b**2)}
    unary = {"sin({})": mpmath.sin, "cos({})": mpmath.cos, "(-{})": mpmath.fneg}
    unary |= {"sqrt(1+abs({}))": lambda a: mpmath.sqrt(1 + abs(a))}

    def apply(forms, *parts):
        return st.builds(
            lambda form, *xs: (form.format(*(x[0] for x in xs)), forms[form](*(x[1] for x in xs))),
            st.sampled_from(list(forms)),
            *parts,
        )

    return apply(binary, smaller, smaller) | apply(unary, smaller)


LEAVES = st.sampled_from([("2", 2), ("0.3", 0.3), ("pi", mpmath.pi), ("0", 0), ("(1/7)", 1 / 7)])


@given(st.recursive(LEAVES, _combine, max_leaves=6))
def test_formulas_agree_with_mpmath(formula):
    text, value = formula
    assert to_float(read(text)) == pytest.approx(float(value), abs=1e-12)  # mpmath has 53 bits


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert isinstance(read(text), sympy.Expr)
    with contextlib.suppress(InputError):
        assert parse_inequality(f"n <= {text}", {"n": n}).lesser == n


@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from(["<", "<=", ">", ">=", "≤", "≥"]))
def test_inequalities_read_either_way_round(a, b, relation):
    claim = parse_inequality(f"{a} {relation} {b}", {})
    truth = {"<": a < b, "<=": a <= b, "≤": a <= b, ">": a > b, ">=": a >= b, "≥": a >= b}
    assert claim.allows(sympy.sign(evaluate(claim.slack))) == truth[relation]


@pytest.mark.parametrize("text", ["n", "n = 1", "0 < n < 1", "n =< 1", "n <> 1", "<= 1"])
def test_anything_but_one_inequality_is_refused(text):
    with pytest.raises(InputError):
        parse_inequality(text, {"n": n})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sqrt(log(cos(1e-80))^2)", 5e-161),
        ("sqrt((log(1-1e-6) + 1e-9)^2)", 9.990005e-7),
        ("sqrt((log(1-1e-30) + 1e-40)^2)", 1e-30),
        ("sqrt(((1-cos(1e-70))^2 - 1e-270)^2)", 1e-270),
    ],
)
def test_sympys_floating_point_decides_no_sign(text, value):
    exact = read(text)
    assert [to_float(exact) / value, float(exact) / value] == pytest.approx([1, 1])
    assert to_float(read(str(exact))) == to_float(exact)


def test_small_print_is_read_rightly_or_refused():
    assert read("2ⁿ⁺¹") == 2 ** (n + 1)
    assert read("20/n^2.0001") == 20 / n ** Rational(20001, 10000)
    for text in ("1½", "n^½"):
        with pytest.raises(InputError):
            read(text)
