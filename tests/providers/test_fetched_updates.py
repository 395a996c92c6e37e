"""End-to-end runs and daily updates with fetched observations and guidance."""

import mock_services
import pandas as pd
import pytest
from mock_services import DAY, make_status_fault

import localcast

TODAY = pd.Timestamp("2025-03-10")
FAST_OPTIONS = {"epochs": 1, "every": 9}


@pytest.fixture(autouse=True)
def reduce_delayed_issue_count(monkeypatch):
    """Reduce the number of validation forecasts that are repeated with an observation delay."""
    monkeypatch.setattr("localcast.workflows.backtesting.events.DELAYED_ISSUE_COUNT", 5)


@pytest.fixture
def output_directory(tmp_path):
    fetched = localcast.fetch("Srinagar", start="2023", guidance=True, guidance_start="2024-08")
    return localcast.run(fetched, tmp_path / "run", **FAST_OPTIONS).folder


def test_run_with_location_issues_today_and_backtests_with_the_same_delay(run_cli, tmp_path):
    exit_code, stdout, stderr = run_cli("run", "--place", "Srinagar", "--epochs", 1, "--every", 9)
    forecast = pd.read_csv(
        tmp_path / "Srinagar" / "forecast.csv", parse_dates=["issue_time", "last_observation"]
    )
    assert (exit_code, stderr, set(forecast.issue_time)) == (0, "", {TODAY})
    age = (TODAY - forecast.last_observation.max()).days
    assert age >= 5
    assert (forecast.guided == (forecast.lead < 7)).all()
    for expected_text in (
        "Srinagar: forecast from Mon 10 Mar 2025",
        f"{age} days before the issue time",
        f"made without the newest {age} steps",
        "The data is reanalysis",
        "than the raw weather model",
        "CC BY",
    ):
        assert expected_text in stdout
    assert 'href="https://open-meteo.com"' in (tmp_path / "Srinagar" / "report.html").read_text(
        "utf-8"
    )


def test_update_uses_few_requests_and_backfills_missed_guidance(output_directory, services):
    for days, expected_request_count in ((1, 2), (0, 2), (3, 3), (5, 3)):
        services.now += days * DAY
        services.requests.clear()
        result = localcast.update(output_directory)
        assert len(services.requests) == expected_request_count
    archived = localcast.archive(output_directory)
    assert list(archived.issues.issue_time - TODAY) == [DAY, 4 * DAY, 9 * DAY]
    assert not archived.guidance.duplicated(["issue_time", "time", "variable"]).any()
    assert archived.guidance.issue_time.drop_duplicates().sort_values().diff().max() == DAY
    assert result.forecast.to_pandas().guided.mean() == pytest.approx(6 / 7)
    assert {"model", "guidance", "history", "persistence"} < set(result.scores.system)


def test_update_tolerates_one_failed_service_and_raises_if_all_fail(output_directory, services):
    services.now += DAY
    services.add_fault("archive", make_status_fault(503))
    services.add_fault("forecast", make_status_fault(503))
    with pytest.raises(localcast.ServiceError):
        localcast.update(output_directory)
    services.clear_faults()
    services.add_fault("archive", make_status_fault(503))
    assert "No new observations could be fetched" in localcast.update(output_directory).notes[0]
    services.clear_faults()
    services.add_fault("forecast", make_status_fault(503))
    services.now += DAY
    result = localcast.update(output_directory)
    assert "No new guidance could be fetched" in result.notes[1]
    assert result.forecast.to_pandas().guided.mean() == pytest.approx(5 / 7)
    assert len(localcast.archive(output_directory).issues) == 2


def test_forecast_from_fetched_files_is_issued_today(output_directory, tmp_path):
    files = tmp_path / "history.csv", tmp_path / "guidance.csv"
    localcast.fetch("Srinagar", files[0], start="2025", guidance=files[1])
    forecast = localcast.load(output_directory).forecast(files[0], guidance=files[1])
    assert set(forecast.to_pandas().issue_time) == {TODAY}


def test_run_with_location_falls_back_to_unguided_model(services, tmp_path):
    services.add_fault("previous_runs", make_status_fault(503))
    result = localcast.run(place=mock_services.STATION, out=tmp_path / "run", **FAST_OPTIONS)
    assert "This model uses history alone" in repr(result)
    assert "guided" not in result.forecast.to_pandas()


@pytest.mark.parametrize(
    "arguments", ["run", "run a.csv --place x", "run --source noaa", "run --place x --unit tmax=F"]
)
def test_run_requires_either_files_or_location(run_cli, services, arguments):
    exit_code, _, stderr = run_cli(*arguments.split())
    assert (exit_code, "--place" in stderr, services.requests) == (2, True, [])


@pytest.mark.parametrize(
    ("arguments", "expected_guidance"),
    [("--preset default", True), ("--preset himalaya", False), ("--config preset.toml", False)],
)
def test_command_fetches_guidance_by_the_resolved_preset(
    run_cli, monkeypatch, tmp_path, arguments, expected_guidance
):
    calls = []

    def record_call(query, position, guided):
        calls.append((query.place, query.options["match"], position, guided))
        raise localcast.InputError("Stopped before fetching.")

    monkeypatch.setattr("localcast.api.runs.fetch_run_inputs", record_call)
    (tmp_path / "preset.toml").write_text('preset = "himalaya"')
    run_cli("run", "--place", "Srinagar", "--match", 2, "--position", "30,79", *arguments.split())
    assert calls == [("Srinagar", 2, "30,79", expected_guidance)]


def test_hourly_forecast_uses_the_newly_fetched_run(services, tmp_path):
    services.now += pd.Timedelta("20min")
    fetched = localcast.fetch("Amsterdam", step="1h", start="2024-12", guidance=True)
    result = localcast.run(fetched, tmp_path / "run", targets="temp", epochs=1, every=99)
    assert set(result.forecast.to_pandas().issue_time) == {TODAY + pd.Timedelta("8h")}
    services.now += DAY
    table = localcast.update(result.folder).forecast.to_pandas()
    assert set(table.issue_time) == {TODAY + pd.Timedelta("32h")} and table.guided.all()
