import numpy as np
import pytest

from ropeproof.theory import LetterTask, task_named
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.certificates.search import Guided, Sampling, edited, is_instance, shortened
from ropeproof.verify.models import load_task_model

TASKS = [
    task_named("number"),
    task_named("letter"),
    NumberTask(letters=2, integers=1, targets=1, pointers=0, hops=1),
    LetterTask(letters=3, integers=1, targets=1, pointers=1, hops=2),
]


@pytest.mark.parametrize("task", TASKS)
def test_edits_keep_the_path(task):
    rng = np.random.default_rng(0)
    instances = task.sample(20, rng, task.length + 5)
    rows = task.unanimous(instances, rng)
    assert [task.solve(row) for row in rows.tolist()] == instances.answers.tolist()
    for row in rows:
        short = shortened(task, row, task.length)
        assert is_instance(task, row) and is_instance(task, short)
        assert len(short) == task.length and task.solve(short) == task.solve(row)
    children = [edited(task, row, rng) for row in rows for _ in range(5)]
    assert np.mean([is_instance(task, child) for child in children]) > 0.2


@pytest.mark.parametrize("task", ["number", "letter"])
def test_the_search_finds_the_shortest_failure_of_a_tiny_model(tiny_solver, first_failure, task):
    model = tiny_solver(task)
    guided = Guided(model, np.random.default_rng(0), samples=256)
    failure = guided.shortest_failure(model.task.length, model.model.config.n_positions)
    assert failure.n == first_failure(model)


def test_the_search_beats_sampling_at_the_same_cost():
    model, wins = load_task_model("reference", "letter"), 0
    for seed in range(3):
        guided = Guided(model, np.random.default_rng(seed))
        assert guided.shortest_failure(17, 17)
        sampling = Sampling(model, np.random.default_rng(seed), samples=guided.tokens // 17)
        wins += sampling.shortest_failure(17, 17) is None
    assert wins >= 2
