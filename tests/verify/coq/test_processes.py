"""Finding Coq, and leaving none of it running. A shell script stands in for it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ropeproof.verify.coq import check_proof

PROOF = Path(__file__).with_name("format-1") / "own-still.v"
CHECK = "from ropeproof.verify.coq import check_theory as check; import threading; "
ON_A_THREAD = "(t := threading.Thread(target=check)).start(); t.join()"


def install(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.processes
@pytest.mark.parametrize(
    ("call", "stop"),
    [
        ("check()", signal.SIGTERM),
        ("check()", signal.SIGHUP),
        ("check()", signal.SIGINT),
        (ON_A_THREAD, signal.SIGTERM),
        ("check(timeout=3)", None),
    ],
)
def test_coq_ends_with_its_caller(tmp_path, call, stop):
    """Its child holds a pipe open, and would say so if it lived on."""
    os.mkfifo(pipe := tmp_path / "pipe")
    hang = f"exec 3>'{pipe}'; pwd >&3; (sleep 30; echo survived >&3) & wait"
    install(tmp_path, "coqc", f'case "$*" in *Definitions.v) {hang};; *) echo 8.16.1;; esac')
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-c", CHECK + call]
    with subprocess.Popen(command, env=os.environ | {"PATH": path}) as caller, pipe.open() as said:
        folder = Path(said.readline().strip())
        if stop:
            caller.send_signal(stop)
        assert said.read() == ""
    assert not folder.exists()


def test_a_lone_rocq_is_run_and_its_integers_are_allowed(tmp_path, monkeypatch):
    listing = "printf 'Axioms:\\nUint63Axioms.add_spec : a rule\\n'"
    script = f'case "$*" in "compile --print-version") echo 9.0.0;; "compile "*) {listing};; esac'
    install(tmp_path, "rocq", script)
    (tmp_path / "rm").symlink_to(shutil.which("rm"))
    monkeypatch.setenv("PATH", str(tmp_path))
    result = check_proof(PROOF)
    assert (result.coq, result.assumptions) == ("9.0.0", ("Uint63Axioms.add_spec",))
