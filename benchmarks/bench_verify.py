"""`ropeproof verify`, from start-up to the written report, with the hub switched off."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.harness import Case

ONE_PROCESS = "from ropeproof.verify.report import write_report; write_report('report')"


def _run(*arguments: str) -> None:
    with TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            capture_output=True,
            check=True,
        )


def command():
    return lambda: _run("-m", "ropeproof.verify.cli", "verify")


def one_process():
    return lambda: _run("-c", ONE_PROCESS)


CASES = [Case("`ropeproof verify`", command, "the same in one process", one_process)]
