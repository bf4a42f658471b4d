"""A context study and its curves, as tables."""

from ropeproof.verify.context import study_context


def test_a_studys_rows_are_those_of_its_curves_with_their_settings(copier):
    study = study_context(copier, [256, 300], text=[0] * 3000, samples=1, prefixes=1)
    whole, [curve] = study.to_pandas(), study.curves
    assert whole.rope.tolist() == ["unchanged"] * 2 and whole.n.tolist() == [256, 300]
    assert whole.drop(columns="rope").equals(curve.to_pandas())
    assert whole.accuracy.tolist() == [row.accuracy for row in curve.rows]
    assert "forecast_accuracy" in study._repr_html_()
