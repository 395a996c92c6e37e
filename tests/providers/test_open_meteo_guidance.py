from dataclasses import replace

import mock_services
import pandas as pd
import pytest
from mock_services import DAY, HOUR, STATION, compute_availability_time, compute_forecast

import localcast
from localcast.api.fetching import fetch, fetch_guidance
from localcast.core.errors import InputError
from localcast.io.guidance.reader import read_guidance
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec

SRINAGAR = FetchSpec("open-meteo", "Srinagar", 34.0, 75.0, 1589.0, "Asia/Kolkata")


def test_daily_previous_run_is_issued_when_its_last_hour_is_available(services):
    table = fetch_guidance(SRINAGAR, "2025-02-01")
    rows = table[table["time"] == "2025-02-20"]
    day_ends = pd.Timestamp("2025-02-20 18:30")
    assert list(rows["issue_time"]) == [day_ends - n * DAY + 15 * HOUR for n in range(7, 0, -1)]
    times = pd.date_range("2025-02-19 19:00", periods=24, freq="h")
    for age, (_, row) in zip(range(7, 0, -1), rows.iterrows(), strict=True):
        run = compute_forecast(34, 75, times, age, services.now)
        assert row["tmax"] == run["temperature_2m"].max()
        assert row["precip"] == pytest.approx(run["precipitation"].sum())


@pytest.mark.parametrize("start", ["2025-03-01", "2025-11-01"])
def test_no_hourly_value_is_issued_before_its_run_was_published(services, start):
    services.now = pd.Timestamp(start) + 9 * DAY + 7 * HOUR
    fetched = fetch("Srinagar", start=start, step="1h", guidance=True)
    rows, origin = fetched.guidance[fetched.guidance["issue_time"] < services.now], fetched.origin
    ages = (rows["time"] - rows["issue_time"]).dt.ceil("D").dt.days
    assert set(ages) == set(range(1, 8))
    for age, group in rows.groupby(ages):
        times = pd.DatetimeIndex(group["time"])
        margin = group["issue_time"] - compute_availability_time(times, age)
        assert margin.between(0 * HOUR, 14 * HOUR).all()
        # A value that was issued is final: no later run replaces it.
        final = compute_forecast(origin.lat, origin.lon, times, age, services.now + 30 * DAY)
        assert list(group["temp"]) == list(final["temperature_2m"])
    parsed = read_guidance(fetched.guidance, fetched.observations)
    assert parsed.variables == ("temp", "precip", "dewpoint", "cloud_cover", "wind_speed")
    assert parsed.mean_table[parsed.mean_table["time"] <= services.now].notna().all(axis=None)


def test_current_forecast_is_issued_now_by_the_same_nwp_model(services):
    table = fetch_guidance(SRINAGAR, "2025-03-05")
    assert table["issue_time"].max() == services.now
    current = table[table["issue_time"] == services.now]
    assert list(current["time"]) == list(pd.date_range("2025-03-10", "2025-03-23"))
    assert table.notna().all(axis=None)
    assert {query["models"] for _, query in services.requests} == {"ecmwf_ifs025"}
    assert [name for name, _ in services.requests] == ["previous_runs", "forecast"]
    assert not any("past_days" in query or "daily" in query for _, query in services.requests)


def test_later_fetch_does_not_change_previous_run_rows(services):
    first_fetch_time, first_table = services.now, fetch_guidance(SRINAGAR, "2025-03-05")
    services.now += 3 * DAY
    second_table = fetch_guidance(SRINAGAR, "2025-03-05")
    pd.testing.assert_frame_equal(
        first_table[first_table["issue_time"] < first_fetch_time],
        second_table[second_table["issue_time"] < first_fetch_time],
    )


@pytest.mark.parametrize(("query", "source"), [("Sydney", "nasa-power"), (STATION, None)])
def test_guidance_error_grows_with_lead_time_for_every_provider(query, source):
    fetched = fetch(query, source=source, start="2024-12", guidance=True)
    table = read_guidance(fetched.guidance, fetched.observations).mean_table
    merged = table.merge(fetched.to_pandas(), on=["site", "time"], suffixes=("", "_observed"))
    lead = (merged["time"] - merged["issue_time"]).dt.days
    errors = (merged["tmin"] - merged["tmin_observed"]).groupby(lead)
    assert list(errors.groups) == list(range(7))
    assert errors.mean().between(1, 3).all()
    assert errors.std()[6] > 1.5 * errors.std()[0]
    assert "Open-Meteo.com" in repr(fetched)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".nc", ".zarr"])
def test_guidance_file_round_trips(tmp_path, suffix):
    out, path = tmp_path / "history.csv", tmp_path / f"guidance{suffix}"
    fetched = fetch("Chicago", out, start="2025-03", guidance=path)
    expected = read_guidance(fetched.guidance, fetched.observations)
    pd.testing.assert_frame_equal(
        read_guidance(path, localcast.read(out)).mean_table, expected.mean_table
    )


def test_past_period_has_only_runs_available_by_its_end(services):
    table = fetch("Srinagar", start="2024-01-20", end="2024-02", guidance=True).guidance
    assert table["issue_time"].max() == pd.Timestamp("2024-02-29 09:30")
    assert not services.get_queries("forecast")
    with pytest.raises(InputError, match="available from 2024-02-03"):
        fetch("Srinagar", start="2023-12", end="2023", guidance=True)


def test_observations_and_current_forecast_do_not_require_previous_runs(services, tmp_path):
    services.add_fault("previous_runs", mock_services.replace_with_nulls)
    with pytest.raises(ServiceError, match="previous runs service sent only nulls"):
        fetch(SRINAGAR, tmp_path / "out.csv", start="2025-03", guidance=True)
    assert not (tmp_path / "out.csv").exists()
    assert fetch(SRINAGAR, start="2025-03").guidance is None
    assert set(fetch_guidance(SRINAGAR, previous_runs=False)["issue_time"]) == {services.now}


@pytest.mark.parametrize("step", ["3h", "6h"])
def test_multi_hour_precipitation_is_fully_accumulated_from_previous_runs(services, step):
    fetched = fetch(replace(SRINAGAR, step=step), start="2025-03-01", guidance=True)
    table = read_guidance(fetched.guidance, fetched.observations).mean_table
    valid_time = pd.Timestamp("2025-03-09")
    times = pd.date_range(end=valid_time, periods=int(step[:-1]), freq="h")
    rows = table[table["time"] == valid_time]
    runs = [compute_forecast(34, 75, times, age, services.now) for age in range(7, 0, -1)]
    assert list(rows["precip"]) == pytest.approx([run["precipitation"].sum() for run in runs])
    assert rows["issue_time"].max() >= compute_availability_time(times, 1).max()


def test_cloud_cover_of_the_former_definition_is_masked(services):
    services.now = pd.Timestamp("2025-12-10 07:00")
    table = fetch_guidance(SRINAGAR, "2025-11-10")
    assert table["temp"].notna().all()
    assert table.loc[table["issue_time"] < "2025-11-23", "cloud_cover"].isna().all()
    assert table.loc[table["issue_time"] > "2025-11-24", "cloud_cover"].notna().all()


def test_nulls_from_before_a_variable_was_stored_do_not_prevent_caching(services):
    options = {"start": "2024-02-10", "end": "2024-03-20", "guidance": True}
    table = fetch(SRINAGAR, **options).guidance
    assert table.loc[table["issue_time"] < "2024-03-05", "dewpoint"].isna().all()
    assert table.loc[table["issue_time"] > "2024-03-08", "dewpoint"].notna().all()
    services.requests.clear()
    pd.testing.assert_frame_equal(fetch(SRINAGAR, **options).guidance, table)
    assert not services.requests


def test_nasa_power_guidance_uses_solar_days():
    assert fetch("Amsterdam", source="nasa-power", start="2025-03").origin.timezone == "UTC"
