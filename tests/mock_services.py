"""A loopback mock of Open-Meteo, NASA POWER and NOAA, following their documentation.

    with mock_services.serve_mock_services(tmp_path, now="2025-03-10 07:00") as services:
        localcast.fetch("Srinagar")
        services.now += pd.Timedelta(days=1)
        services.add_fault("previous_runs", mock_services.make_status_fault(503))

The weather is synthetic, and is a deterministic function of position and hour.

Forecasts follow Open-Meteo's handling of ECMWF's IFS: runs every 6 hours that are published hours
after they start, stored every 3 hours, and interpolated to hours when they are read.
"""

import gzip
import json
import os
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd

from localcast.core.clock import SystemClock
from localcast.providers.endpoints import API_KEY_VARIABLE, ENDPOINTS

DAY = pd.Timedelta(days=1)
HOUR = pd.Timedelta(hours=1)
STATION = "USW00014819"
STATIONS = {
    STATION: (41.7861, -87.7522, 186.5, "CHICAGO MIDWAY AP"),
    "IN008010200": (34.083, 74.833, -999.9, "SRINAGAR"),
    "UKE00107650": (51.4789, 0.4489, 25.0, "HEATHROW"),
    "USS0009G09S": (42.6, -109.3, 2865.0, "SNOTEL"),
    "USR0000AALC": (62.8, -141.5, 549.0, "RAWS"),
    "US10adam001": (40.6, -98.5, 598.0, "COCORAHS"),
    "US10box_001": (42.1, -102.9, 1208.0, "COCORAHS"),
    "USP00CA0001": (38.6, -121.5, 8.0, "PRE-COOP"),
}
"""As NOAA lists them, with Heathrow on the wrong side of Greenwich. The last five have synthetic
positions and names."""
STANDARD_KEY = "standard-plan"
"""Any other key has the Professional plan."""
QUOTAS = {"Daily": ("D", 10_000), "Hourly": ("h", 5_000), "Minutely": ("min", 600)}
FIRST_RUN = pd.Timestamp("2024-02-03")
FIRST_DEWPOINT_RUN = pd.Timestamp("2024-03-05 12:00")
FIRST_NATIVE_CLOUD_RUN = pd.Timestamp("2025-11-21 12:00")
FLAGGED_DATE = "20250115"
"""The date on which every station's TMAX fails NOAA's quality check."""
_LOCATION_FIELDS = ("name", "latitude", "longitude", "elevation", "timezone")
_LOCATION_FIELDS += ("country_code", "country", "admin1")
LOCATIONS = [
    dict(zip(_LOCATION_FIELDS, row, strict=True))
    for row in (
        (
            "Srinagar",
            34.08565,
            74.80555,
            1589.0,
            "Asia/Kolkata",
            "IN",
            "India",
            "Jammu and Kashmir",
        ),
        ("Srinagar", 30.22243, 78.78341, 560.0, "Asia/Kolkata", "IN", "India", "Uttarakhand"),
        ("Srinagar", 23.53, 90.29, 9.0, "Asia/Dhaka", "BD", "Bangladesh", "Dhaka"),
        ("Amsterdam", 52.37403, 4.88969, 13.0, "Europe/Amsterdam", "NL", "Netherlands", "Holland"),
        ("Sydney", -33.86785, 151.20732, 58.0, "Australia/Sydney", "AU", "Australia", "NSW"),
        (
            "Chicago",
            41.85003,
            -87.65005,
            179.0,
            "America/Chicago",
            "US",
            "United States",
            "Illinois",
        ),
        ("London", 51.50853, -0.12574, 25.0, "Europe/London", "GB", "United Kingdom", "England"),
        ("Ontario", 34.06, -117.65, 306.0, "America/Los_Angeles", "US", "USA", "California"),
    )
]
LOCATIONS[1]["admin2"] = "Pauri Garhwal"
_STATE_CODES = {"Illinois": "IL", "California": "CA"}
_UNITS = {
    "temperature_2m": "°C",
    "dew_point_2m": "°C",
    "precipitation": "mm",
    "relative_humidity_2m": "%",
    "cloud_cover": "%",
    "pressure_msl": "hPa",
    "wind_speed_10m": "m/s",
    "wind_direction_10m": "°",
}


def compute_weather(lat, lon, times, age=None):
    """Return hourly values by Open-Meteo's field names: the truth, or a forecast `age` days old.

    Forecasts have a bias of +2 °C, and their errors grow with `age`.
    """
    hours = np.asarray(times, "M8[h]").astype(float)
    seed = round(lat) * 7 + round(lon) * 13

    def generate_noise(channel, period_hours):
        """Return value noise in [-1, 1]: hashed knots, interpolated linearly."""
        phase = hours / period_hours
        knots = np.sin(np.floor([phase, phase + 1]) * 12.9898 + (seed + channel * 31) * 78.233)
        left, right = knots * 43758.5453 % 1 * 2 - 1
        return left + (right - left) * (phase % 1)

    temperature_anomaly = 5 * generate_noise(0, 72) + 2 * generate_noise(1, 20)
    moisture = generate_noise(2, 30)
    if age is not None:
        temperature_anomaly = (
            temperature_anomaly + 2 + (0.5 + 0.4 * age) * generate_noise(10 + age, 30)
        )
        moisture = moisture + (0.1 + 0.08 * age) * generate_noise(20 + age, 30)
    season = -np.cos(2 * np.pi * (hours / 24 - 15) / 365.2425) * lat / 4
    temp = 14 + season + 4 * np.cos(2 * np.pi * (hours + lon / 15 - 15) / 24) + temperature_anomaly
    values = {
        "temperature_2m": temp,
        "dew_point_2m": temp - 8 + 4 * moisture,
        "precipitation": np.maximum(moisture - 0.45, 0) * 4,
        "relative_humidity_2m": np.clip(60 + 30 * moisture, 0, 100),
        "cloud_cover": np.clip(50 + 60 * moisture, 0, 100),
        "pressure_msl": 1013 - 10 * moisture + 2 * generate_noise(3, 9),
        "wind_speed_10m": 4 + 2 * generate_noise(4, 11),
        "wind_direction_10m": 180 + 170 * generate_noise(5, 40),
    }
    return pd.DataFrame(values, pd.DatetimeIndex(times)).round(1)


def compute_publication_time(run_starts):
    """Return when Open-Meteo serves the IFS runs that start at `run_starts`."""
    minutes = np.where(run_starts.hour % 12 == 0, 460, 420) + 60 * (run_starts < "2025-10-02")
    return run_starts + pd.to_timedelta(minutes, "min")


def compute_availability_time(times, age):
    """Return when the newest run that contributes to each hourly value of `age` is published."""
    last_native_step = times.where(times == times.floor("3h"), times.ceil("3h") + 3 * HOUR)
    return compute_publication_time((last_native_step - age * DAY).floor("6h"))


def compute_forecast(lat, lon, times, age, now):
    """Return the hourly values of `age` (0 for the current forecast) as they are served at `now`.

    Until the run for a native step is published, an older run's value is served instead.
    """
    steps = pd.date_range(times[0].floor("3h") - 3 * HOUR, times[-1] + 6 * HOUR, freq="3h")
    recent_runs = pd.date_range(end=now.floor("6h"), periods=8, freq="6h")
    published = recent_runs[compute_publication_time(recent_runs) <= now]
    runs = (steps - age * DAY).floor("6h")
    runs = runs.where(runs <= published[-1], published[-1])
    days = (steps - runs).days.to_numpy()
    native = compute_weather(lat, lon, steps, days)
    native["precipitation"] = sum(
        compute_weather(lat, lon, steps - lag * HOUR, days)["precipitation"].to_numpy()
        for lag in range(3)
    )
    native.loc[runs < FIRST_NATIVE_CLOUD_RUN, "cloud_cover"] *= 0.8
    native.loc[runs < FIRST_DEWPOINT_RUN, ["dew_point_2m", "relative_humidity_2m"]] = np.nan
    last_step = published[published.hour % 12 == 0][-1] + 360 * HOUR
    native[(runs < FIRST_RUN) | (steps > last_step)] = np.nan
    index, fraction = np.divmod(((times - steps[0]) / HOUR).to_numpy(int), 3)
    p0, p1, p2, p3 = (
        native.to_numpy()[np.minimum(index + shift, len(steps) - 1)] for shift in (-1, 0, 1, 2)
    )
    x = fraction[:, None] / 3
    # This is a Catmull-Rom spline between p1 and p2.
    cubic = 2 * p0 - 5 * p1 + 4 * p2 - p3 + x * (3 * (p1 - p2) + p3 - p0)
    interpolated = np.where(x == 0, p1, p1 + x / 2 * (p2 - p0 + x * cubic))
    hourly = pd.DataFrame(interpolated, times, native.columns)
    hourly["precipitation"] = native["precipitation"].to_numpy()[index + (fraction > 0)] / 3
    hourly["cloud_cover"] = hourly["cloud_cover"].clip(0, 100)
    return hourly.round(1)


def compute_solar_days(lat, lon, first, last):
    """Return the truth by day of local solar time, as NASA POWER and the stations report it."""
    local = pd.date_range(first, last + DAY, freq="h", inclusive="left")
    hours = compute_weather(lat, lon, local - pd.Timedelta(hours=round(lon / 15)))
    return _aggregate_days(hours.set_axis(local))


def compute_observer_days(lat, lon, first, last, observation_time):
    """Return the truth over the 24 hours up to the local `observation_time` (HHMM) of each date."""
    times = pd.date_range(first - 2 * DAY, last + 2 * DAY, freq="h")
    local = times.tz_localize("UTC").tz_convert(_find_nearest_location(lat, lon)["timezone"])
    shifted = local.tz_localize(None) + DAY - int(observation_time[:2]) * HOUR
    hours = compute_weather(lat, lon, times).set_axis(shifted)
    rain = hours["precipitation"].set_axis(shifted - HOUR).resample("D").sum().round(1)
    return _aggregate_days(hours).assign(precipitation=rain).loc[first:last]


def _find_nearest_location(lat, lon):
    return min(LOCATIONS, key=lambda row: abs(row["latitude"] - lat) + abs(row["longitude"] - lon))


def _aggregate_days(hours):
    days = hours.resample("D")
    temp = days["temperature_2m"]
    extremes = {"tmax": temp.max(), "tmin": temp.min()}
    return days.mean().assign(**extremes, precipitation=days["precipitation"].sum()).round(1)


@dataclass(frozen=True)
class MockResponse:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def make_status_fault(code, reason="Overloaded", **headers):
    """Return a fault that sends Open-Meteo's error body. `Retry_After="3"` adds that header."""
    body = json.dumps({"error": True, "reason": reason}).encode()
    return lambda _: MockResponse(body, code, {k.replace("_", "-"): v for k, v in headers.items()})


def make_body_fault(transform):
    """Return a fault that applies `transform` to the correct body."""
    return lambda response: replace(response, body=transform(response.body))


def make_delay_fault(seconds):
    """Return a fault that delays the correct response."""
    return lambda response: replace(response, delay=seconds)


def drop_connection(response):
    """Close the connection after half of the body."""
    truncated_body = response.body[: len(response.body) // 2]
    return MockResponse(truncated_body, headers={"Content-Length": str(len(response.body))})


def replace_with_nulls(response):
    """Respond as Open-Meteo does for a model that lacks the variables."""
    payload = json.loads(response.body)
    times = payload["hourly"]["time"]
    payload["hourly"] = {name: [None] * len(times) for name in payload["hourly"]}
    payload["hourly"]["time"] = times
    return MockResponse(json.dumps(payload).encode())


def make_gap_fault(first, last, prefix=""):
    """Return a fault that nulls the fields starting with `prefix` in [`first`, `last`)."""

    def insert_nulls(response):
        payload = json.loads(response.body)
        hourly = payload["hourly"]
        is_missing = [first <= time < last for time in hourly["time"]]
        for name in hourly.keys() - {"time"}:
            if name.startswith(prefix):
                hourly[name] = np.where(is_missing, None, hourly[name]).tolist()
        return MockResponse(json.dumps(payload).encode())

    return insert_nulls


def send_bad_gateway(_):
    """Respond as NOAA's proxy does when its upstream server times out."""
    return MockResponse(b"<html><title>502 Proxy Error</title></html>", 502)


class MockServices:
    """The services geocoding, archive, forecast, previous_runs, nasa_power and noaa.

    An instance is also the `Clock` of the clients.
    """

    def __init__(self, now):
        self.now = pd.Timestamp(now)
        """The current UTC time, for the services and for localcast's clients."""
        self.era5_delay_days = 5
        self.requests = []
        """The (service, query) of each request so far."""
        self.sleep_durations = []
        """The seconds that the clients would have slept."""
        self.stations = dict(STATIONS)
        self.observation_times = {}
        """HHMM by element, such as {"PRCP": "0700"}, for every station. The default is 2400."""
        self.elements = ["TMAX", "TMIN", "PRCP", "SNOW"]
        self.terrain = {}
        """Metres by (latitude, longitude). The default is the nearest place's elevation."""
        self.usage = Counter()
        """Weighted calls without a key, by (quota, start of its window)."""
        self._faults = {}

    def get_utc_now(self):
        return self.now

    def wait_seconds(self, seconds):
        self.sleep_durations.append(seconds)

    def add_fault(self, service, fault, times=None, after=0):
        """After `after` requests, apply `fault` to the next `times` responses, or to all.

        A fault is a function from the correct response to the one that is sent.
        """
        self._faults[service] = [None] * after + [fault] * (times or 10_000)

    def clear_faults(self):
        self._faults.clear()

    def get_queries(self, service):
        """Return the query of each request to `service`."""
        return [query for name, query in self.requests if name == service]

    def dispatch_request(self, url):
        parts = urlsplit(url)
        _, service, path = parts.path.split("/", 2)
        query = dict(parse_qsl(parts.query))
        self.requests.append((service, query))
        routes = {
            ("geocoding", "v1/search"): self._serve_search,
            ("archive", "v1/archive"): self._serve_archive,
            ("forecast", "v1/forecast"): self._serve_forecast,
            ("previous_runs", "v1/forecast"): self._serve_forecast,
            ("nasa_power", "api/temporal/daily/point"): self._serve_power,
            ("noaa", "pub/data/ghcn/daily/ghcnd-stations.txt"): self._serve_station_list,
        }
        for station in self.stations:
            if path == f"pub/data/ghcn/daily/by_station/{station}.csv.gz":
                routes["noaa", path], query = self._serve_station_file, {"station": station}
        route = routes.get((service, path))
        if not route:
            response = MockResponse(b"Not Found", 404)
        elif "hourly" in query:
            response = self._check_access(service, query) or route(query)
        else:
            response = route(query)
        fault = (self._faults.get(service) or [None]).pop(0)
        return fault(response) if fault else response

    def _check_access(self, service, query):
        """Return Open-Meteo's error for the plan or the quota, or else count the request."""
        if query.get("apikey") == STANDARD_KEY and service in ("archive", "previous_runs"):
            reason = "This API endpoint requires the API Professional or Enterprise plan"
            return make_status_fault(403, reason)(None)
        if "apikey" in query:
            return None
        # Time passes for the quotas while a client sleeps, although `now` is constant.
        quota_time = self.now + pd.Timedelta(seconds=sum(self.sleep_durations))
        for name, (window, limit) in QUOTAS.items():
            if self.usage[name, quota_time.floor(window)] >= limit:
                remaining = quota_time.floor(window) + pd.Timedelta(1, window) - quota_time
                reason = f"{name} API request limit exceeded."
                return make_status_fault(
                    429, reason, Retry_After=f"{remaining.total_seconds():.0f}"
                )(None)
        first, last = (pd.Timestamp(query.get(key, self.now)) for key in ("start_date", "end_date"))
        cost = len(query["hourly"].split(",")) / 10 * max(1, ((last - first).days + 1) / 14)
        for name, (window, _) in QUOTAS.items():
            self.usage[name, quota_time.floor(window)] += max(1, cost)
        return None

    def _serve_search(self, query):
        """A state or country may follow the first comma. The text after a second is ignored."""
        name, *regions = (part.strip().lower() for part in query["name"].split(","))
        matches = []
        for location in LOCATIONS:
            state = location["admin1"]
            aliases = (
                state,
                _STATE_CODES.get(state, state),
                location["country"],
                location["country_code"],
            )
            if location["name"].lower() == name and set(regions[:1]) <= set(
                map(str.lower, aliases)
            ):
                matches.append(location)
        payload = {"generationtime_ms": 0.1} | ({"results": matches} if matches else {})
        return MockResponse(json.dumps(payload).encode())

    def _serve_archive(self, query):
        today = self.now.normalize()
        if not "1940-01-01" <= query["start_date"] <= query["end_date"] <= f"{today:%Y-%m-%d}":
            return make_status_fault(400, "Parameter 'start_date' is out of allowed range")(None)
        # By default, the archive is extended to the present with another model.
        is_era5_only = query.get("models") == "era5"
        return self._serve_hourly(
            query, today - (self.era5_delay_days - 1 if is_era5_only else -1) * DAY
        )

    def _serve_forecast(self, query):
        today = self.now.normalize()
        last = today + (int(query.get("forecast_days", 7)) - 1) * DAY
        query = {"start_date": f"{today:%Y-%m-%d}", "end_date": f"{last:%Y-%m-%d}"} | query
        if pd.Timestamp(query["end_date"]) > today + 15 * DAY:
            return make_status_fault(400, "Parameter 'end_date' is out of allowed range")(None)
        return self._serve_hourly(query, None)

    def _serve_hourly(self, query, nulls_from):
        lat, lon = float(query["latitude"]), float(query["longitude"])
        nearest = _find_nearest_location(lat, lon)
        zone = query.get("timezone", "GMT").replace("auto", nearest["timezone"])
        # The current UTC offset applies to the whole response.
        offset = self.now.tz_localize("UTC").tz_convert(zone).utcoffset()
        end = pd.Timestamp(query["end_date"]) + DAY
        labels = pd.date_range(query["start_date"], end, freq="h", inclusive="left")
        times = labels - pd.Timedelta(offset).floor("h")
        hourly = {"time": np.datetime_as_string(labels.to_numpy("M8[m]")).tolist()}
        units, tables = {"time": "iso8601"}, {}
        for name in query["hourly"].split(","):
            base, _, age = name.partition("_previous_day")
            if base not in _UNITS:
                return make_status_fault(
                    400, f"Cannot initialize variable from invalid String {name}"
                )(None)
            if age not in tables and nulls_from:
                tables[age] = compute_weather(lat, lon, times).reindex(times[times < nulls_from])
            elif age not in tables:
                tables[age] = compute_forecast(lat, lon, times, int(age or 0), self.now)
            values, units[name] = tables[age][base].reindex(times), _UNITS[base]
            if base == "wind_speed_10m" and query.get("wind_speed_unit") != "ms":
                values, units[name] = (values * 3.6).round(1), "km/h"
            hourly[name] = np.where(values.isna(), None, values).tolist()
        terrain = self.terrain.get((lat, lon), nearest["elevation"])
        payload = {
            "latitude": round(lat * 4) / 4,
            "longitude": round(lon * 4) / 4,
            "utc_offset_seconds": int(offset.total_seconds()),
            "timezone": zone,
            "elevation": float(query.get("elevation", terrain)),
            "hourly_units": units,
            "hourly": hourly,
        }
        return MockResponse(json.dumps(payload).encode())

    def _serve_power(self, query):
        lat, lon = float(query["latitude"]), float(query["longitude"])
        first, last = pd.Timestamp(query["start"]), pd.Timestamp(query["end"])
        if not pd.Timestamp("1981") <= first <= last <= self.now:
            return MockResponse(b'{"messages": ["Please provide a correct date range."]}', 422)
        days = compute_solar_days(lat, lon, first, last)
        columns = {
            "T2M": (days["temperature_2m"], "Temperature at 2 Meters (C)"),
            "T2M_MAX": (days["tmax"], "Temperature at 2 Meters Maximum (C)"),
            "T2M_MIN": (days["tmin"], "Temperature at 2 Meters Minimum (C)"),
            "T2MDEW": (days["dew_point_2m"], "Dew/Frost Point at 2 Meters (C)"),
            "PRECTOTCORR": (days["precipitation"], "Precipitation Corrected (mm/day)"),
            "RH2M": (days["relative_humidity_2m"], "Relative Humidity at 2 Meters (%)"),
            "WS10M": (days["wind_speed_10m"], "Wind Speed at 10 Meters (m/s)"),
            "PS": ((days["pressure_msl"] / 12).round(2), "Surface Pressure (kPa)"),
        }
        names = query["parameters"].split(",")
        table = pd.DataFrame({name: columns[name][0] for name in names})
        table[table.index > self.now - 3 * DAY] = -999
        table.index = [table.index.year.rename("YEAR"), table.index.day_of_year.rename("DOY")]
        lines = [
            "-BEGIN HEADER-",
            "NASA/POWER Source Native Resolution Daily Data ",
            f"Dates (month/day/year): {first:%m/%d/%Y} through {last:%m/%d/%Y} in LST",
            f"Location: latitude  {lat}   longitude {lon} ",
            "elevation from MERRA-2: Average for 0.5 x 0.625 degree lat/lon region = 2200.5 meters",
            "parameter(s): ",
            *(f"{name:16}MERRA-2 {columns[name][1]} " for name in names),
            "-END HEADER-",
            table.to_csv(lineterminator="\r\n"),
        ]
        return MockResponse("\r\n".join(lines).encode())

    def _serve_station_list(self, _):
        lines = (
            f"{station} {lat:8.4f} {lon:9.4f} {elevation:6.1f}    {name:30}{'':14}\n"
            for station, (lat, lon, elevation, name) in self.stations.items()
        )
        return MockResponse("".join(lines).encode())

    def _serve_station_file(self, query):
        """Serve the dates from 2019 through two days before `now`."""
        station = query["station"]
        extent = *self.stations[station][:2], pd.Timestamp("2019"), self.now.normalize() - 2 * DAY
        columns = {"TMAX": "tmax", "TMIN": "tmin", "PRCP": "precipitation", "SNOW": "snow"}
        lines, tables = [], {"2400": compute_solar_days(*extent)}
        for element in self.elements:
            time = self.observation_times.get(element, "2400")
            if time not in tables:
                tables[time] = compute_observer_days(*extent, time)
            values = tables[time].assign(snow=0)[columns[element]]
            lines += [
                f"{station},{date},{element},{round(value * 10)},,"
                f"{'I' if date == FLAGGED_DATE and element == 'TMAX' else ''},W,{time}\n"
                for date, value in zip(values.index.strftime("%Y%m%d"), values, strict=True)
            ]
        return MockResponse(gzip.compress("".join(lines).encode(), 1))


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        response = self.server.services.dispatch_request(self.path)
        threading.Event().wait(response.delay)
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in ({"Content-Length": len(response.body)} | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_mock_services(directory, now="2025-03-10 07:00"):
    """Point localcast at the mock, with a cache in `directory`, a mock system time and no sleeps.

    A child process inherits the URLs and the cache, but uses the real system time.
    """
    services = MockServices(now)
    with ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler) as server:
        server.services = services
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        environment = {"LOCALCAST_CACHE": str(directory / "cache"), API_KEY_VARIABLE: ""}
        environment |= {"NO_PROXY": "*", "no_proxy": "*", "LOCALCAST_TIMEOUT": ""}
        for endpoint in ENDPOINTS:
            name = endpoint.url_variable.removeprefix("LOCALCAST_").removesuffix("_URL").lower()
            environment[endpoint.url_variable] = f"http://127.0.0.1:{server.server_port}/{name}"
        try:
            with (
                mock.patch.dict(os.environ, environment),
                mock.patch.object(SystemClock, "get_utc_now", staticmethod(services.get_utc_now)),
                mock.patch.object(SystemClock, "wait_seconds", staticmethod(services.wait_seconds)),
            ):
                yield services
        finally:
            server.shutdown()
