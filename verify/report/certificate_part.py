"""Certified length, shortest failure and sampled accuracy, for models made on the spot."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ropeproof.theory import task_named
from ropeproof.verify.building import build_model
from ropeproof.verify.certificates import SideBySide, plot_side_by_side, side_by_side
from ropeproof.verify.models.task_model import load_task_model
from ropeproof.verify.report.parts import Draft, ReportSettings
from ropeproof.verify.training import recipe_for, train

BUILT_HOPS = 4
BUILT_LENGTH, FULL_BUILT_LENGTH = 256, 4096
SAMPLES, FULL_SAMPLES = 128, 512


@dataclass(frozen=True)
class Certified:
    task: str
    model: str
    description: str
    result: SideBySide


def examine_certificates(draft: Draft, task: str) -> list[Certified]:
    settings, found = draft.settings, []
    samples = FULL_SAMPLES if settings.full else SAMPLES
    with TemporaryDirectory() as scratch:
        for name, description, source in _models(settings, task, Path(scratch)):
            model = load_task_model(source, task, settings.device)
            points = 5 if name == "one-layer" else 0
            result = side_by_side(model, points=points, samples=samples, seed=settings.seed)
            found.append(Certified(task, name, description, result))
            if points:
                picture = plot_side_by_side(result, f"One layer, one hop, {task} task")
                draft.save(f"{task}-certificate", picture)
    return found


def _models(
    settings: ReportSettings, task: str, scratch: Path
) -> Iterator[tuple[str, str, Path | str]]:
    recipe = recipe_for(task, layers=1, hops=1)
    train(recipe, scratch / "trained", settings.seed, device=settings.device)
    yield "one-layer", "trained, one layer, one hop", scratch / "trained"
    length = FULL_BUILT_LENGTH if settings.full else BUILT_LENGTH
    build_model(task_named(task, BUILT_HOPS), length, scratch / "built")
    yield "built", f"hand-built for {BUILT_HOPS} hops and {length:,} tokens", scratch / "built"
    if settings.full:
        yield "reference", "trained, the bundled model", "reference"
