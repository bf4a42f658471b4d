"""A model by name or loaded, inputs as text or ids in any container, and a task by name."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ropeproof.theory import InputError
from ropeproof.verify import certificates, context, heads, lengths, matching, models, repair
from ropeproof.verify.inputs.tokens import as_inputs
from ropeproof.verify.models.opened import OpenModel

FOLDER = Path(__file__).parents[1] / "released/0.1.0/trained"
TEXTS = ["a b c d 3 1", "x y z 2"]


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(FOLDER)


@pytest.fixture
def loaded():
    return AutoModelForCausalLM.from_pretrained(FOLDER)


@pytest.fixture
def homeless(loaded):
    """As if made in memory: no tokenizer or record stands beside it."""
    loaded.config.name_or_path = ""
    return loaded


def test_every_form_of_inputs_gives_the_same_ids(tokenizer):
    rows = tokenizer(TEXTS).input_ids
    several = [
        TEXTS,
        pd.Series(TEXTS),
        iter(rows),
        [*map(torch.tensor, rows)],
        [tokenizer(text) for text in TEXTS],
        [tokenizer(text, return_tensors="pt").input_ids for text in TEXTS],
        tokenizer(TEXTS, padding=True, return_tensors="pt"),
        tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="np"),
    ]
    single = [TEXTS[0], rows[0], np.array(rows[0]), torch.tensor(rows[:1]), tokenizer(TEXTS[0])]
    for forms, expected in [(several, rows), ([*single, [*torch.tensor(rows[0])]], rows[:1])]:
        for form in forms:
            assert [
                list(x.ids) for x in as_inputs(form, OpenModel.of(FOLDER, tokenizer))
            ] == expected


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (pd.DataFrame({"text": TEXTS}), "one column"),
        ({"text": TEXTS}, "needs input_ids"),
        ({"input_ids": [[1, 2, 3]], "attention_mask": [[1, 1, 1]] * 2}, "a row for each"),
        (torch.rand(2, 5), "integers"),
        (None, "text, or token ids"),
        (Path("prompts.txt"), "read_inputs"),
        ("a b c", "or a tokenizer"),
    ],
)
def test_what_is_no_input_is_refused(given, cause, homeless):
    with pytest.raises(InputError, match=cause):
        heads.survey(homeless, given)


def test_a_misplaced_or_unloaded_tokenizer_is_refused(loaded, tokenizer):
    with pytest.raises(InputError, match="Positions are"):
        heads.survey(loaded, TEXTS, tokenizer)
    with pytest.raises(InputError, match="AutoTokenizer"):
        heads.survey(loaded, TEXTS, tokenizer=str(FOLDER))


@pytest.mark.parametrize(
    "call",
    [
        lambda model, **more: heads.survey(model, TEXTS[0], **more),
        lambda model, **more: heads.plane_weights(model, TEXTS, 0, **more).tolist(),
        lambda model, **more: heads.HeadReader.of(model, **more).read(TEXTS[0])[0].table()[2],
        lambda model, **more: matching.ablate(model, {"all": [(0, 0)]}, TEXTS, **more),
        lambda model, **more: matching.study_inputs(model, TEXTS, **more).spelled([3, 4]),
        lambda model, **more: matching.study_checkpoint(model, "number", TEXTS, **more).rows(),
    ],
)
def test_a_loaded_model_with_its_tokenizer_is_read_as_its_folder_is(call, homeless, tokenizer):
    assert call(homeless, tokenizer=tokenizer) == call(FOLDER)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, **more: lengths.accuracy_curve(model, [17, 20], 4, **more),
        lambda model, **more: lengths.forecast(model, 4, horizon=20, **more),
        lambda model, **more: certificates.certify(model, 17, samples=4, **more),
        lambda model, **more: matching.match_task(model, 16, **more),
    ],
)
def test_a_task_may_be_named_or_left_to_the_folder(call, loaded):
    expected = call(models.load_task_model(FOLDER, "number"))  # of one hop, as its folder records
    assert call(FOLDER) == call(loaded) == call(loaded, task="number") == expected


def test_a_tokenizer_gives_a_tasks_ids(homeless, tokenizer):
    class Reversed:
        name_or_path = ""

        def get_vocab(self):
            return {token: len(tokenizer) - 1 - i for token, i in tokenizer.get_vocab().items()}

    own = models.TaskModel.of(homeless, "number").token_ids
    assert np.array_equal(models.TaskModel.of(homeless, "number", Reversed()).token_ids, own[::-1])


def test_a_model_in_training_is_run_without_dropout_and_left_as_it_was(loaded):
    training = deepcopy(loaded).train()
    training.transformer.drop.p = 0.9
    training.set_attn_implementation("eager")
    loaded.set_attn_implementation("eager")
    for call in (
        lambda model: lengths.accuracy_curve(model, [17, 40], 16),
        lambda model: matching.answer_flow(model, 16).table(),
        lambda model: heads.survey(model, TEXTS),
    ):
        assert call(training) == call(loaded)
        assert all(module.training for module in training.modules())
        assert training.config._attn_implementation == "eager"


def test_a_repair_never_writes_where_a_loaded_model_came_from(stored):
    loaded = AutoModelForCausalLM.from_pretrained("trained")
    with pytest.raises(InputError, match="own folder"):
        repair.repair(loaded, "number", 64, "trained")


def test_a_loaded_model_stands_for_its_configuration(loaded):
    assert heads.rope_of_config(loaded) == heads.rope_of_config(FOLDER)


def test_the_filler_of_a_context_may_be_a_padded_batch(loaded, tokenizer):
    filler = context.filler_for(loaded.config, tokenizer(TEXTS, padding=True))
    assert filler.ids.tolist() == tokenizer(" ".join(TEXTS)).input_ids
