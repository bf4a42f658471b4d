import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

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
