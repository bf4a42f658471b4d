"""Noticing when a user's function asks about a symbol, and so may branch on its value.

To sympy, `theta == 3` is simply false, and no sample of angles need find the branch. Arithmetic
turns formulas into formulas, so a question is a call into sympy that gives something plainer, or
one that is known to take a formula apart. Not every question can be seen.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Number
from pathlib import Path
from types import FrameType, NoneType
from typing import Any
from unittest.mock import patch

import sympy
from sympy.logic.boolalg import BooleanAtom

_ANSWERS = NoneType, Number, str, set, dict, type, BooleanAtom, sympy.Set, sympy.Eq, sympy.Ne
"""A call that raises gives None too."""
_TAKES_APART = re.compile(
    r"as_(numer|coeff|indep|base).*|coeff|numer|denom|fraction|.*solve.*|roots"
    r"|(null|column|row)space|rref|echelon_form|pinv|eigenvects"
)
"""These give a formula that may be wrong at some values."""
_BOOKKEEPING = {"__init__", "__getitem__", "__len__", "shape", "rows", "cols", "is_square"}
_GO_BETWEENS = {*sys.stdlib_module_names, "numpy", "mpmath"} - {"copy"}
"""These ask only on behalf of whoever called them."""
_TRUSTED = "sympy", "ropeproof", "copy"


@contextmanager
def questions_about(symbol: sympy.Symbol) -> Iterator[list[str]]:
    """The places at which code that is not ours asks about `symbol`, or a formula that has it."""
    places: list[str] = []
    calls: dict[FrameType, str] = {}

    def watch(frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and (place := _asked_from(frame)) and _is_about(frame, symbol):
            calls[frame] = place
        elif event == "return" and (place := calls.pop(frame, None)) and _answers(frame, result):
            places.append(place)

    with (
        patch.object(sympy.Expr, "__bool__", _truth, create=True),
        patch.object(sympy.Expr, "__getattribute__", _attribute),
        _profiled(watch),
    ):
        yield places


def _truth(formula: sympy.Expr) -> bool:
    """This and `_attribute` do what Python does, but in a call that can be seen."""
    return True


def _attribute(formula: sympy.Expr, name: str) -> Any:
    return object.__getattribute__(formula, name)


@contextmanager
def _profiled(watch: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)  # cProfile's own cannot be put back


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _asked_from(frame: FrameType) -> str | None:
    """The user's line, if this is a call from there into sympy."""
    if _package(frame) != "sympy" and frame.f_code not in (_truth.__code__, _attribute.__code__):
        return None
    caller = frame.f_back
    if frame.f_code is _attribute.__code__ and caller and _is_sorting_types(caller):
        return None
    while caller and _package(caller) in _GO_BETWEENS:
        caller = caller.f_back
    if caller is None or _package(caller) in _TRUSTED:
        return None
    return f"line {caller.f_lineno} of {Path(caller.f_code.co_filename).name}"


def _is_sorting_types(frame: FrameType) -> bool:
    """Whether a library looks at an attribute, as numpy does to learn what it was given."""
    while _package(frame) == "abc" and frame.f_back:  # `isinstance`, for whoever called it
        frame = frame.f_back
    return _package(frame) in _GO_BETWEENS


def _is_about(frame: FrameType, symbol: sympy.Symbol) -> bool:
    given = frame.f_locals
    name = given["name"] if frame.f_code is _attribute.__code__ else frame.f_code.co_name
    if name in _BOOKKEEPING or name.startswith("__array"):
        return False
    parts = (x for each in given.values() for x in (each if type(each) is tuple else [each]))
    return any(isinstance(x, sympy.Basic | sympy.MatrixBase) and x.has(symbol) for x in parts)


def _answers(frame: FrameType, result: Any) -> bool:
    name, owner = frame.f_code.co_name, frame.f_locals.get("self")
    if name in ("__eq__", "__ne__") or _TAKES_APART.fullmatch(name):
        return True  # `theta == 0` gives NotImplemented
    if result is None and isinstance(owner, sympy.MatrixBase) and not name.startswith("is_"):
        return False  # it changed the matrix in place
    return isinstance(result, _ANSWERS) and not isinstance(result, sympy.Expr)
