"""Delimiters, headers, encodings and archives of text tables."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

# Each text encodes the same three days of observations.
EQUIVALENT_LAYOUTS = {
    "preamble and totals": """
        Weather at the farm,,,
        Printed:,2024-05-01,,
        ,,,
        Date,Max. Temp (°C),MIN TEMP,Rainfall (mm)
        13/01/2024,10.5,-1,0
        ,,,
        14/01/2024,11,2,3.2
        15/01/2024,12,3,0
        Total,33.5,4,3.2
        """,
    "semicolon-delimited": """
        sep=;
        Datum;Tmax;Tmin;Niederschlag
        13.01.2024;10,5;−1;0
        14.01.2024;11;2,0;3,2
        15.01.2024;12;3;0
        """,
    "quoted decimal commas": """
        date,tmax,tmin,rain
        2024-01-13,"10,5",-1,0
        2024-01-14,11,2,"3,2"
        2024-01-15,12,3,0
        """,
    "space-delimited": """
        Year Mo Dy Tmax Tmin Rain
        2024 1 13 10.5 -1 0
        2024 1 14 11 2 3.2
        2024 1 15 12 3 0
        """,
    "fixed-width with blanks and spaces in headers": """
        Station report

        Date          Max Temp (C)   Sun   Min Temp (C)   Rain mm   Remarks
        -----------   ------------   ---   ------------   -------   -------
        13 Jan 2024           10.5   4.0           -1.0       0.0   hard frost
        14 Jan 2024           11.0                  2.0       3.2
        15 Jan 2024           12.0   2.5            3.0       0.0
        """,
    "spaces inside brackets and dates": """
        Rain(mm) High(0.1 C) Low(0.1 C) Date
        0 105 -10 13 Jan 2024
        3.2 110 20 14 Jan 2024
        0 120 30 15 Jan 2024
        """,
    "markdown": """
        | Day | High | Low | Precip |
        |---|---|---|---|
        | Jan 13, 2024 | 10.5 | -1 | 0 |
        | Jan 14, 2024 | 11 | 2 | 3.2 |
        | Jan 15, 2024 | 12 | 3 | 0 |
        """,
    "two header rows": """
        Date,Temperature (°C),,Humidity,,Rain
        ,Max,Min,Max,Min,
        2024-01-13,10.5,-1,90,40,0
        2024-01-14,11,2,95,45,3.2
        2024-01-15,12,3,91,50,0
        """,
    "group row above the header": """
        ,Humidity,,Temperature,,
        Date,Max,Min,Max,Min,Rain
        2024-01-13,90,40,10.5,-1,0
        2024-01-14,95,45,11,2,3.2
        2024-01-15,91,50,12,3,0
        """,
    "three header rows": """
        Date,Temperature,,Rain
        ,Max,Min,
        ,°F,°F,cm
        2024-01-13,50.9,30.2,0
        2024-01-14,51.8,35.6,0.32
        2024-01-15,53.6,37.4,0
        """,
    "unit row": """
        yyyy,mm,dd,tmax,tmin,rain
        ,,,degF,degF,mm
        2024,1,13,50.9,30.2,0
        2024,1,14,51.8,35.6,3.2
        2024,1,15,53.6,37.4,0
        """,
    "units in the preamble": """
        Temperatures in °F and rain in mm
        date,max,min,rain
        2024-01-13,50.9,30.2,0
        2024-01-14,51.8,35.6,3.2
        2024-01-15,53.6,37.4,0
        """,
    "unit suffixes": """
        date,max,min,rain
        2024-01-13,50.9°F,30.2 °F,0 mm
        2024-01-14,51.8°F,2 °C,3.2mm
        2024-01-15,53.6°F,37.4 °F,nil
        """,
    "forward-filled year and month": """
        Year,Month,Date,MaxT,MinT,RF
        2024,January,13,10.5,-1,0
        ,,14,11,2,3.2
        ,,15,12,3,0
        ,,Mean,11,1,1
        """,
    "month in the preamble": """
        Observations for January 2024
        Day,Tx,Tn,RR
        13,10.5,-1,0
        14,11,2,3.2
        15,12,3,0
        """,
    "weekday beside the date": """
        S.No,Day,Date,Time,T_max,T_min,Rain_mm
        1,Sat,13-Jan-24,08:30,10.5,-1,0
        2,Sun,14-Jan-24,,11,2,3.2
        3,Mon,15-Jan-24,08:45,12,3,0
        """,
    "unsorted with duplicates": """
        ,tmax,tmin,prcp
        2024-01-15,12,3,0
        2024-01-13,9,-1,0
        2024-01-14,11,2,3.2
        2024-01-13,10.5,-1,0
        """,
    "concatenated files with different column orders": """
        date,tmax,tmin,rain
        2024-01-13,10.5,-1,0
        2024-01-14,11,2,3.2

        date,rain,tmin,tmax
        2024-01-15,0,3,12
        """,
    "side by side": """
        date,tmax,tmin,rain,,date,tmax,tmin,rain
        2024-01-13,10.5,-1,0,,2024-01-15,12,3,0
        2024-01-14,11,2,3.2,,,,,
        """,
    "key-value rows": """
        date,variable,value,unit
        2024-01-13,Tmax,10.5,C
        2024-01-13,Tmin,-1,C
        2024-01-13,Rain,0,cm
        2024-01-14,Tmax,11,C
        2024-01-14,Tmin,2,C
        2024-01-14,Rain,0.32,cm
        2024-01-15,Tmax,12,C
        2024-01-15,Tmin,3,C
        2024-01-15,Rain,0,cm
        """,
    "TOA5 header": """
        "TOA5","Farm","CR1000"
        "TIMESTAMP","RECORD","AirT_Max","AirT_Min","Rain_mm_Tot"
        "TS","RN","Deg C","Deg C","mm"
        "","","Max","Min","Tot"
        "2024-01-14 00:00:00",0,10.5,-1,0
        "2024-01-15 00:00:00",1,11,2,3.2
        "2024-01-16 00:00:00",2,12,3,0
        """,
    "abbreviations": """
        INDEX,YEAR,MN,DT,MAX,MIN,R/F
        42027,2024,1,13,10.5,-1,TR
        42027,2024,1,14,11,2,3.2
        42027,2024,1,15,12,3,0
        """,
    "trailing dates without values": """
        date,tmax,tmin,rain
        2024-01-13,10.5,-1,0
        2024-01-14,11,2,3.2
        2024-01-15,12,3,0
        2024-01-16,,,
        """,
}


def assert_expected_observations(actual):
    assert actual["time"].tolist() == list(pd.date_range("2024-01-13", periods=3))
    expected = [[10.5, -1, 0], [11, 2, 3.2], [12, 3, 0]]
    np.testing.assert_allclose(actual[["tmax", "tmin", "precip"]], expected, atol=1e-6)


@pytest.mark.parametrize("text", EQUIVALENT_LAYOUTS.values(), ids=EQUIVALENT_LAYOUTS)
def test_equivalent_layouts_give_same_observations(read_dataframe, text):
    assert_expected_observations(read_dataframe(text))


FAHRENHEIT_CSV = "date,Max (°F),Min (°F),rain (mm),station\n" + "".join(
    f"2024-01-{row},Montréal\n" for row in ("13,50.9,30.2,0", "14,51.8,35.6,3.2", "15,53.6,37.4,0")
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_newlines_give_same_observations(read_dataframe, tmp_path, encoding, newline):
    (tmp_path / "a.txt").write_bytes(FAHRENHEIT_CSV.replace("\n", newline).encode(encoding))
    actual = read_dataframe(tmp_path / "a.txt")
    assert_expected_observations(actual)
    assert actual["site"][0] == "Montréal"


def test_gzip_zip_and_directory_give_same_observations(read_dataframe, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(FAHRENHEIT_CSV.encode()))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("data/a.csv", FAHRENHEIT_CSV)
        archive.writestr("README.txt", "About these data")
        archive.writestr("notes.txt", "More about these data")
        archive.writestr("__MACOSX/._a.csv", b"\0\1")
    for source in (tmp_path / "a.csv.gz", tmp_path / "b.zip", tmp_path):
        assert_expected_observations(read_dataframe(source))


def test_header_that_starts_with_pk_is_not_read_as_zip(read_dataframe):
    actual = read_dataframe("PKT,Max TemperatureC\n2024-01-13,10.5\n2024-01-14,11\n")
    assert actual["tmax"].tolist() == [10.5, 11]


def test_nul_bytes_from_power_failure_are_ignored(read_dataframe, tmp_path):
    path = tmp_path / "logger.csv"
    path.write_bytes(FAHRENHEIT_CSV.replace("2024-01-14", "\0\0\0" + "2024-01-14").encode())
    assert_expected_observations(read_dataframe(path))


@pytest.mark.parametrize(("preamble_delimiter", "delimiter"), [(",", ";"), (";", ","), ("\t", ";")])
def test_long_preamble_does_not_determine_delimiter(read_dataframe, preamble_delimiter, delimiter):
    preamble = "".join(f"Key{index}{preamble_delimiter}value\n" for index in range(12))
    table = "date,tmax,tmin,rain\n2024-01-13,10.5,-1,0\n2024-01-14,11,2,3.2\n2024-01-15,12,3,0\n"
    assert_expected_observations(read_dataframe(preamble + table.replace(",", delimiter)))
