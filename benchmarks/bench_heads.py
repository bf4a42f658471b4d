"""The closed-form scores beside swap-and-rerun and beside a bare forward pass.

Every survey includes its self-check. `python -m benchmarks.bench_heads` prints how far the scores
are from those of real swaps, both in float64. Pythia and SmolLM2 come from the hub.
"""

import json
import subprocess
import sys
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from benchmarks.harness import Case
from ropeproof.theory import InputError
from ropeproof.verify.heads import HeadReader, survey
from ropeproof.verify.heads.inputs import TOKENS_PER_BATCH
from ropeproof.verify.heads.scores import TAU
from ropeproof.verify.models import load_model, load_task_model, locate
from ropeproof.verify.models.loading import load_config

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
INPUTS, SWAPPED_INPUTS, FILE_INPUTS = 1000, 20, 8000
FORWARD_SCRIPT = f"""
import json, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained({locate("reference", "number")!r})
ids = torch.tensor([json.loads(line)["input_ids"] for line in open("inputs.jsonl")])
with torch.no_grad():
    for batch in ids.split({TOKENS_PER_BATCH} // ids.shape[1]):
        model(batch, logits_to_keep=1, use_cache=False)
"""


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
    batches = ids.split(max(1, TOKENS_PER_BATCH // ids.shape[1]))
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


def disagreement(model, ids):
    """The largest difference of any head's score on any one input."""
    reader = HeadReader.of(model.double())
    closed = [[(p.positional, p.symbolic) for p in survey(reader, [row])] for row in ids]
    return np.abs(np.array(closed) - [swap_and_rerun(model, row).numpy() for row in ids]).max()


def _on_a_file(*arguments):
    """A whole process, in a folder whose inputs.jsonl holds instances of the number task."""
    folder = TemporaryDirectory()
    rows = (json.dumps({"input_ids": row}) for row in number_model(FILE_INPUTS)[1].tolist())
    Path(folder.name, "inputs.jsonl").write_text("\n".join(rows))
    command = [sys.executable, *arguments]
    return lambda: subprocess.run(command, cwd=folder.name, capture_output=True, check=True)


def heads_command():
    words = "heads reference --task number --inputs inputs.jsonl"
    return _on_a_file("-m", "ropeproof.verify.cli", *words.split())


def forward_script():
    return _on_a_file("-c", FORWARD_SCRIPT)


def hub_answers():
    try:
        return all(map(load_config, (PYTHIA, SMOLLM)))
    except InputError:
        return False


def beside_forward_pass(name, load, repeats=9):
    fast, baseline = partial(surveying, load), partial(forward_pass, load)
    return Case(name, fast, "a bare forward pass", baseline, repeats)


COMMAND = f"`heads --inputs` on {FILE_INPUTS:,} inputs, start to exit"
NUMBER = beside_forward_pass("scores, number model, 1,000 inputs", partial(number_model, INPUTS))
CASES = [
    NUMBER,
    Case(
        NUMBER.name,
        NUMBER.fast,
        f"swap and rerun, on {SWAPPED_INPUTS} inputs",
        partial(swapping, partial(number_model, SWAPPED_INPUTS)),
        repeats=1,
        baseline_scale=INPUTS / SWAPPED_INPUTS,
    ),
    Case(COMMAND, heads_command, "a script of one forward pass", forward_script),
    Case(
        COMMAND,
        heads_command,
        f"swap and rerun, on {SWAPPED_INPUTS} inputs",
        partial(swapping, partial(number_model, SWAPPED_INPUTS)),
        repeats=1,
        baseline_scale=FILE_INPUTS / SWAPPED_INPUTS,
    ),
]
if hub_answers():
    LONG = beside_forward_pass(
        "scores, SmolLM2-135M, 2,048 tokens", partial(hub_model, SMOLLM, 1, 2048), repeats=1
    )
    CASES += [
        beside_forward_pass("scores, Pythia-70m, 512 tokens", partial(hub_model, PYTHIA, 1, 512)),
        LONG,
        Case(
            "scores, SmolLM2-135M, 3 inputs of 2,048 tokens",
            partial(surveying, partial(hub_model, SMOLLM, 3, 2048)),
            "one such input",
            LONG.fast,
            repeats=1,
        ),
    ]

if __name__ == "__main__":
    print(
        f"number model, {SWAPPED_INPUTS} inputs: {disagreement(*number_model(SWAPPED_INPUTS)):.1e}"
    )
    if hub_answers():
        print(f"Pythia-70m, 3 inputs of 12 tokens: {disagreement(*hub_model(PYTHIA, 3, 12)):.1e}")
