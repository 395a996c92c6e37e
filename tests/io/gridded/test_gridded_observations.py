"""Spatial subsetting, resampling and lazy access of gridded observations."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from era5 import assert_values_close, get_diagnostics, make_era5_grid, read_source

from localcast.api.context import open_default_context
from localcast.core.errors import InputError
from localcast.data import grid_store, gridded_observations, temp_store
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import (
    build_observation_tables,
    format_observations_repr,
)
from localcast.workflows import read as read_workflow


def read_with_defaults(defaults, data, overrides):
    with open_default_context() as context:
        return read_workflow.read_with_defaults(defaults, data, overrides, context)


@pytest.fixture(scope="module")
def global_grid():
    return make_era5_grid(lat=np.arange(60, 19, -1.0), lon=np.arange(360.0), steps=2)[["t2m"]]


def test_cells_are_ordered_and_named_by_coordinates():
    observations = read_source(make_era5_grid(lat=(0.1, 0.0, -0.1), lon=np.float32([359.875, 0.0])))
    assert list(observations.sites[:3]) == ["0.10S 0.125W", "0.10S 0.00E", "0.00N 0.125W"]
    np.testing.assert_array_equal(observations.coordinates[:2], [[-0.1, -0.125], [-0.1, 0]])


def test_point_with_negative_longitude_selects_nearest_cell(global_grid):
    madrid = read_source(global_grid, point="40.4,-3.7")
    lisbon = read_source(global_grid, point=(38.7, 350.9), site="Lisbon")
    assert (*madrid.sites, *lisbon.sites) == ("40.00N 4.00W", "Lisbon")
    assert (
        madrid.grid is None and madrid.has_site_names and madrid.read_options.point == (40.4, -3.7)
    )
    nearest = get_diagnostics(madrid)["grid_nearest_cell"]
    assert nearest == {"cell": "40.00N 4.00W", "distance_km": pytest.approx(51.3, abs=0.05)}
    kelvin = global_grid["t2m"].sel(latitude=39, longitude=351)
    np.testing.assert_allclose(lisbon.get_causal_values()["temp"][0], kelvin - 273.15, atol=2e-4)


def test_point_outside_grid_reports_distance():
    with pytest.raises(InputError, match="outside the grid, 111 km"):
        read_source(make_era5_grid(), point="25,90")


def test_point_without_values_selects_nearest_valid_cell():
    dataset = make_era5_grid(lon=90 + 0.25 * np.arange(8))
    dataset = dataset.where(dataset["longitude"] < 90.3)
    assert list(read_source(dataset, point="24,90.8").sites) == ["24.00N 90.25E"]
    assert len(read_source(dataset).sites) == 6
    with pytest.raises(InputError, match="on land"):
        read_source(dataset, point="24,91.75")


@pytest.mark.parametrize(
    ("box", "lon"),
    [
        ("40,-2,41,1", [-2, -1, 0, 1]),
        ("40,358,41,1", [-2, -1, 0, 1]),
        ("40,179,41,-178", [179, 180, 181, 182]),
        ("40,-180,41,180", range(-180, 180)),
    ],
)
def test_box_is_contiguous_across_longitude_wraparound(global_grid, box, lon):
    observations = read_source(global_grid, box=box)
    kelvin = global_grid["t2m"].sel(latitude=[40, 41], longitude=np.mod(lon, 360))
    assert list(observations.grid.lon) == list(lon)
    assert np.abs(observations.coordinates[:, 1]).max() <= 180
    np.testing.assert_allclose(observations.to_xarray()["temp"], kelvin - 273.15, atol=2e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": "1,2,3"}, "south,west,north,east"),
        ({"box": "24,90,23,91"}, "south,west,north,east"),
        ({"point": "Dhaka"}, "latitude,longitude"),
        ({"point": "nan,0"}, "latitude,longitude"),
        ({"point": "120,24"}, "latitude,longitude"),
        ({"point": "24,90", "box": "0,0,1,1"}, "one of them"),
        ({"box": "0,0,1,1"}, "runs from 23.50N 90.00E to 24.00N 90.25E"),
        ({"step": "30min"}, "has one every hour"),
        ({"columns": {"absent": "temp"}}, "does not have"),
        ({"units": {"humidity": "%"}}, "does not have"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        read_source(make_era5_grid(), **options)


def test_point_option_is_rejected_for_stations(generate_daily_weather):
    with pytest.raises(InputError, match="cells of a grid"):
        read_source(generate_daily_weather(), point="24,90")


def test_new_subset_overrides_stored_subset():
    stored_options = read_source(make_era5_grid(), point="24,90", site="Home").read_options
    assert list(read_with_defaults(stored_options, make_era5_grid(), {}).sites) == ["Home"]
    assert list(
        read_with_defaults(stored_options, make_era5_grid(), {"point": "23.5,90"}).sites
    ) == ["23.50N 90.00E"]
    assert (
        len(read_with_defaults(stored_options, make_era5_grid(), {"box": [23, 90, 24, 90]}).sites)
        == 3
    )


@pytest.mark.parametrize(
    "options", [{"step": "1D"}, {"step": "3h"}, {"day_ends": "08:30", "timezone": "Asia/Kolkata"}]
)
def test_grid_resampling_matches_station_resampling(options, monkeypatch):
    monkeypatch.setattr(grid_store, "MAX_CHUNK_VALUES", 400)
    dataset = make_era5_grid()
    dataset["t2m"] = (dataset["t2m"] / 5 + 230).assign_attrs(units="K")
    table = read_source(dataset).to_pandas().rename(columns={"site": "station"})
    table["time"] = table["time"].dt.tz_localize("UTC")
    observations, stations = read_source(dataset, **options), read_source(table, **options)
    assert_values_close(observations, stations)
    assert observations.read_options.step == stations.read_options.step


def test_resampling_commutes_with_cell_selection():
    hourly, day, site_indices = read_source(make_era5_grid()), pd.Timedelta("1D"), np.array([4, 1])
    assert_values_close(hourly.resample_to_step(day), read_source(make_era5_grid(), step="1D"))
    assert_values_close(
        hourly.select_sites(site_indices).resample_to_step(day),
        hourly.resample_to_step(day).select_sites(site_indices),
    )


def test_later_file_uses_stored_step():
    for first_freq, later_freq in (("3h", "h"), ("h", "3h")):
        previous = read_source(make_era5_grid(freq=first_freq))
        assert (
            read_source(make_era5_grid(freq=later_freq), **vars(previous.read_options)).step
            == previous.step
        )


def test_grid_quality_control_masks_only_out_of_range_values():
    dataset = make_era5_grid()
    dataset["t2m"][:] = 290
    dataset["t2m"][50, 0, 0], dataset["t2m"][60, 0, 0] = 325, 400
    observations = read_source(dataset)
    assert observations.get_verification_values()["temp"].isnull().sum() == 1
    assert get_diagnostics(observations)["values_rejected"]["counts_by_flag"] == {"out_of_range": 1}


def test_diagnostics_do_not_load_values(monkeypatch):
    dataset = make_era5_grid(steps=400)
    dataset["t2m"][:50] = np.nan
    dataset["t2m"][70] = 400
    lazy = read_source(dataset)
    in_memory = lazy.select_sites(np.arange(6))
    monkeypatch.delattr(grid_store.GridStore, "read")
    for hour in (20, 52, 399):
        actual, expected = (
            observations.truncate(lazy.time[hour]) for observations in (lazy, in_memory)
        )
        assert actual.diagnostics == expected.diagnostics
        assert actual.find_unusable_variables() == expected.find_unusable_variables()
        assert format_observations_repr(actual) == format_observations_repr(expected)
        np.testing.assert_array_equal(
            actual.find_observed_steps(["temp", "tmax"]), expected.find_observed_steps(["temp"])
        )
        assert len(build_observation_tables(actual, MessageStyle("cli"))["Grid"]) == 1
    unusable = lazy.truncate(lazy.time[20]).find_unusable_variables()
    assert {name: item.code for name, item in unusable.items()} == {"temp": "series_empty"}
    assert not len(lazy.truncate(pd.Timestamp("2000")).time)
    assert format_diagnostics(lazy.truncate(pd.Timestamp("2000")).diagnostics, MessageStyle("cli"))


def test_loading_above_value_limit_raises_input_error(monkeypatch):
    monkeypatch.setattr(gridded_observations, "MAX_LOADED_VALUES", 100)
    with pytest.raises(InputError, match="`box` or `point`"):
        read_source(make_era5_grid()).to_pandas()


def test_concurrent_selection_from_temp_file_is_consistent(monkeypatch):
    monkeypatch.setattr(temp_store, "MAX_IN_MEMORY_BYTES", 1)
    observations = read_source(make_era5_grid())
    all_values, start_time = observations.get_causal_values(), observations.time[10]
    selections = [np.random.default_rng(seed).permutation(6)[:4] for seed in range(20)]
    with ThreadPoolExecutor(4) as pool:
        chunks = pool.map(
            lambda site_indices: observations.select_sites(site_indices, start_time), selections
        )
    for site_indices, chunk in zip(selections, chunks, strict=True):
        unpickled = pickle.loads(pickle.dumps(chunk))
        xr.testing.assert_identical(
            unpickled.get_causal_values(), all_values.isel(site=site_indices, time=slice(10, None))
        )
        assert unpickled.grid is not None


def test_unstack_to_grid_produces_cf_dataset():
    observations = read_source(make_era5_grid())
    dates = pd.to_datetime(["2024-01-01", "2024-01-02"])
    dataset = xr.Dataset(
        {"score": (("site", "lead"), [[1], [2]], {"units": "K"}), "last": ("site", dates)},
        {"site": observations.sites[[5, 0]], "lat": ("site", [0.0, 0.0])},
    )
    unstacked = observations.grid.unstack_to_grid(dataset)
    assert unstacked["score"].dims == ("lead", "lat", "lon")
    assert unstacked["score"].attrs == {"units": "K", "grid_mapping": "crs"}
    np.testing.assert_array_equal(unstacked["score"][0], [[2, np.nan], [np.nan] * 2, [np.nan, 1]])
    assert unstacked["last"].isnull().sum() == 4
    assert (
        unstacked["lat"].attrs["units"] == "degrees_north" and unstacked["lon"].attrs["axis"] == "X"
    )


def test_point_far_from_two_columns_across_antimeridian_is_outside_grid():
    with pytest.raises(InputError, match="outside the grid"):
        read_source(make_era5_grid(lon=(179.75, 180.0)), point="24,170")
