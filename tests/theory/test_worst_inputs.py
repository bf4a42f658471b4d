import pytest
from hypothesis import given
from hypothesis import strategies as st

from ropeproof.theory import InputError, LetterTask
from ropeproof.theory.tasks.number import NumberTask


@st.composite
def tasks(draw):
    targets, pointers = draw(st.integers(1, 4)), draw(st.integers(0, 4))
    hops, spare = draw(st.integers(1, pointers + 1)), draw(st.integers(0, 6))
    if draw(st.booleans()):
        return LetterTask(hops + 1 + spare, draw(st.integers(1, 3)), targets, pointers, hops)
    return NumberTask(draw(st.integers(1, 3)), targets + pointers + spare, targets, pointers, hops)


@given(tasks(), st.integers(0, 12))
def test_worst_inputs_are_instances(task, extra):
    worst = task.worst_inputs(task.length + extra)
    assert worst.ids.shape[1] == task.length + extra
    assert set(worst.hops) == {1, task.hops}
    for ids, answer in zip(worst.ids, worst.answers, strict=True):
        task.check(ids)
        assert task.solve(ids) == answer


def test_the_letter_task_has_the_theorys_witness():
    task = LetterTask(hops=1)
    tokens = task.decode(task.worst_inputs(147).ids[0])
    assert (tokens[:3], tokens[-1][1]) == (["h1", "a1", "h1"], "a")


def test_too_short_a_length_is_refused():
    with pytest.raises(InputError, match="at least 17"):
        NumberTask().worst_inputs(16)
