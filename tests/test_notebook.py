"""Every result shows in a notebook and converts to pandas, and the example notebook runs."""

import dataclasses
import inspect
from pathlib import Path

import nbformat
import numpy as np
import pytest
import sympy
import torch
from nbclient import NotebookClient

from ropeproof import constructions, theory
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.verify import (
    building,
    certificates,
    discrepancy,
    heads,
    lengths,
    matching,
    models,
    training,
)

TESTS = Path(__file__).parent
EXAMPLE = TESTS.parent / "docs/manual/example.ipynb"


def results_in(value):
    """`value`, and the results that it holds. Of a list, the first stands for all."""
    if isinstance(value, Result):
        yield value
    if isinstance(value, list | tuple):
        yield from (found for item in value[:1] for found in results_in(item))
    elif dataclasses.is_dataclass(value) and not inspect.isclass(value):
        for field in dataclasses.fields(value):
            yield from results_in(getattr(value, field.name))


@pytest.fixture(scope="module")
def model():
    return models.load_task_model(TESTS / "released/0.1.0/trained", "number")


def own_head():
    theta = sympy.Symbol("theta")
    head = constructions.TokenHead.from_matrices([[1, 0], [0, 1]], [[0, 0], [1, 1]], theta)
    return head.with_target({"offset": 1})


IDS = torch.arange(1, 13).view(2, 6)
INDEX = theory.IndexDiscrepancy(theory.Planes.one("0.8"), 16)
HEAD = constructions.index_head("0.8", integers=2, letters=2)
REAL = {
    "rope": (lambda _: theory.Rope.geometric(10_000, 128), 64, "angle"),
    "index": (lambda _: INDEX, 1, "integers"),
    "own head": (lambda _: own_head(), 2, "query"),
    "formulas": (lambda _: own_head().logit_formulas(), 4, "latex"),
    "instances": (lambda m: m.task.sample(50, np.random.default_rng(0)), 50, "answer"),
    "token head": (lambda _: HEAD, 4, "key"),
    "head": (lambda _: HEAD.on(["a", "b", "1"]), 3, "attention"),
    "run": (lambda _: HEAD.run([["a", "b", "1"]] * 2), 18, "logit"),
    "stack": (lambda _: constructions.run_stack([HEAD.to("torch")] * 2, ["a", "1"]), 2, "scores"),
    "trace": (lambda _: building.trace_head("index", "a b 1"), 3, "attends_to"),
    "table": (lambda _: discrepancy.discrepancy_table(INDEX, [17, 54]), 2, "worst"),
    "bound": (lambda _: discrepancy.decide_bound(INDEX, "worst > 1", "17"), 1, "witness_n"),
    "model": (lambda m: m, 1, "task_hops"),
    "survey": (lambda m: heads.survey(m, IDS), 1, "positional"),
    "layer": (lambda m: heads.HeadReader.of(m).read(IDS)[0], 12, "input"),
    "scores": (lambda m: heads.score(heads.HeadReader.of(m).read(IDS)[0].head(0)), 2, "symbolic"),
    "study": (lambda m: matching.study_task(m, 32, lengths=[17]), 1, "gap_median_17"),
    "ablation": (lambda m: matching.ablate(m, {"all": [(0, 0)]}, IDS), 2, "loss"),
    "flow": (lambda m: matching.answer_flow(m, 4), 17, "after_layer_0"),
    "curve": (lambda m: lengths.accuracy_curve(m, [17, 20], 4), 2, "by_hops_1"),
    "forecast": (lambda m: lengths.forecast(m, 4, horizon=17), 1, "accuracy"),
    "certificate": (lambda m: certificates.side_by_side(m, points=1, samples=4), 2, "low"),
    "training": (lambda m: training.Sweep.of([training.read_run(m.model.name_or_path)]), 1, "seed"),
}


@pytest.mark.parametrize(("make", "count", "column"), REAL.values(), ids=REAL)
def test_a_real_result_shows_and_converts(make, count, column, model):
    result = make(model)
    frame = result.to_pandas()
    assert len(frame) == count and frame[column].notna().all()
    for each in results_in(result):
        assert len(repr(each)) < 200 and "\n" not in repr(each)
        assert "<table>" in each._repr_html_() and len(each._repr_html_()) < 200_000
        assert len(each.to_pandas().to_html().split("<tr")) == len(each.table()) + 2


def test_lists_of_results_are_one_table(model):
    study = matching.study_task(model, 32, singly=False)
    gaps = matching.task_gaps(model, study.matches, [17, 20], 4)
    assert gaps.to_pandas()[["layer", "n"]].to_numpy().tolist() == [[0, 17], [0, 20]]
    for listed in (study.profiles, study.matches, study.matched, study.gaps, study.inputs):
        assert isinstance(listed, ResultList)


FIGURE = "from ropeproof.verify import heads\nheads.plot_plane_use(study.profiles)"
AFTER_PYPLOT = "from matplotlib import pyplot\nheads.plot_scores(study.profiles, pyplot.gca())"


@pytest.mark.processes
def test_the_example_notebook_runs_and_shows_each_result_once(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notebook = nbformat.read(EXAMPLE, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells += map(nbformat.v4.new_code_cell, [FIGURE, AFTER_PYPLOT, FIGURE])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    def shown(kind):
        cells = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
        found = ([out.data[kind] for out in outs if kind in out.get("data", ())] for outs in cells)
        return [each for each in found if each]

    [refuted], [proved], [gaps], [surveyed], [frame], [curve] = shown("text/html")
    assert "<p>Refuted: " in refuted and "At n = 54" in refuted and "<p>Proved: " in proved
    assert ">0.30329<" in gaps  # 1 − cos 0.8
    assert "<p>Of 12 heads" in surveyed and ">symbolic<" in surveyed
    assert frame.count("<td>positional</td>") == 3 and "<th>128</th>" in curve
    assert [len(pictures) for pictures in shown("image/png")] == [1] * 5
    assert all(len(text) < 200 for texts in shown("text/plain") for text in texts)
