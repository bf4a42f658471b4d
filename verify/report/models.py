"""The report's parts on models: the bundled ones, and small ones that are certified on the spot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.axes import Axes

from ropeproof.theory import Placement, Result, multi_hop, task_named
from ropeproof.verify import heads, lengths, matching, training
from ropeproof.verify.building import build_model
from ropeproof.verify.certificates import SideBySide, plot_side_by_side, side_by_side
from ropeproof.verify.matching import NO_SWAP, Swap
from ropeproof.verify.models import TaskModel, load_task_model
from ropeproof.verify.repair import repaired_copy
from ropeproof.verify.report.figures import SQUARE
from ropeproof.verify.report.parts import Draft, ReportSettings
from ropeproof.verify.training import recipe_for, train

MOST_DRAWN = 3
BUILT_HOPS = 4
BUILT_LENGTH, FULL_BUILT_LENGTH = 256, 4096
REPAIRED_LENGTH = 16_384
"""A window's proof goes through every distance, so only the full report repairs number."""
SAMPLES, FULL_SAMPLES = 128, 512


@dataclass(frozen=True)
class Effort:
    head_samples: int
    gap_samples: int
    gap_lengths: tuple[int, ...]
    curve_samples: int
    curve_lengths: tuple[int, ...]
    curve_prefixes: int
    """At the longest length. The shorter ones, where the bundled models fall, get many more."""


QUICK = Effort(128, 16, (17, 32, 64, 128, 256), 128, (17, 32, 48, 64, 128, 256, 512), 16)
FULL = Effort(
    512, 32, (17, 32, 64, 128, 256, 512, 1024), 512, (*QUICK.curve_lengths, 1024, 3000), 64
)


@dataclass(frozen=True)
class ModelFindings(Result):
    """Everything is measured afresh, except `stored_training`."""

    task: str
    samples: int
    accuracy: float
    heads: list[dict[str, Any]]
    swap_in: Swap
    swap_in_hops: Swap
    swap_in_singly: list[Swap]
    comparisons: list[matching.Comparison]
    gap: matching.GapCurve
    curve: lengths.Curve
    forecast: lengths.Forecast
    stored_training: training.Run
    drawn: matching.Comparison = field(repr=False)
    swap_in_strict: Swap = NO_SWAP
    swap_in_shortcut: Swap = NO_SWAP
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def band(self) -> str:
        return lengths.band_sentence(self.curve.rows)

    def table(self) -> list[dict[str, Any]]:
        return self.heads


def examine_model(draft: Draft, task: str) -> ModelFindings:
    settings, seed = draft.settings, draft.settings.seed
    effort = FULL if settings.full else QUICK
    model = load_task_model("reference", task, settings.device)
    study = matching.study_task(model, effort.head_samples, seed, singly=settings.full)
    following = [match for match in study.matched if match.hops]
    closest = max(following, key=lambda match: match.agreement or 0)
    drawn = study.comparisons[following.index(closest)]
    (gap,) = matching.task_gaps(model, [closest], effort.gap_lengths, effort.gap_samples, seed)
    curve = lengths.accuracy_curve(
        model, effort.curve_lengths, effort.curve_samples, seed, effort.curve_prefixes
    )
    forecast = lengths.forecast(model, effort.curve_samples, seed)
    run = training.read_run("reference", task)

    attention = matching.task_attention_panels(model, following[:MOST_DRAWN], seed)
    draft.save(f"{task}-scores", partial(heads.plot_scores, study.profiles), size=SQUARE)
    draft.save(f"{task}-geometry", *matching.geometry_panels(drawn), size=SQUARE)
    draft.save(f"{task}-attention", *attention, size=SQUARE)
    draft.save(f"{task}-gap", *(partial(matching.plot_gap, gap, divided=d) for d in (False, True)))
    draft.save(
        f"{task}-dynamics",
        partial(training.plot_accuracy, run),
        partial(training.plot_scores, run, drawn.layer),
        partial(training.plot_pure_heads, run),
    )
    draft.save(f"{task}-lengths", partial(lengths.plot_curve, curve, forecast.length))
    if settings.full:
        flow = matching.flow_panels(matching.answer_flow(model, seed=seed))
        draft.save(f"{task}-flow", *flow, size=SQUARE)
        draft.save(f"{task}-planes", *(partial(_planes, each) for each in study.profiles))
    return ModelFindings(
        task=task,
        samples=effort.head_samples,
        accuracy=study.accuracy,
        heads=study.rows(),
        swap_in=study.swap_in,
        swap_in_hops=study.swap_in_hops,
        swap_in_singly=study.swap_in_singly,
        comparisons=study.comparisons,
        gap=gap,
        curve=curve,
        forecast=forecast,
        stored_training=run,
        drawn=drawn,
        swap_in_strict=study.swap_in_strict,
        swap_in_shortcut=study.swap_in_shortcut,
        counts=study.counts,
    )


def _planes(profile: heads.HeadProfile, ax: Axes) -> None:
    heads.plot_head_planes(profile, ax)
    ax.set_title(f"layer {profile.layer}: {profile.kind}")


@dataclass(frozen=True)
class Certified(Result):
    task: str
    model: str
    description: str
    result: SideBySide


def examine_certificates(draft: Draft, task: str) -> list[Certified]:
    settings, found = draft.settings, []
    samples = FULL_SAMPLES if settings.full else SAMPLES
    with TemporaryDirectory() as scratch:
        for name, description, model in _models(settings, task, Path(scratch)):
            points = 5 if name == "one-layer" else 0
            answer: Placement = "anywhere" if name == "repaired" else "near"
            result = side_by_side(
                model, points=points, samples=samples, seed=settings.seed, answer=answer
            )
            found.append(Certified(task, name, description, result))
            if points:
                title = f"One layer, one hop, {task} task"
                draft.save(f"{task}-certificate", partial(plot_side_by_side, result, title))
    return found


def examine_task(draft: Draft, task: str) -> tuple[ModelFindings, list[Certified]]:
    return examine_model(draft, task), examine_certificates(draft, task)


def _models(
    settings: ReportSettings, task: str, scratch: Path
) -> Iterator[tuple[str, str, TaskModel]]:
    load = partial(load_task_model, task=task, device=settings.device)
    recipe = recipe_for(task, layers=1, hops=1)
    train(recipe, scratch / "trained", settings.seed, device=settings.device)
    yield "one-layer", "trained, one layer, one hop", (trained := load(scratch / "trained"))
    if settings.full or not multi_hop(trained.task, "A repair").lookups.by_position:
        repaired, _ = repaired_copy(trained, REPAIRED_LENGTH, settings.seed)
        yield "repaired", f"the one-layer model, repaired for {REPAIRED_LENGTH:,} tokens", repaired
    length = FULL_BUILT_LENGTH if settings.full else BUILT_LENGTH
    build_model(task_named(task, BUILT_HOPS), length, scratch / "built")
    description = f"hand-built for {BUILT_HOPS} hops and {length:,} tokens"
    yield "built", description, load(scratch / "built")
    if settings.full:
        yield "reference", "trained, the bundled model", load("reference")
