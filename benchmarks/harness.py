"""Time a fast path beside its baseline, each in a fresh process, with its peak memory.

A benchmark module defines `CASES`. Each side of a case is a module-level function that does its
set-up and returns the work to be timed.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass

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


def measure(setup: Setup, repeats: int = 1) -> Cost:
    """Memory is the process's own peak, or the sampled sum over it and its children if greater."""
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as process:
        future, together = process.submit(_measure, setup, repeats), 0.0
        while wait([future], SAMPLING_SECONDS).not_done:
            together = max(together, _resident_megabytes())
    cost = future.result()
    return Cost(cost.seconds, max(cost.megabytes, together))


def run(cases: Iterable[Case]) -> None:
    """Print one Markdown table row a case."""
    costs: dict[Setup, Cost] = {}
    for case in cases:
        for setup in (case.fast, case.baseline):
            costs[setup] = costs.get(setup) or measure(setup, case.repeats)
        fast, baseline = costs[case.fast], costs[case.baseline]
        seconds = baseline.seconds * case.baseline_scale
        scaled = "" if case.baseline_scale == 1 else f" (1/{case.baseline_scale:g} of it, scaled)"
        speedup = seconds / fast.seconds
        ratio = f"{speedup:,.1f}× faster" if speedup >= 1 else f"{1 / speedup:.2f}× its time"
        print(
            f"| {case.name} | {fast.seconds:.3g} s, {fast.megabytes:,.0f} MB "
            f"| {case.baseline_name}{scaled} | {seconds:.3g} s, {baseline.megabytes:,.0f} MB "
            f"| {ratio} |",
            flush=True,
        )
