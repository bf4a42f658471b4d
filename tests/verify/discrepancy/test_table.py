import numpy as np

from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy
from ropeproof.verify.discrepancy import discrepancy_table, plot_discrepancy
from ropeproof.verify.plotting import save_figure

INDEX = IndexDiscrepancy(Planes.one("0.8"))
RETRIEVAL = RetrievalDiscrepancy(Planes.one("0.0027"))


def test_violations_are_marked_only_inside_the_hypotheses():
    rows = discrepancy_table(INDEX, [9, 53, 54]).rows
    assert [row.violations for row in rows] == [(), (), ("best",)]
    assert rows[0].best > rows[0].printed_bound and not rows[0].within_hypotheses
    rows = discrepancy_table(RETRIEVAL, [24, 25, 146]).rows
    assert [row.violations for row in rows] == [("worst", "best"), ("best",), ()]


def test_every_missing_value_has_a_reason():
    almost_periodic = IndexDiscrepancy(Planes.one("pi+1e-200"))
    for head in (INDEX, RETRIEVAL, RetrievalDiscrepancy(Planes.one(0), 1), almost_periodic):
        for row in discrepancy_table(head, [1, 2, 3, 300, 10**36]).rows:
            numbers = ("worst", "best", "printed_bound", "sharp_bound", "least_beta")
            assert all((getattr(row, name) is None) == (name in row.reasons) for name in numbers)
    assert "too small" in discrepancy_table(almost_periodic, [3]).rows[0].reasons["worst"]


def test_a_range_shows_where_retrieval_breaks():
    rows = {row.n: row for row in discrepancy_table(RETRIEVAL, "2..2000", points=4).rows}
    assert rows[146].witness is None and rows[147].witness == "a1 h1 e1*144 ea"


def test_a_curve_has_the_corners_of_the_steps():
    lengths = {row.n for row in discrepancy_table(INDEX, "2..100", 12, curve=True).rows}
    assert {8, 9, 55, 56} <= lengths and max(lengths) == 100


def test_overlaid_axes_show_a_decay_and_a_negative_gap(tmp_path):
    ax = plot_discrepancy(discrepancy_table(INDEX, "54..1e6", 6, curve=True), label="$a_$ b")
    assert ax.get_yscale() == "log" and len(ax.collections[0].get_offsets()) > 0
    assert plot_discrepancy(discrepancy_table(RETRIEVAL, "2..1e4", 6), ax, label="_c") is ax
    index, retrieval = (line for line in ax.lines if line.get_gid() == "worst")
    assert ax.get_yscale() == "symlog" and index.get_color() != retrieval.get_color()
    assert ax.yaxis.get_transform().linthresh <= np.min(index.get_ydata())
    assert ax.get_ylim()[0] < -1.9
    assert any("_c: worst" in text.get_text() for text in ax.get_legend().get_texts())
    save_figure(ax, tmp_path / "both.svg")


def test_degenerate_tables_still_plot():
    for theta, lengths in [("0", "2..9"), ("pi", "2..9"), ("0.8", "1")]:
        table = discrepancy_table(IndexDiscrepancy(Planes.one(theta)), lengths, curve=True)
        assert np.isfinite(plot_discrepancy(table).get_ylim()).all()
