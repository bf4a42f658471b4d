"""Against the real kernel. `make proofs` runs these, on one build of the library."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sympy

from ropeproof.theory.exact import enclose, midpoint
from ropeproof.verify.coq import AXIOMS
from ropeproof.verify.coq.checking import confirm_bound, confirm_theory, read_proof
from ropeproof.verify.coq.kernel import RejectedError, kernel

pytestmark = pytest.mark.coq
OPENING = "From Ropeproof Require Import Hints Bounds.\n"
CORRECTED = "min(1-cos(theta), 2*pi^2/(max(floor(n/2), n-1-m)+1)^2)"
BOUNDS = [
    ("index 0.8", "best >= 0.001/n^3", "2..100,1000,5000..1e18"),
    ("index 0.8", "sqrt(worst) <= 5/ceil(n-0.5)", "2..1000"),
    ("index 0.8", f"best <= {CORRECTED}", "2..inf"),
    ("index 0.8", "worst*n^2 <= 2*pi^2", "2..inf", "0..pi"),
    ("index 0.8", "worst >= theta^2/3", "2..40", "0.01..0.1"),
    ("index 0.8", "worst > 0", "2..inf"),
    ("index pi*(sqrt(5)-1)", "worst >= 1/n^2", "2..inf"),
    ("index 2*pi/17", "worst >= 2*sin(pi/n)^2", "17"),
    ("index 0.8", "worst > 0", "2..inf", "0.1..1", "refuted"),
    ("index 0.8", "best <= min(1-cos(theta), 2*pi^2/n^2)", "17..1e18", None, "refuted"),
    ("retrieval 0.0027", "worst >= -2 + 1/n^4", "2..1e18"),
    ("retrieval 0.0027", "best >= 1 + cos(omega/2) + 1e-6/n^3", "2..1e18"),
    ("retrieval 0.8 5", "best <= 1 + cos(omega/2) + 10/n", "2..1e6"),
    ("retrieval 0.0027", "worst <= 1-cos(omega-(n-1)*theta)", "2..inf"),
    ("retrieval 0", "worst >= 1-sqrt(2)/2", "2..inf"),
    ("retrieval 1e-9", "best >= 2-(n*theta)^2/2", "2..1e8"),
    ("retrieval 0.0027", "worst > 0", "2..1000", None, "refuted"),
    ("previous 0.8", "worst >= 1/n^4", "2..1e18"),
    ("still", "worst >= 0.1", "2..inf"),
    ("mixed 0.3 9", "worst >= fun/4", "2..inf"),
    ("planes 0.8", "worst >= 0.1", "2..1000", None, "refuted"),
]


@pytest.fixture(scope="module")
def coq():
    with kernel(timeout=1200) as started:
        started.run("Start", OPENING)
        yield started


def compile_all(coq, texts):
    """In two files, since loading the library takes longer than most proofs."""

    def compile_half(half):
        bodies = (text.removeprefix(OPENING) for text in texts[half::2])
        modules = (f"Module M{i}.\n{body}End M{i}.\n" for i, body in enumerate(bodies))
        coq.run(f"Half{half}", OPENING + "".join(modules))

    with ThreadPoolExecutor() as pool:
        [*pool.map(compile_half, (0, 1))]


def test_exported_proofs_and_refutations_compile(coq, exported):
    compile_all(coq, [exported(*case).read_text() for case in BOUNDS])


def test_proofs_of_format_1_still_compile(coq):
    stored = sorted(Path(__file__).with_name("format-1").glob("*.v"))
    assert stored
    compile_all(coq, [read_proof(path)[1] for path in stored])


def gap_of(head, reading, n):
    return sympy.Rational(midpoint(enclose(head.gap(reading, n), 60)))


def pinned(exported, head_named, head, reading, n):
    """That the gap, as Coq defines it, is Python's to nine digits."""
    gap = gap_of(head_named(head), reading, n)
    return exported(head, f"abs({reading} - {gap}) <= abs({gap})/10^9", [n]).read_text()


def test_coq_confirms_a_sample_of_pythons_gaps(coq, exported, head_named):
    rng, texts = random.Random(0), []
    for kind, size in (
        [("index", 30)] * 6 + [("retrieval", 9)] * 6 + [("previous", 0), ("mixed", 9)]
    ):
        head = f"{kind} {rng.randint(1, 3000)}/1000 {rng.randint(2, size) if size else ''}"
        n = rng.randint(2, 40 if kind == "mixed" else 10 ** rng.choice([1, 2, 6, 18]))
        texts += [pinned(exported, head_named, head, reading, n) for reading in ("worst", "best")]
    compile_all(coq, texts)


def test_a_swap_of_best_and_worst_is_caught(coq, exported, head_named):
    text = pinned(exported, head_named, "index 0.8", "worst", 54)
    with pytest.raises(RejectedError):
        coq.run("Swapped", text.replace("index_worst theta", "index_best theta"))


def confirm(coq, path, text):
    path.write_text(text)
    return confirm_bound(*read_proof(path), coq)


def test_a_bound_is_accepted_and_a_false_constant_in_it_is_not(coq, exported):
    path = exported("index 0.8", "worst >= 1/n^4", "2..1e18")
    text = path.read_text()
    assert set(AXIOMS) <= set(confirm(coq, path, text))
    with pytest.raises(RejectedError, match="Numerical evaluation failed"):
        confirm(coq, path, text.replace("worst >= 1 / n", "worst >= 100 / n"))


FALSE = "Theorem bound : index_worst 1 1 1 2 = 9."
LOOP = "Unset Guard Checking. Fixpoint loop (k : nat) : False := loop k."


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{FALSE} Admitted.", "assumes Exported.bound"),
        (
            f"Module Uint63. Axiom oops : False. End Uint63.\n{FALSE} destruct Uint63.oops. Qed.",
            "assumes Exported.Uint63.oops",
        ),
        (f"{LOOP}\n{FALSE} destruct (loop O). Qed.", "assumes Exported"),
        (
            f"Definition index_worst (a b c d : Z) := 9.\n{FALSE} reflexivity. Qed.",
            "expected to have type",
        ),
        (f"{FALSE} Abort. Definition bound := I.", "expected to have type"),
    ],
)
def test_no_trick_gets_a_false_statement_accepted(coq, tmp_path, text, reason):
    with pytest.raises(RejectedError, match=reason):
        confirm(coq, tmp_path / "trick.v", f"From Ropeproof Require Import Bounds.\n{text}\n")


SMALL_THEORY = {
    "Statements": "Definition fact := 1 = 1.",
    "Theorems": "From Ropeproof Require Statements.\nTheorem fact : Statements.fact. easy. Qed.",
    "Examples": "Definition can_be_met (P : Prop) := True.\nExample fact : True. easy. Qed.",
}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"Aside": "Lemma unused : False. Admitted."}, "assumes Aside.unused"),
        ({"Theorems": "Theorem fact : 2 = 2. easy. Qed."}, "expected to have type"),
        ({"Examples": "Definition can_be_met (P : Prop) := True."}, "Examples.fact"),
    ],
)
def test_the_theory_fails_on_an_admitted_weakened_or_unmet_theorem(tmp_path, change, reason):
    for name, text in (SMALL_THEORY | change).items():
        (tmp_path / f"{name}.v").write_text(text)
    with kernel(60, tmp_path) as coq:
        if reason is None:
            assert confirm_theory(coq) == ()
        else:
            with pytest.raises(RejectedError, match=reason):
                confirm_theory(coq)
