"""Empirical quantiles at fixed normal scores, shrunk toward a prior distribution."""

import numpy as np
from scipy.special import ndtr

from localcast.core.array_utils import FloatArray

MAX_KNOT = 3.2
"""The normal score of the outermost knot. About 1 sample in 1,500 lies beyond it."""
KNOT_COUNT = 21
QUANTILE_PRIOR_SAMPLES = 20
"""The number of samples beyond a knot at which the data and the prior have equal weight."""


def build_knots() -> FloatArray:
    """Return the normal scores at which to estimate quantiles. Each fit stores its own."""
    return np.linspace(-MAX_KNOT, MAX_KNOT, KNOT_COUNT)


def estimate_shrunk_quantiles(
    samples: FloatArray, knots: FloatArray, prior_quantiles: FloatArray
) -> FloatArray:
    """Return strictly increasing empirical quantiles at `knots`, shrunk toward `prior_quantiles`.

    The shrinkage is strongest in the tails, where few samples lie beyond a knot.
    """
    tail_counts = len(samples) * ndtr(-np.abs(knots))
    weight = tail_counts / (tail_counts + QUANTILE_PRIOR_SAMPLES)
    quantiles = np.quantile(samples, ndtr(knots)) if len(samples) else prior_quantiles
    return np.sort(weight * quantiles + (1 - weight) * prior_quantiles) + 1e-6 * knots
