"""The accuracy of small models on prompts from RULER's generators, in stock `generate`.

The prompts are not part of this project. `RULER_PROMPTS` names a folder of MODEL/TASK/LENGTH.jsonl,
as RULER's scripts write them; MODEL is a key of `MODELS`. A reply is scored as RULER scores it.
"""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np

from ropeproof.verify.models import load_model
from ropeproof.verify.models.loading import load_tokenizer

MODELS = {
    "pythia": ("EleutherAI/pythia-70m", 10_000),
    "smollm": ("HuggingFaceTB/SmolLM2-135M-Instruct", 10_000),
}
"""With the base that each is run under. SmolLM2's own is ten times that."""
TASKS = "niah_multikey_1", "niah_single_2", "vt"
PROMPTS, REPLY = 32, 32
"""RULER allows a reply 128 tokens."""


def found(model, tokenizer, record) -> tuple[int, float]:
    """The prompt's length, and the share of its answers that the reply holds."""
    text = record["input"]
    if tokenizer.chat_template:
        turn = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    ids = tokenizer(text + record["answer_prefix"], return_tensors="pt").input_ids.to(model.device)
    answers = record["outputs"]

    def share(written):
        reply = tokenizer.decode(written[0, ids.shape[1] :]).lower()
        return np.mean([answer.lower() in reply for answer in answers])

    done = [lambda written, *_, **__: written.new_tensor([int(share(written) == 1)]).bool()]
    options = {"max_new_tokens": REPLY, "do_sample": False, "stopping_criteria": done}
    return ids.shape[1], share(model.generate(ids, **options))


def accuracy(key, task):
    name, base = MODELS[key]
    model, tokenizer = load_model(name), load_tokenizer(name)
    model = load_model(name, rope_parameters=model.config.rope_parameters | {"rope_theta": base})
    files = Path(os.environ["RULER_PROMPTS"], key, task).glob("*.jsonl")
    for file in sorted(files, key=lambda file: int(file.stem)):
        records = map(json.loads, file.read_text("utf-8").splitlines()[:PROMPTS])
        lengths, shares = zip(*(found(model, tokenizer, each) for each in records), strict=True)
        yield {"n": round(np.mean(lengths)), "accuracy": np.mean(shares), "prompts": len(shares)}
        if not any(shares):
            return


CASES = {f"{key}-{task}": partial(accuracy, key, task) for key in MODELS for task in TASKS}
