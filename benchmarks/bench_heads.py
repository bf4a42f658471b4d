"""The closed-form scores beside swap-and-rerun and beside a bare forward pass.

Every survey includes its self-check. Pythia and SmolLM2 come from the hub.
"""

from functools import partial
from itertools import combinations

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from benchmarks.harness import Case
from ropeproof.verify.heads import survey
from ropeproof.verify.heads.scores import TAU
from ropeproof.verify.inputs.tokens import TOKENS_PER_READ
from ropeproof.verify.models import load_model, load_task_model

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
INPUTS, SWAPPED_INPUTS = 1000, 20


def number_model(count):
    bundled = load_task_model("reference", "number")
    return bundled.model, bundled.encode(bundled.task.sample(count, np.random.default_rng(0)).ids)


def hub_model(name, count, length):
    """Random tokens, each run of them twice over, so that induction heads are at work too."""
    half = torch.randint(1000, 20_000, (count, length // 2), generator=torch.manual_seed(0))
    return load_model(name), half.repeat(1, 2)


def surveying(load):
    return partial(survey, *load())


def forward_pass(load):
    """Logits at the last position alone, without a cache, in the batches that a survey uses."""
    model, ids = load()
    batches = ids.split(max(1, TOKENS_PER_READ // ids.shape[1]))
    return torch.no_grad()(lambda: [model(b, logits_to_keep=1, use_cache=False) for b in batches])


def swapping(load):
    model, ids = load()
    return lambda: [swap_and_rerun(model, row) for row in ids]


def recorded_attention(module, query, key, value, mask, scaling, **_):
    """Eager attention in the model's own dtype. Neither model that runs it shares keys."""
    module.weights = (scaling * query @ key.mT + mask).softmax(-1)
    return (module.weights @ value).transpose(1, 2), None


AttentionInterface.register("recorded", recorded_attention)
AttentionMaskInterface.register("recorded", eager_mask)


@torch.no_grad()
def swap_and_rerun(model, ids):
    """(heads, 2) scores from one batch: the input, then every swap of each layer's input."""
    pairs = torch.tensor(list(combinations(range(len(ids) - 1), 2)))
    orders = torch.arange(len(ids)).repeat(len(pairs) + 1, 1)
    orders[1:].scatter_(1, pairs, pairs.flip(1))

    def swap(module, args, kwargs):
        if args:
            return (args[0][0][orders], *args[1:]), kwargs
        return args, kwargs | {"hidden_states": kwargs["hidden_states"][0][orders]}

    modules = [module for module in model.modules() if type(module).__name__.endswith("Attention")]
    hooks = [module.register_forward_pre_hook(swap, with_kwargs=True) for module in modules]
    model.set_attn_implementation("recorded")
    model.base_model(ids.expand(len(orders), -1), use_cache=False)
    for hook in hooks:
        hook.remove()
    weights = torch.cat([module.weights[:, :, -1] for module in modules], 1).double().movedim(1, 0)
    v, swapped = weights[:, 0, pairs], weights[:, 1:].gather(2, pairs.expand(len(weights), -1, -1))
    alpha = ((v[..., 0] - v[..., 1]).abs() / TAU).softmax(-1)
    v, swapped = (torch.nn.functional.normalize(u, dim=-1, eps=1e-300) for u in (v, swapped))
    return torch.stack([(alpha * (swapped * u).sum(-1)).sum(-1) for u in (v, v.flip(-1))], -1)


def beside_forward_pass(name, load, repeats=9):
    fast, baseline = partial(surveying, load), partial(forward_pass, load)
    return Case(name, fast, "a bare forward pass", baseline, repeats)


NUMBER = beside_forward_pass("scores, number model, 1,000 inputs", partial(number_model, INPUTS))
LONG = beside_forward_pass(
    "scores, SmolLM2-135M, 2,048 tokens", partial(hub_model, SMOLLM, 1, 2048), repeats=1
)
CASES = {
    "number-forward": NUMBER,
    "number-swap": Case(
        NUMBER.name,
        NUMBER.fast,
        "swap and rerun",
        partial(swapping, partial(number_model, SWAPPED_INPUTS)),
        NUMBER.repeats,
        baseline_scale=INPUTS / SWAPPED_INPUTS,
    ),
    "pythia": beside_forward_pass(
        "scores, Pythia-70m, 512 tokens", partial(hub_model, PYTHIA, 1, 512)
    ),
    "smollm-one": LONG,
    "smollm-three": Case(
        "scores, SmolLM2-135M, 3 inputs of 2,048 tokens",
        partial(surveying, partial(hub_model, SMOLLM, 3, 2048)),
        "one such input",
        LONG.fast,
        repeats=1,
    ),
}
