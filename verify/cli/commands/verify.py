"""`ropeproof verify`: check the claims and the bundled models, and write the report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import percent, print_json, print_table, progress, say, say_whole
from ropeproof.verify.support.serialise import plain, write_csv

if TYPE_CHECKING:
    from ropeproof.verify.report.gathering import Findings

app = typer.Typer()


@app.command()
def verify(
    out: options.Out = Path("report"),
    claims_only: Annotated[
        bool, typer.Option("--claims-only", help="Leave out the models.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Add what takes minutes.")] = False,
    index_theta: Annotated[str, typer.Option(help="The Index head's exact angle.")] = "4/5",
    retrieval_theta: Annotated[
        str, typer.Option(help="The Retrieval head's exact angle.")
    ] = "27/10000",
    integers: Annotated[int, typer.Option(help="m, the largest offset.")] = 16,
    letters: Annotated[int, typer.Option(help="A, the number of letters.")] = 8,
    samples: Annotated[int, typer.Option(help="Inputs that each claim's search may try.")] = 50,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    figure_format: Annotated[
        Literal["png", "svg", "pdf"], typer.Option(help="Also save the figures in this format.")
    ] = "png",
    csv: options.Csv = None,
    json: options.Json = False,
) -> None:
    """Check the paper's claims, and write a report.

    Each claim about the Index and Retrieval heads under RoPE is proved, or refuted with an input
    on which it fails. The heads of the bundled trained models are then compared with these
    constructions. It takes about a minute, and needs no network.

    Examples:
      ropeproof verify
      ropeproof verify --claims-only --index-theta pi/8 --out other-angle
    """
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are small; several processes run
    from ropeproof.verify.claims.checking import ClaimSettings
    from ropeproof.verify.report.pages import PAGE
    from ropeproof.verify.report.parts import ReportSettings
    from ropeproof.verify.report.writing import write_report

    claims = ClaimSettings(index_theta, retrieval_theta, integers, letters, samples, seed)
    settings = ReportSettings(claims, claims_only, full, device, figure_format)
    out = out.resolve()
    findings = write_report(out, settings, parallel=True, progress=progress)
    if json:
        print_json(settings.flat(), plain(findings) | {"report": out / PAGE})
    else:
        _show(findings)
        say("\nThe report states each claim, and has the figures:")
        say_whole(str(out / PAGE))
    if csv:
        write_csv(csv, _claim_rows(findings))


def _claim_rows(findings: "Findings") -> list[dict[str, object]]:
    return [
        {
            "claim": claim.id,
            "verdict": claim.verdict,
            "witness": claim.witness and f"n = {claim.witness.n}",
            "corrected": None if claim.corrected is None else claim.corrected.verdict,
            "scope": claim.scope,
            "printed": claim.printed,
            "strict": claim.strict,
        }
        for claim in findings.claims
    ]


def _show(findings: "Findings") -> None:
    columns = ("claim", "verdict", "witness", "corrected")
    rows = (
        [
            *(row[name] for name in columns),
            "our reading" if not row["printed"] else "strict reading" if row["strict"] else "",
        ]
        for row in _claim_rows(findings)
    )
    say(f"{findings.headline}\n{findings.caveat}\n")
    print_table((*columns, ""), rows)
    say("\nwitness: the length of an input that refutes it. corrected: our mended form.")
    if not findings.models:
        return
    say("\nThe bundled trained models, on sampled inputs:")
    print_table(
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
    say(
        "\nconstructions: heads that match one of the paper's. same-answer: heads that attend to "
        "every token that leads to the answer. strict swap: accuracy with the paper's attention "
        "(one hop, or self) in the matched heads. control: the same with wrong positions."
    )
    say(
        "\nCertified means proved right in float32 on every instance up to that length, with no "
        "more hops than the model was made for:"
    )
    print_table(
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
