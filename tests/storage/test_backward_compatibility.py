"""Backward compatibility of stored models and archives. Never regenerate the stored files.

Their data is synthetic. Together they cover neighbors, precipitation, gaps, a missing seasonal
cycle, SISO and MIMO, guidance, a grid, and presets with per-site and pooled networks.
"""

import json
import shutil
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from paths import ARCHIVES_DIRECTORY, STORED_MODELS_DIRECTORY
from weather import FORECAST_COLUMNS

import localcast
from localcast.reporting.messages.renderer import FORMATTERS
from localcast.storage import archive
from localcast.storage.migrations import FORMAT_VERSION


def test_every_format_has_stored_models():
    formats = {f"format-{version + 1}" for version in range(FORMAT_VERSION)}
    assert {directory.name for directory in STORED_MODELS_DIRECTORY.iterdir()} == formats


@pytest.mark.parametrize(
    "directory",
    sorted(STORED_MODELS_DIRECTORY.glob("*/*")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_stored_model_reproduces_recorded_forecast(directory):
    model = localcast.load(directory / "model")
    guidance = next(directory.glob("guidance.csv"), None)
    forecast = model.forecast(directory / "observations.csv", guidance=guidance).to_pandas()
    columns = [*FORECAST_COLUMNS, "wet_probability"]
    np.testing.assert_allclose(
        forecast[columns], pd.read_csv(directory / "forecast.csv")[columns], atol=2e-3
    )


@pytest.mark.parametrize(
    "directory",
    sorted(STORED_MODELS_DIRECTORY.glob(f"format-{FORMAT_VERSION}/*")),
    ids=lambda path: path.name,
)
def test_schema_writes_the_current_format(directory, tmp_path):
    """A changed stored name fails here, until it has a migration and a new format version."""
    localcast.load(directory).save(tmp_path / "model")
    actual, expected = (
        json.loads((path / "model" / "model.json").read_bytes()) for path in (tmp_path, directory)
    )
    assert actual == expected


def test_stored_diagnostic_codes_keep_their_parameters():
    stored_parameters = {
        "stored_text": "text",
        "target_unusable": "variable reason cutoff step",
        "variable_too_few_values": "min_value_count cutoff step",
        "variable_discontinued": "last_observation_time step",
        "series_empty": "",
        "series_all_rejected": "",
        "series_mostly_out_of_range": "",
        "series_too_short": "value_count",
        "precipitation_zeros_unreported": "missing_fraction step",
        "precipitation_missing_when_dry": "missing_fraction step",
        "precipitation_mostly_missing": "missing_fraction step",
        "sites_excluded_from_training": "sites min_value_count",
        "training_period_lacks_seasons": "site_variable_pairs training_cutoff step",
        "short_climatology_period": "observed_length",
        "guidance_training_period": "max_lead first_time last_time step",
        "insufficient_guidance_for_targets": "variables",
        "insufficient_guidance_at_sites": "sites",
    }
    for code, names in stored_parameters.items():
        assert set(signature(FORMATTERS[code]).parameters) == {"style", *names.split()}, code


@pytest.mark.parametrize("step", ["daily", "hourly"])
def test_format_1_model_gains_settings_and_can_be_saved(step, tmp_path):
    data = STORED_MODELS_DIRECTORY / "format-1" / step / "observations.csv"
    model = localcast.load(data.with_name("model"))
    assert (model.settings.window, model.settings.width) == ({"daily": 7, "hourly": 17}[step], 32)
    model.save(tmp_path / "model")
    reloaded = localcast.load(tmp_path / "model")
    pd.testing.assert_frame_equal(
        reloaded.forecast(data).to_pandas(), model.forecast(data).to_pandas()
    )


def test_model_without_copula_supports_only_marginal_events():
    directory = STORED_MODELS_DIRECTORY / "format-1" / "daily"
    model, data = localcast.load(directory / "model"), directory / "observations.csv"
    probabilities = (
        model.forecast(data, events="precip[1] >= 2.5").events.set_index("event").probability
    )
    assert probabilities["precip[1] >= 2.5"].iloc[0] == probabilities["rainy day"].iloc[0] > 0
    for options in ({"scenarios": 5}, {"events": "dry spell"}):
        with pytest.raises(localcast.InputError, match="Train it again"):
            model.forecast(data, **options)


@pytest.mark.parametrize(
    ("name", "events"),
    [("format-3/daily", ["frost", "sum(precip) >= 5"]), ("format-5/daytime", "temp < 10")],
)
def test_stored_model_reproduces_recorded_event_probabilities(name, events):
    directory = STORED_MODELS_DIRECTORY / name
    model, expected = localcast.load(directory / "model"), pd.read_csv(directory / "events.csv")
    actual = model.forecast(directory / "observations.csv", events=events).events
    columns = ["probability", "usual"]
    np.testing.assert_allclose(actual[columns], expected[columns], atol=0.011)


@pytest.mark.parametrize("version", range(1, archive.ARCHIVE_FORMAT_VERSION + 1))
def test_stored_archive_is_readable_and_appendable(version, tmp_path):
    stored_directory = ARCHIVES_DIRECTORY / f"format-{version}"
    directory = shutil.copytree(
        stored_directory, tmp_path / "run", ignore=shutil.ignore_patterns("*.csv")
    )
    archived = localcast.archive(directory)
    forecast = pd.read_csv(stored_directory / "forecast.csv")
    assert (len(archived.issues), len(archived.forecasts), len(archived.observations)) == (
        3,
        66,
        249,
    )
    np.testing.assert_allclose(
        archived.forecasts.query("system == 'model'")[FORECAST_COLUMNS][-4:],
        forecast[FORECAST_COLUMNS],
    )
    localcast.update(directory)
    for name in ("forecast.csv", "live_scores.csv"):
        actual, expected = pd.read_csv(directory / name), pd.read_csv(stored_directory / name)
        pd.testing.assert_frame_equal(actual[expected.columns], expected, atol=1e-3)
    assert (
        localcast.update(directory, stored_directory / "next.csv").forecast.events.event[0]
        == "tmax > 15"
    )
    pd.testing.assert_frame_equal(localcast.archive(directory).forecasts[:66], archived.forecasts)
