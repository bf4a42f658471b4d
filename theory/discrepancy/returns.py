"""How closely the multiples of an angle can, and must, return to a whole turn.

These hold at every length. docs/theory/every-length.md has the arguments.
"""

import math

import sympy

from ropeproof.theory.exact.angles import period
from ropeproof.theory.exact.regions import N
from ropeproof.theory.exact.signs import sign

MAHLER = 42
"""|π − p/q| > 1/q⁴² for all q ≥ 2 (Mahler, 1953)."""
MOST_FORMS = 10**5


def closest_return(planes: int, most: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Ceilings on x and on 1 − cos x, where some t ≤ `most` turns no plane by more than x.

    By pigeonhole, whatever the angles are. `most` is at least 1 for one plane, and otherwise 2.
    """
    if planes == 1:
        return (x := 2 * sympy.pi / (most + 1)), 1 - sympy.cos(x)
    return (x := 2 * sympy.pi / (most ** sympy.Rational(1, planes) - 1)), x**2 / 2


def drop_floor(theta: sympy.Expr, first: int) -> sympy.Expr:
    """A floor under 1 − cos tθ for 0 < t < n, at every n ≥ `first`. It is 0 if none is known."""
    if period(theta):
        return sympy.S.Zero
    if theta.is_Rational:
        return 2 / (sympy.pi * theta.q * (N * abs(theta.p)) ** MAHLER) ** 2
    if not (form := quadratic_form(theta / (2 * sympy.pi))):
        return sympy.S.Zero
    a, b, c = form
    spread = sympy.sqrt(b * b - 4 * a * c) + sympy.Rational(a, first)
    return 1 - sympy.cos(2 * sympy.pi * _least_value(a, b, c) / (spread * (N - 1)))


def why_no_floor(theta: sympy.Expr) -> str | None:
    """What a floor at every length would have to know of this angle, if that is out of reach."""
    if period(theta) or quadratic_form(theta / (2 * sympy.pi)):
        return None
    needs = "a floor at every length says how closely fractions can approach"
    if not theta.is_Rational:
        return f"{needs} θ/2π, which is known here only for quadratic irrationals"
    return (
        f"{needs} π. A floor of 1/nᵏ would bound its irrationality measure by 1 + k/2. The best "
        f"published bound is about 7.1, so for k < 12 that is an open question; the rule here "
        f"needs k > {2 * MAHLER}"
    )


def quadratic_form(x: sympy.Expr) -> tuple[int, int, int] | None:
    """Coprime a > 0, b and c with ax² + bx + c = 0, if x is a quadratic irrational."""
    if x.has(sympy.Function, sympy.E) or len(x.atoms(sympy.Pow)) > 3:
        return None
    if any(not (power.exp.is_Rational and abs(power.exp) <= 8) for power in x.atoms(sympy.Pow)):
        return None
    centre, root = sympy.expand(sympy.radsimp(sympy.expand(x))).as_coeff_Add(rational=True)
    if not (square := sympy.expand(root**2)).is_Rational or sympy.sqrt(square).is_Rational:
        return None
    monic = sympy.S.One, -2 * centre, centre**2 - square
    a, b, c = (int(each * math.lcm(*(each.q for each in monic))) for each in monic)
    return (a, b, c) if sign(a * x**2 + b * x + c) == 0 else None


def _least_value(a: int, b: int, c: int) -> int:
    """Of |ap² + bpt + ct²| over whole p and t, not both 0; or 1, if that takes too long to find.

    By Lagrange, the least is a leading coefficient in the form's cycle of reduced forms.
    """
    discriminant, seen = b * b - 4 * a * c, set()
    root = math.isqrt(discriminant)
    while (a, b) not in seen:
        seen.add((a, b))
        if len(seen) > MOST_FORMS:
            return 1
        top = max(root, abs(c))
        b = top - (top + b) % (2 * abs(c))
        a, c = c, (b * b - discriminant) // (4 * c)
    return min(abs(a) for a, _ in seen)
