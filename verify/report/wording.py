"""What `verify` found, in words and tables."""

from typing import TYPE_CHECKING

from ropeproof.verify.showing.text import Lines, Table, percent

if TYPE_CHECKING:
    from ropeproof.verify.report.gathering import Findings


def findings_lines(findings: "Findings") -> Lines:
    columns = ("claim", "verdict", "witness", "corrected")
    rows = (
        [
            *(row[name] for name in columns),
            "our reading" if not row["printed"] else "strict reading" if row["strict"] else "",
        ]
        for row in findings.table()
    )
    yield f"{findings.headline}\n{findings.caveat}\n"
    yield Table((*columns, ""), rows)
    yield "\nwitness: the length of an input that refutes it. corrected: our mended form."
    if not findings.models:
        return
    yield "\nThe bundled trained models, on sampled inputs:"
    yield Table(
        ("task", "accuracy", "constructions", "same-answer", "strict swap", "control"),
        (
            (
                model.task,
                percent(model.accuracy),
                f"{model.counts['construction']} of {len(model.heads)} heads",
                model.counts["same_answer"],
                *(
                    None if share is None else percent(share)
                    for share in (model.swap_in_strict.accuracy, model.swap_in_strict.control)
                ),
            )
            for model in findings.models
        ),
    )
    yield (
        "\nconstructions: heads that match one of the paper's. same-answer: heads that attend to "
        "every token that leads to the answer. strict swap: accuracy with the paper's attention "
        "(one hop, or self) in the matched heads. control: the same with wrong positions."
    )
    yield (
        "\nCertified means proved right in float32 on every instance up to that length, with no "
        "more hops than the model was made for:"
    )
    yield Table(
        ("task", "model", "certified to", "fails at", "sampled accuracy"),
        (
            (
                row.task,
                row.model,
                row.result.certified_length,
                row.result.shortest_failure,
                f"{percent(row.result.sampled.accuracy)} at {row.result.sampled.n}",
            )
            for row in findings.certificates
        ),
    )
