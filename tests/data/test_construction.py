"""`build_observations`, and the archive's use of it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.quality_flags import QualityFlag
from localcast.data.construction import build_observations
from localcast.data.provenance import Provenance
from localcast.io.reader import read_observations
from localcast.storage.archive import open_archive
from localcast.workflows.operations.archive_conversion import read_archived_observations

DAY = pd.Timedelta("1D")
HOUR = pd.Timedelta("1h")
PROVENANCE = Provenance("the test", (), ())


def make_table(step=DAY, start="2024-01-01", site="a"):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "site": site,
            "time": pd.date_range(start, periods=100, freq=step),
            "precip": rng.choice([0, 0, 0, 0.4, 3.1], 100),
            "temp": rng.normal(10, 1, 100).round(1),
        }
    )


def round_trip_archive(directory, table, step):
    pipeline = SimpleNamespace(task=SimpleNamespace(step=step), cell_radius_km=None)
    artifact = SimpleNamespace(pipeline=pipeline, read_options=ReadOptions(), is_reanalysis=False)
    with open_archive(directory) as archive:
        rows = table.melt(["site", "time"]).dropna()
        archive.insert_revisions("observations", rows, pd.Timestamp("2025-01-01"))
        return read_archived_observations(archive, artifact)


@pytest.mark.parametrize(("step", "start"), [(DAY, "2024-01-01"), (HOUR, "2024-01-01 05:30")])
def test_unordered_table_with_gaps_equals_the_readers_result(step, start):
    table = pd.concat([make_table(step, start, site) for site in "ba"], ignore_index=True)
    table = table.assign(soil=1.5, wind_speed=table["precip"], wind_direction=360.0)
    table = table.drop([7, 107, 150]).sample(frac=1, random_state=0)
    coordinates = pd.DataFrame({"lat": [50.0], "lon": [5.0]}, ["b"])
    actual = build_observations(table, step, PROVENANCE, coordinates=coordinates)
    expected = read_observations(table.join(coordinates, on="site"), ReadOptions())
    xr.testing.assert_identical(actual.raw_values, expected.raw_values)
    xr.testing.assert_identical(
        actual.get_verification_values(), expected.get_verification_values()
    )
    assert actual.variables == expected.variables


@pytest.mark.parametrize(
    ("name", "step", "values"),
    [
        pytest.param("precip", DAY, np.tile([0, 99.9, 0, 2.5], 25), id="missing-value code"),
        pytest.param("soil", DAY, np.tile([3, -999, 5, 2.5], 25), id="code in a custom column"),
        pytest.param("temp", DAY, np.linspace(50, 90, 100), id="Fahrenheit range"),
        pytest.param("pressure", DAY, np.linspace(845, 855, 100), id="station pressure range"),
        pytest.param("precip", HOUR, np.arange(100) // 4 * 0.5, id="running total"),
    ],
)
def test_values_that_the_reader_reinterprets_are_unchanged(tmp_path, name, step, values):
    table = make_table(step).assign(**{name: values})
    interpreted = read_observations(table, ReadOptions()).raw_values
    assert name not in interpreted or not np.array_equal(interpreted[name][0], values)
    constructed = build_observations(table, step, PROVENANCE)
    for observations in (constructed, round_trip_archive(tmp_path, table, step)):
        np.testing.assert_array_equal(observations.raw_values[name][0], values)


@pytest.mark.parametrize(("is_reanalysis", "jump_flag"), [(False, QualityFlag.SPIKE), (True, 0)])
def test_reanalysis_gets_only_the_range_check(is_reanalysis, jump_flag):
    table = make_table()
    table.loc[[40, 60], "temp"] = [45, 99]
    observations = build_observations(table, DAY, PROVENANCE, is_reanalysis=is_reanalysis)
    assert list(observations.flags["temp"][0, [40, 60]]) == [jump_flag, QualityFlag.OUT_OF_RANGE]


@pytest.mark.parametrize(
    ("transform", "arguments", "expected_message"),
    [
        (lambda table: table.iloc[:0], {}, "has 0 rows"),
        (lambda table: table.drop(columns="site"), {}, "distinct columns site, time"),
        (lambda table: table[["site", "time"]], {}, "at least one variable"),
        (lambda table: table.assign(site=None), {}, "no site or no time"),
        (lambda table: table.assign(temp="warm"), {}, "temp .* expected numbers"),
        (lambda table: table.assign(lat=5.0), {}, "belongs in `coordinates`"),
        (lambda table: table.assign(tmax=1.0, tmin=2.0), {}, "seem swapped"),
        (lambda table: table.assign(time=table["time"] + HOUR), {}, "off the time grid"),
        (lambda table: table.assign(time=table["time"].dt.tz_localize("UTC")), {}, "time zone"),
        (lambda table: pd.concat([table, table.tail(1)]), {}, "several rows for a at 2024-04-09"),
        (pd.DataFrame, {"step": 7 * HOUR}, "not a day or an even part"),
        (pd.DataFrame, {"step": HOUR, "day_ends": "08:30"}, "builds days"),
        (pd.DataFrame, {"timezone": "Nowhere"}, "not a time zone"),
        (pd.DataFrame, {"coordinates": pd.DataFrame({"lat": [91]}, ["a"])}, "lat of a .* 91"),
    ],
)
def test_invalid_argument_raises_input_error(transform, arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_observations(
            transform(make_table()), provenance=PROVENANCE, **({"step": DAY} | arguments)
        )


def test_archived_rows_of_another_phase_move_to_the_nearest_step(tmp_path):
    table = make_table(HOUR)
    last_time = table["time"].iloc[-1]
    update_times = [last_time - HOUR / 2, last_time + HOUR / 2]
    update = pd.DataFrame({"site": "a", "time": update_times, "temp": [11.25, 12.25]})
    observations = round_trip_archive(tmp_path, pd.concat([table, update]), HOUR)
    assert observations.time[-1] == last_time + HOUR
    assert list(observations.raw_values["temp"][0, -2:]) == [table["temp"].iloc[-1], 12.25]


def test_archived_row_with_a_mistyped_year_is_excluded(tmp_path):
    table = make_table()
    table.loc[0, "time"] = pd.Timestamp("2004-01-01")
    assert round_trip_archive(tmp_path, table, DAY).time[0] == pd.Timestamp("2024-01-02")
