"""The checkpoints of one run, and the step at which each was saved."""

import re
from collections.abc import Sequence
from pathlib import Path

from ropeproof.theory import InputError
from ropeproof.verify.places import expanded

MAX_CHECKPOINTS = 500
_STEP = re.compile(r"(?:step|checkpoint|ckpt|iter)s?[-_=]?(\d+)(?!\d|\.\d|[kmb]\b)|^(\d+)$", re.I)


def ordered_checkpoints(
    models: Sequence[str | Path], steps: Sequence[int] | None = None
) -> dict[int, str]:
    """Each checkpoint by its step, in order. A folder of checkpoints stands for all of them."""
    names = [name for model in models for name in _inside(model)]
    if not 2 <= len(names) <= MAX_CHECKPOINTS:
        raise InputError(f"Give 2 to {MAX_CHECKPOINTS} checkpoints of one run, not {len(names)}.")
    if steps is not None and names != [*map(str, models)]:
        raise InputError("With --steps, name each checkpoint, so that their order is yours.")
    if steps is not None and len(steps) != len(names):
        raise InputError(f"There are {len(names)} checkpoints, but {len(steps)} steps. Match them.")
    by_step: dict[int, str] = {}
    for step, name in zip(steps or map(_step, names), names, strict=True):
        if step in by_step:
            raise InputError(f"{by_step[step]} and {name} are both at step {step:,}. Drop one.")
        by_step[step] = name
    return dict(sorted(by_step.items()))


def _inside(model: str | Path) -> list[str]:
    """A trainer's folder often holds its final model too, whose name tells no step."""
    saved = sorted(config.parent for config in expanded(model).glob("*/config.json"))
    numbered = [str(folder) for folder in saved if _STEP.search(folder.name)]
    return numbered or [str(model)]


def _step(name: str) -> int:
    """From the folder's or the revision's name."""
    if not (found := _STEP.search(Path(name).name.rpartition("@")[2])):
        raise InputError(
            f"The name {name} tells no step, as checkpoint-500 or step1000 would. Add --steps."
        )
    return int(found[1] or found[2])
