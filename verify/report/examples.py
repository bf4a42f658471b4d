"""What the pages show to a reader who has no other docs: a task's instance, a head's vectors."""

from typing import Any

import numpy as np

from ropeproof.constructions import TokenHead
from ropeproof.theory.tasks.base import BaseTask


def instance_of(task: BaseTask, seed: int) -> dict[str, Any]:
    """One with the most hops: its tokens, and the positions from the query to the answer."""
    drawn = task.sample(1, np.random.default_rng(seed), hops=task.hops)
    return {"tokens": task.decode(drawn.ids[0].tolist()), "path": drawn.paths[0].tolist()}


def token_rows(head: TokenHead) -> list[dict[str, Any]]:
    """Each token's query and key, and the scores that attending to it adds to the outputs."""
    head = head.to("numpy")
    return [
        {
            "token": token,
            "query": (head.w_q @ row).tolist(),
            "key": (head.w_k @ row).tolist(),
            "scores": dict(zip(head.vocabulary, head.readout @ head.w_v @ row, strict=True)),
        }
        for token, row in zip(head.vocabulary, head.embedding, strict=True)
    ]
