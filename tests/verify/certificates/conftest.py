"""Tasks so small that every instance can be run, and models that really solve short ones."""

from copy import deepcopy
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch

from ropeproof.theory import LetterTask
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.certificates.search import is_instance
from ropeproof.verify.models import TaskModel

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
