"""Temporal leakage: training and forecasts ignore future values, and backtests equal live runs."""

import json

import numpy as np
import pandas as pd
import pytest
import weather
from weather import FORECAST_COLUMNS

import localcast

VARIABLES = ["tmax", "tmin", "precip"]


def perturb_after(record, time, seed):
    """Return a copy whose values after `time` have random offsets, spikes and NaNs."""
    rng = np.random.default_rng(seed)
    perturbed, is_future = record.copy(), record.time > time
    shape = (is_future.sum(), len(VARIABLES))
    spikes = rng.choice([0, 25, np.nan], shape, p=[0.7, 0.02, 0.28])
    perturbed.loc[is_future, VARIABLES] += rng.uniform(0, 6, shape) + spikes
    return perturbed


def serialize_model(model, directory):
    model.save(directory)
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_values_after_validation_end_do_not_affect_model(model, daily_observations, tmp_path):
    perturbed = perturb_after(daily_observations, "2017-12-31", seed=0)
    perturbed["humidity"] = np.where(
        perturbed.time > "2017-12-31", 40 + perturbed.index % 30, np.nan
    )
    retrained = localcast.train(perturbed, train_end="2017-06-30", validation_end="2017-12-31")
    expected = serialize_model(model, tmp_path / "a")
    actual = serialize_model(retrained, tmp_path / "b")
    assert expected["model.safetensors"] == actual["model.safetensors"]
    # model.json holds fitted scalars too, such as the censoring threshold and out-of-fold RMSE.
    expected_json, actual_json = (json.loads(files["model.json"]) for files in (expected, actual))
    # The stored read options list every input column, so they differ by the added humidity.
    del expected_json["read_options"], actual_json["read_options"]
    assert actual_json == expected_json
    assert retrained.settings == model.settings


def test_last_validation_day_affects_model(short_training, tmp_path):
    record = weather.make_daily_observations(400)
    perturbed = record.assign(tmax=record.tmax + 2 * (record.time == "2015-12-31"))
    original_model, perturbed_model = (
        localcast.train(data, validation_end="2015-12-31") for data in (record, perturbed)
    )
    assert serialize_model(original_model, tmp_path / "a") != serialize_model(
        perturbed_model, tmp_path / "b"
    )


def test_seed_determines_model(short_training, tmp_path):
    record = weather.make_daily_observations(400)
    first = localcast.train(record, seed=3)
    same_seed = localcast.train(record, **vars(first.settings))
    other_seed = localcast.train(record, seed=4)
    assert serialize_model(first, tmp_path / "a") == serialize_model(same_seed, tmp_path / "b")
    assert serialize_model(first, tmp_path / "a") != serialize_model(other_seed, tmp_path / "c")


@pytest.mark.parametrize("seed", range(4))
def test_values_after_issue_time_do_not_affect_forecast(model, daily_observations, seed):
    issue_time = pd.Timestamp("2018-01-01") + pd.Timedelta(days=97 * seed)
    perturbed = perturb_after(daily_observations, issue_time, seed)
    pd.testing.assert_frame_equal(
        model.forecast(perturbed, at=issue_time).to_pandas(),
        model.forecast(daily_observations, at=issue_time).to_pandas(),
    )


def test_values_after_issue_time_do_not_affect_backtest_rows(model, daily_observations, backtest):
    expected = backtest.to_pandas()
    actual = model.backtest(perturb_after(daily_observations, "2018-05-17", seed=1)).to_pandas()
    expected, actual = (table[table.issue_time <= "2018-05-17"] for table in (expected, actual))
    np.testing.assert_allclose(actual[FORECAST_COLUMNS], expected[FORECAST_COLUMNS], atol=2e-4)


@pytest.mark.parametrize("issue_time", ["2017-12-31", "2018-03-09", "2018-08-22", "2019-02-07"])
def test_backtest_row_equals_live_forecast(model, daily_observations, backtest, issue_time):
    issue_time = pd.Timestamp(issue_time)
    live = model.forecast(daily_observations[daily_observations.time <= issue_time]).to_pandas()
    rows = backtest.to_pandas().query("issue_time == @issue_time").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[live.columns], live, atol=0.002, rtol=0)


def test_hourly_backtest_row_equals_live_forecast(short_training):
    record = weather.make_hourly_observations()
    record.loc[np.random.default_rng(0).random(len(record)) < 0.1, "temp"] = np.nan
    model = localcast.train(record)
    table = model.backtest(record).to_pandas()
    assert table.issue_time.dt.hour.nunique() == 24
    for issue_time in table.issue_time.unique()[::211]:
        live = model.forecast(record[record.time <= issue_time], at=issue_time).to_pandas()
        np.testing.assert_allclose(
            table[table.issue_time == issue_time][FORECAST_COLUMNS],
            live[FORECAST_COLUMNS],
            atol=0.002,
        )


def test_delayed_backtest_equals_live_forecast_from_late_data(model, daily_observations):
    table = model.backtest(daily_observations, start="2018-03-01", every=2, delay=5).to_pandas()
    assert (table.issue_time - table.last_observation == pd.Timedelta(days=5)).all()
    for issue_time in table.issue_time.unique()[::60]:
        late = daily_observations[daily_observations.time <= issue_time - pd.Timedelta(days=5)]
        live = model.forecast(late, at=issue_time).to_pandas()
        np.testing.assert_allclose(
            table[table.issue_time == issue_time][FORECAST_COLUMNS],
            live[FORECAST_COLUMNS],
            atol=0.002,
        )


@pytest.mark.parametrize("hourly", [False, True])
def test_warmup_steps_affect_forecast_only_through_running_means(
    short_training, monkeypatch, hourly
):
    record = (
        weather.make_hourly_observations(days=500)
        if hourly
        else weather.make_daily_observations(sites=("west", "east"))
    )
    guidance = weather.make_guidance(record, step="1h" if hourly else "1D")
    model = localcast.train(record, guidance=guidance, horizon=4)
    age_days = (record.time.max() - record.time).dt.days
    # Imputation of long gaps needs the longest context.
    incomplete = record[
        ~(age_days.between(19, 33) | (age_days.between(2, 14) & (record.site != "west")))
    ]
    truncated = model.forecast(
        incomplete, guidance=guidance, at=record.time.unique()[-3]
    ).to_pandas()
    monkeypatch.setattr("localcast.inference.pipeline.ForecastPipeline.warmup_steps", 0)
    full_context = model.forecast(
        incomplete, guidance=guidance, at=record.time.unique()[-3]
    ).to_pandas()
    assert set(full_context.guided) == {True, False}
    pd.testing.assert_frame_equal(truncated, full_context, atol=2e-4, rtol=0)


def test_chunked_backtest_equals_unchunked_backtest(
    model, daily_observations, backtest, monkeypatch
):
    monkeypatch.setattr("localcast.inference.engine.MAX_CHUNK_STEPS", 1)
    chunked = model.backtest(daily_observations)
    pd.testing.assert_frame_equal(chunked.to_pandas(), backtest.to_pandas(), atol=0.002, rtol=0)
    pd.testing.assert_frame_equal(chunked.scores, backtest.scores, atol=0.002, rtol=0)


def test_backtest_starts_at_validation_end(backtest):
    assert backtest.to_pandas().issue_time.min() == pd.Timestamp("2017-12-31")


def test_in_sample_forecasts_are_not_scored(model, daily_observations, backtest):
    extended = model.backtest(daily_observations, start="2017-01-01")
    assert extended.to_pandas().issue_time.min() == pd.Timestamp("2017-01-01")
    pd.testing.assert_frame_equal(extended.scores, backtest.scores, atol=0.002, rtol=0)
    assert "Not scored: 364 forecasts" in repr(extended)
    in_sample = model.backtest(
        daily_observations[daily_observations.time < "2017-06-01"], start="2017-01-01"
    )
    assert in_sample.scores.empty
    assert in_sample.verdict == ()
    assert "learned from those dates" in repr(in_sample)
