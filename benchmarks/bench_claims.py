"""The claims: floats before exact arithmetic, and how the whole check grows with its size."""

from collections.abc import Callable
from functools import partial

from benchmarks.harness import Case
from ropeproof.verify.claims import ClaimSettings, check_claims
from ropeproof.verify.claims.checking import subjects
from ropeproof.verify.claims.running import decoding


def in_floats() -> Callable[[], object]:
    index, _ = subjects(ClaimSettings())
    return partial(decoding(index).suspects, index.small_inputs[4])


def exactly() -> Callable[[], object]:
    index, _ = subjects(ClaimSettings())
    inputs, check = index.small_inputs[4], decoding(index)
    return lambda: [check.fails(tokens) for tokens in inputs]


def at_the_defaults() -> Callable[[], object]:
    return check_claims


def with_ten_times_the_integers() -> Callable[[], object]:
    return partial(check_claims, ClaimSettings(integers=160))


CASES = {
    "floats": Case("decode 720 small inputs in floats", in_floats, "in exact arithmetic", exactly),
    "all": Case(
        "check all claims, with 16 integers",
        at_the_defaults,
        "with 160",
        with_ten_times_the_integers,
        1,
    ),
}
