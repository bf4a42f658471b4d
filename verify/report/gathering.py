"""Running every part of the report, in one process or two."""

import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ropeproof.theory import Result, RunError
from ropeproof.verify import Verdict
from ropeproof.verify.claims import Claim
from ropeproof.verify.report.parts import Draft, examine_theory

if TYPE_CHECKING:
    from ropeproof.verify.report.models import Certified, ModelFindings

T = TypeVar("T")
PAPER_TASKS = "number", "letter"


@dataclass(frozen=True)
class Findings(Result):
    claims: list[Claim]
    models: "list[ModelFindings]"
    certificates: "list[Certified]"

    def table(self) -> list[Claim]:
        return self.claims

    @property
    def headline(self) -> str:
        """How the claims came out, with the paper's own kept apart from our readings of them."""
        printed = Counter(str(claim.verdict) for claim in self.claims if claim.printed)
        words = {"refuted": "false as printed"}
        counts = [
            f"{count} {'is' if count == 1 else 'are'} {words.get(verdict, verdict)}"
            for verdict, count in printed.most_common()
        ]
        return f"Of {printed.total()} claims that the paper prints, {' and '.join(counts)}."

    @property
    def caveat(self) -> str:
        variants = (variant for claim in self.claims for variant in claim.with_variants)
        proofs = [claim for claim in variants if claim.verdict == Verdict.PROVED]
        return (
            f"{sum(bool(claim.theorems) for claim in proofs)} of the {len(proofs)} proofs cite "
            "theorems in Coq. Its kernel did not run here. `make proofs` runs it, and so does "
            "`ropeproof check-proof`."
        )


def gather(draft: Draft, parallel: bool, progress: Callable[[str], None]) -> Findings:
    if draft.settings.claims_only:
        progress("Checking the claims")
        return Findings(examine_theory(draft), [], [])
    if draft.settings.device != "cpu":  # refuse a wrong one before the claims are checked
        from ropeproof.verify.models import resolve_device

        resolve_device(draft.settings.device)
    job = partial(_letter_model_and_certificates, draft)  # about half of the work
    with in_background(job) if parallel else nullcontext(job) as other_half:
        progress("Checking the claims")
        claims = examine_theory(draft)
        progress("Comparing the bundled models with the constructions")
        number = _examine_model(draft, "number")
        progress("Training, building and certifying small models")
        letter, certificates = other_half()
    return Findings(claims, [number, letter], certificates)


def _examine_model(draft: Draft, task: str) -> "ModelFindings":
    from ropeproof.verify.report.models import examine_model

    return examine_model(draft, task)


def _letter_model_and_certificates(draft: Draft) -> "tuple[ModelFindings, list[Certified]]":
    from ropeproof.verify.report.models import examine_certificates

    certificates = [row for task in PAPER_TASKS for row in examine_certificates(draft, task)]
    return _examine_model(draft, "letter"), certificates


@contextmanager
def in_background(job: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `job`, and yield a function that waits for its result."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _end_with_parent) as pool:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited: Ctrl-C is ours alone
        try:
            future = pool.submit(job)
        finally:
            signal.signal(signal.SIGINT, handler)
        workers = set(multiprocessing.active_children()) - others
        try:
            yield future.result
        except BrokenExecutor as error:
            raise RunError("The second process was killed. Free some memory and retry.") from error
        finally:
            for worker in workers:
                worker.terminate()


def _end_with_parent() -> None:
    """A parent that is killed outright cannot end its worker, so the worker watches for that."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
