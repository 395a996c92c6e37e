"""Tests of the size and the power of the significance tests in the verdict and `compare`."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from scipy.signal import lfilter

import localcast
from localcast.reporting.skill_summary import format_skill_assessment
from localcast.verification.model_comparison import ModelErrors
from localcast.verification.significance import (
    MeanEstimate,
    compute_block_length,
    select_discoveries,
)
from localcast.verification.skill_tests import SIMPLE_BASELINES, assess_skill

DAY, HOUR = pd.Timedelta("1D"), pd.Timedelta("1h")
MAX_FALSE_WIN_RATE = 0.07


def simulate_ar1(rng, count, autocorrelation, replicates):
    """Return AR(1) series with unit variance and shape (count, replicates)."""
    noise = rng.normal(size=(count + 50, replicates))
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], noise, axis=0)[50:]


def compute_win_rate(gains, issue_interval=DAY):
    issue_times = pd.date_range("2020", periods=len(gains), freq=issue_interval)
    estimate = MeanEstimate.from_time_series(gains, compute_block_length(issue_times, 7 * DAY))
    return np.mean(estimate.compute_p_value() < 0.05)


def build_losses(model_losses, baseline_losses, issue_interval, name="tmax"):
    """Return `ScoreAccumulator.losses` from (issue_time, lead) arrays, with identical baselines."""
    coords = {
        "variable": [name],
        "system": ["model", *SIMPLE_BASELINES],
        "issue_time": pd.date_range("2020", periods=len(model_losses), freq=issue_interval),
        "lead": np.arange(1, model_losses.shape[1] + 1),
    }
    return xr.DataArray(np.stack([model_losses, *[baseline_losses] * 3])[None], coords)


@pytest.mark.parametrize("count", [42, 60, 90, 180, 365])
@pytest.mark.parametrize("autocorrelation", [0, 0.3, 0.5, 0.7])
def test_false_win_rate_is_at_most_seven_percent(count, autocorrelation):
    rng = np.random.default_rng(count)
    first, second = (simulate_ar1(rng, count, autocorrelation, 4000) for _ in range(2))
    assert 0.03 < compute_win_rate(first) <= MAX_FALSE_WIN_RATE
    assert 0.03 < compute_win_rate(first**2 - second**2) <= MAX_FALSE_WIN_RATE


@pytest.mark.parametrize("count", [18, 52])
def test_false_win_rate_of_weekly_forecasts(count):
    first, second = (simulate_ar1(np.random.default_rng(seed), count, 0.1, 4000) for seed in (0, 1))
    assert compute_win_rate(first**2 - second**2, 7 * DAY) <= MAX_FALSE_WIN_RATE


def test_rare_large_losses_do_not_inflate_false_win_rate():
    is_wet = simulate_ar1(np.random.default_rng(0), 90, 0.5, 4000) > 1.645
    assert compute_win_rate((0.08 - is_wet) ** 2 - (0.02 - is_wet) ** 2) <= MAX_FALSE_WIN_RATE


@pytest.mark.parametrize(("count", "autocorrelation"), [(42, 0), (90, 0.5), (365, 0.7)])
def test_gain_of_three_standard_errors_is_usually_detected(count, autocorrelation):
    standard_error = np.sqrt((1 + autocorrelation) / (1 - autocorrelation) / count)
    noise = simulate_ar1(np.random.default_rng(0), count, autocorrelation, 2000)
    assert compute_win_rate(noise + 3 * standard_error) > 0.7


@pytest.mark.parametrize(
    ("step", "horizon", "every", "count"),
    [(DAY, 7, 1, 42), (DAY, 28, 1, 168), (HOUR, 24, 5, 210)],
)
def test_verdict_rarely_claims_a_win_between_equal_overlapping_forecasts(
    step, horizon, every, count
):
    rng, replicates = np.random.default_rng(0), 300
    valid_indices = every * np.arange(count)[:, None] + np.arange(horizon)
    ar1_arguments = valid_indices.max() + 1, 0.7 ** (step / DAY), replicates
    model_losses, baseline_losses = (
        simulate_ar1(rng, *ar1_arguments).T[:, valid_indices] ** 2 for _ in range(2)
    )
    texts = [
        format_skill_assessment(assess_skill(build_losses(*pair, every * step), step), step)[0]
        for pair in zip(model_losses, baseline_losses, strict=True)
    ]
    assert not any("too little" in text for text in texts)
    assert np.mean(["beats" in text for text in texts]) <= MAX_FALSE_WIN_RATE


def test_discoveries_follow_benjamini_and_hochberg():
    selected = select_discoveries(np.array([0.024, 0.5, 0.02, 0.04]))
    assert selected.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tmax", "RMSE is below the best simple forecast's by 50% at day 1 and 3% at day 2"),
        ("precip", "below the normal's by 75% at day 1 and 6% at day 2."),
    ],
)
def test_verdict_states_the_size_of_each_gain(name, expected):
    baseline_losses = np.random.default_rng(0).exponential(size=(200, 3))
    losses = build_losses(baseline_losses * [0.25, 0.94, 1], baseline_losses, DAY, name)
    assert expected in format_skill_assessment(assess_skill(losses, DAY), DAY)[0]


def test_two_seeds_rank_baseline_but_not_networks():
    factors = np.array([1, 1.001, 1.04, 1.041, 1.1, 1.35, 2])[:, None]
    squared_errors = factors * np.random.default_rng(0).exponential(size=700)
    sums = {
        "squared_error": squared_errors,
        "absolute_error": squared_errors**0.5,
        "cases": np.ones_like(squared_errors),
    }
    runs = xr.Dataset(
        {name: (("run", "issue_time"), values) for name, values in sums.items()},
        {"label": ("run", [*"aabbcc", "persistence"])},
    )
    outcomes = ModelErrors.from_error_sums(runs, 7, ["persistence"]).to_table().versus_best.tolist()
    assert outcomes == ["best", "too few seeds", "too few seeds", "worse"]


def test_compare_summarizes_too_few_seeds_and_explains_modes(short_training, tmp_path):
    options = {"cells": "rnn", "seeds": 2, "horizon": 1, "targets": "tmax,tmin", "ensemble": 1}
    result = localcast.compare(weather.make_daily_observations(400), tmp_path, **options)
    assert "too few seeds to tell" in result.summary
    page = (tmp_path / "comparison.html").read_text("utf-8")
    assert result.summary in page
    assert "single input, single output" in page


def test_correction_without_weight_is_reported(short_training, monkeypatch):
    def make_zero_weights(out_of_fold, averaged, residuals):
        return np.zeros((3, *residuals.shape[2:]), np.float32)

    monkeypatch.setattr(
        "localcast.models.residual_rnn.predictor._fit_correction_weights", make_zero_weights
    )
    record = weather.make_daily_observations(400)[["time", "tmax"]]
    options = {"horizon": 1, "ensemble": 1}
    result = localcast.compare(record, cells="rnn,lstm", seeds=1, **options)
    assert "every seed, the correction by RNN and LSTM got no weight" in result.verdict[-1]
    assert "add nothing to the ridge" in result.summary
    assert result.to_pandas().query("system in ('rnn', 'lstm', 'ridge')").rmse.nunique() == 1
    model = localcast.train(record, **options)
    assert "got no weight" in " ".join(model.backtest(record).notes)
