from itertools import product

import numpy as np
import pytest
import sympy

from ropeproof.constructions import (
    index_head,
    positional_retrieval_head,
    reflexive_head,
    retrieval_head,
)
from ropeproof.theory import InputError, LetterTask, Rope, functions
from ropeproof.theory.tasks.number import NumberTask

THETA, PHI, D, S, OMEGA = sympy.symbols("theta phi d s omega", real=True)


def mistakes(head, function, accepts, length, beta):
    inputs = [tokens for tokens in product(head.vocabulary, repeat=length) if accepts(tokens)]
    outputs = head.run(inputs, beta).outputs
    return sum(head.decode(out) != function(row) for row, out in zip(inputs, outputs, strict=True))


def test_index_logit_follows_from_the_matrices():
    head = index_head(THETA, 1, 1, offsets=[S], backend="sympy")
    assert sympy.simplify(head.logit("1", "a", D) - sympy.cos((D - S) * THETA)) == 0
    assert head.logit("a", "1", D) == sympy.cos(D * THETA)


def test_weighted_planes_add_their_logits():
    head = index_head(Rope((THETA, PHI)), 1, 1, weights=[1, 3], offsets=[S], backend="sympy")
    formula = (sympy.cos((D - S) * THETA) + 3 * sympy.cos((D - S) * PHI)) / 4
    assert sympy.simplify(head.logit("1", "a", D) - formula) == 0


def test_retrieval_logit_follows_from_the_matrices():
    head = retrieval_head(THETA, 2, 1, phases=[0, OMEGA], backend="sympy")
    assert sympy.simplify(head.logit("ba", "b1", D) - sympy.cos(OMEGA + D * THETA)) == 0
    assert sympy.simplify(head.logit("b1", "ba", D) - sympy.cos(D * THETA)) == 0


@pytest.mark.parametrize("beta", [None, 100])
@pytest.mark.parametrize("angles", [0.8, -0.8, Rope.geometric(100, 6)])
def test_index_computes_index_on_every_input(angles, beta):
    head = index_head(angles, integers=3, letters=2)
    assert mistakes(head, functions.index, functions.is_valid, 5, beta) == 0


@pytest.mark.parametrize("offsets", [[2, 3, 4], [-1, -2, -3]])
def test_wrong_offsets_do_not(offsets):
    head = index_head(0.8, integers=3, letters=2, offsets=offsets)
    assert mistakes(head, functions.index, functions.is_valid, 5, None) > 0


@pytest.mark.parametrize("beta", [None, 500])
@pytest.mark.parametrize("head", [retrieval_head(0.1, 3, 2), positional_retrieval_head(3, 2)])
def test_retrieval_computes_retrieval_on_every_proper_input(head, beta):
    assert mistakes(head, functions.retrieval, functions.is_proper, 3, beta) == 0


def test_positional_retrieval_attends_uniformly():
    attention = positional_retrieval_head(2, 1).run(["a1", "b1", "ba"], 5.0).attention
    np.testing.assert_allclose(attention[-1], 1 / 3)


def test_reflexive_is_the_identity():
    head = reflexive_head(0.8, ["x", "y", "z"])
    assert mistakes(head, functions.reflexive, lambda _: True, 5, 20) == 0


def test_ids_are_the_tasks_less_one():
    assert index_head(0.8, 16, 120).vocabulary == NumberTask().vocabulary[1:]
    assert retrieval_head(0).vocabulary == LetterTask().vocabulary[1:]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: index_head(THETA), "sympy"),
        (lambda: index_head(0.8, integers=0), "at least one integer"),
        (lambda: index_head(0.8, integers=10**9), "2,048"),
        (lambda: index_head(0.8, 2, offsets=[1]), "2 offsets"),
        (lambda: index_head(0.8, weights=[1, 1]), "one a plane"),
        (lambda: index_head(0.8, weights=[-1]), "negative"),
        (lambda: index_head(0.8, weights=[0]), "not all zero"),
        (lambda: retrieval_head(0.1, letters=27), "26 letters"),
        (lambda: retrieval_head(0.1, phases=[0]), "8 phases"),
        (lambda: retrieval_head(Rope.geometric(100, 4)), "one plane"),
    ],
)
def test_bad_settings_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
