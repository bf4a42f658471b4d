"""Against a hub cache that holds two revisions of one model, with the network switched off."""

import shlex
from contextlib import closing

import pytest
import torch
from huggingface_hub import constants

from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.models import load_model
from ropeproof.verify.models.folders import save_model
from ropeproof.verify.models.opened import OpenModel
from ropeproof.verify.probe import LocalModel
from ropeproof.verify.probe.store import ReplyStore

NAME, TASK = "lab/tiny", NumberTask()


@pytest.fixture
def snapshots(tmp_path, monkeypatch, tiny_gptj):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (repo := tmp_path / "models--lab--tiny" / "refs").mkdir(parents=True)
    folders = {}
    for seed, revision in enumerate(("main", "step8")):
        (repo / revision).write_text(commit := str(seed) * 40)
        folders[revision] = repo.with_name("snapshots") / commit
        save_model(folders[revision], tiny_gptj(TASK, seed), TASK, "trained", {})
    (folders["main"] / "tokenizer.json").unlink()
    return folders


def test_the_weights_and_the_tokenizer_are_the_revisions(snapshots):
    early, stored, latest = (load_model(x) for x in (f"{NAME}@step8", snapshots["step8"], NAME))
    assert torch.equal(early.lm_head.weight, stored.lm_head.weight)
    assert not torch.equal(early.lm_head.weight, latest.lm_head.weight)
    assert OpenModel.of(early).tokenizer.encode("2") == [2]


def test_the_option_gives_that_revisions_heads(cli, snapshots):
    options = "--task", "number", "--samples", 8, "--json"
    asked = cli("heads", NAME, "--revision", "step8", *options).json
    assert asked["heads"] == cli("heads", snapshots["step8"], *options).json["heads"]
    assert asked["settings"]["model"] == f"{NAME}@step8"


def test_a_probe_asks_afresh_once_a_name_has_new_weights(snapshots, tmp_path):
    def saved():
        model = LocalModel(NAME)
        with closing(ReplyStore(tmp_path / "a.sqlite", model.identity, model.commit)) as store:
            return store.replies().get("question")

    with closing(ReplyStore(tmp_path / "a.sqlite", NAME)) as store:  # which knows no commit
        store.save("question", "answer")
    assert saved() == "answer"
    (tmp_path / "models--lab--tiny/refs/main").write_text(snapshots["step8"].name)
    assert saved() is None


def test_revisions_make_a_series(cli, snapshots):
    options = "--task", "number", "--samples", 8, "--json"
    series = cli("dynamics", NAME, "--revision", "main,step8", "--steps", "20,8", *options).json
    assert [each["model"] for each in series["checkpoints"]] == [f"{NAME}@step8", f"{NAME}@main"]
    early = cli("heads", snapshots["step8"], *options).json["heads"]
    assert [row["symbolic"] for row in series["rows"][:2]] == [head["symbolic"] for head in early]
    assert cli("dynamics", NAME, "--revision", "main", "--revision", "step8").refused("--steps")


def test_a_witness_is_replayed_on_its_revision(cli, snapshots):
    found = cli("certify", NAME, "--revision", "step8", "--task", "number", "--json").json
    assert f'from_pretrained("{NAME}", revision="step8", ' in shlex.split(found["replay"])[2]


@pytest.mark.parametrize(
    "command",
    [
        "report",
        "heads",
        "dynamics",
        "lengths",
        "repair",
        "certify",
        "export",
        "probe",
        "discrepancy head",
        "discrepancy index",
    ],
)
def test_every_command_that_takes_a_model_has_it(cli, command):
    assert "--revision" in cli(*command.split(), "--help").out


def test_what_has_no_such_revision_is_refused(cli, snapshots):
    assert cli("heads", snapshots["main"], "--revision", "step8").refused("only a hub model")
    assert cli("heads", "reference", "--revision", "step8").refused("only a hub model")
    assert cli("discrepancy", "index", "--revision", "step8").refused("only a hub model")
    assert cli("heads", f"{NAME}@main", "--revision", "step8").refused("once")
    assert cli("heads", NAME, "--revision", "step9").refused("its revision")
