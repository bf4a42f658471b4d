"""A statement reaches Coq only if it reads back as a bound that `--bound` would take."""

import random
from pathlib import Path

import pytest
import sympy

from ropeproof.theory import InputError
from ropeproof.theory.exact.evaluation import evaluate
from ropeproof.theory.exact.expressions import parse_formula
from ropeproof.theory.exact.signs import enclose
from ropeproof.theory.support.ranges import Ranges
from ropeproof.verify.coq.checking import read_proof
from ropeproof.verify.coq.reading import read_statement
from ropeproof.verify.coq.terms import formula_of
from ropeproof.verify.coq.theorems import Theorem

STORED = Path(__file__).with_name("format-1")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.v")), ids=lambda path: path.stem)
def test_a_stored_statement_is_written_again_as_it_was(path):
    assert " ".join(str(read_proof(path).statement).split()) in " ".join(path.read_text().split())


BOUND, LENGTHS = "worst >= 1 / n ^ 4.", "2 <= n <= 1000000000000000000"
THETA = "let theta := 4 / 5 in"
EDITS = {
    "index-floor": [
        ("n ^ 4.", "n ^ (5/2).", "after \\^"),
        ("n ^ 4.", "n ^ (2 - 6).", "after \\^"),
        (BOUND, "worst >= 5) \\/ (True.", "not a formula"),
        (BOUND, "False -> worst >= 5.", "inequality"),
        (BOUND, "worst >= (5 / 2)%Z.", "not a formula"),
        (BOUND, "worst >= INR (2 - 3).", "not a formula"),
        (BOUND, "worst >= 1e-9.", "not a formula"),
        (BOUND, "2 >= 1.", "not about worst"),
        (BOUND, "worst >= - A.", "cannot use A"),
        (BOUND, "worst >= 1 / 0.", "`0 <> 0"),
        (BOUND, "worst >= 0 / (n - 2).", "`n - 2 <> 0"),
        (BOUND, "worst >= sqrt (-1).", "`0 <= -1"),
        (BOUND, "worst >= ln (1 - n).", "`0 < 1 - n"),
        (BOUND, "worst <= 1 + Rpower (-1) 3.", "`0 < -1"),
        (BOUND, "worst >= tan (PI / 2).", "`cos \\(PI / 2\\) <> 0"),
        (BOUND, f"worst >= {'(' * 2000}1{')' * 2000}.", "too deeply"),
        ("<> 0 /\\", "<> 0 \\/", "inequality"),
        (LENGTHS, "100 <= n <= 10", "empty"),
        (LENGTHS, "1 <= n <= 1", "has no gap"),
        (LENGTHS, "2 <= n <= 9 /\\ n < 2", "does not have"),
        ("theta m A n in", "theta m A 2 in", "`let worst := index_worst theta m A n in`"),
        ("index_worst theta", "index_best theta", "`let worst := index_worst"),
        ("  n ^ 4 <>", "let worst := 5 in n ^ 4 <>", "does not have"),
        (THETA, f"{THETA} let index_worst := retrieval_best in", "does not have"),
        (THETA, f"{THETA} let theta := 1 in", "does not have"),
        (THETA, "let theta := 1 / 0 in", "divides by zero"),
        (THETA, "let theta := Rpower (-2) 2 in", "`0 < -2"),
        (THETA, "forall theta : R, 1 <= theta <= 1 / 2 ->", "backwards"),
        (THETA, "", "theta has no value"),
        ("16%Z in", "0%Z in", "whole number from 1"),
        ("16%Z in", "33 / 2%Z in", "plain whole number"),
        ("(1 <= A)%Z", "(1 <= A <= 0)%Z", "does not have"),
    ],
    "index-refuted": [
        ("let n := 54%Z", "let n := 1%Z", "has no gap"),
        (THETA, "forall theta : R, 0 <= theta <= 1 ->", "theta has no value"),
    ],
    "retrieval-worst": [
        ("let A := 8%Z", "let A := 1%Z", "with one letter"),
        ("2 * PI / A in", "PI / A in", "`let omega := 2 \\* PI / A in`"),
    ],
    "own-refuted": [
        ("[0; 1] (Offset 1)", "[0; 1] (Offset 10)", "under 11 tokens"),
        ("[0; 1] (Offset 1)", "[0; 1] NoQuery", "target"),
        ("(Offset 1);", "(Match [1]%nat);", "target"),
        ("[0; 1] (Offset 1);", "[0] (Offset 1);", "differ in length"),
        ("[theta] in", "[theta; 1] in", "must have 4 to"),
        ("[sin theta;", "[sin n;", "cannot use n"),
        ("[sin theta;", "[sin theta';", "cannot use theta'"),
    ],
    "own-still": [
        ("Match [1]", "Match [7]", "not in the vocabulary"),
        ("Match [1]", "Match [0; 1; 2]", "no input has a rival"),
        ("let angles : list R := []", "let theta := 1 in let angles : list R := [2]", "angle"),
    ],
}


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [(name, *edit) for name, edits in EDITS.items() for edit in edits],
    ids=lambda text: text[:30],
)
def test_what_coq_would_read_otherwise_is_refused(tmp_path, name, old, new, cause):
    text = (STORED / f"{name}.v").read_text()
    assert old in text
    (path := tmp_path / "edited.v").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=f"writes one: .*{cause}") as refusal:
        read_proof(path)
    assert str(refusal.value).count("\n") == 1


def formula(rng, depth):
    if not depth:
        return rng.choice(["n", "m", "theta", "0", "1", "2", "0.5", "-1", "1e-3", "pi", "e"])
    forms = (
        "({})+({}) ({})-({}) ({})*({}) ({})/({}) ({})^({}) min({},{}) max({},{},1) -({}) ({})^-2"
    )
    calls = [f"{name}({{}})" for name in ("sin", "tan", "cot", "sqrt", "log2", "abs", "ceil")]
    parts = (formula(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice([*forms.split(), *calls]).format(*parts)


def test_any_bound_reads_back_with_the_value_that_it_was_typed_with(head_named):
    rng, head, read = random.Random(0), head_named("index 500000^(-1/64)"), 0
    names = {name: sympy.Symbol(name) for name in ("n", "m", "theta")}
    point = dict(zip(names.values(), map(sympy.Rational, ("7", "16", "4/5")), strict=True))
    for _ in range(150):
        text = formula(rng, 3)
        try:
            value = evaluate(parse_formula(text, "A formula", names), point)
        except InputError:
            continue
        lengths = Ranges(((2, 9), (10, 10), (99, 10**36)), endless=True)
        written = Theorem(head, f"worst >= {text}", lengths, None, False).statement
        assert read_statement(str(written)) == written, text
        meant = evaluate(formula_of(written.bound.right), point)
        assert enclose(meant).overlaps(enclose(value)), text
        read += 1
    assert read > 100
