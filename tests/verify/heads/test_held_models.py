"""Models as people hold them: wrapped, adapted, multimodal, without a head, shared by threads."""

import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import peft
import pytest
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForImageTextToText

from ropeproof.theory import InputError, task_named
from ropeproof.verify.heads import HeadReader, intervene, survey
from ropeproof.verify.matching import study_inputs
from ropeproof.verify.models import TaskModel, load_model, loading


class Holder(nn.Module):
    def __init__(self, model, shift=0):
        super().__init__()
        self.net, self.shift = model, shift

    def forward(self, ids):
        return self.net(ids.roll(self.shift, 1)).logits


def compiled(model):
    return torch.compile(model, backend="eager")


def compiled_in_place(model):
    model.compile(backend="eager")
    return model


def with_lora(model):
    settings = {"target_modules": ["q_proj", "o_proj"], "lora_dropout": 0.5}
    return peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **settings))


def scores(profiles):
    return torch.tensor([[p.positional, p.symbolic, p.entropy] for p in profiles])


def assert_same_heads(one, other):
    torch.testing.assert_close(scores(one), scores(other), atol=1e-3, rtol=0)  # τ magnifies 1e-7


@pytest.mark.parametrize("wrap", [compiled, compiled_in_place, nn.DataParallel, Holder])
def test_a_wrapped_model_is_read_as_the_one_inside(wrap, tiny_model, random_ids):
    model, ids = tiny_model(), random_ids(3, 9)
    expected, wrapped = survey(model, ids), wrap(model)
    assert survey(wrapped, ids) == expected
    with intervene(wrapped, {(0, 0): 0}):
        assert survey(wrapped, ids) != expected


def test_a_lora_is_read_as_if_it_were_merged(tiny_model, random_ids):
    base, ids = tiny_model(), random_ids(3, 9)
    adapted = with_lora(deepcopy(base))
    merged = deepcopy(adapted).merge_and_unload()
    assert_same_heads(survey(adapted, ids), survey(merged, ids))
    own, as_merged, before = (
        HeadReader.of(m).output_weights(1, 2) for m in (adapted, merged, base)
    )
    torch.testing.assert_close(own, as_merged)
    assert (own - before).abs().max() > 0.01


def test_packed_output_weights_are_unpacked(tiny_model):
    class Packed(nn.Linear):
        def forward(self, x):
            return x @ (self.weight.float() / 64).T + self.bias

    model = tiny_model()
    packed, whole = Packed(32, 32), torch.randint(-8, 8, (32, 32), dtype=torch.int8)
    packed.weight = nn.Parameter(whole, requires_grad=False)
    model.model.layers[0].self_attn.o_proj = packed
    torch.testing.assert_close(HeadReader.of(model).output_weights(0, 1), whole[:, 8:16] / 64)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: Holder(model, shift=1),
        *(
            lambda model, kind=kind: peft.get_peft_model(
                model, kind(task_type="CAUSAL_LM", num_virtual_tokens=2)
            )
            for kind in (peft.PromptTuningConfig, peft.PrefixTuningConfig)
        ),
    ],
)
def test_a_wrapper_that_changes_the_input_is_refused(wrap, tiny_model, random_ids):
    with pytest.raises(InputError, match="changes what its model sees"):
        survey(wrap(tiny_model()), random_ids(1, 9))


def test_an_adapter_in_a_folder_is_never_left_out(tiny_model, random_ids, tmp_path, monkeypatch):
    tiny_model().save_pretrained(tmp_path / "both")
    adapted, ids = with_lora(tiny_model()), random_ids(3, 9)
    for folder in ("both", "alone"):
        adapted.save_pretrained(tmp_path / folder)
    assert_same_heads(survey(load_model(tmp_path / "both"), ids), survey(adapted, ids))
    with pytest.raises(InputError, match="only an adapter"):
        load_model(tmp_path / "alone")
    monkeypatch.setattr(loading, "is_peft_available", lambda: False)
    with pytest.raises(InputError, match="Install peft"):
        load_model(tmp_path / "both")


def test_a_checkpoint_without_lm_head_has_the_same_heads(cli, tiny_model, tmp_path):
    model = tiny_model()
    model.save_pretrained(tmp_path / "whole")
    model.model.save_pretrained(tmp_path / "body")
    whole, body = (cli("heads", tmp_path / name, "--json") for name in ("whole", "body"))
    assert body.json["heads"] == whole.json["heads"]
    assert cli("heads", tmp_path / "body", "--ablate").refused("no lm_head")
    with pytest.raises(InputError, match="lm_head"):
        load_model(tmp_path / "body")


@pytest.mark.parametrize(
    ("family", "text", "vision"),
    [("mistral3", "mistral", "pixtral"), ("llava", "llama", "clip_vision_model")],
)
def test_a_multimodal_checkpoint_has_the_heads_of_its_text_part(
    family, text, vision, cli, tiny_config, tiny_model, tmp_path
):
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "head_dim": 8}
    seeing = AutoConfig.for_model(
        vision, num_hidden_layers=2, image_size=28, patch_size=14, **sizes
    )
    config = AutoConfig.for_model(family, text_config=tiny_config(text), vision_config=seeing)
    whole, alone = AutoModelForImageTextToText.from_config(config), tiny_model(text)
    whole.get_decoder().load_state_dict(alone.model.state_dict())
    whole.save_pretrained(tmp_path / "whole")
    alone.save_pretrained(tmp_path / "alone")
    found = cli("heads", tmp_path / "whole", "--ablate", "--lengths", 16, "--json").json
    assert found["heads"] == cli("heads", tmp_path / "alone", "--json").json["heads"]


def test_keys_shared_between_layers_are_read(tiny_model, random_ids, eager_attention):
    model = tiny_model(
        "gemma3n_text",
        num_hidden_layers=4,
        num_kv_shared_layers=2,
        layer_types=["sliding_attention", "full_attention"] * 2,
        sliding_window=6,
        vocab_size_per_layer_input=50,
        hidden_size_per_layer_input=4,
        activation_sparsity_pattern=[0.0] * 4,
        laurel_rank=2,
    )
    layers = HeadReader.of(model).read(ids := random_ids(2, 12))
    for layer, own in zip(layers.values(), eager_attention(model, ids), strict=True):
        torch.testing.assert_close(layer.heads.attention_matrix(), own, atol=1e-4, rtol=0)
    torch.testing.assert_close(layers[3].heads.keys, layers[1].heads.keys)


def test_threads_that_share_a_model_are_all_right_and_leave_it_alone(tiny_model, random_ids):
    model, ids = tiny_model(vocab_size=137).train(), random_ids(4, 17)
    solver, before = TaskModel.of(model, task_named("number")), model.config._attn_implementation
    jobs = [lambda: survey(model, ids), lambda: solver.last_logits(ids.numpy()).tolist()] * 8
    expected, interval = [job() for job in jobs[:2]] * 8, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda job: job(), jobs)) == expected
    finally:
        sys.setswitchinterval(interval)
    assert model.training and model.config._attn_implementation == before


def test_what_is_no_model_is_refused_with_the_remedy(random_ids):
    ids = random_ids(8, 9)
    for wrong, remedy in [
        (nn.Linear(2, 2), "from_arrays"),
        ({"weight": torch.ones(2)}, "a loaded model"),
        ("./my-model", "no folder"),
    ]:
        for function in (survey, study_inputs):
            with pytest.raises(InputError, match=remedy):
                function(wrong, ids)
