"""The two ways to try a bound: on inputs, from the matrices; or at every length, by the theory."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import sympy
from hypothesis import strategies as st

from ropeproof.constructions import Construction, TokenHead
from ropeproof.theory import (
    Discrepancy,
    InputError,
    OwnDiscrepancy,
    OwnHead,
    Planes,
    first_line,
    parse_angle,
    parse_tokens,
    token_sequences,
)
from ropeproof.theory.discrepancy import THETA, Cell, check_count, cuts, middle, unspell
from ropeproof.theory.exact import Inequality, N, parse_angles, parse_inequality, sign
from ropeproof.verify.discrepancy import as_ranges, decide_bound
from ropeproof.verify.properties.cases import GAP, Case, is_exact
from ropeproof.verify.properties.outcomes import Counterexample, Trial
from ropeproof.verify.properties.parameters import Parameters, call, exact_values

Tokens = Sequence[Any]
Inputs = st.SearchStrategy[Tokens] | Iterable[Tokens]
Target = Callable[[Tokens], int | Sequence[int]]
Lengths = str | int | Iterable[int] | Callable[..., str | int | Iterable[int]]

WORST, BEST, BETA, DISTANCE = sympy.symbols("worst best least_beta d")
_LONGEST_LISTED = 1000
_GETS_A_SYMBOL = "Over a range of angles, the head's function gets theta as a sympy symbol"

Draw = Callable[[], Iterator[Trial]]
"""The trials of one draw of the parameters and inputs, not yet run."""


def parse_bound(text: str, parameters: Parameters) -> Inequality:
    """An inequality on a gap, in n, d and the parameters."""
    reserved = {symbol.name: symbol for symbol in (GAP, WORST, BEST, BETA, N, DISTANCE)}
    derived = ["omega"] if "A" in parameters else []
    if taken := sorted({*reserved, *derived, "pi", "e", "E"} & parameters.keys()):
        raise InputError(f"A bound gives {taken[0]} its own meaning. Rename that parameter.")
    names = [*parameters, *derived]
    bound = parse_inequality(text, reserved | {name: sympy.Symbol(name) for name in names})
    if not bound.slack.has(GAP, WORST, BEST, BETA):
        raise InputError("Bound: it must be about gap, worst, best or least_beta, as in gap > 1/n.")
    return bound


def _lengths(lengths: Lengths, parameters: Parameters) -> str:
    given = call(lengths, parameters) if callable(lengths) else lengths
    if isinstance(given, Iterator):
        raise InputError("lengths is read more than once. Give text, a range or a list.")
    spans = str(as_ranges(given) if isinstance(given, Iterable) else given)
    return spans.replace(",", ", ")  # or `2..9,100` would be taken for a slip, and warned of


def head_builder(head: Construction | Callable[..., TokenHead]) -> Callable[..., TokenHead]:
    """The head as a function of the parameters that it names."""
    if not isinstance(head, Construction):
        return head
    return lambda theta, m, A, backend: head.matrices(theta, integers=m, letters=A, backend=backend)


def built_head(function: Callable[..., TokenHead], parameters: Parameters) -> TokenHead:
    if not isinstance(head := call(function, parameters), TokenHead):
        raise InputError("The head's function must return TokenHead.from_matrices(w_q, w_k, θ).")
    return head


def reusable(inputs: Any) -> st.SearchStrategy[Tokens] | list[Tokens]:
    """A strategy or a list. A generator would be spent by the first draw of the parameters."""
    if isinstance(inputs, st.SearchStrategy):
        return inputs
    if isinstance(inputs, str) or not isinstance(inputs, Iterable):
        raise InputError("inputs must be a strategy or a list of inputs, as in ['a b 2'].")
    return list(inputs)


@dataclass(frozen=True)
class AtEveryLength:
    """A bound on `worst`, `best` or `least_beta`, over all inputs of each length."""

    bound: Inequality
    head: Construction | Callable[..., OwnHead]
    lengths: Lengths
    angles: str | None = None
    """The range of `theta`, if all of it is to be decided at once."""

    def draws(self, parameters: Parameters) -> st.SearchStrategy[Draw]:
        return st.just(partial(self._trials, parameters))

    def _gaps(self, parameters: Parameters) -> Discrepancy:
        if isinstance(self.head, Construction):
            return self.head.gaps(Planes.one(parameters["theta"]), parameters["m"], parameters["A"])
        # A float that the bound names must have the same value in the matrices.
        named = exact_values(parameters, self.bound.slack.free_symbols)
        floats = {s.name: x for s, x in named.items() if _is_float(parameters.get(s.name))}
        given = {**parameters, **floats}
        written = _with_symbol(self.head, given) if self.angles else self.head(given)
        exact = exact_values(parameters, {sympy.Symbol(name) for name in written.parameters})
        gaps = written.gaps(**{symbol.name: value for symbol, value in exact.items()})
        if self.angles:
            _refuse_branches(self.head, given, gaps, parse_angles(self.angles))
        return gaps

    def _trials(self, parameters: Parameters) -> Iterator[Trial]:
        head = self._gaps(parameters)
        # The decider knows the head's own parameters. Others are constants to it.
        is_own = isinstance(head, OwnDiscrepancy)
        known = dict(head.values) if isinstance(head, OwnDiscrepancy) else head.parameters
        others = {s for s in self.bound.slack.free_symbols if s.name not in known}
        constants = {s.name: x for s, x in exact_values(parameters, others).items()}
        lengths = _lengths(self.lengths, parameters)
        result = decide_bound(
            head, self.bound.text, lengths, constants=constants, angles=self.angles
        )
        if (found := result.witness) is None:
            is_whole = is_own or self.angles or as_ranges(lengths).endless
            yield Trial(
                undecided=result.reason and f"{result.scope}: {result.reason}",
                scope=result.scope if is_whole else None,
            )
            return
        tokens = unspell(found.tokens) if found.tokens and found.n <= _LONGEST_LISTED else None
        if tokens and not is_own and parameters["A"] == 1:  # Index's filler is b; any letter does
            tokens = tuple("a" if token == "b" else token for token in tokens)
        if self.angles:
            parameters = {**parameters, "theta": parse_angle(str(found.theta))}
        sides = found.lesser, found.greater
        yield Trial(partial(Counterexample, parameters, found.n, tokens, *sides, found.command))


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating | sympy.Float)


def _with_symbol(build: Callable[..., OwnHead], parameters: Parameters) -> OwnHead:
    try:
        return build({**parameters, "theta": THETA})
    except TypeError as error:
        raise InputError(f"{_GETS_A_SYMBOL}, and it failed on that: {first_line(error)}") from error


def _refuse_branches(
    build: Callable[..., OwnHead], parameters: Parameters, gaps: OwnDiscrepancy, cell: Cell
) -> None:
    """A function that asks `theta == 0` takes one branch for the symbol, and raises no error."""
    inner = [middle(cell), *cuts(cell, 2)] if sign(cell[1] - cell[0]) else []
    for theta in (*cell, *inner):
        built = build({**parameters, "theta": theta})
        if built is gaps.head:  # from a file, which cannot branch
            return
        if not gaps.head.is_close(built, dict(gaps.values) | {"theta": theta}):
            raise InputError(
                f"{_GETS_A_SYMBOL}, but at theta = {theta} it builds another head. "
                "Write it without branches, and decide each branch's range apart."
            )


@dataclass(frozen=True)
class OnInputs:
    """A bound on the gap of each input."""

    bound: Inequality
    head: Construction | Callable[..., TokenHead]
    inputs: Inputs | Callable[..., Inputs] | None
    target: Target | None
    lengths: Lengths

    def draws(self, parameters: Parameters) -> st.SearchStrategy[Draw]:
        head, exact = self._heads(parameters)
        inputs = call(self.inputs, parameters) if callable(self.inputs) else self.inputs
        if inputs is None:
            lengths = _lengths(self.lengths, parameters)
            valid = self.head.inputs if isinstance(self.head, Construction) else None
            inputs = (
                valid(integers=parameters["m"], letters=parameters["A"], lengths=lengths)
                if valid
                else token_sequences(head.vocabulary, lengths)
            )
        trials = partial(self._trials, parameters, head, exact)
        if isinstance(inputs := reusable(inputs), st.SearchStrategy):
            return inputs.map(lambda tokens: partial(trials, [tokens]))
        return st.just(partial(trials, inputs))

    def _heads(self, parameters: Parameters) -> tuple[TokenHead, Callable[[], TokenHead | None]]:
        if isinstance(self.head, Construction):
            sizes = {name: check_count(parameters[name], name) for name in ("m", "A")}
            build, parameters = partial(call, head_builder(self.head)), {**parameters, **sizes}
            exact = cache(lambda: build({**parameters, "backend": "sympy"}))
            return build({**parameters, "backend": "numpy"}), exact
        head = built_head(self.head, parameters)
        meant = {value for value in parameters.values() if isinstance(value, sympy.Expr)}
        return head, cache(lambda: head if is_exact(head, meant) else None)

    def _trials(
        self,
        parameters: Parameters,
        head: TokenHead,
        exact: Callable[[], TokenHead | None],
        inputs: Sequence[Tokens],
    ) -> Iterator[Trial]:
        values = exact_values(parameters, self.bound.slack.free_symbols)
        for tokens in sorted((self._read(head, each) for each in inputs), key=len):
            n = len(tokens)
            if n < 2 or len((targets := self._targets(tokens)) or ()) == n:
                continue  # there is no rival, so no gap
            sizes = {N: n} | ({} if targets is None else {DISTANCE: n - 1 - max(targets)})
            known = values | {symbol: sympy.Integer(size) for symbol, size in sizes.items()}
            case = Case(head, exact, tokens, targets, known)
            if holds := case.holds(self.bound):
                yield Trial()
                continue
            found = partial(self._counterexample, parameters, case)
            if holds is False:
                yield Trial(found)
            elif self.bound.strict:
                yield Trial(undecided=f"{found()}\nRounding may be to blame. Give sympy matrices.")
            else:
                where = ", ".join(f"{symbol} = {value}" for symbol, value in known.items())
                yield Trial(close_call=f"at {where}, to within {case.error:.0e}")

    def _read(self, head: TokenHead, tokens: Any) -> Tokens:
        """Hand-built heads read text as `ropeproof run` does, and their targets need names."""
        if not isinstance(tokens, Sized):
            raise InputError(f"An input is text or a list of tokens, not {tokens!r}.")
        given: Any = tokens
        if not isinstance(self.head, Construction):
            return tuple(given.split() if isinstance(given, str) else given)
        names = parse_tokens(given) if isinstance(given, str) else given
        return tuple(head.decode(head.encode(names))) if len(names) else ()

    def _counterexample(self, parameters: Parameters, case: Case) -> Counterexample:
        tokens = tuple(case.tokens)
        return Counterexample(parameters, len(tokens), tokens, *case.sides(self.bound))

    def _targets(self, tokens: Tokens) -> list[int] | None:
        if self.target is None:
            return None
        given, n = self.target(tokens), len(tokens)
        positions = np.ravel(list(given) if isinstance(given, set) else given).tolist()
        if not positions or not all(type(p) is int and -n <= p < n for p in positions):
            raise InputError(f"target gave {given} for {n} tokens. Give positions 0 to {n - 1}.")
        return sorted({int(position) % n for position in positions})


def on_each_input(bound: Inequality) -> Inequality:
    """`worst ≥ x` and `best ≤ x` say that every input's gap is so. Other uses cannot be sampled."""
    if not bound.slack.has(WORST, BEST, BETA):
        return bound
    if bound.greater == WORST and not bound.lesser.has(GAP, WORST, BEST, BETA):
        return replace(bound, greater=GAP)
    if bound.lesser == BEST and not bound.greater.has(GAP, WORST, BEST, BETA):
        return replace(bound, lesser=GAP)
    raise InputError(
        "Bound: single inputs can refute only worst >= …, best <= … or a bound on gap. "
        "Bound gap on your hardest inputs instead."
    )
