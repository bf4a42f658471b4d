from dataclasses import replace

import pytest

from ropeproof.verify.training import recipe_for


@pytest.fixture(scope="session")
def brief():
    """A recipe that ends after three short stretches, far from the target."""

    def make(preset="fast", task="letter", **changes):
        recipe = recipe_for(task, preset, layers=2, width=8, hops=2, steps=5, samples=700)
        return replace(recipe, **{"measure_every": 2, "batch": 8} | changes)

    return make


@pytest.fixture(scope="session")
def outcome():
    """All that a folder holds of a run, but for the time that it took."""
    from ropeproof.verify.training import read_run

    def read(folder):
        run = read_run(folder)
        history = [replace(snapshot, training_cpu_seconds=0) for snapshot in run.history]
        weights = (folder / "model.safetensors").read_bytes()
        return replace(run, cpu_seconds=0, history=history), weights

    return read
