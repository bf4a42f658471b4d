"""Packages meet only at `__all__`, and a new task or head is one file's work."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = "theory", "constructions", "verify"
SOURCES = sorted(path.relative_to(ROOT) for name in FOLDERS for path in (ROOT / name).rglob("*.py"))


def trespasses(path, text):
    """What a file imports from inside a package that it is not in, or from outside `__all__`."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("ropeproof"))
        if not (isinstance(node, ast.ImportFrom) and node.module.startswith("ropeproof.")):
            continue
        place = Path(*node.module.split(".")[1:])
        is_package = (ROOT / place).is_dir()
        if not is_package and place.parent not in path.parents:
            yield node.module
        if is_package and place not in path.parents and place.parts[:2] != ("verify", "cli"):
            offered = import_module(node.module).__all__
            yield from (alias.name for alias in node.names if alias.name not in offered)


def test_packages_use_each_other_only_through_all():
    found = {path: [*trespasses(path, (ROOT / path).read_text("utf-8"))] for path in SOURCES}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "from ropeproof.verify.heads.reader import HeadReader",
        "from ropeproof.verify.heads import reader",
        "import ropeproof.verify.heads.reader",
    ],
)
def test_a_way_round_all_is_noticed(line):
    assert [*trespasses(Path("verify/lengths/curve.py"), line)]


THIRD_TASK = """
from dataclasses import dataclass
from ropeproof.theory.tasks.number import NumberTask

@dataclass(frozen=True)
class ShortTask(NumberTask):
    name = "short"
    PROOFS = ("stack",)
    letters: int = 5
    targets: int = 3
    pointers: int = 2
    hops: int = 2

TASK = ShortTask()
"""
THIRD_HEAD = """
SLOW = replace(INDEX, name="slow-index", theta="0.01")
CONSTRUCTIONS[SLOW.name] = SLOW
"""
COMMANDS = """
from ropeproof.verify.cli.main import main
from ropeproof.verify.properties import check_bound

check_bound("worst > 0", "slow-index", lengths="2..20", samples=5)
for command in [
    "run slow-index a,b,2",
    "discrepancy slow-index --lengths 2..600 --bound worst>0",
    "build short --hops 2 --max-length 12 --out built",
    "certify built --task short --max-length 12",
    "heads built --task short --samples 32 --lengths 6,12 --plot flow.png --view flow",
    "lengths built --task short --lengths 6,12 --samples 8 --plot curve.png",
    "train short --layers 1 --hops 1 --width 16 --out trained",
]:
    assert main(command.split()) == 0, command
"""


@pytest.mark.processes
def test_a_third_task_is_one_file_and_a_third_head_one_record(tmp_path):
    for name in FOLDERS:
        shutil.copytree(ROOT / name, tmp_path / "ropeproof" / name)
    (tmp_path / "ropeproof/theory/tasks/short.py").write_text(THIRD_TASK)
    with (tmp_path / "ropeproof/constructions/catalogue.py").open("a") as catalogue:
        catalogue.write(THIRD_HEAD)
    here = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", COMMANDS]
    run = subprocess.run(command, cwd=tmp_path, env=here, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "slow-index: θ = 1/100" in run.stdout
    assert "every instance of the short task" in run.stdout
