from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ropeproof.verify.showing.text import Table, Verbatim, as_paragraphs, as_text, wrapped

WORDS = st.sampled_from(["a", "θ", "漢字", "-1.234567e-18", "[bold]", "same-answer", "1,000,000"])
TEXTS = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)


@given(TEXTS, st.integers(15, 80))
def test_wrapping_fits_and_keeps_every_word(text, width):
    lines = wrapped(f"  {text}", width).splitlines()
    assert all(cell_len(line) <= width and line.startswith("  ") for line in lines)
    assert " ".join(lines).split() == text.split()


def test_a_bullet_hangs_and_an_equation_stays_together():
    assert wrapped("- fails at n = 54 first", 14) == "- fails at\n  n = 54 first"


@given(
    st.lists(st.lists(TEXTS, min_size=3, max_size=3), min_size=1, max_size=3), st.integers(9, 80)
)
def test_a_table_breaks_no_word_and_drops_nothing(rows, width):
    lines = as_text([Table(rows[0], rows[1:])], width).splitlines()
    assert Counter(" ".join(lines).split()) >= Counter(" ".join(map(" ".join, rows)).split())
    assert width < 50 or max(map(cell_len, lines)) <= width


def test_each_block_of_a_wide_table_repeats_its_first_column():
    text = as_text([Table(["layer", *"abcdefgh"], [[3, *[1 / 3] * 7, None]], digits=9)])
    first, second = (block.splitlines() for block in text.split("\n\n"))
    assert first[2].split() == ["3", *["0.333333333"] * 5]
    assert second[2].split() == ["3", "0.333333333", "0.333333333", "-"]


def test_only_what_is_to_be_copied_is_left_unbroken():
    text = " ".join(["[red]:smile:"] * 10)
    assert as_text([Verbatim(text), text]) == f"  {text}\n{text[:77]}\n{text[78:]}"


def test_users_text_stays_text_in_a_notebook():
    markup = "<img src=x>"
    shown = as_paragraphs([markup, Verbatim(markup), Table([markup], [[markup]])])
    assert markup not in shown and shown.count("&lt;img src=x&gt;") == 4


def test_a_narrow_terminal_is_respected(cli, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "20"}.items():
        monkeypatch.setenv(name, value)
    assert cli("run", "index", "a 1").shown.startswith("The head ends on a,\n")
