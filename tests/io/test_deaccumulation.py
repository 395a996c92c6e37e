"""Deaccumulation recovers the same amounts from every accumulation convention."""

import numpy as np
import pandas as pd
import pytest
from era5 import accumulate_daily, make_era5_grid

import localcast
from localcast.api.facade import unwrap_facade
from localcast.core.errors import InputError
from localcast.data.units import parse_unit
from localcast.io.reader import read_observations

TIMEZONE = "Europe/Vienna"


def generate_rain(seed=0, start="2024-03-15", days=32, freq="h"):
    """Return showers in mm, by the UTC end of each step. The first two days are dry."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(
        start, end=pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz="UTC"
    )
    wetness = pd.Series(rng.normal(size=len(times))).ewm(alpha=0.3).mean().to_numpy()
    amounts = np.where(wetness > 0.55, 0.2 * rng.integers(1, 15, len(times)), 0)
    return pd.Series(np.where(times < times[0] + pd.Timedelta("2D"), 0, amounts), times).round(1)


def accumulate_by_label(rain, labels):
    return rain.groupby(np.asarray(labels)).cumsum()


def get_local_period_times(rain, zone=TIMEZONE):
    return (rain.index - pd.Timedelta("1s")).tz_convert(zone).tz_localize(None)


def add_dropouts(rain):
    totals = 850 + rain.cumsum()
    is_midday = (rain.index.hour.isin([10, 11])) & (rain.index.day % 9 == 0)
    return totals.mask(is_midday, 0)


def add_special_reports(rain):
    partial = (rain[rain > 0] / 2).round(1)
    return pd.concat([rain, partial.set_axis(partial.index - pd.Timedelta("23min"))]).sort_index()


def shorten_interval(rain):
    first_half, second_half = rain[: len(rain) // 2], rain[len(rain) // 2 :]
    quarters = [
        second_half.set_axis(second_half.index - pd.Timedelta(minutes=m)) / 4
        for m in (0, 15, 30, 45)
    ]
    return pd.concat([first_half, *quarters]).sort_index()


# Maps each name to a header that states the convention, and a function that encodes amounts in it.
CONVENTIONS = {
    "step": ("Rain (mm)", lambda rain: rain),
    "rate": ("Rain rate (mm/h)", lambda rain: rain),
    "rate per second": ("Rain (mm s-1)", lambda rain: rain / 3600),
    "local midnight": (
        "Daily Rain (mm)",
        lambda rain: accumulate_by_label(rain, get_local_period_times(rain).date),
    ),
    "midnight row opens the day": (
        "dailyrainmm",
        lambda rain: accumulate_by_label(rain, rain.index.tz_convert(TIMEZONE).date),
    ),
    "09:00": (
        "Rain since 9am (mm)",
        lambda rain: accumulate_by_label(
            rain, (get_local_period_times(rain) - pd.Timedelta("9h")).date
        ),
    ),
    "00 UTC": (
        "Precip. Accum. (mm)",
        lambda rain: accumulate_by_label(rain, get_local_period_times(rain, "UTC").date),
    ),
    "month": (
        "Monthly Rain (mm)",
        lambda rain: accumulate_by_label(rain, get_local_period_times(rain).to_period("M")),
    ),
    "counter with dropouts": ("Total Rain (mm)", add_dropouts),
    "rolling 24 hours": ("Rain 24h (mm)", lambda rain: rain.rolling(24, min_periods=1).sum()),
    "rolling 6 hours": ("rain_last_6h", lambda rain: rain.rolling(6, min_periods=1).sum()),
    "METAR specials": ("Precipitation (mm)", add_special_reports),
    "shortened interval": ("Rain (mm)", shorten_interval),
}


def build_frame(values, header="Rain (mm)", zone=TIMEZONE):
    times = values.index.tz_convert(zone).tz_localize(None)
    return pd.DataFrame({"Time": times, header: values.round(9).to_numpy()})


def read_rain(source, **options):
    return localcast.read(source, **options).to_pandas().set_index("time")["precip"]


def assert_daily_totals(frame, rain, **options):
    actual = read_rain(frame, timezone=TIMEZONE, step="1D", **options)
    expected = rain.groupby(get_local_period_times(rain).normalize()).sum()[2:-1]
    np.testing.assert_allclose(actual.reindex(expected.index), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_conventions_give_same_daily_totals_across_dst_change(convention, seed):
    header, encode = CONVENTIONS[convention]
    rain = generate_rain(seed, ("2024-03-15", "2024-10-12")[seed % 2])
    has_neutral_header = seed >= 2 and "rate" not in convention
    frame = build_frame(encode(rain), "Rain (mm)" if has_neutral_header else header)
    if convention == "shortened interval":
        frame["Time"] = encode(rain).index
    assert_daily_totals(frame, rain)


@pytest.mark.parametrize("freq", ["5min", "h", "3h"])
@pytest.mark.parametrize("header", ["Rain", "Total Rain", "Daily Rain", "Rain 24h"])
def test_step_amounts_override_header_hint(header, freq):
    rain = generate_rain(1, freq=freq, days=60 if freq == "3h" else 12)
    np.testing.assert_allclose(read_rain(build_frame(rain, header, "UTC")), rain)


def test_local_resets_are_detected_in_utc_times():
    rain = generate_rain(5, "2024-10-01", days=60)
    frame = build_frame(CONVENTIONS["local midnight"][1](rain), zone="UTC")
    np.testing.assert_allclose(read_rain(frame), rain, atol=1e-6)


def test_convention_is_inferred_per_file_and_site():
    rain = generate_rain(2)
    totals = CONVENTIONS["00 UTC"][1](rain)
    is_early = rain.index <= "2024-04-01"
    files = [build_frame(part, zone="UTC") for part in (rain[is_early], totals[~is_early])]
    np.testing.assert_allclose(read_rain(files), rain, atol=1e-6)
    sites = [
        build_frame(values, zone="UTC").assign(Station=name)
        for name, values in (("A", rain), ("B", totals))
    ]
    np.testing.assert_allclose(read_rain(pd.concat(sites)), np.tile(rain, 2), atol=1e-6)


def test_counter_jitter_spikes_and_restart_add_no_precipitation():
    totals = [50.0] * 30 + [51, 50.9, 51, 50.9, 51, 6553.5, 51, 51, 53, 53, 0, 0, 0.4] + [0.4] * 30
    times = pd.date_range("2024-01-01", periods=len(totals), freq="h", tz="UTC")
    actual = read_rain(build_frame(pd.Series(totals, times), "Rain counter", "UTC"))
    assert actual[actual > 0].tolist() == [1, 2, 0.4]


def test_shortened_interval_is_binned_to_coarser_step():
    rain = generate_rain(3)
    np.testing.assert_allclose(read_rain(build_frame(shorten_interval(rain), zone="UTC")), rain)


def test_incompletely_covered_step_is_missing():
    values = shorten_interval(generate_rain(3))
    actual = read_rain(build_frame(values.drop(values.index[-7]), zone="UTC"))
    assert np.flatnonzero(actual.isna()).tolist() == [len(actual) - 2]


def test_daily_total_repeated_on_every_row_is_counted_once():
    rain = generate_rain(4)
    totals = rain.groupby(rain.index.date).transform("sum")
    actual = read_rain(build_frame(totals, "Daily rainfall", "UTC"), step="1D").dropna()
    np.testing.assert_allclose(actual, rain.groupby(rain.index.date).sum()[: len(actual)])
    assert len(actual) == 32
    with pytest.raises(InputError, match="`accumulation`"):
        read_rain(build_frame(totals, zone="UTC"))


def test_declared_accumulation_is_applied_and_stored():
    times = pd.date_range("2024-01-01", periods=5, freq="h", tz="UTC")
    frame = build_frame(pd.Series([0, 1, 1, 3, 3.0], times), zone="UTC")
    assert read_rain(frame).tolist() == [0, 1, 1, 3, 3]
    declared = localcast.read(frame, accumulation="running")
    assert declared.to_pandas()["precip"].tolist() == [0, 1, 0, 2, 0]
    reread = read_observations(frame, unwrap_facade(declared).read_options)
    assert reread.to_pandas()["precip"].tolist() == [0, 1, 0, 2, 0]
    with pytest.raises(InputError, match="rolling window"):
        read_rain(frame, accumulation="sometimes")


def test_most_exact_precipitation_column_is_selected():
    rain = generate_rain(1)
    frame = build_frame(rain * 7, "Rain Rate (mm/h)")
    frame["24 Hour Rainfall (mm)"] = rain.rolling(24, min_periods=1).sum().round().to_numpy()
    frame["Daily Rain (mm)"] = CONVENTIONS["local midnight"][1](rain).to_numpy()
    assert_daily_totals(frame, rain)


@pytest.mark.parametrize(
    "rows",
    [
        "Rain,Period over which rainfall was measured (days)|2,1|0,|,|48,3|1,1",
        "Rain,Remarks|2,|,|,|48,3-day total|1,",
        "Rain|2|S|S|48|1",
        "Rain|2|M|M|48A|1",
    ],
)
def test_multi_day_total_is_masked(read_dataframe, rows):
    dates = ["Date", *(f"2024-01-{day}" for day in range(11, 16))]
    text = "".join(f"{date},{row}\n" for date, row in zip(dates, rows.split("|"), strict=True))
    np.testing.assert_array_equal(read_dataframe(text)["precip"], [2, np.nan, np.nan, np.nan, 1])


def test_year_to_date_total_in_daily_rows_is_differenced(generate_daily_weather):
    daily_weather = generate_daily_weather()
    totals = daily_weather.groupby(daily_weather["date"].dt.year)["precip"].cumsum()
    np.testing.assert_allclose(
        read_rain(daily_weather.assign(precip=totals)), daily_weather["precip"], atol=1e-6
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mm s-1", "mm/s"),
        ("m s**-1", "m/s"),
        ("kg m-2 s-1", "mm/s"),
        ("kg/m^2/s", "mm/s"),
        ("mm/3hr", "mm/3hour"),
        ("in/hr", "inch/hour"),
        ("mm d⁻¹", "mm/day"),
        ("mms", "mm"),
        ("kg m-2", "mm"),
        ("mm/month", None),
    ],
)
def test_unit_parser_distinguishes_rates_from_depths(text, expected):
    assert parse_unit(text, "precip") == expected


def read_grid_rain(source, **options):
    return localcast.read(source, **options).to_xarray()["precip"].sortby("lat", ascending=False)


def test_era5_and_era5_land_conventions_are_inferred_per_file():
    dataset = make_era5_grid(steps=24 * 8, start="2024-01-01 01:00")
    files = [
        dataset.isel(valid_time=slice(96)),
        accumulate_daily(dataset).isel(valid_time=slice(96, None)),
    ]
    np.testing.assert_allclose(read_grid_rain(files), dataset["tp"] * 1000, atol=1e-3)


def test_forecast_run_total_is_differenced_across_midnight():
    dataset = make_era5_grid(lat=(24.0, 23.9), lon=(90.0, 90.1), steps=144)
    actual = read_grid_rain(
        dataset.assign(tp=dataset["tp"].cumsum("valid_time").assign_attrs(units="m"))
    )
    np.testing.assert_allclose(actual[1:], dataset["tp"][1:] * 1000, atol=1e-3)


@pytest.mark.parametrize("is_running", [False, True])
def test_era5_land_in_a_table_is_differenced(is_running):
    dataset = make_era5_grid(lat=[24.0], lon=[90.0], steps=240, start="2024-01-01 01:00")
    frame = (accumulate_daily(dataset) if is_running else dataset).to_dataframe().reset_index()
    np.testing.assert_allclose(read_rain(frame), dataset["tp"].squeeze() * 1000, atol=1e-3)


def test_grid_rate_and_declared_step_cover_whole_step():
    dataset = make_era5_grid(freq="3h")
    expected = dataset["tp"].to_numpy() * 1000
    np.testing.assert_allclose(read_grid_rain(dataset, accumulation="step"), expected, atol=1e-3)
    rates = dataset.assign(tp=(dataset["tp"] / 10800).assign_attrs(units="m s-1"))
    np.testing.assert_allclose(read_grid_rain(rates), expected, atol=1e-3)
