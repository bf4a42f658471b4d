"""`ropeproof repair`: a copy of a trained model that stays right on long inputs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import typer

from ropeproof.theory import RunError
from ropeproof.verify import Verdict
from ropeproof.verify.cli import options
from ropeproof.verify.cli.certificate_reports import standing
from ropeproof.verify.cli.output import percent, print_json, print_table, progress, say, say_whole
from ropeproof.verify.support.serialise import plain, write_csv

if TYPE_CHECKING:
    from ropeproof.verify.lengths.curve import TaskPoint
    from ropeproof.verify.repair.edits import Change
    from ropeproof.verify.repair.repairs import Repair

app = typer.Typer()


@app.command()
def repair(
    model: options.Model,
    task: options.TaskOption,
    length: options.MaxLength,
    out: options.Out,
    answer: options.Answer = "anywhere",
    hops: options.Hops = None,
    samples: options.Samples = 1024,
    prefixes: options.Prefixes = 8,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Edit a copy of a trained model to work on long inputs.

    The aim is 99% accuracy at --max-length, which it never trained on. A model of one layer and
    one hop is then certified, and any other is only searched for failures. The exit status is 1
    if the aim is missed, or if the verdict is refuted or undecided.

    Examples:
      ropeproof repair my-model --task letter --max-length 1000 --out repaired
    """
    from ropeproof.verify.plotting import save_figure
    from ropeproof.verify.repair.repairs import plot_repair
    from ropeproof.verify.repair.repairs import repair as repaired

    sampling: dict[str, Any] = {"samples": samples, "prefixes": prefixes, "seed": seed}
    sampling |= {"answer": answer, "hops": hops}
    result = repaired(model, task, length, out, **sampling, device=device, progress=progress)
    if as_json:
        settings = {
            "model": model,
            "task": task,
            "max_length": length,
            "out": out,
            "device": device,
        }
        settings |= sampling | {"hops": len(result.after[-1].by_hops)}
        outcome = {"verdict": result.verdict, "succeeded": result.succeeded}
        print_json(settings, outcome | plain(result))
    else:
        _show(result)
        if result.saved:
            say("\nSaved in:")
            say_whole(str(out))
    if result.caveat and result.saved:
        progress(f"Note: {result.caveat}")
    if csv:
        curves = {"before": result.before, "after": result.after}
        write_csv(csv, [{"model": key, **row} for key in curves for row in plain(curves[key])])
    if plot:
        save_figure(plot_repair(result), plot)
    if not result:
        kept = f"The model is kept in {out}. Try another --seed."
        if not result.saved:
            kept = f"The earlier model in {out} stays. To keep this one, give another --out."
        raise RunError(f"{' '.join(_failings(result))}\n{kept}")


def _answer(result: "Repair") -> str:
    if result.verdict and not result:
        return f"The repair missed its target. {' '.join(_failings(result))}"
    if result.certificate is not None:
        found = f"in float32, the repaired model {standing(result.certificate)}"
    elif result.search is not None and (witness := result.search.witness):
        found = f"the repaired model fails on an instance of {witness.n:,} tokens"
    else:
        found = "a search found no failure of the repaired model, which proves nothing"
    return f"{result.verdict.capitalize()}: {found}."


def _baseline(result: "Repair") -> str:
    """The result beside the trivial repair, which is to cut the input."""
    before, after = result.before[-1], result.after[-1]
    sampled = (
        f"Sampled accuracy at {after.n:,} tokens went from {percent(before.accuracy)} to "
        f"{percent(after.accuracy)}."
    )
    if (short := result.before[0].n) == after.n:
        return sampled
    cut = f"the original scores {percent(before.cut)} on the last {short} tokens alone"
    if before.cut >= after.accuracy:
        return f"{sampled} Cutting the input does as well, with no repair: {cut}."
    return f"{sampled} With the input cut instead, {cut}."


def _show(result: "Repair") -> None:
    say(f"{_answer(result)}\n{_baseline(result)}\n")
    print_table(
        ["n", "before", "cut input", "after", "95% interval", "worst hop", "samples", "prefixes"],
        map(_row, result.before, result.after),
    )
    say(f"\nCut input is the model before, given only the last {result.before[0].n} tokens.\n")
    print_table(["layer", "head", "change"], map(_change, result.changes))
    if result.certificate is not None and result.certificate_before is not None:
        for label, each in (("Before", result.certificate_before), ("After", result.certificate)):
            say(f"\n{label}, the claim is that the model is right on {each.scope}.")
            why = f" Why: {each.reason}." if each.reason and not each.witness else ""
            say(f"Verdict: {each.verdict}. In float32, it {standing(each)}.{why}")
    if (search := result.search) is not None:
        found = f"a failure at {search.witness.n:,} tokens" if search.witness else "no failure"
        say(
            f"\nVerdict: {search.verdict}. A fresh search up to {search.max_length:,} tokens found "
            f"{found}. " + ("Add --json for it." if search.witness else "That proves nothing.")
        )


def _change(change: "Change") -> list[object]:
    details = change.details
    if change.edit == "fit":
        return ["all", "all", f"all weights fitted for {details['steps']} steps"]
    if change.edit == "rotation":
        return ["all", "all", "rotation removed"]
    planes, beta = ", ".join(map(str, details["planes"])), sum(details["heights"])
    effect = f"{details['depth']:.0f} off the logits from {details['reach']} tokens back"
    return [change.layer, change.head, f"Index on planes {planes}, β = {beta:,.0f}: {effect}"]


def _row(before: "TaskPoint", after: "TaskPoint") -> list[object]:
    interval = f"{after.low:.3f} to {after.high:.3f}"
    shares = f"{before.accuracy:.4f}", f"{before.cut:.4f}", f"{after.accuracy:.4f}", interval
    return [after.n, *shares, f"{after.worst_hop:.4f}", after.samples, after.prefixes]


def _failings(result: "Repair") -> Iterator[str]:
    first, last = result.after[0], result.after[-1]
    if result.verdict == Verdict.REFUTED:
        yield "The repaired model still fails on some input."
    if result.verdict == Verdict.UNDECIDED:
        yield f"The repaired model is not proved right up to {last.n:,} tokens."
    if result.shortfall:
        yield (
            f"The worst hop's accuracy at {last.n:,} tokens is {last.worst_hop:.2%}, "
            f"{100 * result.shortfall:.2f} points short of 99%."
        )
    if result.loss:
        yield f"Accuracy at {first.n} tokens fell by {100 * result.loss:.2f} points."
