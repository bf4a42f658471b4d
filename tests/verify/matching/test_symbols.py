"""What a key offers is found from the pattern alone."""

import numpy as np
import pytest

from ropeproof.verify.heads import Input
from ropeproof.verify.matching.symbols import NONE, offset_symbols, token_symbols
from ropeproof.verify.matching.token_patterns import token_examples


def names(ids):
    return [f"t{token}" for token in ids]


def recall(rng, offered_by, count=60):
    """Keys 0 to 3, each before a value. The last token asks for one of them."""
    for _ in range(count):
        keys, place = rng.permutation(4), rng.integers(4)
        pairs = np.stack([keys, rng.integers(10, 20, 4)], 1).ravel()
        asked = keys[place] + 100 * (offered_by == "a partner")
        target = 2 * place + (offered_by == "the token before")
        yield Input((99, *pairs.tolist(), int(asked)), target=1 + int(target))


@pytest.mark.parametrize("offered_by", ["the token itself", "the token before", "a partner"])
def test_just_the_target_offers_what_is_asked(rng, offered_by):
    inputs = list(recall(rng, offered_by))
    symbols = token_symbols(token_examples(inputs, rng), "target", names)
    assert len(symbols.names) == 4
    for item, asked, offered in zip(
        inputs, symbols.asked[:, 0], symbols.offered[:, 0], strict=True
    ):
        assert symbols.names[asked] == f"t{item.ids[-1]}"
        assert np.flatnonzero(offered == asked).tolist() == [item.target]
        assert set(offered) == {NONE, 0, 1, 2, 3}


def test_targets_that_no_token_explains_have_no_symbols(rng):
    inputs = [
        Input(tuple(row), target=int(rng.integers(1, 7))) for row in rng.integers(4, size=(80, 8))
    ]
    assert token_symbols(token_examples(inputs, rng), "target", names) is None


def test_an_offset_is_a_distance_and_the_sink_is_left_out(rng):
    examples = token_examples([Input((5, 6, 7, 8, 9))], rng)
    symbols = offset_symbols(examples, "2-back")
    asked = dict(zip(examples.queries[0].tolist(), symbols.asked[0].tolist(), strict=True))
    assert asked == {0: NONE, 1: NONE, 2: NONE, 3: 2, 4: 2}
    assert symbols.offered[0, 0].tolist() == [NONE, 3, 2, 1, 0]
