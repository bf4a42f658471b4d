"""A probe's result in words."""

from typing import TYPE_CHECKING

from ropeproof.verify.showing.text import Lines, Table, percent

if TYPE_CHECKING:
    from ropeproof.verify.probe.experiment import ProbeResult


def probe_lines(result: "ProbeResult") -> Lines:
    if result.dry_run:
        yield f"Nothing was sent: a real run would make {result.requests:,} requests."
        return
    yield f"{_answer(result)}\n"
    columns = ("task", "n", "accuracy", "low", "high", "answered", "failed", "not_one_token")
    rows = ([getattr(row, name) for name in columns] for row in result.rows)
    yield Table(columns, rows, digits=3)
    yield (
        "\nn: the letters or pairs in a question. low and high: a 95% interval. A failed request "
        "is left out, and a reply that is not one token counts as wrong."
    )
    screen = result.screen
    if screen.passed is None:
        yield "\nThe screen could not be run: no letter question at 16 targets was answered."
    else:
        outcome = (
            "passes the screen"
            if screen.passed
            else "fails the screen, so it would not count in the paper"
        )
        yield (
            f"\nThe model {outcome}: {screen.measured.accuracy:.1%} on the letter task at "
            f"16 targets, where {screen.needed:.0%} is needed."
        )
    for reason, count in result.failures.items():
        yield f"{count} failed, and will be retried by a rerun: {reason}"


def _answer(result: "ProbeResult") -> str:
    """Of each task's longest questions that were answered."""
    longest = {
        row.task: f"{percent(row.accuracy)} on the {row.task} task at n = {row.n}"
        for row in sorted(result.rows, key=lambda row: row.n)
        if row.accuracy is not None
    }
    if not longest:
        return "No accuracy was measured: no question of these lengths was answered."
    screen = {True: "passes", False: "fails", None: "could not be given"}[result.screen.passed]
    scores = " and ".join(longest.values())
    return f"On sampled questions, the model scores {scores}; it {screen} the paper's screen."
