"""The checks can fail: break a construction, and its verdicts turn."""

from dataclasses import replace

import numpy as np
import pytest

from ropeproof.constructions import index_head, positional_retrieval_head, retrieval_head
from ropeproof.constructions.catalogue import INDEX
from ropeproof.theory import IndexDiscrepancy, LetterTask, Rope, functions
from ropeproof.verify.claims import ClaimSettings
from ropeproof.verify.claims.checking import check_heads, subjects
from ropeproof.verify.claims.paper_heads import PaperIndex, every_input
from ropeproof.verify.claims.softmax import softmax_suffices
from ropeproof.verify.heads import profile

SMALL = ClaimSettings(integers=8, letters=3, samples=5)


def verdicts(names, index=index_head, retrieval=retrieval_head, settings=SMALL):
    one, other = subjects(settings)
    claims = check_heads(replace(one, build=index), replace(other, build=retrieval), names)
    return [claim.verdict for claim in claims]


def edited(build, **edits):
    def broken(*arguments, **options):
        head = build(*arguments, **options)
        return replace(head, **{name: edit(head) for name, edit in edits.items()})

    return broken


def pointing(move):
    def broken(theta, integers, offsets=None, **options):
        moved = [move(s) for s in offsets or range(1, integers + 1)]
        return index_head(theta, integers, offsets=moved, **options)

    return broken


@pytest.mark.parametrize("move", [lambda s: -s, lambda s: s + 1], ids=["sign", "off by one"])
def test_a_wrong_offset(move):
    names = ["index-feasible", "index-bound", "index-bound-worst", "index-positional"]
    assert verdicts(names, pointing(move)) == ["refuted", "undecided", "undecided", "proved"]


def test_one_wrong_offset_that_short_inputs_never_use():
    rare = pointing(lambda s: s + 1 if s == 8 else s)
    (verdict,) = verdicts(["index-feasible"], rare, settings=replace(SMALL, samples=1))
    assert verdict != "proved"
    assert verdicts(["index-feasible"], rare, settings=replace(SMALL, samples=200)) == ["refuted"]


def test_values_too_weak_to_outvote_the_query():
    weak = edited(index_head, w_v=lambda head: head.w_v / 2)
    assert verdicts(["index-feasible", "softmax-suffices"], weak) == ["refuted", "refuted"]


def without_last_row(matrix):
    changed = matrix.copy()
    changed[-1] = 0 * changed[-1]
    return changed


@pytest.mark.parametrize(
    "edits",
    [
        {"residual": lambda head: not head.residual},
        {"readout": lambda head: without_last_row(head.readout)},
        {"embedding": lambda head: without_last_row(head.embedding)},
    ],
    ids=["residual", "one token's read-out", "one token's embedding"],
)
def test_other_wrong_matrices_prove_nothing(edits):
    broken = edited(index_head, **edits), edited(retrieval_head, **edits)
    assert "proved" not in verdicts(["index-feasible", "retrieval-feasible"], *broken)


def test_a_least_beta_that_is_too_large_proves_nothing(monkeypatch):
    least = IndexDiscrepancy.least_beta
    monkeypatch.setattr(IndexDiscrepancy, "least_beta", lambda *given: 2 * least(*given))
    settings = replace(SMALL, retrieval_theta=0)
    assert verdicts(["softmax-suffices"], settings=settings) == ["undecided"]


def test_keys_that_depend_on_the_token():
    assert verdicts(["index-positional"], edited(index_head, w_k=lambda h: h.w_q)) == ["refuted"]


def test_a_retrieval_query_of_the_wrong_sign():
    flipped = edited(retrieval_head, w_q=lambda head: -head.w_q)
    names = ["retrieval-feasible", "retrieval-bound", "retrieval-bound-worst", "nope-retrieval"]
    assert verdicts(names, retrieval=flipped) == ["refuted", *["undecided"] * 3]


@pytest.mark.parametrize("others", [{"retrieval_theta": 0}, {"index_theta": 0}])
def test_beta_just_below_the_least(others):
    heads = subjects(replace(SMALL, **others))
    assert softmax_suffices(*heads, ratio=1 + 1e-6).verdict == "proved"
    claim = softmax_suffices(*heads, ratio=1 - 1e-6)
    assert claim.verdict == "refuted"
    assert f"--beta {claim.witness.numbers['beta']}" in claim.witness.replay


def test_a_wrong_closed_form_proves_nothing(monkeypatch):
    monkeypatch.setattr(IndexDiscrepancy, "best", IndexDiscrepancy.worst)
    assert verdicts(["index-bound"]) == ["undecided"]


def test_a_function_that_does_not_follow_the_pointers(monkeypatch):
    monkeypatch.setattr(PaperIndex, "construction", replace(INDEX, function=functions.reflexive))
    assert verdicts(["decomposition"]) == ["undecided"]


def test_the_decomposition_needs_more_than_a_proper_input():
    tokens = ["c1", "bc", "c2", "ab"]
    assert functions.is_proper(tokens)
    assert not functions.is_proper(functions.retrieval(tokens))


def test_the_counter_head_works_with_sharp_attention_by_position_too():
    uniform = positional_retrieval_head(3, 2)
    same_for_all = np.outer([0, 1], np.arange(uniform.w_q.shape[1]) < len(uniform.vocabulary))
    head = replace(uniform, w_q=same_for_all, w_k=same_for_all, rope=Rope.stored([0.8]))
    inputs = every_input(head.vocabulary, functions.is_proper)[3]
    outputs = head.decode(head.run(inputs, beta=10, position=-1).outputs)
    assert len(inputs) > 10_000 and outputs == [
        functions.retrieval(tokens)[-1] for tokens in inputs
    ]
    assert profile(head.on(inputs[:8], beta=10)).is_pure()


def test_retrieval_is_pure_by_the_scores_of_footnote_3():
    task = LetterTask()
    head = retrieval_head("0.0027", integers=task.integers, letters=task.letters)
    found = profile(head.on(task.sample(32, np.random.default_rng(0)).ids - 1, beta=10))
    assert found.symbolic > 0.9999 and found.positional < 0.0001
