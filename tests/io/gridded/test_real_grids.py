"""Real downloads from the Climate Data Store, which cannot be redistributed with the project."""

import shlex

import numpy as np
import pandas as pd
import pytest
from era5 import read_source

from localcast.core.errors import InputError

WIND_VARIABLES = "wind_speed wind_direction"
# Maps each file to its cell count, its step count and its variables.
EXPECTED_CONTENTS = {
    "era5land_hourly_accum_tp_zip_named_nc.nc": (154, 743, "precip"),
    "era5land_hourly_t2m_time_step.grib": (64, 744, "temp"),
    "era5land_sea_nan_t2m_tp_one_step.nc": (
        59,
        1,
        f"temp precip dewpoint skin_temp station_pressure {WIND_VARIABLES}",
    ),
    "new_timeseries_point_2024.zip": (1, 8784, f"temp dewpoint station_pressure {WIND_VARIABLES}"),
    "new_valid_time_number_2024_01.nc": (
        1,
        744,
        f"temp dewpoint cloud_cover station_pressure {WIND_VARIABLES}",
    ),
    "new_valid_time_number_2024_02.nc": (
        1,
        696,
        f"temp dewpoint cloud_cover station_pressure {WIND_VARIABLES}",
    ),
    "new_zip_instant_accum_named_nc.nc": (81, 124, "temp"),
    "old_lon_0_360_t2m.nc": (162, 1, "temp"),
    "old_packed_int16_time.nc": (20, 744, "temp precip dewpoint station_pressure"),
    "../bengal_2x2": (4, 43824, f"temp dewpoint {WIND_VARIABLES}"),
    "../dhaka_7x9_skin": (63, 43848, "skin_temp"),
    "../finse_7x10": (70, 2208, "temp precip dewpoint station_pressure"),
}


@pytest.fixture
def formats_directory(shared_directory):
    return shared_directory / "data/era5/formats"


def test_era5_values_match_reference(shared_directory):
    expected = pd.read_csv(shared_directory / "data/expected.csv").fillna({"options": ""})
    for row in expected[expected["file"].str.startswith("era5/")].itertuples():
        step = dict([shlex.split(row.options)])["--step"] if row.options else None
        lat_label, lon_label = row.note.split(";")[0].split()[1:]
        point = lat_label.removesuffix("N"), lon_label.removesuffix("E")
        cell = read_source(
            shared_directory / "data" / row.file, step=step, point=point
        ).get_causal_values()
        np.testing.assert_allclose(cell[row.variable].sel(time=row.time), row.value, atol=0.006)


@pytest.mark.parametrize("name", EXPECTED_CONTENTS)
def test_era5_files_have_expected_shape_and_variables(formats_directory, name):
    cell_count, step_count, variables = EXPECTED_CONTENTS[name]
    observations = read_source(formats_directory / name)
    assert (len(observations.sites), len(observations.time)) == (cell_count, step_count)
    assert observations.variables == tuple(variables.split())
    # A running total at a single time gives no amount.
    incomplete_variables = {
        str(key)
        for key, values in observations.get_causal_values().items()
        if values.isnull().any()
    }
    assert incomplete_variables == ({"precip"} if "one_step" in name else set())


def test_mixed_edition_grib_precipitation_matches_netcdf(formats_directory):
    from_grib = read_source(formats_directory / "era5land_mixed_editions.grib")
    netcdf_precipitation = read_source(
        formats_directory / "era5land_hourly_accum_tp_zip_named_nc.nc"
    ).get_causal_values()["precip"]
    assert from_grib.variables == ("temp", "precip", "dewpoint", "station_pressure")
    np.testing.assert_allclose(
        from_grib.get_causal_values()["precip"][:, 1:], netcdf_precipitation, atol=2e-4
    )
    assert netcdf_precipitation.sel(site="44.50N 19.50E").sum() == pytest.approx(26.4, abs=0.05)


def test_monthly_means_are_rejected(formats_directory):
    with pytest.raises(InputError, match="monthly"):
        read_source(formats_directory / "old_expver_dim_monthly_wind.nc")


def test_three_hourly_era5_precipitation_is_unusable(shared_directory):
    observations = read_source(shared_directory / "data/era5/aceh_5x5_3hourly")
    assert list(observations.find_unusable_variables()) == ["precip"]
    assert (
        observations.find_unusable_variables()["precip"].code
        == "grid_hourly_precipitation_subsampled"
    )
