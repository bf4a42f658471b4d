"""`python -m benchmarks [NAME[:CASE] ...]` runs benchmarks, and updates their records and pages.

NAME is a timing benchmark, `bench_NAME.py`, or a study, `NAME.py`. With no name, every timing
benchmark runs. Either kind of module has `CASES`: by name, functions that give rows. `NAME:CASE`
runs the cases whose names start with CASE. A case that is not run, or fails, keeps its record.
"""

import os
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path

from benchmarks import page, records
from benchmarks.records import TIMINGS

Cases = dict[str, Callable[[], Iterable[dict]]]
HERE = Path(__file__).parent


def select(request: str) -> tuple[str, Cases, list[str]]:
    """The benchmark's name, all its cases, and the names of those that are asked for."""
    name, _, start = request.partition(":")
    module = f"bench_{name}" if name in TIMINGS else name
    exists = name.isidentifier() and (HERE / f"{module}.py").exists()
    cases = exists and getattr(import_module(f"benchmarks.{module}"), "CASES", None)
    if not cases:
        known = ", ".join(sorted(path.stem for path in records.RESULTS.glob("*.json")))
        sys.exit(f"There is no benchmark `{name}`. Choose from {known}.")
    if not (chosen := [case for case in cases if case.startswith(start)]):
        sys.exit(f"`{name}` has no case `{start}`. Choose from {', '.join(cases)}.")
    return name, cases, chosen


def run(name: str, cases: Cases, chosen: list[str], folder: Path = records.RESULTS) -> list[str]:
    """Record each chosen case as soon as it ends, and return those that failed."""
    failed = []
    for case in chosen:
        print(f"{name}:{case}", flush=True)
        try:
            result = records.measured(_shown(cases[case]))
        except Exception:
            traceback.print_exc()
            failed.append(f"{name}:{case}")
            continue
        held = records.read(name, folder) | {case: result}
        records.write(name, {each: held[each] for each in cases if each in held}, folder)
    return failed


def _shown(case: Callable[[], Iterable[dict]]) -> Iterable[dict]:
    for row in case():
        print(" ", row, flush=True)
        yield row


if __name__ == "__main__":
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    selected = [select(request) for request in sys.argv[1:] or TIMINGS]
    failed = [case for selection in selected for case in run(*selection)]
    page.write()
    sys.exit(f"These failed, and keep their earlier records: {' '.join(failed)}" if failed else 0)
