"""Confidence intervals for accuracies, of independent samples or of clusters of them."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

CONFIDENCE = 0.95


def binomial_interval(
    right: float, total: float, confidence: float = CONFIDENCE
) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval. Effective counts need not be whole numbers."""
    tail, wrong = (1 - confidence) / 2, total - right
    low = betaincinv(right, wrong + 1, tail) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 1 - tail) if wrong > 0 else 1
    return float(low), float(high)


def cluster_interval(shares: NDArray[np.float64]) -> tuple[float, float]:
    """Gaffke's 95% interval for the mean of independent `shares` in [0, 1], one a cluster.

    It assumes nothing about dependence within a cluster, and is Clopper and Pearson's interval
    when every share is 0 or 1.
    """
    return _lower_bound(shares), 1 - _lower_bound(1 - shares)


def _lower_bound(shares: NDArray[np.float64]) -> float:
    """Add one cluster that failed outright, and weight all by a flat Dirichlet draw.

    The bound is a low quantile of that weighted mean, from the beta law with the same two moments.
    """
    if not shares.any():
        return 0.0
    padded = np.append(shares, 0)
    mean, variance = padded.mean(), padded.var() / (len(padded) + 1)
    size = mean * (1 - mean) / variance - 1
    return binomial_interval(size * mean, size - 1)[0]


def exceeds(shares: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Whether `shares` have the greater mean, by a paired t-test with a 95% interval."""
    gains, count = shares - others, len(shares)
    if count < 2:
        return False
    error = gains.std(ddof=1) / math.sqrt(count)
    return bool(gains.mean() > stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error)


def differ(one: float, other: float, count: int) -> bool:
    """Whether two shares, of `count` samples each, are over four standard errors apart."""
    mean = (one + other) / 2
    return abs(one - other) > 4 * math.sqrt(2 * mean * (1 - mean) / count)
