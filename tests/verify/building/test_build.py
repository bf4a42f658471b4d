import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ropeproof.constructions.design import design_one_plane, design_stack, predicted_break
from ropeproof.theory import LetterTask, task_named
from ropeproof.theory.tasks.base import Instances
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.building import build_model
from ropeproof.verify.building.build import paper_design
from ropeproof.verify.certificate_checker.proving import prove
from ropeproof.verify.models import TaskModel, load_task_model
from ropeproof.verify.models.architectures.gptj import build

LARGEST = {"number": 8, "letter": 7}


@pytest.fixture(scope="module", params=LARGEST)
def largest(request, tmp_path_factory):
    """The most hops at 16,384 tokens, loaded by stock transformers."""
    task, folder = task_named(request.param, LARGEST[request.param]), tmp_path_factory.mktemp("m")
    assert build_model(task, 16384, folder).certified_length == 16384
    return TaskModel.of(AutoModelForCausalLM.from_pretrained(folder), task), folder


@pytest.mark.parametrize("length", [17, 18, 100, 700])
def test_right_on_random_and_worst_inputs(largest, length):
    model, _ = largest
    random = model.task.sample(6000 // length, np.random.default_rng(0), length)
    assert model.correct(random).all()
    assert model.correct(model.task.worst_inputs(length)).all()


@pytest.mark.parametrize("largest", ["number"], indirect=True)
def test_right_on_a_worst_input_of_full_length(largest):
    model, _ = largest
    assert model.correct(model.task.worst_inputs(16384)[-2:-1]).all()


def test_text_goes_in_and_a_confident_answer_comes_out(largest):
    model, folder = largest
    instance = model.task.sample(1, np.random.default_rng(1), hops=model.task.hops)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(" ".join(model.task.decode(instance.ids[0])), return_tensors="pt")
    assert model.model.dtype == torch.float32
    assert model.model.generate(**inputs, max_new_tokens=1)[0, -1] == instance.answers[0]
    assert model.model(**inputs).logits[0, -1].softmax(-1).max() > 0.999


def test_the_saved_weights_earn_the_recorded_certificate(largest):
    model, folder = largest
    record = json.loads((folder / "ropeproof.json").read_bytes())
    proof = prove(model.model, model.task, model.token_ids, record["positions"])
    assert proof.length == record["certified_length"] == 16384
    assert [role["layer"] for role in record["heads"]] == list(range(model.task.hops))


def test_the_letter_answer_may_stand_anywhere():
    task = LetterTask()
    model = TaskModel.of(build(design_stack(task, 300)), task)
    drawn = task.sample(12, np.random.default_rng(0), 300)
    ids, paths, rows = drawn.ids.copy(), drawn.paths.copy(), np.arange(12)
    answers, places = drawn.paths[:, -1], 25 * rows
    ids[rows, places], ids[rows, answers] = ids[rows, answers], ids[rows, places]
    paths[:, -1] = places
    assert [task.solve(row) for row in ids] == drawn.answers.tolist()
    assert model.correct(Instances(ids, paths, drawn.hops)).all()


@pytest.mark.parametrize("task", [NumberTask(hops=9), LetterTask(hops=7)], ids=LARGEST)
def test_the_length_named_in_a_refusal_can_be_built(cli, tmp_path, task):
    options = ["build", task.name, "--hops", task.hops, "--out", tmp_path / "model", "--json"]
    refusal = cli(*options, "--max-length", "1e9")
    assert refusal.refused("longest length")
    assert not (tmp_path / "model").exists()
    longest = int(refusal.err.split()[-1].rstrip("."))
    assert cli(*options, "--max-length", longest).json["certified_length"] == longest


@pytest.mark.parametrize("hops", [1, 4])
@pytest.mark.parametrize("name", LARGEST)
def test_one_plane_breaks_where_the_theory_says(name, hops):
    task = task_named(name, hops)
    design = design_one_plane(task, 1000)
    model, length = TaskModel.of(build(design), task), predicted_break(design)
    assert model.correct(task.worst_inputs(length - 1)).all()
    assert not model.correct(task.worst_inputs(length)).all()
    if hops == 1:  # β* allows any offset, and the task's query has at least `pointers` + 1
        least_beta = design.discrepancy.least_beta
        assert least_beta(length - task.pointers - 2) < design.beta <= least_beta(length)


def test_one_plane_is_written_even_if_it_falls_short(cli, tmp_path):
    options = ["--hops", 1, "--max-length", 400, "--one-plane", "--out", tmp_path]
    shown = cli("build", "letter", *options, "--theta", "0.0027").out
    record = load_task_model(tmp_path, "letter").record
    assert shown.startswith("Proved: in float32, the built model is right on every instance")
    assert f"17 to {record['certified_length']} tokens, short of the 400 asked for.\n" in shown
    assert f"breaks at {record['predicted_break']}" in shown
    assert 0 < record["predicted_break"] - record["certified_length"] <= 3
    assert record["angles"] == [pytest.approx(0.0027, rel=0.01)]
    assert "the paper asks for θ below 0.000982" in shown


@pytest.mark.parametrize("length", [17, 130, 145, 146, 200, 393, 1000, 2222, 3400])
def test_the_default_angle_is_one_that_the_paper_allows(length):
    design = paper_design(LetterTask(), length)
    assert 0 < design.rope.radians[0] < (2 * np.pi / 8) / (2 * length)
    assert design.length == length


def test_one_plane_is_right_at_the_length_asked_for(tmp_path):
    assert build_model(LetterTask(hops=1), 400, tmp_path, one_plane=True).certified_length >= 400
    task = NumberTask(hops=4)  # no certificate reaches so far
    model = TaskModel.of(build(paper_design(task, 1000)), task)
    assert all(model.correct(task.worst_inputs(n)).all() for n in (120, 537, 1000))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["letter", "--hops", 8, "--max-length", 99], "at most 7 hops"),
        (["number", "--hops", 10, "--max-length", 99], "at most 9 hops"),
        (["number", "--hops", 0, "--max-length", 99], "--hops"),
        (["number", "--max-length", 5], "at least 17"),
        (["number", "--max-length", "many"], "--max-length"),
        (["number", "--max-length", 99, "--theta", 1], "--one-plane"),
    ],
)
def test_bad_input_is_refused(cli, tmp_path, arguments, cause):
    assert cli("build", *arguments, "--out", tmp_path).refused(cause)
    assert not any(tmp_path.iterdir())


def test_a_folder_that_holds_something_else_is_kept(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    outcome = cli("build", "letter", "--hops", 1, "--max-length", 17, "--out", tmp_path)
    assert outcome.refused("already holds")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
