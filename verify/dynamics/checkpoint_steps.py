"""The checkpoints of one run, and the step at which each was saved."""

import os
import re
import warnings
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from transformers.utils import ADAPTER_CONFIG_NAME, CONFIG_NAME

from ropeproof.theory import InputError, InputWarning
from ropeproof.theory.support.arguments import expanded

MAX_CHECKPOINTS = 500
_STEP = re.compile(
    r"(?:(?:step|checkpoint|ckpt|(?<![a-z])iter)s?[-_=]?|^(?=\d+$))(\d+)(?=$|[-_.][a-z])"
)
"""A whole number, and not the start of `50k`, `10_000`, `1e3` or a date."""
_ASK = "Name each checkpoint, and add `steps=`."


class _Name(NamedTuple):
    """The step that a name tells, and the other words and numbers of its whole path."""

    step: int
    words: list[str]
    numbers: list[int]

    def precedes(self, other: "_Name") -> bool:
        """Steps may start again in a new stage, so the rest of the name has to agree."""
        return (
            self.step < other.step and self.words == other.words and self.numbers <= other.numbers
        )


def ordered_checkpoints(
    models: Sequence[str | Path], steps: Sequence[int] | None = None
) -> dict[int, str]:
    """Each checkpoint by its step, in order. A folder of checkpoints stands for all of them."""
    names = [name for model in models for name in _inside(model)]
    if not 2 <= len(names) <= MAX_CHECKPOINTS:
        raise InputError(f"Give 2 to {MAX_CHECKPOINTS} checkpoints of one run, not {len(names)}.")
    if steps is not None and names != [*map(str, models)]:
        raise InputError("With `steps=`, name each checkpoint, so that their order is yours.")
    if steps is not None and len(steps) != len(names):
        raise InputError(f"There are {len(names)} checkpoints, but {len(steps)} steps. Match them.")
    told = {name: read for name in names if (read := _read(name))}
    if steps is None and (untold := [name for name in names if name not in told]):
        raise InputError(f"{untold[0]} tells no plain step, as checkpoint-500 would. {_ASK}")
    ordered = sorted(zip(steps or (told[name].step for name in names), names, strict=True))
    for (step, name), (later_step, later) in combinations(ordered, 2):
        if step == later_step:
            raise InputError(
                f"{name} and {later} are both at step {step:,}. Drop one, or set `steps=`."
            )
        if steps is None and not told[name].precedes(told[later]):
            raise InputError(f"{name} and {later} could come in either order. {_ASK}")
        if name in told and later in told and told[later].precedes(told[name]):
            raise InputError(
                f"`steps=` puts {name} at {step:,}, before {later} at {later_step:,}, but their "
                "names say the opposite. Give the steps in the order of the checkpoints."
            )
    if moved := [f"{n} at {s:,}" for s, n in ordered if n in told and told[n].step != s]:
        _warn(f"`steps=` disagrees with the names: it puts {'; '.join(moved)}.")
    return dict(ordered)


def _inside(model: str | Path) -> list[str]:
    """The models in a folder that have a number in their name, or else the folder itself."""
    folder = expanded(model)
    files = (
        file for name in (CONFIG_NAME, ADAPTER_CONFIG_NAME) for file in folder.glob(f"*/{name}")
    )
    saved = {file.parent for file in files}
    numbered = {path for path in saved if re.search(r"\d", path.name)}
    named = {path for path in folder.glob("*/") if path.is_dir() and _read(str(path))}
    if numbered and (left := sorted(map(str, (saved | named) - numbered))):
        _warn(f"Left out, for lack of a step or of a {CONFIG_NAME}: {', '.join(left)}.")
    return sorted(map(str, numbered)) or [str(model)]


def _read(name: str) -> _Name | None:
    """None unless the folder's or the revision's name holds just one step."""
    path = os.path.abspath(expanded(name)).lower()  # noqa: PTH100 (`resolve` would follow links)
    last = Path(path).name.rpartition("@")[2]
    if len(found := _STEP.findall(last)) != 1:
        return None
    rest = path.removesuffix(last) + _STEP.sub("", last)
    return _Name(int(found[0]), re.split(r"\d+", rest), [*map(int, re.findall(r"\d+", rest))])


def _warn(doubt: str) -> None:
    warnings.warn(doubt, InputWarning, stacklevel=5)
