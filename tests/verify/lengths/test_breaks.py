import pytest

from ropeproof.verify.lengths.breaks import TELLING_PREFIXES, Break, Point
from ropeproof.verify.support.confidence import binomial_interval

ABOVE, ACROSS, BELOW = (0.92, 1), (0.8, 0.95), (0.5, 0.85)


@pytest.mark.parametrize(
    ("bands", "said"),
    [
        ([ABOVE, ACROSS, ABOVE, BELOW], "between 10 and 40 tokens"),
        ([ABOVE, BELOW], "between 10 and 20 tokens"),
        ([ABOVE, ABOVE], "whole 95% band stays above"),
        ([ABOVE, ABOVE, ACROSS], "a fall past 20 tokens, or none"),
        ([ACROSS, ACROSS], "a fall at any length, or none"),
        ([ACROSS, BELOW], "at 20 tokens or before"),
    ],
)
def test_a_fall_is_placed_only_as_closely_as_the_band_allows(bands, said):
    rows = (Point(10 * i, sum(band) / 2, *band, 1, 1) for i, band in enumerate(bands, 1))
    assert said in Break([*rows]).doubt()


def test_a_reports_prefixes_can_show_that_accuracy_holds():
    assert binomial_interval(TELLING_PREFIXES - 1, TELLING_PREFIXES)[0] > 0.9
