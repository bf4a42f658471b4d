"""`discrepancy own` and `export`, as the manual uses them, and files that are wrong."""

import json
import re
import shlex
from pathlib import Path

import pytest
from matplotlib.image import imread

from ropeproof.verify.properties import BoundError, angles, check_bound

PREVIOUS = json.loads((Path(__file__).parents[3] / "docs/manual/previous.json").read_text("utf-8"))
OWN = "discrepancy", "own", "previous.json", "--theta", "0.8"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("previous.json").write_text(json.dumps(PREVIOUS), encoding="utf-8-sig")


def test_the_verdict_leads_and_its_witness_replays(cli):
    command = *OWN[:-1], "0.85..0.95", "--lengths", "2..inf", "--points", 2, "--bound", "worst > 0"
    outcome = cli(*command, "--budget", 8000)
    assert outcome.status == 1 and outcome.answer.startswith("Refuted: worst > 0 is false")
    replay = re.search("To replay it:\n  ropeproof (.*)", outcome.out)[1]
    witness = cli(*shlex.split(replay), "--json").json["bound"]["witness"]
    assert (witness["n"], witness["theta"]) == (9, "2*pi/7")


def test_rows_formulas_and_a_plot_for_a_column(cli):
    result = cli(*OWN, "--lengths", "17,1e18", "--plot", "gap.png", "--width", 3, "--json").json
    assert result["rows"][-1]["worst"] == pytest.approx(4.49e-37, rel=1e-3)
    assert {each["formula"] for each in result["logits"]} == {"cos(theta*(d - 1))"}
    assert r"\theta" in result["logits"][0]["latex"]
    assert imread("gap.png").shape[1] == 900


def test_parameters_scale_the_gap_and_stand_in_a_bound(cli):
    Path("previous.json").write_text(json.dumps(PREVIOUS | {"w_k": [[0, 0], ["g", "g"]]}))
    command = *OWN, "--lengths", "2..7", "--bound"
    assert cli(*command, "worst >= g*(1 - cos(theta))", "--set", "g=1e3").status == 0
    assert cli(*command, "worst > g*(1 - cos(theta))", "--set", "g=1e3").status == 1
    assert cli(*OWN).refused("--set g=VALUE")
    assert cli(*OWN, "--set", "g=1", "--set", "h=1").refused("no parameter h")
    assert cli(*OWN, "--set", "g").refused("NAME=VALUE")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"w_q": [[1, 1], [1]]}, "w_q[1] has 1 entries"),
        ({"w_q": [[1, 1]]}, "two rows an angle"),
        ({"w_k": [[0, 0], [1, 1], [1, 1]]}, "w_k has 3"),
        ({"w_k": [[0, "1/0"], [1, 1]]}, "w_k[0][1]"),
        ({"w_k": [[0, None], [1, 1]]}, "w_k[0][1] must be a number"),
        ({"w_k": [[0, float("nan")], [1, 1]]}, "w_k[0][1] must be finite"),
        ({"w_k": [[0, "d"], [1, 1]]}, "Rename"),
        ({"w_k": [[0, "1/(5*theta - 4)"], [1, 1]]}, "at theta = 4/5"),
        ({"w_k": [[0, 1e200], [1, 1]]}, "1e100"),
        ({"angles": "theta"}, "angles must be a list"),
        ({"vocabulary": ["x", "x"]}, "'x' twice"),
        ({"vocabulary": ["x", "y z"]}, "vocabulary: 'y z'"),
        ({"vocabulary": list(map(str, range(257)))}, "1 to 256"),
        ({"target": {"offset": -1}}, "target.offset must be"),
        ({"target": {"offset": 1.5}}, "target.offset must be"),
        ({"target": {"offset": True}}, "target.offset must be"),
        ({"target": {"offset": {"z": 1}}}, "'z' is not in the vocabulary"),
        ({"target": {"match": {"x": ["x", "y"]}}}, "no input has a rival"),
        ({"target": {"match": {"x": []}}}, "target.match.x"),
        ({"target": {"offset": 1, "match": {}}}, "target must be"),
        ({"W_Q": []}, "'W_Q' is no field"),
        ({"format": 2}, "Upgrade"),
    ],
)
def test_a_malformed_file_is_refused_with_the_field_and_the_cause(cli, change, cause):
    Path("previous.json").write_text(json.dumps(PREVIOUS | change))
    assert cli(*OWN).refused(cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "line 1"), ("[]", "one object"), ('{"w_q": 1, "w_q": 2}', "twice"), ("{}", "missing")],
)
def test_a_file_that_is_no_head(cli, text, cause):
    Path("previous.json").write_text(text)
    assert cli(*OWN).refused(cause)


@pytest.mark.parametrize("offset", [1.0, "1"])
def test_an_offset_may_be_spelled_as_any_other_number(cli, offset):
    clean = cli(*OWN, "--lengths", 17, "--json").json["rows"]
    Path("previous.json").write_text(json.dumps(PREVIOUS | {"target": {"offset": offset}}))
    assert cli(*OWN, "--lengths", 17, "--json").json["rows"] == clean


def test_check_bound_takes_a_file_and_proves_only_what_was_not_drawn():
    bound, more = "worst >= 1 - cos(theta)", {"lengths": "2..7"}
    assert check_bound(bound, "previous.json", theta="0..0.8", **more).verdict == "proved"
    assert (
        check_bound(bound, "previous.json", theta=angles(0, "0.8"), samples=5, **more).verdict
        == "checked"
    )
    with pytest.raises(BoundError) as failure:
        check_bound(bound, "previous.json", theta="1", **more | {"lengths": "2..9"})
    assert failure.value.witness.n == len(failure.value.witness.tokens) == 8


def test_check_bound_is_undecided_where_a_files_entry_is_undefined():
    Path("previous.json").write_text(json.dumps(PREVIOUS | {"w_k": [[0, 0], ["1/theta"] * 2]}))
    with pytest.raises(BoundError, match=r"(?s)undecided.*divides by zero"):
        check_bound("worst > 0", "previous.json", theta="0..1", lengths="2..3")


def test_an_exported_head_has_the_gap_that_the_model_shows_on_its_worst_input(cli, stored):
    from ropeproof.theory.discrepancy.base import unspell
    from ropeproof.verify.heads import HeadReader
    from ropeproof.verify.models import load_task_model

    export = "export", "trained", "--task", "number", "--out"
    assert "float32" in cli(*export, "head.json", "--json").json["note"]
    [row] = cli("discrepancy", "own", "head.json", "--lengths", 20, "--json").json["rows"]
    model, tokens = load_task_model("trained", "number"), unspell(row["worst_input"])
    layer = HeadReader.of(model).read([model.task.encode(tokens)])[0]
    logits = layer.head(0).logits()[0].tolist()
    wanted = logits.pop(-1 - int(tokens[-1]))
    assert wanted - max(logits) == pytest.approx(
        row["worst"], abs=1e-4
    )  # float32, on logits of tens
    assert cli(*export, "trained/config.json").refused("an input")
