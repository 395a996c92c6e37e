"""Synthetic weather data for tests of logic. It is no evidence of accuracy on real data."""

import numpy as np
import pandas as pd
import xarray as xr

DECILE_COLUMNS = [f"q{level}" for level in range(10, 100, 10)]
FORECAST_COLUMNS = ["mean", *DECILE_COLUMNS]


def generate_ar1_noise(rng, step_count, autocorrelation):
    """Return an AR(1) series with unit stationary variance and the given lag-1 autocorrelation."""
    values = rng.normal(size=step_count) * np.sqrt(1 - autocorrelation**2)
    for step in range(1, step_count):
        values[step] += autocorrelation * values[step - 1]
    return values


def make_daily_observations(days=1500, sites=("north",), seed=0, start="2015-01-01"):
    """Return daily tmax, tmin and precip. Each site lags the previous site by one day."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(start, periods=days)
    seasonal_cycle = -10 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)
    temp_anomaly, precip_latent = (
        generate_ar1_noise(rng, days + len(sites), autocorrelation)
        for autocorrelation in (0.75, 0.5)
    )
    frames = []
    for site_index, site in enumerate(sites):
        lagged = slice(len(sites) - site_index, len(sites) - site_index + days)
        mean_temp = 12 + seasonal_cycle + 3 * temp_anomaly[lagged] + rng.normal(0, 0.5, days)
        columns = {
            "site": site,
            "time": time,
            "tmax": mean_temp + rng.uniform(2, 6, days),
            "tmin": mean_temp - rng.uniform(2, 6, days),
            "precip": 6 * np.maximum(precip_latent[lagged] - 0.3, 0) ** 2,
            "lat": 34.0,
            "lon": 74.0 + site_index,
        }
        frames.append(pd.DataFrame(columns).round({"tmax": 1, "tmin": 1, "precip": 1}))
    return pd.concat(frames, ignore_index=True)


def make_hourly_observations(days=200, seed=0):
    """Return hourly temp at one site from 2020-03-01: a diurnal cycle plus AR(1) noise."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2020-03-01", periods=24 * days, freq="h")
    diurnal_cycle = -5 * np.cos(2 * np.pi * (time.hour.to_numpy() - 3) / 24)
    temp = 15 + diurnal_cycle + 3 * generate_ar1_noise(rng, len(time), 0.98)
    return pd.DataFrame({"site": "mast", "time": time, "temp": temp.round(1)})


def compute_interval_width(table, variable="tmax", lead=1):
    """Return the mean width of the 80% prediction interval of `variable` at `lead`."""
    rows = table[(table.variable == variable) & (table.lead == lead)]
    return (rows.q90 - rows.q10).mean()


def get_pooled_scores(backtest, variable, lead="all"):
    """Return the scores pooled over all sites, indexed by system."""
    scores = backtest.scores
    rows = (scores.site == "all") & (scores.variable == variable) & (scores.lead == lead)
    return scores[rows].set_index("system")


def make_gridded_observations(rows=3, columns=4, days=500, seed=0):
    """Return daily 2 m temperature with ERA5 names. Anomalies advect east by one cell per day."""
    rng, time = np.random.default_rng(seed), pd.date_range("2015-01-01", periods=days)
    temp_anomaly = generate_ar1_noise(rng, days + columns, 0.6)
    advected = np.stack([temp_anomaly[columns - column :][:days] for column in range(columns)], -1)
    seasonal_cycle = -10 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)
    values = (
        285 + seasonal_cycle[:, None, None] + 3 * advected[:, None] - 2 * np.arange(rows)[:, None]
    )
    values = values + rng.normal(0, 0.3, values.shape)
    coordinates = {
        "valid_time": time,
        "latitude": 34 + np.arange(rows) / 4,
        "longitude": 74 + np.arange(columns) / 4,
    }
    return xr.Dataset({"t2m": (tuple(coordinates), values.round(2), {"units": "K"})}, coordinates)


def make_guidance(observations, leads=(1, 2, 3), bias=3.0, seed=0, step="1D"):
    """Return NWP guidance: the observations plus `bias` in °C and noise that grows with lead."""
    rng, runs = np.random.default_rng(seed), []
    for lead in leads:
        run = observations.drop(columns=["lat", "lon"], errors="ignore").copy()
        run.insert(1, "issue_time", run.time - lead * pd.Timedelta(step))
        for name in {"tmax", "tmin", "temp"} & set(run):
            run[name] += bias
        for name in sorted({"tmax", "tmin", "temp"} & set(run)):
            run[name] += rng.normal(0, 0.5 + 0.2 * min(lead, 5), len(run))
        if "precip" in run:
            run["precip"] = (run.precip**0.5 + rng.normal(0, 0.4, len(run))).clip(0) ** 2
        runs.append(run)
    return pd.concat(runs, ignore_index=True).round(dict.fromkeys(run.columns[3:], 2))
