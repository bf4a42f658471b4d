"""The fast preset beside the paper's recipe, and its two fast paths beside stock ones."""

from tempfile import TemporaryDirectory

import torch

from benchmarks.harness import Case
from ropeproof.verify.models.architectures.gptj import answer_logits
from ropeproof.verify.training import read_run, recipe_for, train
from ropeproof.verify.training.learner import TRAINING, Learner
from ropeproof.verify.training.muon import Muon

REPEATS = 20
PARTS = 50


def fast_run():
    def work():
        with TemporaryDirectory() as folder:
            assert train(recipe_for("letter", "fast"), folder).reached

    return work


def part_of_paper_run():
    torch.set_num_threads(1)
    learner = Learner.new(recipe_for("letter", "paper"), seed=0)
    steps = read_run("reference", "letter").steps // PARTS
    return lambda: [learner.step(step) for step in range(steps)]


def _passes(logits):
    torch.set_num_threads(1)
    learner = Learner.new(recipe_for("number", "fast"), seed=0)
    ids = torch.from_numpy(learner.sample(64, TRAINING).ids)
    return lambda: [logits(learner.model, ids).sum().backward() for _ in range(REPEATS)]


def lean_passes():
    return _passes(answer_logits)


def stock_passes():
    return _passes(lambda model, ids: model(ids, logits_to_keep=1, use_cache=False).logits)


def _updates(optimiser):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    matrices = [torch.randn(64, 64) for _ in range(30)]
    for matrix in matrices:
        matrix.grad = torch.randn_like(matrix)
    step = optimiser(matrices, lr=0.02, momentum=0.9, weight_decay=0.1).step
    return lambda: [step() for _ in range(REPEATS)]


def batched_muon():
    return _updates(Muon)


def stock_muon():
    return _updates(torch.optim.Muon)


CASES = {
    "preset": Case(
        "`train letter --preset fast` to 99%, with its measurements",
        fast_run,
        "the paper's recipe to 99%, without them",
        part_of_paper_run,
        baseline_scale=PARTS,
    ),
    "passes": Case(
        "20 lean forward and backward passes", lean_passes, "stock GPT-J's", stock_passes
    ),
    "muon": Case("20 batched Muon steps", batched_muon, "`torch.optim.Muon`", stock_muon),
}
