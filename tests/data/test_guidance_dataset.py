"""Validation of `GuidanceDataset`, and its mean over members and sources."""

import numpy as np
import pandas as pd
import pytest

from localcast.data.guidance import CASE_COLUMNS, DEFAULT_SOURCE, KEY_COLUMNS, GuidanceDataset

ISSUE_TIME = pd.Timestamp("2024-01-01")
VALID_TIME = pd.Timestamp("2024-01-02")


def make_forecasts(source="gfs", member=0, site="Leh", time=VALID_TIME, **variables):
    keys = {"source": source, "member": member, "site": site, "issue_time": ISSUE_TIME}
    return pd.DataFrame(keys | {"time": time} | variables)


def test_deterministic_table_becomes_member_zero_of_default_source():
    table = make_forecasts(site=["Leh", "Pune"], tmax=[1.0, 30.0])[[*CASE_COLUMNS, "tmax"]]
    dataset = GuidanceDataset.from_deterministic_table(table)
    assert list(dataset.forecasts) == [*KEY_COLUMNS, "tmax"]
    assert dataset.forecasts[["source", "member"]].to_numpy().tolist() == [[DEFAULT_SOURCE, 0]] * 2
    assert dataset.variables == ("tmax",)
    pd.testing.assert_frame_equal(dataset.mean_table, table)


def test_missing_key_column_is_rejected():
    with pytest.raises(ValueError, match=r"expected.*member"):
        GuidanceDataset(make_forecasts(tmax=[1.0]).drop(columns="member"))


def test_valid_time_before_issue_time_is_rejected():
    with pytest.raises(ValueError, match="before its issue_time"):
        GuidanceDataset(make_forecasts(time=pd.Timestamp("2023-12-31"), tmax=[1.0]))


def test_valid_time_equal_to_issue_time_is_accepted():
    assert len(GuidanceDataset(make_forecasts(time=ISSUE_TIME, tmax=[1.0])).mean_table) == 1


def test_mean_over_members_skips_missing_values():
    forecasts = make_forecasts(member=[0, 1, 2], tmax=[1.0, np.nan, 4.0], tmin=np.nan)
    means = GuidanceDataset(forecasts).mean_table
    assert list(means) == [*CASE_COLUMNS, "tmax", "tmin"]
    np.testing.assert_array_equal(means[["tmax", "tmin"]], [[2.5, np.nan]])


def test_sources_have_equal_weight_regardless_of_member_count():
    forecasts = make_forecasts(
        source=["gefs", "gefs", "gefs", "ifs"], member=[0, 1, 2, 0], tmax=[1.0, 2.0, 3.0, 10.0]
    )
    assert GuidanceDataset(forecasts).mean_table["tmax"].tolist() == [6]


def test_mean_table_is_sorted_and_keeps_cases_of_one_source():
    forecasts = make_forecasts(
        source=pd.Categorical(["gfs", "ifs", "ifs"]),
        site=["Pune", "Leh", "Pune"],
        tmax=[30.0, 1.0, 32.0],
    )
    means = GuidanceDataset(forecasts).mean_table
    assert means[["site", "tmax"]].to_numpy().tolist() == [["Leh", 1], ["Pune", 31]]


@pytest.mark.parametrize(
    ("directions", "expected"), [([350.0, 30.0], 10), ([330.0, 10.0], 350), ([350.0, 10.0], 0)]
)
def test_wind_direction_has_circular_mean(directions, expected):
    for keys in ({"member": [0, 1]}, {"source": ["gfs", "ifs"]}):
        dataset = GuidanceDataset(make_forecasts(**keys, wind_direction=directions))
        assert dataset.mean_table["wind_direction"].item() == pytest.approx(expected, abs=1e-5)


def test_select_rows_keeps_metadata_and_recomputes_mean():
    forecasts = make_forecasts(member=[0, 1], tmax=[1.0, 3.0])
    dataset = GuidanceDataset(forecasts, accumulations={"precip": "step"})
    assert dataset.mean_table["tmax"].item() == 2
    selected = dataset.select_rows(forecasts["member"] == 1)
    assert selected.mean_table["tmax"].item() == 3
    assert selected.accumulations == {"precip": "step"}
