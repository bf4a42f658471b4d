"""A series in which a hand-built induction circuit is switched on, one layer at a time."""

import csv
from copy import deepcopy
from pathlib import Path

import pytest

from ropeproof.theory import InputError, InputWarning
from ropeproof.verify.training import plot_series, study_series
from ropeproof.verify.training.checkpoint_steps import ordered_checkpoints


@pytest.fixture(scope="module")
def run(copier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for step, working in {0: 0, 90: 1, 10_000: 2}.items():
        model = deepcopy(copier)
        for layer in model.model.layers[working:]:
            layer.self_attn.q_proj.weight.zero_()
        model.save_pretrained(folder / f"checkpoint-{step}")
    copier.save_pretrained(folder)  # as a trainer leaves its final model
    return folder


def test_each_head_forms_at_its_step(cli, run, tmp_path):
    table, picture = tmp_path / "rows.csv", tmp_path / "dynamics.png"
    done = cli("dynamics", run, "--samples", 16, "--csv", table, "--plot", picture)
    assert done.answer == "Heads that match a construction: 0 of 4 at step 0, and 2 at step 10,000."
    assert "Head 0.0 is Index (previous-token) at every checkpoint from step 90." in done.out
    assert "Head 1.0 is Retrieval (induction) at every checkpoint from step 10,000." in done.out
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["step"] for row in rows[::4]] == ["0", "90", "10000"] and picture.exists()
    assert [float(row["accuracy"]) > 0.9 for row in rows[::4]] == [False, False, True]


def test_inputs_too_few_to_match_are_told_and_serve_every_checkpoint(run):
    with pytest.warns(InputWarning, match="Too few inputs"):
        series = study_series(run, inputs=iter([[1, 2, 3, 1]]))
    assert len(series.checkpoints) == 3 and series.notable == []


def test_the_plot_has_each_score_against_the_step(run):
    series = study_series(run, samples=16)
    _, panel, pure = plot_series(series, [(1, 0)]).axes
    lines = {line.get_label(): line.get_xydata().T.tolist() for line in panel.lines}
    symbolic = [checkpoint.profiles[2].symbolic for checkpoint in series.checkpoints]
    assert lines["symbolic"] == [[0, 90, 10_000], symbolic]
    assert [share > 0.9 for share in lines["agreement"][1]] == [False, False, True]
    assert [line.get_ydata().tolist() for line in pure.lines] == [[0, 1, 1], [0, 0, 1]]
    with pytest.raises(InputError, match="the model's heads"):
        plot_series(series, [(2, 0)])


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("lab/pythia-70m@step1000", 1000),
        ("lab/olmo-7b@stage1-step2000-tokens9B", 2000),
        ("run-3/step_0500", 500),
        ("run/global_step12", 12),
        ("run/iter_0001000", 1000),
        ("run/750", 750),
    ],
)
def test_the_step_is_in_the_name(name, step):
    assert ordered_checkpoints([name, "checkpoint-0"]) == {0: "checkpoint-0", step: name}


@pytest.mark.parametrize("name", ["lab/llama-7b", "run/step-50K", "run/step1.5", "step9/final"])
def test_a_name_that_might_mislead_is_refused(name):
    with pytest.raises(InputError, match="Add --steps"):
        ordered_checkpoints([name, "checkpoint-0"])


def test_what_is_no_series_is_refused_before_any_work(cli, run, tiny_model, tmp_path):
    first, other = run / "checkpoint-0", tmp_path / "checkpoint-5"
    tiny_model().save_pretrained(other)
    assert cli("dynamics", first).refused("not 1")
    assert cli("dynamics", first, first).refused("both at step 0")
    assert cli("dynamics", first, other).refused("differ in vocab_size")
    assert cli("dynamics", first, other, "--steps", "1").refused("2 checkpoints, but 1 steps")
    assert cli("dynamics", run, "--steps", "1,2,3").refused("name each checkpoint")
    assert cli("dynamics", first, other, "--revision", "step1").refused("one hub model")
    assert cli("dynamics", first, other, "--csv", Path(first, "config.json")).refused("an input")
