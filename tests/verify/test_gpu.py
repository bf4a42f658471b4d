"""Every command that takes --device finds on a GPU what it finds on the CPU."""

import shlex
from copy import deepcopy

import pytest
import torch

from ropeproof.verify.cli.main import main
from ropeproof.verify.repair.language import repairs
from ropeproof.verify.repair.language.mending import Recipe

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

TOLERANCE = 0.02
"""Devices round differently. That may flip one near tie in a share of 64 samples."""
UNCOMPARED = {"settings", "report", "out", "replay", "file"}


@pytest.fixture(scope="module")
def workshop(copier, copier_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    for step in 1, 2:
        deepcopy(copier).save_pretrained(folder / f"run/checkpoint-{step}")
    (folder / "filler.jsonl").write_bytes(copier_files[-1].read_bytes())
    one_layer = ["train", "number", "--preset", "fast", "--layers", "1", "--hops", "1", "--out"]
    assert main([*one_layer, str(folder / "one-layer")]) == 0
    return folder


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in UNCOMPARED:
                yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize(
    "command",
    [
        "heads reference --task number --lengths 17,64 --view flow --plot flow.png",
        "heads reference --task letter --layer 1 --view geometry --plot geometry.png",
        "heads run/checkpoint-1 --ablate --lengths 16,64 --layer 1 --plot head.png",
        "discrepancy head reference --task number --layer 1 --lengths 17,200",
        "lengths reference --task letter --lengths 17,300 --answer anywhere",
        "lengths run/checkpoint-1 --inputs filler.jsonl --rope yarn=2 --samples 64",
        "report reference --task letter --out letter",
        "report run/checkpoint-1 --inputs filler.jsonl --out copier",
        "dynamics run --plot dynamics.png",
        "certify one-layer --task number",
        "export reference --task number --out head.json",
    ],
)
def test_the_findings_are_the_cpus(cli, workshop, monkeypatch, command):
    monkeypatch.chdir(workshop)
    cpu, gpu = (cli(*shlex.split(command), "--device", x, "--json") for x in ("cpu", "cuda"))
    assert gpu.status == cpu.status != 2, gpu.err
    found, expected = (dict(leaves(each.json)) for each in (gpu, cpu))
    if command.startswith("export"):  # its note has the rounding error on that device
        del found["note",], expected["note",]
    assert found == {
        path: pytest.approx(x, rel=TOLERANCE, abs=TOLERANCE) if type(x) in (int, float) else x
        for path, x in expected.items()
    }


def test_a_model_is_trained_and_repaired_there(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    on_gpu = "--device", "cuda", "--json"
    small = "--preset", "fast", "--layers", 1, "--hops", 1
    assert cli("train", "letter", *small, "--out", "trained", *on_gpu).status == 0
    longer = "--task", "letter", "--max-length", 2000
    assert cli("repair", "trained", *longer, "--out", "repaired", *on_gpu).status == 0
    assert cli("certify", "repaired", *longer, "--json").json["certified_length"] == 2000


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_language_model_is_repaired_there(cli, copier_files, tmp_path, monkeypatch, dtype):
    """The copier knows no language, so its perplexity is given a wide limit."""
    monkeypatch.setattr(repairs, "RECIPE", Recipe(texts=2, layer_steps=0, steps=3))
    monkeypatch.setattr(repairs, "LEAST_TEXT", 1000)
    options = "--max-length", 1024, "--max-loss", 1, "--out", tmp_path / "repaired"
    done = cli("repair", *copier_files, *options, "--device", "cuda", "--dtype", dtype)
    assert done.status == 0, done.out + done.err


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_breaks_where_float32_does(cli, copier_files, dtype):
    whole, half = (
        cli("lengths", *copier_files, "--device", "cuda", "--dtype", x, "--json").json["curves"][0]
        for x in ("float32", dtype)
    )
    assert half["measured_break"] == pytest.approx(whole["measured_break"], rel=0.1)
