from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from ropeproof.constructions.windows import ROUNDING, design_window
from ropeproof.theory import Rope
from ropeproof.theory.tasks.naming import TASKS
from ropeproof.verify.heads import HeadReader
from ropeproof.verify.models import TaskModel
from ropeproof.verify.models.architectures.gptj import expose_constant, without_rotation
from ropeproof.verify.repair import planning
from ropeproof.verify.repair.edits import clear_planes, graft
from ropeproof.verify.repair.fitting import Fit
from ropeproof.verify.repair.sketches import TaskSketches

NUMBER = TASKS["number"]
IDS = NUMBER.sample(2, np.random.default_rng(0), 200).ids


@pytest.fixture
def model(tiny_gptj):
    made = tiny_gptj(NUMBER, n_embd=40, n_head=2, rotary_dim=16, n_positions=200)
    for block in made.transformer.h:
        block.ln_1.weight.data.uniform_(0.5, 1.5)
        block.ln_1.bias.data.normal_(std=0.2)
    return TaskModel.of(made, NUMBER)


def first_layer_logits(model, head):
    return HeadReader.of(model).read(IDS, [0])[0].head(head).logits()


def test_exposing_the_constant_changes_no_output(model):
    before, block = model.last_logits(IDS), model.model.transformer.h[0]
    constant = expose_constant(model.model, 0)
    ones = block.ln_1(torch.randn(50, 40)).double() @ constant
    torch.testing.assert_close(ones, torch.ones_like(ones), atol=1e-6, rtol=0)
    torch.testing.assert_close(model.last_logits(IDS), before, atol=1e-4, rtol=0)  # float32


@pytest.mark.parametrize("heads", [2, 20])
def test_without_rotation_a_logit_depends_on_the_tokens_alone(tiny_gptj, heads):
    """Twenty heads have one plane each."""
    turning = tiny_gptj(NUMBER, n_embd=40, n_head=heads, rotary_dim=2, n_positions=200)
    logits = first_layer_logits(TaskModel.of(without_rotation(turning), NUMBER), 0)[0]
    tokens = IDS[0]
    first = [tokens.tolist().index(token) for token in tokens]
    torch.testing.assert_close(logits, logits[first])
    assert logits.std() > 0.1


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("length", [17, 18, 30, 5000])
def test_a_sketch_keeps_the_path_and_counts_every_place(task, length):
    whole = task.sample(50, rng := np.random.default_rng(0), length, answer="anywhere")
    sketches = TaskSketches.of(task, whole, rng)
    assert (sketches.counts.sum(1) == length).all() and (np.diff(sketches.positions) > 0).all()
    for row, path in enumerate(whole.paths):
        assert set(sketches.positions[row, sketches.on_path[row]]) == set(path)
    crowded = sketches.crowded(task, 100, rng)
    assert (crowded.counts[sketches.on_path | task.is_pointer(sketches.ids)] == 1).all()


@torch.no_grad()
def test_counts_give_the_logits_of_the_whole_input(tiny_gptj):
    task, rng = TASKS["letter"], np.random.default_rng(0)
    still = without_rotation(tiny_gptj(task, n_layer=1, n_head=2, n_positions=300))
    whole = task.sample(8, rng, 300, answer="anywhere")
    whole = replace(whole, ids=task.unanimous(whole, rng))
    logits, _ = Fit(still, task, 300, 1).answer(TaskSketches.of(task, whole, rng))
    plain = TaskModel.of(still, task).last_logits(whole.ids)
    torch.testing.assert_close(logits, plain, atol=1e-4, rtol=0)  # float32


@torch.no_grad()
def test_distances_give_the_logits_of_the_grafted_model(tiny_gptj):
    """Only a fast plane can take the window, so β and its rounding are small."""
    model = TaskModel.of(tiny_gptj(NUMBER, rotary_dim=4, n_positions=200), NUMBER)
    windows = planning._design_windows(model, 200, rng := np.random.default_rng(0))
    fit = planning._behind_windows(model, NUMBER, windows, 200)
    whole = NUMBER.sample(8, rng)
    logits, _ = fit.answer(TaskSketches.of(NUMBER, whole, rng))
    plain = planning._grafted(model.holding(fit.model), windows).last_logits(whole.ids)
    beta = max(sum(window.heights) for _, window in planning._each(windows))
    torch.testing.assert_close(logits, plain, atol=ROUNDING * beta, rtol=0)
    assert (logits - model.last_logits(whole.ids)).abs().max() > 100 * ROUNDING * beta


def test_a_graft_adds_its_windows_logit_at_every_distance(model):
    rope = Rope.geometric(10000, 16)
    window = design_window(rope.radians, np.arange(8.0), 8, 7.0, 50.0, 200)
    clear_planes(model.model, 0, 1, window.planes)
    grafted = model.holding(deepcopy(model.model))
    graft(grafted.model, 0, {1: window}, rope)
    added = (first_layer_logits(grafted, 1) - first_layer_logits(model, 1)).flip(-1)
    expected = window.by_distance(rope.radians, 200) + sum(window.heights)
    assert added.numpy() == pytest.approx(np.tile(expected, (2, 1)), abs=1e-5 * sum(window.heights))


@pytest.mark.parametrize("rotary_dim", [16, 32, 64, 128])
@pytest.mark.parametrize("length", [18, 3000, 17_000])
def test_a_window_is_gentle_nearby_and_deep_at_every_far_distance(rotary_dim, length):
    radians = Rope.geometric(10000, rotary_dim).radians
    use = np.random.default_rng(0).random(len(radians))
    window = design_window(radians, use, 8, 7.0, 100.0, length)
    logits = window.by_distance(radians, length)
    assert logits[:17] == pytest.approx(-((np.arange(17) - 8) ** 2) / 98, rel=0.03)
    assert window.reach < 200
    assert (logits[window.reach :] <= -100).all()


def test_planes_that_come_back_into_phase_do_not_pass_for_deep():
    radians = np.array([1.0, 0.01])
    assert design_window(radians, np.ones(2), 8, 7.0, 100.0, 500).depth == 100
    assert design_window(radians, np.ones(2), 8, 7.0, 100.0, 3000).depth < 1
    assert design_window(radians[:1], np.ones(1), 8, 7.0, 100.0, 3000) is None
