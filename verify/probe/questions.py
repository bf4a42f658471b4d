"""One-hop questions for language models (appendix H), and how a reply is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from ropeproof.theory import InputError

PLACEHOLDER = "{sequence}"
THINKING, _THINKING_ENDS = "<think>", "</think>"
MAX_TARGETS = 10_000
MAX_QUESTIONS = 100_000
MAX_TARGETS_IN_ALL = 10**7

TEMPLATES = {
    "number": """\
Each list below is some letters and then a number. Count that many places backwards, so that 1 \
means the letter just before the number. Reply with the letter that you reach, and no other text.

List: k d s m e 2
Answer: m

List: r u f x b j q t 7
Answer: u

List: h n c z l g a w i e 5
Answer: g

List: {sequence}
Answer:""",
    "letter": """\
Each list below is some items of two characters. The final item ends in a letter, and exactly one \
earlier item begins with that letter. Reply with that earlier item, and no other text.

List: k3 d8 s1 m6 e2 bm
Answer: m6

List: r5 u2 f9 x4 f1 j7 q3 t8 cu
Answer: u2

List: h6 n1 c4 z9 l2 g7 h3 w5 i8 e1 dg
Answer: g7

List: {sequence}
Answer:""",
}


@dataclass(frozen=True)
class Question:
    task: str
    n: int
    """The number of targets before the query."""
    seed: int
    prompt: str
    answer: str


def number_sequence(n: int, rng: np.random.Generator) -> tuple[list[str], str]:
    """n letters and an offset from 1 to n, with the answer."""
    letters = rng.choice(list(ascii_lowercase), n).tolist()
    offset = int(rng.integers(1, n + 1))
    return [*letters, str(offset)], letters[-offset]


def letter_sequence(n: int, rng: np.random.Generator) -> tuple[list[str], str]:
    """n letter-digit pairs and a query whose second letter starts one of them, with the answer."""
    wanted, *others = rng.permutation(list(ascii_lowercase))
    lefts, position = rng.choice(others, n), rng.integers(n)
    lefts[position] = wanted
    pairs = [f"{left}{digit}" for left, digit in zip(lefts, rng.integers(1, 10, n), strict=True)]
    return [*pairs, f"{rng.choice(others)}{wanted}"], pairs[position]


SEQUENCES = {"number": number_sequence, "letter": letter_sequence}


def make_questions(
    cells: Sequence[tuple[str, int]],
    seeds: Sequence[int],
    samples: int,
    templates: Mapping[str, str],
) -> list[Question]:
    """`samples` questions for each (task, n) and seed. Asking for more keeps the earlier ones."""
    repeats, lengths = len(seeds) * samples, [n for _, n in cells]
    count, targets = repeats * len(cells), repeats * sum(lengths)
    if not 1 <= min(lengths) <= max(lengths) <= MAX_TARGETS:
        raise InputError(f"A question has 1 to {MAX_TARGETS:,} targets.")
    if not 0 < count <= MAX_QUESTIONS or targets > MAX_TARGETS_IN_ALL:
        raise InputError(
            f"One run asks 1 to {MAX_QUESTIONS:,} questions with {MAX_TARGETS_IN_ALL:,} targets "
            "in all. Use fewer lengths, seeds or samples."
        )
    questions = []
    for task, n in cells:
        if PLACEHOLDER not in templates[task]:
            raise InputError(f"The {task} template needs {PLACEHOLDER} where the tokens go.")
        for seed in seeds:
            rng = np.random.default_rng([seed, n])
            for _ in range(samples):
                tokens, answer = SEQUENCES[task](n, rng)
                prompt = templates[task].replace(PLACEHOLDER, " ".join(tokens))
                questions.append(Question(task, n, seed, prompt, answer))
    return questions


def read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def after_reasoning(reply: str) -> str | None:
    """What follows a reasoning model's `</think>`. None if the reply stops before any answer."""
    _, closed, answer = reply.rpartition(_THINKING_ENDS)
    return None if THINKING in answer or (closed and not answer.strip()) else answer


def spoken_token(reply: str) -> str | None:
    """The one word on an answer's first line, without label, case or punctuation; else None."""
    line = re.sub(r"^\W*(answer|output)\W*:", "", reply.casefold()).strip().partition("\n")[0]
    words = re.findall(r"[^\W_]+", line)
    return words[0] if len(words) == 1 else None
