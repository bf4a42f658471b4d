"""The parameters of a bound: fixed values or Hypothesis strategies, passed on by name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from numbers import Rational
from typing import Any, TypeVar

import numpy as np
import sympy
from hypothesis import strategies as st

from ropeproof.theory import InputError
from ropeproof.theory.exact.angles import parse_angle
from ropeproof.theory.exact.expressions import Inequality
from ropeproof.theory.exact.floats import without_floats

T = TypeVar("T")
Parameters = Mapping[str, Any]


def drawn_parameters(given: Parameters) -> st.SearchStrategy[Parameters]:
    """A value for each name."""
    strategies = [v if isinstance(v, st.SearchStrategy) else st.just(v) for v in given.values()]

    def named(values: tuple[Any, ...]) -> Parameters:
        return {name: _read(name, value) for name, value in zip(given, values, strict=True)}

    return st.tuples(*strategies).map(named)


def _read(name: str, value: Any) -> Any:
    """A `theta` given as text is an exact angle, and a 0.3 of any width is Python's."""
    if name == "theta" and isinstance(value, str):
        return parse_angle(value)
    is_float = isinstance(value, float | np.floating)
    return float(without_floats(value)) if is_float else value


def made_exact(parameters: Parameters) -> Parameters:
    return {name: without_floats(value) for name, value in parameters.items()}


def call(function: Callable[..., T], parameters: Parameters) -> T:
    """Call `function` with those of the parameters that it names."""
    slots = inspect.signature(function).parameters.values()
    if any(slot.kind is slot.VAR_KEYWORD for slot in slots):
        return function(**parameters)
    for slot in slots:
        needed = slot.default is slot.empty and slot.kind is not slot.VAR_POSITIONAL
        if needed and slot.name not in parameters:
            raise InputError(f"A function needs {slot.name}. Pass {slot.name}=… to check_bound.")
    return function(**{s.name: parameters[s.name] for s in slots if s.name in parameters})


def takes(user: Any, name: str) -> bool:
    """Whether `user` is a function to which `call` would pass that parameter."""
    slots = inspect.signature(user).parameters.values() if callable(user) else ()
    return any(slot.name == name or slot.kind is slot.VAR_KEYWORD for slot in slots)


def refuse_unused(parameters: Parameters, bound: Inequality, users: Sequence[Any]) -> None:
    """A misspelt parameter would otherwise test the default in silence."""
    named = {symbol.name for symbol in bound.slack.free_symbols}
    for name in sorted(parameters.keys() - named - ({"A"} if "omega" in named else set())):
        if not any(takes(user, name) for user in users):
            raise InputError(f"Nothing uses the parameter {name}. Check its name, or leave it out.")


def exact_values(
    parameters: Parameters, symbols: set[sympy.Symbol]
) -> dict[sympy.Symbol, sympy.Expr]:
    """The exact value of each symbol that is a parameter."""
    values = {symbol: parameters[symbol.name] for symbol in symbols if symbol.name in parameters}
    if "A" in parameters and sympy.Symbol("omega") in symbols:
        values[sympy.Symbol("omega")] = 2 * sympy.pi / _exact("A", parameters["A"])
    return {symbol: _exact(symbol.name, value) for symbol, value in values.items()}


def _exact(name: str, value: Any) -> sympy.Expr:
    if isinstance(value := without_floats(value), sympy.Expr):
        return value
    if isinstance(value, Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    raise InputError(f"Bound: {name} must be a finite number to appear in it, not {value!r}.")
