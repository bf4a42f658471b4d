import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from ropeproof.theory.tasks.naming import TASKS
from ropeproof.verify.models import TaskModel

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {"intermediate_size": 16, "num_key_value_heads": 1, "head_dim": 8}
FAMILIES = {
    "gptj": {"rotary_dim": 4, "n_positions": 32},
    "gpt_neox": {"intermediate_size": 16},
    "gpt2": {},
    "llama": GROUPED,
    "mistral": GROUPED,
    "mixtral": GROUPED,
    "gemma2": GROUPED | {"attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 1},
}


@pytest.fixture
def tiny():
    """Make a random model of some family for the letter task."""

    def make(family, **overrides):
        task, settings = TASKS["letter"], SMALL | FAMILIES[family] | overrides
        config = AutoConfig.for_model(
            family, vocab_size=len(task.vocabulary), initializer_range=0.2, **settings
        )
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        return TaskModel.of(model.eval(), task)

    return make
