"""The prompts and the replies behind a study's figures."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.marks import Mark
from ropeproof.verify.context.spelling import Speller
from ropeproof.verify.support.files import whole_file
from ropeproof.verify.support.serialise import to_json

FORMAT = 1


def write_replies(
    path: Path, marks: Iterable[tuple[dict[str, str], Mark]], speller: Speller | None
) -> None:
    """A line of JSON for each prompt. Without a tokenizer, texts are lists of ids."""
    with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        for labels, mark in marks:
            for record in _records(mark, speller):
                print(to_json({"format": FORMAT, **labels, **record}, indent=None), file=file)


def _records(mark: Mark, speller: Speller | None) -> Iterator[dict[str, Any]]:
    """One for a reply, or one for each run of tokens that is to be copied."""
    number, text, ending, answers = mark

    def shown(ids: Ids) -> object:
        return speller.text(ids) if speller else ids

    runs = np.split(np.arange(len(ending.scored)), np.flatnonzero(np.diff(ending.scored) > 1) + 1)
    for index, run in enumerate(runs):
        rows = ending.scored[run]
        given: tuple[object, ...]
        if wanted := ending.wanted:
            given = wanted.text, wanted.reply(answers.written)[0], answers.right.mean()
        else:
            given = (
                shown(ending.ids[rows + 1]),
                shown(answers.written[run]),
                answers.right[run].mean(),
            )
        yield {
            "n": ending.length,
            "text": number,
            "depth": ending.depths[index * len(ending.depths) // len(runs)],
            **dict(zip(("answer", "reply", "right"), given, strict=True)),
            "prompt": shown(np.append(text[: ending.start], ending.ids[: rows[0] + 1])),
        }
