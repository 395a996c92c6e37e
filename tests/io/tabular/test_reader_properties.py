"""Property-based tests of the table reader: causality, round trips and malformed input."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.io.reader import read_observations
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle


def make_settings(max_examples):
    return settings(
        max_examples=max_examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def inject_faults(frame, seed, start=0):
    """Return a copy of `frame` with spikes, stuck values and gaps from row `start` on."""
    rng, frame = np.random.default_rng(seed), frame.copy()
    for name in frame.columns[1:]:
        for row in rng.integers(start, len(frame), 6):
            frame.loc[row, name] += rng.choice([-35, -20, 20, 35, np.nan])
        row = rng.integers(start, len(frame))
        frame.loc[row : row + 40, name] = frame.loc[row, name]
    return frame


@make_settings(25)
@given(st.integers(0, 999), st.integers(100, 700), st.booleans())
def test_quality_control_is_causal(generate_daily_weather, seed, row, is_hourly):
    frame = inject_faults(generate_daily_weather(seed=seed), seed)
    if is_hourly:
        frame["date"] = pd.date_range("2020-01-01", periods=len(frame), freq="h")
    frame = frame.rename(columns={"date": "time"})
    time = frame["time"][row]
    expected, *variants = (
        read_observations(table.assign(site="A"), ReadOptions()).truncate(time)
        for table in (frame, inject_faults(frame, seed + 1, row + 1), frame[: row + 1])
    )
    for actual in variants:
        assert actual.get_causal_values().identical(expected.get_causal_values())
        assert actual.get_verification_values().identical(expected.get_verification_values())
        assert actual.get_training_values().identical(expected.get_training_values())
        assert actual.find_unusable_variables() == expected.find_unusable_variables()


@make_settings(10)
@given(st.integers(0, 999), st.integers(2, 28))
def test_daily_resampling_is_causal(generate_daily_weather, seed, day):
    hours = pd.date_range("2020-01-01", periods=730, freq="h")
    frame = pd.DataFrame({"time": hours, "temp (C)": generate_daily_weather(seed=seed)["tmin"]})
    expected, actual = (
        read_observations(table, ReadOptions(step="1D"))
        .truncate(pd.Timestamp(2020, 1, day))
        .get_causal_values()
        for table in (
            inject_faults(frame, seed),
            inject_faults(inject_faults(frame, seed), seed + 1, 24 * day),
        )
    )
    assert expected.identical(actual)


@make_settings(12)
@given(st.integers(0, 999), st.integers(-40, 33), st.sampled_from(["csv", "xlsx", "parquet"]))
def test_exported_table_round_trips(generate_daily_weather, tmp_path, seed, mean, suffix):
    site_frames = [
        inject_faults(generate_daily_weather(150, mean, seed + i), seed).assign(station=site)
        for i, site in enumerate(["01", "B"])
    ]
    frame = pd.concat(site_frames).assign(lat=34.5, Rain=2.5, Sunshine=7.25)
    names = {"tmax": "tmax (C)", "tmin": "tmin (C)", "precip": "precip (mm)"}
    expected = read_observations(frame.rename(columns=names), ReadOptions()).to_pandas()
    path = tmp_path / f"clean.{suffix}"
    getattr(expected, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    pd.testing.assert_frame_equal(read_observations(path, ReadOptions()).to_pandas(), expected)


TEMPERATURE_UNITS = {
    "°C": (1, 0),
    "F": (1.8, 32),
    "deg F": (1.8, 32),
    "K": (1, 273.15),
    "0.1 C": (10, 0),
}
DEPTH_UNITS = {"mm": 1, "in": 1 / 25.4, "cm": 0.1, "tenths of mm": 10}
HEADER_VARIANTS = [
    ("tmax", "tmin", "precip"),
    ("Max Temp", "Min Temp", "Rainfall"),
    ("HIGH", "LOW", "PRCP"),
]
DATE_FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d %b %Y",
    "%Y%m%d",
    ("%Y", "%m", "%d"),
    ("%Y", "%b", "%d"),
]


@make_settings(120)
@given(st.data())
def test_values_are_invariant_to_layout_and_units(generate_daily_weather, tmp_path, data):
    def draw_choice(*choices):
        return data.draw(st.sampled_from(choices))

    frame = generate_daily_weather(45, draw_choice(-20, 10, 30), data.draw(st.integers(0, 99)))
    frame.loc[7, "tmax"] = frame.loc[9, "precip"] = np.nan
    temperature_unit = draw_choice(*TEMPERATURE_UNITS)
    depth_unit = draw_choice(*DEPTH_UNITS)
    date_format = draw_choice(*DATE_FORMATS)
    scale, offset = TEMPERATURE_UNITS[temperature_unit]
    header_template = draw_choice("{} ({})", "{} [{}]", "{}({})")
    headers = [
        header_template.format(*pair)
        for pair in zip(
            draw_choice(*HEADER_VARIANTS),
            (temperature_unit, temperature_unit, depth_unit),
            strict=True,
        )
    ]
    values = (
        frame["tmax"] * scale + offset,
        frame["tmin"] * scale + offset,
        frame["precip"] * DEPTH_UNITS[depth_unit],
    )
    separator = draw_choice(",", ";", "\t", "|", "spaces", "xlsx")
    decimal_mark = draw_choice(".", ",") if separator != "," else "."
    missing_marker = draw_choice("", "NA", "-9999", "-")
    date_columns = (
        {"Date": date_format}
        if isinstance(date_format, str)
        else dict(zip(("Year", "Month", "Day"), date_format, strict=True))
    )
    raw_table = pd.DataFrame(
        {name: frame["date"].dt.strftime(template) for name, template in date_columns.items()}
    )
    for name, column in zip(headers, values, strict=True):
        raw_table[name] = [
            missing_marker if np.isnan(v) else f"{v:.4f}".replace(".", decimal_mark) for v in column
        ]
    raw_table = raw_table[data.draw(st.permutations(list(raw_table)))]
    raw_table = draw_choice(
        raw_table,
        raw_table[::-1],
        raw_table.sample(frac=1, random_state=0),
        pd.concat([raw_table, raw_table[:5]]),
    )
    rows = [list(raw_table), *raw_table.to_numpy().tolist()]
    rows = (
        draw_choice([], [["Farm weather"], []])
        + rows
        + draw_choice([], [[], ["Checked by the observer"]])
    )
    path = tmp_path / "sheet"
    if separator == "xlsx":
        pd.DataFrame(map(pd.Series, rows)).to_excel(
            path := path.with_suffix(".xlsx"), index=False, header=False
        )
    elif separator == "spaces":
        path.write_text(
            "\n".join("".join(value.rjust(26) for value in row) for row in rows), "utf-8"
        )
    else:
        path.write_text("\n".join(separator.join(row) for row in rows), "utf-8")
    actual = read_observations(path, ReadOptions()).to_pandas()
    assert actual["time"].tolist() == frame["date"].tolist()
    np.testing.assert_allclose(
        actual[list(HEADER_VARIANTS[0])], frame[list(HEADER_VARIANTS[0])], atol=0.002
    )


TEXT_FRAGMENTS = [
    *',;\t\n" -/:.0',
    "date",
    "time",
    "year",
    "tmax",
    "rain",
    "2024-01-05",
    "13/01/24",
    "1e999",
    "T",
]


@make_settings(150)
@given(
    st.lists(
        st.tuples(st.integers(0, 150), st.integers(0, 12), st.sampled_from(TEXT_FRAGMENTS)),
        max_size=6,
    )
)
def test_corrupted_text_is_read_or_raises_input_error(tmp_path, edits):
    text = "site,date,tmax,rain\n" + "".join(
        f"A,2024-01-0{day},1{day}.5,0\n" for day in range(1, 7)
    )
    for start, length, fragment in edits:
        text = text[:start] + fragment + text[start + length :]
    (tmp_path / "damaged.csv").write_text(text)
    try:
        observations = read_observations(tmp_path / "damaged.csv", ReadOptions())
        message = format_diagnostics(observations.diagnostics, MessageStyle("cli"))[0]
    except InputError as error:
        message = str(error)
    assert "damaged.csv" in message
