"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: Path | str) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, this lets `~draft.csv` be a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
