import json
import shlex
from pathlib import Path

import pytest
from transformers import Gemma3Config

from ropeproof.verify.serving.engines import ENGINES, serving_lines, servings
from ropeproof.verify.showing.text import as_text

FOLDER, LENGTH = Path("/models/my model"), 256
_, VLLM, LLAMA_CPP = ENGINES


def overrides(serving):
    return json.loads(shlex.split(serving.command)[-1])


def test_an_engine_gets_the_first_setting_that_it_can_express(tiny_config, under):
    config = tiny_config("qwen3")
    ranked = {name: under(config, name) for name in ("per-plane", "llama3", "yarn", "base")}
    _, vllm, llama_cpp = found = servings(FOLDER, LENGTH, ranked, "bfloat16")
    assert [each.rope for each in found] == ["per-plane", "per-plane", "yarn"]
    assert vllm.command.startswith("vllm serve '/models/my model' --max-model-len 256 --dtype bf")
    gain = {"short_mscale": 1.3, "long_mscale": 1.3}
    assert overrides(vllm) == {"rope_parameters": ranked["per-plane"].rope_parameters | gain}
    assert vllm.objection is None and "a factor for each plane" in llama_cpp.objection
    text = as_text(serving_lines(found), width=200)
    assert "llama.cpp cannot serve the recommended setting: its converter drops" in text
    assert "that it can serve is yarn:\n  python convert_hf_to_gguf.py '/models/my model'" in text


def test_nothing_is_claimed_of_a_family_that_was_not_checked(tiny_config, under):
    found = servings(FOLDER, LENGTH, {"base": under(tiny_config("olmo2"), "base")}, "float32")
    assert [(each.rope, bool(each.command)) for each in found[1:]] == [(None, False)] * 2
    text = as_text(serving_lines(found), width=200)
    assert "no command for vLLM: ropeproof has not checked how it reads a olmo2 model." in text


@pytest.mark.parametrize(
    ("engine", "family", "sizes", "setting", "changes", "why"),
    [
        (VLLM, "qwen3", {}, "yarn", {"factor": 3.9}, "ends at 250 tokens"),
        (VLLM, "qwen3", {}, "yarn", {"factor": 4.0}, None),
        (VLLM, "llama", {}, "yarn", {"factor": 3.9}, None),
        (VLLM, "llama", {}, "linear", {"rope_type": "dynamic"}, "as an input grows"),
        (LLAMA_CPP, "phi3", {}, "per-plane", {"long_factor": [2.0] * 4}, "as an input grows"),
        (LLAMA_CPP, "phi3", {}, "per-plane", {}, None),
        (LLAMA_CPP, "llama", {}, "linear", {"rope_type": "proportional"}, "not checked"),
        (LLAMA_CPP, "gpt_neox", {}, "llama3", {}, "Llama 3's scaling"),
        (LLAMA_CPP, "llama", {}, "yarn", {"truncate": False}, "without rounding"),
        (LLAMA_CPP, "mistral", {"sliding_window": 255}, "base", {}, "sliding window"),
        (LLAMA_CPP, "mistral", {"sliding_window": 256}, "base", {}, None),
        (LLAMA_CPP, "gemma3_text", {"num_hidden_layers": 6}, "yarn", {}, None),
        (
            LLAMA_CPP,
            "gemma3_text",
            {"num_hidden_layers": 6},
            "yarn",
            {"attention_factor": 2.0},
            "gain",
        ),
    ],
)
def test_objections(tiny_config, under, engine, family, sizes, setting, changes, why):
    objection = engine.objection(under(tiny_config(family, **sizes), setting, **changes), LENGTH)
    assert objection is None if why is None else why in objection


def test_a_multimodal_model_is_overridden_in_its_text_part(tiny_config, under):
    config = Gemma3Config(text_config=tiny_config("gemma3_text", num_hidden_layers=6))
    ranked = {"yarn": under(config, "yarn", factor=2.0), "linear": under(config, "linear")}
    vllm = servings(FOLDER, LENGTH, ranked, "float32")[1]
    parameters = overrides(vllm)["text_config"]["rope_parameters"]
    assert parameters == ranked["linear"].text_config.rope_parameters
    assert isinstance(parameters["full_attention"]["factor"], float)
