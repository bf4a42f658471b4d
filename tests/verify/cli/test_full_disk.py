"""A table or a picture that cannot be written costs no result: that is printed first."""

import errno
import os

import pytest
import typer

from ropeproof.verify.cli.main import app
from ropeproof.verify.report.gathering import Findings
from ropeproof.verify.support import files

NUMBER = "trained --task number --samples 8"
RUNS = {
    "build": "letter --hops 1 --max-length 20 --out new",
    "certify": "built --task letter --samples 8",
    "discrepancy head": f"{NUMBER} --layer 0 --lengths 17",
    "discrepancy index": "--lengths 2",
    "discrepancy own": "head.json --lengths 2",
    "discrepancy retrieval": "--lengths 2",
    "dynamics": f"repaired {NUMBER} --steps 1,2",
    "heads": NUMBER,
    "lengths": f"{NUMBER} --lengths 17",
    "probe": "trained --lengths 16 --dry-run --answers new.sqlite",
    "repair": f"{NUMBER} --max-length 17 --out new",
    "report": "built --out new",
    "run": "index a,1",
    "train": "number --layers 1 --hops 1 --width 16 --out trained",
    "verify": "--out new --json",
}


def options_by_command(command, name=""):
    if inner := getattr(command, "commands", None):
        found = (options_by_command(inner[word], f"{name} {word}".strip()) for word in inner)
        return {key: options for each in found for key, options in each.items()}
    return {name: {option.name for option in command.params}}


OPTIONS = options_by_command(typer.main.get_command(app))


@pytest.mark.parametrize("name", [name for name in OPTIONS if {"csv", "plot"} & OPTIONS[name]])
@pytest.mark.usefixtures("brief_work")
def test_the_result_is_shown_before_its_files_are_written(name, cli, stored, monkeypatch):
    staging = files._staging

    def full(path):
        if path.stem == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return staging(path)

    monkeypatch.setattr(files, "_staging", full)
    monkeypatch.setattr(
        "ropeproof.verify.report.write_report", lambda *_, **__: Findings([], [], [])
    )
    (stored / "head.json").write_text(
        '{"vocabulary": ["a"], "angles": [1], "w_q": [[1], [0]], "w_k": [[1], [0]], '
        '"target": {"offset": 1}}'
    )
    wanted = {"csv": "--csv=full.csv", "plot": "--plot=full.svg"}
    outputs = [word for option, word in wanted.items() if option in OPTIONS[name]]
    outcome = cli(*name.split(), *RUNS[name].split(), *outputs)
    assert outcome.status == 1 and os.strerror(errno.ENOSPC) in outcome.err
    assert outcome.answer
