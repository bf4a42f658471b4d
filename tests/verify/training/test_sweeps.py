import subprocess
import sys
from contextlib import ExitStack

import pytest

from ropeproof.theory import InputError, RunError
from ropeproof.verify.training import cluster, read_sweep, sweep, train
from ropeproof.verify.training.sweeps import Spread


@pytest.fixture
def scheduler():
    """A real scheduler on loopback, with no workers yet."""
    distributed = pytest.importorskip("distributed", reason="needs the sweeps extra")
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as local:
        yield local


@pytest.fixture
def start_worker(scheduler, tmp_path):
    """Start `dask worker` as its own process, in a folder of its own."""

    def start(name):
        (home := tmp_path / name).mkdir()
        options = ["--name", name, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        options += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, *options]
        process = stack.enter_context(subprocess.Popen(command, cwd=home))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.processes
def test_killing_a_worker_loses_nothing(tmp_path, scheduler, start_worker, brief, outcome):
    first, out, seen = start_worker("first"), tmp_path / "sweep", []

    def kill_during_the_second_seed(seed, snapshot):
        seen.append((seed, snapshot.step))
        if seen[-1] == (1, 2):
            first.kill()
            start_worker("second")

    address = scheduler.scheduler_address
    result = sweep(brief(), out, [0, 1], scheduler=address, watch=kill_during_the_second_seed)
    assert first.poll() is not None
    assert seen == [(seed, step) for seed in (0, 1) for step in (0, 2, 4, 5)]
    assert not any((tmp_path / "first").iterdir()) and not any((tmp_path / "second").iterdir())
    for seed in (0, 1):
        train(brief(), tmp_path / f"alone-{seed}", seed)
        assert outcome(out / f"seed-{seed}") == outcome(tmp_path / f"alone-{seed}")
    assert result == read_sweep(out) and not result.reached

    with pytest.raises(InputError, match="not available"):
        sweep(brief(), out, [2], scheduler=address, device="abacus")
    with pytest.raises(RunError, match="The cluster failed"):
        sweep(brief(), out, [2], scheduler=address, threads=-1)


@pytest.mark.processes
def test_a_local_sweep_skips_finished_seeds_and_resumes_the_rest(tmp_path, brief):
    pytest.importorskip("distributed", reason="needs the sweeps extra")
    finished = train(brief(), tmp_path / "seed-0", 0)
    with pytest.raises(ZeroDivisionError):
        train(brief(), tmp_path / "seed-1", 1, watch=lambda _, snapshot: 1 / (snapshot.step - 4))
    seen = []
    result = sweep(brief(), tmp_path, [1, 0], watch=lambda seed, s: seen.append((seed, s.step)))
    assert seen == [(1, 5)]
    assert result.runs[0] == finished and result.runs[1].seed == 1


def test_a_finished_sweep_needs_no_cluster_but_a_new_seed_does(tmp_path, brief, monkeypatch):
    runs = [train(brief(steps=0), tmp_path / f"seed-{seed}", seed) for seed in range(3)]
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = sweep(brief(steps=0), tmp_path, range(3))
    assert result.accuracy[2] == Spread(*sorted(run.accuracy[2] for run in runs))
    with pytest.raises(InputError, match=r'pip install "\.\[sweeps\]"'):
        sweep(brief(steps=0), tmp_path, range(4))


def test_a_sweep_is_not_mixed_with_anything_else(tmp_path, brief):
    train(brief(steps=0), tmp_path / "seed-7", 7)
    with pytest.raises(InputError, match="width 8, not 16"):
        sweep(brief(steps=0, width=16), tmp_path, [0])
    with pytest.raises(InputError, match="something else"):
        sweep(brief(steps=0), tmp_path / "seed-7", [7])
    with pytest.raises(InputError, match="something else"):
        train(brief(steps=0), tmp_path)
    with pytest.raises(InputError, match="holds no sweep"):
        read_sweep(tmp_path / "seed-7")


def test_a_scheduler_that_is_empty_or_gone_is_reported(tmp_path, scheduler, brief, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 0.1)
    address = scheduler.scheduler_address
    with pytest.raises(RunError, match="no workers"):
        sweep(brief(), tmp_path, [0], scheduler=address)
    scheduler.close()
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    for wrong in (address, "tcp://127.0.0.1:port"):
        with pytest.raises(InputError, match="No Dask scheduler"):
            sweep(brief(), tmp_path, [0], scheduler=wrong)
    assert not any(tmp_path.iterdir())
