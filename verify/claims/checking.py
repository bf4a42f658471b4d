"""All the claims, in the paper's order."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory

from hypothesis.configuration import set_hypothesis_home_dir

from ropeproof.constructions.catalogue import INDEX, RETRIEVAL
from ropeproof.theory import InputError, LetterTask
from ropeproof.theory.exact.angles import Angle, parse_angle
from ropeproof.theory.exact.balls import UndecidedError
from ropeproof.theory.exact.floats import rounding_of
from ropeproof.theory.support.arguments import checked, whole
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.verify.claims import (
    decomposition,
    feasibility,
    index_bounds,
    retrieval_bounds,
    separation,
    softmax,
    symmetry,
)
from ropeproof.verify.claims.paper_heads import PaperIndex, PaperRetrieval
from ropeproof.verify.claims.verdicts import Claim, Statement, unsettled

MAX_INTEGERS = 500  # the exact matrices are dense, and take sympy minutes at twice this
MAX_LETTERS = 26
MAX_SAMPLES = 10_000


@dataclass(frozen=True)
class ClaimSettings(Result):
    """The defaults are those of the paper's Figure 5A and number task."""

    index_theta: Angle = "4/5"
    retrieval_theta: Angle = "27/10000"
    integers: int = 16
    letters: int = 8
    samples: int = 50
    """How many inputs each Hypothesis search may try."""
    seed: int = 0

    def __post_init__(self) -> None:
        for head, angle in (("Index", self.index_theta), ("Retrieval", self.retrieval_theta)):
            parse_angle(angle, f"{head}'s angle")
            if rounding_of([angle]):  # the claims turn on exact ties, and can leave no room
                raise InputError(
                    f"{head}'s angle, {angle}, is a rounded float. "
                    'Give it exactly: text such as "2*pi/7", or a sympy number.'
                )
        limits = {"integers": MAX_INTEGERS, "letters": MAX_LETTERS, "samples": MAX_SAMPLES}
        for name in (*limits, "seed"):
            object.__setattr__(self, name, whole(getattr(self, name), name))
        for name, most in limits.items():
            if not 1 <= (value := getattr(self, name)) <= most:
                raise InputError(f"The claims take 1 to {most:,} {name}, not {value}.")
        if self.seed < 0:
            raise InputError(f"The seed must be a whole number from 0, not {self.seed}.")


@checked
def check_claims(
    settings: ClaimSettings | None = None, only: Iterable[str] | None = None
) -> ResultList[Claim]:
    """Derive the verdict on every claim, or on those whose ids are in `only`.

    The paper prints 12 of them. The other two read its bounds for the least gap.
    """
    return ResultList(check_heads(*subjects(settings or ClaimSettings()), only))


def subjects(settings: ClaimSettings) -> tuple[PaperIndex, PaperRetrieval]:
    """The paper's heads. Retrieval's integers enter no logit, so it has at most the task's 8."""
    rest = settings.letters, settings.samples, settings.seed
    few = min(settings.integers, LetterTask().integers)
    return (
        PaperIndex(INDEX.matrices, settings.index_theta, settings.integers, *rest),
        PaperRetrieval(RETRIEVAL.matrices, settings.retrieval_theta, few, *rest),
    )


def check_heads(
    index: PaperIndex, retrieval: PaperRetrieval, only: Iterable[str] | None = None
) -> list[Claim]:
    """The claims about these two heads, which need not be the paper's."""
    checks = _checks(index, retrieval)
    ids = [statement.id for statement in checks]
    chosen = set(ids if only is None else [only] if isinstance(only, str) else only)
    if unknown := sorted(chosen - set(ids)):
        raise InputError(f"There is no claim {unknown[0]!r}.\nChoose from {', '.join(ids)}.")
    scope = f"{index.title}; {retrieval.title}"
    with _no_files_left():
        return [_run(s, check, scope) for s, check in checks.items() if s.id in chosen]


def _checks(index: PaperIndex, retrieval: PaperRetrieval) -> dict[Statement, Callable[[], Claim]]:
    return {
        feasibility.INDEX_FEASIBLE: partial(feasibility.index_feasible, index),
        feasibility.RETRIEVAL_FEASIBLE: partial(feasibility.retrieval_feasible, retrieval),
        index_bounds.INDEX_BOUND: partial(index_bounds.index_bound, index),
        index_bounds.INDEX_BOUND_WORST: partial(index_bounds.index_bound_worst, index),
        retrieval_bounds.RETRIEVAL_BOUND: partial(retrieval_bounds.retrieval_bound, retrieval),
        retrieval_bounds.RETRIEVAL_BOUND_WORST: partial(
            retrieval_bounds.retrieval_bound_worst, retrieval
        ),
        feasibility.IRRATIONAL_ANGLE: partial(feasibility.irrational_angle, index),
        retrieval_bounds.NOPE_RETRIEVAL: partial(retrieval_bounds.nope_retrieval, retrieval),
        softmax.SOFTMAX_SUFFICES: partial(softmax.softmax_suffices, index, retrieval),
        symmetry.INDEX_POSITIONAL: partial(symmetry.index_positional, index),
        symmetry.RETRIEVAL_SYMBOLIC: partial(symmetry.retrieval_symbolic, retrieval),
        separation.INDEX_NOT_SYMBOLIC: partial(separation.index_not_symbolic, index),
        separation.RETRIEVAL_NOT_POSITIONAL: partial(
            separation.retrieval_not_positional, retrieval
        ),
        decomposition.DECOMPOSITION: partial(decomposition.decomposition, index, retrieval),
    }


def _run(statement: Statement, check: Callable[[], Claim], scope: str) -> Claim:
    try:
        return check()
    except (UndecidedError, UnavailableError) as error:
        reason = str(error).rstrip(".")
        return unsettled(statement, scope, reason[0].lower() + reason[1:], vacuous=False)


@contextmanager
def _no_files_left() -> Iterator[None]:
    """Hypothesis would otherwise leave a cache in the user's working folder."""
    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)
