"""Section 3.2's decomposition: h rounds of Index or Retrieval, then Reflexive, solve h hops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ropeproof.constructions.token_head import TIED, Run, TokenHead, Tokens
from ropeproof.theory.errors import InputError
from ropeproof.theory.tasks import Ids


def run_stack(heads: Sequence[TokenHead], tokens: Tokens, beta: Any = None) -> list[Run]:
    """Run each head on the tokens that the one before decoded. A tied position keeps its token."""
    if len({head.vocabulary for head in heads}) != 1:
        raise InputError("A stack needs one or more heads, all with the same vocabulary.")
    ids, runs = heads[0].encode(tokens), []
    for head in heads:
        runs.append(run := head.run(ids, beta))
        ids = np.where(run.outputs == TIED, ids, run.outputs)
    return runs


def stack_answers(heads: Sequence[TokenHead], tokens: Tokens, beta: Any = None) -> Ids:
    """(...) the id at the last position after every head, or `TIED` if it tied in any layer."""
    last = np.stack([run.outputs[..., -1] for run in run_stack(heads, tokens, beta)])
    return np.where((last == TIED).any(0), TIED, last[-1])
