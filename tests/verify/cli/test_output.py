from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ropeproof.verify.cli import layout
from ropeproof.verify.cli.output import print_table, progress, say, say_whole

WORDS = st.sampled_from(["a", "θ", "漢字", "-1.234567e-18", "[bold]", "same-answer", "1,000,000"])
TEXTS = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)


@given(TEXTS, st.integers(15, 80))
def test_wrapping_fits_and_keeps_every_word(text, width):
    lines = layout.wrap(f"  {text}", width)
    assert all(cell_len(line) <= width and line.startswith("  ") for line in lines)
    assert " ".join(lines).split() == text.split()


def test_a_bullet_hangs_and_an_equation_stays_together():
    assert layout.wrap("- fails at n = 54 first", 14) == ["- fails at", "  n = 54 first"]


@given(st.lists(st.lists(TEXTS, min_size=5, max_size=5), min_size=1, max_size=3))
def test_a_table_fits_and_drops_nothing(rows):
    lines = layout.table(rows, 80, 1, "─")
    assert max(map(cell_len, lines)) <= 80
    assert Counter(" ".join(lines).split()) >= Counter(" ".join(map(" ".join, rows)).split())


def test_each_block_of_a_wide_table_repeats_its_keys(capsys):
    print_table(["layer", "head", *"abcdefgh"], [[3, 7, *[1 / 3] * 7, None]], digits=9, keys=2)
    first, second = (block.splitlines() for block in capsys.readouterr().out.split("\n\n"))
    assert first[2].split() == ["3", "7", *["0.333333333"] * 5]
    assert second[0].split() == ["layer", "head", *"fgh"]
    assert second[2].split() == ["3", "7", "0.333333333", "0.333333333", "-"]


def test_only_what_is_to_be_copied_is_left_unbroken(capsys):
    text = " ".join(["[red]:smile:"] * 10)
    say_whole(text)
    assert capsys.readouterr().out == f"  {text}\n"
    say(text)
    progress(text)
    out, err = capsys.readouterr()
    assert out == err == f"{text[:77]}\n{text[78:]}\n"


def test_a_narrow_terminal_is_respected(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "20")
    say("one two three four five six")
    assert capsys.readouterr().out == "one two three four\nfive six\n"
