"""A run between two segments of training, and the file from which it resumes."""

import io
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ropeproof.theory import InputError
from ropeproof.verify.dynamics.history import Snapshot
from ropeproof.verify.support.files import write_file
from ropeproof.verify.training.results import Check

FORMAT = 1


@dataclass(frozen=True, eq=False)
class State:
    """No random state is needed: each step seeds its own samples and dropout."""

    settings: dict[str, Any]
    weights: dict[str, torch.Tensor]
    moments: list[dict[int, dict[str, torch.Tensor]]]
    """What each optimiser remembers about each of its weights."""
    history: tuple[Snapshot, ...]
    cpu_seconds: float
    outcome: Check | None
    """The check that ended the run, or None while it goes on."""


def write_state(path: Path, state: State) -> None:
    stored = vars(state) | {
        "format": FORMAT,
        "history": [asdict(snapshot) for snapshot in state.history],
        "outcome": state.outcome and asdict(state.outcome),
    }
    torch.save(stored, archive := io.BytesIO())
    write_file(path, archive.getvalue())


def read_state(path: Path) -> State:
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not read them
            if archive.testzip():
                raise zipfile.BadZipFile
        stored = torch.load(path, map_location="cpu", weights_only=True)
        if (version := stored.pop("format")) == FORMAT:
            history = tuple(map(Snapshot.stored, stored.pop("history")))
            outcome = stored.pop("outcome")
            return State(**stored, history=history, outcome=outcome and Check(**outcome))
    except Exception as error:  # a damaged archive or pickle fails in many ways
        raise InputError(f"{path} is damaged. Remove it to start the run again.") from error
    raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade ropeproof.")
