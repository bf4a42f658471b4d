"""Packed and short passes against the stock model, run on each whole input."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ropeproof.theory import InputError
from ropeproof.verify.context import LongModel, NeedleTest, filler_for, passes, study_context
from ropeproof.verify.context.needles import Haystack, depths_at
from ropeproof.verify.context.passes import stand_ins
from ropeproof.verify.context.sheets import FAR, NEAR, OPENING

ROUNDING = 2e-3  # float32 phases of up to 1,000 radians; a wrong position costs over 0.1
SWITCH = {"original_max_position_embeddings": 200, "factor": 2.0, "rope_theta": 1e4}
LONGROPE = SWITCH | {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [1, 2, 3, 4]}
LATENT = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8}
FAMILIES = {
    "grouped keys": ("llama", {}),
    "partial rotation": ("gpt_neox", {"head_dim": ..., "num_key_value_heads": ...}),
    "a table": ("gptj", {"rotary_dim": 4, "max_position_embeddings": 1000, "head_dim": ...}),
    "a window": ("mistral", {"sliding_window": 150}),
    "a soft-cap": ("gemma2", {"sliding_window": 100, "attn_logit_softcapping": 0.1}),
    "narrow values": (
        "deepseek_v3",
        LATENT | {"v_head_dim": 6, "head_dim": ..., "num_key_value_heads": 4},
    ),
    "dynamic": ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}),
    "longrope": ("llama", {"rope_parameters": LONGROPE}),
}
RECURRENT = "lfm2", {"layer_types": ["conv", "full_attention"]}


def filler(model):
    return filler_for(model.config, [np.random.default_rng(0).integers(50, size=3000)])


def haystack(material, length, seed=0):
    return Haystack.draw(material, length, np.random.default_rng(seed))


@torch.no_grad()
def stock(model, before, ending, **inputs):
    model.set_attn_implementation("eager")
    ids = torch.tensor(np.append(before, ending.ids))
    chances = model(ids[None], **inputs).logits[0].log_softmax(-1)
    rows = len(before) + ending.scored
    return chances[rows, ids[rows + 1]].numpy()


@pytest.mark.parametrize("kind", [*FAMILIES, "recurrent"])
def test_one_pass_gives_what_each_whole_input_does_and_so_does_a_cache_unless_angles_switch(
    tiny_model, kind, monkeypatch
):
    monkeypatch.setattr(passes, "CHUNK", 60)
    family, sizes = FAMILIES.get(kind, RECURRENT)
    long = LongModel(model := tiny_model(family, **sizes))
    text = haystack(filler(model), 400)
    endings = [text.far_ending(400), text.near_ending(300), text.deep_ending(300)]
    endings += [text.prose_ending(300), text.far_ending(128)]  # the prose is part of the opening
    whole = np.hstack([each.log_probability for each in long.answers(text.ids, endings)])
    assert long.is_static == (kind not in ("dynamic", "longrope"))
    if kind in FAMILIES:
        cached = [each.log_probability for each in long.answers(text.ids, endings, "cached")]
        assert (abs(whole - np.hstack(cached)).max() < ROUNDING) == long.is_static
    # The shortest goes first, since stock dynamic RoPE keeps the angles of its longest input.
    wanted = [stock(model, text.ids[: ending.start], ending) for ending in endings[::-1]]
    assert whole == pytest.approx(np.hstack(wanted[::-1]), abs=ROUNDING)


@pytest.mark.parametrize("family, sizes", FAMILIES.values(), ids=FAMILIES)
def test_in_one_layer_the_forecast_is_a_run_on_the_stand_ins(tiny_model, family, sizes):
    model = tiny_model(family, **sizes | {"num_hidden_layers": 1})
    text = haystack(filler(model), None)
    endings = [text.far_ending(n) for n in (300, 560, 800)]
    forecast = LongModel(model).answers(text.ids, endings, "forecast")
    for ending, found in zip(endings, forecast, strict=True):
        run = min(OPENING, ending.start)
        before = text.ids[np.append(np.arange(run), stand_ins(run, ending.start)[0])]
        assert found.log_probability == pytest.approx(stock(model, before, ending), abs=ROUNDING)


@pytest.mark.parametrize("kind", ["near_ending", "deep_ending"])
def test_in_one_layer_moved_evidence_is_evidence_that_stands_there(tiny_model, kind):
    model = tiny_model(num_hidden_layers=1)
    text = haystack(filler(model), None)
    ending = getattr(text, kind)(1000)
    (found,) = LongModel(model).answers(text.ids, [ending], "forecast")
    sources, places, _ = stand_ins(OPENING, ending.start)
    stays, moved = np.setdiff1d(np.arange(OPENING), ending.evidence), ending.places[ending.evidence]
    before = text.ids[np.concatenate([stays, sources, ending.evidence])]
    positions = torch.tensor([[*stays, *places, *moved, *range(ending.start, 1000)]])
    wanted = stock(model, before, ending, position_ids=positions, attention_mask=positions >= 0)
    assert found.log_probability == pytest.approx(wanted, abs=ROUNDING)
    assert moved[0] == {"near_ending": 952 - 300, "deep_ending": 256}[kind]


@pytest.mark.parametrize("start", [OPENING, 500, 1616, 1617, 131_024])
def test_stand_ins_count_every_missing_place_once(start):
    sources, places, counts = stand_ins(OPENING, start)
    assert counts.sum() == start - OPENING
    edges = OPENING + np.cumsum(counts)
    assert ((edges - counts <= places) & (places < edges)).all()
    assert ((sources >= OPENING - NEAR) & (sources < OPENING)).all()


def test_the_counts_of_stand_ins_carry_weight(tiny_model):
    model = tiny_model(num_hidden_layers=1)
    model.model.layers[0].self_attn.q_proj.weight.data.zero_()  # so attention is a plain mean
    long = LongModel(model)
    text = haystack(filler_for(model.config, [[7] * 4000]), 4000)
    text.ids[FAR:] = 7
    real, forecast, unweighted = (
        long.answers(text.ids, [text.far_ending(n)], feeding)[0].log_probability
        for n, feeding in ((4000, "whole"), (4000, "forecast"), (1664, "forecast"))
    )
    assert abs(forecast - real).max() < ROUNDING < abs(unweighted - real).max()


def test_a_shield_hides_the_far_filler_from_its_heads_alone(tiny_model):
    model = tiny_model(num_hidden_layers=1)
    model.model.layers[0].self_attn.o_proj.weight.data[:, :24] = 0  # only head 3 writes
    text = haystack(filler(model), 400)
    ending, mask = text.far_ending(400), torch.ones(1, 400)
    mask[:, FAR : ending.start - NEAR] = 0
    shielded = [replace(ending, shielded=frozenset({(0, head)})) for head in (3, 2)]
    own, other = (a.log_probability for a in LongModel(model).answers(text.ids, shielded))
    before = text.ids[: ending.start]
    assert own == pytest.approx(stock(model, before, ending, attention_mask=mask), abs=ROUNDING)
    assert other == pytest.approx(stock(model, before, ending), abs=ROUNDING)
    assert abs(own - other).max() > 10 * ROUNDING


def test_a_table_of_angles_is_extended_on_a_copy(tiny_model):
    short, long = (
        tiny_model("gptj", rotary_dim=4, head_dim=..., max_position_embeddings=n) for n in (32, 300)
    )
    text = haystack(filler(short), 300)
    (found,) = LongModel(short).answers(text.ids, [ending := text.far_ending(300)])
    wanted = stock(long, text.ids[: ending.start], ending)
    assert found.log_probability == pytest.approx(wanted, abs=ROUNDING)
    assert short.config.n_positions == 32


def test_logits_that_overflow_float16_only_in_eager_attention_are_read(tiny_model):
    """As Pythia's do."""
    model = tiny_model("llama").half()
    for projection in (
        model.model.layers[0].self_attn.q_proj,
        model.model.layers[0].self_attn.k_proj,
    ):
        projection.weight.data *= 100 / projection.weight.data.std()
    assert LongModel(model).why_in_order is None
    model.set_attn_implementation("eager")
    assert model(torch.arange(24)[None]).logits.isnan().any()


def test_a_recurrent_model_gets_the_reason_for_no_forecast(tiny_model):
    model = tiny_model(RECURRENT[0], **RECURRENT[1], initializer_range=0.01).bfloat16()
    (curve,) = study_context(model, [128], text=[range(50)] * 9, samples=1).curves
    assert curve.rows and not curve.forecast and "recurrent" in curve.no_forecast_reason
    with pytest.raises(InputError, match="recurrent"):
        study_context(model, [128], text=[range(50)] * 9, forecast_only=True)


class Largest(TorchDispatchMode):
    entries = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.entries = max(self.entries, result.numel() if torch.is_tensor(result) else 0)
        return result


@pytest.mark.parametrize("kind", ["grouped keys", "a window"])
def test_no_square_matrix_is_formed(tiny_model, kind):
    model = tiny_model(FAMILIES[kind][0], **FAMILIES[kind][1])
    long, test = LongModel(model), NeedleTest(filler(model), 1)
    test.measure(long, [128])
    with Largest() as largest:
        test.measure(long, [256, 2048])
    assert 2048 < largest.entries < 2048**2 / 8


def test_the_tokens_that_are_run(copier):
    sizes = []
    embedding = copier.model.embed_tokens
    with embedding.register_forward_pre_hook(lambda _, ids: sizes.append(ids[0].numel())):
        study_context(copier, "256,1024,2048,4096", tests="copy", text=[[0] * 4096], samples=1)
        assert 4096 < sum(size for size in sizes if size > 512) <= 1.5 * 4096
        sizes.clear()
        (curve,) = study_context(copier, text=[[0] * 512], samples=1, forecast_only=True).curves
    assert 464 < max(sizes) <= 512 and curve.forecast[-1].n == 131_072


@pytest.mark.parametrize("seed", range(20))
def test_needles_stand_where_they_are_said_to(copier, seed):
    material, n = filler_for(copier.config, [[0] * 9000]), round(128 * 1.24**seed)
    text, longer = (haystack(material, length, seed) for length in (n, 9000))
    far = text.far_ending(n)
    assert far.length == n and far.sources.max() < FAR and len(set(far.ids)) == 48
    assert (text.ids[: n - 12] == longer.ids[: n - 12]).all()
    endings = [far, text.near_ending(n)]
    if depths := depths_at(n):
        deep = text.deep_ending(n)
        shares = deep.evidence.reshape(len(deep.depths), -1) / n / np.array(deep.depths)[:, None]
        assert shares.min() > 0.83 and shares.max() < 1.3 and deep.evidence.max() < deep.start
        assert (text.ids[deep.evidence] == deep.ids).all() and deep.depths == depths * 2
    for ending in endings:
        assert (text.ids[ending.sources] == ending.ids[ending.scored + 1]).all()
        assert (text.ids[ending.sources - 1] == ending.ids[ending.scored]).all()
