"""File formats and layouts that the grid reader accepts, and those that it rejects."""

import errno
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from era5 import (
    DIMS,
    accumulate_daily,
    assert_values_close,
    get_diagnostics,
    make_era5_grid,
    read_source,
    write_grib,
    write_netcdf,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from localcast.core.errors import InputError, ResourceError
from localcast.data import grid_store, temp_store
from localcast.data.provenance import ColumnUse
from localcast.io import array_files
from localcast.io.gridded import rechunk


def test_grid_reader_maps_era5_names_and_units():
    ones = np.ones((2, 1, 2), "f4")
    values = {
        "2m_temperature": (283.15, "K"),
        "d2m": (278.15, "K"),
        "skt": (293.15, "K"),
        "sp": (90000, "Pa"),
        "mean_sea_level_pressure": (101000, "Pa"),
        "tcc": (0.5, "(0 - 1)"),
        "total_precipitation": (0.002, "m"),
        "u10": (-3, "m s**-1"),
        "10m_v_component_of_wind": (0, "m s**-1"),
        "ssrd": (5, "J m**-2"),
    }
    dataset = make_era5_grid(lat=[1.0], steps=2).drop_vars(["t2m", "tp"])
    dataset = dataset.assign(
        {name: (DIMS, ones * value, {"units": unit}) for name, (value, unit) in values.items()}
    )
    observations = read_source(dataset)
    assert {
        name: float(array[1, 1]) for name, array in observations.get_causal_values().items()
    } == {
        "temp": 10,
        "precip": 2,
        "dewpoint": 5,
        "skin_temp": 20,
        "cloud_cover": 50,
        "pressure": 1010,
        "station_pressure": 900,
        "wind_speed": 3,
        "wind_direction": 90,
    }
    assert observations.is_reanalysis
    names = {item.header: item.name for item in observations.provenance.column_mappings}
    assert names["ssrd"] is ColumnUse.UNREAD_GRID_VARIABLE


def test_skin_temperature_is_not_mapped_to_air_temperature():
    dataset = make_era5_grid().rename(t2m="skt")
    assert read_source(dataset).variables == ("precip", "skin_temp")
    with pytest.raises(InputError, match="not of the air"):
        read_source(dataset, columns={"skt": "temp"})


def test_column_and_unit_options_are_applied_and_stored():
    dataset = make_era5_grid()
    mislabeled = dataset.assign(x=(dataset["t2m"] - 273.15).assign_attrs(units="K")).drop_vars(
        "t2m"
    )
    with pytest.raises(InputError, match=r"impossible in K.*temp.*degC"):
        read_source(mislabeled, columns={"x": "temp"})
    observations = read_source(mislabeled, columns={"x": "temp"}, units={"temp": "degC"})
    assert_values_close(observations, read_source(dataset))
    assert_values_close(read_source(mislabeled, **vars(observations.read_options)), observations)
    assert read_source(dataset, columns={"tp": "ignore"}).variables == ("temp",)


@pytest.mark.parametrize("freq", ["h", "3h"])
def test_daily_running_total_is_deaccumulated(freq):
    dataset = make_era5_grid(freq=freq, start="2024-01-01 " + ("01:00" if freq == "h" else "03:00"))
    precipitation = read_source(accumulate_daily(dataset)).to_xarray()["precip"]
    np.testing.assert_allclose(precipitation, dataset["tp"].sortby("latitude") * 1000, atol=2e-4)
    daily_totals = read_source(accumulate_daily(dataset), step="1D").to_xarray()["precip"]
    midnight_totals = (
        accumulate_daily(dataset)["tp"].sel(valid_time="2024-01-03 00:00").sortby("latitude")
    )
    np.testing.assert_allclose(
        daily_totals.sel(time="2024-01-02"), midnight_totals * 1000, atol=1e-3
    )


def test_running_total_after_gap_is_missing():
    precipitation = read_source(
        accumulate_daily(make_era5_grid()).drop_isel(valid_time=30)
    ).get_causal_values()["precip"]
    assert list(np.flatnonzero(precipitation[0].isnull())) == [0, 30, 31]


def test_short_file_uses_stored_accumulation():
    totals = accumulate_daily(make_era5_grid())
    full = read_source(totals)
    excerpt = read_source(totals.isel(valid_time=slice(-4, None)), **vars(full.read_options))
    np.testing.assert_allclose(
        excerpt.get_causal_values()["precip"][:, 1:], full.get_causal_values()["precip"][:, -3:]
    )


def test_hourly_amounts_on_era5_land_grid_are_not_differenced():
    dataset = make_era5_grid(lat=(24.0, 23.9), lon=(90.0, 90.1))
    np.testing.assert_allclose(
        read_source(dataset).get_causal_values()["precip"].sum(), dataset["tp"].sum() * 1e3, 1e-4
    )


@pytest.mark.parametrize("step", [None, "1D"])
def test_subsampled_hourly_precipitation_is_unusable(step):
    observations = read_source(make_era5_grid(freq="3h"), step=step)
    for subset in (observations, observations.select_sites(np.array([1]))):
        assert (
            subset.find_unusable_variables()["precip"].code
            == "grid_hourly_precipitation_subsampled"
        )
        assert subset.get_causal_values()["precip"].isnull().all()
    with pytest.raises(InputError, match="one hour only"):
        read_source(make_era5_grid(freq="3h")[["tp"]])


def test_daily_tp_requires_explicit_mapping():
    diagnostic = read_source(make_era5_grid(freq="D")).find_unusable_variables()["precip"]
    assert diagnostic.code == "grid_daily_precipitation_ambiguous"
    assert not read_source(
        make_era5_grid(freq="D"), columns={"tp": "precip"}
    ).find_unusable_variables()


def test_zip_with_netcdf_suffix_is_extracted_within_size_limit(tmp_path, monkeypatch):
    dataset, path = make_era5_grid(), tmp_path / "download.nc"
    with zipfile.ZipFile(path, "w") as zip_file:
        zip_file.write(write_netcdf(dataset[["t2m"]], tmp_path / "instant.nc"), "instant.nc")
        zip_file.write(write_netcdf(dataset[["tp"]], tmp_path / "accum.nc"), "../accum.nc")
    assert_values_close(read_source(path), read_source(dataset))
    monkeypatch.setattr(array_files, "MAX_EXTRACTED_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        read_source(path)


def test_final_era5_release_overrides_preliminary():
    final, preliminary = make_era5_grid(seed=1).isel(valid_time=slice(60)), make_era5_grid(seed=2)
    expected = read_source(final.combine_first(preliminary))
    releases = pd.Index([1, 5], name="expver")
    with_expver_dim = xr.concat([final, preliminary], releases, join="outer").rename(
        valid_time="time"
    )
    assert_values_close(read_source(with_expver_dim.transpose("time", ...)), expected)
    with_expver_coord = [
        dataset.assign_coords(expver=("valid_time", [release] * dataset.sizes["valid_time"]))
        for dataset, release in ((final, "0001"), (preliminary, "0005"))
    ]
    assert_values_close(read_source(with_expver_coord), expected)
    assert_values_close(
        read_source(
            xr.concat(
                [with_expver_coord[0], with_expver_coord[1].isel(valid_time=slice(60, 96))], DIMS[0]
            )
        ),
        expected,
    )


def test_timezone_aware_times_are_converted_to_utc():
    dataset = make_era5_grid()
    local_times = dataset.indexes["valid_time"].tz_localize("UTC").tz_convert("Asia/Dhaka")
    assert_values_close(
        read_source(dataset.assign_coords(valid_time=local_times)), read_source(dataset)
    )


def test_later_file_overrides_overlapping_values():
    first, second = make_era5_grid(seed=1), make_era5_grid(seed=2, start="2024-01-04")
    observations = read_source([first, second])
    assert_values_close(observations, read_source(second.combine_first(first)))
    assert get_diagnostics(observations)["grid_files_overlap"]["replaced_count"] > 0


def test_grib_reader_reads_all_parameters_and_leaves_no_index_file(tmp_path):
    pytest.importorskip("cfgrib")
    dataset = make_era5_grid(steps=30)
    path = write_grib(dataset, tmp_path / "era5.grib")
    assert_values_close(read_source(path), read_source(dataset), atol=1e-3)
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        read_source(path)


def test_missing_grib_dependency_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cfgrib", None)
    (tmp_path / "a.grib").write_bytes(b"GRIB")
    with pytest.raises(InputError, match=r"pip install .localcast\[grib\]"):
        read_source(tmp_path / "a.grib")


def test_differently_packed_files_survive_netcdf_round_trip(tmp_path):
    cold, warm = make_era5_grid()[["t2m"]] - 30, make_era5_grid(start="2024-01-05")[["t2m"]] + 15
    for name, dataset in (("cold.nc", cold), ("warm.nc", warm)):
        packing = {"scale_factor": 0.001, "add_offset": float(dataset["t2m"].mean())}
        packing |= {"dtype": "int16", "_FillValue": -32767}
        write_netcdf(dataset, tmp_path / name, encoding={"t2m": packing}, format="NETCDF3_64BIT")
    merged_path = write_netcdf(read_source(tmp_path).to_xarray(), tmp_path / "joined.nc")
    assert_values_close(read_source(merged_path), read_source([cold, warm]), atol=1e-3)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("options", [{}, {"step": "1D"}, {"point": "24,90"}])
def test_exported_grid_round_trips(tmp_path, suffix, options):
    dataset = make_era5_grid(lon=(90.0, 90.25, 90.5))
    dataset = dataset.where((dataset["latitude"] != 23.75) | (dataset["longitude"] != 90.25))
    observations, path = read_source(dataset, **options), tmp_path / f"clean{suffix}"
    if suffix == ".zarr":
        pytest.importorskip("zarr")
        observations.to_xarray().to_zarr(path, zarr_format=2)
    else:
        write_netcdf(observations.to_xarray(), path)
    assert_values_close(read_source(path), observations)
    assert_values_close(read_source(tmp_path), observations)


def test_exported_stations_round_trip_through_netcdf(tmp_path, generate_daily_weather):
    observations = read_source(
        pd.concat([generate_daily_weather(seed=i).assign(site=s) for i, s in enumerate("ab")])
    )
    reloaded = read_source(write_netcdf(observations.to_xarray(), tmp_path / "clean.nc"))
    assert_values_close(reloaded, observations)
    assert reloaded.grid is None and not reloaded.is_reanalysis


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_values_are_invariant_to_tiling_chunking_and_axis_order(tmp_path_factory, hypothesis_data):
    draw = hypothesis_data.draw
    west = draw(st.sampled_from([-0.5, 179.5, -100.0]))
    dataset = accumulate_daily(make_era5_grid(lon=west + 0.25 * np.arange(4), steps=60))
    dataset = dataset.where((dataset["latitude"] != 24) | (dataset["longitude"] != west))
    expected = read_source(dataset)
    dim, directory = draw(st.sampled_from(DIMS)), tmp_path_factory.mktemp("grid")
    split_index = draw(st.integers(1, dataset.sizes[dim] - 1))
    paths = []
    for tile in (
        dataset.isel({dim: slice(split_index)}),
        dataset.isel({dim: slice(split_index, None)}),
    ):
        lon_origin = draw(st.sampled_from([0, -180]))
        tile = tile.assign_coords(
            longitude=((tile["longitude"] - lon_origin) % 360 + lon_origin).astype("f4")
        )
        tile = tile.sortby(list(DIMS), ascending=draw(st.booleans()))
        tile = tile.transpose(*draw(st.permutations(DIMS)))
        chunks = [draw(st.integers(1, size)) for size in tile["tp"].shape]
        encoding = {name: {"chunksizes": chunks, "zlib": True} for name in tile}
        paths.append(write_netcdf(tile, directory / f"{len(paths)}.nc", encoding=encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rechunk, "MAX_BLOCK_VALUES", draw(st.sampled_from([40, 200, 10**6])))
        patch.setattr(grid_store, "MAX_CHUNK_VALUES", draw(st.sampled_from([400, 10**6])))
        patch.setattr(temp_store, "MAX_IN_MEMORY_BYTES", draw(st.sampled_from([1, 10**6])))
        observations = read_source(draw(st.permutations(paths)))
    assert_values_close(observations, expected, atol=0)
    np.testing.assert_array_equal(observations.grid.lon, west + 0.25 * np.arange(4))


@pytest.mark.parametrize("west", [-0.75, 179.25])
@pytest.mark.parametrize("lon_origin", [0, -180])
@pytest.mark.parametrize("split_index", range(1, 6))
def test_tiles_merge_across_longitude_wraparound(
    tmp_path, monkeypatch, west, lon_origin, split_index
):
    dataset = make_era5_grid(lon=west + 0.25 * np.arange(6), steps=30)
    tiles = (
        dataset.isel(longitude=slice(split_index)),
        dataset.isel(longitude=slice(split_index, None)),
    )
    for index, tile in enumerate(tiles):
        tile = tile.assign_coords(longitude=(tile["longitude"] - lon_origin) % 360 + lon_origin)
        encoding = {name: {"chunksizes": (30, 1, min(2, len(tile["longitude"])))} for name in tile}
        write_netcdf(tile.sortby("longitude"), tmp_path / f"{index}.nc", encoding=encoding)
    monkeypatch.setattr(rechunk, "MAX_BLOCK_VALUES", 40)
    assert_values_close(read_source(tmp_path), read_source(dataset), atol=0)


def make_projected_grid():
    coordinates = {name: (("y", "x"), np.ones((3, 2))) for name in ("lat", "lon")}
    return make_era5_grid().rename(latitude="y", longitude="x").assign_coords(coordinates)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_era5_grid(freq="MS"), "monthly"),
        (
            make_era5_grid().expand_dims(pressure_level=[850]).rename(t2m="t"),
            "pressure or model levels",
        ),
        (
            make_era5_grid()[["t2m"]].expand_dims(level=[500, 850]).rename(t2m="z"),
            "pressure or model levels",
        ),
        (make_era5_grid().drop_vars("number").expand_dims(number=range(3)), "ensemble"),
        (make_era5_grid().isel(valid_time=0, drop=True), "no times"),
        (make_projected_grid(), "projected"),
        (make_era5_grid(lat=(1e5, 2e5)), "projected"),
        (
            make_era5_grid().rename(t2m="sshf", tp="ro"),
            "no variable that localcast recognizes. It has sshf and ro",
        ),
        (
            make_era5_grid()[["t2m"]].rename(t2m="u10").drop_attrs(),
            "no variable that localcast recognizes",
        ),
        (make_era5_grid() * np.nan, "Every value of the grid is missing"),
        (
            make_era5_grid().assign(t2m=make_era5_grid()["t2m"].assign_attrs(units="J")),
            "not a unit of temp",
        ),
        ([make_era5_grid(), make_era5_grid(lon=(90.1, 90.2, 90.3))], "not one grid"),
        ([make_era5_grid(), make_era5_grid(freq="D", start="2025-01-01")], "is daily"),
        ([make_era5_grid(), pd.DataFrame({"tmax": [1]})], "cannot be read together"),
    ],
)
def test_unsupported_grid_raises_input_error(source, message):
    with pytest.raises(InputError, match=message):
        read_source(source)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_64BIT"])
@pytest.mark.parametrize("fraction", [0, 0.02, 0.6])
def test_truncated_netcdf_raises_input_error(tmp_path, file_format, fraction):
    path = write_netcdf(make_era5_grid(), tmp_path / "a.nc", format=file_format)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_source(path)


def test_skipped_files_in_directory_are_reported(tmp_path):
    write_netcdf(make_era5_grid(), tmp_path / "surface.nc")
    write_netcdf(
        make_era5_grid()[["t2m"]].rename(t2m="t").expand_dims(level=[850]), tmp_path / "upper.nc"
    )
    (tmp_path / "request.txt").write_text("year: 2024")
    observations = read_source(tmp_path)
    assert get_diagnostics(observations)["files_beside_grid_skipped"]["files"] == ["request.txt"]
    parameters = get_diagnostics(observations)["grid_variable_unsupported"]
    assert (parameters["source"], parameters["reason"]) == ("upper.nc", "vertical_levels")


def test_unwritable_temp_directory_raises_resource_error(tmp_path, monkeypatch):
    monkeypatch.setattr(temp_store, "MAX_IN_MEMORY_BYTES", 1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(ResourceError, match="Set TMPDIR"):
        read_source(make_era5_grid())


def test_temp_store_failure_while_decoding_is_not_reported_as_corruption(tmp_path, monkeypatch):
    path = write_netcdf(make_era5_grid(), tmp_path / "grid.nc")

    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.SpooledTemporaryFile.write", raise_disk_full)
    with pytest.raises(ResourceError, match="No space left on device"):
        read_source(path)
