"""Q, K and V beside the construction's, and the flow of the answer."""

from copy import deepcopy

import pytest
import torch

from ropeproof.constructions.design import design_one_plane
from ropeproof.theory import task_named
from ropeproof.verify.matching import answer_flow, match_task
from ropeproof.verify.matching.comparison import compare
from ropeproof.verify.models import TaskModel
from ropeproof.verify.models.architectures.gptj import build


def test_index_is_its_own_construction(index_llama):
    [c] = compare(index_llama, match_task(index_llama, 64), 64)
    fits = c.geometry.query_fit, c.geometry.key_fit, c.logits.explained, c.logits.correlation
    assert fits == pytest.approx([1] * 4, abs=1e-5)
    assert (c.head, c.values.copies_targets, c.values.pointer_write) == (1, 1, 0)


@torch.no_grad()
def test_other_matrices_fit_worse(index_llama):
    matches, model = match_task(index_llama, 64), deepcopy(index_llama.model)
    attention, generator = model.model.layers[0].self_attn, torch.Generator().manual_seed(0)
    for projection in (attention.q_proj, attention.k_proj, attention.v_proj):
        projection.weight.normal_(generator=generator)
    [c] = compare(index_llama.holding(model), matches, 128)
    assert max(c.geometry.query_fit, c.geometry.key_fit, c.logits.explained) < 0.5
    assert max(c.logits.correlation, c.values.copies_targets) < 0.5
    assert c.values.pointer_write > 0.5


def test_one_plane_retrieval_lies_on_the_circle():
    task = task_named("letter", 1)
    model = TaskModel.of(build(design_one_plane(task, 17)), task)
    [c] = compare(model, match_task(model, 32), 64)
    assert (c.geometry.query_fit, c.geometry.key_fit) == pytest.approx((1, 1), abs=1e-4)
    assert c.logits.correlation > 0.999


def test_unrotated_retrieval_has_a_table_but_no_plane(built):
    model = built("letter", hops=1)
    [c] = compare(model, match_task(model, 32), 64)
    assert c.geometry is None
    assert c.logits.explained == pytest.approx(1, abs=1e-4)
    assert (c.logits.trained.argmax(1) == range(8)).all()


@pytest.mark.parametrize("name", ["number", "letter"])
def test_a_built_model_moves_the_answer_one_hop_a_layer(name, built):
    flow = answer_flow(built(name), 24)
    for hops, shares in flow.arrived.items():
        assert [share == 1 for share in shares] == [layer >= hops - 1 for layer in range(3)]
    answer = flow.tokens[flow.path[-1]]
    for layer, position in enumerate(flow.path[-2::-1]):
        assert flow.ideal[layer][position] == flow.trained[layer][position] == answer
    assert flow.ideal[1][-1] != answer
