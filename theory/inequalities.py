"""Inequalities as users type them, such as `worst <= 2*pi^2/n^2`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import sympy

from ropeproof.theory.errors import InputError
from ropeproof.theory.expressions import parse_formula

_RELATION = re.compile("(<=|>=|[<>≤≥⩽⩾])")


@dataclass(frozen=True)
class Inequality:
    """lesser ≤ greater, or lesser < greater if `strict`. Each side is a formula as typed."""

    text: str
    lesser: sympy.Expr
    greater: sympy.Expr
    strict: bool

    @property
    def slack(self) -> sympy.Expr:
        """greater − lesser, with nothing cancelled."""
        negated = sympy.Mul(sympy.S.NegativeOne, self.lesser, evaluate=False)
        return sympy.Add(self.greater, negated, evaluate=False)

    def allows(self, slack_sign: int) -> bool:
        return slack_sign > 0 or (slack_sign == 0 and not self.strict)


def parse_inequality(text: str, names: Mapping[str, sympy.Expr], what: str = "Bound") -> Inequality:
    """One inequality, either way round, between formulas in `names`."""
    parts = _RELATION.split(text)
    if len(parts) != 3:
        raise InputError(f"{what}: give one inequality with <=, <, >= or >, as in worst <= 1/n.")
    left, right = (parse_formula(side.strip(), what, names) for side in parts[::2])
    relation = parts[1]
    sides = (left, right) if relation[0] in "<≤⩽" else (right, left)
    return Inequality(" ".join(text.split()), *sides, strict=relation in ("<", ">"))
