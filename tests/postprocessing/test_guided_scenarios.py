"""Scenarios keep their dependence structure at leads, variables and sites without guidance."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from paths import STORED_MODELS_DIRECTORY

import localcast

GUIDED_DIRECTORY = STORED_MODELS_DIRECTORY / "format-4" / "guided"


@pytest.fixture(scope="module")
def correlated_sites():
    """A model, observations of two highly correlated sites, and tmax guidance for leads 1 to 3."""
    west = weather.make_daily_observations(600, sites=("west",))[["site", "time", "tmax", "tmin"]]
    noise = np.random.default_rng(0).normal(0, 0.3, (len(west), 2))
    east = west.assign(site="east", tmax=west.tmax + noise[:, 0], tmin=west.tmin + noise[:, 1])
    record = pd.concat([west, east], ignore_index=True)
    guidance = weather.make_guidance(record.drop(columns="tmin"))
    guidance["tmax"] += np.random.default_rng(1).normal(0, 2, len(guidance))
    return localcast.train(record, guidance=guidance, horizon=6, epochs=1), record, guidance


def draw_scenarios(model, record, guidance):
    forecast = model.forecast(record, guidance=guidance, at="2016-07-01", scenarios=1000)
    return forecast.scenarios.to_xarray()


def test_unguided_leads_and_variables_stay_dependent(correlated_sites):
    scenarios = draw_scenarios(*correlated_sites)
    west, east = scenarios.sel(site="west"), scenarios.sel(site="east")
    assert xr.corr(west.tmax.sel(lead=6), east.tmax.sel(lead=6)) > 0.9
    assert xr.corr(west.tmin.sel(lead=1), east.tmin.sel(lead=1)) > 0.9
    assert xr.corr(west.tmax.sel(lead=6), west.tmin.sel(lead=6)) > 0.65
    # Each of these pairs has one guided and one unguided value.
    assert xr.corr(west.tmax.sel(lead=3), west.tmax.sel(lead=4)) > 0.15
    assert xr.corr(west.tmax.sel(lead=3), west.tmin.sel(lead=3)) > 0.2


def test_site_without_guidance_stays_dependent_across_chunks(correlated_sites, monkeypatch):
    model, record, guidance = correlated_sites
    monkeypatch.setattr("localcast.inference.engine.MAX_CHUNK_STEPS", 1)
    tmax = draw_scenarios(model, record, guidance.query("site == 'west'")).tmax.sel(lead=6)
    assert xr.corr(tmax.sel(site="west"), tmax.sel(site="east")) > 0.9


def test_stored_model_keeps_unguided_dependence_beyond_guidance():
    model = localcast.load(GUIDED_DIRECTORY / "model")
    guidance = pd.read_csv(GUIDED_DIRECTORY / "guidance.csv")
    correlations = []
    for guidance_option in (guidance, None):
        forecast = model.forecast(
            GUIDED_DIRECTORY / "observations.csv", guidance=guidance_option, scenarios=1000
        )
        last_lead = forecast.scenarios.to_xarray().isel(lead=-1)
        correlations.append(xr.corr(last_lead.tmax, last_lead.tmin, "scenario").mean().item())
        assert not forecast.to_pandas().query("lead == lead.max()").guided.any()
    assert correlations[0] == pytest.approx(correlations[1], abs=0.1)
    assert correlations[0] > 0.5
