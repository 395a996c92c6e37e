import json
from dataclasses import asdict

import mock_services
import numpy as np
import pandas as pd
import pytest
from mock_services import FLAGGED_DATE, STATION, compute_solar_days, compute_weather

import localcast
from localcast.api.facade import unwrap_facade
from localcast.api.fetching import fetch
from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.io.reader import read_observations
from localcast.providers.date_ranges import DateRange
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.nasa_power import parse_power_response
from localcast.providers.open_meteo import parse_hourly_response


def compute_hourly_truth(spec, start):
    return compute_weather(spec.lat, spec.lon, pd.date_range(start, periods=24, freq="h"))


@pytest.mark.parametrize(
    ("location", "options", "temperature_offset", "precipitation_offset"),
    [
        # The request is in winter for a DST date, which the service's single offset would shift.
        ("Amsterdam", {}, "-2h", "-1h"),
        # India's days begin at half past, between two timestamps.
        ("Srinagar", {}, "-5h", "-5h"),
        ("Srinagar", {"day_ends": "08:30"}, "-21h", "-20h"),
        # Precipitation is hour-ending, so a day has the timestamps 01:00 to 24:00.
        ("Amsterdam", {"timezone": "UTC"}, "0h", "1h"),
    ],
)
def test_daily_values_are_aggregated_from_gmt_hours(
    services, location, options, temperature_offset, precipitation_offset
):
    fetched = fetch(location, start="2024-07", end="2024-07", **options)
    table = fetched.to_pandas().set_index("time")
    assert list(table.index) == list(pd.date_range("2024-07-01", "2024-07-31"))
    assert table["precip"].sum() > 10
    for day, row in table.iterrows():
        hourly = compute_hourly_truth(fetched.origin, day + pd.Timedelta(temperature_offset))
        rain = compute_hourly_truth(fetched.origin, day + pd.Timedelta(precipitation_offset))[
            "precipitation"
        ]
        assert row["tmax"] == hourly["temperature_2m"].max()
        assert row["temp"] == pytest.approx(hourly["temperature_2m"].mean(), abs=0.006)
        assert row["precip"] == pytest.approx(rain.sum())
    (query,) = services.get_queries("archive")
    assert query["timezone"] == "GMT"
    assert "daily" not in query


def test_hourly_values_are_utc_in_standard_units_at_the_site_elevation(services):
    fetched = fetch("Srinagar", start="2025-01-05", end="2025-01-05", step="1h")
    table = fetched.to_pandas().set_index("time")
    truth = compute_hourly_truth(fetched.origin, "2025-01-05")
    assert list(table.index) == list(truth.index)
    assert list(table["wind_speed"]) == list(truth["wind_speed_10m"])
    (query,) = services.get_queries("archive")
    assert query["elevation"] == "1589.0"
    assert {"precipitation", "rain"} & set(query["hourly"].split(",")) == {"precipitation"}


def test_era5_delay_is_reported_and_not_filled_from_another_model(services):
    fetched = fetch("Srinagar", start="2025-02")
    table = fetched.to_pandas()
    assert table["time"].iloc[-1] == pd.Timestamp("2025-03-05")
    assert table.notna().all(axis=None)
    assert [query["models"] for query in services.get_queries("archive")] == ["era5"]
    assert not services.get_queries("forecast")
    for expected_text in (
        "ERA5",
        "reanalysis, not observation",
        "5 days old",
        "CC BY 4.0",
        "non-commercial",
    ):
        assert expected_text in repr(fetched)


def test_incomplete_last_day_is_omitted():
    assert fetch("Chicago", start="2025-03", timezone="UTC").observations.time[-1].day == 4


def test_empty_new_year_within_the_era5_delay_is_not_an_error(services):
    services.now, services.era5_delay_days = pd.Timestamp("2025-01-12 07:00"), 13
    assert "13 days old" in repr(fetch("Srinagar", start="2024-11"))


def test_period_within_the_provider_delay_raises_input_error():
    with pytest.raises(InputError, match=r"runs about 5 days behind\. Give an earlier `start`"):
        fetch("Srinagar", start="2025-03-08")


def test_nasa_power_is_converted_to_standard_units_without_missing_days(services):
    fetched = fetch((34.0, 75.0), source="nasa-power", start="2024-12-20")
    table = fetched.to_pandas().set_index("time")
    truth = compute_solar_days(34, 75, pd.Timestamp("2024-12-20"), pd.Timestamp("2025-03-07"))
    np.testing.assert_allclose(table[["tmax", "precip"]], truth[["tmax", "precipitation"]])
    assert table["station_pressure"].between(830, 860).all()
    assert fetched.observations.reanalysis
    assert fetched.origin.timezone == "UTC+05:00"
    assert {name for name, _ in services.requests} == {"nasa_power"}


def test_station_values_flagged_by_noaa_are_nan():
    fetched = fetch(STATION, start="2025")
    table = fetched.to_pandas().set_index("time")
    truth = compute_solar_days(41.7861, -87.7522, pd.Timestamp("2025"), pd.Timestamp("2025-03-08"))
    truth.loc[FLAGGED_DATE, "tmax"] = np.nan
    np.testing.assert_allclose(table[["tmax", "precip"]], truth[["tmax", "precipitation"]])
    assert fetched.observations.variables == ("tmax", "tmin", "precip")
    assert not fetched.observations.reanalysis
    for expected_text in ("CHICAGO MIDWAY", "observed at the station", "2 days old", "1 flagged"):
        assert expected_text in repr(fetched)
    with pytest.raises(InputError, match=f"no values for {STATION} from 2010-01-01"):
        fetch(STATION, start="2010", end="2011")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".nc", ".zarr"])
@pytest.mark.parametrize("time_options", [{"day_ends": "08:30"}, {"step": "1h"}])
def test_fetched_table_round_trips(tmp_path, suffix, time_options):
    path = tmp_path / f"out{suffix}"
    observations = fetch("Srinagar", path, start="2025-02-25", **time_options).observations
    restored = localcast.read(path)
    pd.testing.assert_frame_equal(restored.to_pandas(), observations.to_pandas())
    assert (restored.reanalysis, restored.timezone) == (True, "Asia/Kolkata")
    assert unwrap_facade(restored).read_options.day_ends == time_options.get("day_ends")
    assert "come from a weather model" in " ".join(restored.summary())
    in_other_timezone = localcast.read(path, timezone="Europe/Paris")
    assert list(in_other_timezone.time) == list(observations.time)


@pytest.mark.parametrize(
    ("location", "options"),
    [
        ("Srinagar", {"day_ends": "08:30"}),
        ("Srinagar", {"step": "6h"}),
        ("34,75", {"source": "nasa-power"}),
        (STATION, {}),
    ],
)
def test_options_of_fetched_data_read_its_export(tmp_path, location, options):
    path = tmp_path / "out.csv"
    fetched = fetch(location, path, start="2025-02", **options)
    stored_options = unwrap_facade(fetched.observations).read_options
    assert (
        read_observations(path, ReadOptions(step=stored_options.step)).read_options
        == stored_options
    )
    restored = read_observations(path, stored_options)
    pd.testing.assert_frame_equal(restored.to_pandas(), fetched.observations.to_pandas())


def test_fetched_values_that_resemble_missing_value_codes_are_kept(services):
    def insert_heavy_rain(content):
        payload = json.loads(content)
        payload["hourly"]["precipitation"][60] = payload["hourly"]["precipitation"][90] = 99.9
        return json.dumps(payload).encode()

    services.add_fault("archive", mock_services.make_body_fault(insert_heavy_rain))
    table = fetch("Srinagar", start="2025-01-05", end="2025-01-09", step="1h").to_pandas()
    assert (table["precip"] == 99.9).sum() == 2


def test_reused_fetch_spec_needs_three_requests(services):
    first = fetch("Srinagar", start="2025-02", site="home", day_ends="08:30")
    spec = FetchSpec(**json.loads(json.dumps(asdict(first.origin))))
    services.now += 2 * mock_services.DAY
    services.requests.clear()
    second = fetch(spec, start="2025-03-03", guidance=True)
    assert [name for name, _ in services.requests] == ["archive", "previous_runs", "forecast"]
    assert services.get_queries("archive")[0]["start_date"] == "2025-03-01"
    old, new = (fetched.to_pandas().set_index("time") for fetched in (first, second))
    pd.testing.assert_frame_equal(new.iloc[:-2], old.loc["2025-03-03":])


def test_recorded_archive_response_is_converted_by_its_offset_and_units(shared_directory):
    body = (shared_directory / "data/responses/open_meteo_archive.json").read_bytes()
    table = parse_hourly_response(body, {"temperature_2m": "temp", "wind_speed_10m": "wind_speed"})
    assert table.index[0] == pd.Timestamp("1953-01-30 22:00")
    assert list(table.iloc[0]) == pytest.approx([5.8, 23.2 / 3.6])


def test_recorded_previous_runs_response_is_parsed(shared_directory):
    body = (shared_directory / "data/responses/open_meteo_previous_runs.json").read_bytes()
    table = parse_hourly_response(body, {"temperature_2m_previous_day2": "temp"})
    assert list(table.iloc[:, 0]) == [14.4, 14.2, 13.4]


def test_recorded_nasa_power_response_is_complete(services, shared_directory):
    body = (shared_directory / "data/responses/nasa_power_daily_ag.csv").read_bytes()
    day = pd.Timestamp("1983-01-01")
    (file,) = parse_power_response(DateRange(day, day), services.now, body)
    assert localcast.read(file).to_pandas().loc[0, "station_pressure"] == pytest.approx(692.3)
