"""Which tests a study gives: those that the user names, or all that the model can take."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import expanded
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.base import ContextTest
from ropeproof.verify.context.tests.copying import PROSE
from ropeproof.verify.context.tests.own import OwnTest, own_test
from ropeproof.verify.context.tests.stated import StatedTest
from ropeproof.verify.context.trials import NeedleTest

MAX_TESTS = 20


def named_tests(names: Iterable[str | Path]) -> list[ContextTest]:
    """A built-in test's name wins over a file's."""
    names = [*dict.fromkeys(names)]
    if len(names) > MAX_TESTS:
        raise InputError(f"Give {MAX_TESTS} tests at most, not {len(names)}.")
    tests = [*dict.fromkeys(map(_named, names))]
    for test in (test for test in tests if isinstance(test, OwnTest)):
        if test.name in (*TESTS, PROSE.name, "n", *(t.name for t in tests if t is not test)):
            raise InputError(f"The name {test.name} would mean two things. Rename the file.")
    return tests


def fitting_tests(
    named: Sequence[ContextTest], giving: NeedleTest, shortest: int, in_full: bool
) -> tuple[dict[ContextTest, int], tuple[str, ...]]:
    """Each test's short length, and notes on what is left out. A named test is never left out."""
    chosen, left_out, speller = {}, defaultdict(list), giving.filler.speller
    for test in named or TESTS.values():
        if isinstance(test, StatedTest):
            test = replace(test, in_full=in_full)
        try:
            chosen[test] = test.short_length(giving.filler, shortest)
        except InputError as error:
            if named:
                raise InputError(f"{test.name}: {error}") from error
            left_out[str(error)].append(test.name)
    notes = [f"Not given: {', '.join(names)}. {why}" for why, names in left_out.items()]
    notes += filter(None, (test.note(giving.texts) for test in chosen))
    if speller and any(isinstance(test, StatedTest) for test in chosen):
        if speller.chat:
            notes += ["The tests in words were asked through the chat template."]
        elif speller.tokenizer.chat_template:
            notes += ["The model's chat template was not used. The option chat asks through it."]
    elif speller and speller.chat:
        raise InputError("`chat=` is for tests in words, and there is none here. Leave it out.")
    return chosen, (*notes,)


def _named(name: str | Path) -> ContextTest:
    if isinstance(name, str) and name.strip().lower() in TESTS:
        return TESTS[name.strip().lower()]
    # `Path.exists` raises on a text that is too long for a name.
    if not (isinstance(name, str | Path) and os.path.exists(expanded(name))):  # noqa: PTH110
        raise InputError(
            f"There is no test or file {str(name)!r:.200}.\n"
            f"Give `test=` once for each of {', '.join(TESTS)}, or for a file of records."
        )
    return own_test(expanded(name))
