"""A job in another process, which ends when this one does."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from ropeproof.theory import RunError

T = TypeVar("T")
_jobs: list[Callable[[], Any]] = []


def start_method() -> str:
    """A fork need not import anything again. It is safe only while there is just one thread."""
    is_alone = threading.current_thread() is threading.main_thread() and "torch" not in sys.modules
    return "fork" if sys.platform == "linux" and is_alone else "spawn"


@contextmanager
def in_background(method: str, job: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `job`, and yield a function that waits for its result."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(1, multiprocessing.get_context(method), _begin, (job,)) as pool:
        with ExitStack() as stack:
            with suppress(ValueError):  # only the main thread may set a handler
                usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited: Ctrl-C is ours
                stack.callback(signal.signal, signal.SIGINT, usual)
            future = pool.submit(_run)
        workers = set(multiprocessing.active_children()) - others
        try:
            yield future.result
        except BrokenExecutor as error:
            raise RunError("A second process was killed. Free some memory and retry.") from error
        finally:
            for worker in workers:
                worker.terminate()


def _run() -> Any:
    return _jobs.pop()()


def _begin(job: Callable[[], Any]) -> None:
    """A parent that is killed outright cannot end its worker, so the worker watches for that."""
    _jobs.append(job)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
