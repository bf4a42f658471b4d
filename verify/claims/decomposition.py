"""Section 3.2: h rounds of Index or Retrieval, then Reflexive, solve h hops."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ropeproof.theory import InputError, LetterTask, Task, reflexive
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.claims.paper_heads import TASK_LENGTH, PaperHead, PaperIndex, PaperRetrieval
from ropeproof.verify.claims.verdicts import Claim, Evidence, Statement, conclude, in_coq

DECOMPOSITION = Statement(
    "decomposition",
    "Section 3.2",
    "h rounds of Index or Retrieval, then Reflexive, solve an instance of at most h hops.",
    "one round a hop solves both tasks",
)
_INSTANCES = 400
_LONGEST_LISTED = 5


def decomposition(index: PaperIndex, retrieval: PaperRetrieval) -> Claim:
    """This is about the functions, so no angle enters."""
    evidence = [
        in_coq("number_decomposition", "letter_decomposition", "proper_letter_decomposition")
    ]
    for subject, paper_task in ((index, NumberTask()), (retrieval, LetterTask())):
        small = replace(subject, letters=3, integers=2).small_inputs[:_LONGEST_LISTED]
        listed = list(_with_a_path(paper_task, (tokens for level in small for tokens in level)))
        which = f"inputs of up to {len(small)} tokens over a small alphabet that have one path"
        evidence.append(_rounds_solve(subject, paper_task, listed, f"all {len(listed):,} {which}"))
        if task := subject.task(TASK_LENGTH):
            drawn = task.sample(_INSTANCES, np.random.default_rng(subject.seed)).ids.tolist()
            which = f"{_INSTANCES} sampled instances of the {task.name} task"
            evidence.append(replace(_rounds_solve(subject, task, drawn, which), kind="numerical"))
    return conclude(
        DECOMPOSITION,
        "every h, m and A; valid instances of the number task; instances of the letter task that "
        "are proper, or in which each letter looked up on the path starts one kind of token. Where "
        "Retrieval is undefined, a round may leave a blank or any token of the input",
        evidence,
        holds="One round of Index or Retrieval for each hop solves both multi-hop tasks.",
    )


def _with_a_path(task: Task, inputs: Iterable[Sequence[str]]) -> Iterator[list[int]]:
    for ids in map(task.encode, inputs):
        with suppress(InputError):
            task.path(ids)
            yield ids


def _rounds_solve(
    subject: PaperHead, task: Task, instances: list[list[int]], which: str
) -> Evidence:
    """Against following the pointers, with as many rounds as hops and with one to spare."""
    wrong, function = 0, subject.construction.function
    for ids in instances:
        path, tokens = task.path(ids), task.decode(ids)
        answer, state = tokens[path[-1]], list[Any](tokens)
        for _ in path[1:]:
            state = list(function(state))
        wrong += any(reflexive(last)[-1] != answer for last in (state, list[Any](function(state))))
    outcome = f"misses the answer {wrong:,} times" if wrong else "gives the answer every time"
    return Evidence(
        "rigorous", f"On {which}, {subject.name.capitalize()} once a hop {outcome}.", not wrong
    )
