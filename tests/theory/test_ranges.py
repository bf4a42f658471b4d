from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ropeproof.theory import InputError
from ropeproof.theory.support.ranges import MAX_LENGTH, parse_lengths


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("17, 100 1e6,", ((17, 17), (100, 100), (10**6, 10**6))),
        ("2 .. 1E23", ((2, 10**23),)),
        ("10¹⁸,10^18,10**18", ((10**18, 10**18),)),
        ("1.5e3,1_500", ((1500, 1500),)),
        ("5..9,2..6", ((2, 9),)),
    ],
)
def test_lengths_are_read_exactly(text, spans):
    assert parse_lengths(text).spans == spans


@pytest.mark.parametrize(
    "text", ["", "0", "-3", "1.5", "1e37", "9^9^9", "1e999999999999", "9..2", "1,000", "2..", "nan"]
)
def test_bad_lengths_are_refused(text):
    with pytest.raises(InputError):
        parse_lengths(text)


@given(
    st.lists(st.lists(st.integers(1, MAX_LENGTH), min_size=2, max_size=2).map(sorted), min_size=1)
)
def test_ranges_round_trip_and_samples_stay_inside(spans):
    ranges = parse_lengths(",".join(f"{first}..{last}" for first, last in spans))
    assert parse_lengths(str(ranges)) == ranges
    points = ranges.sample(12)
    assert points == sorted(set(points))
    assert (points[0], points[-1]) == (min(spans)[0], max(last for _, last in spans))
    assert all(any(first <= n <= last for first, last in spans) for n in points)


@given(st.text("0123456789.,e^*_ -+²", max_size=12) | st.text())
def test_any_text_is_read_or_refused(text):
    with suppress(InputError):
        ranges = parse_lengths(text)
        assert 1 <= ranges.first <= ranges.last <= MAX_LENGTH


@pytest.mark.parametrize("text", ["2-100", "2 – 100", "2:100", "2 to 100", "2…100", "5,2-100"])
def test_another_kind_of_range_is_shown_the_two_dots(text):
    with pytest.raises(InputError, match=r"as in 2\.\.100"):
        parse_lengths(text)


@pytest.mark.parametrize("text", ["17..32,768", "17..32 768", "5,17 .. 32,768"])
def test_what_may_be_a_thousands_separator_is_refused_with_both_spellings(text):
    with pytest.raises(InputError, match=r'17\.\.32768 for one range, or "17\.\.32, 768" for a'):
        parse_lengths(text)


def test_lengths_are_written_so_that_they_can_be_read_again():
    ranges = parse_lengths("768,17..32")
    assert parse_lengths(str(ranges)) == ranges and ranges.in_words() == "17 to 32, and 768"


@pytest.mark.parametrize("text", ["17,100", "17..32, 768", "17..32,1024", "2..9,100..200"])
def test_a_plain_list_is_read(text):
    assert len(parse_lengths(text).spans) == 2
