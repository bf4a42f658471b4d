import json
from copy import deepcopy
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

from ropeproof.theory import LetterTask
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.certificates.search import is_instance
from ropeproof.verify.models import TaskModel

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


# Tasks so small that every instance can be run, and models that really solve short ones.

TINY_TASKS = {
    "number": (NumberTask(letters=2, integers=4, targets=2, pointers=1, hops=1), 9),
    "letter": (LetterTask(letters=2, integers=2, targets=2, pointers=1, hops=1), 7),
}


@pytest.fixture(scope="session")
def every_instance():
    """All the instances of a length: every string of the right shape that `Task.check` accepts."""

    @cache
    def enumerate_(task, length):
        slots = [task.target_ids] * (length - task.pointers - 1)
        strings = np.array(list(product(*slots, *[task.pointer_ids] * (task.pointers + 1))))
        ids = strings[[is_instance(task, row) for row in strings]]
        return ids, np.array([task.solve(row) for row in ids.tolist()])

    return enumerate_


@pytest.fixture(scope="session")
def first_failure(every_instance):
    """The shortest length with an instance whose answer is not strictly on top, by enumeration."""

    def find(model):
        for length in range(model.task.length, model.model.config.n_positions + 1):
            ids, answers = every_instance(model.task, length)
            top = model.last_logits(ids).topk(2)
            if (top.indices[:, 0].numpy() != answers).any() or (top.values.diff() == 0).any():
                return length
        return None

    return find


@pytest.fixture(scope="session")
def tiny_solver(tiny_gptj, every_instance):
    """A one-layer model, right at the two shortest lengths and wrong at the next."""

    @cache
    def fit(name, heads):
        task, positions = TINY_TASKS[name]
        model = tiny_gptj(
            task, n_layer=1, n_embd=24, n_head=heads, rotary_dim=6, n_positions=positions
        )
        optimiser = torch.optim.Adam(model.parameters(), 0.01, fused=True)
        batches = [every_instance(task, task.length + extra) for extra in (0, 1)]
        for ids, answers in batches * 40:
            logits = model(torch.tensor(ids), logits_to_keep=1, use_cache=False).logits[:, -1]
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, torch.tensor(answers)).backward()
            optimiser.step()
        model.requires_grad_(False)
        if name == "letter":  # too easy to fail by itself
            tilt(model, task)
        return model

    def tilt(model, task):
        """Blur the attention, and favour one answer until it wrongly wins from six tokens on."""
        model.transformer.h[0].attn.q_proj.weight *= 0.2
        favourite, leads = task.target_ids[0], []
        for ids, answers in (every_instance(task, length) for length in (5, 6)):
            logits = model(torch.tensor(ids)).logits[:, -1].numpy()
            lead = logits[np.arange(len(ids)), answers] - logits[:, favourite]
            leads.append(lead[answers != favourite].min())
        model.lm_head.bias[favourite] += float(np.mean(leads))

    def solver(name, heads=1, noise=0.0, seed=0):
        model, generator = deepcopy(fit(name, heads)), torch.Generator().manual_seed(seed)
        for parameter in model.parameters():
            parameter += noise * torch.randn(parameter.shape, generator=generator)
        return TaskModel.of(model, TINY_TASKS[name][0])

    return solver
