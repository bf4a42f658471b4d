"""Writing files and folders whole or not at all."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from ropeproof.theory.support.arguments import expanded
from ropeproof.verify.support.places import (
    DRAFTS,
    check_file,
    check_folder,
    is_stream,
    own_descriptor,
)

_DRAFT, _EARLIER = "draft", "earlier"


def write_file(path: Path | str, data: bytes, mark: bytes | None = None) -> None:
    with whole_file(path, mark) as draft:
        draft.write_bytes(data)


@contextmanager
def whole_file(path: Path | str, mark: bytes | None = None) -> Iterator[Path]:
    """Yield a draft path, which becomes `path` if the block ends without an error."""
    check_file(path := expanded(path), mark)
    if is_stream(path):
        with TemporaryDirectory() as scratch:
            yield (draft := Path(scratch, _DRAFT))
            _append(path, draft.read_bytes())
        return
    with _staging(path := path.resolve()) as staging:
        yield staging / _DRAFT
        _keep_mode(path, staging / _DRAFT)
        (staging / _DRAFT).replace(path)


@contextmanager
def whole_folder(folder: Path | str, replaceable: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a draft folder, which becomes `folder` if the block ends without an error."""
    check_folder(folder := expanded(folder), replaceable)
    with _staging(folder := folder.resolve()) as staging:
        draft, earlier = staging / _DRAFT, staging / _EARLIER
        draft.mkdir()
        yield draft
        check_folder(folder, replaceable)
        for path in (draft, *draft.rglob("*")):
            _keep_mode(folder / path.relative_to(draft), path)
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)


def _append(stream: Path, data: bytes) -> None:
    """Our own output is written through its descriptor, so that later lines come after it."""
    sys.stdout.flush()
    own = own_descriptor(stream)
    with stream.open("ab") if own is None else os.fdopen(own, "wb", closefd=False) as file:
        file.write(data)


def _keep_mode(earlier: Path, draft: Path) -> None:
    if earlier.exists():
        shutil.copymode(earlier, draft)


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A private folder beside `path`. Its lock tells other runs that it is still in use."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(path.parent)
    with _locked(staging := path.with_name(DRAFTS + token_hex(4))):
        try:
            staging.mkdir(0o700)
            yield staging
        except OSError as error:
            if error.errno is None or (error.filename and DRAFTS not in str(error.filename)):
                raise
            raise OSError(error.errno, error.strerror, str(path)) from error  # not the draft's name
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    """Remove what killed runs left, unless one was killed holding the only copy of a result."""
    for staging in parent.glob(DRAFTS + "?" * 8):
        with suppress(OSError), _locked(staging):
            if not ((staging / _DRAFT).exists() and (staging / _EARLIER).exists()):
                shutil.rmtree(staging)


@contextmanager
def _locked(staging: Path) -> Iterator[None]:
    """Raises `TimeoutError` if a living run holds the lock."""
    from filelock import FileLock  # slow to import, and most commands write nothing

    lock = staging.with_name(f"{staging.name}.lock")
    held = FileLock(lock, blocking=False).acquire()
    try:
        with held:
            yield
    finally:
        lock.unlink(missing_ok=True)
