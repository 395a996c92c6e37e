"""Operational updates: ingestion, idempotent issuing, crash recovery, monitoring and retraining."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import weather
from paths import TESTS_DIRECTORY

import localcast
from localcast.api.facade import unwrap_facade
from localcast.io import atomic_write
from localcast.storage import archive

INITIAL_END, DAY = pd.Timestamp("2018-06-30"), pd.Timedelta("1D")


@pytest.fixture(scope="module")
def initial_run_directory(daily_observations, tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("first") / "run"
    past = daily_observations[daily_observations.time <= INITIAL_END]
    localcast.run(past, run_directory, horizon=3, epochs=1, events="tmax > 25", every=5)
    return run_directory


@pytest.fixture
def run_directory(initial_run_directory, tmp_path):
    return shutil.copytree(initial_run_directory, tmp_path / "run")


@pytest.fixture
def stub_report(monkeypatch):
    """Skip rendering the HTML report, which is most of an update's run time."""
    monkeypatch.setattr(
        "localcast.workflows.presentation.run_files._render_report", lambda *_, **__: "a page"
    )


def select_day(record, day_offset):
    return record[record.time == INITIAL_END + day_offset * DAY]


def read_all_files(run_directory):
    return {path: path.read_bytes() for path in run_directory.rglob("*") if path.is_file()}


def read_issued_forecasts(run_directory):
    return (
        localcast.archive(run_directory).forecasts.query("system == 'model'").reset_index(drop=True)
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_updates_with_random_kills_match_backtest(tmp_path):
    seattle = files("localcast") / "data" / "seattle.csv"
    record = pd.read_csv(seattle)
    result = localcast.run(record[record.time < "2015-10"], tmp_path / "run", epochs=1, every=9)
    argv = [
        sys.executable,
        TESTS_DIRECTORY / "kill_updates.py",
        result.folder,
        seattle,
        "2015-10-01",
        "60",
    ]
    assert int(subprocess.run(argv, capture_output=True, text=True, check=True).stdout) > 15
    backtest = result.model.backtest(
        record[record.time <= "2015-11-29"], start="2015-10-01", every=1
    )
    expected, archived = backtest.to_pandas(), read_issued_forecasts(result.folder)
    assert len(archived) == 60 * 7 * 3
    columns = [*weather.FORECAST_COLUMNS, "wet_probability"]
    np.testing.assert_allclose(archived[columns][: len(expected)], expected[columns], atol=0.002)
    live = pd.read_csv(result.folder / "live_scores.csv").query("site == 'all' and lead == 'all'")
    for name in ("tmax", "precip"):
        live_scores = live[live.variable == name].set_index("system")
        np.testing.assert_allclose(
            live_scores.rmse,
            weather.get_pooled_scores(backtest, name).rmse[live_scores.index],
            atol=0.002,
        )
    assert not list((result.folder / ".localcast").glob("*writing*"))


def test_update_forecasts_and_scores_events_and_refreshes_report(run_directory, daily_observations):
    for day_offset in (1, 2, 3):
        result = localcast.update(run_directory, select_day(daily_observations, day_offset))
    expected = localcast.load(run_directory).forecast(
        daily_observations, at=INITIAL_END + 3 * DAY, events="tmax > 25"
    )
    np.testing.assert_allclose(
        pd.read_csv(run_directory / "forecast.csv").q10, expected.to_pandas().q10
    )
    assert (
        pd.read_csv(run_directory / "events.csv").probability[0] == expected.events.probability[0]
    )
    assert result.scores.query("site == 'all' and lead == 'all'").cases.iloc[0] == 2 * (2 + 1)
    event_score = pd.read_csv(run_directory / "live_event_scores.csv").iloc[0]
    observed = daily_observations[
        (daily_observations.site == event_score.site)
        & daily_observations.time.between(INITIAL_END + 2 * DAY, INITIAL_END + 3 * DAY)
    ]
    assert (event_score.event, event_score.cases, event_score.occurrences) == (
        "tmax > 25",
        2,
        (observed.tmax > 25).sum(),
    )
    html = (run_directory / "report.html").read_text("utf-8")
    for text in (
        "Tue 3 Jul 2018",
        "Of 3 forecasts issued since 2018-07-01, 2 can be scored",
        "The high beats",
    ):
        assert text in html
    assert "The live record" in repr(result)


def test_update_is_idempotent(run_directory, daily_observations):
    localcast.update(run_directory, select_day(daily_observations, 1))
    before = read_all_files(run_directory)
    repeated = localcast.update(run_directory, select_day(daily_observations, 1))
    assert read_all_files(run_directory) == before
    assert "was issued already" in repeated.notes[-1] and "0 values" in repeated.notes[0]


def test_revision_is_archived_and_scored_without_rewriting_forecasts(
    run_directory, daily_observations, stub_report
):
    localcast.update(run_directory, select_day(daily_observations, 1))
    first = localcast.update(run_directory, select_day(daily_observations, 2))
    before = read_issued_forecasts(run_directory)
    forecast_bytes = (run_directory / "forecast.csv").read_bytes()
    second = localcast.update(
        run_directory,
        select_day(daily_observations, 2).assign(tmax=lambda rows: rows.tmax + 4),
        events="frost",
    )
    pd.testing.assert_frame_equal(read_issued_forecasts(run_directory), before)
    assert (run_directory / "forecast.csv").read_bytes() == forecast_bytes
    assert second.forecast.to_text() == first.forecast.to_text()
    assert second.forecast.diagnostics == first.forecast.diagnostics
    assert second.scores.bias[0] == pytest.approx(first.scores.bias[0] - 4, abs=1e-3)
    revisions = localcast.archive(run_directory).observations.query(
        "site == 'west' and variable == 'tmax'"
    )
    assert np.diff(revisions.value[revisions.time == INITIAL_END + 2 * DAY]) == pytest.approx([4])


def test_concurrent_updates_issue_one_forecast(run_directory, daily_observations, stub_report):
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(
                lambda _: localcast.update(run_directory, select_day(daily_observations, 1)),
                range(3),
            )
        )
    assert sorted(result.notes[-1].startswith("Issued") for result in results) == [
        False,
        False,
        True,
    ]
    assert len(read_issued_forecasts(run_directory)) == 2 * 3 * 3


def test_stale_site_is_reported_without_failing(run_directory, daily_observations, stub_report):
    result = localcast.update(
        run_directory,
        daily_observations[
            (daily_observations.site == "east")
            & (daily_observations.time <= INITIAL_END + 13 * DAY)
        ],
    )
    assert "west: no high, low and rain observed since 2018-06-30, 13 days before" in repr(result)
    ages = result.forecast.to_pandas().groupby("site").last_observation.max() - INITIAL_END
    assert ages.to_dict() == {"east": 13 * DAY, "west": 0 * DAY}
    assert "The data ends on 2018-07-13" in repr(localcast.update(run_directory))


def test_full_disk_loses_no_data(run_directory, daily_observations, stub_report, monkeypatch):
    localcast.update(run_directory, select_day(daily_observations, 1))
    before, connect = read_all_files(run_directory), sqlite3.connect

    def connect_with_page_limit(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    new_rows = daily_observations[
        daily_observations.time.between(INITIAL_END, INITIAL_END + 60 * DAY)
    ]
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
        patch.setattr(sqlite3, "connect", connect_with_page_limit)
        localcast.update(run_directory, new_rows)
    assert read_all_files(run_directory) == before
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", raise_disk_full)
        localcast.update(run_directory, new_rows)
    assert (run_directory / "forecast.csv").read_bytes() == before[run_directory / "forecast.csv"]
    localcast.update(run_directory)
    np.testing.assert_allclose(
        pd.read_csv(run_directory / "forecast.csv").q50,
        read_issued_forecasts(run_directory).q50[18:],
    )


def test_kill_during_model_replacement_restores_previous_model(
    run_directory, daily_observations, stub_report
):
    staging_directory = (
        run_directory / atomic_write.CHECKSUM_DIRECTORY / f"tmp1{atomic_write.STAGING_MARKER}model"
    )
    staging_directory.mkdir()
    (run_directory / "model").rename(staging_directory / "c")
    assert (
        localcast.update(run_directory, select_day(daily_observations, 1))
        .notes[-1]
        .startswith("Issued")
    )
    assert not staging_directory.exists()


def test_drift_is_reported_and_cleared_by_retraining(
    run_directory, daily_observations, stub_report, monkeypatch
):
    monkeypatch.setattr("localcast.verification.skill_tests.MIN_BLOCK_COUNT", 3)
    shifted = daily_observations.assign(
        tmax=daily_observations.tmax + 14 * (daily_observations.time > INITIAL_END)
    )
    for day_offset in range(3, 22, 3):
        result = localcast.update(
            run_directory, shifted[shifted.time <= INITIAL_END + day_offset * DAY]
        )
    assert result.drifted == ()
    for day_offset in (30, 33, 36, 39):
        result = localcast.update(
            run_directory, shifted[shifted.time <= INITIAL_END + day_offset * DAY]
        )
    assert "tmax" in result.drifted and "The model has drifted" in repr(result)
    assert "model_drift" in {item.code for item in result.diagnostics}
    assert result.verdict[0].endswith("give retrain=True.") and result.skill_tests
    before = read_issued_forecasts(run_directory)
    assert (
        "Retrained on everything through 2018-08-08"
        in localcast.update(run_directory, retrain_on_drift=True).notes[-1]
    )
    assert localcast.load(run_directory).settings.validation_end.startswith("2018-08-08")
    assert localcast.update(run_directory, retrain=True).drifted == ()
    pd.testing.assert_frame_equal(read_issued_forecasts(run_directory), before)


def test_reanalysis_is_rejected_as_observations(run_directory, daily_observations):
    with pytest.raises(localcast.InputError, match="must not be scored against it"):
        localcast.update(
            run_directory, select_day(daily_observations, 1).assign(data_kind="reanalysis")
        )


def test_future_dated_rows_do_not_advance_issue_time(
    run_directory, daily_observations, stub_report
):
    typo = select_day(daily_observations, 2).assign(time=pd.Timestamp("2081-07-02"))
    result = localcast.update(run_directory, pd.concat([select_day(daily_observations, 1), typo]))
    assert result.notes[0] == "Left out 6 values dated in the future, from 2081-07-02."
    with pytest.raises(localcast.InputError, match="is in the future"):
        localcast.update(run_directory, at="2081-07-02")
    assert set(read_issued_forecasts(run_directory).issue_time) == {INITIAL_END + DAY}


def test_update_command_rereads_inputs_with_stored_options(run_cli, short_training, stub_report):
    record = weather.make_daily_observations(500)
    nonstandard = pd.DataFrame(
        {"day": record.time, "probe 7": record.tmax * 1.8 + 32, "Soil (wet)": record.tmin}
    )
    guidance = weather.make_guidance(record[["site", "time", "tmax"]])
    nonstandard[:-9].to_csv("odd.csv", index=False)
    guidance.to_csv("runs.csv", index=False)
    read_arguments = [
        "--column",
        "probe 7=tmax",
        "--unit",
        "tmax=degF",
        "--targets",
        "tmax,soil wet",
    ]
    assert (
        run_cli("run", "odd.csv", *read_arguments, "--guidance", "runs.csv", "--out", "run")[0] == 0
    )
    nonstandard[:-8].to_csv("odd.csv", index=False)
    assert "Issued the forecast from 2016-05-06" in run_cli("update", "run")[1]
    nonstandard[-8:-7].to_csv("today.csv", index=False)
    assert "New or revised observations: 2 values" in run_cli("update", "run", "today.csv")[1]
    expected = localcast.load("run").forecast(nonstandard[:-7], guidance=guidance).to_pandas()
    assert expected.guided.any()
    np.testing.assert_allclose(
        read_issued_forecasts("run")["mean"][14:], expected["mean"], atol=0.002
    )
    assert "an earlier one cannot" in run_cli("update", "run", "--at", "2016-05-01")[2]


def test_model_without_archive_needs_history_once(short_training, stub_report, tmp_path):
    record = weather.make_hourly_observations(40)
    model = localcast.train(record)
    model.save(tmp_path / "model")
    with pytest.raises(localcast.InputError, match="no observations yet"):
        localcast.update(tmp_path)
    localcast.update(tmp_path, record[:-2])
    result = localcast.update(tmp_path, record[-2:])
    pd.testing.assert_frame_equal(result.forecast.to_pandas(), model.forecast(record).to_pandas())
    assert result.scores.cases.max() == 2
    localcast.train(weather.make_daily_observations(200)).save(tmp_path / "model")
    with pytest.raises(localcast.InputError, match="another step"):
        localcast.update(tmp_path)


def test_newer_corrupt_or_foreign_archive_is_not_modified(run_directory, daily_observations):
    path = run_directory / "archive.sqlite"
    for statement, message in (
        ("CREATE TABLE mine (x)", "not localcast's archive"),
        ("PRAGMA user_version = 99", "Upgrade localcast"),
        (None, "is damaged"),
    ):
        if statement:
            with closing(sqlite3.connect(path)) as connection:
                connection.execute(statement)
        else:
            path.write_bytes(b"not a database" * 99)
        before = path.read_bytes()
        with pytest.raises(localcast.InputError, match=message):
            localcast.update(run_directory, select_day(daily_observations, 1))
        assert path.read_bytes() == before


def test_bulk_and_single_revisions_keep_arrival_order(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MIN_PARQUET_ROWS", 3)
    rng, days, expected = np.random.default_rng(0), pd.date_range("2020", periods=6), {}
    with archive.open_archive(tmp_path) as database:
        for _ in range(25):
            times = days[rng.permutation(6)[: rng.integers(1, 7)]]
            revisions = pd.DataFrame({"site": "a", "time": times, "variable": "tmax"})
            revisions["value"] = rng.integers(3, size=len(times)).astype(float)
            changed_count = sum(
                expected.get(t) != v for t, v in zip(times, revisions.value, strict=True)
            )
            assert database.insert_revisions("observations", revisions, days[0]) == changed_count
            expected |= zip(times, revisions.value, strict=True)
            assert (
                database.read_latest_pivoted("observations").loc["a", "tmax"].to_dict() == expected
            )
        assert set(database.read_latest_pivoted("observations", days[4]).loc["a"].index) == set(
            days[4:]
        )


def assert_update_rejected(run_directory, data, message, **options):
    """Assert that updating with `data` raises `message` and modifies no file."""
    localcast.update(run_directory)
    before = read_all_files(run_directory)
    with pytest.raises(localcast.InputError, match=message):
        localcast.update(run_directory, data, **options)
    assert read_all_files(run_directory) == before


def test_conflicting_site_data_does_not_revise_archive(
    run_directory, daily_observations, stub_report
):
    other_site = weather.make_daily_observations(seed=5, sites=("west",))
    assert_update_rejected(run_directory, other_site, "contradicts .* for west")
    corrected = (
        daily_observations[daily_observations.time <= INITIAL_END]
        .eval("tmax = tmax + 2")
        .round({"tmin": 0})
    )
    assert "New or revised observations: 0" not in repr(localcast.update(run_directory, corrected))


def test_incorrect_month_can_be_revised(run_directory, daily_observations, stub_report):
    is_in_month = daily_observations.time.between(INITIAL_END + DAY, INITIAL_END + 31 * DAY)
    localcast.update(
        run_directory, weather.make_daily_observations(seed=5, sites=("west", "east"))[is_in_month]
    )
    result = localcast.update(run_directory, daily_observations[is_in_month])
    archived = unwrap_facade(result).forecast.observations.to_pandas()
    assert (
        archived.merge(daily_observations[is_in_month], on=["site", "time"])
        .eval("tmax_x == tmax_y")
        .all()
    )


def test_rejected_site_does_not_advance_issue_time(run_directory, stub_report):
    assert_update_rejected(
        run_directory,
        weather.make_daily_observations(sites=("far",)).assign(lat=-30.0),
        "km from the nearest",
    )


def test_fahrenheit_values_are_not_archived(run_directory, daily_observations, stub_report):
    localcast.update(run_directory, daily_observations[daily_observations.time <= "2019-01-10"])
    fahrenheit_rows = daily_observations[daily_observations.time == "2019-01-11"].assign(
        tmax=31.0, tmin=22.0
    )
    with pytest.raises(localcast.InputError, match="ordinary in °F"):
        localcast.update(run_directory, fahrenheit_rows)
    assert localcast.archive(run_directory).observations.time.max() == pd.Timestamp("2019-01-10")


def test_isolated_distant_date_is_reported_and_ignored(
    run_directory, daily_observations, stub_report
):
    result = localcast.update(
        run_directory, select_day(daily_observations, 1).assign(time=pd.Timestamp("2021-07-01"))
    )
    assert "Ignored observations dated 2021-07-01" in " ".join(result.notes)
    assert set(result.forecast.to_pandas().issue_time) == {INITIAL_END}


def test_run_for_other_sites_does_not_reuse_archive(run_directory, stub_report, short_training):
    localcast.update(run_directory)
    localcast.run(
        weather.make_daily_observations(days=400, sites=("hill",)),
        run_directory,
        horizon=1,
        every=20,
    )
    assert not (run_directory / "live_scores.csv").exists()
    with pytest.raises(localcast.InputError, match="is of east and west, and the model is not"):
        localcast.update(run_directory)
