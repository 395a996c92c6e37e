"""Reshaping of wide tables, and workbooks with several worksheets."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import xlwt


def test_day_columns_are_unpivoted_without_totals(read_dataframe):
    days, rain = (",".join(str(day * factor) for day in range(1, 32)) for factor in (1, 0.5))
    actual = read_dataframe(
        f"Station,Year,Month,{days},Total\nA,2023,Feb,{rain},9\nA,2023,Mar,{rain},9\n,,,{rain},9\n",
        variables=("precip",),
    )
    assert (actual["precip"] * 2).tolist() == [*range(1, 29), *range(1, 32)]
    assert list(actual) == ["site", "time", "precip"]


def test_month_columns_are_unpivoted_in_stacked_yearly_tables(read_dataframe):
    months = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
    yearly_tables = [
        f"Daily rainfall (mm) {year}\nDay,{months}\n"
        + "".join(
            f"{d}," + ",".join(f"{m}.{d:02}" for m in range(1, 13)) + "\n" for d in range(1, 32)
        )
        + f"Total{',99' * 12}\n\n"
        for year in (2020, 2021)
    ]
    actual = read_dataframe("".join(yearly_tables))
    assert len(actual) == 731
    np.testing.assert_allclose(
        actual["precip"], actual["time"].dt.month + actual["time"].dt.day / 100
    )


def test_year_and_hour_columns_are_unpivoted(read_dataframe):
    actual = read_dataframe(
        "Month,Day,2020,2021\n12,30,1,3\n12,31,2,4\n", variables=("tmax",)
    ).dropna()
    assert actual["tmax"].tolist() == [1, 2, 3, 4]
    assert actual["time"].iloc[-1] == pd.Timestamp("2021-12-31")
    text = "date,00:00,06:00,12:00,18:00\n2024-01-01,1,2,3,4\n2024-01-02,5,6,7,8\n"
    assert read_dataframe(text, variables=("temp",))["temp"].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


def test_site_columns_are_unpivoted(read_dataframe):
    actual = read_dataframe(
        "date,Leh,Jammu\n2024-01-01,1,3\n2024-01-02,2,4\n", variables=("precip",)
    )
    assert actual.groupby("site")["precip"].sum().to_dict() == {"Jammu": 7, "Leh": 3}
    actual = read_dataframe(
        ",Leh,,Jammu,\ndate,tmax,tmin,tmax,tmin\n2024-01-01,1,-9,18,7\n2024-01-02,2,-8,19,8"
    )
    assert actual.groupby("site")["tmin"].sum().to_dict() == {"Jammu": 15, "Leh": -17}


def write_workbook(path, **worksheets):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the gauge"])
    for name, rows in worksheets.items():
        worksheet = workbook.create_sheet(name.strip("_"))
        for row in rows:
            worksheet.append(row)
    workbook.save(path)
    return path


def test_yearly_worksheets_merge_into_one_site(read_dataframe, tmp_path):
    path = write_workbook(
        tmp_path / "farm.xlsx",
        _2022=[["Month", "Day", "Tmax"], [12, 30, 1.5], [12, 31, 2]],
        _2023=[["Month", "Day", "Tmax"], [1, 1, 3], [1, 2, 4]],
        Summary=[["Year", "Month", "Tmax"], [2022, 12, 1.75], [2023, 1, 3.5]],
    )
    actual = read_dataframe(path)
    assert actual["tmax"].tolist() == [1.5, 2, 3, 4]
    assert set(actual["site"]) == {"farm"}


def test_worksheet_names_identify_sites_or_variables(read_dataframe, tmp_path):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]

    def make_rows(name, *values):
        return [["Date", name], *map(list, zip(days, values, strict=True))]

    actual = read_dataframe(
        write_workbook(
            tmp_path / "a.xlsx", Leh=make_rows("Tmax", 1, 2, 3), Jammu=make_rows("Tmax", 7, 8, 9)
        )
    )
    assert actual.groupby("site")["tmax"].sum().to_dict() == {"Jammu": 24, "Leh": 6}
    worksheets = {"Max temp": make_rows("Temp", 7, 8, 9), "Tmin": make_rows("Value", 1, 2, 3)}
    actual = read_dataframe(
        write_workbook(tmp_path / "b.xlsx", **worksheets, Rainfall=make_rows("mm", 0, "T", 4))
    )
    assert actual[["tmax", "tmin", "precip"]].sum().tolist() == [24, 6, 4]


def test_xls_date_and_time_columns_are_combined(read_dataframe, tmp_path):
    workbook = xlwt.Workbook()
    worksheet = workbook.add_sheet("Log")
    for column, name in enumerate(["Date", "Time", "Temp"]):
        worksheet.write(2, column + 1, name)
    for hour in range(3):
        worksheet.write(
            3 + hour, 1, datetime.date(2024, 1, 5), xlwt.easyxf(num_format_str="D/M/YY")
        )
        worksheet.write(3 + hour, 2, datetime.time(hour), xlwt.easyxf(num_format_str="h:mm"))
        worksheet.write(3 + hour, 3, hour + 0.5)
    workbook.save(tmp_path / "log.xls")
    actual = read_dataframe(tmp_path / "log.xls")
    assert actual["time"].tolist() == list(pd.date_range("2024-01-05", periods=3, freq="h"))
    assert actual["temp"].tolist() == [0.5, 1.5, 2.5]
