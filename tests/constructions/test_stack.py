import numpy as np
import pytest

from ropeproof.constructions import (
    TIED,
    index_head,
    reflexive_head,
    retrieval_head,
    run_stack,
    stack_answers,
)
from ropeproof.theory import InputError, LetterTask
from ropeproof.theory.tasks.number import NumberTask

CASES = [(NumberTask(), index_head(0.8, 16, 120)), (LetterTask(), retrieval_head(0.0027))]


@pytest.mark.parametrize("beta", [None, 500.0])
@pytest.mark.parametrize(("task", "head"), CASES, ids=["number", "letter"])
def test_h_rounds_solve_h_hops_and_no_more(task, head, beta):
    instances = task.sample(100, np.random.default_rng(0))
    for rounds in (2, 4):
        heads = [head] * rounds + [reflexive_head(0.8, head.vocabulary)]
        right = stack_answers(heads, instances.ids - 1, beta) == instances.answers - 1
        assert (right == (instances.hops <= rounds)).all()


def test_a_tie_keeps_its_token_but_spoils_the_answer():
    head = index_head("pi", integers=2, letters=2)
    heads = [head, reflexive_head(0.8, head.vocabulary)]
    assert head.decode(run_stack(heads, ["a", "b", "2"])[-1].outputs) == ["a", "b", "2"]
    assert stack_answers(heads, ["a", "b", "2"]) == TIED


@pytest.mark.parametrize("heads", [[], [head for _, head in CASES]])
def test_a_stack_needs_one_vocabulary(heads):
    with pytest.raises(InputError, match="same vocabulary"):
        run_stack(heads, [0])
