import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ropeproof.verify.models import load_task_model
from ropeproof.verify.support.places import REFERENCE
from ropeproof.verify.training import read_run, recipe_for
from ropeproof.verify.training.learner import Learner
from ropeproof.verify.training.segments import measure

pytestmark = pytest.mark.parametrize("task", ["number", "letter"])


def test_the_record_is_of_the_papers_recipe(task):
    run = read_run("reference", task)
    assert run.settings == recipe_for(task).settings(seed=0)
    assert run.reached and min(run.low.values()) >= 0.99
    assert [snapshot.step for snapshot in run.history] == list(range(0, run.steps + 1, 100))


def test_the_float16_weights_are_those_that_the_history_ends_on(task):
    weights = load_file(REFERENCE / task / "model.safetensors")
    assert {weight.dtype for weight in weights.values()} == {torch.float16}
    model = load_task_model("reference", task).model
    stored = read_run("reference", task).history[-1]
    found = measure(Learner(recipe_for(task), 0, model, []), stored.step, 0)
    assert min(found.accuracy.values()) >= 0.99
    for name in ("positional", "symbolic", "entropy"):  # float16 keeps 3 digits of each weight
        np.testing.assert_allclose(getattr(found, name), getattr(stored, name), atol=0.01)
