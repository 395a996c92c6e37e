"""Parsing of dates, conversion to UTC, alignment to a time grid, and resampling."""

import numpy as np
import pandas as pd
import pytest
from era5 import get_diagnostics

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.time_steps import format_step
from localcast.io.reader import read_observations

DAYS = pd.date_range("2023-12-20", periods=30)
HOURS = pd.date_range("2024-01-01", periods=96, freq="h")


def format_csv(times):
    return "Date;Temp\n" + "".join(f"{time};{i % 7}\n" for i, time in enumerate(times))


@pytest.mark.parametrize(
    "time_format",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%Y%m%d", "%d%m%Y", "%y%m%d"),
        *("%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%A, %d %B %Y", "%Y.%m.%d", "%Y%j", "%Y年%m月%d日"),
        *("%Y-%m-%d 08:30", "%Y-%m-%dT00:00:00+05:30", "%d. %B %Y", "%Y %b %d", "%a %d/%m/%Y"),
    ],
)
def test_date_parser_reads_date_formats(read_dataframe, time_format):
    assert read_dataframe(format_csv(DAYS.strftime(time_format)))["time"].tolist() == list(DAYS)


@pytest.mark.parametrize(
    "time_format",
    [
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d-%H:%M"),
        *(
            "%Y-%m-%dT%H:%M:%S.000Z",
            "%H:%M %d/%m/%Y",
            "%d %b %Y %I %p",
            "%Y-%m-%d %H",
            "%d.%m.%Y %H.%M",
        ),
    ],
)
def test_date_parser_reads_datetime_formats(read_dataframe, time_format):
    assert read_dataframe(format_csv(HOURS.strftime(time_format)))["time"].tolist() == list(HOURS)


def test_date_parser_reads_serial_and_unix_times(read_dataframe):
    serial = (HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    for numbers in (serial.to_numpy().round(5), HOURS.as_unit("s").asi8, HOURS.as_unit("ms").asi8):
        assert read_dataframe(format_csv(numbers))["time"].tolist() == list(HOURS)


@pytest.mark.parametrize("time_format", ["%H:%M", "%H", "%H%M", "%I:%M %p"])
def test_time_column_is_combined_with_forward_filled_dates(read_dataframe, time_format):
    dates = [f"{time:%d/%m/%Y}" if time.hour == 0 else "" for time in HOURS]
    rows = "".join(
        f"{date},{time:{time_format}},5\n" for date, time in zip(dates, HOURS, strict=True)
    )
    assert read_dataframe("Date,Time,Temp\n" + rows)["time"].tolist() == list(HOURS)


def test_ambiguous_date_order_requires_day_first(read_dataframe):
    text = format_csv(["01/03/2024", "02/03/2024", "03/03/2024"])
    with pytest.raises(InputError, match="day_first=True or day_first=False"):
        read_dataframe(text)
    assert read_dataframe(text, day_first=True)["time"][0] == pd.Timestamp("2024-03-01")
    assert len(read_dataframe(text.replace("Date", "Date (dd/mm/yyyy)"))) == 3
    with pytest.raises(InputError, match="monthly"):
        read_dataframe(text, day_first=False)
    with pytest.raises(InputError, match="cannot have the month first"):
        read_dataframe(format_csv(DAYS.strftime("%d/%m/%Y")), day_first=False)
    with pytest.raises(InputError, match="all one way"):
        read_dataframe(format_csv([*DAYS[:6].strftime("%d/%m/%Y"), *DAYS[6:].strftime("%m/%d/%Y")]))


def test_date_parser_repairs_partial_spreadsheet_conversion(read_dataframe):
    days = pd.date_range("2024-01-01", "2024-03-31")
    raw_values = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    actual = read_dataframe(format_csv(raw_values))
    assert actual["temp"].tolist() == [i % 7 for i in range(len(days))]


@pytest.mark.parametrize("time_format", ["%Y-%m", "%Y-%m-%d", "%d/%m/%Y", "%b %Y", "%Y%m", "%b-%y"])
def test_monthly_frequency_is_rejected(read_dataframe, time_format):
    with pytest.raises(InputError, match="monthly"):
        read_dataframe(
            format_csv(pd.date_range("2000-01-01", periods=40, freq="MS").strftime(time_format))
        )


def test_year_by_month_table_is_rejected_as_monthly(read_dataframe):
    with pytest.raises(InputError, match="monthly"):
        read_dataframe(
            "Year,Jan,Feb,Mar,Apr,Annual\n2001,1,2,3,4,10\n2002,4,3,2,1,10\n", variables=("rain",)
        )


def test_outlier_dates_are_dropped(write_text_file):
    times = [*HOURS[:50], "2124-01-03 02:00", *HOURS[51:], "1024-01-01 00:00"]
    observations = read_observations(write_text_file(format_csv(times)), ReadOptions())
    assert observations.to_pandas()["time"].tolist() == list(HOURS)
    assert "2124-01-03" in get_diagnostics(observations)["undated_rows_dropped"]["example_text"]


def test_alignment_keeps_gaps_and_rounds_irregular_reports(read_dataframe):
    times_of_day = ["00:53", "01:53", "02:20", "02:53", "03:53", "06:53", "07:53"]
    actual = read_dataframe(format_csv(f"2024-01-01 {time}" for time in times_of_day))
    assert actual["time"].tolist() == list(HOURS[1:9])
    np.testing.assert_array_equal(actual["temp"], [0, 1, 3, 4, np.nan, np.nan, 5, 6])


@pytest.mark.parametrize("start", ["2023-10-28", "2024-03-30"])
@pytest.mark.parametrize("direction", [1, -1])
def test_utc_conversion_preserves_all_hours_across_dst_transition(read_dataframe, start, direction):
    utc = pd.date_range(start, periods=72, freq="h", tz="UTC")
    local_times = utc.tz_convert("Europe/Berlin").tz_localize(None)
    frame = pd.DataFrame({"time": local_times, "temp": np.arange(72) / 10})
    actual = read_dataframe(frame[::direction], timezone="europe/berlin")
    assert actual["time"].tolist() == list(utc.tz_localize(None))
    assert actual["temp"].tolist() == frame["temp"].tolist()


def test_utc_conversion_detects_logger_without_dst(read_dataframe):
    local_times = pd.date_range("2024-03-30", periods=72, freq="h")
    actual = read_dataframe(format_csv(local_times), timezone="Europe/Berlin")
    assert actual["time"].tolist() == list(local_times - pd.Timedelta(hours=1))


@pytest.mark.parametrize(
    ("times", "options", "expected_code"),
    [
        (HOURS, {}, "utc_assumed"),
        (HOURS.tz_localize("UTC"), {}, "utc_stated"),
        (HOURS.tz_localize("Asia/Tokyo"), {}, "times_converted_by_offset"),
        (HOURS, {"timezone": "Europe/Berlin"}, "times_converted_from_zone"),
        (HOURS + pd.Timedelta("89D"), {"timezone": "CET"}, "times_converted_from_standard_time"),
        (HOURS + pd.Timedelta("53min"), {}, "irregular_reports_aligned"),
        (HOURS, {"step": "1D"}, "resampled_to_daily"),
    ],
)
def test_time_conversion_is_reported_as_diagnostic(write_text_file, times, options, expected_code):
    observations = read_observations(write_text_file(format_csv(times)), ReadOptions(**options))
    assert expected_code in [diagnostic.code for diagnostic in observations.diagnostics]


def test_stated_offsets_override_timezone_option(read_dataframe):
    aware_times = HOURS.tz_localize("UTC").tz_convert("Asia/Tokyo")
    assert read_dataframe(format_csv(aware_times), timezone="America/Denver")[
        "time"
    ].tolist() == list(HOURS)


def test_time_grid_keeps_half_hour_phase(read_dataframe):
    actual = read_dataframe(format_csv(HOURS), timezone="+05:30")
    assert actual["time"][0] == pd.Timestamp("2023-12-31 18:30")


def make_hourly_frame(times=HOURS):
    return pd.DataFrame({"time": times, "temp": times.hour / 2, "rain (mm)": 0.5})


def test_resample_aggregates_hours_to_days(read_dataframe):
    frame = make_hourly_frame().assign(wind_direction=[350, 10] * 48)
    actual = read_dataframe(frame, step="1D").set_index("time")
    assert actual.loc["2024-01-02"].drop("site").tolist() == [11.5, 0, 5.75, 12, 0]
    # The last day's final hour of rain would be stamped the next midnight.
    assert np.isnan(actual.loc["2024-01-04", "precip"])
    assert actual.index[-1] == pd.Timestamp("2024-01-04")


def test_resample_marks_incomplete_days_as_missing(read_dataframe):
    frame = make_hourly_frame()
    frame.loc[34:42, "temp"] = np.nan
    frame.loc[49:72, "rain (mm)"] = np.nan
    frame.loc[5, "rain (mm)"] = np.nan
    actual = read_dataframe(frame, step="1D")
    np.testing.assert_array_equal(actual["tmax"], [11.5, np.nan, 11.5, 11.5])
    np.testing.assert_array_equal(actual["precip"], [np.nan, 12, np.nan, np.nan])


def test_resample_excludes_spike_from_daily_maximum(read_dataframe):
    frame = make_hourly_frame()
    frame.loc[30, "temp"] = 25
    assert read_dataframe(frame, step="1D")["tmax"].tolist() == [11.5] * 4


def test_resample_labels_precipitation_day_with_end_date(read_dataframe):
    frame = make_hourly_frame(HOURS.tz_localize("UTC")).assign(**{"rain (mm)": 0.0})
    frame.loc[[27, 28], "rain (mm)"] = [2, 5]  # 08:30 and 09:30 in India on 2 January.
    actual = read_dataframe(frame, day_ends="08:30", timezone="Asia/Kolkata").set_index("time")
    assert actual["precip"]["2024-01-02":"2024-01-04"].tolist() == [2, 5, 0]


@pytest.mark.parametrize(("start", "hours"), [("2023-10-28", 25), ("2024-03-30", 23)])
def test_resample_uses_actual_length_of_dst_days(read_dataframe, start, hours):
    times = pd.date_range(start, periods=96, freq="h", tz="Europe/Berlin")
    actual = read_dataframe(make_hourly_frame(times), step="1D", timezone="Europe/Berlin")
    assert actual["precip"][:3].tolist() == [12, hours / 2, 12]
    assert actual["tmax"][:3].tolist() == [11.5] * 3


def test_resample_aggregates_minutes_to_hours(read_dataframe):
    times = pd.date_range("2024-01-01 00:10", periods=18, freq="10min")
    frame = pd.DataFrame({"time": times, "temp": np.arange(1, 19), "rain (mm)": 0.5})
    actual = read_dataframe(frame, step="1h").dropna()
    assert actual[["temp", "precip"]].to_numpy().tolist() == [[6, 3], [12, 3], [18, 3]]


def test_mixed_daily_and_hourly_tables_require_step(read_dataframe, generate_daily_weather):
    sources = [generate_daily_weather(31, mean=16, start="2023-12-01"), make_hourly_frame()]
    with pytest.raises(InputError, match="step='1D'"):
        read_dataframe(sources)
    actual = read_dataframe(sources, step="1D")
    assert (len(actual), actual["tmax"].count()) == (35, 35)


def test_running_total_is_deaccumulated_before_resampling(read_dataframe):
    times = pd.date_range("2024-01-01", periods=24 * 8, freq="h")
    amounts = pd.Series(np.isin(times.hour, (4, 5, 15)) * 1.5)
    frame = pd.DataFrame({"time": times, "Daily rain (mm)": amounts.groupby(times.day).cumsum()})
    assert read_dataframe(frame, step="1D")["precip"].dropna().tolist() == [4.5] * 7


def test_format_step_uses_largest_exact_unit():
    names = [format_step(pd.Timedelta(step)) for step in ("1D", "1h", "3h", "30min")]
    assert names == ["day", "hour", "3 hours", "30 minutes"]
