import csv
import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM

from ropeproof.verify.models.folders import save_model


@pytest.fixture(scope="module")
def folder(tiny_solver, tmp_path_factory):
    model, path = tiny_solver("number"), tmp_path_factory.mktemp("certify") / "[b]$x$"
    save_model(path, model.model, model.task, "trained", {})
    return path


def test_json_holds_a_witness_that_the_stock_model_gets_wrong(cli, folder):
    outcome = cli("certify", folder, "--task", "number", "--hops", 1, "--json")
    result, witness = outcome.json, outcome.json["witness"]
    assert (outcome.status, result["schema"], result["verdict"]) == (0, 1, "refuted")
    assert len(witness["input_ids"]) == result["certified_length"] + 1
    logits = AutoModelForCausalLM.from_pretrained(folder)(
        torch.tensor([witness["input_ids"]])
    ).logits
    assert logits[0, -1].argmax() == witness["predicted_id"] != witness["answer_id"]


def test_max_length_is_a_claim_that_sets_the_exit_status(cli, folder):
    proved = cli("certify", folder, "--task", "number", "--max-length", 4)
    assert proved.status == 0 and proved.answer.startswith("Proved: in float32, the model is right")
    refuted = cli("certify", folder, "--task", "number", "--max-length", "3e1")
    assert refuted.status == 1 and refuted.answer.startswith("Refuted: in float32, the model fails")


def test_files_and_the_reason_for_no_certificate(cli, folder, tmp_path):
    files = "--csv", tmp_path / "rows.csv", "--plot", tmp_path / "plot.svg"
    outcome = cli("certify", folder, "--task", "number", "--hops", 2, *files)
    assert (
        "not proved right at any length" in outcome.answer and "one hop is asked for" in outcome.out
    )
    rows = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert len(list(rows)) == 4
    assert (tmp_path / "plot.svg").stat().st_size > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--task", "letter"], "--task number"),
        (["--task", "number", "--hops", 9], "hops"),
        (["--task", "number", "--max-length", 3], "--max-length"),
        (["--task", "number", "--max-length", 10**9], "--max-length"),
    ],
)
def test_bad_input(cli, folder, arguments, cause):
    assert cli("certify", folder, *arguments).refused(cause)


@pytest.mark.parametrize("setting", [{"return_dict": False}, {"rotary_dim": 3}, {"n_positions": 3}])
def test_a_folder_that_stock_transformers_cannot_run_is_refused(cli, folder, tmp_path, setting):
    config = shutil.copytree(folder, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | setting))
    assert cli("certify", config.parent, "--task", "number", "--max-length", 4).refused(*setting)
