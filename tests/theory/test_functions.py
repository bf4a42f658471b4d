import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ropeproof.theory import InputError, index, reflexive, retrieval, task_named
from ropeproof.theory.functions import is_proper, is_valid, parse_tokens

TOKENS = st.lists(st.sampled_from(["a", "zz", "7", "16", "a4", "ca"]), min_size=1, max_size=8)


@given(TOKENS, st.sampled_from([" ", ",", ", ", "\t", "\r\n", "\u00a0"]), st.booleans())
def test_tokens_survive_case_and_separators(tokens, separator, upper):
    text = separator.join(tokens) + separator
    assert parse_tokens(text.upper() if upper else text) == tokens


def test_runs_repeat():
    assert parse_tokens("a1 e1*3 ea×2") == ["a1", "e1", "e1", "e1", "ea", "ea"]


@pytest.mark.parametrize("text", ["", " , ", "a*0", "a -1", "é", "$x$", "a*", "a*" + "9" * 30])
def test_bad_text_is_refused(text):
    with pytest.raises(InputError):
        parse_tokens(text)


def test_index_copies_letters_only():
    assert index(parse_tokens("a b 2 1 3")) == ["a", "b", "a", "1", "b"]
    assert reflexive(("a", "1")) == ["a", "1"]
    assert is_valid(["a", "1"]) and not is_valid(["a", "2"])


@pytest.mark.parametrize(
    ("function", "text"),
    [(index, "a 2"), (index, "a 0"), (index, "a1"), (retrieval, "a"), (retrieval, "a1 a2 ba")],
)
def test_undefined_inputs_are_refused(function, text):
    with pytest.raises(InputError):
        function(parse_tokens(text))


def test_retrieval_against_its_definition():
    for tokens in itertools.product(["a1", "a2", "b1", "aa", "ab", "ba"], repeat=4):
        matches = [
            {t} if t[1].isdigit() else {u for u in tokens[: j + 1] if u[0] == t[1]}
            for j, t in enumerate(tokens)
        ]
        expected = [found.pop() if len(found) == 1 else None for found in matches]
        assert is_proper(tokens) == (None not in expected)
        assert expected[-1] is None or retrieval(tokens) == expected


@pytest.mark.parametrize(("name", "function"), [("number", index), ("letter", retrieval)])
def test_h_rounds_solve_h_hops(name, function):
    task = task_named(name)
    instances = task.sample(80, np.random.default_rng(0))
    for ids, hops, answer in zip(instances.ids, instances.hops, instances.answers, strict=True):
        tokens = task.decode(ids)
        for _ in range(hops):
            tokens = function(tokens)
        assert tokens[-1] == task.vocabulary[answer]
