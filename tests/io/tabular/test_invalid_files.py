"""Invalid files and options raise an `InputError` that names the cause."""

import gzip
import os
import sys
import threading
import zipfile

import numpy as np
import pandas as pd
import pyarrow
import pytest
import xarray as xr
import xlsxwriter
from era5 import get_diagnostics
from pyarrow.parquet import ParquetWriter

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.io.guidance.reader import read_guidance
from localcast.io.reader import read_observations
from localcast.io.tabular import delimited_text, files

VALID_CSV = "date,tmax\n2024-01-01,5\n2024-01-02,6\n"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "is empty"),
        (b"date,tmax\n", "no rows of dated values"),
        (b"It rained all day, and the next.\nThen it stopped.\n", "no rows of dated values"),
        (b"tmax,tmin\n5,1\n6,2\n", "no rows of dated values"),
        (b"date,remarks\n2024-01-01,fine\n2024-01-02,wet\n", "no dated numbers"),
        (b"date,value\n2024-01-01,5\n2024-01-02,6\n", "variable='precip'"),
        (b"2024-01-01,5,1\n2024-01-02,6,2\n", "Add a header"),
        (
            b"date,tmax,tmin\n45/45/2024,5,1\n46/45/2024,6,2\n",
            "dates in station.csv cannot be read",
        ),
        (b"month,day,tmax\n1,1,5\n1,2,6\n", "no year"),
        (b"date,tmax\n2024-01-01,5,5\n2024-01-02,6,5\n", "decimal commas"),
        (b'date,tmax\n2024-01-01,5\n2024-01-02,"6\n2024-01-03,7\n', "quotation mark"),
        (b'date,tmax,tmin\n2024-01-01,5,"1\n2024-01-02",6,2\n', "quotation mark"),
        (b"date,tmax\n21e999,5\n22e999,6\n", "cannot be read"),
        (b"date,tmax\n1e308,5\n1e308,6\n", "cannot be read"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (bytes(range(256)) * 8, "not text"),
        (b"CDF\x01" + bytes(3), "damaged"),
        (b"GRIB" + bytes(40), "damaged"),
        (b"PK\x03\x04" + bytes(40), "damaged"),
        (b"PAR1" + bytes(40), "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (gzip.compress(VALID_CSV.encode(), mtime=0)[:-12], "damaged"),
    ],
)
def test_invalid_file_raises_input_error(read_dataframe, tmp_path, content, expected_message):
    (tmp_path / "station.csv").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_dataframe(tmp_path / "station.csv")


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"columns": {"high": "tmax"}}, 'names "high", which the data does not have'),
        ({"columns": {"tmax": "warmth"}}, '"warmth" is not a variable'),
        ({"units": {"tmax": "mm"}}, "not a unit of tmax"),
        ({"units": {"precip": "mm"}}, "unit.* precip"),
        ({"variables": ("tmax", "tmin")}, "2 times for 1 file"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"timezone": "../x"}, "not a time zone"),
        ({"step": "7D"}, "step.*7D"),
        ({"step": "0h"}, "step.*0h"),
        ({"step": "1h"}, "is daily"),
        ({"day_ends": "25:00"}, "not a time of day"),
        ({"day_ends": "08:30", "step": "1h"}, "cannot go with"),
        ({"site": " "}, "site.* is empty"),
    ],
)
def test_invalid_option_raises_input_error(read_dataframe, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_dataframe(VALID_CSV, **options)


def test_invalid_source_raises_input_error(read_dataframe, tmp_path):
    grid = xr.Dataset({"temp": (("time", "lat", "lon"), np.zeros((2, 2, 2)))})
    for source, expected_message in [
        (tmp_path / "absent.csv", "There is no file"),
        (tmp_path, "holds no CSV"),
        ([], "No data"),
        (5, "cannot be read"),
        (pd.DataFrame(), "no dated numbers"),
        (pd.DataFrame({"tmax": [1, 2]}), "no column of dates"),
        (grid, "not in rows of latitude"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            read_dataframe(source)


def test_decompressed_size_above_limit_is_rejected(read_dataframe, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(2**21)))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(2**21))
    for name in ("a.gz", "a.zip"):
        with pytest.raises(InputError, match="limit of 1 MB"):
            read_dataframe(tmp_path / name)


def test_worksheet_extent_above_limit_is_rejected(read_dataframe, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.write("A1", "date")
        worksheet.write("ZZ1000000", "x")
    with pytest.raises(InputError, match="ZZ1000000"):
        read_dataframe(tmp_path / "a.xlsx")


def test_outlying_date_in_table_is_rejected_before_allocation(read_dataframe):
    times = ["1824-01-01 00:00", *(f"2024-01-01 00:0{minute}" for minute in range(5))]
    with pytest.raises(InputError, match="from 1824-01-01 to 2024-01-01"):
        read_dataframe(pd.DataFrame({"time": times, "temp": 5.0}))


def _make_grid(times):
    axes = {"time": times, "lat": [1.0, 2.0], "lon": [1.0, 2.0]}
    return xr.Dataset({"t2m": (tuple(axes), np.full((len(times), 2, 2), 280.0))}, axes)


def test_outlying_date_in_grid_is_rejected_before_allocation(read_dataframe):
    times = pd.date_range("2024", periods=100, freq="h").insert(0, pd.Timestamp("1724-01-01"))
    with pytest.raises(InputError, match="1724-01-01, over a year from"):
        read_dataframe(_make_grid(times))


def test_gridded_guidance_is_rejected(write_text_file):
    with pytest.raises(InputError, match="Guidance cannot be a grid"):
        read_guidance(
            _make_grid(pd.date_range("2024", periods=3)),
            read_observations(write_text_file(VALID_CSV), ReadOptions()),
        )


def test_line_count_above_limit_is_rejected(read_dataframe, monkeypatch):
    monkeypatch.setattr(delimited_text, "MAX_LINES", 100)
    with pytest.raises(InputError, match="limit of 100 lines"):
        read_dataframe(VALID_CSV + "\n" * 100)


@pytest.mark.parametrize(
    ("previous_field", "ending", "value"),
    [
        ("15", "1", None),
        ("15", "12", 12),
        ("15", "1\n", 1),
        ("15", "1,3", 1),
        ("15.5", "12", None),
        ("15.5", "-12.", None),
        ("15.5", "9.5", 9.5),
    ],
)
def test_truncated_last_number_is_dropped_and_reported(
    write_text_file, previous_field, ending, value
):
    complete_rows = f"2024-01-01,{previous_field},1\n2024-01-02,{previous_field},2\n"
    path = write_text_file(f"date,tmax,tmin\n{complete_rows}2024-01-03,{ending}")
    observations = read_observations(path, ReadOptions())
    assert observations.raw_values["tmax"][0, 2:].values.tolist() == (
        [] if value is None else [value]
    )
    parameters = get_diagnostics(observations).get("truncated_value_dropped", {})
    assert parameters.get("line_number") == (4 if value is None else None)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes")
def test_named_pipe_is_read_from_first_byte(read_dataframe, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(VALID_CSV,), daemon=True).start()
    assert read_dataframe(pipe)["tmax"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("original", "corrupted"), [(b'"name"', b'"nome"'), (b"{", b"?"), (b"Leh", b"L\xffh")]
)
def test_corrupt_parquet_is_rejected(read_dataframe, tmp_path, original, corrupted):
    frame = pd.DataFrame({"site": "Leh", "date": pd.date_range("2024", periods=3), "tmax": 1.5})
    columns, path = pyarrow.table(frame), tmp_path / "a.parquet"
    with ParquetWriter(path, columns.schema, compression="none", store_schema=False) as writer:
        writer.write_table(columns)
        writer.add_key_value_metadata(columns.schema.metadata)
    path.write_bytes(path.read_bytes().replace(original, corrupted))
    with pytest.raises(InputError, match="damaged"):
        read_dataframe(path)


def test_zip_with_corrupt_member_name_is_rejected(read_dataframe, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("ä.csv", VALID_CSV)
    path.write_bytes(path.read_bytes().replace("ä".encode(), b"\xff\xff", 1))
    with pytest.raises(InputError, match="damaged"):
        read_dataframe(path)


def test_overflowing_number_is_masked(read_dataframe):
    actual = read_dataframe("date,tmax (F),rain (in)\n2024-01-01,1e308,1e308\n2024-01-02,50,1\n")
    assert actual[["tmax", "precip"]].dropna(how="all").to_numpy().tolist() == [[10, 25.4]]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems' file names are always text")
def test_netcdf_with_undecodable_filename_is_rejected(read_dataframe, tmp_path):
    _make_grid(pd.date_range("2024", periods=3)).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(InputError, match="letters that this locale lacks"):
        read_dataframe((tmp_path / "a.nc").rename(tmp_path / "Z\udcfcrich.nc"))
