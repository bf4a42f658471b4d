import math

import numpy as np
import pytest
from transformers import AutoConfig, GPTJConfig, LlamaConfig

from ropeproof.theory import InputError, Rope
from ropeproof.verify.heads import rope_of_config
from ropeproof.verify.models.configs import ConfigReader

FLOAT32 = 1e-6  # a float32 power of the base


def test_llama_3_scaling_is_read_from_a_folder_without_weights(tmp_path):
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    parameters = {
        "rope_type": "llama3",
        "rope_theta": 5e5,
        "original_max_position_embeddings": 8192,
    }
    config = LlamaConfig(max_position_embeddings=131_072, rope_parameters=parameters | scaling)
    config.save_pretrained(tmp_path)
    ratios = rope_of_config(tmp_path).radians / Rope.geometric(500_000, 128).radians
    np.testing.assert_allclose(ratios[:29], 1, rtol=FLOAT32)
    np.testing.assert_allclose(ratios[35:], 1 / 8, rtol=FLOAT32)


def test_yarn_has_a_gain(tiny_config):
    config = tiny_config("qwen2", rope_parameters={"rope_type": "yarn", "factor": 4.0})
    assert rope_of_config(config).gain == pytest.approx(1 + 0.1 * math.log(4))


def test_dynamic_rope_follows_the_length(tiny_config):
    parameters = {"rope_type": "dynamic", "rope_theta": 100.0, "factor": 2.0}
    config = tiny_config("llama", rope_parameters=parameters)
    assert rope_of_config(config) == rope_of_config(config, length=64)
    for length in (128, 10**18):
        expected = Rope.geometric(100 * (2 * length / 64 - 1) ** (8 / 6), 8).radians
        np.testing.assert_allclose(rope_of_config(config, length=length).radians, expected, 1e-5)
    with pytest.raises(InputError, match="64-bit"):
        rope_of_config(config, length=10**30)


def test_static_angles_hold_at_any_length():
    expected = Rope.geometric(10_000, 64).radians
    np.testing.assert_allclose(
        rope_of_config(GPTJConfig(), length=10**36).radians, expected, FLOAT32
    )


def test_a_70b_model_is_read_at_full_size():
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
    reader = ConfigReader(LlamaConfig(num_hidden_layers=80, **sizes))
    assert reader.rope(79, 10**18).planes == 64
    weights = list(reader._model.model.parameters())
    assert sum(weight.numel() for weight in weights) > 7e10
    assert max(weight.untyped_storage().nbytes() for weight in weights) < 10_000


def test_the_angles_are_the_models_to_the_last_bit(tiny_model):
    model = tiny_model(rope_parameters={"rope_type": "linear", "rope_theta": 7e5, "factor": 0.2})
    assert rope_of_config(model.config) == Rope.stored(model.model.rotary_emb.inv_freq)


def test_layers_with_different_angles_need_a_choice():
    config = AutoConfig.for_model("gemma3")  # its text model is one part of the configuration
    with pytest.raises(InputError, match=r"Layers 0 and 5 .* Choose a layer"):
        rope_of_config(config)
    for layer, base in ((0, 10**4), (5, 10**6)):
        expected = Rope.geometric(base, 256).radians
        np.testing.assert_allclose(rope_of_config(config, layer).radians, expected, FLOAT32)


def test_layers_without_rope_need_no_choice(tiny_config):
    config = tiny_config("smollm3", num_hidden_layers=4)
    assert rope_of_config(config) == rope_of_config(config, 0)


@pytest.mark.parametrize(
    ("family", "overrides", "arguments", "cause"),
    [
        ("gpt2", {}, {}, "does not use RoPE"),
        ("falcon", {"alibi": True, "head_dim": ...}, {}, "does not use RoPE"),
        ("roformer", {}, {}, "no layer that attends"),
        (
            "mistral_large4_text",
            {"head_dim": ..., "num_key_value_heads": 4},
            {"length": 9},
            "learns how",
        ),
        ("llama", {"num_hidden_layers": 10**5}, {}, "over 1,000 layers"),
        ("llama", {}, {"layer": 2}, "no layer 2"),
        ("llama", {}, {"length": 0}, "at least 1"),
        ("llama", {"rope_parameters": {"rope_type": "unheard-of"}}, {}, "Cannot read the RoPE"),
    ],
)
def test_bad_requests_are_refused(family, overrides, arguments, cause, tiny_config):
    with pytest.raises(InputError, match=cause):
        rope_of_config(tiny_config(family, **overrides), **arguments)
