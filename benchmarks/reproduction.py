"""The paper's experiments on our models, and the figures docs/figures/reproduction-*.png.

`early` measures the models that stop at 99%: the bundled ones, and five seeds of the fast preset.
`complete` trains the paper's recipe for all its steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from statistics import median

from benchmarks.records import ROOT
from benchmarks.trained import fast_folder, trained
from ropeproof.verify import heads, lengths, matching, plotting, training
from ropeproof.verify.cli.output import progress
from ropeproof.verify.lengths.curve import Curve
from ropeproof.verify.matching.comparison import Comparison
from ropeproof.verify.matching.flow import Flow
from ropeproof.verify.matching.studies import TaskStudy
from ropeproof.verify.models import load_task_model

TASKS, SEEDS = ("number", "letter"), range(5)
LENGTHS = (17, 24, 32, 48, 64, 100, 160, 256, 500, 850, 2000, 5000)
GAP_LENGTHS = (17, 32, 64, 128, 256, 512)
GAP_SAMPLES = 32
LEARNED = 0.9
"""A hop counts as learned from the first measurement at this accuracy."""
CODES = {"positional": "P", "symbolic": "S", "mixed": "m", "uninformative": "u"}
FIGURES = ROOT / "docs" / "figures"


@dataclass(frozen=True)
class Subject:
    """One model, and all that is measured on it."""

    task: str
    kind: str
    run: training.Run
    study: TaskStudy
    flow: Flow
    curve: Curve
    gaps: matching.GapCurve
    best: Comparison
    """Of the head that agrees best with Index or Retrieval."""


def measure(task: str, source: str | Path, kind: str, prefixes: int = 8) -> Subject:
    run = training.read_run(source, task)
    progress(f"Measuring {task}, {kind}")
    model = load_task_model(source, task, max_length=max(GAP_LENGTHS))
    study = matching.study_task(model, singly=False)
    match = max((m for m in study.matched if m.hops), key=lambda m: m.agreement)
    [best] = (c for c in study.comparisons if c.layer == match.layer)
    [gaps] = matching.task_gaps(model, [match], GAP_LENGTHS, GAP_SAMPLES)
    curve = lengths.accuracy_curve(model, LENGTHS, samples=256, prefixes=prefixes)
    return Subject(task, kind, run, study, matching.answer_flow(model), curve, gaps, best)


def learned_at(run: training.Run) -> list[int | None]:
    return [
        next((s.step for s in run.history if s.accuracy[hops] >= LEARNED), None)
        for hops in run.accuracy
    ]


def pure_from(run: training.Run, layer: int) -> tuple[str, int] | None:
    """The kind of a layer's head, and the step from which it stays pure, if it ends so."""
    for kind in ("positional", "symbolic"):
        if pure := list(takewhile(lambda s, k=kind: (layer, 0) in s.pure(k), run.history[::-1])):
            return CODES[kind], pure[-1].step
    return None


def dynamics(s: Subject) -> dict[str, object]:
    ends = s.run.history[0], s.run.history[-1]
    return {
        "steps": s.run.steps,
        "learned_at": learned_at(s.run),
        "kinds": "".join(CODES[p.kind] for p in s.study.profiles),
        "pure_from": [pure_from(s.run, p.layer) for p in s.study.profiles],
        "entropy": [median(layer[0] for layer in snapshot.entropy) for snapshot in ends],
    }


def mechanism(s: Subject) -> dict[str, object]:
    reflexive = [m for m in s.study.matched if not m.hops]
    return {
        "hops_followed": [m.hops if m.construction else None for m in s.study.matches],
        "self_attention": max((m.agreements["self"] for m in reflexive), default=None),
        "strict_swap": s.study.swap_in_strict.accuracy,
        "swap": s.study.swap_in_hops.accuracy,
        "swap_control": s.study.swap_in_hops.control,
    }


def geometry(s: Subject) -> dict[str, object]:
    plane = s.best.geometry
    return {
        "layer": s.best.layer,
        "plane": plane.plane,
        "share": plane.share,
        "query_fit": plane.query_fit,
        "key_fit": plane.key_fit,
        "correlation": s.best.logits.correlation,
        "pointer_write": s.best.values.pointer_write,
        "mean_planes": [p.mean_plane for p in s.study.profiles],
    }


def length(s: Subject) -> dict[str, object]:
    shown = (row for row in s.curve.rows if row.n in (32, 100, 850, 5000))
    return {
        "falls_at": s.curve.falls_below(0.9),
        "accuracy": {str(row.n): [row.accuracy, row.low, row.high] for row in shown},
        "gap": {str(row.n): row.median for row in (s.gaps.rows[0], s.gaps.rows[-1])},
    }


def row(s: Subject) -> dict[str, object]:
    return {"task": s.task, "model": s.kind} | dynamics(s) | mechanism(s) | geometry(s) | length(s)


def plot_lengths(bundled: Sequence[Subject], fast: Sequence[Subject]):
    """Figure 5: accuracy of every model, then the gap of each bundled model's best head."""
    figure, (accuracy, *gaps) = plotting.panels(1, 3, (16.5, 4.6))
    for subject in fast:
        rows, colour = subject.curve.rows, plotting.task_colour(subject.curve.task)
        points = [row.n for row in rows], [row.accuracy for row in rows]
        accuracy.plot(*points, color=colour, linewidth=0.7, alpha=0.6)
    for subject, ax in zip(bundled, gaps, strict=True):
        name = f"{subject.task}, {subject.kind}"
        lengths.plot_curve(subject.curve, ax=accuracy, label=name)
        matching.plot_gap(subject.gaps, ax, divided=True).set_title(name, fontsize=11)
    accuracy.set_title("thin lines: fast seeds", fontsize=11)
    return figure


def complete():
    subjects = []
    for task in TASKS:
        recipe = training.recipe_for(task, "paper")
        folder = trained(replace(recipe, least_steps=recipe.steps), f"{task}-complete")
        subjects.append(measure(task, folder, "complete", prefixes=32))
    save({"dynamics-complete": training.plot_dynamics(*(s.run for s in subjects))})
    return map(row, subjects)


def early():
    bundled = [measure(task, "reference", "bundled") for task in TASKS]
    fast = [measure(task, fast_folder(task, k), f"fast {k}") for task in TASKS for k in SEEDS]
    sweeps = (training.Sweep.of([s.run for s in fast if s.task == task]) for task in TASKS)
    pictures = {
        "dynamics-fast": training.plot_dynamics(*sweeps),
        "lengths": plot_lengths(bundled, fast),
    }
    for subject in bundled:
        pictures[f"flow-{subject.task}"] = matching.plot_flow(subject.flow)
        pictures[f"geometry-{subject.task}"] = matching.plot_geometry(subject.best)
        pictures[f"planes-{subject.task}"] = heads.plot_plane_use(subject.study.profiles)
    save(pictures)
    return map(row, [*bundled, *fast])


def save(pictures: dict[str, object]) -> None:
    for name, picture in pictures.items():
        plotting.save_figure(picture, FIGURES / f"reproduction-{name}.png", dpi=80)


CASES = {"complete": complete, "early": early}
