"""`python -m benchmarks [NAME ...]` runs the named benchmark modules, or all of them."""

import importlib
import os
import sys
from pathlib import Path

from benchmarks.harness import run

if __name__ == "__main__":
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    modules = sorted(Path(__file__).parent.glob("bench_*.py"))
    print("| fast path | time, peak memory | baseline | time, peak memory | ratio |")
    print("|---|---|---|---|---|")
    for name in sys.argv[1:] or [path.stem.removeprefix("bench_") for path in modules]:
        run(importlib.import_module(f"benchmarks.bench_{name}").CASES)
