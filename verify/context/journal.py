"""What a study has run so far, kept on disk until the study ends, so that a stopped one resumes."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch

from ropeproof.theory.support.arguments import expanded
from ropeproof.verify.context.sheets import Answers, Ending, Sheet
from ropeproof.verify.support.files import whole_file
from ropeproof.verify.support.progress import RESUMES, Progress

FORMAT = 1


class Journal:
    """A line for each pass, under a digest of all that the pass depends on."""

    def __init__(self, file: TextIO, path: Path | None = None) -> None:
        """Tensors are kept beside its `path`, if it has one."""
        self._file, self._path, self.lines = file, path, dict[str, Any]()
        self._prefix = ""
        file.seek(0)
        for line in file:
            with suppress(ValueError):  # a kill may have cut it short
                self.lines |= json.loads(line)

    def of_weights(self, digest: bytes) -> "Journal":
        """For the passes of a model whose weights the study has made."""
        own = copy(self)
        own._prefix = digest.hex()
        return own

    def answers(self, how: object, sheet: Sheet, run: Callable[[], list[Answers]]) -> list[Answers]:
        key = self._prefix + _digest(how, sheet.text, [*map(_described, sheet.endings)])
        if key in self.lines:
            return [
                Answers(np.array(right), np.array(chances, np.float32), np.array(written), heads)
                for right, chances, written, heads in self.lines[key]
            ]
        found = run()
        line = {key: [[*vars(answers).values()] for answers in found]}
        print(
            f"\n{json.dumps(line, default=np.ndarray.tolist)}", end="", file=self._file, flush=True
        )
        return found

    def kept(self, name: str, make: Callable[[], Any]) -> Any:
        """The tensors that were saved under this name, or else those that are now made."""
        if (found := self.load(name)) is None:
            self.save(name, found := make())
        return found

    def load(self, name: str) -> Any:
        path = self._path and self._path.with_suffix(f".{name}.pt")
        return torch.load(path, "cpu") if path and path.exists() else None

    def save(self, name: str, tensors: object) -> None:
        if self._path:
            with whole_file(self._path.with_suffix(f".{name}.pt")) as draft:
                torch.save(tensors, draft)


@contextmanager
def journal_for(study: object, progress: Progress) -> Iterator[Journal]:
    """It keeps nothing where the user's cache cannot be written."""
    cache = expanded(os.environ.get("ROPEPROOF_CACHE") or "~/.cache/ropeproof")
    path = cache / f"{_digest(FORMAT, version('ropeproof'), study)}.jsonl"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+", encoding="ascii", errors="replace")
    except OSError as error:
        progress(f"A stopped run will not resume. {path.parent}: {error.strerror}.")
        yield Journal(StringIO())
        return
    with file:
        if (journal := Journal(file, path)).lines:
            progress(f"Resuming a stopped run, with {len(journal.lines):,} passes done.")
        try:
            yield journal
        except KeyboardInterrupt as error:
            error.add_note(RESUMES)
            raise
    for each in cache.glob(f"{path.stem}.*"):
        each.unlink(missing_ok=True)


def _described(ending: Ending) -> object:
    wanted = ending.wanted and (ending.wanted.text, ending.wanted.anywhere, ending.wanted.in_full)
    return vars(ending) | {"wanted": wanted, "shielded": sorted(ending.shielded)}


def _digest(*parts: object) -> str:
    def as_text(array: Any) -> str:
        return hashlib.sha256(array.tobytes()).hexdigest()

    return hashlib.sha256(json.dumps(parts, default=as_text).encode()).hexdigest()
