"""Tests of the scores, the skill tests and their summary."""

import re

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from scores import continuous
from weather import DECILE_COLUMNS, get_pooled_scores

import localcast
from localcast.core.errors import ComputationError
from localcast.reporting.skill_summary import format_guided_assessment, format_skill_assessment
from localcast.verification.accumulators import ScoreAccumulator
from localcast.verification.scores import build_score_table
from localcast.verification.skill_tests import (
    BEST_SIMPLE_BASELINE,
    assess_guided_skill,
    assess_skill,
)

DAY = pd.Timedelta(days=1)
SYSTEMS = ["model", "persistence", "climatology", "damped_persistence"]


def build_rain_chunk(model_means):
    """Return forecasts and observations for one site and lead. Deciles are the mean + (-4..4)."""
    coords = {
        "system": ["model", "persistence"],
        "variable": ["precip"],
        "site": ["a"],
        "issue_time": pd.date_range("2020-01-01", periods=3),
        "lead": [1],
    }
    mean = xr.DataArray(np.reshape([model_means, [10.0] * 3], (2, 1, 1, 3, 1)), coords)
    offsets = xr.DataArray(np.arange(-4, 5), {"quantile_level": np.arange(1, 10) / 10})
    forecasts = xr.Dataset(
        {"mean": mean, "quantiles": offsets + mean, "wet_probability": mean / 10}
    )
    return forecasts, mean.sel(system="model", drop=True).copy(data=[[[[0.0], [np.nan], [6.0]]]])


def test_score_table_matches_hand_computed_values():
    row = build_score_table(
        ScoreAccumulator.from_forecasts(*build_rain_chunk([5.0, 9.0, 5.0]), DAY).sums
    ).iloc[0]
    # The errors are 5 and -1. The pinball losses sum to 16.5 and to 4.5.
    expected = {
        "cases": 2,
        "mse": 13,
        "rmse": 13**0.5,
        "mae": 3,
        "bias": 2,
        "r2": 1 - 13 / 9,
        "quantile_score": (16.5 + 4.5) / 9,
        "coverage80": 0.5,
        "brier": 0.25,
        "skill_persistence": 1 - (13 / 58) ** 0.5,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)


def test_score_dataset_matches_scores_package(backtest):
    arrays = backtest.to_xarray().sel(site="east")
    mean, observed, by_lead = arrays.tmax, arrays.tmax_observed, {"preserve_dims": ["lead"]}
    pinball = [
        continuous.quantile_score(
            arrays.tmax_quantiles.sel(quantile=level), observed, level, **by_lead
        )
        for level in arrays.indexes["quantile"]
    ]
    expected = {
        "rmse": continuous.rmse(mean, observed, **by_lead),
        "mae": continuous.mae(mean, observed, **by_lead),
        "bias": continuous.additive_bias(mean, observed, **by_lead),
        "quantile_score": 2 * np.mean(pinball, 0),
    }
    actual = backtest.scores_to_xarray().sel(site="east", system="model")
    for score, values in expected.items():
        np.testing.assert_allclose(actual[f"tmax_{score}"], values, atol=1e-4)


def test_accumulator_raises_on_missing_forecast():
    with pytest.raises(ComputationError):
        ScoreAccumulator.from_forecasts(*build_rain_chunk([5.0, 9.0, np.nan]), DAY)


def test_pooled_scores_match_backtest_table(backtest):
    rows = backtest.to_pandas().query("variable == 'tmin'").dropna(subset="observed")
    residuals = rows[["observed"]].to_numpy() - rows[DECILE_COLUMNS].to_numpy()
    levels = np.arange(1, 10) / 10
    scores = get_pooled_scores(backtest, "tmin").loc["model"]
    assert scores.cases == len(rows)
    assert scores.rmse == pytest.approx(
        ((rows["mean"] - rows.observed) ** 2).mean() ** 0.5, abs=1e-3
    )
    pinball = np.maximum(levels * residuals, (levels - 1) * residuals).mean()
    assert scores.quantile_score == pytest.approx(2 * pinball, abs=1e-3)


def test_score_table_has_all_baselines_at_each_lead(backtest, daily_observations):
    systems = backtest.scores.groupby(["site", "variable", "lead"], sort=False).system.agg(set)
    assert len(systems) == 3 * 3 * 8
    assert (systems == {*SYSTEMS, "ridge"}).all()
    tmax = daily_observations[daily_observations.time >= "2017-12-31"].pivot(
        index="time", columns="site", values="tmax"
    )
    persistence = np.sqrt(np.nanmean(tmax.diff(2) ** 2))
    assert get_pooled_scores(backtest, "tmax", 2).rmse["persistence"] == pytest.approx(
        persistence, abs=1e-3
    )


def test_verdict_claims_no_skill_on_random_walk(short_training):
    random_walk = np.cumsum(np.random.default_rng(0).normal(size=1500))
    record = weather.make_daily_observations()[["site", "time"]].assign(depth=random_walk)
    backtest = localcast.train(record, targets="depth").backtest(record)
    assert re.search("(not clearly better|worse) than the best simple", backtest.verdict[0])


def simulate_losses(model_losses, damped_losses, count=400):
    """Return noisy losses with the given means by lead. Climatology has 1 and persistence 2."""
    means = np.array(
        [model_losses, [2] * len(model_losses), [1] * len(model_losses), damped_losses]
    )[None, :, None]
    values = means + np.random.default_rng(1).normal(0, 0.2, (1, 4, count, len(model_losses)))
    values[:, 0][..., means[0, 0, 0] == 1] = values[:, 2][..., means[0, 0, 0] == 1]
    coords = {
        "variable": ["tmax"],
        "system": SYSTEMS,
        "issue_time": pd.date_range("2020-01-01", periods=count),
        "lead": np.arange(1, len(model_losses) + 1),
    }
    return xr.DataArray(values, coords)


@pytest.mark.parametrize(
    ("model_losses", "damped_losses", "expected"),
    [
        (
            [0.2, 0.5, 0.78, 1],
            [0.4, 0.7, 0.775, 1.2],
            "The high beats the best simple forecast through day 2, and the seasonal normal "
            "through day 3; after that, expect the seasonal normal.",
        ),
        (
            [0.2, 0.5],
            [0.4, 0.7],
            "beats the best simple forecast and the seasonal normal through day 2.",
        ),
        ([1, 1], [1.2, 1.2], "does not clearly beat the seasonal normal at day 1"),
        ([0.7, 0.9], [0.4, 0.6], "but is worse than the best simple forecast."),
        ([0.2, 0.9], [0.4, 0.6], "It is worse than a simple forecast at 1 of 2 leads."),
    ],
)
def test_verdict_states_last_significant_lead(model_losses, damped_losses, expected):
    assessment = assess_skill(simulate_losses(model_losses, damped_losses), DAY)
    assert expected in format_skill_assessment(assessment, DAY)[0]


def test_assess_skill_returns_gain_statistic_and_case_count_by_lead():
    losses = simulate_losses([0.25, 0.9], [0.5, 0.6])
    losses[..., -1, -1] = np.nan
    assessment = assess_skill(losses, DAY)
    assert assessment.diagnostics == ()
    first, second = assessment.select_tests("tmax", BEST_SIMPLE_BASELINE)
    assert [(test.lead, test.case_count) for test in (first, second)] == [(1, 400), (2, 399)]
    rmse = np.sqrt(losses.sel(variable="tmax").mean("issue_time"))
    expected_gains = 1 - rmse.sel(system="model") / rmse.sel(system="damped_persistence")
    np.testing.assert_allclose([first.gain, second.gain], expected_gains)
    assert first.is_better and first.statistic > 0 and first.p_value < 0.05
    assert second.is_worse and second.statistic < 0 and second.p_value > 0.95
    assert assessment.select_tests("tmax", "climatology")[0].gain > first.gain


def test_assess_skill_reports_short_period_instead_of_testing():
    losses = simulate_losses([0.1], [0.9], count=30)
    assessment = assess_skill(losses, DAY)
    assert assessment.tests == ()
    assert [item.code for item in assessment.diagnostics] == ["skill_period_too_short"]
    verdict = format_skill_assessment(assess_skill(losses, DAY), DAY)
    assert "only 30 days, which is too little weather" in verdict[0]


def test_assess_skill_reports_unobserved_variable():
    assessment = assess_skill(simulate_losses([0.1], [0.9]) * np.nan, DAY)
    assert [item.code for item in assessment.diagnostics] == ["skill_target_unobserved"]


def test_assess_guided_skill_tests_guided_leads_and_their_total():
    losses = simulate_losses([0.5, 0.5, np.nan], [1, 1, 1]).isel(system=[0, 1, 2])
    losses = losses.assign_coords(system=["model", "guidance", "history"]).where(losses.lead < 3)
    assessment = assess_guided_skill(losses, DAY)
    tests = assessment.select_tests("tmax", "guidance")
    assert [(test.lead, test.is_better) for test in tests] == [(1, True), (2, True), (None, True)]
    assert tests[-1].gain == pytest.approx(0.5, abs=0.02)
    assert "weather model (beating it at 2 of 2 leads)" in format_guided_assessment(assessment)[0]
    short_assessment = assess_guided_skill(losses.isel(issue_time=slice(30)), DAY)
    assert [item.code for item in short_assessment.diagnostics] == ["guided_skill_too_few_cases"]
    assert format_guided_assessment(short_assessment) == []


def test_site_named_all_is_distinct_from_pooled_rows(daily_observations, short_training):
    renamed = daily_observations.replace({"site": {"west": "all"}})
    backtest = localcast.train(renamed, horizon=1).backtest(renamed)
    comparison = localcast.compare(renamed, cells="rnn", modes="mimo", seeds=1, horizon=1)
    for scores in (backtest.scores, backtest.event_scores, comparison.to_pandas()):
        cases = scores.groupby("site").cases.sum()
        assert cases["all"] == cases["all (site)"] + cases["east"]
    assert set(backtest.to_pandas().site) == {"all", "east"}
