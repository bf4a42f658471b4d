"""What the docs say about the bundled models, and about a real one."""

import pytest

from ropeproof.theory import InputError
from ropeproof.verify.matching import ablate, study_inputs, study_task
from ropeproof.verify.matching.ablation import by_pattern
from ropeproof.verify.matching.token_patterns import default_probes
from ropeproof.verify.models import load_model, load_task_model


@pytest.mark.parametrize(
    ("task", "construction", "layers"),
    [("number", "index", [1, 2, 3]), ("letter", "retrieval", [0, 1])],
)
def test_the_reference_models_use_the_constructions(task, construction, layers):
    study = study_task(load_task_model("reference", task), 64, singly=False)
    assert {m.construction for m in study.matched} == {construction, "reflexive"}
    assert {study.matches[layer].pattern for layer in layers} == {"1-hop"}
    assert all(study.matches[layer].construction == construction for layer in layers)
    assert study.swap_in.accuracy > 0.95
    assert study.swap_in.control < 0.3
    assert 0.4 < study.swap_in_strict.accuracy < 0.95 < study.swap_in_shortcut.accuracy
    assert study.counts["same_answer"] >= 6 and study.counts["construction"] <= 5


def test_pythia_cannot_copy_without_its_induction_heads():
    try:
        model = load_model("EleutherAI/pythia-70m")
    except InputError as error:
        pytest.skip(f"The hub does not answer: {error}")
    groups = by_pattern(study_inputs(model, probes=8).matches)
    assert (2, 1) in groups["previous-token"]
    assert {(3, 1), (3, 6)} <= set(groups["induction"])
    probes = default_probes(model.config, 1, 2)
    result = ablate(model, {"induction": groups["induction"]}, probes, controls=0)
    assert result.groups[0].silenced.copied < result.intact.copied / 4
