"""Knowing a lack of memory, which each library reports in its own way."""

import re

from ropeproof.theory import InputError, RunError

_WORDS = re.compile(
    r"can(not|'t) allocate memory|out of memory|not enough memory|bad_alloc"
    r"|failed to map segment|can't start new thread",
    re.IGNORECASE,
)
"""From torch's allocators, mmap, C++, the loader of libraries, and a thread without a stack."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether that is the error, or its cause."""
    if error is None:
        return False
    ours = isinstance(error, InputError | RunError)  # these may quote a user or a server
    said = not ours and _WORDS.search(str(error))
    return isinstance(error, MemoryError) or bool(said) or is_out_of_memory(error.__cause__)
