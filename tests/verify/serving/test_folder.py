import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ropeproof.theory import InputError, LetterTask
from ropeproof.verify.models import TaskModel
from ropeproof.verify.models.folders import read_record, save_model, task_tokenizer
from ropeproof.verify.models.hollow import reconfigured
from ropeproof.verify.models.opened import OpenModel
from ropeproof.verify.serving import folder
from ropeproof.verify.serving.engines import servings
from ropeproof.verify.serving.folder import check_out, write_served

LENGTH = 200
TASK = LetterTask(letters=2, integers=2, targets=2, pointers=1, hops=1)
PARTIAL = {"head_dim": ..., "num_attention_heads": 1}
GEMMA = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8}


def everything_under(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def written(tiny_model, under, tmp_path_factory):
    """A chat model in bfloat16 with an old kind of config.json, its files, and its served copy."""
    original, out = (tmp_path_factory.mktemp("serving") / name for name in ("original", "out"))
    tiny_model(tie_word_embeddings=True).bfloat16().save_pretrained(original)
    config = json.loads((original / "config.json").read_text())
    del config["rope_parameters"]
    config |= {"rope_theta": 500, "rope_scaling": {"type": "linear", "factor": 2.0}}
    (original / "config.json").write_text(json.dumps(config))
    (original / "generation_config.json").write_text('{"temperature": 0.6, "max_length": 64}')
    tokenizer = task_tokenizer(TASK)
    tokenizer.model_max_length, tokenizer.chat_template = 64, {"default": "hi", "tools": "ho"}
    tokenizer.save_pretrained(original)
    (original / "processor_config.json").write_text('{"image_seq_length": 4}')
    before, opened = everything_under(original), OpenModel.of(original)
    write_served(opened, under(opened.config, "base"), LENGTH, out, {"rope": "base"})
    return opened, original, before, out


@pytest.mark.parametrize(
    ("family", "sizes", "setting", "changes"),
    [
        ("llama", {}, "yarn", {"factor": None, "original_max_position_embeddings": 16}),
        ("llama", {}, "unchanged", {"rope_type": "dynamic", "factor": 4.0}),
        ("gpt_neox", PARTIAL, "llama3", {}),
        ("gemma3_text", GEMMA, "per-plane", {}),
        (
            "phi3",
            {"original_max_position_embeddings": 16},
            "per-plane",
            {"factor": None, "attention_factor": None, "original_max_position_embeddings": 16},
        ),
    ],
)
def test_the_printed_code_loads_the_confirmed_model(
    tiny_model, under, random_ids, tmp_path, family, sizes, setting, changes
):
    model, ids, out = tiny_model(family, **sizes), random_ids(1, LENGTH), tmp_path / "it's here"
    config, before = under(model.config, setting, **changes), model.config.to_dict()
    write_served(OpenModel.of(model), config, LENGTH, out, {})
    exec(servings(out, LENGTH, {setting: config}, "float32")[0].command, loaded := {})  # noqa: S102
    assert model.config.to_dict() == before
    logits = loaded["model"](ids).logits
    assert torch.equal(logits, reconfigured(model, config)(ids).logits)
    assert not torch.allclose(logits, model(ids).logits)


def test_the_folder_states_its_context_and_keeps_the_rest(written):
    opened, original, before, out = written
    model, tokenizer = AutoModelForCausalLM.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    assert everything_under(original) == before and opened.tokenizer.model_max_length == 64
    assert model.dtype == torch.float32 and OpenModel.of(model).digest() == opened.digest()
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 3000.0}
    assert model.config.rope_parameters.items() >= rope.items()
    assert model.config.max_position_embeddings == model.config.model_max_length == LENGTH
    assert model.generation_config.max_length == tokenizer.model_max_length == LENGTH
    assert model.generation_config.temperature == 0.6
    assert tokenizer.chat_template == {"default": "hi", "tools": "ho"}
    assert (out / "processor_config.json").read_text() == '{"image_seq_length": 4}'
    assert (out / "model.safetensors").stat().st_mode == (out / "config.json").stat().st_mode


def test_its_record_names_the_original_and_no_task(written, tiny_gptj):
    _, original, _, out = written
    expected = {"format": 3, "original": str(original), "details": {"rope": "base"}}
    assert read_record(out).items() >= expected.items()
    assert OpenModel.of(out).recorded_task() is None
    assert TaskModel.of(out, TASK).record is None
    with pytest.raises(InputError, match="something else"):
        save_model(out, tiny_gptj(TASK), TASK, "trained", {})


def test_only_an_earlier_result_is_replaced(written, tiny_gptj, tmp_path):
    opened, _, _, earlier = written
    out = shutil.copytree(earlier, tmp_path / "out")
    write_served(opened, opened.config, 100, out, {})
    assert read_record(out)["length"] == 100
    (out / "additional_chat_templates" / "mine.jinja").touch()
    save_model(tmp_path / "trained", tiny_gptj(TASK), TASK, "trained", {})
    for taken in (out, tmp_path / "trained", tmp_path):
        with pytest.raises(InputError, match="something else"):
            check_out(opened, taken)


def test_the_original_is_never_a_place_to_write(written, tmp_path):
    *_, out = written
    (tmp_path / "link").symlink_to(out)
    (links := tmp_path / "links").mkdir()
    (links / "config.json").symlink_to(out / "config.json")
    places = out, out / "inside", out.parent, tmp_path / "link"
    for original, place in [(links, out), *((out, place) for place in places)]:
        with pytest.raises(InputError, match="never altered"):
            check_out(OpenModel.of(original), place)


def test_a_folder_that_would_turn_otherwise_is_not_written(written, under, tmp_path, monkeypatch):
    opened, _, _, earlier = written
    before = everything_under(out := shutil.copytree(earlier, tmp_path / "out"))
    config = under(opened.config, "yarn")
    monkeypatch.setattr(
        folder, "served_config", lambda *_: under(config, "yarn", attention_factor=2.0)
    )
    with pytest.raises(InputError, match="other angles"):
        write_served(opened, config, LENGTH, out, {})
    assert everything_under(out) == before and [*tmp_path.iterdir()] == [out]
