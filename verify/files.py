"""Writing files and folders whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ropeproof.theory.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be created, before any long work is spent on it."""
    nearest = next(parent for parent in path.resolve().parents or [path] if parent.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def check_file(path: Path) -> None:
    """Refuse a path where no regular file can be written."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give a file name.")
    check_writable(path)


def check_folder(folder: Path, replaceable: Callable[[Path], bool]) -> None:
    """Refuse a folder unless it is new, empty, or an earlier result that is `replaceable`."""
    if folder.exists() and not (
        folder.is_dir() and (not any(folder.iterdir()) or replaceable(folder))
    ):
        raise InputError(f"{folder} already holds something else. Choose a new or empty folder.")
    if Path.cwd().is_relative_to(folder.resolve()) or folder.resolve().is_mount():
        raise InputError(
            f"{folder} is the current folder or a mount point, which cannot be replaced whole. "
            "Name a new folder inside it."
        )
    check_writable(folder)


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".ropeproof-") as staging:
        yield Path(staging)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft path, which becomes `path` if the block ends without an error."""
    check_file(path)
    path = path.resolve()
    with _staging(path) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


@contextmanager
def whole_folder(folder: Path, replaceable: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a draft folder, which becomes `folder` if the block ends without an error."""
    check_folder(folder, replaceable)
    folder = folder.resolve()
    with _staging(folder) as staging:
        draft, earlier = staging / "draft", staging / "earlier"
        draft.mkdir()
        yield draft
        check_folder(folder, replaceable)
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)
