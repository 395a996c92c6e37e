"""Dates, zones, units and positions that a file states indirectly, or contradicts."""

import numpy as np
import pandas as pd
import pytest

import localcast
from localcast.core.errors import InputError
from localcast.io.tabular.coordinate_parser import parse_angle

DAYS = pd.date_range("2023-02-15", periods=60)
HOURS = pd.date_range("2024-01-10", periods=48, freq="h")


def add_date_components(daily_frame, dates):
    components = {
        "Year": daily_frame["date"].dt.year,
        "Month": daily_frame["date"].dt.month,
        "Day": daily_frame["date"].dt.day,
    }
    return daily_frame.assign(date=dates, **components)


def test_date_components_repair_swapped_day_and_month(read_dataframe, generate_daily_weather):
    daily_frame = generate_daily_weather(366, start="2012-01-01")
    dates = daily_frame["date"].dt
    date_text = dates.strftime("%Y-%m-%d").where(dates.day > 12, dates.strftime("%Y-%d-%m"))
    pd.testing.assert_frame_equal(
        read_dataframe(add_date_components(daily_frame, date_text)), read_dataframe(daily_frame)
    )
    ambiguous = add_date_components(daily_frame, dates.strftime("%d/%m/%Y"))[:9]
    pd.testing.assert_frame_equal(read_dataframe(ambiguous), read_dataframe(daily_frame[:9]))


def test_dates_conflicting_with_components_are_rejected(read_dataframe, generate_daily_weather):
    daily_frame = generate_daily_weather(60)
    shifted = add_date_components(daily_frame, daily_frame["date"] + pd.Timedelta("1D"))
    with pytest.raises(InputError, match=r"columns={'date': 'ignore'}"):
        read_dataframe(shifted)
    assert read_dataframe(shifted, columns={"date": "ignore"})["time"][0] == daily_frame["date"][0]
    assert read_dataframe(shifted, columns={"date": "date"})["time"][0] == daily_frame["date"][1]


def test_hydrological_year_is_not_a_date_conflict(read_dataframe, generate_daily_weather):
    daily_frame = generate_daily_weather(400)
    components = add_date_components(daily_frame, daily_frame["date"])
    components["Year"] += components["Month"] >= 10
    pd.testing.assert_frame_equal(read_dataframe(components), read_dataframe(daily_frame))


@pytest.mark.parametrize(
    "zone", ["Asia/Kolkata", "Europe/Berlin", "America/Denver", "Pacific/Auckland"]
)
def test_local_midnight_in_utc_keeps_local_date(read_dataframe, zone):
    frame = pd.DataFrame({"date": DAYS.tz_localize(zone).tz_convert("UTC"), "tmax": 20.5})
    assert read_dataframe(frame)["time"].tolist() == list(DAYS)


def test_evening_utc_timestamp_requires_timezone_or_position(read_dataframe):
    frame = pd.DataFrame({"date": DAYS.tz_localize("Asia/Dhaka").tz_convert("UTC"), "tmax": 20.5})
    with pytest.raises(InputError, match="`timezone`"):
        read_dataframe(frame)
    assert read_dataframe(frame, timezone="Asia/Dhaka")["time"][0] == DAYS[0]
    assert read_dataframe(frame.assign(lat=23.8, lon=90.4))["time"][0] == DAYS[0]
    assert read_dataframe(frame.assign(lat=51.5, lon=0))["time"][0] == DAYS[0] - pd.Timedelta("1D")


@pytest.mark.parametrize(
    ("header", "timestamps"),
    [
        ("Date", DAYS.strftime("%Y-%m-%d 24:00")),
        ("Period end", (DAYS + pd.Timedelta("1D")).strftime("%Y-%m-%d 00:00")),
        ("Period end", DAYS.strftime("%Y-%m-%d")),
    ],
)
def test_end_of_day_timestamp_keeps_its_date(read_dataframe, header, timestamps):
    assert read_dataframe(pd.DataFrame({header: timestamps, "tmax": 20.5}))[
        "time"
    ].tolist() == list(DAYS)


def test_five_digit_ordinal_dates_are_not_parsed_as_serials(read_dataframe):
    days = pd.date_range("1998-12-20", periods=30)
    assert read_dataframe(pd.DataFrame({"date": days.strftime("%y%j"), "tmax": 1.5}))[
        "time"
    ].tolist() == list(days)


@pytest.mark.parametrize(
    ("header", "offset_hours"),
    [
        ("Time (EST)", -5),
        ("time_JST", 9),
        ("Date Time (IST)", 5.5),
        ("Time (UTC+5:45)", 5.75),
        ("Timestamp [Asia/Tokyo]", 9),
        ("Time (CST/CDT)", -6),
    ],
)
def test_zone_in_header_shifts_times_to_utc(read_dataframe, header, offset_hours):
    actual = read_dataframe(pd.DataFrame({header: HOURS, "temp": 1.5}))
    assert actual["time"][0] == HOURS[0] - pd.Timedelta(hours=offset_hours)


def test_time_column_may_be_named_by_zone_abbreviation(read_dataframe):
    hours = HOURS + pd.DateOffset(months=6)
    frame = pd.DataFrame(
        {"Date": hours.strftime("%Y-%m-%d"), "MST": hours.strftime("%H:%M"), "temp": 1.5}
    )
    assert read_dataframe(frame)["time"][0] == hours[0] + pd.Timedelta("7h")


def test_abbreviation_follows_dst_transition_in_data(read_dataframe):
    utc = pd.date_range("2024-03-30", periods=72, freq="h", tz="UTC")
    frame = pd.DataFrame(
        {"Time (CET)": utc.tz_convert("Europe/Berlin").tz_localize(None), "temp": 1.5}
    )
    assert read_dataframe(frame)["time"].tolist() == list(utc.tz_localize(None))


@pytest.mark.parametrize("is_in_values", [False, True])
def test_ambiguous_abbreviation_requires_timezone(read_dataframe, is_in_values):
    times = (
        {"Time": HOURS.strftime("%Y-%m-%d %H:%M CST")} if is_in_values else {"Time (CST)": HOURS}
    )
    frame = pd.DataFrame(times | {"temp": 1.5})
    with pytest.raises(InputError, match="`timezone`"):
        read_dataframe(frame)
    assert read_dataframe(frame, timezone="Asia/Shanghai")["time"][0] == HOURS[0] - pd.Timedelta(
        "8h"
    )


@pytest.mark.parametrize(
    ("title", "footer"),
    [
        ("Temperature (F), Rain (in), Wind speed (mph)\n", ""),
        ("Temperatures in degrees Fahrenheit\nPrecipitation: inches\nWind in mph\n", ""),
        ("Units: imperial\n", ""),
        ("", "\nAll values in °F and inches and mph\n"),
    ],
)
def test_units_are_read_from_title_or_footer(read_dataframe, title, footer):
    actual = read_dataframe(
        f"{title}Date,Tmax,Rain,Wind\n2024-01-13,32,0.5,10\n2024-01-14,23,0,5\n{footer}"
    )
    assert actual.loc[0, ["tmax", "precip", "wind_speed"]].tolist() == [0, 12.7, 4.4704]


def generate_daily_frame(weather):
    rng, daily_frame = np.random.default_rng(0), weather(240, start="2018-03-01")
    return daily_frame.assign(
        wind_speed=rng.gamma(6, 0.5, 240).round(1),
        pressure=rng.normal(1013, 6, 240).round(1),
        humidity=rng.uniform(30, 99, 240).round(),
    )


@pytest.mark.parametrize("rows", [slice(120), slice(120, None)])
@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("tmax", lambda celsius: (celsius * 1.8 + 32).round()),
        ("precip", lambda mm: (mm / 25.4).round(2)),
        ("precip", lambda mm: (mm * 10).round()),
        ("wind_speed", lambda speed: (speed * 3.6).round(1)),
    ],
)
def test_unit_change_within_column_is_rejected(
    read_dataframe, generate_daily_weather, name, convert, rows
):
    daily_frame = generate_daily_frame(generate_daily_weather)[["date", name]]
    daily_frame.iloc[rows, 1] = convert(daily_frame.iloc[rows, 1])
    with pytest.raises(InputError, match=r"change its unit near 2018-0[67]"):
        read_dataframe(daily_frame)


@pytest.mark.parametrize(
    ("name", "factor"), [("pressure", 1 / 33.86389), ("pressure", 100), ("humidity", 0.01)]
)
def test_units_with_disjoint_ranges_are_converted(
    read_dataframe, generate_daily_weather, name, factor
):
    daily_frame = generate_daily_frame(generate_daily_weather)
    mixed = daily_frame.assign(
        **{name: daily_frame[name].where(daily_frame.index < 150, daily_frame[name] * factor)}
    )
    np.testing.assert_allclose(read_dataframe(mixed)[name], daily_frame[name], atol=0.01)


def test_cold_winter_in_integer_fahrenheit_is_rejected(read_dataframe):
    lows = (15 + np.random.default_rng(0).normal(0, 5, len(DAYS))).round()
    with pytest.raises(InputError, match=r"units={'tmin': 'degF'}"):
        read_dataframe(pd.DataFrame({"Date": DAYS, "Low": lows}))


def test_unstated_kilometres_per_hour_is_detected_or_rejected(read_dataframe):
    speeds = np.random.default_rng(0).gamma(4, 2.1, len(HOURS)).round(1)
    frame = pd.DataFrame({"time": HOURS, "wind_speed": speeds})
    with pytest.raises(InputError, match=r"units={'wind_speed': 'km/h'}"):
        read_dataframe(frame)
    np.testing.assert_allclose(
        read_dataframe(frame.assign(gust=speeds * 2.5))["wind_speed"], speeds / 3.6, atol=1e-5
    )
    knots = np.arange(len(HOURS)) % 9
    converted = read_dataframe(frame.assign(wind_speed=(knots * 1.852).round(1)))
    np.testing.assert_allclose(converted["wind_speed"], knots * 0.5144, atol=0.02)


def test_daily_wind_direction_is_speed_weighted_and_ignores_calm(read_dataframe):
    speeds = np.tile([0] * 12 + [1] * 6 + [3] * 6, 2)
    directions = np.tile([0] * 12 + [90] * 6 + [180] * 6, 2)
    frame = pd.DataFrame({"time": HOURS, "wind_speed": speeds, "wind_direction": directions})
    assert read_dataframe(frame)["wind_direction"].count() == 24
    expected = 180 - np.degrees(np.arctan(1 / 3))
    assert read_dataframe(frame, step="1D")["wind_direction"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("95-15.00 W", -95.25),
        ("N 46° 30' 36\"", 46.51),
        ("34°05.4′N", 34.09),  # noqa: RUF001
        ("+52:06:00", 52.1),
        ("-000:30:00", -0.5),
        ("74.8 W", -74.8),
        ("33.9S", -33.9),
        ("-9,5", -9.5),
        ("12 30 00 E", 12.5),
    ],
)
def test_angles_are_parsed_in_titles_and_values(read_dataframe, text, expected):
    assert parse_angle(text) == pytest.approx(expected)
    rows = "Date;Tmax\n2024-01-13;1\n2024-01-14;2\n"
    assert read_dataframe(f"Longitude: {text}   Elevation: 12 m\n{rows}")["lon"][
        0
    ] == pytest.approx(expected)
    assert read_dataframe(pd.DataFrame({"date": DAYS, "tmax": 1.5, "lon": text}))["lon"][
        0
    ] == pytest.approx(expected)


def test_position_options_require_single_site(read_dataframe, generate_daily_weather):
    daily_frame = generate_daily_weather(40)
    actual = read_dataframe(daily_frame.assign(lat=1), position="34.1,74.8", elevation=1587)
    assert actual.loc[0, ["lat", "lon", "elevation"]].tolist() == [34.1, 74.8, 1587]
    with pytest.raises(InputError, match="one site"):
        read_dataframe(
            pd.concat([daily_frame.assign(site="a"), daily_frame.assign(site="b")]),
            position="34,74",
        )


def test_custom_column_keeps_first_unit():
    first = pd.DataFrame({"date": DAYS[:30], "Soil temp (°F)": 50.0})
    second = pd.DataFrame({"date": DAYS[30:], "Soil temp (°C)": 20.0})
    values = localcast.read([first, second]).to_xarray()["soil_temp"]
    assert values.attrs["units"] == "degF"
    np.testing.assert_allclose(values[0, [0, -1]], [50, 68])
    with pytest.raises(InputError, match="was in °F before"):
        localcast.read([first, second.set_axis(["date", "Soil temp (mm)"], axis=1)])


@pytest.mark.parametrize("header", ["Probe 1 (°F)", "probe1_degF", "Probe 1, °F (S/N: 7)"])
def test_mapped_column_keeps_header_unit(read_dataframe, header):
    assert (
        read_dataframe(pd.DataFrame({"date": DAYS, header: 41.0}), columns={header: "temp"})[
            "temp"
        ][0]
        == 5
    )


def test_site_name_with_distant_positions_is_rejected(read_dataframe, generate_daily_weather):
    daily_frame = generate_daily_weather(60).assign(station="Farm", lat=34.1, lon=74.8)
    frames = [daily_frame[:30], daily_frame[30:].assign(lat=37.6)]
    with pytest.raises(InputError, match="different names"):
        read_dataframe(frames)
    assert len(read_dataframe(frames, position="34.1,74.8")) == 60
