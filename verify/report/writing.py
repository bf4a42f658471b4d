"""The report of `ropeproof verify`, on the paper's claims and the bundled models."""

import shlex
from dataclasses import replace
from pathlib import Path

from ropeproof.constructions import index_head, retrieval_head
from ropeproof.theory import task_named
from ropeproof.theory.exact.angles import parse_angle
from ropeproof.theory.support.arguments import checked
from ropeproof.verify.report.examples import token_rows
from ropeproof.verify.report.gathering import Findings, gather
from ropeproof.verify.report.pages import finish, page_in, render, report_folder
from ropeproof.verify.report.parts import Draft, ReportSettings
from ropeproof.verify.support.progress import Progress, silent


@checked
def write_report(
    out: Path | str,
    settings: ReportSettings | None = None,
    *,
    parallel: bool = False,
    progress: Progress = silent,
) -> Findings:
    """Check everything, and write the folder `out`. It may replace only an earlier such report.

    `parallel` starts two more processes, so a script needs its `if __name__ == "__main__":` guard.
    """
    settings = settings or ReportSettings()
    with report_folder(out, "claims") as folder:
        draft = Draft(settings, folder)
        findings = gather(draft, parallel, progress)
        finish(folder, render_page(draft, findings), settings.flat(), findings)
    return replace(findings, page=page_in(out), settings=settings.flat())


def render_page(draft: Draft, findings: Findings) -> str:
    angles = draft.settings.claims
    return render(
        "page.html.jinja",
        draft.folder,
        claims=[*findings.claims],  # jinja takes a false list for an empty one
        models=findings.models,
        certificates=findings.certificates,
        by_id={claim.id: claim for claim in findings.claims},
        headline=findings.headline,
        caveat=findings.caveat,
        settings=draft.settings,
        tasks=[task_named(name) for name in ("number", "letter")],
        index=token_rows(index_head(parse_angle(angles.index_theta), integers=4, letters=3)),
        retrieval=token_rows(
            retrieval_head(parse_angle(angles.retrieval_theta), letters=3, integers=1)
        ),
        command=_command(draft.settings),
    )


def _command(settings: ReportSettings) -> str:
    """The command that writes this report again."""
    words, defaults = ["ropeproof", "verify"], ReportSettings().flat()
    for name, value in settings.flat().items():
        if value != defaults[name]:
            option = f"--{name.replace('_', '-')}"
            words += [option] if value is True else [option, str(value)]
    return shlex.join(words)
