"""Training, inference and chunked processing on gridded observations."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from weather import FORECAST_COLUMNS

import localcast
from localcast import InputError
from localcast.api.facade import unwrap_facade
from localcast.features.neighbors import find_grid_neighbors

GRID = weather.make_gridded_observations()
GRID["t2m"][:, 0, 3] = np.nan


@pytest.fixture(scope="module")
def grid_model():
    return localcast.train(GRID, horizon=2)


@pytest.fixture
def small_chunks(monkeypatch):
    """Lower the size limits so that a small grid is chunked, subsampled and streamed."""
    for name, value in {
        "localcast.features.pipeline_fitting.MAX_FIT_CHUNK_VALUES": 3000,
        "localcast.features.training_dataset.MAX_CHUNK_VALUES": 10_000,
        "localcast.features.data_source.SAMPLE_VALUE_BUDGET": 0,
        "localcast.features.data_source.MIN_SAMPLED_CELLS": 6,
        "localcast.models.residual_rnn.training_data.DATASET_VALUE_BUDGET": 40_000,
        "localcast.inference.engine.MAX_CHUNK_STEPS": 1600,
        "localcast.workflows.backtesting.backtest.MAX_RETAINED_ROWS": 0,
        "localcast.workflows.backtesting.backtest.TARGET_ROW_COUNT": 400,
        "localcast.workflows.backtesting.origins.TARGET_ROW_COUNT": 400,
    }.items():
        monkeypatch.setattr(name, value)


def make_station_observations(lat, lon):
    series = GRID.t2m.isel(latitude=1, longitude=1).to_series() - 273.15
    return series.rename_axis("time").reset_index(name="temp").assign(site="farm", lat=lat, lon=lon)


def test_grid_neighbors_use_fixed_offsets_and_skip_missing_cells():
    cells = np.argwhere(np.ones((30, 30)))
    cells = cells[(cells != [15, 16]).any(1)]
    neighbors = cells[find_grid_neighbors(cells)]
    center, corner = (neighbors[(cells == cell).all(1)][0] - cell for cell in ([15, 15], [0, 0]))
    offsets = [1, -1, 4, -4, 12, -12]
    assert center.tolist() == [[n, 0] for n in offsets] + [[0, 0]] + [[0, n] for n in offsets[1:]]
    assert corner.sum(1).tolist() == [1, 0, 4, 0, 12, 0] * 2


def test_upwind_cells_reduce_rmse(grid_model):
    rmse = grid_model.backtest(GRID).scores_to_xarray().temp_rmse.sel(system="model", lead=1)
    assert rmse.isel(lon=slice(1, None)).mean() < 0.75 * rmse.isel(lon=0).mean()


def test_grid_forecast_is_saved_as_cf_dataset(grid_model, tmp_path):
    forecast = grid_model.forecast(GRID)
    row = forecast.to_pandas().query("site == '34.50N 74.25E' and lead == 2").iloc[0]
    for suffix in ("nc", "zarr"):
        forecast.save(tmp_path / f"next.{suffix}")
        with xr.open_dataset(tmp_path / f"next.{suffix}", decode_coords="all") as dataset:
            assert dataset.temp.dims == ("issue_time", "lead", "lat", "lon")
            assert (dataset.temp.units, dataset.lat.units) == ("degC", "degrees_north")
            assert dataset.temp.crs.grid_mapping_name == "latitude_longitude"
            cell = dataset.sel(lat=34.5, lon=74.25, lead=2).squeeze()
            assert float(cell.temp) == pytest.approx(row["mean"], abs=1e-3)
            assert (cell.time, cell.temp_last_observation) == (row.time, row.issue_time)
            assert dataset.temp.isnull().sum() == dataset.temp.sel(lat=34, lon=74.75).size


def test_gridded_scores_match_score_table(grid_model):
    backtest = grid_model.backtest(GRID)
    cell = backtest.scores_to_xarray().sel(lat=34.25, lon=74.5, system="ridge")
    rows = backtest.scores.query("site == '34.25N 74.50E' and system == 'ridge'")
    np.testing.assert_allclose([*cell.temp_mae, cell.temp_mae_overall], rows.mae, atol=1e-4)
    assert (cell.temp_mae.units, cell.temp_r2.units) == ("K", "1")


def test_grid_text_output_summarizes_cells(grid_model):
    forecast = grid_model.forecast(GRID)
    lead1_means = forecast.to_pandas().query("lead == 1")["mean"]
    assert f"{lead1_means.min():.1f} to {lead1_means.max():.1f}" in repr(forecast)
    assert repr(forecast).startswith("11 cells")
    assert "34.25N" not in repr(forecast) + repr(grid_model.backtest(GRID))


@pytest.mark.parametrize("suffix", ["nc", "zarr", "parquet", "csv"])
def test_streamed_backtest_equals_in_memory_backtest(grid_model, request, tmp_path, suffix):
    in_memory = grid_model.backtest(GRID, every=1)
    request.getfixturevalue("small_chunks")
    streamed = grid_model.backtest(GRID, every=1)
    assert unwrap_facade(streamed).retained_forecasts.sizes["site"] == 2
    pd.testing.assert_frame_equal(streamed.scores, in_memory.scores, atol=1e-4)
    path = tmp_path / f"past.{suffix}"
    streamed.save(path)
    if suffix in ("nc", "zarr"):
        with xr.open_dataset(path) as dataset:
            expected = in_memory.to_xarray().drop_vars("crs")
            xr.testing.assert_allclose(dataset.drop_vars("crs"), expected, atol=1e-4)
    else:
        table, expected = getattr(pd, f"read_{suffix}")(path), in_memory.to_pandas()
        assert list(table.site) == list(expected.site)
        np.testing.assert_allclose(table[FORECAST_COLUMNS], expected[FORECAST_COLUMNS], atol=2e-4)


def test_streamed_station_backtest_equals_in_memory_backtest(
    model, daily_observations, backtest, small_chunks, tmp_path
):
    streamed = model.backtest(daily_observations, every=1)
    streamed.save(tmp_path / "past.nc")
    with xr.open_dataset(tmp_path / "past.nc") as dataset:
        xr.testing.assert_allclose(dataset, backtest.to_xarray(), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "siso", "ensemble": 2}, {"preset": "era5", "window": 5, "width": 8}],
    ids=str,
)
def test_model_trained_on_cell_sample_forecasts_all_cells(small_chunks, options, tmp_path):
    observations = localcast.read(GRID, step="1D")
    localcast.train(observations, horizon=2, **options).save(tmp_path / "model")
    model = localcast.load(tmp_path / "model")
    assert len(model.sites) == 11
    scores = model.backtest(observations, every=1).scores.query("lead == 1 and site != 'all'")
    rmse = scores.pivot(index="site", columns="system", values="rmse")
    assert len(rmse) == 11
    # This tiny preset is undertrained and does not beat persistence. A constant forecast, which
    # misses the seasonal cycle, would still exceed its limit.
    max_rmse_ratio = 1.5 if "preset" in options else 1.0
    assert rmse["model"].mean() < max_rmse_ratio * rmse["persistence"].mean()
    assert "11 cells from 34.00N 74.00E to 34.50N 74.75E" in (
        tmp_path / "model" / "README.md"
    ).read_text("utf-8")


def test_chunked_training_matches_unchunked_rmse(model, daily_observations, backtest, small_chunks):
    chunked = localcast.train(daily_observations, **vars(model.settings)).backtest(
        daily_observations, every=1
    )
    actual, expected = (
        weather.get_pooled_scores(item, "tmax", 1).rmse for item in (chunked, backtest)
    )
    np.testing.assert_allclose(actual, expected, rtol=0.05)


def test_grid_forecast_ignores_future_values(small_chunks, short_training):
    changed = GRID + 5 * (GRID.valid_time > np.datetime64("2016-03-01"))
    changed.t2m.attrs = GRID.t2m.attrs
    expected, actual = (
        localcast.train(data, validation_end="2016-02-01")
        .forecast(data, at="2016-03-01")
        .to_pandas()
        for data in (GRID, changed)
    )
    pd.testing.assert_frame_equal(expected, actual, check_exact=True)


def test_grid_subset_widens_interval_for_missing_neighbors(grid_model):
    full_grid = grid_model.forecast(GRID).to_pandas().query("site == '34.25N 74.50E'")
    point = grid_model.forecast(grid_model.read(GRID, point="34.3,74.45")).to_pandas()
    assert set(point.site) == {"34.25N 74.50E"}
    assert weather.compute_interval_width(point, "temp") > 1.1 * weather.compute_interval_width(
        full_grid, "temp"
    )


def test_sites_outside_grid_are_rejected_with_distance(grid_model):
    assert grid_model.forecast(make_station_observations(34.3, 74.3)).to_pandas().unseen.all()
    with pytest.raises(InputError, match="farm: it lies 56 km from the nearest cell"):
        grid_model.forecast(make_station_observations(35, 74))
    with pytest.raises(InputError, match="Add lat and lon"):
        grid_model.forecast(make_station_observations(0, 0).drop(columns=["lat", "lon"]))
    wider = grid_model.forecast(weather.make_gridded_observations(rows=5))
    assert wider.to_xarray().temp.sel(lat=[34.75, 35]).isnull().all()
    assert "to 56 km from the nearest cell" in repr(wider)


def test_per_site_preset_is_rejected_on_large_grid(small_chunks):
    with pytest.raises(InputError, match="Keep at most 6 with `box`"):
        localcast.train(GRID, preset="himalaya")


def test_run_writes_grids_and_maps(run_cli, short_training, small_chunks, tmp_path):
    GRID.to_netcdf("era5.nc")
    status, stdout, _ = run_cli("run", "era5.nc", "--box", "34,74,34.3,75")
    assert (status, "7 cells" in stdout, "backtest.parquet has only" in stdout) == (0, True, True)
    for name in ("forecast", "scores"):
        with xr.open_dataset(f"era5/{name}.nc") as dataset:
            assert (dataset.sizes["lat"], dataset.sizes["lon"]) == (2, 4)
    html = (tmp_path / "era5" / "report.html").read_text("utf-8")
    assert html.count('<div class="figure-grid">') == 2
    assert run_cli("backtest", "era5", "era5.nc", "--scores", "scores.csv")[0] == 0
    assert pd.read_csv("scores.csv").site.nunique() == 8


def test_compare_pools_grid_cells(short_training):
    table = localcast.compare(GRID, cells="rnn,gru", seeds=1, horizon=1).to_pandas()
    assert (set(table.site), set(table.cases)) == ({"all"}, {11 * 75})


@pytest.mark.parametrize(
    ("directory", "targets"),
    [
        ("aceh_5x5_3hourly", ("temp",)),
        ("finse_7x10", ("temp", "precip")),
        ("dhaka_7x9_skin", ("skin_temp",)),
    ],
)
def test_run_succeeds_on_real_grids(shared_directory, short_training, tmp_path, directory, targets):
    full_grid = localcast.read(shared_directory / "data" / "era5" / directory)
    box = [*full_grid.places[0], *full_grid.places[0] + 0.26]
    result = localcast.run(localcast.read(full_grid.paths, box=box), tmp_path, every=97, horizon=3)
    assert result.model.settings.targets == targets
    assert np.isfinite(result.forecast.to_xarray()[targets[0]]).all()
