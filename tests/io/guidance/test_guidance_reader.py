"""Parsing, site matching and time alignment of guidance tables."""

import gzip

import numpy as np
import pandas as pd
import pytest
from era5 import get_diagnostics

import localcast
from localcast.api.facade import unwrap_facade
from localcast.core.errors import InputError
from localcast.io.guidance.reader import read_guidance

GUIDANCE_CSV = """
site,issue_time,time,tmax,precip,spread
Leh,2024-01-13,2024-01-14,1.5,0.0,0.5
Leh,2024-01-13,2024-01-15,2.5,1.2,0.75
Leh,2024-01-14,2024-01-15,3.5,4.0,0.25
"""


def make_observations(sites=("Leh",), step="1D", start="2024-01-01", **options):
    times = pd.date_range(start, periods=40, freq=step)
    rows = [(site, time, i % 7) for site in sites for i, time in enumerate(times)]
    return unwrap_facade(
        localcast.read(pd.DataFrame(rows, columns=["site", "time", "temp"]), **options)
    )


def make_run(issue_time, first_valid_time, duration_hours, step_hours=1, **values):
    times = pd.date_range(
        first_valid_time, periods=duration_hours // step_hours, freq=f"{step_hours}h"
    )
    return pd.DataFrame({"issue_time": pd.Timestamp(issue_time), "time": times, **values})


def format_dates(column):
    return list(column.dt.strftime("%m-%d"))


def test_standard_table_is_read_unchanged(write_text_file):
    path = write_text_file(GUIDANCE_CSV)
    guidance = read_guidance(path, make_observations())
    table = guidance.mean_table
    assert list(table) == ["site", "issue_time", "time", "tmax", "precip", "spread"]
    assert (guidance.variables, guidance.paths) == (("tmax", "precip", "spread"), (path,))
    assert format_dates(table["issue_time"]) == ["01-13", "01-13", "01-14"]
    assert format_dates(table["time"]) == ["01-14", "01-15", "01-15"]
    assert table["tmax"].dtype == np.float32
    assert list(table["tmax"]) == [1.5, 2.5, 3.5]
    overview = get_diagnostics(guidance)["guidance_read"]
    assert overview["first_issue_time"] == "2024-01-13T00:00:00"
    assert overview["last_issue_time"] == "2024-01-14T00:00:00"
    assert read_guidance(guidance, make_observations()) is guidance


@pytest.mark.parametrize(
    "text",
    [
        """
        Forecasts for Leh

        Station;Issued;Valid date;Lead (days);Max. Temp (°C);Rain (mm);Spread;Model;Lat
        LEH;14.01.2024;15.01.2024;1;3,5;4;0,25;GFS;34,1
        LEH;13.01.2024;14.01.2024;1;1,5;0;0,5;GFS;34,1
        LEH;13.01.2024;15.01.2024;2;2,5;1,2;0,75;GFS;34,1
        """,
        """
        forecast_date,target_date,tmax_forecast (F),tmax_obs,precip (cm),spread
        "Jan 13, 2024","Jan 14, 2024",34.7,30,0,0.5
        "Jan 13, 2024","Jan 15, 2024",36.5,31,0.12,0.75
        "Jan 14, 2024","Jan 15, 2024",38.3,31,0.4,0.25
        """,
        """
        issue_date\tforecast_date\ttmax\tprecip\tspread
        20240113\t20240114\t274.65\t0\t0.5
        20240113\t20240115\t275.65\t1.2\t0.75
        20240114\t20240115\t276.65\t4\t0.25
        """,
    ],
)
def test_header_date_and_unit_variants_give_same_table(write_text_file, text):
    expected = read_guidance(write_text_file(GUIDANCE_CSV), make_observations()).mean_table
    pd.testing.assert_frame_equal(
        read_guidance(write_text_file(text), make_observations()).mean_table, expected
    )


def test_file_formats_give_same_table(write_text_file, tmp_path):
    path = write_text_file(GUIDANCE_CSV)
    frame = pd.read_csv(path, parse_dates=["issue_time", "time"])
    frame.to_excel(tmp_path / "g.xlsx", index=False)
    frame.to_parquet(tmp_path / "g.parquet")
    (tmp_path / "g.gz").write_bytes(gzip.compress(path.read_bytes()))
    dataset = frame.set_index(["site", "issue_time", "time"]).to_xarray()
    dataset.to_netcdf(tmp_path / "g.nc")
    expected = read_guidance(path, make_observations()).mean_table
    for source in (frame, dataset, *tmp_path.glob("g.*")):
        pd.testing.assert_frame_equal(
            read_guidance(source, make_observations()).mean_table, expected
        )


@pytest.mark.parametrize(
    ("issue_time", "options", "expected"),
    [
        ("2024-01-13", {"timezone": "America/New_York"}, "01-13"),
        ("2024-01-13 20:00", {}, "01-13"),
        ("2024-01-13 20:00", {"timezone": "Asia/Kolkata"}, "01-14"),
        ("2024-01-13 20:00+05:30", {"timezone": "Asia/Kolkata"}, "01-13"),
        ("2024-01-13 02:00", {"timezone": "America/New_York"}, "01-12"),
        ("2024-01-13 02:59", {"timezone": "Asia/Kolkata", "day_ends": "08:30"}, "01-13"),
        ("2024-01-13 03:01", {"timezone": "Asia/Kolkata", "day_ends": "08:30"}, "01-14"),
    ],
)
def test_daily_issue_time_is_local_day_of_availability(
    write_text_file, issue_time, options, expected
):
    path = write_text_file(f"issue_time,time,tmax\n{issue_time},2024-01-16,1\n")
    assert format_dates(
        read_guidance(path, make_observations(**options)).mean_table["issue_time"]
    ) == [expected]


@pytest.mark.parametrize(("issue_time", "expected"), [("06:30", "06:30"), ("06:31", "07:30")])
def test_sub_daily_issue_time_rounds_up_to_next_step(issue_time, expected):
    hourly = make_observations(step="1h", start="2024-01-01 00:30")
    table = read_guidance(
        make_run(f"2024-01-02 {issue_time}", "2024-01-02", 12, temp=1.0), hourly
    ).mean_table
    assert set(table["issue_time"]) == {pd.Timestamp(f"2024-01-02 {expected}")}
    assert table["time"].min() == pd.Timestamp(f"2024-01-02 {expected}")


def test_latest_run_then_later_file_takes_precedence(write_text_file):
    header = "issue_time,time,tmax\n"
    first_path = write_text_file(
        header + "2024-01-13 18:00,2024-01-15,1\n2024-01-13 18:00,2024-01-16,2\n", "a.csv"
    )
    second_path = write_text_file(
        header + "2024-01-13 06:00,2024-01-15,3\n2024-01-13 18:00,2024-01-16,4\n", "b.csv"
    )
    assert list(
        read_guidance([first_path, second_path], make_observations()).mean_table["tmax"]
    ) == [
        1,
        4,
    ]


def test_hourly_runs_are_resampled_to_local_days():
    hours = np.arange(60.0)
    january_run = make_run("2024-01-13 05:00", "2024-01-13 06:00", 60, temp=hours / 2, precip=1.0)
    april_run = make_run("2024-04-13 05:00", "2024-04-13 06:00", 60, temp=hours / 2 + 1, precip=2.0)
    table = read_guidance(
        pd.concat([january_run, april_run]), make_observations(timezone="Asia/Kolkata")
    ).mean_table
    # The only complete day runs from 19:00 UTC, the run's hour 13, to hour 36.
    assert format_dates(table["time"]) == ["01-14", "01-15", "04-14", "04-15"]
    assert list(table.loc[0, ["tmax", "tmin", "temp", "precip"]]) == [18, 6.5, 12.25, 24]
    assert list(table.loc[2, ["tmax", "precip"]]) == [19, 48]
    assert table["precip"][[1, 3]].isna().all()


def test_hourly_runs_are_resampled_to_three_hourly_steps():
    hours = make_run("2024-01-02", "2024-01-02 01:00", 7, temp=np.arange(7.0), precip=1.0)
    table = read_guidance(hours, make_observations(step="3h")).mean_table.set_index("time")
    assert list(table.loc["2024-01-02 06:00", ["temp", "precip"]]) == [5, 3]


def test_multi_step_precipitation_becomes_rate():
    hourly = make_run("2024-01-02", "2024-01-02 01:00", 6, temp=1.0, precip=1.0)
    coarser = make_run("2024-01-02", "2024-01-02 09:00", 9, step_hours=3, temp=2.0, precip=6.0)
    table = read_guidance(pd.concat([hourly, coarser]), make_observations(step="1h")).mean_table
    np.testing.assert_array_equal(table["precip"], [1] * 6 + [np.nan] * 9)
    assert list(table["precip_rate"]) == [1] * 6 + [2] * 9
    assert list(table["temp"]) == pytest.approx([1] * 6 + [4 / 3, 5 / 3] + [2] * 7)
    assert "precip" not in read_guidance(coarser, make_observations(step="1h")).variables


def test_interpolation_stays_within_each_run():
    first_run = make_run(
        "2024-01-02", "2024-01-02 03:00", 6, step_hours=3, temp=[0, 3], wind_direction=[350, 20]
    )
    first_run.loc[2] = [first_run.issue_time[0], pd.Timestamp("2024-01-02 18:00"), 9, 0]
    second_run = make_run("2024-01-02 06:00", "2024-01-02 21:00", 1, temp=5, wind_direction=0)
    table = read_guidance(
        pd.concat([first_run, second_run]), make_observations(step="1h")
    ).mean_table
    assert list(table["time"].dt.hour) == [3, 4, 5, 6, 18, 21]
    assert list(table["temp"]) == [0, 1, 2, 3, 9, 5]
    assert list(table["wind_direction"][:4]) == [350, 0, 10, 20]


def test_run_total_precipitation_is_deaccumulated():
    totals = make_run("2024-01-13", "2024-01-13", 51, step_hours=3, precip=np.arange(17.0) * 2)
    assert list(read_guidance(totals, make_observations()).mean_table["precip"]) == [16, 16]


def test_unlabeled_fahrenheit_is_detected_from_observations():
    observations = make_observations()
    observed = observations.to_pandas()
    table = observed.assign(issue_time=observed["time"], temp=observed["temp"] * 1.8 + 32)
    with pytest.raises(InputError, match="as if it were in °F"):
        read_guidance(table, observations)
    guidance = read_guidance(table.rename(columns={"temp": "temp (°F)"}), observations)
    np.testing.assert_allclose(guidance.mean_table["temp"], observed["temp"], atol=1e-5)


def test_missing_codes_and_out_of_range_values_are_masked(write_text_file):
    path = write_text_file(GUIDANCE_CSV.replace("1.5", "-999").replace("1.2", "-5"))
    guidance = read_guidance(path, make_observations())
    assert guidance.mean_table[["tmax", "precip"]].isna().sum().tolist() == [1, 1]
    expected = {"variable": "precip", "count": 1, "check": "out_of_range"}
    assert get_diagnostics(guidance)["guidance_values_masked"] == expected


def test_sites_are_matched_to_observation_names(write_text_file):
    path = write_text_file(GUIDANCE_CSV + "Kargil,2024-01-14,2024-01-15,1,1,1\n")
    guidance = read_guidance(path, make_observations(("leh", "Dras")))
    assert set(guidance.mean_table["site"]) == {"leh"}
    assert get_diagnostics(guidance)["guidance_sites_unobserved"] == {"sites": ["Kargil"]}
    assert get_diagnostics(guidance)["guidance_file_lacks_sites"] == {"sites": ["Dras"]}
    assert set(
        read_guidance(write_text_file(GUIDANCE_CSV), make_observations(("VILH",))).mean_table[
            "site"
        ]
    ) == {"VILH"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GUIDANCE_CSV.replace("Leh", "Kargil"), "for no site that is observed"),
        (GUIDANCE_CSV.replace("site,", "").replace("Leh,", ""), "names no site"),
        (
            GUIDANCE_CSV.replace("issue_time,time", "time,issue_time").replace("13", "12"),
            "not swapped",
        ),
        ("site,time,tmax\nLeh,2024-01-14,1\n", "does not say when each forecast was issued"),
        ("site,issue_time,lead,tmax\nLeh,2024-01-14,1,5\n", '"lead" but no column of the times'),
        ("site,issue_time,time,tmax\nLeh,soon,2024-01-14,5\n", 'row 2: "soon"'),
        ("site,issue_time,time,sky\nLeh,2024-01-13,2024-01-14,clear\n", "no dated numbers"),
        ("site,issue_time,time,tmax\nLeh,01/02/2024,02/02/2024,5\n", "day or the month first"),
        ("site,issue_time,time,tmax\nLeh,2024-01-13,2024-01-14,255\n", "unit in the header of"),
        (
            "site,issue_time,time,member,tmax\n"
            + "".join(f"Leh,2024-01-13,2024-01-14,{n},{n}\n" for n in range(20)),
            "a column of its own",
        ),
    ],
)
def test_invalid_guidance_raises_input_error(write_text_file, text, message):
    with pytest.raises(InputError, match=message):
        read_guidance(write_text_file(text), make_observations(("Leh", "Dras")))


@pytest.mark.parametrize("task", ["nws", "seoul", "frankfurt"])
def test_benchmark_guidance_values_are_preserved(shared_directory, task):
    path = shared_directory / f"benchmark/tasks/{task}_guided.guidance.parquet"
    observations = unwrap_facade(localcast.read(path.with_name(f"{task}_guided.parquet")))
    table, expected = read_guidance(path, observations).mean_table, pd.read_parquet(path)
    target = "precip" if task == "frankfurt" else "tmax"
    expected = expected.dropna(subset=target).sort_values(["site", "time", "issue_time"])
    np.testing.assert_allclose(table[target].dropna(), expected[target], rtol=1e-6, atol=1e-6)
    assert table.shape[1] == expected.shape[1]


@pytest.mark.parametrize(
    ("header", "step", "run_time", "expected"),
    [
        ("issue_time", "1h", "2024-01-01 12:00", "2024-01-01 12:00"),
        ("init_time", "1h", "2024-01-01 12:00", "2024-01-01 21:00"),
        ("run", "1h", "2024-01-01", "2024-01-02 03:00"),
        ("run", "1h", "2024-01-01 00:00", "2024-01-01 09:00"),
        ("issue_time", "1h", "2024-01-01", "2024-01-02"),
        ("issue_time", "1h", "2024-01-01 00:00", "2024-01-01"),
        ("issue_time", "1h", pd.Timestamp("2024-01-01"), "2024-01-02"),
        ("issue_time", "1h", pd.Timestamp("2024-01-01", tz="UTC"), "2024-01-01"),
        ("init_time", "1D", "2024-01-01 12:00", "2024-01-01"),
        ("init_time", "1D", "2024-01-01 18:00", "2024-01-02"),
        ("run", "1D", "2024-01-01", "2024-01-01"),
    ],
)
def test_issue_time_accounts_for_dissemination_delay(header, step, run_time, expected):
    times = pd.date_range("2024-01-03", periods=3, freq=step)
    table = pd.DataFrame({header: run_time, "time": times, "temp": 1.5})
    issue_times = read_guidance(table, make_observations(step=step)).mean_table["issue_time"]
    assert set(issue_times) == {pd.Timestamp(expected)}
