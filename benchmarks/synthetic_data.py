"""Generate synthetic weather data of any size, for timing. It is no evidence of accuracy."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

NOISE_COMPONENTS = ((10, 72, 2.0), (2, 5, 0.7))
"""Per component: spatial smoothing in cells, e-folding time in hours, standard deviation in K."""


def write_grid(row_count: int, column_count: int, year_count: int, directory: Path) -> None:
    """Write hourly t2m as one compressed NetCDF file per month, like the Climate Data Store."""
    rng = np.random.default_rng(0)
    lat, lon = 57 - np.arange(row_count) / 4, -95 + np.arange(column_count) / 4
    filter_states = np.zeros((len(NOISE_COMPONENTS), 1, row_count, column_count))
    directory.mkdir(parents=True)
    for month in pd.period_range(f"{2026 - year_count}-01", "2025-12", freq="M"):
        hours = pd.date_range(month.start_time, month.end_time, freq="h")
        season = -np.cos(2 * np.pi * hours.day_of_year.to_numpy() / 365.25)[:, None, None]
        solar_hour = hours.hour.to_numpy()[:, None, None] + lon / 15
        values = (
            310 - 0.6 * lat[:, None] + 13 * season + 4 * np.cos(2 * np.pi * (solar_hour - 15) / 24)
        )
        for component_index, (width, timescale_hours, std) in enumerate(NOISE_COMPONENTS):
            noise = gaussian_filter(
                rng.standard_normal(values.shape, np.float32), (0, width, width), mode="wrap"
            )
            autocorrelation = np.exp(-1 / timescale_hours)
            gain = std * np.sqrt(1 - autocorrelation**2) / noise.std()
            anomaly, filter_states[component_index] = lfilter(
                [gain], [1, -autocorrelation], noise, 0, filter_states[component_index]
            )
            values += anomaly
        axes = {"valid_time": hours, "latitude": lat, "longitude": lon}
        t2m = xr.DataArray(
            (np.round(values * 512) / 512).astype(np.float32), axes, attrs={"units": "K"}
        )
        t2m.encoding = {"zlib": True, "complevel": 1}
        t2m.to_dataset(name="t2m").to_netcdf(directory / f"{month}.nc")


def make_station_observations(site_count: int, year_count: int, hourly: bool) -> pd.DataFrame:
    """Return daily tmax, tmin and precip, or seven variables if `hourly`."""
    rng, steps_per_day = np.random.default_rng(0), 24 if hourly else 1
    times = pd.date_range(
        end="2025-12-31 23:00" if hourly else "2025-12-31",
        periods=365 * year_count * steps_per_day,
        freq="h" if hourly else "D",
    )

    def generate_ar1_noise(daily_autocorrelation: float) -> np.ndarray:
        autocorrelation = daily_autocorrelation ** (1 / steps_per_day)
        noise = rng.normal(size=(site_count, len(times))) + rng.normal(size=len(times))
        return lfilter(
            [np.sqrt((1 - autocorrelation**2) / 2)], [1, -autocorrelation], noise
        ).ravel()

    mean_temp = (
        12
        - 10 * np.tile(np.cos(times.day_of_year / 58.1), site_count)
        + 3 * generate_ar1_noise(0.75)
    )
    if hourly:
        values = {
            "temp": mean_temp - 4 * np.tile(np.cos((times.hour - 3) / 3.82), site_count),
            "precip": 2 * np.maximum(generate_ar1_noise(0.01) - 1.2, 0) ** 2,
            "dewpoint": mean_temp - 5 - np.abs(2 * generate_ar1_noise(0.3)),
            "humidity": np.clip(65 + 12 * generate_ar1_noise(0.2), 5, 100),
            "pressure": 1013 + 7 * generate_ar1_noise(0.8),
            "wind_speed": np.abs(3 + 2 * generate_ar1_noise(0.05)),
            "wind_direction": (240 + 80 * generate_ar1_noise(0.1)) % 360,
        }
    else:
        values = {
            "tmax": mean_temp + rng.uniform(2, 6, len(mean_temp)),
            "tmin": mean_temp - rng.uniform(2, 6, len(mean_temp)),
            "precip": 6 * np.maximum(generate_ar1_noise(0.5) - 0.3, 0) ** 2,
        }
    values |= {
        "lat": np.repeat(rng.uniform(30, 36, site_count), len(times)),
        "lon": np.repeat(rng.uniform(73, 79, site_count), len(times)),
    }
    names = np.repeat([f"s{index:03}" for index in range(site_count)], len(times))
    rounded = {name: array.round(1) for name, array in values.items()}
    return pd.DataFrame({"site": names, "time": np.tile(times, site_count), **rounded})
