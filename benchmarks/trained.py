"""The models that studies train. They are kept by commit, so that a long study can resume."""

from pathlib import Path

from benchmarks.records import ROOT, commit
from ropeproof.verify.models import TaskModel, load_task_model
from ropeproof.verify.training import Recipe, recipe_for, train

FOLDER = ROOT / "build" / "models" / commit()


def trained(recipe: Recipe, name: str, seed: int = 0) -> Path:
    train(recipe, out := FOLDER / f"{name}-seed{seed}", seed)
    return out


def fast_folder(task: str, seed: int = 0, **shape: int) -> Path:
    name = "-".join([task, *(f"{option}{value}" for option, value in sorted(shape.items()))])
    return trained(recipe_for(task, "fast", **shape), name, seed)


def fast_model(task: str, seed: int = 0, **shape: int) -> TaskModel:
    return load_task_model(fast_folder(task, seed, **shape), task)


def one_layer(task: str, heads: int = 1, seed: int = 0) -> TaskModel:
    return fast_model(task, seed, layers=1, hops=1, heads=heads)
