"""Quality control and deaccumulation of guidance, and rejection of analyses and mixed models."""

import numpy as np
import pandas as pd
import pytest
import weather as synthetic

import localcast
from localcast.api.facade import unwrap_facade
from localcast.core.errors import InputError
from localcast.io.guidance.reader import read_guidance

OBSERVED = synthetic.make_daily_observations(300)
GUIDANCE = synthetic.make_guidance(OBSERVED, leads=(1, 2, 3, 4))


@pytest.fixture(scope="module")
def observations():
    return unwrap_facade(localcast.read(OBSERVED))


def get_value(table, row, name):
    is_row = (table["time"] == row["time"]) & (table["issue_time"] == row["issue_time"])
    return table.loc[is_row, name].item()


@pytest.mark.parametrize("lead", [1, 2])
def test_guidance_spike_is_masked(observations, lead):
    index, runs = (lead - 1) * len(OBSERVED) + 200, GUIDANCE.drop(columns="tmax")
    runs.loc[index, "tmin"] -= 55
    table = read_guidance(runs, observations).mean_table
    assert np.isnan(get_value(table, runs.loc[index], "tmin"))
    assert table["tmin"].isna().sum() == 1


def test_crossed_and_stuck_values_are_masked_and_swapped_columns_rejected(observations):
    runs = GUIDANCE.copy()
    runs.loc[100, ["tmax", "tmin"]] = runs.loc[100, "tmax"] - 8, runs.loc[100, "tmax"] + 1
    runs.loc[150:190, "tmin"] = runs.loc[150, "tmin"]
    table = read_guidance(runs, observations).mean_table
    assert np.isnan(get_value(table, runs.loc[100], "tmax"))
    assert np.isnan(get_value(table, runs.loc[180], "tmin"))
    with pytest.raises(InputError, match="swapped"):
        read_guidance(GUIDANCE.rename(columns={"tmax": "tmin", "tmin": "tmax"}), observations)


def test_guidance_quality_control_is_causal(observations):
    cutoff = OBSERVED["time"][150]
    changed = GUIDANCE.assign(
        tmin=GUIDANCE["tmin"].where(GUIDANCE["issue_time"] <= cutoff, GUIDANCE["tmin"] - 30)
    )
    expected, actual = (
        read_guidance(runs, observations).mean_table for runs in (GUIDANCE, changed)
    )
    pd.testing.assert_frame_equal(
        *(table[table["issue_time"] <= cutoff] for table in (actual, expected))
    )


def test_analysis_is_rejected_as_guidance(observations):
    analysis = synthetic.make_guidance(OBSERVED, leads=(1,))
    repeated = pd.concat(
        [analysis.assign(issue_time=analysis["time"] - pd.Timedelta(days=n)) for n in (1, 2)]
    )
    with pytest.raises(InputError, match="same at every lead"):
        read_guidance(repeated, observations)
    partly_repeated = pd.concat(
        [
            repeated[repeated["time"] < OBSERVED["time"][170]],
            GUIDANCE[GUIDANCE["time"] >= OBSERVED["time"][170]],
        ]
    )
    with pytest.raises(InputError, match="same at every lead"):
        read_guidance(partly_repeated, observations)
    with pytest.raises(InputError, match="repeats the observations"):
        read_guidance(analysis.assign(tmax=OBSERVED["tmax"] + 1), observations)


def test_second_model_is_rejected_and_revision_accepted(observations):
    second_model = synthetic.make_guidance(OBSERVED, leads=(1, 2, 3, 4), seed=1)
    with pytest.raises(InputError, match="two weather models"):
        read_guidance([GUIDANCE, second_model], observations)
    revised = second_model[second_model["issue_time"] == OBSERVED["time"][200]]
    table = read_guidance([GUIDANCE, GUIDANCE, revised], observations).mean_table
    assert get_value(table, revised.iloc[0], "tmax") == pytest.approx(revised["tmax"].iloc[0])


def test_date_only_run_is_available_from_end_of_local_date():
    hourly = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=99, freq="h"), "temp": 1.5})
    runs = hourly.assign(issue_time="2024-01-01")
    denver_observations = unwrap_facade(localcast.read(hourly, timezone="America/Denver"))
    assert set(read_guidance(runs, denver_observations).mean_table["issue_time"]) == {
        pd.Timestamp("2024-01-02 07:00")
    }
    morning_day_observations = unwrap_facade(localcast.read(hourly, day_ends="08:30"))
    assert set(read_guidance(runs, morning_day_observations).mean_table["issue_time"]) == {
        pd.Timestamp("2024-01-02")
    }


@pytest.mark.parametrize("reset_hours", [6, 24, 1000])
def test_periodically_reset_totals_are_deaccumulated(reset_hours):
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200, freq="3h")
    runs = pd.concat(
        [
            pd.DataFrame({"init_time": start, "time": times[i * 8 + 1 :][:24]})
            for i, start in enumerate(times[:160:8])
        ],
        ignore_index=True,
    )
    amounts = (rng.exponential(2, len(runs)) * (rng.random(len(runs)) < 0.5)).round(1)
    periods = (runs["time"] - runs["init_time"] - pd.Timedelta("1s")) // pd.Timedelta(
        hours=reset_hours
    )
    totals = pd.Series(amounts).groupby([runs["init_time"], periods]).cumsum()
    sub_daily_observations = unwrap_facade(
        localcast.read(pd.DataFrame({"time": times, "temp": 1.5}))
    )
    expected, actual = (
        read_guidance(runs.assign(precip=values), sub_daily_observations).mean_table
        for values in (amounts, totals)
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-4)


def test_precipitation_rate_uses_step_of_each_lead():
    times = pd.to_datetime("2024-01-02") + pd.to_timedelta([3, 6, 9, 12, 18, 24], "h")
    runs = pd.DataFrame({"issue_time": "2024-01-02 00:00", "time": times, "precip (mm/h)": 1.0})
    sub_daily_observations = unwrap_facade(
        localcast.read(
            pd.DataFrame({"time": pd.date_range("2024-01-01", periods=20, freq="3h"), "temp": 1.5})
        )
    )
    assert read_guidance(runs, sub_daily_observations).mean_table[
        "precip_rate"
    ].dropna().unique().tolist() == [1]


def test_wind_direction_predictor_is_circular(short_training):
    directions = np.random.default_rng(0).uniform(0, 360, len(GUIDANCE))
    runs = GUIDANCE.assign(
        wind_direction=directions, tmax=GUIDANCE["tmax"] + 4 * np.cos(np.radians(directions))
    )
    model = localcast.train(OBSERVED, guidance=runs, horizon=2, targets=["tmax"])

    def forecast_tmax(direction):
        forecast = model.forecast(OBSERVED[:-5], guidance=runs.assign(wind_direction=direction))
        assert not any("guidance has no" in note for note in forecast.notes)
        return forecast.to_pandas()["mean"][0]

    assert forecast_tmax(359) == pytest.approx(forecast_tmax(1), abs=0.05)
    assert forecast_tmax(180) > forecast_tmax(1) + 2


def test_guidance_accumulation_is_stored_with_model(short_training):
    totals = GUIDANCE.sort_values("time").groupby("issue_time")["precip"].cumsum()
    runs = GUIDANCE.assign(precip=totals)
    model = localcast.train(OBSERVED, guidance=runs, horizon=2, targets=["precip"])
    is_wettest = runs["issue_time"] == runs["issue_time"][totals.idxmax()]
    table = read_guidance(runs[is_wettest], unwrap_facade(model.read(OBSERVED))).mean_table
    np.testing.assert_allclose(table["precip"], GUIDANCE["precip"][is_wettest], atol=1e-4)
