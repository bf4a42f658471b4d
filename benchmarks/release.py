"""The released source as a baseline, and the check that a faster report does no less than it."""

import math
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from benchmarks.records import git

COMMIT = "5a2673b"
PACKAGES = "theory", "constructions", "verify"
TOLERANCE = 1e-3  # float32 sums in another order; the report prints three decimals at most
NAMING_FIELDS = "id", "task", "model"


def unpack(folder: Path) -> dict[str, str]:
    """Put the released source in `folder`, and give the environment in which Python imports it."""
    archive = git("archive", "--prefix=ropeproof/", COMMIT, *PACKAGES)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    settings = {"PYTHONPATH": str(folder)}
    for name in PACKAGES:
        script = f"import importlib.util as u; print(u.find_spec('ropeproof.{name}').origin)"
        command = [sys.executable, "-c", script]
        origin = subprocess.check_output(command, cwd=folder.parent, env=os.environ | settings)
        if not Path(origin.decode().strip()).is_relative_to(folder):
            raise RuntimeError(f"The release's {name} is hidden by {origin.decode()}")
    return settings


def differences(old: dict, new: dict) -> list[str]:
    """The files, numbers and verdicts of one results.json that the other lacks or has changed.

    Sample counts are among the numbers. The new one may add things, and reword its prose.
    """
    now = dict(_facts(new))
    changed = [path for path, was in _facts(old) if not _same(was, now.get(path))]
    return [file for file in old["files"] if file not in new["files"]] + changed


def _facts(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "evidence":  # a claim's prose, to which theorems have been added
                yield from _facts(item, f"{path}/{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            names = [item[f] for f in NAMING_FIELDS if isinstance(item, dict) and f in item]
            yield from _facts(item, f"{path}/{'-'.join(map(str, names)) or index}")
    elif isinstance(value, int | float) or path.endswith("/verdict"):
        yield path, value


def _same(old: object, new: object) -> bool:
    if isinstance(old, float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return old == new
