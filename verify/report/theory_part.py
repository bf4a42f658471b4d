"""The claims, discrepancy against length, and the matrices. No torch is needed."""

from ropeproof.constructions import index_head, retrieval_head
from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy, parse_angle
from ropeproof.verify.building import plot_matrices
from ropeproof.verify.claims import Claim, check_claims
from ropeproof.verify.discrepancy import discrepancy_table, plot_discrepancy
from ropeproof.verify.report.parts import Draft

INDEX_LENGTHS = "2..1e4"
RETRIEVAL_LENGTHS = "2..3000"
POINTS = 60


def examine_theory(draft: Draft) -> list[Claim]:
    settings = draft.settings.claims
    index_theta, retrieval_theta = map(
        parse_angle, (settings.index_theta, settings.retrieval_theta)
    )
    for head, lengths in (
        (IndexDiscrepancy(Planes.one(index_theta), settings.integers), INDEX_LENGTHS),
        (RetrievalDiscrepancy(Planes.one(retrieval_theta), settings.letters), RETRIEVAL_LENGTHS),
    ):
        table = discrepancy_table(head, lengths, POINTS, curve=True)
        draft.save(f"{head.name}-discrepancy", plot_discrepancy(table))
    drawn = {  # alphabets small enough to name every dimension
        "index": index_head(index_theta, integers=4, letters=3),
        "retrieval": retrieval_head(retrieval_theta, letters=3, integers=1),
    }
    for name, matrices in drawn.items():
        draft.save(f"{name}-matrices", plot_matrices(matrices, name.capitalize()))
    return check_claims(settings)
