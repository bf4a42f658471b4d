"""Running Coq's kernel, and reading what an accepted proof assumes.

Each check compiles the library from its source, in a folder of its own. Nothing is cached.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from ropeproof.theory import RunError

SOURCES = Path(str(files("ropeproof.theory")), "coq")
INSTALL = "sudo apt-get install --no-install-recommends coq libcoq-interval"
AXIOMS = (
    "ClassicalDedekindReals.sig_forall_dec",
    "ClassicalDedekindReals.sig_not_dec",
    "Classical_Prop.classic",
    "FunctionalExtensionality.functional_extensionality_dep",
)
"""Those of Coq's own real numbers."""
MACHINE_INTEGERS = "PrimInt63", "Uint63", "Uint63Axioms"
"""The modules that declare and specify the kernel's own integers, which Interval computes with.
The last is Rocq 9's."""

_REQUIRED = re.compile(r"^From Ropeproof Require (?:Import |Export )?([\w\s]+)\.", re.MULTILINE)
_NOT_ASSUMPTIONS = "Axioms:", "Closed under the global context"
_LONGEST_ERROR = 400
_COMPILERS = ("coqc",), ("rocq", "compile")
_GUARD = 'read -r _; rm -rf -- "$0"; kill -s KILL 0'


class RejectedError(Exception):
    """The kernel did not accept a proof. The message says why."""


@dataclass
class Kernel:
    compiler: tuple[str, ...]
    pool: ThreadPoolExecutor
    process_group: int
    folder: Path
    sources: Path
    deadline: float
    built: set[str] = field(default_factory=set)

    @property
    def version(self) -> str:
        return self._coqc("--print-version").split()[0]

    def run(self, name: str, text: str) -> str:
        """Compile a file, after what it requires of the library. Returns what it prints."""
        self._build(_required(text))
        return self._compile(name, text)

    def assumptions(self, text: str) -> tuple[str, ...]:
        """Of the term `checked`, which `text` defines. Any outside the two lists is rejected.

        `text` must import nothing, so that each name is printed with its module.
        """
        shown = "Set Printing Width 200. Set Printing Depth 1000. Print Assumptions checked."
        lines = self.run("Checked", f"{text}\n{shown}\n").splitlines()
        if not lines or lines[0] not in _NOT_ASSUMPTIONS:
            raise RejectedError("Coq did not list the proof's assumptions")
        names = sorted(line.split()[0] for line in lines[1:] if line[:1].strip())
        for name in names:
            if name not in AXIOMS and name.rpartition(".")[0] not in MACHINE_INTEGERS:
                raise RejectedError(f"it assumes {name}, which is admitted or is not on the list")
        return tuple(names)

    def _build(self, wanted: set[str]) -> None:
        texts: dict[str, str] = {}
        while wanted := wanted - texts.keys() - self.built:
            if (source := self.sources / f"{(name := wanted.pop())}.v").is_file():
                texts[name] = source.read_text("utf-8")
                wanted |= _required(texts[name])
        order = TopologicalSorter({x: _required(text) & texts.keys() for x, text in texts.items()})
        order.prepare()
        running: dict[Future[str], str] = {}
        while order.is_active():
            running |= {self.pool.submit(self._compile, x, texts[x]): x for x in order.get_ready()}
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                done.result()
                self.built.add(name := running.pop(done))
                order.done(name)

    def _compile(self, name: str, text: str) -> str:
        (self.folder / f"{name}.v").write_text(text, "utf-8")
        return self._coqc("-q", "-w", "none", "-Q", ".", "Ropeproof", f"{name}.v")

    def _coqc(self, *arguments: str) -> str:
        try:
            ran = subprocess.run(
                [*self.compiler, *arguments],
                process_group=self.process_group,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=max(self.deadline - time.monotonic(), 0),
            )
        except subprocess.TimeoutExpired:
            raise RejectedError("it ran out of time, and was stopped. Raise the timeout") from None
        if ran.returncode:
            said = " ".join(ran.stderr.split()) or f"Coq ended with status {ran.returncode}"
            raise RejectedError(said[:_LONGEST_ERROR].rstrip("."))
        return ran.stdout


def _required(text: str) -> set[str]:
    return {name for names in _REQUIRED.findall(text) for name in names.split()}


@contextmanager
def _guarded_group(folder: str) -> Iterator[int]:
    """A process group that is killed, and `folder` removed, when the block or this process ends.

    Its leader waits on a pipe, which closes however we die. So no signal needs a handler.
    """
    guard = subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, folder],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )
    try:
        yield guard.pid
    finally:
        guard.communicate(b"\n")  # a fork of ours may hold the pipe open


@contextmanager
def kernel(timeout: float, sources: Path = SOURCES) -> Iterator[Kernel]:
    """`timeout` is in seconds, for all that it does."""
    if not (compiler := next((x for x in _COMPILERS if shutil.which(x[0])), None)):
        raise RunError(f"Coq is not installed. On Debian or Ubuntu, run:\n  {INSTALL}")
    with (
        TemporaryDirectory() as folder,
        ThreadPoolExecutor(os.cpu_count()) as pool,
        _guarded_group(folder) as group,  # left first, so that the pool has nothing to wait for
    ):
        started = Kernel(compiler, pool, group, Path(folder), sources, time.monotonic() + timeout)
        try:
            started.run("Probe", "From Interval Require Interval.")
        except RejectedError as error:
            if time.monotonic() >= started.deadline:
                raise
            raise RunError(f"Coq cannot load Interval: {error}.\nRun: {INSTALL}") from None
        yield started
