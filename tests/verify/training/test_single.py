import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ropeproof.theory import InputError
from ropeproof.verify.heads import survey
from ropeproof.verify.models import load_task_model
from ropeproof.verify.training import read_run, recipe_for, train
from ropeproof.verify.training.segments import advance
from ropeproof.verify.training.state import read_state


def interrupted(recipe, folder, step):
    def stop(_, snapshot):
        if snapshot.step == step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe, folder, watch=stop)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("task", "layers", "kind", "least_steps"),
    [("number", 2, "positional", 0), ("letter", 1, "symbolic", 300)],
)
def test_one_hop_is_learned_and_loads_in_stock_transformers(
    tmp_path, task, layers, kind, least_steps
):
    recipe = recipe_for(task, layers=layers, hops=1)
    run = train(recipe, tmp_path)
    assert run.reached and run.low[1] >= 0.99 and run.steps >= least_steps
    assert run.history[0].pure(kind) == [] and run.history[0].accuracy[1] < 0.1

    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    fresh = recipe.task.sample(1000, np.random.default_rng(99))
    texts = [" ".join(recipe.task.decode(ids)) for ids in fresh.ids]
    with torch.no_grad():
        top = model(**tokenizer(texts, return_tensors="pt")).logits[:, -1].argmax(-1)
    assert (top.numpy() == fresh.answers).mean() >= 0.99
    head = survey(model, fresh.ids)[-1]
    assert getattr(head, kind) > 0.9
    stored = getattr(run.history[-1], kind)[-1][0]
    assert stored == pytest.approx(getattr(head, kind), abs=0.05)  # from 32 other samples


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, brief, outcome, preset):
    train(brief(preset), tmp_path / "whole")
    interrupted(brief(preset), tmp_path / "parts", step=0)
    interrupted(brief(preset), tmp_path / "parts", step=2)
    seen = []
    train(brief(preset), tmp_path / "parts", watch=lambda _, snapshot: seen.append(snapshot.step))
    assert seen == [4, 5]
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")

    train(brief(preset, measure_every=5), tmp_path / "unbroken")
    assert outcome(tmp_path / "unbroken")[1] == outcome(tmp_path / "whole")[1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.processes
def test_a_killed_command_resumes_to_the_same_result(tmp_path, cli, outcome):
    arguments = ["train", "letter", "--width", "32", "--hops", "1", "--out"]
    script = "from ropeproof.verify.cli.main import main; main()"
    command = [sys.executable, "-c", script, *arguments, tmp_path / "killed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        next(line for line in process.stderr if "step   25" in line)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    (tmp_path / "killed" / ".ropeproof-draft").mkdir()  # what a kill in mid-write leaves

    resumed = cli(*arguments, tmp_path / "killed")
    assert resumed.status == 0 and "step   25" not in resumed.err
    assert cli(*arguments, tmp_path / "whole").status == 0
    assert outcome(tmp_path / "killed") == outcome(tmp_path / "whole")


def test_a_segment_changes_neither_its_state_nor_torchs_settings(brief, request):
    recipe = brief("paper")
    state = advance(recipe, 0, advance(recipe, 0, None, "cpu", 1), "cpu", 1)
    random, threads = torch.get_rng_state(), torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(3)
    first, second = (advance(recipe, 0, state, "cpu", threads=1) for _ in range(2))
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random) and torch.get_num_threads() == 3


def test_a_missed_target_keeps_its_model_and_a_rerun_only_reads(tmp_path, brief):
    run = train(brief(heads=2), tmp_path)
    assert not run.reached and run.steps == 5
    assert np.shape(run.history[-1].symbolic) == (2, 2)
    assert load_task_model(tmp_path, "letter").task.hops == 2
    before = files(tmp_path)
    assert train(brief(heads=2), tmp_path, watch=pytest.fail) == run
    assert files(tmp_path) == before


@pytest.mark.parametrize("finished", [False, True])
def test_other_settings_never_overwrite_a_run(tmp_path, brief, finished):
    interrupted(brief(), tmp_path, step=5 if finished else 2)
    before = files(tmp_path)
    for recipe, seed, cause in [
        (brief(), 1, "seed 0, not 1"),
        (brief(width=16), 0, "width 8, not 16"),
        (brief(task="number"), 0, "task letter, not number"),
        (replace(brief(), task=brief().task.with_hops(1)), 0, "hops 2, not 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            train(recipe, tmp_path, seed)
    assert files(tmp_path) == before


def test_a_folder_with_other_files_is_refused(tmp_path, brief):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt", tmp_path / "notes.txt" / "below"):
        with pytest.raises(InputError):
            train(brief(), out)
    assert files(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_damaged_and_newer_resume_files_are_refused(tmp_path, brief):
    interrupted(brief(), tmp_path, step=2)
    path = tmp_path / "resume.pt"
    assert read_state(path).history[-1].step == 2
    torch.save(torch.load(path) | {"format": 2}, path)
    with pytest.raises(InputError, match="format 2"):
        train(brief(), tmp_path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        train(brief(), tmp_path)


def test_an_incomplete_result_is_not_taken_for_a_finished_run(tmp_path, brief):
    with pytest.raises(InputError, match="no finished run"):
        read_run(tmp_path)
    train(brief(steps=0), tmp_path)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match="lost model"):
        train(brief(steps=0), tmp_path)
    record = tmp_path / "ropeproof.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"history": [{}]}))
    with pytest.raises(InputError, match="damaged"):
        read_run(tmp_path)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-4096] + bytes(4096)])
def test_damaged_weights_do_not_pass_for_a_finished_run(damage, brief, tmp_path):
    train(brief(), tmp_path / "run")
    weights = tmp_path / "run/model.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        train(brief(), tmp_path / "run")


def test_damage_is_found_in_the_first_releases_files_too(cli, stored):
    weights, state = stored / "trained/model.safetensors", stored / "unfinished/resume.pt"
    weights.write_bytes(weights.read_bytes()[:13_000])
    sizes = ("--layers", 1, "--hops", 1, "--width", 16)
    assert cli("train", "number", *sizes, "--out", "trained").refused("damaged")
    saved = state.read_bytes()
    start = saved.index(read_state(state).weights["lm_head.weight"].numpy().tobytes())
    state.write_bytes(saved[:start] + bytes(4096) + saved[start + 4096 :])
    with pytest.raises(InputError, match="damaged"):
        read_state(state)
