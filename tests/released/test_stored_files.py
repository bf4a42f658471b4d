"""What release 0.1.0 stored still opens, resumes, or is replaced, as it did then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ropeproof.verify.models import load_task_model
from ropeproof.verify.training import read_run


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("origin", "task", "length"),
    [("trained", "number", 17), ("built", "letter", 64), ("repaired", "number", 64)],
)
def test_a_model_opens_whole_and_solves_its_task(origin, task, length, stored):
    model = load_task_model(origin, task)
    record = json.loads((stored / origin / "ropeproof.json").read_text())
    assert (model.task.hops, model.record) == (1, record)
    torch.testing.assert_close(
        model.model.state_dict(), load_file(f"{origin}/model.safetensors"), atol=0, rtol=0
    )
    assert model.correct(model.task.sample(100, np.random.default_rng(0), length)).mean() > 0.95


def test_a_finished_run_is_only_read(cli, stored):
    before = files_in("trained")
    sizes = ("--layers", 1, "--hops", 1, "--width", 16)
    result = cli("train", "number", *sizes, "--out", "trained", "--json").json
    assert (result["reached"], result["steps"], result["cpu_seconds"]) == (True, 300, 2.57)
    assert [snapshot.step for snapshot in read_run("trained").history] == [*range(0, 301, 25)]
    assert files_in("trained") == before


def test_an_unfinished_run_resumes_to_the_weights_that_the_release_reached(cli, stored):
    saved = torch.load("unfinished/resume.pt", weights_only=True)
    sizes = ("--layers", 1, "--hops", 2, "--width", 8, "--steps", 27, "--samples", 700)
    outcome = cli("train", "letter", *sizes, "--out", "unfinished")
    assert [line.split()[3] for line in outcome.err.splitlines() if "by hop" in line] == ["27"]
    assert [vars(past) for past in read_run("unfinished").history[:2]] == saved["history"]
    # The last two steps move weights by about 0.01, and rounding by a thousandth of that.
    resumed, expected = load_file("unfinished/model.safetensors"), load_file("finished.safetensors")
    torch.testing.assert_close(resumed, expected, atol=1e-4, rtol=0)


def test_a_built_model_is_certified_and_replaced(cli, stored):
    assert cli("certify", "built", "--task", "letter", "--json").json["certified_length"] == 64
    assert cli("build", "letter", "--hops", 1, "--max-length", 20, "--out", "built").status == 0
    assert load_task_model("built", "letter").record["certified_length"] == 20


def test_a_repaired_model_is_replaced_but_not_repaired_again(cli, stored):
    options = ("--task", "number", "--max-length", 17, "--samples", 8, "--out")
    assert cli("repair", "repaired", *options, "again").refused("repaired already")
    assert cli("repair", "trained", *options, "repaired").status == 0
    assert load_task_model("repaired", "number").record["max_length"] == 17


def test_a_report_is_replaced(cli, stored):
    """Its page and pictures are never read, so empty files stand for them."""
    Path("earlier/figures").mkdir(parents=True)
    results = Path(shutil.copy("results.json", "earlier"))
    earlier = json.loads(results.read_text())
    earlier["files"].append("figures/number-scores.png")  # as a whole report has
    results.write_text(json.dumps(earlier))
    for name in earlier["files"]:
        Path("earlier", name).touch()
    small = ("--integers", 3, "--letters", 3, "--samples", 5, "--index-theta", "2π/17")
    outcome = cli("verify", "--claims-only", "--out", "earlier", "--figure-format", "svg", *small)
    assert outcome.status == 0 and "index-feasible" in outcome.out
    assert outcome.answer.startswith("Of 11 claims that the paper prints, ")
    assert json.loads(results.read_text())["settings"]["integers"] == 3
    assert Path("earlier/figures/index-discrepancy.svg").exists()
    assert not Path("earlier/figures/number-scores.png").exists()
    page = Path("earlier/index.html").read_text(encoding="utf-8")
    assert "--index-theta &#39;2π/17&#39;" in page


def test_saved_answers_are_graded_and_not_asked_again(cli, stored):
    asked = ("--lengths", 16, "--seeds", 0, "--samples", 3, "--answers", "answers.sqlite")
    endpoint = ("--endpoint", "http://127.0.0.1:18765/v1", "--dry-run")
    result = cli("probe", "mock", *endpoint, *asked, "--json").json
    assert result["requests"] == 0
    assert [(row["answered"], row["accuracy"]) for row in result["rows"]] == [(3, 0), (3, 1)]
