"""Matching of headers to variables, and parsing of column values."""

import numpy as np
import pytest

from localcast.core.config import ReadOptions
from localcast.core.variables import VARIABLES
from localcast.io.column_aliases import match_variable
from localcast.io.reader import read_observations
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import build_observation_tables

NAN = np.nan


@pytest.mark.parametrize(
    ("name", "variable", "unit"),
    [
        ("Maximum temperature (Degree C)", "tmax", "degC"),
        ("Rainfall amount (millimetres)", "precip", "mm"),
        ("TempMaxF", "tmax", "degF"),
        ("Temperature (min)", "tmin", None),
        ("Air Temp. [deg F]", "temp", "degF"),
        ("Rain in mm", "precip", "mm"),
        ("precip_in", "precip", "inch"),
        ('Rain (")', "precip", "inch"),
        ("Rain (0.1 mm)", "precip", "0.1 mm"),
        ("P (mm)", "precip", "mm"),
        ("p (mbar)", "pressure", "hPa"),
        ("tmpf", "temp", "degF"),
        ("RH %", "humidity", "percent"),
        ("Dew Point", "dewpoint", None),
        ("WindSpeed_kmh", "wind_speed", "km/hour"),
        ("Wind speed (m s-1)", "wind_speed", "m/s"),
        ("wind_speed_10m", "wind_speed", None),
        ("Temperature (2 m)", "temp", None),
        ("Wind Dir (°)", "wind_direction", "deg"),
        ("Sea Level Pressure (in)", "pressure", "inHg"),
        ("surface_pressure (hPa)", "station_pressure", "hPa"),
        ("Température max (℃)", "tmax", "degC"),
    ],
)
def test_match_variable_returns_variable_and_unit(name, variable, unit):
    match = match_variable(name)
    assert (match.variable, match.unit) == (variable, unit)


@pytest.mark.parametrize(
    "name",
    [
        "apparent_temperature_max",
        "Next_Tmax",
        "Soil temp",
        "Temp (soil)",
        "Wind gust",
        "wind_speed_10m_max",
        "RH max",
        "Grass min",
        "Rain days",
        "Rain (%)",
        "Max (km/h)",
        "Humidity (g/m3)",
        "precipitation_hours",
        "cloud_cover_low",
        "Wet bulb",
        "Vapour pressure",
        "Heat index",
    ],
)
def test_unknown_quantity_is_read_as_custom_column(read_dataframe, name):
    actual = read_dataframe(f"date,tmax,{name}\n2024-01-01,5,1\n2024-01-02,6,2\n")
    assert [column for column in actual if column in VARIABLES] == ["tmax"]
    assert actual.iloc[:, 3].tolist() == [1, 2]


def test_trace_markers_parse_as_zero_and_missing_markers_as_nan(read_dataframe):
    markers = ["T", "tr", "Trace", "<0.1", "NIL", "", "NA", "-", "M", "-999", "#N/A", "***", "1.5"]
    rows = "".join(f"2024-01-{day:02},{marker}\n" for day, marker in enumerate(markers, 1))
    actual = read_dataframe("date,rain\n" + rows)
    np.testing.assert_array_equal(actual["precip"], [0] * 5 + [NAN] * 7 + [1.5])


def test_unreadable_value_is_masked_and_reported(write_text_file):
    path = write_text_file("date,temp\n2024-01-01,5\n2024-01-02,about 6\n2024-01-03,7*\n")
    observations = read_observations(path, ReadOptions())
    np.testing.assert_array_equal(observations.to_pandas()["temp"], [5, NAN, 7])
    assert (
        build_observation_tables(observations, MessageStyle("cli"))["Set aside"]["examples"][0]
        == "about 6 on 2024-01-02"
    )


def test_number_parser_reads_thousands_separators_and_compass_points(read_dataframe):
    actual = read_dataframe('date,pressure,wind dir\n2024-01-01,"1,013",SW\n2024-01-02,999,North\n')
    assert actual["pressure"].tolist() == [1013, 999]
    assert actual["wind_direction"].tolist() == [225, 0]


def test_row_with_surplus_delimiter_is_dropped(read_dataframe, generate_daily_weather):
    lines = generate_daily_weather(40).to_csv(index=False).splitlines()
    lines[5] = "2018-01-05,12,5,3.0,0"
    assert read_dataframe("\n".join(lines)).loc[4, ["tmax", "tmin", "precip"]].isna().all()


def test_binary_rain_indicator_is_not_read_as_precip(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather(90)
    actual = read_dataframe(frame.assign(Rain=(frame.pop("precip") > 0) * 1))
    assert "precip" not in actual
    assert "rain_other" in actual


def test_whitespace_delimited_date_and_time_are_parsed(read_dataframe):
    rows = "2024-01-01 00:00 3.2\n2024-01-01 01:00 3.4\n"
    for header in ("date time temp\n", "time temp\n"):
        assert read_dataframe(header + rows)["temp"].tolist() == [3.2, 3.4]


def test_columns_of_different_variables_are_not_unpivoted_to_sites(read_dataframe, write_text_file):
    path = write_text_file("date,Tmax Leh,Tmin Leh\n2024-01-01,1,-8\n2024-01-02,2,-9\n", "tmax.csv")
    assert list(read_dataframe(path)) == ["site", "time", "tmax_leh", "tmin_leh"]


def test_columns_option_overrides_header_matching(read_dataframe):
    text = "When,Gauge A (in),Temp\n2024-01-01,1,5\n2024-01-02,0,6\n"
    actual = read_dataframe(text, columns={"gauge a": "rain", "Temp": "ignore", "When": "time"})
    assert list(actual) == ["site", "time", "precip"]
    assert actual["precip"].tolist() == [25.4, 0]
    assert (
        read_dataframe("2024-01-01,1,5\n2024-01-02,0,6\n", columns={"column 3": "tmax"})["tmax"][1]
        == 6
    )
