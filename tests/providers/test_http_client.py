import gzip
import json
import logging
import os
import pickle
import socket
import traceback

import mock_services
import pandas as pd
import pytest
from mock_services import (
    STATION,
    drop_connection,
    make_body_fault,
    make_delay_fault,
    make_status_fault,
    replace_with_nulls,
)

from localcast.api.fetching import fetch
from localcast.core.errors import InputError, LocalcastError
from localcast.core.options import Option
from localcast.providers import endpoints
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpRequest, open_http_session
from localcast.providers.observation_download import fetch_observations

FETCH_SPEC = FetchSpec("open-meteo", "home", 34.0, 75.0)
PAST_PERIOD = {"start": "2020-03-01", "end": "2020-03-05"}
API_KEY = "s3cret+/key"


def drop_last_day(content):
    """Return valid JSON that lacks the last 24 hours."""
    payload = json.loads(content)
    payload["hourly"] = {name: values[:-24] for name, values in payload["hourly"].items()}
    return json.dumps(payload).encode()


def test_client_error_is_not_retried_and_reports_the_reason(services):
    services.add_fault("archive", make_status_fault(400, "Latitude must be in range"))
    with pytest.raises(ServiceError, match=r"returned HTTP 400 \(Latitude must be in range\)$"):
        fetch(FETCH_SPEC, **PAST_PERIOD)
    assert len(services.requests) == 1


@pytest.mark.parametrize(
    ("fault", "expected_delays"),
    [
        (make_status_fault(503), [1, 2]),
        (make_status_fault(429, "Too many concurrent requests"), [1, 2]),
        (make_status_fault(429, "Minutely API request limit exceeded."), [60, 60]),
        (make_status_fault(429, Retry_After="7"), [7, 7]),
        (make_status_fault(503, Retry_After="Mon, 10 Mar 2025 07:00:30 GMT"), [30, 30]),
        (drop_connection, [1, 2]),
    ],
)
def test_transient_error_is_retried_after_the_expected_delay(services, fault, expected_delays):
    services.add_fault("archive", fault, times=2)
    assert len(fetch(FETCH_SPEC, **PAST_PERIOD).observations.time) == 5
    assert services.sleep_durations == expected_delays


@pytest.mark.parametrize(
    "fault",
    [
        make_status_fault(429, "Daily API request limit exceeded."),
        make_status_fault(429, Retry_After="900"),
    ],
)
def test_long_retry_after_fails_without_waiting(services, fault):
    services.add_fault("archive", fault)
    with pytest.raises(ServiceError, match=r"returned HTTP 429.*again later"):
        fetch(FETCH_SPEC, **PAST_PERIOD)
    assert (len(services.requests), services.sleep_durations) == (1, [])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (make_status_fault(503), "returned HTTP 503"),
        (drop_connection, "truncated"),
        (
            make_body_fault(
                lambda content: content[:900] + b"Unexpected error while streaming data"
            ),
            "truncated",
        ),
        (make_body_fault(drop_last_day), "hours for 2020-02-28 to 2020-03-06 instead of the 192"),
        (make_body_fault(lambda _: b"<html>Sign in to this network</html>"), "not JSON"),
        (
            make_body_fault(
                lambda content: content.replace(b'"precipitation"', b'"precipitation_era5"')
            ),
            "unexpected schema",
        ),
        (
            make_body_fault(lambda content: content.replace(b'"m/s"', b'"Bft"')),
            "wind_speed_10m is in Bft",
        ),
        (replace_with_nulls, "only nulls for temperature_2m"),
    ],
)
def test_persistent_error_fails_after_max_attempts_and_is_not_cached(
    services, load_cached_responses, fault, cause
):
    services.add_fault("archive", fault)
    with pytest.raises(ServiceError, match=f"archive service .*{cause}"):
        fetch(FETCH_SPEC, **PAST_PERIOD)
    assert len(services.requests) == 4
    assert services.sleep_durations == [1, 2, 4]
    assert not load_cached_responses()
    services.clear_faults()
    assert len(fetch(FETCH_SPEC, **PAST_PERIOD).observations.time) == 5


def replace_with_missing_values(content):
    header, rows = content.split(b"PS\r\n")
    missing_rows = (
        b",".join([*row.split(b",")[:2], *[b"-999"] * 8]) + b"\r\n" for row in rows.split()
    )
    return header + b"PS\r\n" + b"".join(missing_rows)


@pytest.mark.parametrize(
    ("source", "transform", "cause"),
    [
        ("nasa-power", lambda content: content[:-4], "truncated"),
        ("nasa-power", lambda content: content[: content.rindex(b"2020,")], "truncated"),
        ("nasa-power", replace_with_missing_values, "only missing values"),
        ("noaa", lambda content: content[:-100], "truncated"),
    ],
)
def test_invalid_nasa_power_and_noaa_responses_are_rejected(
    services, load_cached_responses, source, transform, cause
):
    services.now = pd.Timestamp("2020-09-01")
    services.add_fault(source.replace("-", "_"), make_body_fault(transform))
    with pytest.raises(ServiceError, match=cause):
        fetch(FetchSpec(source, "home", 42.0, -88.0, station=STATION), **PAST_PERIOD)
    assert not load_cached_responses()


def test_read_timeout_fails_after_max_attempts(services):
    os.environ["LOCALCAST_TIMEOUT"] = "0.05"
    services.add_fault("archive", make_delay_fault(0.5))
    with pytest.raises(ServiceError, match=r"did not respond within 0\.05 seconds"):
        fetch(FETCH_SPEC, **PAST_PERIOD)
    assert services.sleep_durations == [1, 2, 4]


def get_closed_port_url():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_offline_fetch_succeeds_only_from_the_cache(services):
    fetch("Srinagar", **PAST_PERIOD)
    services.requests.clear()
    assert len(fetch("Srinagar", **PAST_PERIOD).observations.time) == 5
    assert not services.requests
    os.environ[endpoints.ARCHIVE.url_variable] = get_closed_port_url()
    with pytest.raises(ServiceError, match="cannot be reached; check the network"):
        fetch("Srinagar", start="2025")


def test_interrupted_fetch_resumes_and_recent_values_are_not_cached(services):
    services.add_fault(
        "archive", make_status_fault(429, "Hourly API request limit exceeded."), after=2
    )
    with pytest.raises(ServiceError):
        fetch(FETCH_SPEC, start="2022-11")
    services.clear_faults()
    services.requests.clear()
    assert fetch(FETCH_SPEC, start="2022-11").to_pandas().notna().all(axis=None)
    assert [query["start_date"][:4] for query in services.get_queries("archive")] == [
        "2024",
        "2025",
    ]
    services.now += mock_services.DAY
    assert fetch(FETCH_SPEC, start="2025-01-03").observations.time[-1] == pd.Timestamp("2025-03-05")


def test_corrupt_or_unwritable_cache_is_a_cache_miss(services, tmp_path):
    expected = fetch(FETCH_SPEC, **PAST_PERIOD).to_pandas()
    (file,) = (tmp_path / "cache").rglob("*.db")
    file.write_bytes(file.read_bytes()[:50])
    for _ in range(2):
        pd.testing.assert_frame_equal(fetch(FETCH_SPEC, **PAST_PERIOD).to_pandas(), expected)
    assert len(services.requests) == 2
    os.environ["LOCALCAST_CACHE"] = str(file / "below a file")
    pd.testing.assert_frame_equal(fetch(FETCH_SPEC, **PAST_PERIOD).to_pandas(), expected)
    assert len(services.requests) == 3


def test_session_takes_the_time_and_its_delays_from_its_clock(services):
    clock = mock_services.MockServices("2024-06-20")
    services.add_fault("archive", make_status_fault(503), times=1)
    with open_http_session(clock=clock) as session:
        download = fetch_observations(session, FETCH_SPEC, pd.Timestamp("2024-06"), None, None)
    assert download.observations.time[-1] == pd.Timestamp("2024-06-19")
    assert (clock.sleep_durations, services.sleep_durations) == ([1], [])


def test_rate_limiter_waits_for_the_next_hour_when_the_hourly_quota_is_exhausted(services, caplog):
    with open_http_session() as session:
        query = {"latitude": 0, "longitude": 0, "start_date": "2020-01-01"}
        query |= {"end_date": "2020-05-19", "hourly": ",".join(["precipitation"] * 500)}
        services._serve_forecast = lambda _: mock_services.MockResponse(b"")
        request = HttpRequest(endpoints.FORECAST, "/v1/forecast", query, quota_weight=500)
        for _ in range(12):
            session.fetch_response(request, bytes)
    assert len(services.requests) == 12
    assert services.sleep_durations == [61] * 9 + [3661 - 9 * 61, 61]
    assert "Waiting until 08:01 UTC" in caplog.text


def test_quota_exhausted_by_another_process_is_reported(services):
    services.usage["Hourly", services.now] = 5000
    with pytest.raises(
        ServiceError, match=f"5,000 weighted calls per hour.*{endpoints.API_KEY_VARIABLE}"
    ):
        fetch(FETCH_SPEC, **PAST_PERIOD)
    services.now += pd.Timedelta(hours=1)
    assert len(fetch(FETCH_SPEC, **PAST_PERIOD).observations.time) == 5


def test_standard_plan_key_error_names_the_required_plan(services):
    os.environ[endpoints.API_KEY_VARIABLE] = mock_services.STANDARD_KEY
    with pytest.raises(
        ServiceError, match=f"Professional or Enterprise key in {endpoints.API_KEY_VARIABLE}"
    ):
        fetch("Srinagar", **PAST_PERIOD)
    assert len(services.get_queries("archive")) == 1


def test_rate_limiter_is_bypassed_with_an_api_key(services):
    def acquire_quota(weight):
        with open_http_session() as session:
            session.rate_limiter.acquire_quota(weight)

    acquire_quota(600)
    fetch(FETCH_SPEC, start="2025-03")
    assert services.sleep_durations == [61]
    services.now += pd.Timedelta(seconds=61)
    acquire_quota(599)
    os.environ[endpoints.API_KEY_VARIABLE] = API_KEY
    fetch(FETCH_SPEC, start="2025-03")
    assert services.sleep_durations == [61]


def test_api_key_is_sent_only_to_open_meteo_and_never_stored(
    services, tmp_path, caplog, load_cached_responses
):
    caplog.set_level(logging.DEBUG)
    os.environ[endpoints.API_KEY_VARIABLE] = API_KEY
    fetched = fetch("Srinagar", tmp_path / "out.csv", **PAST_PERIOD)
    fetch("Srinagar", source="nasa-power", **PAST_PERIOD)
    sent_keys = {name: query.get("apikey") for name, query in services.requests}
    assert sent_keys == {"geocoding": API_KEY, "archive": API_KEY, "nasa_power": None}
    texts = [repr(fetched), repr(fetched.origin)]
    for fault in (
        make_status_fault(400, f"The key {API_KEY} is invalid"),
        make_status_fault(503, API_KEY),
        drop_connection,
    ):
        services.add_fault("archive", fault)
        with pytest.raises(ServiceError) as error_info:
            fetch(FETCH_SPEC, start="2025-03")
        texts += traceback.format_exception(error_info.value)
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        texts += [str(file), str(file.read_bytes())]
    texts += [str(gzip.decompress(entry[8:])) for entry in load_cached_responses().values()]
    assert "apikey=***" in caplog.text
    assert "s3cret" not in " ".join([*texts, caplog.text])
    # The cache is shared, so the API key is no part of a cache key.
    services.requests.clear()
    os.environ[endpoints.API_KEY_VARIABLE] = "another"
    fetch("Srinagar", **PAST_PERIOD)
    assert not services.requests


def test_api_key_selects_the_customer_host(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(endpoints.API_KEY_VARIABLE, API_KEY)
        patch.delenv(endpoints.ARCHIVE.url_variable)
        assert endpoints.ARCHIVE.url == "https://customer-archive-api.open-meteo.com"


@pytest.mark.parametrize("name", ["LOCALCAST_TIMEOUT", "LOCALCAST_ARCHIVE_URL"])
def test_invalid_environment_variable_is_named_in_the_error(name):
    os.environ[name] = "soon"
    with pytest.raises(InputError, match=name):
        fetch(FETCH_SPEC, **PAST_PERIOD)


@pytest.mark.parametrize(
    ("service", "query", "valid_text", "invalid_text"),
    [
        ("geocoding", "Amsterdam", b'"results": [', b'"results": [1, '),
        ("geocoding", "Amsterdam", b'"Amsterdam"', b"{}"),
        ("geocoding", "Amsterdam", b"52.37403", b"NaN"),
        ("geocoding", "Amsterdam", b"52.37403", b"[]"),
        ("forecast", "34,75", b'"Asia/Kolkata"', b"5.5"),
        ("forecast", "34,75", b"1589.0", b'""'),
        ("archive", FETCH_SPEC, b'"utc_offset_seconds": 0', b'"utc_offset_seconds": 1e308'),
    ],
)
def test_response_field_of_wrong_type_is_a_service_error(
    services, service, query, valid_text, invalid_text
):
    services.add_fault(
        service, make_body_fault(lambda content: content.replace(valid_text, invalid_text))
    )
    with pytest.raises(ServiceError, match="sent a response"):
        fetch(query, **PAST_PERIOD)


def test_unknown_geocoded_timezone_is_requested_by_position(services):
    services.add_fault(
        "geocoding", make_body_fault(lambda content: content.replace(b"Europe/", b"Europa/"))
    )
    assert fetch("Amsterdam", **PAST_PERIOD).origin.timezone == "Europe/Amsterdam"


def test_invalid_date_in_nasa_power_header_is_a_service_error(services):
    services.add_fault(
        "nasa_power", make_body_fault(lambda content: content.replace(b"through 03", b"through 99"))
    )
    with pytest.raises(ServiceError, match="invalid date"):
        fetch("34,75", source="nasa-power", start="2025-03-01")


def test_service_error_is_a_picklable_os_error_that_formats_options():
    error = pickle.loads(pickle.dumps(ServiceError("Use ", Option("source", "noaa"), " instead")))
    assert isinstance(error, LocalcastError) and isinstance(error, OSError)
    assert error.errno is None
    assert str(error) == "Use source='noaa' instead"
    assert error.format("cli") == "Use --source noaa instead"
