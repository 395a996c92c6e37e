"""GHCN-Daily stations: their ids, positions and observation times."""

import mock_services
import pandas as pd
import pytest
from mock_services import STATION, compute_forecast, send_bad_gateway

import localcast
from localcast.api.facade import unwrap_facade
from localcast.api.fetching import fetch
from localcast.core.errors import InputError
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import MAX_ATTEMPTS, open_http_session
from localcast.providers.spec_resolution import FetchOptions, resolve_fetch_spec

START = "2025-02-01"
HEATHROW = "UKE00107650"
MORNING = dict.fromkeys(["TMAX", "TMIN", "PRCP"], "0700")


def resolve_spec(query, **options):
    with open_http_session() as session:
        return resolve_fetch_spec(session, query, FetchOptions(**options))[0]


@pytest.mark.parametrize("station_id", mock_services.STATIONS)
def test_id_of_every_network_is_found_in_any_case(station_id):
    spellings = station_id, station_id.upper(), station_id.lower(), f"ghcnd:{station_id}"
    assert {resolve_spec(spelling).station for spelling in spellings} == {station_id}


def test_rain_gauge_with_a_mixed_case_id_is_read_in_millimetres(services):
    services.elements = ["PRCP"]
    table = fetch("US10ADAM001", start=START).to_pandas()
    expected = mock_services.compute_solar_days(
        40.6, -98.5, table["time"].min(), table["time"].max()
    )
    assert set(table["site"]) == {"US10adam001"}
    assert list(table["precip"]) == pytest.approx(list(expected["precipitation"]))


def test_guidance_and_nearest_stations_use_the_corrected_longitude(services):
    fetched = fetch(HEATHROW, start="2025-03", guidance=True)
    assert set(fetched.to_pandas()["lon"]) == {-0.4489}
    assert {query["longitude"] for _, query in services.requests if query} == {"-0.4489"}
    with pytest.raises(InputError, match=rf"are {HEATHROW} \(HEATHROW, 23 km\)"):
        fetch("London", source="noaa")


@pytest.mark.parametrize(
    ("station", "other_station", "expected"),
    [
        # The same site under another id.
        ((43.4, 0.42, 180.0, "PAU-UZEIN"), (43.38, -0.41, 183.0, "PAU-UZEIN AP"), (43.4, -0.42)),
        ((43.4, -0.42, 180.0, "PAU-UZEIN"), (43.38, 0.41, 183.0, "PAU-UZEIN AP"), (43.4, -0.42)),
        ((43.4, 0.42, 180.0, "MIRANDE"), (43.38, -0.41, 183.0, "PAU-UZEIN AP"), (43.4, 0.42)),
        # Far from the rest of its country.
        ((18.1, 31.0, 1400.0, "NORTH"), (-17.9, 31.1, 1480.0, "CAPITAL"), (-18.1, 31.0)),
        ((0.5, 32.6, 1200.0, "NORTH"), (-0.6, 32.6, 1200.0, "SOUTH"), (0.5, 32.6)),
    ],
)
def test_lost_sign_is_inferred_from_the_station_list(services, station, other_station, expected):
    services.stations |= {"ZZE00000001": station, "ZZM00000002": other_station}
    services.terrain[expected] = station[2]
    spec = resolve_spec("ZZE00000001")
    assert (spec.lat, spec.lon) == expected


def test_elevation_that_fits_only_the_mirrored_position_requires_position(services):
    services.stations["ZZE00000001"] = 40.0, 0.9, 900.0, "PLATEAU"
    services.stations["ZZM00000002"] = 39.5, -0.4, 10.0, "COAST"
    services.terrain |= {(40.0, 0.9): 0, (40.0, -0.9): 890}
    with pytest.raises(InputError, match=r"Set position=\(40\.0, -0\.9\) to correct it"):
        resolve_spec("ZZE00000001")
    for lon in (0.9, -0.9):
        spec = resolve_spec("ZZE00000001", position=(40, lon))
        assert (spec.lon, spec.elevation, spec.station) == (lon, 900, "ZZE00000001")


def test_position_option_moves_the_guidance(run_cli, services):
    arguments = "--out", "a.csv", "--guidance", "g.csv", "--start", "2025-03"
    assert run_cli("fetch", STATION, "--position", "-33.9,151.2", *arguments)[0] == 0
    assert {query["latitude"] for query in services.get_queries("previous_runs")} == {"-33.9"}
    assert localcast.read("a.csv").places.tolist() == [[-33.9, 151.2]]


def test_position_override_determines_zone_and_elevation():
    spec = resolve_spec("Chicago", position="33.9S 151.2E")
    assert (spec.site, spec.timezone, spec.elevation) == ("Chicago", "Australia/Sydney", 58)


@pytest.mark.parametrize(
    ("observation_times", "options", "temperature_end", "precipitation_end"),
    [
        (MORNING, {}, "12:00", "12:00"),
        ({"PRCP": "0700"}, {}, "29:00", "12:00"),
        ({"TMAX": "0700", "TMIN": "0700"}, {}, "12:00", "29:00"),
        # Calendar days keep standard time in summer.
        ({}, {}, "30:00", "30:00"),
        (MORNING, {"day_ends": "18:00"}, "23:00", "23:00"),
    ],
)
def test_guidance_days_end_at_the_observation_time(
    services, observation_times, options, temperature_end, precipitation_end
):
    """The ends are hours of UTC after the date's midnight. Chicago is 5 hours behind in July."""
    services.observation_times = observation_times
    fetched = fetch(STATION, start="2024-07-01", end="2024-07-20", guidance=True, **options)
    rows = fetched.guidance.drop_duplicates("time", keep="last").set_index("time")[:"2024-07-20"]
    hourly = compute_forecast(
        41.7861, -87.7522, pd.date_range("2024-06-29", "2024-07-23", freq="h"), 1, services.now
    )
    ends = [pd.Timedelta(f"{end}:00") for end in (temperature_end, precipitation_end)]
    rows = rows.iloc[:-1]
    assert rows["precip"].sum() > 5
    for date, row in rows.iterrows():
        temperatures = hourly["temperature_2m"][: date + ends[0]].iloc[-25:-1]
        assert row["tmax"] == temperatures.max()
        assert row["precip"] == pytest.approx(hourly["precipitation"][: date + ends[1]][-24:].sum())
        assert row["issue_time"] == date + max(ends) - pd.Timedelta(hours=9)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["0700"] * 500 + ["1800"] * 300, "18:00"),
        (["700", "700", "", "0800"], "07:00"),
        (["2400", "0000", "0700"], None),
        (["", "9999"], None),
    ],
)
def test_by_station_file_states_its_current_observation_time(tmp_path, times, expected):
    dates = pd.date_range("2020-01-01", periods=len(times))
    lines = [
        f"USC00000001,{date:%Y%m%d},PRCP,{index % 7},,,7,{time}\n"
        for index, (date, time) in enumerate(zip(dates, times, strict=True))
    ]
    (tmp_path / "station.csv").write_text("".join(lines))
    assert unwrap_facade(localcast.read(tmp_path / "station.csv")).read_options.day_ends == expected


def test_reused_fetch_spec_keeps_its_position_and_days_and_names_the_remedy(services):
    services.observation_times = MORNING
    spec = FetchSpec("noaa", HEATHROW, 51.4789, 0.4489, 25.0, "UTC", HEATHROW)
    fetched = fetch(spec, start=START)
    assert fetched.origin == spec
    assert unwrap_facade(fetched.observations).read_options.day_ends is None
    assert " ".join(fetched.notes).count("To correct that, repeat `run`") == 2
    assert "To correct that" not in " ".join(fetch(fetch(HEATHROW, start=START).origin).notes)


def test_station_is_fetched_while_open_meteo_is_down(services):
    services.add_fault("forecast", mock_services.make_status_fault(503))
    fetched = fetch(STATION, start=START)
    assert (len(fetched.observations.time), fetched.origin.timezone) == (36, "UTC-06:00")


def test_noaa_outage_uses_the_expired_station_list_and_names_an_alternative(services):
    resolve_spec(STATION)
    services.now += 31 * mock_services.DAY
    services.requests.clear()
    services.add_fault("noaa", send_bad_gateway)
    with pytest.raises(ServiceError, match=r"NOAA returned HTTP 502.*source='open-meteo'"):
        fetch(STATION, start=START)
    assert fetch(STATION, source="open-meteo", start=START).origin.lat == 41.7861
    assert len(services.get_queries("noaa")) == 3 * MAX_ATTEMPTS
