"""The migration of archives from format 1, which joined events on their English descriptions."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest
from paths import ARCHIVES_DIRECTORY, STORED_MODELS_DIRECTORY

import localcast
from localcast.events.catalog import EVENT_CATALOG
from localcast.events.identifiers import compute_event_identifiers
from localcast.features.task import ForecastTask
from localcast.inference.event_selection import EventRequest
from localcast.storage import archive, archive_migration

IMD_SUFFIX = ", by IMD's criteria for one place and day"
FORMAT_1_MEANINGS = {
    "frost": "a low below 0 °C",
    "heat wave": "a high 4.5 °C above normal that reaches 40 °C (30 °C in a cool climate), or one "
    f"of 45 °C{IMD_SUFFIX}",
    "heat wave plains": "a high 4.5 °C above normal that reaches 40 °C, or one of 45 °C"
    + IMD_SUFFIX,
    "heat wave hills": f"a high 4.5 °C above normal that reaches 30 °C{IMD_SUFFIX}",
    "heat wave coast": f"a high 4.5 °C above normal that reaches 37 °C{IMD_SUFFIX}",
    "cold wave": "a low 4.5 °C below normal and at most 0 °C (with mild winters: 10 °C, or any low "
    f"of 4 °C){IMD_SUFFIX}",
    "cold wave plains": "a low 4.5 °C below normal and at most 10 °C, or one of 4 °C or less"
    + IMD_SUFFIX,
    "cold wave hills": f"a low 4.5 °C below normal and at most 0 °C{IMD_SUFFIX}",
    "cold wave coast": f"a low 4.5 °C below normal and at most 15 °C{IMD_SUFFIX}",
    "heavy rain": "{heavy:g} mm or more in a day",
    "snow": "1 mm or more on a day cold enough for snow",
    "dry spell": "never as much as {wet_step}",
    "rainy day": "2.5 mm or more",
    "very light rain class": "0.1 mm to under 2.5",
    "light rain class": "2.5 mm to under 15.6",
    "moderate rain class": "15.6 mm to under {heavy:g}",
    "heavy rain class": "{heavy:g} mm to under 115.6",
    "very heavy rain class": "115.6 mm to under 204.5",
    "extremely heavy rain class": "204.5 mm or more",
}
EXPRESSIONS = ["TMIN < 30 °F", "sum(rain) >= 1 in", "Heavy_Rain and frost", "snow or dry-spell"]


def copy_run(name, tmp_path):
    ignore = shutil.ignore_patterns("*.csv")
    return shutil.copytree(ARCHIVES_DIRECTORY / name, tmp_path / name, ignore=ignore)


def execute_sql(directory, statement, parameters=()):
    with closing(sqlite3.connect(directory / archive.ARCHIVE_FILENAME)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def read_migrated_events(directory):
    with archive.open_archive(directory) as database:
        return database.read_table("chances")


def downgrade_to_format_1(directory):
    execute_sql(directory, "ALTER TABLE chances DROP COLUMN event_id")
    execute_sql(directory, "PRAGMA user_version = 1")


def build_format_1_rows(issue_time, task, heavy_threshold):
    """Return the `forecasts` and `chances` of one issue. `event_id` has the expected value."""
    forecasts = pd.DataFrame(
        {"variable": name, "lead": lead, "time": issue_time + lead * task.step}
        for name in task.targets
        for lead in range(1, task.horizon + 1)
    )
    wet_step = "1 mm in a day" if task.step >= pd.Timedelta("1D") else "0.1 mm in one step"
    request = EventRequest([*EVENT_CATALOG, *EXPRESSIONS], {"heavy": heavy_threshold})
    events = pd.DataFrame(
        {
            "event": event.name,
            "meaning": FORMAT_1_MEANINGS.get(event.name, "").format(
                heavy=heavy_threshold, wet_step=wet_step
            ),
            "lead": int(label) if label.isdigit() else label,
            "event_id": identifier,
        }
        for event in request.resolve_for_task(task)
        for label, identifier in compute_event_identifiers(event).items()
    )
    return forecasts.assign(issue_time=issue_time), events.assign(issue_time=issue_time)


def test_each_issue_is_migrated_with_its_own_model_and_thresholds(tmp_path):
    configurations = [
        (("tmax", "tmin", "precip"), "1D", 2, 64.5),
        (("tmax", "tmin", "precip"), "1D", 1, 50.8),
        (("tmax", "tmin", "temp", "precip"), "1D", 7, 100 / 3),
        (("temp", "precip"), "1h", 48, 20),
        (("temp", "precip"), "3h", 12, 64.5),
    ]
    expected = []
    with archive.open_archive(tmp_path) as database:
        for day, (targets, step, horizon, heavy_threshold) in enumerate(configurations, 1):
            task = ForecastTask(targets, (), pd.Timedelta(step), horizon)
            issue_time = pd.Timestamp(2020, 1, day)
            forecasts, events = build_format_1_rows(issue_time, task, heavy_threshold)
            database.insert_rows("forecasts", forecasts.assign(last_observation=issue_time))
            database.insert_rows("chances", events)
            expected += events["event_id"].tolist()
    downgrade_to_format_1(tmp_path)
    assert read_migrated_events(tmp_path)["event_id"].tolist() == expected


@pytest.mark.parametrize("name", ["format-1", "format-1-events"])
def test_migration_keeps_every_row_and_identifies_every_event(name, tmp_path):
    directory = copy_run(name, tmp_path)
    expected = archive.read_public_tables(directory)
    assert read_migrated_events(directory)["event_id"].str.startswith("v1:").all()
    assert execute_sql(directory, "PRAGMA user_version") == [(2,)]
    for table, rows in archive.read_public_tables(directory).items():
        pd.testing.assert_frame_equal(rows, expected[table])


def test_migration_recovers_subdaily_step_of_issued_forecast(tmp_path):
    stored_directory = STORED_MODELS_DIRECTORY / "format-5" / "daytime"
    shutil.copytree(stored_directory / "model", tmp_path / "model")
    localcast.update(tmp_path, stored_directory / "observations.csv", events="frost or temp > 30")
    expected = read_migrated_events(tmp_path).query("meaning == ''")
    downgrade_to_format_1(tmp_path)
    assert len(expected)
    actual = read_migrated_events(tmp_path).query("meaning == ''")
    pd.testing.assert_frame_equal(actual, expected)


def test_migration_reproduces_stored_format_2(tmp_path):
    actual = read_migrated_events(copy_run("format-1", tmp_path))
    pd.testing.assert_frame_equal(actual, read_migrated_events(copy_run("format-2", tmp_path)))


@pytest.mark.parametrize(
    ("event", "meaning"), [("frost", "a low below 2 °C"), ("fog", "thick"), ("tmax >", "")]
)
def test_unrecognized_event_is_kept_without_identifier(event, meaning, tmp_path):
    directory = copy_run("format-1-events", tmp_path)
    statement = "UPDATE chances SET event = ?, meaning = ? WHERE rowid = 1"
    execute_sql(directory, statement, [event, meaning])
    is_missing = read_migrated_events(directory)["event_id"].isna()
    assert is_missing[is_missing].index.tolist() == [0]
    assert localcast.update(directory).scores["cases"].any()


def test_interrupted_migration_leaves_archive_unchanged(tmp_path, monkeypatch):
    path = copy_run("format-1", tmp_path) / archive.ARCHIVE_FILENAME
    expected = path.read_bytes()

    def migrate_and_interrupt(connection):
        archive_migration.add_event_identifiers(connection)
        raise KeyboardInterrupt

    monkeypatch.setitem(archive.MIGRATIONS, 1, migrate_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        read_migrated_events(path.parent)
    assert path.read_bytes() == expected


@pytest.mark.parametrize("name", ["format-1", "format-2"])
@pytest.mark.parametrize("mode", [0o444, 0o644], ids=["read-only", "writable"])
def test_reading_does_not_write(name, mode, tmp_path):
    path = copy_run(name, tmp_path) / archive.ARCHIVE_FILENAME
    expected = path.read_bytes()
    path.chmod(mode)
    events = localcast.archive(path.parent).events
    assert list(events) == [
        "site",
        "issue_time",
        "event",
        "meaning",
        "lead",
        "probability",
        "usual",
    ]
    assert len(events) == 81
    assert path.read_bytes() == expected


def test_reading_database_without_tables_does_not_write(tmp_path):
    path = tmp_path / archive.ARCHIVE_FILENAME
    path.touch()
    assert localcast.archive(tmp_path).events.empty
    assert path.read_bytes() == b""


def test_archive_module_does_not_import_torch():
    code = "import sys, localcast.storage.archive; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
