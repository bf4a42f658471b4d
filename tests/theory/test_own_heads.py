"""A head of the user's own, against every input in plain numpy and against the built-in heads."""

from itertools import product

import numpy as np
import pytest
import sympy
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from ropeproof.constructions import index_head, retrieval_head
from ropeproof.theory import (
    IndexDiscrepancy,
    InputError,
    OwnHead,
    Planes,
    RetrievalDiscrepancy,
    Rope,
    sign,
    to_float,
)
from ropeproof.theory.discrepancy.base import unspell
from ropeproof.theory.discrepancy.orbit import _least_residue
from ropeproof.theory.exact.balls import ball
from ropeproof.theory.exact.regions import N
from ropeproof.theory.own import softmax as contests
from ropeproof.theory.own.extremes import Envelope

ANGLES = ["0", "1", "0.8", "0.01", "-3", "pi/2", "2*pi/5", "pi", "2*pi*sqrt(2)"]
NAMES = ["a", "B", "$c"]


@st.composite
def files(draw, tokens=3, planes=(0, 1, 1, 2)):
    """Small whole entries, so that many keys vanish, repeat or tie."""
    names = [*NAMES, *map(str, range(tokens))][:tokens]
    angles = [draw(st.sampled_from(ANGLES)) for _ in range(draw(st.sampled_from(planes)))]
    shape = 2 * len(angles) + draw(st.integers(not angles, 1)), tokens
    rng, size = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 9]))
    w_q, w_k = (rng.integers(-size, size + 1, shape).tolist() for _ in "qk")
    subsets = st.lists(st.sampled_from(names), min_size=1, max_size=tokens - 1, unique=True)
    kind, wants = draw(st.sampled_from([("offset", st.integers(0, 3)), ("match", subsets)]))
    target = {kind: draw(st.dictionaries(st.sampled_from(names), wants, min_size=1))}
    return {"vocabulary": names, "angles": angles, "w_q": w_q, "w_k": w_k, "target": target}


def plain_logits(file, n):
    """(query, key, distance), by turning each query with a rotation matrix."""
    queries = np.array(file["w_q"], float).T[:, None].repeat(n, 1)
    for plane, angle in enumerate(file["angles"]):
        turned = np.arange(n) * float(sympy.sympify(angle))
        x, y = queries[..., 2 * plane].copy(), queries[..., 2 * plane + 1].copy()
        queries[..., 2 * plane] = np.cos(turned) * x - np.sin(turned) * y
        queries[..., 2 * plane + 1] = np.sin(turned) * x + np.cos(turned) * y
    return np.einsum("qdr,rk->qkd", queries, np.array(file["w_k"], float))


def enumerated(file, n):
    """Each valid input, with its logits by distance and which of them are wanted."""
    names, table = file["vocabulary"], plain_logits(file, n)
    [(kind, wants)] = file["target"].items()
    found = {}
    for ids in product(range(len(names)), repeat=n):
        if (asked := wants.get(names[ids[0]])) is not None:
            wanted = (
                np.arange(n) == asked
                if kind == "offset"
                else np.isin([names[i] for i in ids], asked)
            )
            if 0 < wanted.sum() < n:
                found[tuple(names[i] for i in ids[::-1])] = table[ids[0], ids, range(n)], wanted
    return found


@settings(max_examples=120)
@given(files(), st.integers(2, 5))
def test_the_gaps_their_inputs_and_the_least_beta_are_those_of_enumeration(file, n):
    head, inputs = OwnHead.of(file).gaps(), enumerated(file, n)
    assert bool(inputs) == (n >= head.shortest)
    if not inputs:
        return
    leads = {key: x[wanted].max() - x[~wanted].max() for key, (x, wanted) in inputs.items()}
    tops = {key: np.diff(np.sort(x))[-1] for key, (x, _) in inputs.items()}
    worst, best = to_float(head.worst(n)), to_float(head.best(n))
    assert [min(leads.values()), leads[unspell(head.worst_input(n))]] == pytest.approx(
        [worst] * 2, abs=1e-9
    )
    assert [max(tops.values()), tops[unspell(head.best_input(n))]] == pytest.approx(
        [best] * 2, abs=1e-9
    )
    low, _ = head.beta_range(n)
    assert (low == np.inf) == (worst <= 0)


@st.composite
def working_files(draw):
    """A match that unrotated rows decide, so that some β is enough."""
    file = draw(files(planes=(1, 2)))
    rows = 2 * len(file["angles"])
    small = np.array(file["w_q"][:rows]) / 400
    file["w_q"] = [*small.round(4).tolist(), *np.eye(3, dtype=int).tolist()]
    file["w_k"] = [
        *file["w_k"][:rows],
        *np.eye(3, dtype=int)[draw(st.permutations(range(3)))].tolist(),
    ]
    wanted = {name: [NAMES[file["w_k"][rows + i].index(1)]] for i, name in enumerate(NAMES)}
    return file | {"target": {"match": wanted}}


@settings(max_examples=25)
@given(working_files(), st.integers(3, 5))
def test_the_least_beta_is_where_the_hardest_input_gets_half(file, n):
    low, high = OwnHead.of(file).gaps().beta_range(n)
    inputs = enumerated(file, n).values()
    shares = [min(softmax(b * x)[wanted].sum() for x, wanted in inputs) for b in (low, high)]
    assert shares[0] < 0.5 < shares[1] and high < low * (1 + 1e-6)


@settings(max_examples=15)
@given(working_files())
def test_the_leading_rivals_alone_enclose_the_full_sum(file):
    full = OwnHead.of(file).gaps().beta_range(300)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contests, "MOST_SUMMED", 2)
        low, high = OwnHead.of(file).gaps().beta_range(300)
    assert 0 < low <= full[1] and full[0] <= high < 3 * low


@settings(max_examples=60)
@given(
    files(tokens=6, planes=(1, 1, 2)),
    st.integers(2, 20_000),
    st.sampled_from([1, -1]),
    st.sampled_from([1, -1]),
)
def test_the_extreme_distances_are_those_of_a_plain_scan(file, most, pick, sought):
    extremes = OwnHead.of(file).gaps()._extremes
    found = extremes.top(Envelope(0, tuple(range(6)), pick, sought), most, 2)
    plain = sought * pick * (pick * plain_logits(file, most + 1)[0]).max(0)
    heights = [sought * float(each.logit.ball) for each in found]
    assert heights == pytest.approx(
        np.sort(plain[1:])[:-3:-1], abs=1e-8
    )  # angles of 2e5, in doubles
    assert len({each.distance for each in found}) == 2


@given(st.integers(2, 200), st.integers(0, 10**4), st.integers(0, 10**4), st.integers(1, 300))
def test_the_least_residue(size, step, start, count):
    plain = min((start + x * step) % size for x in range(count))
    assert _least_residue(step % size, start % size, size, count) == plain


@settings(max_examples=30)
@given(files(), st.integers(4, 12), st.integers(0, 40))
def test_the_limits_on_a_span_hold_at_each_of_its_lengths(file, first, more):
    head, last = OwnHead.of(file).gaps(), first + more
    for reading, end in product(("worst", "best"), (last, None)):
        floors, ceilings = head.between(reading, first, end)
        for n in {first, (first + last) // 2, last}:
            value = to_float(head.gap(reading, n))
            lows, highs = (
                [float(ball(x, {N: arb(n)})) for x in side] for side in (floors, ceilings)
            )
            assert max(lows) - 1e-9 <= value <= min(highs) + 1e-9
        assert sign(head.gap(reading, head.since(reading, last)) - head.gap(reading, last)) == 0


@pytest.mark.parametrize("theta", ["0.8", "2*pi/17"])
def test_index_as_a_file_gives_the_built_in_figures(theta):
    built = IndexDiscrepancy(Planes.one(theta), 4)
    matrices, offsets = index_head(theta, 4, 1, backend="sympy"), {str(s): s for s in range(1, 5)}
    every = matrices.with_target({"offset": offsets | {"a": 0}}).gaps()
    integers = matrices.with_target({"offset": offsets}).gaps()
    for n in (2, 3, 9, 54, 10**6, 10**18):
        assert sign(every.worst(n) - built.worst(n)) == sign(every.best(n) - built.best(n)) == 0
        assert integers.least_beta(n) == pytest.approx(built.least_beta(n), rel=1e-6)


def test_index_on_several_planes_as_a_file():
    rope = Rope.geometric(100, 6)
    own = index_head(rope, 2, 1, backend="sympy").with_target({"offset": {"1": 1, "2": 2, "a": 0}})
    built = IndexDiscrepancy(Planes.of(rope), 2)
    assert all(sign(own.gaps().worst(n) - built.worst(n)) == 0 for n in (17, 5000, 10**5))


@pytest.mark.parametrize("theta", ["0.0027", "0"])
def test_retrieval_as_a_file_gives_the_built_in_figures(theta):
    matrices, built = (
        retrieval_head(theta, 4, 1, backend="sympy"),
        RetrievalDiscrepancy(Planes.one(theta), 4),
    )
    names = matrices.vocabulary
    wants = {x: [y for y in names if y[0] == x[1]] for x in names if x[1].isalpha()}
    own = matrices.with_target({"match": wants}).gaps()
    assert all(sign(own.worst(n) - built.worst(n)) == 0 for n in (2, 17, 292, 293, 10**18))
    assert all(sign(own.best(n) - built.best(n)) == 0 for n in (2, 17, 292))
    assert own.last_safe_length == built.last_safe_length
    if theta == "0":
        assert own.least_beta(10**18) == pytest.approx(built.least_beta(10**18), rel=1e-6)


def test_a_name_that_starts_with_a_tilde_is_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="cannot be read"):
        OwnHead.read("~draft.json")
    (tmp_path / "~draft.json").write_text(
        '{"vocabulary": ["x"], "angles": [], "w_q": [[1]], "w_k": [[1]], "target": {"offset": 0}}'
    )
    assert OwnHead.read("~draft.json").vocabulary == ("x",)
