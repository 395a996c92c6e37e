"""Assignment of rows and files to sites."""

import sys
from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.io.reader import read_observations
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import (
    build_observation_tables,
    format_observations_repr,
)


@pytest.fixture
def write_csv_files(tmp_path):
    """Return a function that writes each DataFrame to `<keyword>.csv` and returns the paths."""

    def write_csv_files(**frames):
        for name, frame in frames.items():
            frame.to_csv(tmp_path / f"{name}.csv", index=False)
        return [tmp_path / f"{name}.csv" for name in frames]

    return write_csv_files


def test_consecutive_files_merge_and_later_file_wins_conflicts(
    write_csv_files, generate_daily_weather
):
    frame = generate_daily_weather(200)
    revised = frame[149:].copy()
    revised.loc[149, "tmax"] += 1
    observations = read_observations(
        write_csv_files(farm_train=frame[:150], farm_test=revised), ReadOptions()
    )
    assert not observations.has_site_names
    actual = observations.to_pandas()
    assert (len(actual), actual["site"][0]) == (200, "farm")
    assert actual["tmax"][149] == pytest.approx(revised["tmax"][149])
    rejected = build_observation_tables(observations, MessageStyle("cli"))["Set aside"]
    assert rejected[["reason", "count"]].to_numpy().tolist() == [
        ["conflicts with a later row", "1"]
    ]


def test_overlapping_files_with_equal_values_merge(
    read_dataframe, write_csv_files, generate_daily_weather
):
    frame = generate_daily_weather(300)
    assert len(read_dataframe(write_csv_files(old=frame[:250], new=frame[100:]))) == 300


def test_overlapping_files_with_different_values_are_separate_sites(
    read_dataframe, write_csv_files, generate_daily_weather
):
    leh, jammu = generate_daily_weather(seed=1), generate_daily_weather(seed=2)
    paths = write_csv_files(
        leh_2018=leh[:365], jammu_2018=jammu[:365], jammu_2019=jammu[365:], leh_2019=leh[365:]
    )
    actual = read_dataframe(paths).set_index("site")
    assert actual.loc["leh", "tmax"].tolist() == leh["tmax"].tolist()
    assert actual.loc["jammu", "tmax"].tolist() == jammu["tmax"].tolist()


def test_single_variable_files_merge_into_one_site(
    read_dataframe, write_csv_files, generate_daily_weather
):
    frame = generate_daily_weather(60)
    parts = {
        name: pd.DataFrame({"date": frame["date"], "value": frame[name]})
        for name in ("tmax", "precip")
    }
    by_name = read_dataframe(
        write_csv_files(tmax=parts["tmax"], rainfall=parts["precip"]), site="Farm"
    )
    by_option = read_dataframe(
        write_csv_files(a=parts["tmax"], b=parts["precip"]), site="Farm", variables=("tmax", "rain")
    )
    pd.testing.assert_frame_equal(by_name, by_option)
    pd.testing.assert_frame_equal(by_name[["tmax", "precip"]], frame[["tmax", "precip"]])


def test_site_name_spellings_are_normalized(read_dataframe):
    actual = read_dataframe(
        "station,date,tmax\nLeh,2024-01-01,1\n leh ,2024-01-02,2\n,2024-01-03,3\nLeh,2024-01-04,4"
    )
    assert actual["site"].tolist() == ["Leh"] * 4
    actual = read_dataframe("site,time,tmax\n007,2024-01-01,1\nNA,2024-01-01,2\n'=A,2024-01-01,3\n")
    assert actual["site"].tolist() == ["007", "=A", "NA"]


def test_site_and_coordinates_are_read_from_preamble(read_dataframe):
    actual = read_dataframe(
        "Station: Leh\nLat: 34.1 N  Lon: 77.5 W\ndate,tmax\n2024-01-01,1\n2024-01-02,2"
    )
    assert actual.loc[0, ["site", "lat", "lon"]].tolist() == ["Leh", 34.1, -77.5]


def test_sites_under_unknown_header_are_not_merged(read_dataframe, generate_daily_weather):
    north, south = generate_daily_weather(40, seed=1), generate_daily_weather(40, seed=2)
    by_label = pd.concat([north.assign(Orchard="North"), south.assign(Orchard="South")])
    assert read_dataframe(by_label)["site"].unique().tolist() == ["North", "South"]
    by_coordinates = pd.concat([north.assign(lat=34.5, lon=75), south.assign(lat=33.5, lon=75)])
    assert read_dataframe(by_coordinates)["site"].unique().tolist() == ["33.5,75.0", "34.5,75.0"]
    by_number = pd.concat([north.assign(unit_key=1), south.assign(unit_key=2)])
    with pytest.raises(InputError, match=r"column.*site"):
        read_dataframe(by_number)
    assert read_dataframe(by_number, columns={"unit_key": "site"})["site"].unique().tolist() == [
        "1",
        "2",
    ]


def test_row_number_column_is_not_a_site_column(read_dataframe, generate_daily_weather):
    assert read_dataframe(generate_daily_weather(30).assign(id=range(30)))["site"].nunique() == 1


def test_in_memory_inputs_give_same_observations(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather(30)
    expected = read_dataframe(frame)
    observations = read_observations(frame, ReadOptions())
    indexed = frame.set_index("date")
    for source in (
        indexed,
        indexed.rename_axis(None),
        indexed.to_period(),
        indexed.tz_localize("Asia/Kolkata"),
        frame.assign(date=frame["date"].dt.date),
        observations.to_xarray(),
        expected.set_index(["site", "time"]),
    ):
        pd.testing.assert_frame_equal(read_dataframe(source), expected)
    kelvin = xr.DataArray(frame["tmax"] + 273.15, {"time": frame["date"].to_numpy()}, "time")
    actual = read_dataframe(xr.Dataset({"tmax": kelvin.assign_attrs(units="K")}))
    assert actual["tmax"].tolist() == frame["tmax"].tolist()
    assert format_observations_repr(observations) == (
        "<Observations: tmax, tmin, precip at 1 site, every day, 2018-01-01 to 2018-01-30>"
    )


def test_site_option_renames_only_the_original_station(read_dataframe, generate_daily_weather):
    original = generate_daily_weather(30).assign(station="42027")
    other = generate_daily_weather(30).assign(station="42028")
    first = read_observations(original, ReadOptions(site="Srinagar"))
    assert list(first.sites) == ["Srinagar"]
    later = read_observations(original, first.read_options)
    assert (
        list(later.sites)
        == list(read_observations(original, later.read_options).sites)
        == ["Srinagar"]
    )
    assert list(read_observations(other, first.read_options).sites) == ["42028"]
    assert set(read_dataframe(pd.concat([original, other]), site="Srinagar")["site"]) == {
        "42027",
        "42028",
    }


def test_stored_site_option_without_renamed_entry_keeps_site_name(generate_daily_weather):
    original = generate_daily_weather(30).assign(station="42027")
    stored = replace(read_observations(original, ReadOptions()).read_options, site="Srinagar")
    del stored.inferred_schema["renamed"]
    assert list(read_observations(original, stored).sites) == ["42027"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems' file names are always text")
def test_surrogate_escapes_in_site_names_are_decoded(read_dataframe, write_text_file):
    text = "date,tmax\n2024-01-01,1\n2024-01-02,2\n"
    assert read_dataframe(write_text_file(text, "Z\udcfcrich.csv"))["site"][0] == "Z\ufffdrich"
    assert read_dataframe(text, site="Z\udcc3\udcbcrich")["site"][0] == "Zürich"
