"""A head with a window, against the logits of every input that it can see the target of."""

from itertools import product

import numpy as np
import pytest

from ropeproof.theory import (
    IndexDiscrepancy,
    InputError,
    Planes,
    RetrievalDiscrepancy,
    Rope,
    to_float,
)
from ropeproof.theory.functions import parse_tokens
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.verify.discrepancy import decide_bound, discrepancy_table

PLANES = [Planes.one("0.8"), Planes.one("0.05"), Planes.of(Rope.stored([0.9, 0.02], 1.25), [1, 5])]


def logits(planes, distances, phases=0):
    waves = zip(map(to_float, planes.angles), map(to_float, planes.weights), strict=True)
    return sum(weight * np.cos(phases + angle * np.asarray(distances)) for angle, weight in waves)


def lead(row, position):
    return row[position] - np.delete(row, position).max()


@pytest.mark.parametrize(("planes", "window", "n"), list(product(PLANES, [2, 5, 9], [4, 9, 30])))
def test_index_has_the_gaps_of_the_keys_in_sight(planes, window, n):
    head, distances = IndexDiscrepancy(planes, 6, window=window), np.arange(min(n, window))
    gaps = [lead(logits(planes, distances - offset), offset) for offset in distances[:7]]
    for reading, expected in (("worst", min(gaps)), ("best", max(gaps))):
        assert to_float(head.gap(reading, n)) == pytest.approx(expected)
        tokens = parse_tokens(getattr(head, f"{reading}_input")(n))
        offset = int(tokens[-1]) if tokens[-1].isdigit() else 0
        assert (len(tokens), gaps[offset]) == (n, pytest.approx(expected))
    assert head.least_beta(n) == IndexDiscrepancy(planes, 6).least_beta(len(distances))


@pytest.mark.parametrize(("planes", "window", "n"), list(product(PLANES, [2, 5], [4, 30])))
def test_retrieval_has_the_gaps_of_the_keys_in_sight(planes, window, n):
    head, seen = RetrievalDiscrepancy(planes, 3, window=window), min(n, window)
    keys = np.array([logits(planes, range(seen), letter * 2 * np.pi / 3) for letter in range(3)])
    worst = min(keys[0, e] - np.delete(keys[1:], e, 1).max() for e in range(seen))
    assert to_float(head.worst(n)) == pytest.approx(worst)
    assert to_float(head.best(n)) == pytest.approx(keys[0, 0] - keys[:, 1:].min(0).max())
    tokens = parse_tokens(head.worst_input(n))
    letters = np.array([ord(token[0]) - ord("a") for token in tokens[::-1][:seen]])
    row = keys[letters, range(seen)]
    assert row[letters == 0].min() - row[letters > 0].max() == pytest.approx(worst)
    assert len(tokens) == len(parse_tokens(head.best_input(n))) == n
    assert head.least_beta_all(n) == RetrievalDiscrepancy(planes, 3).least_beta_all(seen)


@pytest.mark.parametrize("planes", [Planes.one("0.0027"), Planes.of(Rope.stored([0.004, 0.001]))])
def test_no_length_past_the_window_is_safe(planes):
    unhidden = RetrievalDiscrepancy(planes).last_safe_length
    for window in (1, 2, 100, unhidden, unhidden + 1, 10**9):
        assert RetrievalDiscrepancy(planes, window=window).last_safe_length == min(window, unhidden)
    assert RetrievalDiscrepancy(Planes.one(0), window=7).last_safe_length == 7


def test_bounds_do_not_carry_a_formula_past_the_window():
    head = RetrievalDiscrepancy(Planes.one("0.0027"), window=100)
    falling = decide_bound(head, "worst <= cos((n-2)*theta) - cos(omega-(n-1)*theta)", "2..140")
    assert (falling.verdict, falling.witness.n, falling.witness.command) == ("refuted", 101, None)
    flat = decide_bound(head, "worst > 0", "2..1e18")
    assert flat.verdict == "proved" and "window of 100" in flat.scope and "match" in flat.scope
    still = RetrievalDiscrepancy(Planes.one(0), window=100)
    assert decide_bound(still, "least_beta >= log(n-1)/(1-cos(omega))", "3..999").witness.n == 101


def test_the_papers_bound_is_not_claimed_past_the_window():
    rows = discrepancy_table(IndexDiscrepancy(Planes.one("0.8"), window=20), [20, 10**6]).rows
    assert [row.within_hypotheses for row in rows] == [True, False]
    assert rows[1].printed_bound < rows[1].worst < rows[1].sharp_bound


@pytest.mark.parametrize("kind", [IndexDiscrepancy, RetrievalDiscrepancy])
def test_a_soft_cap_leaves_no_least_beta(kind):
    head = kind(Planes.one("0.001"), softcap=2.0)
    with pytest.raises(UnavailableError, match="soft-cap"):
        head.least_beta(9)
    result = decide_bound(head, "least_beta < 1e30", "3..9")
    assert result.verdict == "undecided" and "before the soft-cap at 2" in result.scope


def test_a_window_holds_the_query_at_least():
    with pytest.raises(InputError, match="window"):
        IndexDiscrepancy(Planes.one(1), window=0)
