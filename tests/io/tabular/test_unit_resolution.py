"""Detection and conversion of units, and their reuse through the inferred schema."""

import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.data.units import convert_units
from localcast.io.reader import read_observations
from localcast.reporting.messages.errors import render_diagnostic_errors


def to_customary_units(frame):
    return frame.assign(
        tmax=frame["tmax"] * 1.8 + 32,
        tmin=frame["tmin"] * 1.8 + 32,
        precip=frame["precip"] / 25.4,
    )


def assert_values_close(actual, expected):
    columns = ["tmax", "tmin", "precip"]
    np.testing.assert_allclose(actual[columns], expected[columns], atol=1e-5)


def get_stored_options(source, **options):
    """Return the options that a model would store for `source`, after a JSON round trip."""
    stored = asdict(read_observations(source, ReadOptions(**options)).read_options)
    return ReadOptions(**json.loads(json.dumps(stored)))


def test_convert_units_handles_offsets_and_differences():
    np.testing.assert_allclose(convert_units(np.array([-40, 100]), "degC", "degF"), [-40, 212])
    assert convert_units(25.4, "mm", "inch") == pytest.approx(1)
    assert convert_units(5, "delta_degC", "delta_degF") == pytest.approx(9)


@pytest.mark.parametrize("mean", [-25, 0, 14, 27])
def test_unstated_units_default_to_metric_with_diagnostic(generate_daily_weather, mean):
    observations = read_observations(generate_daily_weather(mean=mean), ReadOptions())
    assert_values_close(observations.to_pandas(), generate_daily_weather(mean=mean))
    diagnostic = observations.diagnostics[1]
    assert diagnostic.code == "units_assumed"
    assert diagnostic.parameters["basis"] == "metric_default"
    assert diagnostic.parameters["variables_by_unit"] == {"°C": ["tmax", "tmin"], "mm": ["precip"]}
    assert diagnostic.parameters["variables_by_unit"] == {"°C": ["tmax", "tmin"], "mm": ["precip"]}


@pytest.mark.parametrize("mean", [2, 14, 27])
def test_detected_fahrenheit_implies_inches(read_dataframe, generate_daily_weather, mean):
    assert_values_close(
        read_dataframe(to_customary_units(generate_daily_weather(mean=mean))),
        generate_daily_weather(mean=mean),
    )


def test_kelvin_is_detected(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather()
    assert_values_close(
        read_dataframe(frame.assign(tmax=frame["tmax"] + 273.15, tmin=frame["tmin"] + 273.15)),
        frame,
    )


@pytest.mark.parametrize(("days", "mean"), [(40, 10), (60, 9), (730, -7)])
def test_cold_fahrenheit_requires_units_option(read_dataframe, generate_daily_weather, days, mean):
    frame = generate_daily_weather(days, mean)
    frame["precip"] = (frame["precip"] / 25.4).round(2) * 25.4
    with pytest.raises(InputError, match=r"units={'tm..': 'degF'}"):
        read_dataframe(to_customary_units(frame))
    assert_values_close(read_dataframe(to_customary_units(frame), units={"tmax": "F"}), frame)


def test_ambiguous_or_inconsistent_units_are_rejected(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather()
    with pytest.raises(InputError, match=r"units={'precip': 'inch'}"):
        read_dataframe(frame.assign(precip=(frame["precip"] / 25.4).round(2)))
    with pytest.raises(InputError, match=r"units={'precip': 'mm'}"):
        read_dataframe(to_customary_units(frame).assign(precip=frame["precip"]))
    with pytest.raises(InputError, match=r"0\.1 degC"):
        read_dataframe(frame.assign(tmax=frame["tmax"] * 10, tmin=frame["tmin"] * 10))
    with pytest.raises(InputError, match="impossible in °C"), render_diagnostic_errors():
        read_dataframe(to_customary_units(frame).rename(columns={"tmax": "tmax (°C)"}))
    with pytest.raises(InputError, match="in °F at other times"):
        read_dataframe(pd.concat([to_customary_units(frame[:365]), frame[365:]]))


def test_later_values_do_not_change_unit_detection(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather(1000)
    changed = frame.copy()
    changed.loc[600:, ["tmax", "tmin", "precip"]] += 100
    assert_values_close(read_dataframe(changed)[:600], frame[:600])


def test_missing_codes_are_not_detected_as_fahrenheit(read_dataframe, generate_daily_weather):
    frame = generate_daily_weather()
    coded = frame.copy()
    coded.loc[::10, ["tmax", "tmin", "precip"]] = [99.9, -99.9, 99.9]
    frame.loc[::10, ["tmax", "tmin", "precip"]] = np.nan
    assert_values_close(read_dataframe(coded), frame[1:])


def test_pressure_and_fraction_units_are_detected_from_magnitude(read_dataframe):
    actual = read_dataframe(
        "date,pressure,rh\n" + "".join(f"2024-01-0{d},29.53,0.{d}\n" for d in range(1, 9))
    )
    assert actual.loc[0, ["pressure", "humidity"]].tolist() == pytest.approx([1000, 10], abs=0.01)
    assert "station_pressure" in read_dataframe("date,pressure\n2024-01-01,841\n2024-01-02,843\n")


@pytest.mark.parametrize("mean", [-45, 39])
def test_clean_table_is_read_as_metric_at_extreme_temperatures(
    read_dataframe, generate_daily_weather, mean
):
    frame = generate_daily_weather(40, mean + 10).rename(columns={"date": "time"}).assign(site="A")
    assert_values_close(read_dataframe(frame), frame)


def test_short_file_is_read_with_inferred_schema(generate_daily_weather):
    frame = generate_daily_weather()
    source = to_customary_units(frame).assign(date=frame["date"].dt.strftime("%d/%m/%Y"))
    options = get_stored_options(source)
    later_data = read_observations(source[365:370].assign(sunshine=3), options).to_pandas()
    assert_values_close(later_data, frame[365:370])
    assert later_data["time"].tolist() == frame["date"][365:370].tolist()


@pytest.mark.parametrize("user_options", [{}, {"units": {"tmax": "degF"}, "day_first": True}])
def test_stated_units_and_date_order_override_inferred_schema(
    read_dataframe, generate_daily_weather, user_options
):
    frame = generate_daily_weather()
    options = get_stored_options(
        to_customary_units(frame).assign(date=frame["date"].dt.strftime("%d/%m/%Y")), **user_options
    )
    stated = frame.rename(columns={"tmax": "tmax (C)", "tmin": "tmin (C)", "precip": "precip (mm)"})
    stated["date"] = stated["date"].dt.strftime("%m/%d/%Y")
    for later_data in (stated[:20], read_dataframe(frame[:20])):
        actual = read_observations(later_data, options).to_pandas()
        assert_values_close(actual, frame[:20])
        assert actual["time"].tolist() == frame["date"][:20].tolist()


def test_unit_system_change_overrides_inferred_schema(write_text_file):
    header = "STATION,DATE,PRCP,TMAX\n"
    days = "USW00000001,2021-07-01,{},{}\nUSW00000001,2021-07-02,0.0,{}\n"
    options = get_stored_options(write_text_file(header + days.format("0.25", 86, 77)))
    later_data = read_observations(
        write_text_file(header + days.format("6.4", 30.6, 25.6)), options
    ).to_pandas()
    assert later_data.loc[0, ["tmax", "precip"]].tolist() == [30.6, 6.4]


def test_stored_timezone_applies_to_local_files_but_not_clean_table():
    times = pd.date_range("2024-01-01", periods=48, freq="h")
    frame = pd.DataFrame({"Date": times, "Temp": times.hour})
    first = read_observations(frame, ReadOptions(timezone="Asia/Tokyo"))
    for later_data in (frame, first.to_pandas()):
        reread = read_observations(later_data, first.read_options)
        pd.testing.assert_frame_equal(reread.to_pandas(), first.to_pandas())
        assert reread.timezone == "Asia/Tokyo"


def test_later_reports_are_aligned_to_stored_step():
    times = pd.date_range("2024-01-01", periods=48, freq="h")
    options = get_stored_options(pd.DataFrame({"Date": times, "Temp": 5.0}))
    for later_data in (
        times[::3],
        times[:1],
        pd.date_range("2024-01-01", periods=12, freq="30min"),
    ):
        assert read_observations(
            pd.DataFrame({"Date": later_data, "Temp": 5.0}), options
        ).step == pd.Timedelta("1h")


def test_clean_header_with_stored_fahrenheit_requires_units_option(generate_daily_weather):
    frame = generate_daily_weather().rename(columns={"date": "time"}).assign(site="A")
    options = get_stored_options(to_customary_units(frame))
    with pytest.raises(InputError, match="as in a clean table"):
        read_observations(frame[:10], options)
    assert_values_close(
        read_observations(
            frame[:10], replace(options, units={"tmax": "C", "precip": "mm"})
        ).to_pandas(),
        frame[:10],
    )
