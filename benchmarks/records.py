"""The records in benchmarks/results: for each case, its rows and where they come from.

A case holds `commit`, `date`, `processor` and `rows`.
"""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from datetime import date
from pathlib import Path

FORMAT = 1
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
TIMINGS = sorted(path.stem.removeprefix("bench_") for path in RESULTS.parent.glob("bench_*.py"))
MEASURED_CODE = "theory", "constructions", "verify", "benchmarks/*.py"


def read(name: str, folder: Path = RESULTS) -> dict[str, dict]:
    """A benchmark's cases by name. There are none until it has been run."""
    if not (path := folder / f"{name}.json").exists():
        return {}
    record = json.loads(path.read_text("utf-8"))
    if record.get("format") != FORMAT:
        raise ValueError(f"{path} is not of format {FORMAT}. Delete it, and run `{name}` again.")
    return record["cases"]


def write(name: str, cases: dict[str, dict], folder: Path = RESULTS) -> None:
    """One row a line, so that a diff shows which rows have changed."""

    def entry(key: str, case: dict) -> str:
        source = json.dumps({field: case[field] for field in case if field != "rows"})[1:-1]
        rows = (json.dumps(row, ensure_ascii=False, allow_nan=False) for row in case["rows"])
        return f'  {json.dumps(key)}: {{{source}, "rows": [\n    ' + ",\n    ".join(rows) + "\n  ]}"

    entries = ",\n".join(entry(*each) for each in cases.items())
    text = f'{{"format": {FORMAT}, "cases": {{\n{entries}\n}}}}\n'
    (folder / f"{name}.json").write_text(text, "utf-8")


def measured(rows: Iterable[dict]) -> dict:
    """A case that is run here and now."""
    source, rows = {"commit": commit(), "date": date.today().isoformat()}, list(rows)
    return source | {"processor": processor(), "rows": rows}


def commit() -> str:
    """With a `+` if the code has changed since."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    changed = git("status", "--porcelain", "--", *MEASURED_CODE)
    return git("rev-parse", "--short=7", "HEAD") + "+" * bool(changed)


def processor() -> str:
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    threads = os.environ.get("OMP_NUM_THREADS")
    limit = f", OMP_NUM_THREADS={threads}" if threads else ""
    cuda = sys.modules.get("torch.cuda")  # an import would count towards a command's memory
    gpu = f", {cuda.get_device_name()}" if cuda and cuda.is_initialized() else ""
    return f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores{limit}{gpu}"
