"""Time a fast path beside its baseline, each in a fresh process, with its peak memory.

Each side of a `Case` is a module-level function that does its set-up and returns the work to be
timed. Cases of one run that share a side share its measurement.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psutil

Setup = Callable[[], Callable[[], object]]

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
SAMPLING_SECONDS = 0.5  # more often, the sampler would take time from the work


@dataclass(frozen=True)
class Case:
    name: str
    fast: Setup
    baseline_name: str
    baseline: Setup
    repeats: int = 3
    """The best of this many runs counts. Work that takes over five seconds runs once."""
    baseline_scale: float = 1
    """For a slow baseline that is run on a part of the work: the whole over that part."""

    def __call__(self) -> list[dict]:
        fast, baseline = (measure(side, self.repeats) for side in (self.fast, self.baseline))
        row = {
            "name": self.name,
            "seconds": fast.seconds,
            "megabytes": fast.megabytes,
            "baseline": self.baseline_name,
            "baseline_seconds": baseline.seconds * self.baseline_scale,
            "baseline_megabytes": baseline.megabytes,
            "baseline_scale": self.baseline_scale,
        }
        return [row]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def _measure(setup: Setup, repeats: int) -> Cost:
    work = setup()
    times: list[float] = []
    while len(times) < repeats and max(times, default=0) < 5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(min(times), peak * BYTES_PER_RSS_UNIT / 1e6)


def _resident_megabytes() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


@cache
def measure(setup: Setup, repeats: int = 1) -> Cost:
    """Memory is the process's own peak, or the sampled sum over it and its children if greater."""
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as process:
        future, together = process.submit(_measure, setup, repeats), 0.0
        while wait([future], SAMPLING_SECONDS).not_done:
            together = max(together, _resident_megabytes())
    cost = future.result()
    return Cost(cost.seconds, max(cost.megabytes, together))
