"""A Dask cluster, local or remote, as a queue of calls whose failures are plain errors."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.errors import first_line, require

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 120
LOOPBACK = "127.0.0.1"
DASK_SETTINGS = {
    # A call carries a model's weights, since workers may share no disk with us.
    "distributed.admin.large-graph-warning-threshold": "10 GB",
    # Dask's default makes glibc map and fault in fresh pages for every activation.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Cluster:
    client: Any
    running: Any

    @property
    def busy(self) -> bool:
        return not self.running.is_empty()

    def has_room(self) -> bool:
        """One call a worker, and one even with none: it waits for a worker to come back."""
        return bool(self.running.count() < max(len(self.client.nthreads()), 1))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Dask repeats the call elsewhere if its worker dies."""
        try:
            self.running.add(self.client.submit(function, *arguments, pure=False))
        except (TypeError, PicklingError) as error:
            raise InputError(
                f"The task cannot be sent to a worker: {first_line(error.__cause__ or error)}\n"
                "Keep open files and locks out of what draw uses, or train one `seed=` at a time."
            ) from error

    def next_result(self) -> Any:
        try:
            return next(self.running).result()
        except (InputError, RunError):
            raise
        except Exception as error:  # a worker can fail in any way
            raise RunError(
                f"The cluster failed: {first_line(error)}\nCheck that its scheduler and workers "
                "are up and have this version of ropeproof, then repeat the command to resume."
            ) from error


@contextmanager
def connected(
    scheduler: str | None, workers: int | None, threads: int, jobs: int
) -> Iterator[Cluster]:
    """The cluster at `scheduler`, or else a local one for `jobs` jobs of `threads` threads."""
    distributed, dask = require("distributed", "sweeps"), require("dask", "sweeps")
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        if scheduler is None:
            fitting = max(require("dask.system", "sweeps").CPU_COUNT // threads, 1)
            local = distributed.LocalCluster(
                n_workers=min(workers or fitting, jobs),
                threads_per_worker=1,
                memory_limit=0,
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},  # its health page's port
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(
                distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler}. "
                "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise RunError(
                "The scheduler has no workers.\n"
                f"Start one: dask worker {scheduler} --nthreads 1 --no-nanny"
            ) from error
        yield Cluster(client, distributed.as_completed(loop=client.loop))
