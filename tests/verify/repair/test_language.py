"""A language model's repair: each part against a plain twin, and the whole as a user runs it."""

import json
import math
import re
from dataclasses import replace
from io import StringIO
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import ropeproof as rp
from ropeproof.theory import InputError
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.journal import Journal, journal_for
from ropeproof.verify.context.marks import Mark, Marks
from ropeproof.verify.context.needles import Haystack
from ropeproof.verify.context.scores import Standard
from ropeproof.verify.context.sheets import Answers, Ending
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.repair.language import by_layer, mending, repairs, texts, whole
from ropeproof.verify.repair.language.angles import slower_rope
from ropeproof.verify.repair.language.judging import PROSE, Judge, Prose
from ropeproof.verify.repair.language.mending import Mending, Recipe
from ropeproof.verify.repair.language.projections import changed, find_sites, inputs_by_layer
from ropeproof.verify.repair.language.texts import ASKING, SIZE, SPREAD
from ropeproof.verify.support.progress import silent

CONTEXT, LONGEST, FEW_TOKENS = 512, 2048, 32
BRIEF = Recipe(texts=2, layer_steps=4, steps=3)
WORDS = Filler(np.arange(0), np.arange(50))
SLIDING = {"sliding_window": 100, "layer_types": ["sliding_attention", "full_attention"]}
FAMILIES = {
    "llama": {},
    "gpt_neox": {"head_dim": ..., "num_key_value_heads": ..., "rotary_pct": 0.5},
    "qwen2": {},
    "qwen3": {},
    "phi3": {"original_max_position_embeddings": CONTEXT},
    "olmo2": {},
    "gemma2": SLIDING | {"attn_logit_softcapping": 2.0},
    "gemma3_text": SLIDING,
}


@pytest.fixture
def long_model(tiny_model):
    def make(family="llama", **changes):
        sizes = {"max_position_embeddings": CONTEXT} | FAMILIES.get(family, {}) | changes
        return LongModel(tiny_model(family, **sizes))

    return make


def sketch(length=None, seed=0):
    rng = np.random.default_rng(seed)
    short = texts.with_needles(rng.integers(50, size=(2, SIZE)), 0, WORDS, rng)
    shares = np.maximum(SPREAD - np.arange(SIZE), 0)
    return short.stretched(np.array([length]), shares, rng) if length else short


@pytest.mark.parametrize("seed", range(5))
def test_a_sketch_accounts_for_every_place_and_its_needles_stand_for_themselves(seed):
    long = sketch(length := SIZE + 7**seed, seed)
    (ids,), (positions,), (counts,), (is_needle,), (is_answer,), _ = vars(long).values()
    assert counts.sum() == length == positions[-1] + 1
    assert (np.cumsum(counts) - counts <= positions).all() and (positions < counts.cumsum()).all()
    assert (counts[is_needle] == 1).all() and (counts[SPREAD:] == 1).all()
    late = assert_repeated(ids, is_needle)[6:]
    assert ids[is_answer].tolist() == [token for needle in late for token in needle[2:]]


@pytest.mark.parametrize("length", [SIZE, 1000, LONGEST])
def test_a_squeezed_sketch_keeps_the_near_tokens_and_fits_the_trained_context(length):
    long = sketch(length)
    seen = texts.squeezed(long, CONTEXT, LONGEST, (0.25, 0.5))
    old, new = (each.positions[0, ASKING] - each.positions[0] for each in (long, seen))
    assert new == pytest.approx(np.minimum(old, 128 + (old - 128) / 15), abs=0.5)
    assert new.max() <= 256 and (seen.counts[0] == long.counts[0])[old <= 128].all()
    assert seen.counts[0, old > 128] == pytest.approx((long.counts[0, old > 128] + 14) / 15)


def assert_repeated(ids, is_needle):
    edges = np.flatnonzero(np.diff(is_needle, append=False)).reshape(-1, 2) + 1
    needles = [ids[start:end].tolist() for start, end in edges]
    assert len(needles) == 12 and sorted(needles[:6]) == sorted(needles[6:])
    return needles


@pytest.fixture
def statements(monkeypatch):
    """In a tokenizer of single characters."""
    letters = SimpleNamespace(ids=lambda x: np.array([*map(ord, x)]), text=lambda x: chr(65 + x[0]))
    monkeypatch.setattr(texts, "STATED", 1)
    monkeypatch.setattr(texts, "FORMS", ["{} ={}"])
    filler, rng = replace(WORDS, speller=letters), np.random.default_rng(0)
    return texts.with_needles(rng.integers(50, size=(1, SIZE)), 0, filler, rng)


def test_some_texts_have_statements_of_one_form_whose_values_are_the_answers(statements):
    needles = assert_repeated(statements.ids[0], statements.on_path[0])
    form = r"\n\S(?: \S)? =( \d+| \S \S)\n"
    values = [re.fullmatch(form, "".join(map(chr, needle)))[1] for needle in needles]
    assert "".join(map(chr, statements.ids[statements.is_answer])) == "".join(values[6:])


@pytest.mark.parametrize(
    "family, context, is_taught",
    [("llama", SIZE - 1, True), ("llama", SIZE, False), ("gpt_neox", SIZE - 1, False)],
)
def test_only_a_model_without_a_still_half_is_taught_more_than_it_knew_and_only_beyond_its_context(
    family, context, is_taught, statements, long_model, monkeypatch
):
    """With its own angles and on a plain text, a model has nothing to learn from itself."""
    model = long_model(family, vocab_size=128)
    weights = {
        name: each.detach().requires_grad_() for name, each in model.model.named_parameters()
    }
    for name in ("stretched", "squeezed"):
        monkeypatch.setattr(whole, name, lambda sketch, *_: sketch)
    distillation = whole.Distillation(model, model, context, LONGEST)
    loss = distillation.loss(weights, statements, np.random.default_rng(0))
    steepest = max(each.abs().max() for each in torch.autograd.grad(loss, [*weights.values()]))
    assert steepest > 0.1 if is_taught else steepest < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_an_edit_of_one_layer_attends_as_the_stock_model_does_with_it(
    family, long_model, eager_attention
):
    original, short = long_model(family), sketch()
    slowed = original.under(slower_rope(original, LONGEST))
    sites = find_sites(original, slowed, CONTEXT)
    assert slowed.is_static and len(sites) == 2 - (family == "gemma3_text")
    *_, (site, inputs) = inputs_by_layer(original.model, sites, short.ids.repeat(2, 0))
    sides = by_layer._Side(site.queries, inputs[:, ASKING:]), by_layer._Side(site.keys, inputs)
    layer = by_layer._Layer(site, *sides, (CONTEXT, LONGEST))
    layer.scale_steps(np.concatenate([layer.sinks(0)] * 2), np.random.default_rng(0))
    for side in sides:
        side.weights.normal_(0, 0.03)
    first, rows = np.array([0]), np.arange(SIZE - ASKING)
    new = sides[0].new(first), sides[1].new(first)
    fitted = layer._logits(*new, short.positions, rows, site.old).softmax(-1)
    before = eager_attention(original.model, torch.tensor(short.ids))[1][:, :, ASKING:]
    weights = changed(original.model, {side.projection: side.edit().change for side in sides})
    original.model.load_state_dict(weights, strict=False)
    stock = eager_attention(original.model, torch.tensor(short.ids))[1][:, :, ASKING:]
    assert (fitted - stock).abs().max() < 1e-4 < 1e-3 < (before - stock).abs().max()


@pytest.mark.parametrize("family", ["llama", "gpt_neox", "gemma2"])
@torch.no_grad()
def test_a_sketch_that_is_not_stretched_is_the_text_itself(family, long_model):
    model, short = long_model(family), sketch()
    model.model.set_attn_implementation("eager")
    stock = model.model(torch.tensor(short.ids)).logits[0].log_softmax(-1)
    assert torch.allclose(
        whole.log_probabilities(model, short, np.arange(SIZE), {}), stock, atol=1e-4
    )


@torch.no_grad()
def test_a_stretched_sketch_is_its_positions_and_counts_in_the_stock_model(long_model):
    model, long = long_model(num_hidden_layers=1), sketch(LONGEST)
    rows = np.arange(whole.BLOCKS[-2], SIZE)
    mask = torch.tensor(np.log(long.counts)).float() + torch.full((SIZE, SIZE), -1e9).triu(1)
    given = {"position_ids": torch.tensor(long.positions), "attention_mask": mask[None, None]}
    stock = model.model(torch.tensor(long.ids), **given).logits[0, rows].log_softmax(-1)
    assert torch.allclose(whole.log_probabilities(model, long, rows, {}), stock, atol=1e-3)
    assert not torch.allclose(whole.log_probabilities(model, sketch(), rows, {}), stock, atol=0.1)


@pytest.mark.parametrize(
    "own",
    [
        {"rope_type": "default"},
        {"rope_type": "dynamic", "factor": 2.0},
        {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 256},
    ],
    ids=lambda own: own["rope_type"],
)
@pytest.mark.parametrize("family, times", [("llama", 16), ("gpt_neox", 4)])
def test_the_fastest_planes_and_the_gain_stay_and_the_slowest_are_slowed(
    long_model, own, family, times
):
    sizes = {"head_dim": 32} if family == "llama" else {"hidden_size": 128}
    original = long_model(family, rope_parameters=own | {"rope_theta": 1e4}, **sizes)
    slowed = original.under(slower_rope(original, LONGEST))
    old, new = (each.layers(1)[0].rope.radians for each in (original, slowed))
    assert slowed.is_static and new[0] == old[0] and new[-1] == pytest.approx(old[-1] / times)
    assert (new * LONGEST <= old * CONTEXT + 1e-6)[old * CONTEXT < 1].all()
    assert len({x.model.base_model.rotary_emb.attention_scaling for x in (original, slowed)}) == 1


def test_a_model_whose_keys_are_not_one_matrix_is_refused(long_model):
    sizes = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 4}
    model = long_model("deepseek_v3", **sizes, head_dim=..., num_key_value_heads=4, v_head_dim=8)
    with pytest.raises(InputError, match="do not each come from one matrix"):
        Mending(model, LONGEST, BRIEF, 0)


@pytest.mark.parametrize("recipe", [Recipe(4, 40, 0), Recipe(4, 0, 20, rate=0.02)], ids=str)
def test_each_fit_undoes_some_of_what_the_new_angles_do_to_unseen_text(long_model, recipe):
    original, rng = long_model(num_hidden_layers=1), np.random.default_rng(0)
    work, (unseen, *seen) = Mending(original, LONGEST, recipe, 0), rng.integers(50, size=(5, SIZE))

    @torch.no_grad()
    def harm():
        ids = torch.tensor(unseen)[None]
        return (work.slowed.model(ids).logits - original.model(ids).logits).square().mean()

    unfitted = harm()
    work.run(np.array(seen), WORDS, Journal(StringIO()), silent)
    assert harm() < 0.9 * unfitted


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_only_w_q_and_w_k_change_in_the_models_own_dtype(long_model, dtype):
    original = LongModel(long_model("qwen3").model.to(dtype))
    held, seen = original.opened.digest(), np.random.default_rng(0).integers(50, size=(2, SIZE))
    repaired = Mending(original, LONGEST, BRIEF, 0).run(seen, WORDS, Journal(StringIO()), silent)
    old, new = (dict(each.model.named_parameters()) for each in (original, repaired))
    assert {name.split(".")[-2] for name in old if not old[name].equal(new[name])} == {
        "q_proj",
        "k_proj",
    }
    assert all(each.dtype == dtype and each.isfinite().all() for each in new.values())
    assert held == original.opened.digest() and all(each.grad is None for each in old.values())


def sampled_briefly(*given):
    """Each token costs a pass."""
    with mock.patch.object(texts, "SIZE", FEW_TOKENS):
        return texts.sampled(*given)


@pytest.mark.parametrize(
    "family, sizes", [("llama", {}), ("gemma3_text", SLIDING | {"sliding_window": 10})]
)
@torch.no_grad()
def test_a_models_own_text_is_drawn_from_its_predictions(family, sizes, tiny_model):
    model = tiny_model(family, **sizes)
    written = sampled_briefly(model, np.array([1, 2]), 1, np.random.default_rng(0))
    chances = torch.tensor(np.random.default_rng(0).random((FEW_TOKENS, 1), np.float32))
    logits = model(torch.cat([torch.tensor([[1, 2]]), written], 1)).logits[0, 1:-1]
    assert written[0].equal((logits.softmax(-1).cumsum(-1) < chances).sum(-1))


def test_a_stopped_fit_resumes_to_the_same_weights(long_model, monkeypatch):
    original = long_model()
    held = original.opened.digest()
    filler, times = filler_for(original, []), SIZE // FEW_TOKENS
    monkeypatch.setattr(mending, "sampled", lambda *given: sampled_briefly(*given).tile(times))

    def fit(progress=silent):
        with journal_for("a fit", silent) as journal:
            own = (work := Mending(original, LONGEST, BRIEF, 0)).texts(filler, journal, progress)
            return work.run(own, filler, journal, progress).opened.digest()

    def stop(line):
        if line.startswith("Fitting the whole model: 66"):
            raise KeyboardInterrupt

    expected = fit()
    monkeypatch.setattr("ropeproof.verify.support.progress.SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(mending, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(stop)
    for name in ("sampled", "fit_layer"):
        monkeypatch.setattr(mending, name, lambda *_: pytest.fail("done twice"))
    lines = []
    assert fit(lines.append) == expected != held == original.opened.digest()
    assert sum(line.startswith("Fitting the whole") for line in lines) == 2


@torch.no_grad()
def test_perplexity_is_that_of_the_stock_model_on_the_whole_or_the_cut_text(long_model):
    model = long_model(bos_token_id=1)
    giving = NeedleTest(filler_for(model, np.random.default_rng(0).integers(2, 50, 900)), 1)
    text = Haystack.draw(giving.filler, 700, Lot(0, 0).rng())
    ids = torch.tensor(text.ids)
    is_prose = [all(not 0 <= n - site < 12 for site in text.sites) for n in range(445, 700)]
    assert not all(is_prose)
    for test, given in ((PROSE, ids), (Prose(window=400), torch.cat([ids[:1], ids[-399:]]))):
        (marks,) = giving.run(model, [giving.ask(test, [700])])
        stock = model.model(given[None]).logits[0, -256:-1].log_softmax(-1)[range(255), ids[-255:]]
        assert marks.log_probabilities[0] == pytest.approx(stock.numpy()[is_prose], abs=1e-4)


def test_a_loss_counts_if_it_is_past_the_limit_and_near_is_held_to_the_cut_input():
    def marks(inside, beyond):
        def mark(text, n):
            right = np.arange(100) < 100 * (inside if n <= CONTEXT else beyond) + text % 2
            ending = Ending(n, *[np.zeros(0, int)] * 4)
            return Mark(text, right, ending, Answers(right, right, right))

        return Marks((*(mark(text, n) for text in range(4) for n in (256, CONTEXT, LONGEST)),))

    copy, near = TESTS["copy"], TESTS["near"]
    judge = Judge(None, [Standard(each, Marks(), 0) for each in (copy, near)], CONTEXT, LONGEST)
    before = {copy: marks(0.8, 0), near: marks(0.9, 0)}
    after = {copy: marks(0.75, 0.7), near: marks(0.89, 0.8)}
    losses = [[each.losses for each in judge.comparisons(before, after, x)] for x in (0.03, 0.2)]
    assert losses == [[("inside",), ("beyond",)], [(), ()]]
    assert judge.gains(before, after) and not judge.gains(before, before | {near: after[near]})


@pytest.fixture
def asked(copier_files, monkeypatch, tmp_path):
    """The hand-built copier fails past its context, since its matching planes have turned.

    Its filler is one token, from which a layer's fit can learn nothing.
    """
    monkeypatch.setattr(repairs, "RECIPE", replace(BRIEF, layer_steps=0))
    monkeypatch.setattr(repairs, "LEAST_TEXT", 1000)
    options = "--max-length", 1024, "--samples", 3, "--out", tmp_path / "repaired"
    return "repair", *copier_files, *options


@torch.no_grad()
def test_past_the_limit_nothing_is_written_and_a_higher_one_writes_a_model_that_copies(
    cli, asked, copier_files, monkeypatch, tmp_path
):
    """The copier knows no language, so its perplexity on the filler is given a wide limit."""
    before, own = (
        {path: path.read_bytes() for path in copier_files[0].iterdir()},
        Judge.perplexities,
    )

    def worse(*given):
        return tuple(replace(each, rise=0.04) for each in own(*given))

    with mock.patch.object(Judge, "perplexities", worse):
        done = cli(*asked)
    assert done.status == 1 and not (tmp_path / "repaired").exists()
    assert done.out.startswith("Not repaired. Perplexity inside") and "--max-loss" in done.err

    monkeypatch.setattr(mending, "fit_layer", lambda *_: pytest.fail("fitted twice"))
    monkeypatch.setattr(LongModel, "answers", lambda *_: pytest.fail("measured twice"))
    done = cli(*asked, "--max-loss", 1, "--plot", tmp_path / "p.svg")
    assert done.status == 0 and done.out.startswith("Repaired.\nAt 1,024 tokens: copy goes from")
    assert "llama-server" in done.out and "trained context" in (tmp_path / "p.svg").read_text()
    assert before == {path: path.read_bytes() for path in copier_files[0].iterdir()}
    record = json.loads((tmp_path / "repaired" / "ropeproof.json").read_text())
    assert (record["origin"], record["original"]) == ("repaired", str(copier_files[0]))
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "repaired")
    text = Haystack.draw(filler_for(model.config, [0] * 2000), 1024, np.random.default_rng(9))
    ending = text.far_ending(1024)
    ids = torch.tensor(np.append(text.ids[: ending.start], ending.ids[:2]))[None]
    written = model.generate(ids, cache=model(ids[:, :500]).cache, max_new_tokens=4)
    assert written[0, -4:].tolist() == ending.ids[2:6].tolist()


def test_a_fit_that_comes_out_otherwise_is_run_again(cli, asked, monkeypatch):
    """As when the kept fit has been deleted, and is made again with other rounding."""
    monkeypatch.setattr(Judge, "gains", lambda *_: False)
    first, run = cli(*asked), Mending.run

    def spoiled(*given):
        head = (repaired := run(*given)).model.lm_head
        head.weight = torch.nn.Parameter(-head.weight)
        return repaired

    monkeypatch.setattr(Mending, "run", spoiled)
    again = cli(*asked)
    assert "Resuming" in again.err and "to 0.00 (0%" in again.out and "to 0.00" not in first.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 512}, "context is 512 tokens"),
        ({"max_loss": math.nan}, "share of 0 or more"),
        ({"inputs": [0] * 999}, "too little text"),
        ({"samples": 1}, "one text"),
        ({"hops": 2}, "is for a task's model"),
        ({"task": "letter"}, "is for language models"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_the_fit(copier, options, message, tmp_path):
    given = {"max_length": 1024, "inputs": [0] * 20_000, "out": tmp_path / "out"} | options
    with pytest.raises(InputError, match=message):
        rp.repair(copier, **given)


def test_a_model_that_would_not_fit_is_refused_from_its_configuration(tmp_path, monkeypatch):
    AutoConfig.for_model("mistral", sliding_window=None).save_pretrained(tmp_path / "7b")
    monkeypatch.setattr("ropeproof.verify.context.memory.free_bytes", lambda _: 24e9)
    with pytest.raises(InputError, match=r"about 35\.\d GB"):
        rp.repair(tmp_path / "7b", max_length=2**18, out=tmp_path / "out", dtype="bfloat16")


def test_the_real_runs_share_no_text_and_no_needle_with_the_fit(copier, monkeypatch):
    monkeypatch.setattr(repairs, "LEAST_TEXT", 100)
    seen, unseen = repairs._fillers(LongModel(copier).opened, np.arange(400), 250, chat=False)
    assert (seen.ids.tolist(), unseen.ids.tolist()) == ([*range(150)], [*range(150, 400)])
    assert not set(seen.words) & set(unseen.words)


def test_quick_linear_layers_give_the_usual_gradients():
    layer, inputs = torch.nn.Linear(5, 7), torch.randn(2, 3, 5, requires_grad=True)

    def slopes():
        return torch.autograd.grad(layer(inputs).sin().sum(), [inputs, *layer.parameters()])

    usual = slopes()
    with quick_linear(layer):
        torch.testing.assert_close(slopes(), usual)


@pytest.mark.parametrize("group", [4, math.inf])
@pytest.mark.parametrize("attention", ["fused_attention", "plain_attention"])
@torch.no_grad()
def test_the_baselines_show_the_last_token_far_keys_at_nearer_places(
    group, attention, long_model, random_ids, monkeypatch, pytestconfig
):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    from benchmarks import remapping

    monkeypatch.setattr(remapping, "fused_attention", getattr(remapping, attention))
    model, ids, places = long_model(num_hidden_layers=1), random_ids(1, 100), torch.arange(100)
    grouped = 99 // group - places // group + 20 - 20 // group
    back = torch.where(99 - places < 20, 99 - places, grouped).long()
    stock = model.model(ids, position_ids=99 - back[None], attention_mask=torch.ones_like(ids))
    with remapping.Remapped(model, 20, group).remapping():
        remapped = model.model(ids[:, 60:], cache=model.model(ids[:, :60]).cache)
    assert torch.allclose(remapped.logits[0, -1], stock.logits[0, -1], atol=1e-4)
