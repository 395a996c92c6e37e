"""The predictive distributions, against values that follow from their definitions."""

import numpy as np
import pytest
from scipy import stats

from localcast.calibration.hurdle import compute_exponential_log_quantiles, enforce_pareto_tail
from localcast.stats.distributions import HurdleDistribution, LocationScaleDistribution
from localcast.stats.quantiles import build_knots

QUANTILE_LEVELS = (np.arange(20_000) + 0.5) / 20_000
UNBOUNDED = (-np.inf, np.inf)
KNOTS = build_knots()
EXPONENTIAL_LOG_QUANTILES = compute_exponential_log_quantiles(KNOTS)


def make_parameters(*values):
    """Return each of `values` as an array of shape (site, issue, lead) = (1, 1, 1)."""
    return [np.full((1, 1, 1), float(value)) for value in values]


def assert_consistent(distribution, mean_tolerance):
    """Check that the quantiles are sorted, integrate to the mean and invert the CDF."""
    quantiles = distribution.compute_quantiles(QUANTILE_LEVELS).ravel()
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.mean() == pytest.approx(distribution.mean.item(), rel=mean_tolerance)
    for index in (17_500, 19_900):
        actual = distribution.cdf(quantiles[index]).item()
        assert actual == pytest.approx(QUANTILE_LEVELS[index], abs=1e-4)


def test_location_scale_distribution_with_normal_shape_and_zero_skew_is_normal():
    distribution = LocationScaleDistribution(
        *make_parameters(10, 2, 0), KNOTS[None], KNOTS, UNBOUNDED
    )
    levels = np.array([1e-5, 0.1, 0.5, 0.975])
    expected = stats.norm(10, 2).ppf(levels)
    np.testing.assert_allclose(distribution.compute_quantiles(levels).ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_mean_quantiles_and_cdf_are_consistent_for_prior_shapes(seed):
    rng = np.random.default_rng(seed)
    skew, wet_probability, scale = rng.uniform([-0.5, 0.15, 0.5], [0.5, 0.8, 9])
    assert_consistent(
        LocationScaleDistribution(*make_parameters(5, scale, skew), KNOTS[None], KNOTS, UNBOUNDED),
        0.01,
    )
    hurdle = HurdleDistribution(
        *make_parameters(wet_probability, 0.1, scale), EXPONENTIAL_LOG_QUANTILES, KNOTS, 1.0
    )
    assert_consistent(hurdle, 0.01)
    assert hurdle.cdf(1.0).item() == pytest.approx(1 - wet_probability)
    assert hurdle.cdf(0.0).item() == pytest.approx(0.9 - wet_probability)


@pytest.mark.parametrize("gamma_shape", [0.6, 1.0, 1.5])
def test_hurdle_distribution_is_consistent_for_empirical_shapes(gamma_shape):
    excesses = np.random.default_rng(0).gamma(gamma_shape, size=20_000)
    log_quantiles = np.quantile(np.log(excesses / excesses.mean()), stats.norm.cdf(KNOTS))
    hurdle = HurdleDistribution(
        *make_parameters(0.5, 0.1, 8), enforce_pareto_tail(log_quantiles, KNOTS), KNOTS, 1.0
    )
    # The shape is not renormalized after its tail is extended, so the mean is approximate.
    assert_consistent(hurdle, 0.02)


def test_location_scale_distribution_is_consistent_for_heavy_tailed_shape():
    shape = stats.t(5, scale=np.sqrt(3 / 5)).ppf(stats.norm.cdf(KNOTS))
    assert_consistent(
        LocationScaleDistribution(*make_parameters(20, 3, 0.3), shape[None], KNOTS, UNBOUNDED), 0.01
    )


def test_hurdle_tail_is_heavier_than_exponential():
    hurdle = HurdleDistribution(
        *make_parameters(1, 0, 1), enforce_pareto_tail(EXPONENTIAL_LOG_QUANTILES, KNOTS), KNOTS, 1.0
    )
    assert 1 - hurdle.cdf(3.0).item() == pytest.approx(np.exp(-2), rel=0.02)
    assert 1 - hurdle.cdf(13.0).item() > 10 * np.exp(-12)
