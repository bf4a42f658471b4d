"""What people pass from Python: numpy's integers, ranges as text, the wrong object, threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

import flint
import numpy as np
import pytest

from ropeproof import theory
from ropeproof.constructions import Head
from ropeproof.theory import InputError, Rope, task_named
from ropeproof.theory.support.records import plain
from ropeproof.verify import building, certificates, claims, heads, lengths, matching, training
from ropeproof.verify.models import load_task_model
from ropeproof.verify.probe import LocalModel


def test_numpys_integers_and_whole_floats_are_sizes(stored):
    model = load_task_model("trained", "number")
    calls = [
        lambda n: theory.ladder_gap(n(10), n(30)),
        lambda n: theory.ladder(n(10), n(30)),
        lambda n: claims.ClaimSettings(integers=n(3), samples=n(2), seed=n(1)),
        lambda n: building.build_model(task_named("letter", n(1)), n(20), "built"),
        lambda n: certificates.certify(model, n(130), samples=n(4), seed=n(1)),
        lambda n: lengths.accuracy_curve(model, [n(17), n(130)], n(4), n(1), n(2)),
        lambda n: training.recipe_for("letter", layers=n(1), width=n(8), steps=n(0)).settings(0),
    ]
    for call in calls:
        assert str(call(np.int64)) == str(call(float)) == str(call(int))
    with pytest.raises(InputError, match="samples must be a whole number"):
        lengths.forecast(model, samples=2.5)


def test_lengths_may_be_text_wherever_a_model_is_run(stored):
    model = load_task_model("trained", "number")
    assert [row.n for row in lengths.accuracy_curve(model, "17..19,1e2", 4).rows] == [
        17,
        18,
        19,
        100,
    ]
    [gaps] = matching.study_task(model, 32, lengths="17..18", gap_samples=2).gaps
    assert [row.n for row in gaps.rows] == [17, 18]


def test_the_wrong_kind_of_object_is_refused_with_the_way_to_make_the_right_one(tiny_gptj):
    model = tiny_gptj(task_named("number"))
    for call, remedy in [
        (lambda: certificates.certify(model), 'task="number"'),
        (lambda: certificates.side_by_side(model), 'task="number"'),
        (lambda: lengths.accuracy_curve(model, [17]), 'task="number"'),
        (lambda: lengths.forecast("reference"), 'task="number"'),
        (lambda: matching.study_task(model), 'task="number"'),
        (lambda: matching.study_task(model.config, task="number"), "a loaded model"),
        (lambda: certificates.certify_checkpoint(model, "number"), "a folder or a hub name"),
        (lambda: LocalModel(model), "a folder or a hub name"),
        (lambda: training.train("number", "nowhere"), "recipe_for"),
        (lambda: heads.profile(model), "from_arrays"),
        (lambda: heads.survey(model, __file__), "read_inputs"),
        (lambda: heads.intervene("my-model", {}).__enter__(), "load_model"),
        (lambda: Head.from_arrays(*np.ones((2, 3, 2)), 10_000, pairing="half"), "Rope.geometric"),
        (lambda: Head([[1, 2]], [[1, 2]], Rope(())), "numpy arrays"),
    ]:
        with pytest.raises(InputError, match=remedy):
            call()


def test_several_heads_get_a_profile_each():
    queries, keys = np.random.default_rng(0).normal(size=(2, 20, 3, 12, 8))

    def profile(q, k, **labels):
        head = Head.from_arrays(q, k, Rope.geometric(10_000, 8), pairing="half", scale=4)
        return heads.profile(head, **labels)

    keys[:, 1] = 1  # only position can matter to head 1
    together = profile(queries, keys)
    assert [each.kind == "positional" for each in together] == [False, True, False]
    for index, own in enumerate(together):
        alone = plain(profile(queries[:, index], keys[:, index], index=index))
        assert plain(own) == {name: pytest.approx(value) for name, value in alone.items()}


def test_threads_leave_arbs_precision_as_it_was():
    def gap(theta):
        return theory.to_float(theory.IndexDiscrepancy(theory.Planes.one(theta)).worst(10**18))

    before, interval = flint.ctx.prec, sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            gaps = list(pool.map(gap, (f"1/{q}" for q in range(301, 365))))
    finally:
        sys.setswitchinterval(interval)
    assert flint.ctx.prec == before and min(gaps) > 0
