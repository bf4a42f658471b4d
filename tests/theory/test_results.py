"""`Result`: a short repr, a whole str, a table that keeps text as text, and a DataFrame."""

import sys
from dataclasses import dataclass, field, make_dataclass

import numpy as np
import pytest

from ropeproof.theory import InputError
from ropeproof.theory.support.results import ArrayRows, Result, ResultList


@dataclass(frozen=True)
class Witness(Result):
    n: int
    tokens: tuple[str, ...] = ("a",)


@dataclass(frozen=True)
class Row(Result):
    n: int
    by_hops: dict[int, float]
    witness: Witness | None = None


@dataclass(frozen=True)
class Table(Result):
    title: str
    rows: tuple[Row, ...]
    matrix: np.ndarray | None = None
    hidden: str = field(default="secret", repr=False)


def table(count, title="gaps"):
    rows = (Row(n, {1: 1 / 3}, Witness(n) if n else None) for n in range(count))
    return Table(title, tuple(rows), np.zeros((500, 500)))


def test_a_repr_is_short_whatever_the_result_holds():
    expected = "Table(title='gaps', rows=<5,000 × Row>, matrix=<array of shape (500, 500)>)"
    assert repr(table(5000)) == expected
    wide = make_dataclass("Wide", [f"field_{k}" for k in range(50)], bases=(Result,))
    for value in ("x" * 10_000, tuple(range(10_000)), dict.fromkeys(range(10_000))):
        assert len(repr(wide(*[value] * 50))) < 200


def test_str_is_that_of_a_plain_dataclass():
    row = Row(2, {1: 1 / 3}, Witness(2))
    whole = "Row(n=2, by_hops={1: 0.3333333333333333}, witness=Witness(n=2, tokens=('a',)))"
    assert str(Table("t", (row,))) == f"Table(title='t', rows=({whole},), matrix=None)"
    assert str(ResultList([row, row])) == f"[{whole}, {whole}]"


def test_a_long_table_is_cut_with_a_note_and_pandas_has_it_all():
    shown = table(5000)._repr_html_()
    assert shown.partition("<tbody>")[2].count("<tr>") == 40
    assert "The first 40 of 5,000 rows" in shown and "secret" not in shown
    assert "The first" not in table(40)._repr_html_()
    assert len(table(5000).to_pandas()) == 5000


def test_wide_columns_are_shown_last():
    shown = ResultList([{"finding": "A long sentence. " * 3, "verdict": "proved"}])._repr_html_()
    assert shown.index("verdict") < shown.index("finding")


def test_nested_records_become_columns_at_full_precision():
    frame = table(2).to_pandas()
    assert list(frame) == ["n", "by_hops_1", "witness_n", "witness_tokens"]
    assert frame.by_hops_1[0] == 1 / 3 and frame.witness_n.isna().tolist() == [True, False]
    assert Witness(3).to_pandas().to_dict("records") == [{"n": 3, "tokens": ("a",)}]


def test_users_text_stays_text():
    text = "<img src=x> $a$"
    row = Row(1, {text: 0.5}, Witness(1, (text,)))
    for result in (Table(text, (row,)), row, ResultList([row])):
        shown = result._repr_html_()
        assert "<img" not in shown and "&lt;img src=x&gt; $a$" in shown
        assert shown.startswith('<div class="tex2jax_ignore mathjax_ignore">')
    assert r"\n" in table(1, title="\n")._repr_html_()


def test_a_list_of_results_is_a_list_and_one_table():
    tables = ResultList([table(2, "one"), table(1, "two"), table(0, "none")])
    assert tables.to_pandas().title.tolist() == ["one", "one", "two", "none"]
    assert repr(tables[1:]) == "<2 × Table>" and tables[-1].title == "none"
    assert ResultList([Witness(1)]) == [Witness(1)]
    assert ResultList().to_pandas().empty and "no results" in ResultList()._repr_html_()


def test_the_rows_of_an_array_are_made_only_when_read():
    huge = ArrayRows(["query", "key"], logit=np.broadcast_to(0.5, (3, 10**5, 10**5)))
    assert huge[-1] == {"batch": 2, "query": 99_999, "key": 99_999, "logit": 0.5}
    assert list(ArrayRows([], score=np.array(1.0))) == [{"score": 1.0}]


def test_without_pandas_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "<table>" in table(1)._repr_html_()
    with pytest.raises(InputError, match=r'pip install "ropeproof\[pandas\]"'):
        table(1).to_pandas()
