import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

CODE, PLANES, WORDS = 32, 64, 512
SIZES = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,  # at the default, leaving RoPE out would hardly move attention
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}


@pytest.fixture(scope="session")
def tiny_config():
    """Make a small configuration of any family. An override of `...` leaves that size out."""

    def make(family, **overrides):
        settings = {key: value for key, value in (SIZES | overrides).items() if value is not ...}
        return AutoConfig.for_model(family, **settings)

    return make


@pytest.fixture(scope="session")
def tiny_model(tiny_config):
    """Make a small random model, with norms and biases moved off their initial values."""

    def make(family="llama", **overrides):
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(tiny_config(family, **overrides))
        with torch.no_grad():
            for parameter in model.parameters():
                if parameter.ndim == 1:
                    parameter += 0.2 * torch.randn_like(parameter)
        return model.eval()

    return make


@pytest.fixture(scope="session")
def random_ids():
    def make(count, length):
        return torch.randint(50, (count, length), generator=torch.Generator().manual_seed(1))

    return make


@pytest.fixture(scope="session")
def eager_attention():
    """The stock model's own attention weights, a layer at a time."""

    @torch.no_grad()
    def run(model, ids):
        model.set_attn_implementation("eager")
        return model(ids, output_attentions=True, use_cache=False).attentions

    return run


@pytest.fixture(scope="session")
def copier():
    """A hand-built induction circuit. Head 0.0 finds the previous token on the fastest planes, and
    head 1.0 matches on the 16 slowest, so it fails once those have turned. The others are idle.
    """
    config = LlamaConfig(
        vocab_size=WORDS,
        hidden_size=4 * CODE,
        intermediate_size=2,
        num_hidden_layers=2,
        num_attention_heads=2,
        head_dim=2 * PLANES,
        max_position_embeddings=512,
        rope_parameters={"rope_type": "default", "rope_theta": 2000.0},
        bos_token_id=None,
        eos_token_id=0,
    )
    model = LlamaForCausalLM(config).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.fill_(weight.ndim == 1)
    codes = torch.randn(WORDS, CODE, generator=torch.Generator().manual_seed(0)).sign()
    own, previous, answer = torch.arange(3 * CODE).view(3, CODE)
    model.model.embed_tokens.weight[:, own], model.model.embed_tokens.weight[:, -1] = codes, 4
    model.lm_head.weight[:, answer] = codes
    first, second = (layer.self_attn for layer in model.model.layers)
    fast, slow = torch.arange(24), torch.arange(PLANES - 16, PLANES)
    angles = model.model.rotary_emb.inv_freq[fast]
    first.q_proj.weight[fast, -1] = 3
    first.k_proj.weight[fast, -1], first.k_proj.weight[PLANES + fast, -1] = (
        angles.cos(),
        angles.sin(),
    )
    matched = torch.cat([slow, PLANES + slow])
    second.q_proj.weight[matched, own], second.k_proj.weight[matched, previous] = 2, 2
    for attention, written in ((first, previous), (second, answer)):
        attention.v_proj.weight[own, own], attention.o_proj.weight[written, own] = 1, 0.6
    return model


@pytest.fixture(scope="session")
def copier_files(copier, tmp_path_factory):
    """Its folder, and a filler of the one token that no needle holds."""
    folder = tmp_path_factory.mktemp("copier")
    copier.save_pretrained(folder / "model")
    (folder / "filler.jsonl").write_text(json.dumps({"input_ids": [0] * 3000}))
    return folder / "model", "--inputs", folder / "filler.jsonl"
