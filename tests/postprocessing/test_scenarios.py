"""Scenarios match the marginal distributions and the dependence structure of the observations."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr

import localcast


@pytest.fixture(scope="module")
def forecast(model, daily_observations):
    return model.forecast(daily_observations, scenarios=1000)


@pytest.fixture(scope="module")
def scenarios(forecast):
    return forecast.scenarios.to_xarray().squeeze("issue_time")


def test_scenario_table_has_complete_trajectories(forecast):
    table = forecast.scenarios.to_pandas()
    assert list(table) == ["site", "issue_time", "scenario", "time", "tmax", "tmin", "precip"]
    assert len(table) == 2 * 1000 * 7
    assert list(table.time[:8].dt.day) == [9, 10, 11, 12, 13, 14, 15, 9]
    assert (table.tmin <= table.tmax).all() and (table.precip >= 0).all()
    assert (
        len(table.pivot(index="scenario", columns=["site", "time"]).tmax.drop_duplicates()) == 1000
    )


def test_scenarios_match_marginal_quantiles(forecast, scenarios):
    marginals = forecast.to_xarray().squeeze("issue_time")
    for name in ("tmax", "tmin", "precip"):
        sample_quantiles = scenarios[name].quantile(marginals["quantile"], "scenario")
        assert abs(sample_quantiles - marginals[f"{name}_quantiles"]).max() < 0.12
        assert abs(scenarios[name].mean("scenario") - marginals[name]).max() < 0.2
    assert abs((scenarios.precip >= 1).mean("scenario") - marginals.wet_probability).max() < 0.002


def test_scenarios_keep_dependence_between_leads_variables_and_sites(daily_observations, scenarios):
    west, east = scenarios.sel(site="west"), scenarios.sel(site="east")
    assert xr.corr(west.tmax.sel(lead=6), west.tmax.sel(lead=7)) > 0.45
    assert xr.corr(west.tmax.sel(lead=7), west.tmin.sel(lead=7)) > 0.65
    # The synthetic series at east lags that at west by one day.
    assert xr.corr(west.tmin.sel(lead=6), east.tmin.sel(lead=7)) > 0.7
    assert abs(xr.corr(west.tmax.sel(lead=7), west.precip.sel(lead=7))) < 0.2
    wet = west.precip.to_numpy() >= 1
    observed_wet = daily_observations.query("site == 'west'").precip.to_numpy() >= 1
    wet_after_wet = wet[:, 4:][wet[:, 3:-1]].mean()
    assert wet_after_wet == pytest.approx(observed_wet[1:][observed_wet[:-1]].mean(), abs=0.1)
    assert wet_after_wet > 1.5 * wet[:, 4:].mean()


def test_scenarios_are_invariant_to_chunking_and_saving(
    model, daily_observations, forecast, monkeypatch, tmp_path
):
    monkeypatch.setattr("localcast.inference.engine.MAX_CHUNK_STEPS", 1)
    model.save(tmp_path / "model")
    reloaded = (
        localcast.load(tmp_path / "model").forecast(daily_observations, scenarios=1000).scenarios
    )
    reloaded.save(tmp_path / "s.parquet")
    reloaded.save(tmp_path / "s.nc")
    monkeypatch.undo()
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "s.parquet"), forecast.scenarios.to_pandas(), atol=2e-3
    )
    xr.testing.assert_allclose(
        xr.load_dataset(tmp_path / "s.nc").tmax, forecast.scenarios.to_xarray().tmax, atol=2e-3
    )


def test_single_scenario_differs_from_median(model, daily_observations):
    forecast = model.forecast(daily_observations, scenarios=1)
    median = forecast.to_xarray().tmax_quantiles.sel(quantile=0.5)
    assert abs(forecast.scenarios.to_xarray().tmax - median).mean() > 0.5


def test_sites_trained_in_different_chunks_stay_correlated(short_training, monkeypatch):
    monkeypatch.setattr("localcast.features.training_dataset.MAX_CHUNK_VALUES", 1)
    monkeypatch.setattr("localcast.training.pipeline_training.CALIBRATION_SAMPLE_COUNT", 1)
    data = weather.make_daily_observations(1200, sites=("a", "b"))
    tmin = localcast.train(data).forecast(data, scenarios=500).scenarios.to_xarray().tmin
    assert xr.corr(tmin.sel(site="a", lead=6), tmin.sel(site="b", lead=7)) > 0.7


def test_missing_values_preserve_temporal_correlation(short_training):
    data = weather.make_hourly_observations(90)
    data.loc[np.random.default_rng(0).random(len(data)) < 0.3, "temp"] = np.nan
    data.loc[500:900, "temp"] = np.nan
    temp = localcast.train(data).forecast(data, scenarios=500).scenarios.to_xarray().temp
    assert xr.corr(temp.sel(lead=20), temp.sel(lead=21)) > 0.8


def test_unseen_site_correlates_with_nearest_neighbor(model, daily_observations):
    new_site = daily_observations.query("site == 'east'").assign(site="new", lon=75.05)
    data = pd.concat([daily_observations, new_site])
    tmin = model.forecast(data, scenarios=300).scenarios.to_xarray().tmin.sel(lead=7)
    assert xr.corr(tmin.sel(site="new"), tmin.sel(site="east")) > 0.9


def test_grid_scenarios_cover_cells_outside_training_sample(short_training, monkeypatch, tmp_path):
    monkeypatch.setattr("localcast.features.data_source.MAX_SAMPLED_CELLS", 5)
    result = localcast.run(
        weather.make_gridded_observations(days=300), tmp_path, scenarios=200, events="temp < 5"
    )
    temp = xr.load_dataset(tmp_path / "scenarios.nc").temp
    assert temp.dims == ("scenario", "issue_time", "lead", "lat", "lon")
    last_lead = temp.isel(lead=-1, issue_time=0)
    assert xr.corr(last_lead.isel(lat=0), last_lead.isel(lat=1), "scenario").min() > 0.4
    assert result.forecast.events.site.nunique() == 12
    localcast.run(weather.make_daily_observations(200), tmp_path)
    assert not list(tmp_path.glob("*.nc"))


def test_preset_supports_scenarios_and_events(daily_observations):
    model = localcast.train(daily_observations, preset="himalaya", epochs=1, width=4)
    forecast = model.forecast(daily_observations, scenarios=200, events="frost")
    table, frost = forecast.scenarios.to_pandas(), forecast.events.iloc[0]
    first_lead = table[(table.site == frost.site) & (table.time == frost.start)]
    assert (first_lead.tmin < 0).mean() == pytest.approx(frost.probability, abs=0.03)
