"""The claims, discrepancy against length, and the matrices. No torch is needed."""

from ropeproof.constructions import index_head, retrieval_head
from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy, parse_angle
from ropeproof.verify.building.plots import plot_matrices
from ropeproof.verify.claims import Claim, check_claims
from ropeproof.verify.discrepancy import discrepancy_table, plot_discrepancy
from ropeproof.verify.report.parts import Draft

INDEX_LENGTHS = "2..1e4"
RETRIEVAL_LENGTHS = "2..3000"
DRAWN_LETTERS, DRAWN_INTEGERS = 3, 4  # few enough to name every dimension


def examine_theory(draft: Draft) -> list[Claim]:
    settings = draft.settings.claims
    index_theta, retrieval_theta = map(
        parse_angle, (settings.index_theta, settings.retrieval_theta)
    )
    for head, lengths in (
        (IndexDiscrepancy(Planes.one(index_theta), settings.integers), INDEX_LENGTHS),
        (RetrievalDiscrepancy(Planes.one(retrieval_theta), settings.letters), RETRIEVAL_LENGTHS),
    ):
        table = discrepancy_table(head, lengths, curve=True)
        draft.save(f"{head.name}-discrepancy", plot_discrepancy(table))
    sizes = {"letters": DRAWN_LETTERS, "integers": DRAWN_INTEGERS}
    draft.save("index-matrices", plot_matrices(index_head(index_theta, **sizes), "Index"))
    retrieval = retrieval_head(retrieval_theta, **sizes)
    draft.save("retrieval-matrices", plot_matrices(retrieval, "Retrieval"))
    return check_claims(settings)
