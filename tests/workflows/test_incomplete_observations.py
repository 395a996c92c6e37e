"""Observations with missing hours, seasons or guidance, and user-defined variables."""

import numpy as np
import pandas as pd
import pytest
import weather
from weather import FORECAST_COLUMNS

import localcast
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.text_summary import _describe_trend
from localcast.stats.distributions import CensoredLogistic

pytestmark = pytest.mark.usefixtures("short_training")


def join_notes(result):
    return " ".join(result.notes)


@pytest.mark.parametrize("hours", [range(7, 20), (6, 9, 12, 15, 18), (7, 13, 19)])
def test_forecast_is_accurate_and_calibrated_at_unobserved_hours(hours):
    complete = weather.make_hourly_observations(days=800)
    observations = complete.assign(temp=complete.temp.where(complete.time.dt.hour.isin(hours)))
    model = localcast.train(observations, horizon=24)
    backtest = model.backtest(observations)
    errors = weather.get_pooled_scores(backtest, "temp", 1).rmse
    assert errors[["model", "ridge", "damped_persistence"]].max() < 0.65 * errors["climatology"]
    table = backtest.to_pandas().merge(complete, on="time")
    assert abs(table["mean"] - table.temp).groupby(table.time.dt.hour).mean().max() < 3
    assert table.temp.between(table.q10, table.q90).groupby(table.time.dt.hour).mean().min() > 0.7
    assert "seasons are not known for" not in repr(model)
    assert f"up to {24 - len(hours)} of the day's 24 steps" in join_notes(
        model.forecast(observations)
    )


@pytest.mark.parametrize(
    ("hours", "step"), [((9, 15), "6h"), ((7, 13, 19), "6h"), ((8, 20), "12h")]
)
def test_fixed_hour_observations_keep_their_timestamps(hours, step):
    complete = weather.make_hourly_observations(days=30)
    sparse = complete[complete.time.dt.hour.isin(hours)]
    observations = localcast.read(sparse)
    assert observations.step == pd.Timedelta(step)
    actual = observations.to_pandas().dropna()
    assert (list(actual.time), list(actual.temp)) == (list(sparse.time), list(sparse.temp))


def test_twice_daily_precipitation_sums_to_daily_totals():
    times = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    sparse = pd.DataFrame({"time": times[times.hour.isin([9, 15])], "precip": [1.5, 2.0] * 30})
    assert localcast.read(sparse).to_pandas().precip.tolist() == sparse.precip.tolist()
    assert set(localcast.read(sparse, step="1D").to_pandas().precip) == {3.5}


@pytest.mark.parametrize("row_count", [2, 4, 10, 40])
def test_short_update_aligns_to_model_time_grid(row_count):
    complete = weather.make_hourly_observations(days=100)
    sparse = complete[complete.time.dt.hour.isin([9, 15])]
    observations = localcast.read(sparse, step="12h")
    actual = localcast.train(observations, horizon=1).read(sparse[-row_count:]).to_pandas()
    assert actual.to_numpy().tolist() == observations.to_pandas()[-row_count:].to_numpy().tolist()


@pytest.mark.parametrize(
    ("dropped_hours", "expected_hour"), [([18], 17), ([17, 18], None), ([18, 19], 17)]
)
def test_resampling_uses_no_future_or_stale_observation(dropped_hours, expected_hour):
    times = pd.date_range("2024-01-01", periods=48, freq="h")
    sparse = pd.DataFrame({"time": times, "temp": times.hour / 2}).drop(dropped_hours)
    actual = localcast.read(sparse, step="6h").to_pandas().set_index("time").temp[times[18]]
    np.testing.assert_equal(actual, expected_hour / 2 if expected_hour else np.nan)


def test_station_closed_in_winter_has_seasonal_cycle():
    observations = weather.make_daily_observations(days=1400)
    observations = observations[~observations.time.dt.month.isin([12, 1])]
    model = localcast.train(observations, horizon=2)
    assert "seasons" not in repr(model) + join_notes(model.forecast(observations))
    assert weather.get_pooled_scores(model.backtest(observations), "tmax").rmse["climatology"] < 4


def test_missing_seasonal_cycle_disables_anomaly_events_and_keeps_baselines_accurate(
    daily_observations,
):
    is_masked = (daily_observations.site == "east") & (daily_observations.time < "2017-03-01")
    incomplete = daily_observations.assign(
        tmax=daily_observations.tmax.mask(is_masked), tmin=daily_observations.tmin.mask(is_masked)
    )
    model = localcast.train(incomplete, validation_end="2017-09-30", horizon=2)
    assert "not known for the high and low at east, because" in repr(model)
    forecast = model.forecast(incomplete, events=["cold wave", "frost"])
    assert "For the high and low at east, the model has not seen all seasons" in join_notes(
        forecast
    )
    sites = forecast.events.groupby("event").site.agg(set)
    assert (sites["cold wave"], sites["frost"]) == ({"west"}, {"west", "east"})
    scores = model.backtest(incomplete).scores.query("site == 'east' and variable == 'tmax'")
    errors = scores.query("lead == 2").set_index("system").rmse
    assert errors["climatology"] < 4.5
    assert errors["damped_persistence"] < errors["persistence"]


def test_target_first_observed_after_training_is_reported(daily_observations):
    incomplete = daily_observations.assign(
        tmax=daily_observations.tmax.mask(daily_observations.time < "2018-06-01")
    )
    forecast = localcast.train(incomplete, horizon=1).forecast(incomplete)
    assert "The high is not forecast: it has been observed since 2018-06-01" in join_notes(forecast)


def test_unguided_tmin_is_capped_at_guided_tmax(daily_observations):
    guidance = weather.make_guidance(daily_observations)
    model = localcast.train(daily_observations, guidance=guidance, horizon=3)
    issue_time = pd.Timestamp("2018-10-15")
    guidance.loc[guidance.time > issue_time, "tmax"] -= 14
    guidance.loc[guidance.site == "east", "tmin"] = np.nan
    fully_guided = model.forecast(
        daily_observations, guidance=weather.make_guidance(daily_observations), at=issue_time
    ).to_pandas()
    forecast = model.forecast(
        daily_observations, guidance=guidance, at=issue_time, events="tmin < 3", scenarios=2000
    )
    assert "east: for day 1 to day 3, the low had no guidance" in join_notes(forecast)
    table, unmodified = (
        frame.query("site == 'east' and lead == 2").set_index("variable")
        for frame in (forecast.to_pandas(), fully_guided)
    )
    assert table["mean"]["tmax"] < unmodified["mean"]["tmax"] - 8
    assert table["mean"]["tmin"] == table["mean"]["tmax"]
    scenarios = forecast.scenarios.to_pandas().query("site == 'east' and time.dt.day == 17")
    assert scenarios.tmax.median() == pytest.approx(table.q50["tmax"], abs=0.1)
    threshold = table.q70["tmin"]
    events = model.forecast(
        daily_observations, guidance=guidance, at=issue_time, events=f"tmin[2] < {threshold}"
    ).events
    assert events.query("site == 'east'").probability.iloc[0] == pytest.approx(0.7, abs=0.01)


def test_custom_variable_keeps_precision_and_non_negativity(daily_observations):
    custom = daily_observations.assign(
        moisture=(daily_observations.tmax + 20) * 1e-4, flow=daily_observations.precip * 3
    )
    model = localcast.train(custom, targets="moisture,flow", horizon=2)
    table = model.forecast(custom).to_pandas()
    assert table[FORECAST_COLUMNS].min().min() == 0
    assert (np.diff(table.query("variable == 'moisture'")[weather.DECILE_COLUMNS]) > 0).all()
    assert 0 < weather.get_pooled_scores(model.backtest(custom), "moisture").mse["model"] < 1e-6


def test_censored_logistic_mean_approaches_amount_at_small_scale():
    distribution = CensoredLogistic(np.array([5.0]), np.array([1e-3]), 0.1, 1.0)
    assert distribution.mean.item() == pytest.approx(25, rel=1e-4)


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([19, 27, 19], "be back at 19 °C (after a peak at 27 °C on Tue)"),
        ([10, 5, 14], "rise to 14 °C (after a dip at 5 °C on Tue)"),
        ([19, 20, 19], "stay near 19 °C"),
    ],
)
def test_trend_summary_reports_intermediate_extremum(means, expected):
    display_options = DisplayOptions(pd.Timedelta("1D"), None, imperial=False)
    text = _describe_trend("tmax", np.array(means, float), ["Mon", "Tue", "Wed"], display_options)
    assert text.replace("\xa0", " ") == f"the high should {expected}"
