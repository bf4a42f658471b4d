import csv
import json

import pytest

from ropeproof.theory.tasks import task_named
from ropeproof.verify.building import build_model
from ropeproof.verify.models.records import read_record

HEAD_KEYS = {"layer", "head", "positional", "symbolic", "kind", "plane", "construction"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory, previous_token_llama, tiny_gptj):
    root = tmp_path_factory.mktemp("models")
    for name in ("number", "letter"):
        build_model(task_named(name, 2), 32, root / name)
    previous_token_llama.save_pretrained(root / "llama")
    tiny_gptj(task_named("number")).save_pretrained(root / "untrained")
    return root


@pytest.mark.parametrize("task", ["number", "letter"])
def test_heads_recovers_the_recorded_roles(task, cli, folders, tmp_path):
    options = "--samples", 32, "--lengths", "17,20", "--csv", tmp_path / "heads.csv", "--json"
    result = cli("heads", folders / task, "--task", task, *options).json
    for key in ("layer", "head", "construction", "kind"):
        assert [h[key] for h in result["heads"]] == [
            h[key] for h in read_record(folders / task)["heads"]
        ]
    assert set(result["heads"][0]) >= HEAD_KEYS
    assert (result["swap_in"]["heads"], result["swap_in"]["accuracy"]) == ([[0, 0], [1, 0]], 1)
    assert [swap["heads"] for swap in result["swap_in_singly"]] == [[[0, 0]], [[1, 0]]]
    assert [len(curve["rows"]) for curve in result["gaps"]] == [2, 2]
    assert len(list(csv.DictReader((tmp_path / "heads.csv").read_text().splitlines()))) == 2


def test_an_untrained_model_has_nothing_to_swap(cli, folders):
    arguments = "heads", folders / "untrained", "--task", "number", "--samples", 64
    assert cli(*arguments, "--json").json["swap_in"] == {
        "heads": [],
        "accuracy": None,
        "control": None,
    }
    assert "No head matches" in cli(*arguments).out


@pytest.mark.parametrize("samples", [1, 2, 9])
def test_very_few_samples_are_no_error(samples, cli, folders):
    assert cli("heads", folders / "number", "--task", "number", "--samples", samples).status == 0


@pytest.mark.parametrize(
    ("task", "view"),
    [
        ("number", ["--view", "geometry", "--layer", 1]),
        ("letter", ["--view", "geometry", "--layer", 0]),
        ("letter", ["--view", "attention", "--layer", 0]),
        ("letter", ["--view", "flow"]),
        ("number", ["--layer", 0]),
    ],
)
def test_task_views(task, view, cli, folders, tmp_path):
    plot = tmp_path / "view.svg"
    outcome = cli("heads", folders / task, "--task", task, "--samples", 16, "--plot", plot, *view)
    assert "swapped in" in outcome.out
    assert "<svg" in plot.read_text()


def test_probes_and_ablation(cli, folders, tmp_path):
    outcome = cli(
        "heads", folders / "llama", "--ablate", "--samples", 4, "--plot", tmp_path / "m.svg"
    )
    assert "Index (previous-token): 1.2" in outcome.out
    assert "random heads" in outcome.out
    assert "previous-token" in (tmp_path / "m.svg").read_text()


def test_users_targets(cli, folders, tmp_path, rng):
    instances, path = task_named("number").sample(24, rng, hops=1), tmp_path / "inputs.jsonl"
    pairs = zip(instances.ids.tolist(), instances.paths.tolist(), strict=True)
    path.write_text("\n".join(json.dumps({"input_ids": i, "target": p[1]}) for i, p in pairs))
    first = cli("heads", folders / "number", "--inputs", path, "--json").json["heads"][0]
    assert (first["construction"], first["pattern"]) == ("index", "target")
    assert "on target" in cli("heads", folders / "number", "--inputs", path).out
    gap = cli("discrepancy", "head", folders / "number", "--inputs", path, "--layer", 0, "--json")
    assert [(row["n"], row["ahead"]) for row in gap.json["rows"]] == [(17, 1)]


def test_discrepancy_head(cli, folders, tmp_path):
    command = "discrepancy", "head", "--layer", 1, "--lengths", "17,40", "--samples", 4
    outcome = cli(*command, folders / "number", "--task", "number", "--plot", tmp_path / "g.svg")
    assert "upper estimate" in outcome.out
    assert "upper estimate" in (tmp_path / "g.svg").read_text()
    result = cli(*command, folders / "llama", "--head", 2, "--json").json
    assert result["pattern"] == "previous-token"
    assert [row["n"] for row in result["rows"]] == [17, 40]
    assert {"least", "median", "construction"} <= set(result["rows"][0])
    assert "no construction" in cli(*command, folders / "untrained", "--task", "number").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("heads reference", "--task"),
        ("heads {number} --task letter", "number task"),
        ("heads {number} --task number --inputs x", "not both"),
        ("heads {number} --task number --ablate", "--ablate"),
        ("heads {number} --inputs missing.txt", "no file"),
        ("heads {number} --layer 0", "--plot"),
        ("heads {number} --plot x.png --view flow", "--task"),
        ("heads {number} --plot x.png --view head", "--layer"),
        ("heads {number} --task number --plot x.png --layer 7", "layer 7"),
        ("heads {number} --task number --lengths 5", "at least 17"),
        ("heads {number} --task number --positions 40", "outside"),
        ("discrepancy head {number} --layer 0", "--lengths"),
        ("discrepancy head {number} --layer 0 --lengths 1e9", "32768"),
        ("discrepancy head {number} --layer 0 --lengths 3e4 --samples 999", "limit"),
        ("discrepancy head {number} --layer 0 --lengths 20 --hops 1", "--task"),
        ("discrepancy head {number} --layer 0 --lengths 20 --pattern x", "induction"),
        ("discrepancy head {number} --task number --layer 0 --head 1 --lengths 20", "no head 1"),
    ],
)
def test_bad_input(arguments, cause, cli, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(*(word.format(number=folders / "number") for word in arguments.split())).refused(
        cause
    )
