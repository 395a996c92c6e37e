"""Small synthetic ERA5 grids in the layouts of the Climate Data Store."""

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.config import ReadOptions
from localcast.io.reader import read_observations
from localcast.reporting.messages.errors import render_diagnostic_errors

DIMS = ("valid_time", "latitude", "longitude")


def read_source(source, **options):
    with render_diagnostic_errors():
        return read_observations(source, ReadOptions(**options))


def make_era5_grid(
    lat=(24.0, 23.75, 23.5), lon=(90.0, 90.25), steps=96, freq="h", start="2024-01-01", seed=0
):
    """Return random `t2m` and hourly `tp` in the NetCDF layout that has `valid_time`."""
    rng = np.random.default_rng(seed)
    shape = (steps, len(lat), len(lon))
    precipitation = rng.exponential(0.001, shape)
    precipitation = np.where(rng.random(shape) < 0.5, precipitation, 0)
    time = pd.date_range(start, periods=steps, freq=freq)
    return xr.Dataset(
        {
            "t2m": (DIMS, rng.normal(290, 5, shape).astype("f4"), {"units": "K"}),
            "tp": (DIMS, precipitation.astype("f4"), {"units": "m"}),
        },
        dict(zip(DIMS, (time, list(lat), list(lon)), strict=True)) | {"number": 0},
    )


def accumulate_daily(dataset):
    """Convert `tp` to ERA5-Land's total since 00 UTC, in which 00:00 ends the previous day."""
    dates = (dataset["valid_time"] - np.timedelta64(1, "s")).dt.floor("D").to_numpy()
    amounts = dataset["tp"]
    totals = pd.DataFrame(amounts.to_numpy().reshape(len(dates), -1)).groupby(dates).cumsum()
    return dataset.assign(tp=amounts.copy(data=totals.to_numpy().reshape(amounts.shape)))


def write_netcdf(dataset, path, **netcdf_options):
    dataset.to_netcdf(path, **netcdf_options)
    return path


def assert_values_close(actual, expected, atol=2e-4):
    xr.testing.assert_allclose(
        actual.get_causal_values(), expected.get_causal_values(), rtol=0, atol=atol
    )


def write_grib(dataset, path):
    """Write `t2m` in GRIB edition 1, and `tp` in edition 2 as leads of the 06 and 18 UTC runs."""
    import eccodes

    lat, lon = dataset["latitude"].to_numpy(), dataset["longitude"].to_numpy()
    grid_keys = {
        "Ni": len(lon),
        "Nj": len(lat),
        "latitudeOfFirstGridPointInDegrees": lat[0],
        "latitudeOfLastGridPointInDegrees": lat[-1],
        "longitudeOfFirstGridPointInDegrees": lon[0],
        "longitudeOfLastGridPointInDegrees": lon[-1],
        "iDirectionIncrementInDegrees": 0.25,
        "jDirectionIncrementInDegrees": 0.25,
    }
    with path.open("wb") as file:
        for time in dataset.indexes["valid_time"]:
            lead = (time.hour - 7) % 12 + 1
            tp_keys = {"paramId": 228, "stepType": "accum", "stepRange": f"{lead - 1}-{lead}"}
            for name, edition, init_time, keys in (
                ("t2m", 1, time, {"paramId": 167}),
                ("tp", 2, time - pd.Timedelta(hours=lead), tp_keys),
            ):
                message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
                time_keys = {
                    "dataDate": int(f"{init_time:%Y%m%d}"),
                    "dataTime": init_time.hour * 100,
                }
                for key, value in (grid_keys | time_keys | keys | {"bitsPerValue": 24}).items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, dataset[name].sel(valid_time=time).values.ravel())
                eccodes.codes_write(message, file)
                eccodes.codes_release(message)
    return path


def get_diagnostics(dataset):
    """Return the parameters of the diagnostics of observations or guidance, by code."""
    return {item.code: item.parameters for item in dataset.diagnostics}
