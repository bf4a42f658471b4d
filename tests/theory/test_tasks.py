import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ropeproof.theory import InputError, LetterTask
from ropeproof.theory.tasks.number import NumberTask


@st.composite
def tasks(draw):
    targets, pointers = draw(st.integers(1, 9)), draw(st.integers(0, 9))
    windows = {"targets": targets, "pointers": pointers, "hops": draw(st.integers(1, pointers + 1))}
    spare = draw(st.integers(1, 4))
    if draw(st.booleans()):
        return NumberTask(letters=spare, integers=targets + pointers + spare - 1, **windows)
    return LetterTask(letters=windows["hops"] + spare, integers=spare, **windows)


@given(tasks(), st.integers(0, 20), st.integers(0, 1000), st.sampled_from(["near", "anywhere"]))
def test_the_generator_agrees_with_the_plain_solver(task, extra, seed, answer):
    instances = task.sample(10, np.random.default_rng(seed), task.length + extra, answer=answer)
    assert instances.ids.shape == (10, task.length + extra)
    for row, ids in enumerate(instances.ids.tolist()):
        task.check(ids)
        assert task.path(ids) == instances.paths[row, : instances.hops[row] + 1].tolist()
        assert task.solve(ids) == instances.answers[row]


def test_anywhere_is_every_target_alike():
    places = LetterTask().sample(8000, np.random.default_rng(0), 49, answer="anywhere").paths[:, -1]
    assert np.abs(np.bincount(places, minlength=40) - 200).max() < 70  # five standard deviations


def test_anywhere_has_every_offset_at_every_pointer():
    drawn = NumberTask().sample(20_000, np.random.default_rng(0), 40, answer="anywhere")
    rows, steps = np.nonzero(np.diff(drawn.paths))
    stops = drawn.paths[rows, steps]
    found = set(zip(stops.tolist(), drawn.ids[rows, stops].tolist(), strict=True))
    assert found == {(place, offset) for place in range(31, 40) for offset in range(1, 17)}


def test_token_ids_are_the_authors():
    assert NumberTask().encode(["<PAD>", "1", "16", "a", "aa", "dp"]) == [0, 1, 16, 17, 43, 136]
    assert LetterTask().encode(["a1", "c2", "h8", "aa", "fc", "hh"]) == [1, 18, 64, 65, 107, 128]


@pytest.mark.parametrize("task", [NumberTask(), LetterTask()])
def test_hops_and_answers_are_balanced(task):
    instances = task.sample(8000, np.random.default_rng(0))
    assert np.bincount(instances.hops).tolist() == [0, 2000, 2000, 2000, 2000]
    assert set(instances.answers) == set(task.target_ids)
    # five standard deviations of a binomial count
    assert np.abs(np.bincount(instances.paths[:, -1]) - 1000).max() < 150


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a1 b1 ca", "at least 4"),
        ("a1 a2 bb ca", "exactly one"),
        ("b1 b2 bb ca", "exactly one"),
        ("a1 b2 bb aa", "exactly one"),
        ("a1 b2 ba ca", "letter of the path"),
        ("a1 bb bb ca", "must hold a target"),
        ("a1 c2 ba cb", "2 hops"),
    ],
)
def test_what_is_not_a_letter_instance_is_refused(text, cause):
    task = LetterTask(letters=3, targets=2, pointers=1, hops=1)
    with pytest.raises(InputError, match=cause):
        task.check(task.encode(text.split()))


def test_a_pointer_may_not_leave_the_sequence_even_off_the_path():
    task = NumberTask(targets=2, pointers=1, hops=1)
    task.check(task.encode(["a", "b", "2", "2"]))
    with pytest.raises(InputError, match="before the start"):
        task.check(task.encode(["a", "b", "3", "2"]))


@pytest.mark.parametrize("sizes", [{"letters": 8.0}, {"targets": 0}, {"hops": 8}, {"pointers": 1}])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(InputError):
        LetterTask(**sizes)
