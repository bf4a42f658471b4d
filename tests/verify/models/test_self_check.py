"""The reader refuses what it cannot rebuild, and leaves the model as it found it."""

import copy

import pytest
import torch
from transformers.models.llama import modeling_llama

from ropeproof.theory import InputError, RunError
from ropeproof.verify.heads import HeadReader, intervene, survey
from ropeproof.verify.models import angle_tables, self_check
from ropeproof.verify.models.far_positions import check_table

DYNAMIC = {"rope_type": "dynamic", "rope_theta": 100.0, "factor": 4.0}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 100.0,
    "short_factor": [1.0] * 4,
    "long_factor": [3.0] * 4,
    "original_max_position_embeddings": 16,
}


@pytest.mark.parametrize(
    ("family", "overrides"),
    [("gpt2", {}), ("bloom", {}), ("smollm3", {"no_rope_layers": [0, 0]})],
)
def test_a_model_without_rope_gets_a_clear_message(family, overrides, tiny_model):
    with pytest.raises(InputError, match=f"This {family} model does not use RoPE"):
        HeadReader.of(tiny_model(family, **overrides))


@pytest.mark.parametrize(
    ("family", "overrides", "reason"),
    [
        ("gpt_oss", {"num_local_experts": 2, "num_experts_per_tok": 1}, "learned sink logit"),
        ("hunyuan_v1_dense", {}, "no pairing"),  # weighted norms after the rotation
        ("diffllama", {}, "attends more than once"),
        ("doge", {}, "mask of its own"),
        ("gpt_neox_japanese", {}, "AttentionInterface"),
    ],
)
def test_other_kinds_of_attention_are_refused(family, overrides, reason, tiny_model):
    with pytest.raises(RunError, match=reason):
        HeadReader.of(tiny_model(family, **overrides))


def test_chunked_attention_is_refused_once_an_input_spans_two_chunks(tiny_model, random_ids):
    model = tiny_model(
        "llama4_text", attention_chunk_size=20, moe_layers=[], intermediate_size_mlp=8
    )
    reader = HeadReader.of(model)
    assert reader.read(random_ids(1, 20))[0].heads.window is None
    with pytest.raises(RunError, match="neither causal nor a sliding window"):
        reader.read(random_ids(1, 24))


def test_attention_that_differs_from_the_rebuild_is_refused(tiny_model, monkeypatch):
    eager = modeling_llama.eager_attention_forward

    def sharper(module, query, *rest, **options):
        return eager(module, 1.01 * query, *rest, **options)

    monkeypatch.setattr(modeling_llama, "eager_attention_forward", sharper)
    with pytest.raises(RunError, match="rebuilt attention of layer 0"):
        HeadReader.of(tiny_model())


def test_wrong_angles_are_refused(tiny_model, monkeypatch):
    def reversed_planes(table):
        return angle_tables.read_rope(table).only([3, 2, 1, 0])

    monkeypatch.setattr(self_check, "read_rope", reversed_planes)
    with pytest.raises(RunError, match="no pairing"):
        HeadReader.of(tiny_model())


def test_a_table_that_changes_past_the_trial_is_refused_where_it_is_used(tiny_model, random_ids):
    model = tiny_model("gptj", n_positions=64, rotary_dim=8)
    table = model.transformer.rotary_emb.embed_positions
    table[40:] = table[39]
    reader = HeadReader.of(model)
    assert reader.read(random_ids(1, 40))
    with pytest.raises(RunError, match="change at position 40"):
        reader.read(random_ids(1, 41))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_rounding_in_a_long_table_is_no_change(tiny_model, dtype):
    rotary = tiny_model(head_dim=64).to(dtype).model.rotary_emb
    check_table(0, rotary(torch.zeros(1, dtype=dtype), torch.arange(32_768)[None]))


def test_angles_are_the_models_own_when_its_config_is_changed_after_loading(tiny_model, random_ids):
    model, ids = tiny_model(max_position_embeddings=32), random_ids(1, 80)
    before = survey(model, ids)
    model.config.rope_parameters = dict(DYNAMIC)  # transformers has read it already
    assert survey(model, ids) == before
    model.model.rotary_emb.rope_type = "dynamic"
    loaded = tiny_model(max_position_embeddings=32, rope_parameters=dict(DYNAMIC))
    assert survey(model, ids) == survey(loaded, ids) != before


def test_overflow_in_float16_is_refused(tiny_model):
    model = tiny_model().half()
    attention = model.model.layers[0].self_attn
    for projection in (attention.q_proj, attention.k_proj):
        projection.weight.data *= 300
    with pytest.raises(RunError, match="NaN or infinity"):
        HeadReader.of(model)


def test_attention_that_rounding_decides_is_refused(tiny_model):
    model = tiny_model("gpt_neox").to(torch.bfloat16)
    bias = model.gpt_neox.layers[0].attention.query_key_value.bias.data.view(4, 3, 8)
    bias[:, :2, -1] = 100  # a large constant in every logit, as in Pythia
    with pytest.raises(RunError, match="wider dtype"):
        HeadReader.of(model)


def test_nan_that_only_the_input_reaches_is_refused(tiny_model):
    model = tiny_model()
    reader = HeadReader.of(model)
    model.model.embed_tokens.weight.data[3] = torch.nan
    with pytest.raises(RunError, match="NaN"):
        reader.read([[1, 2, 3]])


def state(model):
    """Everything about a model that a reader might disturb."""
    simple = (bool, int, float, str)
    return {
        "implementation": model.config._attn_implementation,
        "random": torch.get_rng_state().tolist(),
        "buffers": {name: buffer.tolist() for name, buffer in model.named_buffers()},
        "modules": [
            (
                {name: v if isinstance(v, simple) else id(v) for name, v in vars(module).items()},
                len(module._forward_hooks) + len(module._forward_pre_hooks),
            )
            for module in model.modules()
        ],
    }


@pytest.mark.parametrize("rope", [DYNAMIC, LONGROPE])
@pytest.mark.parametrize("implementation", ["sdpa", "eager"])
def test_the_model_is_left_as_it_was(implementation, rope, tiny_model, random_ids):
    model = tiny_model(rope_parameters=dict(rope), attention_dropout=0.5).train()
    model.model.layers[0].eval()
    model.set_attn_implementation(implementation)
    model(random_ids(1, 100))
    before = state(model)
    for length in (8, 120):
        survey(model, random_ids(2, length))
    with intervene(model, {(0, 0): 0}):
        model(random_ids(1, 8))
    assert state(model) == before


def test_the_model_is_left_as_it_was_after_an_interrupt(tiny_model, random_ids):
    def interrupt(layer):
        raise KeyboardInterrupt

    model = tiny_model().train()
    before = state(model)
    with pytest.raises(KeyboardInterrupt):
        HeadReader.of(model).stream(random_ids(1, 8), interrupt)
    assert state(model) == before


def test_dynamic_rope_forgets_earlier_inputs(tiny_model, random_ids):
    fresh = tiny_model(rope_parameters=dict(DYNAMIC))
    used = copy.deepcopy(fresh)
    used(random_ids(1, 200))
    assert survey(used, random_ids(1, 80)) == survey(fresh, random_ids(1, 80))
