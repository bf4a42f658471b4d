import json

import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

CODE, PLANES, WORDS = 32, 64, 512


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
