"""Stored state that a rename or a rewording could lose without any error."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import localcast
from localcast.events.catalog import EVENT_CATALOG

TESTS_DIRECTORY = Path(__file__).parents[1]
ARCHIVE_DIRECTORY = TESTS_DIRECTORY / "archives" / "format-1-events"
MODEL_DIRECTORY = TESTS_DIRECTORY / "stored" / "format-6" / "neighbors"


@pytest.fixture
def run_directory(tmp_path):
    """A run on a day-first file in unstated °F, with nine issued forecasts and named events."""
    ignore = shutil.ignore_patterns("*.csv")
    return shutil.copytree(ARCHIVE_DIRECTORY, tmp_path / "run", ignore=ignore)


def assert_table_equals_recording(actual_path, expected_path):
    actual, expected = pd.read_csv(actual_path), pd.read_csv(expected_path)
    pd.testing.assert_frame_equal(actual[expected.columns], expected, atol=1e-3)


@pytest.mark.parametrize("save_again", [False, True])
def test_stored_model_remembers_units_and_date_order(save_again, tmp_path):
    model = localcast.load(ARCHIVE_DIRECTORY)
    if save_again:
        model.save(tmp_path / "model")
        model = localcast.load(tmp_path / "model")
    # One row shows neither its unit nor its date order: 09/02/2016,51.8,35.2.
    row = model.read(ARCHIVE_DIRECTORY / "next.csv").to_pandas().iloc[0]
    assert row["time"] == pd.Timestamp("2016-02-09")
    assert row["tmax"] == pytest.approx(11, abs=1e-3)


def test_archived_event_probabilities_stay_in_live_scores(run_directory):
    localcast.update(run_directory)
    name = "live_event_scores.csv"
    assert_table_equals_recording(run_directory / name, ARCHIVE_DIRECTORY / name)
    localcast.update(run_directory, ARCHIVE_DIRECTORY / "next.csv")
    scores = pd.read_csv(run_directory / name).query("lead == '1' and system == 'model'")
    case_counts = scores.set_index("event")["cases"]
    assert case_counts[["frost", "heavy rain", "tmax > 3", "rainy day"]].eq(9).all()


def test_rewording_every_description_changes_no_live_score(run_directory, monkeypatch):
    """The archive has both migrated rows and rows that were written in the current format."""
    scores_path = run_directory / "live_event_scores.csv"
    localcast.update(run_directory, ARCHIVE_DIRECTORY / "next.csv")
    reworded_directory = shutil.copytree(run_directory, run_directory.with_name("reworded"))
    next_row = (ARCHIVE_DIRECTORY / "next.csv").read_text("utf-8").replace("09/02", "10/02")
    next_path = run_directory.with_name("next.csv")
    next_path.write_text(next_row, "utf-8")
    localcast.update(run_directory, next_path)
    for name, definition in EVENT_CATALOG.items():
        monkeypatch.setitem(EVENT_CATALOG, name, replace(definition, description=f"new {name}"))
    localcast.update(reworded_directory, next_path)
    assert "new frost" in set(localcast.archive(reworded_directory).events["meaning"])
    scores = pd.read_csv(reworded_directory / scores_path.name)
    pd.testing.assert_frame_equal(scores, pd.read_csv(scores_path))
    assert scores.query("event == 'frost' and lead == '1'")["cases"].eq(10).all()


def test_changed_expression_with_same_description_excludes_earlier_probabilities(
    run_directory, monkeypatch
):
    redefined = replace(EVENT_CATALOG["frost"], expressions=("tmin < 2 c",))
    monkeypatch.setitem(EVENT_CATALOG, "frost", redefined)
    localcast.update(run_directory, ARCHIVE_DIRECTORY / "next.csv")
    scores = pd.read_csv(run_directory / "live_event_scores.csv")
    case_counts = scores.groupby("event")["cases"].sum()
    assert case_counts["heavy rain"] > 0
    assert case_counts["frost"] == 0


def test_redefined_event_excludes_earlier_probabilities(run_directory):
    localcast.update(run_directory, ARCHIVE_DIRECTORY / "next.csv", rain_classes="heavy=30")
    scores = pd.read_csv(run_directory / "live_event_scores.csv")
    case_counts = scores.groupby("event")["cases"].sum()
    assert case_counts["frost"] > 0
    assert case_counts.get("heavy rain", 0) == 0


@pytest.mark.parametrize("name", ["forecast.csv", "events.csv", "live_scores.csv"])
def test_archived_latest_forecast_is_reissued_unchanged(run_directory, name):
    localcast.update(run_directory)
    assert_table_equals_recording(run_directory / name, ARCHIVE_DIRECTORY / name)


def test_stored_job_keeps_events_and_rain_classes(run_directory):
    forecast = localcast.update(run_directory, ARCHIVE_DIRECTORY / "next.csv").forecast
    assert list(forecast.events["event"].unique()[:3]) == ["frost", "heavy rain", "tmax > 3"]
    assert "20 mm or more" in forecast.to_text()


@pytest.mark.parametrize("save_again", [False, True])
def test_stored_weights_keep_their_meaning(save_again, tmp_path):
    """Cover field order, union members, torch keys, knots and design-matrix columns."""
    model = localcast.load(MODEL_DIRECTORY / "model")
    if save_again:
        model.save(tmp_path / "model")
        model = localcast.load(tmp_path / "model")
    forecast = model.forecast(
        MODEL_DIRECTORY / "observations.csv",
        guidance=MODEL_DIRECTORY / "guidance.csv",
        events=["sum(precip) >= 5"],
        scenarios=4,
    )
    tables = {
        "forecast": forecast.to_pandas(),
        "events": forecast.events,
        "scenarios": forecast.scenarios.to_pandas(),
    }
    for name, actual in tables.items():
        expected = pd.read_csv(MODEL_DIRECTORY / f"{name}.csv").select_dtypes(float)
        tolerance = 0.011 if name == "events" else 2e-3
        np.testing.assert_allclose(actual[expected.columns], expected, atol=tolerance)
