import numpy as np
import pytest

from ropeproof.constructions.design import design_one_plane, design_stack, nearest_plane
from ropeproof.theory import InputError, LetterTask
from ropeproof.theory.tasks.number import NumberTask


def test_index_takes_several_planes_whose_gap_is_the_heads_own():
    design = design_stack(NumberTask(), 3000)
    logits = design.head().logit("a", "b", np.arange(3000))
    assert len(design.planes) > 1
    assert design.gap == pytest.approx(logits[0] - logits[1:].max())
    assert design.gap > 100 * design.noise
    assert design.beta > design.discrepancy.least_beta(3000)


def test_unrotated_retrieval_keeps_its_gap_at_any_length():
    short, long = (design_stack(LetterTask(), length) for length in (17, 65536))
    assert short.gap == long.gap == pytest.approx(1 - np.cos(np.pi / 4))
    assert min(long.rows) >= long.rotary_dim
    assert short.beta < long.beta


def test_the_nearest_plane_is_one_that_gptj_has():
    assert nearest_plane(1.0) == nearest_plane(3.0) == (2, 0)
    assert nearest_plane(10000 ** (-2 / 128)) == (128, 1)
    assert nearest_plane(0.8) == (82, 1)


def test_one_plane_is_tuned_for_as_long_as_its_gap_lasts():
    assert design_one_plane(LetterTask(), 50).length == 50
    design = design_one_plane(LetterTask(), 5000)
    assert 0 <= design.discrepancy.last_safe_length - design.length <= 1
    assert design.positions >= 5000


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: design_stack(NumberTask(), 16), "at least 17"),
        (lambda: design_stack(NumberTask(), 65537), "longest length that can is 65536"),
        (lambda: design_stack(NumberTask(integers=30, pointers=20, hops=10), 99), "9 hops"),
        (lambda: design_one_plane(LetterTask(), 99, "0.5"), "cannot solve even 17"),
        (lambda: design_one_plane(NumberTask(), 99, "0.0001"), "too narrow a gap for float32"),
        (lambda: design_one_plane(LetterTask(), 65537), "takes at most 65536"),
        (lambda: design_one_plane(NumberTask(), 99, "-1"), "None is near"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
