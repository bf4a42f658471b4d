"""A user's function from parameters to a head, and the exact matrices that a proof is about."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sympy

from ropeproof.constructions import TokenHead
from ropeproof.theory import InputError, OwnHead, first_line
from ropeproof.theory.discrepancy import THETA, cuts, middle
from ropeproof.theory.exact import has_floats, parse_angles, sign, without_floats
from ropeproof.verify.properties.cases import are_alike, is_exact
from ropeproof.verify.properties.parameters import Parameters, call, exact_values, takes
from ropeproof.verify.properties.watching import questions_about

_GETS_A_SYMBOL = "Over a range of angles, the head's function gets theta as a sympy symbol"
_GETS_FRACTIONS = "For a proof, the head's function gets 0.3 as the sympy number 3/10"
_NO_BRANCHES = "Write it with arithmetic and sympy's functions alone, and decide each branch apart."


def built_head(function: Callable[..., TokenHead], parameters: Parameters) -> TokenHead:
    if not isinstance(head := call(function, parameters), TokenHead):
        raise InputError("The head's function must return TokenHead.from_matrices(w_q, w_k, θ).")
    return head


def exact_twin(
    function: Callable[..., TokenHead], parameters: Parameters, head: TokenHead
) -> TokenHead | None:
    """The function's `head` at these parameters with nothing rounded, if there is such a one."""
    exact = _made_exact(parameters)
    if _floats_for(function, parameters):
        with suppress(TypeError):  # numpy's functions take no sympy number
            twin = built_head(function, exact)
            head = twin if are_alike(head, twin) else head
    meant = {value for value in exact.values() if isinstance(value, sympy.Expr)}
    return head if is_exact(head, meant) else None


def _made_exact(parameters: Parameters) -> Parameters:
    return {name: without_floats(value) for name, value in parameters.items()}


def _floats_for(function: Callable[..., TokenHead], parameters: Parameters) -> list[str]:
    return [name for name, x in parameters.items() if has_floats(x) and takes(function, name)]


@dataclass(frozen=True)
class HeadFunction:
    """A function with a target that covers all inputs."""

    function: Callable[..., TokenHead]
    target: Mapping[str, Any]

    def exact_head(self, parameters: Parameters, angles: str | None) -> OwnHead:
        """Its head, with θ as a symbol if there is a range of `angles`.

        The function is refused where it is seen to mean another head than that.
        """
        exact, floats = _made_exact(parameters), _floats_for(self.function, parameters)
        try:
            head = self._at(exact) if angles is None else self._over(exact, angles)
        except TypeError as error:
            raise InputError(
                f"{_GETS_FRACTIONS}, and it failed on that: {first_line(error)}\n"
                "Use sympy's sin and cos, or let them round, as in np.sin(float(theta))."
            ) from error
        if floats and not self._gives(head, parameters):  # `c == 0.3` is false of 3/10
            raise InputError(
                f"{_GETS_FRACTIONS}, but it builds another head from the float itself.\n"
                f"Give {' and '.join(floats)} as sympy.Rational, and compare only with such."
            )
        return head

    def _over(self, parameters: Parameters, angles: str) -> OwnHead:
        symbol = sympy.Dummy(THETA.name)  # a new one, or a cache could answer for the function
        head = self._unasked({**parameters, "theta": symbol}, symbol)
        self._unasked({**parameters, "theta": 2 * symbol}, symbol)  # `isinstance` shows on failing
        cell = parse_angles(angles)
        inner = [middle(cell), *cuts(cell, 2)] if sign(cell[1] - cell[0]) else []
        for theta in (*cell, *inner):
            if not self._gives(head, {**parameters, "theta": theta}):
                raise InputError(
                    f"{_GETS_A_SYMBOL}, but at theta = {theta} it builds another head.\n"
                    f"{_NO_BRANCHES}"
                )
        return head

    def _unasked(self, parameters: Parameters, symbol: sympy.Symbol) -> OwnHead:
        try:
            with questions_about(symbol) as places:
                head = built_head(self.function, parameters)
        except TypeError as error:
            raise InputError(
                f"{_GETS_A_SYMBOL}, and it failed on that: {first_line(error)}\n{_NO_BRANCHES}"
            ) from error
        if places:
            raise InputError(
                f"{_GETS_A_SYMBOL}, which has no one value, but {places[0]} asks about it.\n"
                f"{_NO_BRANCHES}"
            )
        return head.with_target(self.target)

    def _at(self, parameters: Parameters) -> OwnHead:
        return built_head(self.function, parameters).with_target(self.target)

    def _gives(self, head: OwnHead, parameters: Parameters) -> bool:
        """Whether these parameters give that head, but for rounding."""
        values = exact_values(parameters, {sympy.Symbol(name) for name in head.parameters})
        return head.is_close(self._at(parameters), {x.name: value for x, value in values.items()})
