"""Swap-in and ablation."""

from copy import deepcopy

import pytest
import torch

from ropeproof.theory import InputError
from ropeproof.verify.matching import ablate, match_task
from ropeproof.verify.matching.swaps import swap_in


@pytest.mark.parametrize("name", ["number", "letter"])
def test_the_construction_keeps_a_built_model_right_and_the_control_does_not(name, built, rng):
    model = built(name)
    matches = match_task(model, 32)
    together, none = swap_in(model, [matches, []], model.task.sample(48, rng))
    assert (together.heads, together.accuracy) == (((0, 0), (1, 0), (2, 0)), 1)
    assert together.control < 0.3
    assert (none.heads, none.accuracy, none.control) == ((), None, None)


def test_swapping_mends_a_head_without_queries(index_llama, rng):
    instances, matches = index_llama.task.sample(48, rng), match_task(index_llama, 64)
    broken = index_llama.holding(deepcopy(index_llama.model))
    broken.model.model.layers[0].self_attn.q_proj.weight.data.mul_(-1)
    assert broken.correct(instances).mean() < 0.3
    assert swap_in(broken, [matches], instances)[0].accuracy == 1


@torch.no_grad()
def test_ablation_agrees_with_zeroing_the_output_weights(previous_token_llama, rng):
    ids = torch.tensor(rng.integers(200, size=(3, 12)))
    result = ablate(previous_token_llama, {"mine": [(1, 2)]}, ids, controls=3)
    cut = deepcopy(previous_token_llama)
    cut.model.layers[1].self_attn.o_proj.weight[:, 32:48] = 0
    [group] = result.groups
    assert result.intact.loss == pytest.approx(previous_token_llama(ids, labels=ids).loss.item())
    assert group.silenced.loss == pytest.approx(cut(ids, labels=ids).loss.item())
    assert result.intact.copied is None
    assert len(group.controls) == 3
    assert all(control not in (group.silenced, result.intact) for control in group.controls)


def test_copying_counts_only_pairs_seen_before(index_llama):
    # A letter predicts itself: right at the second `20 20`, and wrong at the second `21 22`.
    result = ablate(index_llama.model, {"all": [(0, 0), (0, 1)]}, [[20, 20, 20, 21, 22, 21, 22]])
    assert result.intact.copied == 0.5
    assert result.groups[0].controls == []


def test_long_inputs_are_not_ablated(previous_token_llama):
    with pytest.raises(InputError, match="shorten"):
        ablate(previous_token_llama, {}, [[1] * 3000])
