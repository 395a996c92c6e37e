"""The interface of `Observations`, independent of the source."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.quality_flags import QualityFlag
from localcast.io.reader import read_observations
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import format_observation_summary

STYLE = MessageStyle("python")


@pytest.fixture(scope="module")
def hourly_frame():
    rng = np.random.default_rng(0)
    time = pd.date_range("2024-03-01 05:00", periods=24 * 40, freq="h")
    tables = [
        pd.DataFrame({"station": site, "time": time, "lat": lat, "lon": 5.0}).assign(
            temp=rng.normal(10, 1, len(time)).round(1),
            precip=rng.choice([0, 0, 0, 0.4], len(time)),
        )
        for site, lat in (("a", 50.0), ("b", 51.0), ("c", 52.0))
    ]
    tables[1].loc[300, "temp"] = 99
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize("step", ["1D", "3h"])
def test_coarsened_equals_reading_with_that_step(hourly_frame, step):
    options = {"timezone": "Asia/Kolkata"}
    expected = read_observations(hourly_frame, ReadOptions(step=step, **options))
    actual = read_observations(hourly_frame, ReadOptions(**options)).resample_to_step(
        pd.Timedelta(step)
    )
    xr.testing.assert_identical(actual.get_causal_values(), expected.get_causal_values())
    assert actual.read_options == expected.read_options
    assert sorted(format_observation_summary(actual, STYLE)) == sorted(
        format_observation_summary(expected, STYLE)
    )


def test_coarsened_rejects_shorter_step(hourly_frame):
    with pytest.raises(InputError, match="cannot be built"):
        read_observations(hourly_frame, ReadOptions(step="3h")).resample_to_step(pd.Timedelta("1h"))


def test_select_keeps_flags_and_qc_log(hourly_frame):
    observations = read_observations(hourly_frame, ReadOptions())
    start_time = observations.time[100]
    selection = pickle.loads(pickle.dumps(observations.select_sites(np.array([2, 1]), start_time)))
    expected = observations.get_causal_values().isel(site=[2, 1], time=slice(100, None))
    xr.testing.assert_identical(selection.get_causal_values(), expected)
    np.testing.assert_array_equal(selection.coordinates, [[52, 5], [51, 5]])
    assert "Values set aside: 1 impossible." in format_observation_summary(selection, STYLE)
    (rejected,) = selection.describe_rejected_values()
    assert rejected.code == "values_rejected"
    assert rejected.parameters == {"counts_by_flag": {QualityFlag.OUT_OF_RANGE.name.lower(): 1}}
    assert list(
        np.flatnonzero(~selection.select_sites(np.array([1])).find_observed_steps(["temp", "tmax"]))
    ) == [200]
    assert selection.find_observed_steps(["temp"]).all()


def test_diagnostics_start_with_overview(hourly_frame):
    overview = read_observations(hourly_frame, ReadOptions()).diagnostics[0]
    assert overview.code == "observations_read"
    assert overview.parameters["sites"] == ["a", "b", "c"]
    assert overview.parameters["variables"] == ["temp", "precip"]
    assert overview.parameters["start"] == "2024-03-01T05:00:00"
    assert overview.parameters["step"] == 3600
