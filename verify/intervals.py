"""Confidence intervals for accuracies."""

from scipy.special import betaincinv

CONFIDENCE = 0.95


def binomial_interval(
    right: float, total: float, confidence: float = CONFIDENCE
) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval. Effective counts need not be whole numbers."""
    tail, wrong = (1 - confidence) / 2, total - right
    low = betaincinv(right, wrong + 1, tail) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 1 - tail) if wrong > 0 else 1
    return float(low), float(high)
