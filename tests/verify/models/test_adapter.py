"""A nanoGPT with RoPE is read as the same weights are in Hugging Face's Llama."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM

from ropeproof.theory import InputError, Rope, RunError
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.heads import HeadReader, adapt, survey
from ropeproof.verify.lengths import accuracy_curve
from ropeproof.verify.matching import study_inputs, study_task
from ropeproof.verify.models import TaskModel

WIDTH, BASE, LONGEST = 8, 100, 48
ROPE = Rope.geometric(BASE, WIDTH)


class Nano(nn.Module):
    """Written by hand, on the parts of a Llama."""

    def __init__(self, llama, last_only=False, causal=True, base=BASE, drift=0):
        super().__init__()
        self.embed, self.blocks = llama.model.embed_tokens, nn.ModuleList(llama.model.layers)
        self.norm, self.head = llama.model.norm, llama.lm_head
        self.last_only, self.causal, self.base, self.drift = last_only, causal, base, drift

    def rotate(self, x):
        if not self.base:
            return x
        angles = torch.arange(x.shape[2])[:, None] * self.base ** -torch.arange(0, 1, 2 / WIDTH)
        a, b = x.chunk(2, -1)
        return torch.cat(
            [a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], -1
        )

    def forward(self, ids, targets=None):
        x = self.embed(ids) + self.drift * torch.arange(ids.shape[1])[:, None]
        for block in self.blocks:
            own, normed = block.self_attn, block.input_layernorm(x)
            q, k, v = (
                part(normed).unflatten(-1, (-1, WIDTH)).transpose(1, 2)
                for part in (own.q_proj, own.k_proj, own.v_proj)
            )
            y = functional.scaled_dot_product_attention(
                self.rotate(q), self.rotate(k), v, is_causal=self.causal, enable_gqa=True
            )
            x = x + own.o_proj(y.transpose(1, 2).contiguous().view(x.shape))
            x = x + block.mlp(block.post_attention_layernorm(x))
        return self.head(self.norm(x[:, -1:] if self.last_only else x)), None


@pytest.fixture(scope="module")
def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 4 * WIDTH, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    rope = {"rope_type": "default", "rope_theta": BASE}
    config = LlamaConfig(
        vocab_size=137, initializer_range=0.3, rope_parameters=rope, **sizes, **heads
    )
    return LlamaForCausalLM(config).eval()


def numbers(study):
    return [(r["positional"], r["symbolic"], r["agreement"], *r["plane_use"]) for r in study.rows()]


def test_scores_matches_and_ablation_are_llamas(llama):
    ids = np.random.default_rng(0).integers(9, size=(16, 12))
    own, stock = (
        study_inputs(m, ids, ablation=True) for m in (adapt(Nano(llama), ROPE, LONGEST), llama)
    )
    np.testing.assert_allclose(numbers(own), numbers(stock), atol=1e-3)  # τ magnifies rounding
    assert own.ablation.intact.loss == pytest.approx(stock.ablation.intact.loss)
    assert torch.equal(own.reader.output_weights(1, 2), stock.reader.output_weights(1, 2))


def test_a_tasks_study_and_curve_need_only_the_last_logits(llama):
    adapted = adapt(Nano(llama, last_only=True), ROPE, LONGEST)
    own, stock = (TaskModel.of(model, NumberTask()) for model in (adapted, llama))
    np.testing.assert_allclose(
        numbers(study_task(own, 16)), numbers(study_task(stock, 16)), atol=1e-3
    )
    assert accuracy_curve(own, [17, 40], 16) == accuracy_curve(stock, [17, 40], 16)
    with pytest.raises(InputError, match="48"):
        accuracy_curve(own, [49], 16)
    with pytest.raises(InputError, match="Leave out ablation"):
        study_inputs(adapted, ablation=True)


@pytest.mark.parametrize(
    ("options", "rope", "cause"),
    [
        ({}, Rope.geometric(BASE + 1, WIDTH), "does not explain how layer 0"),
        ({}, Rope.geometric(BASE, WIDTH // 2), "does not explain how layer 0"),
        ({"drift": 0.01}, ROPE, "adds no position embedding"),
        ({"causal": False}, ROPE, "is_causal=True"),
        ({"base": None}, ROPE, "does not use RoPE"),
    ],
)
def test_a_model_that_is_not_as_described_is_refused(llama, options, rope, cause):
    with pytest.raises((InputError, RunError), match=cause):
        survey(adapt(Nano(llama, **options), rope, LONGEST), [[1, 2, 3]])


class Growing(Nano):
    def rotate(self, x):
        self.base = BASE * max(1, x.shape[2] / 32)
        return super().rotate(x)


def test_a_base_that_grows_is_refused_at_the_lengths_where_it_does(llama):
    adapted, ids = adapt(Growing(llama), ROPE, LONGEST), [*range(33)]
    own, stock = (survey(model, [ids[:32]])[0].positional for model in (adapted, llama))
    assert own == pytest.approx(stock, abs=1e-3)
    for _ in range(2):
        with pytest.raises(RunError, match="at 33 tokens, the given RoPE does not explain"):
            survey(adapted, [ids])
    assert accuracy_curve(TaskModel.of(adapted, NumberTask()), [40], 4).rows  # it reads no head


def test_rounding_of_far_phases_is_no_reason_to_refuse(llama):
    assert survey(adapt(Nano(llama), ROPE, 4096), [[*range(128)] * 32], layers=[0])


def test_a_model_without_fused_attention_or_without_logits_is_told_so():
    with pytest.raises(RunError, match="never calls"):
        adapt(nn.Embedding(5, 5), ROPE, LONGEST)
    with pytest.raises(InputError, match="does not turn"):
        adapt(nn.Linear(2, 2), ROPE, LONGEST)
    with pytest.raises(InputError, match="adapt"):
        HeadReader.of(nn.Embedding(5, 5))
