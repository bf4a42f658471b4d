import io
import os
import queue
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from ropeproof.verify.cli import output
from ropeproof.verify.cli.main import main

MANUAL = Path(__file__).parents[3] / "docs/reference/commands.md"


def test_help_lists_every_command_in_the_manuals_order(cli):
    shown = cli("--help").out
    assert max(map(len, shown.splitlines())) <= 80 and "..." not in shown.partition("\n")[2]
    listed = re.findall(
        r"^  (\w[\w-]*)", shown.partition("Options:")[2].partition("Terms:")[0], re.M
    )
    documented = re.findall(r"^\| \[`([\w-]+)", MANUAL.read_text(encoding="utf-8"), re.M)
    assert listed == list(dict.fromkeys(documented))


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((MANUAL.parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").out == f"ropeproof {project['version']}\n"


def test_a_max_length_is_read_as_lengths_are(cli):
    assert cli("build", "number", "--max-length", 0, "--out", "x").refused("may not be below 1")


def test_output_survives_an_encoding_without_greek(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", stream)
    assert main(["run", "index", "a b 1"]) == 0
    assert b"The head ends on b, as expected" in stream.buffer.getvalue()


def test_every_whole_number_may_be_written_as_a_power(cli):
    result = cli("run", "index", "a 1", "--rounds", "1e1", "--integers=2^4", "--json").json
    assert (result["settings"]["rounds"], result["settings"]["integers"]) == (10, 16)
    assert cli("run", "index", "a 1", "--rounds", "1.5").refused("--rounds")
    assert cli("run", "index", "a 1", "--rounds", "1..5").refused("is a range")
    assert cli("lengths", "m", "--task", "number", "--samples", "1e7").refused("1000000")


def test_a_scope_cannot_be_misread(cli):
    bound = ("--bound", "best <= 2*pi^2/n^2")
    outcome = cli("discrepancy", "index", "--lengths", "17..32, 768", *bound)
    assert "every n in 17 to 32, and 768" in outcome.out


@pytest.mark.parametrize(
    ("command", "work", "promise"),
    [
        ("train number --out new", "training.train", "go on from what was saved"),
        ("probe trained", "probe.experiment.probe", "go on from what was saved"),
        ("build number --max-length 20 --out new", "building.build.build_model", "start afresh"),
    ],
)
def test_only_what_resumes_says_so(command, work, promise, cli, stored, monkeypatch):
    monkeypatch.setattr(f"ropeproof.verify.{work}", Mock(side_effect=KeyboardInterrupt))
    outcome = cli(*command.split())
    assert outcome.status == 1 and promise in outcome.err


@pytest.mark.parametrize(
    "step",
    [
        "transformers.AutoModelForCausalLM.from_pretrained",
        "ropeproof.verify.models.TaskModel.last_logits",
        "ropeproof.verify.heads.export.export_head",
    ],
)
def test_the_allocators_refusal_is_not_blamed_on_the_model(step, cli, stored, monkeypatch):
    monkeypatch.setattr(step, lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    outcome = cli("export", "trained", "--task", "number", "--out", "head.json")
    assert outcome.status == 1 and outcome.err.startswith("Error: Out of memory")


@pytest.mark.parametrize("own", [{}, {"OMP_WAIT_POLICY": "ACTIVE"}])
def test_threads_sleep_as_they_wait_unless_the_user_says_otherwise(own):
    code = "import os, sys, ropeproof.verify; print(os.environ['OMP_WAIT_POLICY'], *sys.modules)"
    others = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    said = subprocess.check_output([sys.executable, "-c", code], env=others | own, text=True)
    policy, *loaded = said.split()
    assert policy == own.get("OMP_WAIT_POLICY", "PASSIVE") and "torch" not in loaded


def test_silent_work_shows_that_it_goes_on(monkeypatch):
    said = queue.Queue()
    monkeypatch.setattr(output, "LONGEST_SILENCE", 0.01)
    monkeypatch.setattr(output, "progress", said.put)
    with output.never_silent():
        assert "Still working" in said.get(timeout=60)
