"""The harmonic climatology, against series with a known mean and standard deviation."""

import numpy as np
import pandas as pd
import pytest

from localcast.features.climatology import HarmonicClimatology
from localcast.features.config import ClimatologyConfig

DAY = pd.Timedelta(days=1)
CONFIG = ClimatologyConfig()


def test_climatology_recovers_seasonal_mean_and_std():
    time = pd.date_range("1990-01-01", "2019-12-31")
    phase = 2 * np.pi * time.day_of_year.to_numpy() / 365.25
    expected_mean, expected_std = 10 - 8 * np.cos(phase) + np.sin(2 * phase), 3 + np.cos(phase)
    values = expected_mean + expected_std * np.random.default_rng(0).normal(size=len(time))
    climatology, _ = HarmonicClimatology.fit(
        values[None, :, None], time, DAY, ["temperature"], CONFIG
    )
    mean, std = climatology.evaluate(time, DAY)
    assert np.abs(mean.ravel() - expected_mean).max() < 0.4
    assert np.abs(std.ravel() / expected_std - 1).max() < 0.15


def test_leave_one_year_out_mean_excludes_that_year():
    time = pd.date_range("2011-01-01", "2014-12-31")
    values = np.where(time.year == 2014, 4.0, 0.0)[None, :, None]
    climatology, yearly_weights = HarmonicClimatology.fit(values, time, DAY, ["plain"], CONFIG)
    mean, _ = climatology.evaluate_leave_one_year_out(yearly_weights, time, DAY)
    assert np.abs(mean[0, time.year == 2014]).max() < 0.05


def test_climatology_of_summer_only_data_has_no_seasonal_cycle():
    time = pd.date_range("2011-01-01", "2014-12-31")
    values = np.where(time.month.isin([7, 8]), 20 + time.day / 10, np.nan)[None, :, None]
    climatology, _ = HarmonicClimatology.fit(values, time, DAY, ["temperature"], CONFIG)
    np.testing.assert_allclose(climatology.evaluate(time, DAY)[0], 21.6, atol=0.01)


@pytest.mark.parametrize("step", ["1D", "12h", "6h", "3h", "1h"])
def test_term_count_matches_fitted_weights(step):
    step, config = pd.Timedelta(step), ClimatologyConfig(annual_order=4, interaction_order=2)
    time = pd.date_range("2011-01-01", periods=100, freq=step)
    climatology, _ = HarmonicClimatology.fit(np.ones((1, 100, 1)), time, step, ["plain"], config)
    assert climatology.mean_weights.shape[-1] == config.count_terms(DAY // step)
