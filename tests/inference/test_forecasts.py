"""Contents and calibration of forecasts, including incomplete and degenerate observations."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import weather
from weather import DECILE_COLUMNS, FORECAST_COLUMNS, compute_interval_width, get_pooled_scores

import localcast
from localcast import InputError


def assert_valid_forecast(table):
    """Assert finite values, monotonic quantiles, non-negative precip and tmin <= tmax."""
    assert np.isfinite(table[FORECAST_COLUMNS]).all().all()
    assert (np.diff(table[DECILE_COLUMNS], axis=1) >= 0).all()
    rain = table[table.variable == "precip"]
    assert (rain[FORECAST_COLUMNS] >= 0).all().all()
    assert rain.wet_probability.between(0, 1).all()
    high, low = (
        table[table.variable == name][FORECAST_COLUMNS].to_numpy() for name in ("tmax", "tmin")
    )
    assert (low <= high).all()


def test_forecast_table_has_documented_columns(model, daily_observations):
    table = model.forecast(daily_observations, quantiles=[5, 97.5]).to_pandas()
    leading_columns = [
        "site",
        "issue_time",
        "lead",
        "time",
        "variable",
        "mean",
        *DECILE_COLUMNS,
        "q5",
        "q97.5",
    ]
    assert list(table.columns)[:-7] == [
        *leading_columns,
        "wet_probability",
        "last_observation",
        "unseen",
    ]
    assert list(table.columns)[-7::6] == ["rainy_day_probability", "extremely_heavy_probability"]
    assert len(table) == 2 * 7 * 3
    assert (table.issue_time == daily_observations.time.max()).all()
    assert (table.time == table.issue_time + pd.to_timedelta(table.lead, "D")).all()
    assert (table.q5 <= table.q10).all()
    assert (table["q97.5"] > table.q90).all()
    assert (table.wet_probability.notna() == (table.variable == "precip")).all()


def test_intervals_and_probabilities_are_calibrated_out_of_sample(backtest):
    table = backtest.to_pandas().dropna(subset="observed")
    assert_valid_forecast(table)
    assert get_pooled_scores(backtest, "tmax").coverage80["model"] == pytest.approx(0.8, abs=0.05)
    rain = table[table.variable == "precip"]
    assert rain.wet_probability.mean() == pytest.approx((rain.observed >= 1).mean(), abs=0.04)
    assert rain["mean"].mean() == pytest.approx(rain.observed.mean(), rel=0.25)
    unambiguous = rain[(rain.wet_probability - 0.2).abs() > 1e-4]  # The table is rounded.
    assert ((unambiguous.q80 >= 1) == (unambiguous.wet_probability >= 0.2)).all()


def test_upwind_neighbor_reduces_rmse(backtest):
    scores = backtest.scores.query("variable == 'tmax' and lead == 1").set_index(["site", "system"])
    assert scores.rmse["east", "model"] < 0.75 * scores.rmse["east", "damped_persistence"]


def test_missing_neighbor_widens_interval_and_keeps_coverage(model, daily_observations, backtest):
    without_neighbor = model.backtest(daily_observations[daily_observations.site == "east"])
    with_neighbor = backtest.to_pandas().query("site == 'east'")
    assert compute_interval_width(without_neighbor.to_pandas()) > 1.2 * compute_interval_width(
        with_neighbor
    )
    scores = get_pooled_scores(without_neighbor, "tmax", 1)
    assert scores.coverage80["model"] > 0.7
    assert scores.rmse["model"] < 1.1 * scores.rmse["damped_persistence"]


@pytest.mark.parametrize("seed", range(6))
def test_random_missing_values_give_valid_forecast(model, daily_observations, seed):
    rng = np.random.default_rng(seed)
    incomplete = daily_observations.groupby("site").tail(int(rng.choice([3, 14, 600]))).copy()
    for name in ("tmax", "tmin", "precip"):
        incomplete.loc[rng.random(len(incomplete)) < rng.random(), name] = np.nan
    assert_valid_forecast(model.forecast(incomplete).to_pandas())


def test_training_with_gaps_preserves_time_grid(short_training):
    record = weather.make_daily_observations(1200)
    incomplete = record[np.random.default_rng(1).random(len(record)) > 0.33]
    incomplete = incomplete[~incomplete.time.between("2016-02-01", "2016-07-01")]
    model = localcast.train(incomplete, validation_end="2017-08-31")
    table = model.backtest(incomplete).to_pandas()
    assert_valid_forecast(table)
    assert (np.diff(table.issue_time.unique()) == pd.Timedelta(days=1)).all()
    tmax_rows = table[table.variable == "tmax"]
    np.testing.assert_allclose(
        tmax_rows.observed, incomplete.set_index("time").tmax.reindex(tmax_rows.time), atol=1e-3
    )


def test_dropped_rows_equal_missing_values(model, daily_observations):
    is_gap = daily_observations.time.between("2019-01-20", "2019-02-06")
    masked = daily_observations.copy()
    masked.loc[is_gap, ["tmax", "tmin", "precip"]] = np.nan
    pd.testing.assert_frame_equal(
        model.forecast(daily_observations[~is_gap]).to_pandas(), model.forecast(masked).to_pandas()
    )


def test_late_observations_widen_interval_and_are_reported(model, daily_observations):
    fresh = model.forecast(daily_observations)
    late = model.forecast(
        daily_observations[daily_observations.time <= "2019-02-03"], at="2019-02-08"
    )
    assert compute_interval_width(late.to_pandas()) > 1.3 * compute_interval_width(
        fresh.to_pandas()
    )
    assert (late.to_pandas().last_observation == "2019-02-03").all()
    assert "since 2019-02-03, 5 days before" in repr(late)


def test_partially_observed_last_row_is_used(model, daily_observations):
    partial = daily_observations.copy()
    partial.loc[partial.time == "2019-02-08", "tmax"] = np.nan
    table = model.forecast(partial).to_pandas()
    assert_valid_forecast(table)
    assert (table.issue_time == "2019-02-08").all()
    last_observed_day = table.groupby("variable").last_observation.max().dt.day
    assert last_observed_day.to_dict() == {"precip": 8, "tmax": 7, "tmin": 8}


def test_stale_data_is_reported(model, daily_observations):
    assert "The data ends on 2019-02-08" in repr(model.forecast(daily_observations))
    today = model.forecast(daily_observations, at="now").to_pandas()
    assert_valid_forecast(today)
    assert abs(today.issue_time[0] - pd.Timestamp.now()) < pd.Timedelta(days=1)


def test_constant_series_are_forecast_as_constants(short_training):
    record = weather.make_daily_observations(800).assign(precip=0.0, depth=3.5)
    model = localcast.train(record, targets="tmax,precip,depth")
    table = model.forecast(record).to_pandas().set_index("variable")
    np.testing.assert_allclose(
        table.loc["precip", [*FORECAST_COLUMNS, "wet_probability"]], 0, atol=1e-3
    )
    np.testing.assert_allclose(table.loc["depth", FORECAST_COLUMNS], 3.5, atol=1e-2)


def test_tmin_stays_below_tmax_for_small_diurnal_range(short_training):
    record = weather.make_daily_observations(600)
    record["tmin"] = record.tmax - np.where(np.arange(600) % 50 == 0, 9.0, 0.1)
    record.loc[record.index[-90::3], "tmax"] = np.nan
    assert_valid_forecast(localcast.train(record).backtest(record).to_pandas())


def test_percentages_are_bounded_and_directions_circular(short_training):
    record, rng = weather.make_daily_observations(900), np.random.default_rng(2)
    record["humidity"] = np.minimum(95 + 8 * weather.generate_ar1_noise(rng, 900, 0.6), 100).round(
        1
    )
    record["wind_direction"] = (20 * weather.generate_ar1_noise(rng, 900, 0.6)).round() % 360
    backtest = localcast.train(record, targets=["humidity", "wind_direction"]).backtest(record)
    table = backtest.to_pandas().set_index("variable")
    assert table.loc["humidity", FORECAST_COLUMNS].max().max() == 100
    wind = table.loc["wind_direction"]
    assert ((wind[FORECAST_COLUMNS] >= 0) & (wind[FORECAST_COLUMNS] <= 360)).all().all()
    assert (np.minimum(wind["mean"], 360 - wind["mean"]) < 50).all()
    scores = get_pooled_scores(backtest, "wind_direction").loc["model"]
    assert scores.rmse < 30
    assert scores.coverage80 == pytest.approx(0.8, abs=0.12)


@pytest.mark.parametrize(("cell", "horizon"), [("gru", 1), ("rnn", 30)])
def test_rnn_types_and_horizons_give_valid_forecast(short_training, cell, horizon):
    record = weather.make_daily_observations(500)
    table = localcast.train(record, cell=cell, horizon=horizon).forecast(record).to_pandas()
    assert_valid_forecast(table)
    assert table.lead.max() == horizon


def test_short_record_reports_missing_seasonal_cycle(short_training):
    record = weather.make_daily_observations(95)
    model = localcast.train(record)
    assert "seasons are not known" in repr(model)
    forecast = model.forecast(record).to_pandas().query("variable == 'tmax'")
    assert abs(forecast["mean"] - record.tmax.tail(10).mean()).max() < 5
    assert "too little weather" in model.backtest(record).verdict[0]


def test_forecast_without_seasonal_cycle_does_not_revert_to_record_mean(short_training):
    record = weather.make_hourly_observations(240)
    hours = np.arange(len(record))
    record["temp"] += 5 * np.sin(hours / 200) * (hours < 3600) + np.clip(hours - 3600, 0, 600) / 40
    model = localcast.train(record, validation_end="2020-07-28")
    assert (
        abs(get_pooled_scores(model.backtest(record, start="2020-09-20"), "temp", 24).bias["model"])
        < 1
    )


def test_discontinued_variable_is_not_selected_by_default(short_training):
    record = weather.make_daily_observations(1000)
    record["temp"] = ((record.tmax + record.tmin) / 2).where(record.time < "2015-09-01")
    model = localcast.train(record)
    assert (*model.settings.targets, *model.settings.inputs) == ("tmax", "tmin", "precip")
    assert "last observed on 2015-08-31" in repr(model)
    assert localcast.train(record, targets="temp").settings.targets == ("temp",)


def test_training_does_not_materialize_windows(short_training):
    record = localcast.read(weather.make_hourly_observations(days=2000))
    tracemalloc.start()
    localcast.train(record)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    materialized_bytes = 48_000 * 72 * 16 * 4
    assert peak_bytes < materialized_bytes


def test_variable_unobserved_in_training_is_not_forecast_at_site(
    short_training, daily_observations, tmp_path
):
    partial = daily_observations.copy()
    partial.loc[(partial.site == "east") & (partial.time < "2018-06-01"), ["tmin", "precip"]] = (
        np.nan
    )
    result = localcast.run(partial, tmp_path, validation_end="2017-12-31")
    for table in (result.forecast.to_pandas(), result.backtest.to_pandas(), result.backtest.scores):
        assert set(table.variable[table.site == "east"]) == {"tmax"}
        assert set(table.variable[table.site == "west"]) == {"tmax", "tmin", "precip"}
    assert "Rain is not forecast at east" in repr(result)
    # Values without a fitted climatology must not affect the other forecasts.
    partial.loc[partial.site == "east", ["tmin", "precip"]] = np.nan
    without_values = result.model.forecast(partial).to_pandas()
    np.testing.assert_allclose(
        without_values[FORECAST_COLUMNS], result.forecast.to_pandas()[FORECAST_COLUMNS]
    )


def test_validation_period_may_span_nearly_all_data(short_training):
    record = weather.make_daily_observations(400)
    assert_valid_forecast(
        localcast.train(record, train_end="2015-01-02").forecast(record).to_pandas()
    )


def test_unseen_site_gets_separate_climatology(model, daily_observations):
    hill = daily_observations[daily_observations.site == "west"].assign(site="hill", lat=34.5)
    hill[["tmax", "tmin"]] -= 8
    forecast = model.forecast(pd.concat([daily_observations, hill]))
    table = forecast.to_pandas().query("variable == 'tmax'")
    assert set(table.site[table.unseen]) == {"hill"}
    means = table.groupby("site")["mean"].mean()
    assert means["west"] - means["hill"] == pytest.approx(8, abs=1)
    assert "has not seen hill" in repr(forecast)


def test_unseen_site_with_short_history_or_large_distance_is_rejected(model, daily_observations):
    west = daily_observations[daily_observations.site == "west"]
    with pytest.raises(InputError, match="needs 90 steps of history"):
        model.forecast(west.tail(30).assign(site="new"))
    with pytest.raises(InputError, match="1,112 km from the nearest site"):
        model.forecast(west.assign(site="far", lat=44.0))
    forecast = model.forecast(pd.concat([daily_observations, west.assign(site="far", lat=44.0)]))
    assert set(forecast.to_pandas().site) == {"west", "east"}
    assert "No forecast for far" in repr(forecast)


def test_unnamed_site_matches_single_site_model(short_training):
    record = weather.make_daily_observations(400)
    model = localcast.train(record)
    unnamed = model.forecast(record.drop(columns=["site", "lat", "lon"])).to_pandas()
    pd.testing.assert_frame_equal(unnamed, model.forecast(record).to_pandas())


def test_incompatible_step_or_variables_are_rejected(model, daily_observations):
    with pytest.raises(InputError, match="step is 1h and the model's is 1D"):
        model.forecast(weather.make_hourly_observations(5))
    with pytest.raises(InputError, match="forecasts tmax, tmin, precip"):
        model.forecast(
            daily_observations[["site", "time"]].assign(humidity=40 + daily_observations.index % 30)
        )


@pytest.mark.parametrize(("missing", "shift"), [("tmax", 15), ("temp", 15), ("tmin", -40)])
def test_missing_temperature_variable_does_not_constrain_other_variables(
    short_training, missing, shift
):
    complete = weather.make_daily_observations(days=800).eval(
        f"tmax = tmax + {shift}\ntmin = tmin + {shift}"
    )
    complete["temp"] = (complete.tmax + complete.tmin) / 2
    data = pd.concat([complete, complete.drop(columns=missing).assign(site="twin")])
    model = localcast.train(data, horizon=2)
    forecast = model.forecast(data, scenarios=200)
    present = [name for name in ("tmax", "temp", "tmin") if name != missing]
    table = forecast.to_pandas().pivot_table("mean", "site", "variable")
    scenario_means = forecast.scenarios.to_pandas().groupby("site")[present].mean()
    for means in (table[present], scenario_means):
        np.testing.assert_allclose(means.loc["twin"], means.loc["north"], atol=1.5)
    assert np.isnan(table.loc["twin", missing])
    scores = model.backtest(data).scores.query("lead == 1 and system == 'persistence'")
    rmse = scores.pivot_table("rmse", "site", "variable")[present]
    np.testing.assert_allclose(rmse.loc["twin"], rmse.loc["north"], rtol=0.01)


def test_intervals_are_inflated_without_seasonal_cycle(
    daily_observations, short_training, monkeypatch
):
    def compute_widths():
        datasets = daily_observations[daily_observations.time < "2015-08-01"], daily_observations
        return [
            compute_interval_width(localcast.train(data, horizon=1).forecast(data).to_pandas())
            for data in datasets
        ]

    short_width, long_width = compute_widths()
    monkeypatch.setattr("localcast.calibration.calibrators.PARTIAL_YEAR_SCALE_INFLATION", 0)
    assert [short_width / 1.1, long_width] == pytest.approx(compute_widths(), rel=1e-3)
