"""The hand-built heads, one record each. Commands and checks know a head by its record alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from ropeproof.constructions.paper_heads import (
    index_head,
    positional_retrieval_head,
    retrieval_head,
)
from ropeproof.constructions.token_head import TokenHead
from ropeproof.theory import (
    IndexDiscrepancy,
    InputError,
    Planes,
    RetrievalDiscrepancy,
    index,
    retrieval,
)
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.functions import index_target, retrieval_target
from ropeproof.theory.strategies import Spelled, index_inputs, retrieval_inputs
from ropeproof.theory.support.results import Result

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


@dataclass(frozen=True, kw_only=True)
class Construction(Result):
    name: str
    kind: Literal["positional", "symbolic"]
    function: Callable[[Sequence[Any]], Sequence[str | None]]
    """What it should output at each position. It refuses what is not an input."""
    target: Callable[[Sequence[str]], Sequence[int]]
    """The positions that the last token should attend to."""
    matrices: Callable[..., TokenHead]
    """Takes the angles, and then `integers`, `letters` and `backend` by name."""
    discrepancy: type[Discrepancy] | None = None
    """Its gaps at every length, if they have closed forms."""
    inputs: "Callable[..., SearchStrategy[Spelled]] | None" = None
    """Takes `integers`, `letters` and `lengths` by name. None if any tokens are an input."""
    theta: str | None = None
    """The usual angle. None if it has no queries or keys to turn."""
    integers: int = 8
    letters: int = 8
    symbols: Callable[[str], Sequence[str]] = lambda token: [token]
    """The letters and integers that a token is made of."""

    def gaps(
        self, planes: Planes, integers: int | None = None, letters: int | None = None
    ) -> Discrepancy:
        """Its discrepancy on these planes. A size that is left out is the usual one."""
        if self.discrepancy is None:
            raise InputError(f"The {self.name} head has no closed forms. Bound its gap on inputs.")
        field = self.discrepancy.alphabet[0]
        size = {"integers": integers, "letters": letters}[field]
        sizes: dict[str, Any] = {field: getattr(self, field) if size is None else size}
        return self.discrepancy(planes, **sizes)


INDEX = Construction(
    name="index",
    kind="positional",
    function=index,
    target=index_target,
    matrices=index_head,
    discrepancy=IndexDiscrepancy,
    inputs=index_inputs,
    theta="0.8",
    integers=16,
    letters=26,
)
RETRIEVAL = Construction(
    name="retrieval",
    kind="symbolic",
    function=retrieval,
    target=retrieval_target,
    matrices=retrieval_head,
    discrepancy=RetrievalDiscrepancy,
    inputs=retrieval_inputs,
    theta="0.0027",
    symbols=lambda token: [token[0], token[1:]],
)
POSITIONAL_RETRIEVAL = replace(
    RETRIEVAL,
    name="positional-retrieval",
    kind="positional",
    matrices=lambda angles, **sizes: positional_retrieval_head(**sizes),
    discrepancy=None,
    theta=None,
)
CONSTRUCTIONS = {head.name: head for head in (INDEX, RETRIEVAL, POSITIONAL_RETRIEVAL)}


def construction_named(name: str | None) -> Construction:
    if name not in CONSTRUCTIONS:
        raise InputError(f"There is no head {name!r}. Choose from {', '.join(CONSTRUCTIONS)}.")
    return CONSTRUCTIONS[str(name)]
