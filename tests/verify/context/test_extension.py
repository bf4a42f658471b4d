"""A recommendation holds as models are really run, and says what it costs."""

import json
import runpy
import textwrap

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma3Config, Gemma3ForConditionalGeneration

from ropeproof.verify.context import LongModel, NeedleTest, filler_for, search, study_context
from ropeproof.verify.context.advice import advice_sentences, loading_code
from ropeproof.verify.context.extension import _finalist, recommend, split_test
from ropeproof.verify.context.needles import Haystack
from ropeproof.verify.context.passes import Answers
from ropeproof.verify.context.settings import configured, rope_parameters
from ropeproof.verify.context.skills import Scorecard
from ropeproof.verify.context.study import ContextStudy

FILLER = [[0] * 3000]
LENGTHS = [256, 512, 1024]


@pytest.fixture
def brief_search(monkeypatch):
    monkeypatch.setattr(search, "STEPS", (0.5,))
    monkeypatch.setattr(search, "MOST_KNOTS", 2)
    monkeypatch.setattr(search, "SEARCH_TEXTS", 2)
    monkeypatch.setattr(search, "FIRST_TEXTS", 1)
    monkeypatch.setattr(
        search.SettingSearch, "_standard_settings", lambda _: ["dynamic=8", "base=3000"]
    )


def loaded_by(code, folder):
    (folder / "load.py").write_text(textwrap.dedent(code))
    return runpy.run_path(folder / "load.py")["model"]


@torch.no_grad()
def test_the_recommendation_generates_through_a_cache(cli, copier_files, brief_search, tmp_path):
    asked = "--samples", 4, "--lengths", 256, "--target-length", 1000, "--plot", tmp_path / "p.svg"
    done = cli("lengths", *copier_files, *asked)
    assert done.answer.startswith("Recommended: per-plane") and "dynamic" not in done.out
    assert "Perplexity" in (tmp_path / "p.svg").read_text()
    model = loaded_by(done.shown.partition("save_pretrained:\n")[2], tmp_path)
    text = Haystack.draw(filler_for(model.config, FILLER), 1000, 9, 0)
    ending = text.far_ending(1000)
    ids = torch.tensor(np.append(text.ids[: ending.start], ending.ids[:2]))[None]
    cache = model(ids[:, :500]).cache  # within the trained context
    written = model.generate(ids, cache=cache, max_new_tokens=4, do_sample=False)
    assert written[0, -4:].tolist() == ending.ids[2:6].tolist()


def test_nothing_is_recommended_where_nothing_helps(copier, brief_search):
    slow = LongModel(copier).under("base=1e5").model
    found = study_context(slow, [256], text=FILLER, samples=2, target_length=512)
    assert found.finalists[0].accuracy > 0.9 and found.recommended is None
    assert advice_sentences(found)[0].startswith("Nothing is recommended")


def test_a_forecast_recommends_nothing(copier, brief_search):
    found = study_context(
        copier, [256], text=FILLER, samples=4, target_length=1000, forecast_only=True
    )
    assert found.finalists[-1].helps and found.recommended is None
    assert "a forecast confirms no setting" in advice_sentences(found)[0]


def card(near, middle, far, perplexity):
    """Eight texts that differ a little."""

    def results(share, tokens, perplexity=1.0):
        right = np.arange(tokens) < (share * tokens + np.arange(8)[:, None] % 2 - 0.5)
        return Answers(right, np.full(right.shape, -np.log(perplexity)))

    by_length = zip(near, middle, far, perplexity, strict=True)
    four = (
        [results(a, 100), results(b, 600), results(c, 100), results(0, 9, p)]
        for a, b, c, p in by_length
    )
    return Scorecard(LENGTHS, [each for skills in four for each in skills])


def judged(copier, **changed):
    own = dict.fromkeys(["near", "middle", "far"], (0.9, 0.9, 0.1)) | {"perplexity": (20, 20, 20)}
    cards = {"unchanged": card(**own), "new": card(**own | changed)}
    model = LongModel(copier)
    finalists = tuple(_finalist(k, model, True, v, cards["unchanged"]) for k, v in cards.items())
    study = ContextStudy(0.9, 0.45, 8, (), LENGTHS[-1], finalists, recommend(finalists))
    return study.recommended, " ".join(advice_sentences(study))


def test_every_loss_is_said_with_the_recommendation(copier):
    best, words = judged(
        copier,
        near=(0.9, 0.7, 0.8),
        middle=(0.9, 0.9, 0.3),
        far=(0.8, 0.9, 0.6),
        perplexity=(22, 21, 19),
    )
    assert best.accuracy == pytest.approx(
        0, abs=0.01
    )  # all of the middle's right tokens come first
    assert words.startswith("Recommended: new.") and "(0.60 at the easiest)" in words
    assert "a near passage goes from 0.91 to 0.70 at 512" in words
    assert "from the start goes from 0.91 to 0.81 at 256" in words
    assert "perplexity goes from 20.0 to 22.0 at 256" in words and "from the middle" not in words


@pytest.mark.parametrize(
    "changed, why",
    [
        ({"near": (0.4, 0.4, 0.1)}, "no setting gains more than it loses"),
        ({"perplexity": (30, 30, 30)}, "no setting gains more than it loses"),
        ({"far": (0.9, 0.9, 0.15)}, "adds under 0.05"),
    ],
)
def test_a_gain_at_the_target_is_not_enough(copier, changed, why):
    best, words = judged(copier, **{"far": (0.9, 0.9, 0.8)} | changed)
    assert best is None and words.startswith("Nothing is recommended") and why in words


def test_factors_above_the_models_own_are_tried(tiny_model):
    scaled = tiny_model(
        max_position_embeddings=2048, rope_parameters={"rope_type": "linear", "factor": 8.0}
    )
    settings = [*search.SettingSearch(LongModel(scaled), None, 1024)._standard_settings()]
    assert {"linear=4", "linear=10", "linear=16", "base=10000"} <= set(settings)


def with_old_keys(tiny_model, folder):
    tiny_model().save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    del config["rope_parameters"]
    config |= {"rope_theta": 5e5, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    (folder / "config.json").write_text(json.dumps(config))


def multimodal(tiny_model, folder):
    text = tiny_model("gemma3_text", layer_types=["sliding_attention", "full_attention"]).config
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    vision |= {"num_hidden_layers": 1, "image_size": 16, "patch_size": 8}
    config = Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    Gemma3ForConditionalGeneration(config).save_pretrained(folder)


def phi(tiny_model, folder):
    tiny_model("phi3", original_max_position_embeddings=32).save_pretrained(folder)


@pytest.mark.parametrize("save", [with_old_keys, multimodal, phi])
@torch.no_grad()
def test_the_advice_loads_and_saves_the_model_that_was_confirmed(tiny_model, tmp_path, save):
    save(tiny_model, folder := tmp_path / "model")
    own, factors = AutoModelForCausalLM.from_pretrained(folder), [1, 2, 3, 4]
    setting = {
        "rope_type": "longrope",
        "factor": 2,
        "short_factor": factors,
        "long_factor": factors,
    }
    rope = rope_parameters(configured(own.config, setting))
    advised = loaded_by(loading_code(str(folder), None, rope, "float32"), tmp_path)
    advised.save_pretrained(tmp_path / "saved")
    saved, ids = AutoModelForCausalLM.from_pretrained(tmp_path / "saved"), torch.arange(50)[None]
    confirmed = LongModel(own).under(setting).model(ids).logits
    assert torch.equal(advised(ids).logits, confirmed) and torch.equal(saved(ids).logits, confirmed)
    assert not torch.allclose(own(ids).logits, confirmed, atol=1e-3)


def test_the_search_sees_no_text_or_word_of_the_confirmation(copier):
    test = NeedleTest(filler_for(copier.config, [[1] * 512, [2] * 1024]))
    seen, unseen = (part.filler for part in split_test(test, 1024, measured=True))
    assert (set(seen.ids), set(unseen.ids)) == ({1}, {2})
    assert set(seen.words).isdisjoint(unseen.words)
