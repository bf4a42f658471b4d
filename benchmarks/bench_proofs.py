"""Exporting a bound and having Coq check it, beside the same for one length. It needs Coq."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Case
from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy
from ropeproof.verify.coq import check_proof, export_proof
from ropeproof.verify.discrepancy import decide_bound


def _checked(head, bound, lengths):
    def work():
        with TemporaryDirectory() as folder:
            export_proof(path := Path(folder, "bound.v"), head, decide_bound(head, bound, lengths))
            assert check_proof(path).accepted

    return work


def index():
    return _checked(IndexDiscrepancy(Planes.one("0.8")), "worst <= 2*pi^2/n^2", "2..1e18")


def retrieval():
    head = RetrievalDiscrepancy(Planes.one("0.0027"))
    return _checked(head, "worst >= -2 + 1e-5/n^3", "2..1e18")


def one_length():
    return _checked(IndexDiscrepancy(Planes.one("0.8")), "worst > 0", "2")


CASES = {
    "index": Case(
        "export and check a ceiling on Index, to n = 1e18", index, "n = 2 alone", one_length
    ),
    "retrieval": Case(
        "export and check a floor on Retrieval, to n = 1e18", retrieval, "n = 2 alone", one_length
    ),
}
