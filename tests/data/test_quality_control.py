"""Quality control of station observations."""

import numpy as np
import pandas as pd
import pytest

from localcast.core.config import ReadOptions
from localcast.io.reader import read_observations
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import build_observation_tables


def read_frame(frame):
    return read_observations(frame, ReadOptions())


def find_missing_indices(data, name):
    return np.flatnonzero(data[name].isnull()).tolist()


def test_qc_accepts_valid_weather(generate_daily_weather):
    observations = read_frame(generate_daily_weather(3650))
    assert observations.get_verification_values().equals(observations.raw_values)
    assert observations.find_unusable_variables() == {}


def test_causal_qc_flags_out_of_range_crossed_and_jumping_values(generate_daily_weather):
    frame = generate_daily_weather()
    frame.loc[100, "precip"] = -3
    frame.loc[200, "tmin"] = frame.loc[200, "tmax"] + 1
    frame.loc[400, "tmax"] = 55
    frame.loc[[550, 551], "tmin"] = -25
    observations = read_frame(frame)
    causal_values = observations.get_causal_values()
    assert find_missing_indices(causal_values, "precip") == [100]
    assert find_missing_indices(causal_values, "tmax") == [200, 400]
    assert find_missing_indices(causal_values, "tmin") == [200, 550, 551]
    assert observations.raw_values["tmax"][0, 400] == 55


def test_in_range_spike_is_flagged_only_retrospectively(generate_daily_weather):
    frame = generate_daily_weather()
    frame.loc[550, "tmin"] -= 20
    observations = read_frame(frame)
    assert find_missing_indices(observations.get_causal_values(), "tmin") == []
    assert find_missing_indices(observations.get_verification_values(), "tmin") == [550]
    assert (
        find_missing_indices(
            observations.truncate(frame["date"][550]).get_verification_values(), "tmin"
        )
        == []
    )


def test_qc_accepts_fronts_heat_waves_downpours_and_dry_seasons(generate_daily_weather):
    frame = generate_daily_weather(1100)
    frame.loc[740:748, ["tmax", "tmin"]] -= 16
    frame.loc[915:919, "tmax"] += [6, 12, 18, 13, 5]
    frame.loc[600, "precip"] = 650
    frame.loc[100:400, "precip"] = 0
    observations = read_frame(frame)
    assert observations.get_verification_values().equals(observations.raw_values)
    assert observations.find_unusable_variables() == {}


def test_zero_tmax_and_tmin_is_flagged_as_missing(generate_daily_weather):
    frame = generate_daily_weather()
    frame.loc[[20, 21], ["tmax", "tmin"]] = 0
    assert find_missing_indices(read_frame(frame).get_causal_values(), "tmax") == [20, 21]


def test_stuck_sensor_is_flagged_from_run_start_only_retrospectively(generate_daily_weather):
    frame = generate_daily_weather()
    frame.loc[300:329, "tmax"] = 21.3
    observations = read_frame(frame)
    assert find_missing_indices(observations.get_causal_values(), "tmax") == list(range(306, 330))
    assert find_missing_indices(observations.get_verification_values(), "tmax") == list(
        range(300, 330)
    )


def test_steady_climate_and_constant_series_are_not_flagged_as_stuck(generate_daily_weather):
    tropical_tmax = np.repeat(np.random.default_rng(0).integers(30, 33, 240), 3)
    tropical_tmax[400:414] = 31
    observations = read_frame(generate_daily_weather(720).assign(tmax=tropical_tmax, tmin=20.0))
    assert observations.get_verification_values().equals(observations.raw_values)


def test_precipitation_missing_when_dry_is_unusable_but_exported(generate_daily_weather):
    frame = generate_daily_weather(1460)
    is_dry = frame["precip"] == 0
    for missing_fraction, expected_code in (
        (0.45, "precipitation_missing_when_dry"),
        (0.8, "precipitation_missing_when_dry"),
        (1.0, "precipitation_zeros_unreported"),
    ):
        with_gaps = frame.copy()
        with_gaps.loc[
            is_dry & (np.random.default_rng(0).random(1460) < missing_fraction), "precip"
        ] = np.nan
        observations = read_frame(with_gaps)
        assert observations.find_unusable_variables()["precip"].code == expected_code
        assert observations.to_pandas()["precip"].count() == with_gaps["precip"].count()


def test_outages_and_random_gaps_leave_precipitation_usable(generate_daily_weather):
    frame = generate_daily_weather(1460)
    frame.loc[200:1100, "precip"] = np.nan
    frame.loc[np.random.default_rng(0).random(1460) < 0.25, "precip"] = np.nan
    assert read_frame(frame).find_unusable_variables() == {}


def test_biased_precipitation_is_masked_only_at_its_site(generate_daily_weather):
    complete = generate_daily_weather().assign(site="good")
    biased = generate_daily_weather(seed=1).assign(site="bad")
    observations = read_frame(
        pd.concat([complete, biased.assign(precip=biased["precip"].replace(0, np.nan))])
    )
    assert observations.find_unusable_variables() == {}
    value_counts = observations.get_training_values()["precip"].count("time")
    assert value_counts.to_numpy().tolist() == [0, 730]
    assert observations.get_training_values()["tmax"].equals(
        observations.get_causal_values()["tmax"]
    )
    tables = build_observation_tables(observations, MessageStyle("python"))
    assert tables["Not used"]["site"].tolist() == ["bad"]


def test_empty_variable_is_the_only_unusable_one(generate_daily_weather):
    reasons = read_frame(generate_daily_weather().assign(tmin=np.nan)).find_unusable_variables()
    assert {name: reason.code for name, reason in reasons.items()} == {"tmin": "series_empty"}


def test_partly_filled_last_row_is_kept(generate_daily_weather):
    frame = generate_daily_weather(50)
    frame.loc[49, ["tmax", "precip"]] = np.nan
    assert read_frame(frame).get_causal_values().sizes["time"] == 50


def test_known_values_are_read_only(generate_daily_weather):
    observations = read_frame(generate_daily_weather(50))
    with pytest.raises(ValueError, match="read-only"):
        observations.get_causal_values()["tmax"].to_numpy()[:] = 0
