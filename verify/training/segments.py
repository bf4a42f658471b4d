"""One segment of a run: train to the next measurement, measure, and decide whether to stop.

A segment is a function of its arguments alone, so it can be repeated after a kill, or sent to
any worker.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch

from ropeproof.verify.dynamics.history import Snapshot
from ropeproof.verify.heads.surveys import survey
from ropeproof.verify.models.loading import resolve_device
from ropeproof.verify.training.learner import CHECKING, WATCHING, Learner
from ropeproof.verify.training.recipes import Recipe
from ropeproof.verify.training.results import TARGET, Check
from ropeproof.verify.training.state import State

WATCHED_PER_HOP = 250
SCORED_PER_HOP = 32

_TORCH_SETTINGS = threading.Lock()


def advance(recipe: Recipe, seed: int, state: State | None, device: str, threads: int) -> State:
    """The state one measurement later. From None, the untrained model's."""
    with _own_torch(threads):
        started = time.process_time()
        learner = Learner.new(recipe, seed, resolve_device(device))
        history: tuple[Snapshot, ...] = ()
        first, trained, spent = 0, 0.0, 0.0
        if state is not None:
            _restore(learner, state)
            history, spent = state.history, state.cpu_seconds
            first, trained = history[-1].step, history[-1].training_cpu_seconds or 0
        last = min(first + recipe.measure_every, recipe.steps) if history else 0
        training_started = time.process_time()
        for step in range(first, last):
            learner.step(step, error=1 - min(history[-1].accuracy.values()))
        snapshot = measure(learner, last, trained + time.process_time() - training_started)
        outcome = judge(learner, snapshot)
        return State(
            recipe.settings(seed),
            {name: weight.cpu() for name, weight in learner.model.state_dict().items()},
            [_moments(optimiser) for optimiser in learner.optimisers],
            (*history, snapshot),
            spent + time.process_time() - started,
            outcome,
        )


def measure(learner: Learner, step: int, training_cpu_seconds: float) -> Snapshot:
    """Accuracy and every head's scores, on the same held-out samples at each step."""
    task = learner.recipe.task
    watched = learner.sample(WATCHED_PER_HOP * task.hops, WATCHING)
    accuracy = watched.share_by_hops(learner.correct(watched))
    profiles = survey(learner.model.eval(), watched.ids[: SCORED_PER_HOP * task.hops])
    return Snapshot.of(step, round(training_cpu_seconds, 2), accuracy, profiles)


def judge(learner: Learner, snapshot: Snapshot) -> Check | None:
    """The check that ends the run, or None if it goes on. Only a promising model is checked."""
    recipe = learner.recipe
    out_of_steps = snapshot.step == recipe.steps
    promising = snapshot.step >= recipe.least_steps and min(snapshot.accuracy.values()) >= TARGET
    if not (promising or out_of_steps):
        return None
    fresh = learner.sample(recipe.samples * recipe.task.hops, CHECKING, snapshot.step)
    check = Check.of(learner.correct(fresh), fresh.hops)
    return check if check.passed or out_of_steps else None


def _restore(learner: Learner, state: State) -> None:
    learner.model.load_state_dict(state.weights)
    for optimiser, saved in zip(learner.optimisers, state.moments, strict=True):
        copy = deepcopy(saved)  # or the optimiser would update the state's own tensors
        optimiser.load_state_dict(optimiser.state_dict() | {"state": copy})


def _moments(optimiser: torch.optim.Optimizer) -> dict[int, dict[str, torch.Tensor]]:
    return {
        index: {name: moment.cpu() for name, moment in moments.items()}
        for index, moments in optimiser.state_dict()["state"].items()
    }


@contextmanager
def _own_torch(threads: int) -> Iterator[None]:
    """Torch's seed and thread count belong to the process, so a worker's threads take turns."""
    with _TORCH_SETTINGS:
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
