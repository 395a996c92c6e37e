"""Prediction intervals are inflated in seasons that the training data does not cover."""

import numpy as np
import pandas as pd
import pytest
import weather

import localcast
from localcast.features import calendar, seasonal_coverage

pytestmark = pytest.mark.usefixtures("short_training")
SUMMER, WINTER = [5, 6, 7, 8, 9], [11, 12, 1, 2, 3]


def compute_coverage80(forecasts, truth, name="tmax"):
    rows = forecasts.query("variable == @name").merge(truth, on=["site", "time"])
    return rows[name].between(rows.q10, rows.q90).mean()


def test_novelty_rises_outside_observed_months_and_ignores_isolated_values():
    time = pd.date_range("2015", "2017-12-31")
    is_observed = time.month.isin(SUMMER) | (time == "2016-01-15")
    covered = seasonal_coverage.compute_coverage(is_observed[None], calendar.to_epoch_days(time))
    dates = pd.DatetimeIndex(["2020-07-01", "2020-10-15", "2021-01-15"])
    novelty = seasonal_coverage.compute_novelty(covered)[
        0, seasonal_coverage.find_bins(calendar.to_epoch_days(dates))
    ]
    np.testing.assert_allclose(novelty, [0, 0.5, 1], atol=0.01)


@pytest.mark.parametrize(("months", "last_day"), [(SUMMER, "2017-09-30"), (WINTER, "2018-03-31")])
def test_intervals_cover_months_when_station_is_closed(months, last_day):
    truth = weather.make_daily_observations()[["site", "time", "tmax"]]
    record = truth[truth.time.dt.month.isin(months)]
    model = localcast.train(record, horizon=30, validation_end=last_day, ensemble=1)
    table = model.backtest(record, every=5).to_pandas()
    is_open = table.time.dt.month.isin(months)
    assert compute_coverage80(table[~is_open], truth) > 0.75
    width = table.q90 - table.q10
    assert width[is_open].median() < 0.5 * width[~is_open].median()
    # In an unobserved season the residual RNN has zero weight, so the model equals the ridge.
    off_season = truth[
        truth.time.between(pd.Timestamp(last_day), pd.Timestamp(last_day) + pd.Timedelta("170D"))
    ]
    scores = weather.get_pooled_scores(
        model.backtest(off_season, start=off_season.time.iloc[40], every=5), "tmax"
    )
    assert scores.rmse["model"] == pytest.approx(scores.rmse["ridge"], rel=1e-4)
    assert scores.coverage80["model"] > 0.75


def test_events_and_scenarios_widen_only_at_the_seasonal_site(daily_observations):
    is_open = (daily_observations.site == "west") | daily_observations.time.dt.month.isin(SUMMER)
    seasonal = daily_observations[is_open].assign(
        precip=daily_observations.precip.where(daily_observations.site == "west", 0.0)
    )
    seasonal.loc[seasonal.index[::40], "precip"] = 2.0
    model = localcast.train(seasonal, horizon=2, ensemble=1)
    forecast = model.forecast(seasonal, at="2019-01-15", events="frost", scenarios=200)
    deviation = forecast.scenarios.to_pandas().groupby("site").tmin.std()
    assert deviation["west"] < 4 < 12 < deviation["east"]
    probabilities = (
        forecast.events.query("site == 'east' and lead == 1").set_index("event").probability
    )
    assert probabilities["frost"] > 0.1
    assert probabilities["rainy day"] > 0.08


def test_short_hourly_record_widens_interval_in_opposite_season():
    record = weather.make_hourly_observations(days=60)
    model = localcast.train(record, horizon=3, ensemble=1)
    widths = [
        weather.compute_interval_width(model.forecast(record, at=at).to_pandas(), "temp")
        for at in ("2020-10-01", "2021-03-20")
    ]
    assert widths[0] > 3 * widths[1]


def test_preset_intervals_cover_values_outside_training_range():
    truth = weather.make_daily_observations(1200)[["site", "time", "tmax"]]
    record = truth[truth.time.dt.month.isin(SUMMER) | (truth.time > "2017-09-30")]
    model = localcast.train(record, preset="himalaya", epochs=10, validation_end="2017-09-30")
    table = model.backtest(record, start="2017-11-15").to_pandas()
    assert compute_coverage80(table, truth) > 0.7
