import numpy as np
import pytest
import torch

from ropeproof.constructions import Head
from ropeproof.theory import InputError, Rope
from ropeproof.verify.heads import (
    HeadReader,
    Input,
    plane_amplitudes,
    plane_weights,
    profile,
    survey,
)
from ropeproof.verify.inputs import tokens
from ropeproof.verify.models import load_model
from ropeproof.verify.models.loading import load_tokenizer


@pytest.fixture(scope="module")
def reader(tiny_model):
    return HeadReader.of(tiny_model().double())


def numbers(profiles):
    return np.array([[p.positional, p.symbolic, p.sink_mass, p.entropy] for p in profiles])


def test_a_survey_is_the_profile_of_each_head(reader, random_ids):
    ids = random_ids(3, 10)
    expected = [
        profile(layer.head(h), "all", layer=index, index=h)
        for index, layer in reader.read(ids).items()
        for h in range(4)
    ]
    found = survey(reader, ids, "all")
    assert [(p.layer, p.head, p.kind, p.plane) for p in found] == [
        (p.layer, p.head, p.kind, p.plane) for p in expected
    ]
    np.testing.assert_allclose(numbers(found), numbers(expected))


def test_inputs_count_equally_at_any_length_query_and_batch_size(reader, random_ids, monkeypatch):
    rows = random_ids(5, 12).tolist()
    given = [Input(tuple(rows[0]), 5), rows[1], Input(tuple(rows[2]), 7), rows[3][:6], rows[4]]
    cut = [rows[0][:6], rows[1], rows[2][:8], rows[3][:6], rows[4]]
    expected = np.mean([numbers(survey(reader, [row])) for row in cut], axis=0)
    monkeypatch.setattr(tokens, "TOKENS_PER_READ", 36)
    np.testing.assert_allclose(numbers(survey(reader, given)), expected, atol=1e-9)


def test_padding_is_left_out(reader):
    padded = {
        "input_ids": torch.tensor([[0, 0, 5, 6, 7], [8, 9, 4, 3, 0]]),
        "attention_mask": torch.tensor([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0]]),
    }
    assert survey(reader, padded) == survey(reader, [[5, 6, 7], [8, 9, 4, 3]])


def test_chosen_layers_alone_are_surveyed(reader, random_ids):
    assert survey(reader, random_ids(2, 6), layers=[1]) == survey(reader, random_ids(2, 6))[4:]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([], "no inputs"),
        (["some text"], "no tokenizer"),
        ([1.5, 2.5, 3.5], "token ids"),
        ([[]], "one token"),
    ],
)
def test_bad_inputs_are_refused(given, cause, reader):
    with pytest.raises(InputError, match=cause):
        survey(reader, given)


@pytest.mark.parametrize(("last", "cause"), [([1, 2], "no two earlier"), ([1, 2, 99], "range")])
def test_a_bad_input_is_refused_before_any_is_run(last, cause, reader):
    with (
        reader.model.model.embed_tokens.register_forward_hook(lambda *_: pytest.fail("it ran")),
        pytest.raises(InputError, match=cause),
    ):
        survey(reader, [[1] * 9, last])


def test_plane_weights_are_mean_products_of_norms(reader, random_ids):
    ids = random_ids(2, 5)
    head = reader.read(ids)[1].head(3)
    q, k = (v.reshape(2, 5, 4, 2).norm(dim=-1) for v in (head.queries, head.keys))
    total = sum(q[b, i] * k[b, j] / (i + 1) for b in (0, 1) for i in range(5) for j in range(i + 1))
    np.testing.assert_allclose(plane_weights(reader, ids, 1, 3), total / total.sum())


def test_amplitudes_include_the_gain_and_the_unrotated_part():
    vectors = np.tile([3.0, 4, 0, 0, 1, 2, 2], (2, 5, 1))
    head = Head(vectors, 2 * vectors, Rope.stored([1, 0.1], gain=2))
    assert plane_amplitudes(head).tolist() == [[4 * 5 * 10, 0, 3 * 6]] * 2


def test_plane_weights_need_a_head_with_planes(tiny_model, random_ids):
    reader = HeadReader.of(tiny_model("smollm3", no_rope_layers=[1, 0]))
    with pytest.raises(InputError, match="uses no RoPE plane"):
        plane_weights(reader, random_ids(1, 5), 1)
    with pytest.raises(InputError, match="no head 4"):
        plane_weights(reader, random_ids(1, 5), 0, 4)
    assert survey(reader, random_ids(1, 5))[-1].symbolic == pytest.approx(1)


def test_pythias_previous_token_head_is_positional():
    name = "EleutherAI/pythia-70m"
    try:
        model, tokenizer = load_model(name), load_tokenizer(name)
    except InputError as error:
        pytest.skip(f"The hub does not answer: {error}")
    ids = [tokenizer.encode("The ferry left at dawn, and by noon the island was out of sight")]
    reader = HeadReader.of(model)
    previous = {
        (index, head): float(mass)
        for index, layer in reader.read(ids).items()
        for head, mass in enumerate(layer.heads.attention_matrix()[0].diagonal(-1, 1, 2).mean(-1))
    }
    kinds = {(p.layer, p.head): p.kind for p in survey(reader, ids, range(6, len(ids[0])))}
    assert len(kinds) == 48
    assert kinds[max(previous, key=previous.get)] == "positional"
