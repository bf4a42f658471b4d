import pytest
import torch
from transformers import AutoModelForCausalLM

from ropeproof.theory import InputError
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.settings import configured, stated_length

LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
SCALED = LLAMA3 | {"rope_theta": 5e5, "original_max_position_embeddings": 8}


@pytest.mark.parametrize(
    "setting", ["base=60", "linear=2", "dynamic=2", " YaRN = 2 ", "llama3=8", '{"rope_theta": 9}']
)
@torch.no_grad()
def test_a_setting_is_what_stock_transformers_loads(copier, copier_files, setting):
    ids, before = torch.arange(520)[None] % 500, dict(copier.config.rope_parameters)
    changed = LongModel(copier).under(setting).model
    parameters = dict(changed.config.rope_parameters)
    loaded = AutoModelForCausalLM.from_pretrained(copier_files[0], rope_parameters=parameters)
    logits = changed(ids).logits
    assert torch.equal(logits, loaded(ids).logits)
    assert not torch.equal(logits, copier(ids).logits)
    assert changed.lm_head.weight.data_ptr() == copier.lm_head.weight.data_ptr()
    assert copier.config.rope_parameters == before


def test_a_base_keeps_the_scaling_and_another_scaling_replaces_it(tiny_config):
    config = tiny_config("llama", rope_parameters=dict(SCALED))
    assert configured(config, "base=1e6").rope_parameters == SCALED | {"rope_theta": 1e6}
    yarn = configured(config, {"type": "yarn", "factor": 16})
    assert yarn.rope_parameters == {
        "rope_type": "yarn",
        "factor": 16,
        "rope_theta": 5e5,
        "original_max_position_embeddings": 8,
    }


@pytest.mark.parametrize(
    "own, setting, stated",
    [
        (SCALED | {"factor": 32.0}, None, 64),
        (SCALED | {"factor": 32.0}, "base=1e6", 64),
        (SCALED | {"factor": 32.0}, "linear=2", 16),
        ({"rope_type": "linear", "factor": 8.0}, None, 64),
        ({"rope_type": "yarn", "factor": 4.0}, None, 256),
        ({"rope_type": "default"}, "dynamic=2", 128),
    ],
)
def test_the_stated_context(tiny_config, own, setting, stated):
    assert stated_length(tiny_config("llama", rope_parameters=dict(own)), setting) == stated


QWEN_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768}
LINEAR = {"rope_type": "linear", "factor": 4.0}
LLAMA31 = LLAMA3 | {"original_max_position_embeddings": 8192}


@pytest.mark.parametrize(
    "allowed, own, setting, stated",
    [
        (40_960, {}, QWEN_YARN, 131_072),
        (40_960, QWEN_YARN, None, 131_072),
        (40_960, QWEN_YARN, "yarn=2", 65_536),
        (16_384, LINEAR, None, 16_384),
        (16_384, LINEAR, "linear=8", 32_768),
        (16_384, LINEAR, "linear=2", 8192),
        (16_384, LINEAR, "yarn=8", 32_768),
        (131_072, LLAMA31, None, 131_072),
        (131_072, LLAMA31, "dynamic=2", 262_144),
        (131_072, LLAMA31, {"rope_type": "default"}, 8192),
        (4096, {"rope_type": "dynamic", "factor": 2.0}, None, 8192),
    ],
)
def test_the_stated_context_of_scaled_models(tiny_config, allowed, own, setting, stated):
    config = tiny_config("llama", max_position_embeddings=allowed, rope_parameters=dict(own))
    assert stated_length(config, setting) == stated


@pytest.mark.parametrize("loaded, edited", [("default", "dynamic"), ("dynamic", "default")])
def test_angles_are_checked_at_the_length_that_is_run(tiny_model, loaded, edited):
    model = tiny_model(rope_parameters={"rope_type": loaded, "factor": 2.0})
    model.config.rope_parameters["rope_type"] = edited
    test = NeedleTest(filler_for(model.config, [range(50)] * 11), 1)
    for run in (test.measure, test.forecast):
        with pytest.raises(InputError, match=r"At 200 tokens.*changed after loading"):
            run(LongModel(model), [200])


def test_angles_that_were_changed_after_loading_are_refused(tiny_model):
    model = tiny_model()
    model.config.rope_parameters["rope_theta"] = 20_000
    with pytest.raises(InputError, match="changed after loading"):
        LongModel(model).check_forecast()


def test_sliding_layers_keep_their_own_rope(tiny_config):
    config = tiny_config("gemma3_text", layer_types=["sliding_attention", "full_attention"])
    own, changed = config.rope_parameters, configured(config, "linear=2").rope_parameters
    assert changed["sliding_attention"] == own["sliding_attention"]
    assert changed["full_attention"]["factor"] == 2
    named = configured(config, {"sliding_attention": {"rope_theta": 7}}).rope_parameters
    assert named == own | {"sliding_attention": {"rope_type": "default", "rope_theta": 7}}


@pytest.mark.parametrize(
    "family, setting, cause",
    [
        ("llama", "ntk=2", "cannot be read"),
        ("llama", "base=60,000", "cannot be read"),
        ("llama", "{'factor': 2}", "cannot be read"),
        ("llama", "yarn=0.5", "1 or more"),
        ("llama", "base=nan", "1 or more"),
        ("llama", "linear=inf", "1 or more"),
        ("llama", '{"factor": 2}', "would ignore"),
        ("llama", '{"rope_type": "yarn", "factr": 2}', "would ignore"),
        ("llama", '{"rope_type": "yarn"}', "factor"),
        ("llama", '{"rope_type": ["yarn"]}', "unknown rope_type"),
        ("llama", '{"rope_type": "longrope", "long_factor": 2}', "a list"),
        ("llama", "yarn=1e308", "up to 1e30"),
        ("llama", '{"partial_rotary_factor": 0.5}', "weights depend"),
        ("phi3", "linear=2", "does not suit"),
        ("phi3", "yarn=2", "takes base= or LongRoPE"),
        ("gptj", "base=60000", "angles are fixed"),
    ],
)
def test_bad_settings_name_their_cause(tiny_config, family, setting, cause):
    with pytest.raises(InputError, match=cause):
        configured(tiny_config(family), setting)
