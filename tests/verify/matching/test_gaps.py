from dataclasses import replace

import numpy as np
import pytest

from ropeproof.constructions import Head, index_head, retrieval_head
from ropeproof.theory import InputError, Rope, task_named
from ropeproof.verify.heads import HeadReader, Input
from ropeproof.verify.matching import head_gap, match_head, match_task, study_inputs, task_gaps
from ropeproof.verify.matching.gaps import input_gaps, probe_gaps
from ropeproof.verify.models import TaskModel

NUMBER, LETTER = task_named("number"), task_named("letter")


def test_the_papers_index_head_has_the_theorys_gap(rng):
    instances = NUMBER.sample(32, rng, length=100)
    head = index_head(0.8, 16, 120).on(instances.ids - 1, 1e5)
    [row] = head_gap(head, match_head(head, instances, NUMBER), instances, NUMBER).rows
    assert [row.least, row.median, row.construction] == pytest.approx([1.56691352309e-4] * 3)
    assert (row.n, row.ahead, row.least_raw) == (100, 1, pytest.approx(1e5 * row.least))


def test_retrieval_goes_negative_past_its_safe_length_but_never_below_worst(rng):
    short, long = (LETTER.sample(32, rng, length=n) for n in (17, 300))
    heads = [retrieval_head(0.0027).on(each.ids - 1, 50) for each in (short, long)]
    match = match_head(heads[0], short, LETTER)
    [safe], [broken] = (
        head_gap(h, match, i, LETTER).rows for h, i in zip(heads, (short, long), strict=True)
    )
    assert safe.construction == pytest.approx(0.262195406289)
    assert broken.construction == pytest.approx(-0.308548461721)
    assert broken.construction <= broken.least < 0 < safe.construction <= safe.least


def test_gaps_agree_with_the_stock_models_attention(tiny_gptj):
    model = TaskModel.of(tiny_gptj(NUMBER, n_head=2, attn_implementation="eager"), NUMBER)
    match = replace(match_task(model, 16)[3], pattern="1-hop")
    [row] = task_gaps(model, [match], [25], samples=9, seed=4)[0].rows
    instances = NUMBER.sample(9, np.random.default_rng([4, 25]), 25)
    attentions = model.model(model.encode(instances.ids), output_attentions=True).attentions
    logits = attentions[1][:, 1, -1].log().detach().numpy()
    gaps = [
        own[i] - np.delete(own, i).max()
        for own, i in zip(logits, instances.paths[:, 1], strict=True)
    ]
    assert (row.least_raw, row.median_raw) == pytest.approx((min(gaps), np.median(gaps)), abs=1e-5)


@pytest.mark.parametrize("name", ["number", "letter"])
def test_built_models_keep_their_gap_past_their_table_of_angles(name, built):
    model = built(name, hops=1)
    length = model.model.config.n_positions + 1
    [curve] = task_gaps(model, match_task(model, 16), [17, length], samples=4)
    assert [row.n for row in curve.rows] == [17, length]
    first = curve.rows[0]
    assert first.least >= first.construction - 1e-4 > 0  # float32 weights


def test_a_previous_token_head_has_the_gap_of_index_on_its_planes(previous_token_llama):
    reader = HeadReader.of(previous_token_llama)
    [curve] = probe_gaps(reader, [study_inputs(reader).matches[6]], [64, 8, 700], 2, 0)
    assert (curve.compared_with, [row.n for row in curve.rows]) == ("index", [8, 64, 700])
    for row in curve.rows:
        assert row.least == pytest.approx(row.construction, abs=1e-4)  # float32 angles


def test_users_inputs_give_a_row_a_length(previous_token_llama):
    inputs = [Input(tuple(range(n)), query=5, target=3) for n in (9, 9, 20)] + [Input((1, 2, 3))]
    match = replace(study_inputs(previous_token_llama).matches[6], pattern="target")
    [curve] = input_gaps(HeadReader.of(previous_token_llama), [match], inputs, inputs)
    assert [(row.n, row.samples, row.ahead) for row in curve.rows] == [(9, 2, 0), (20, 1, 0)]


def test_a_silent_head_has_no_gap_and_no_planes(rng):
    instances = NUMBER.sample(16, rng)
    head = Head(np.zeros((16, 17, 2)), np.zeros((16, 17, 2)), Rope.stored([1]))
    [row] = head_gap(head, match_head(head, instances, NUMBER), instances, NUMBER).rows
    assert (row.least, row.median_raw, row.construction) == (0, 0, None)


def test_too_much_work_is_refused(index_llama):
    with pytest.raises(InputError, match="limit"):
        task_gaps(index_llama, [], [30_000], samples=1000)
