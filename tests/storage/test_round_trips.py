"""Round trips of models and output files, and atomic replacement of existing files."""

import json
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from weather import FORECAST_COLUMNS

import localcast
from localcast import InputError
from localcast.io.atomic_write import write_atomically
from localcast.io.export.table_writer import write_table


def test_saved_model_reproduces_forecast(model, daily_observations, tmp_path):
    model.save(tmp_path / "model")
    loaded = localcast.load(tmp_path / "model")
    assert loaded.settings == model.settings
    expected, actual = (
        candidate.forecast(daily_observations).to_pandas() for candidate in (model, loaded)
    )
    pd.testing.assert_frame_equal(expected, actual, check_exact=True)
    names = {file.name for file in (tmp_path / "model").iterdir()}
    assert names == {"model.json", "model.safetensors", "README.md", "settings.toml"}
    assert "validation 2017-07-01 to 2017-12-31" in (tmp_path / "model" / "README.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("model.json", lambda data: data[:200], "damaged"),
        ("model.json", lambda data: b"[]", "damaged"),
        ("model.json", lambda data: data.replace(b'"seed": 0', b'"seed": "x"'), "damaged"),
        ("model.safetensors", lambda data: data[:-1] + b"x", "does not match its checksum"),
        ("model.json", lambda data: json.dumps({"format_version": 99}).encode(), "Upgrade"),
    ],
)
def test_corrupt_or_newer_model_is_rejected(model, tmp_path, name, corrupt, message):
    model.save(tmp_path / "model")
    file = tmp_path / "model" / name
    file.write_bytes(corrupt(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        localcast.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pd.read_csv),
        ("xlsx", partial(pd.read_excel, engine="calamine")),
        ("parquet", pd.read_parquet),
    ],
)
def test_table_formats_round_trip(model, daily_observations, tmp_path, suffix, read):
    forecast = model.forecast(daily_observations)
    forecast.save(tmp_path / f"out.{suffix}")
    np.testing.assert_allclose(
        read(tmp_path / f"out.{suffix}")[FORECAST_COLUMNS], forecast.to_pandas()[FORECAST_COLUMNS]
    )


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_array_formats_round_trip_with_units(backtest, tmp_path, suffix):
    backtest.save(tmp_path / f"out.{suffix}")
    backtest.save(tmp_path / f"out.{suffix}")
    row = backtest.to_pandas().query("site == 'east' and variable == 'tmin' and lead == 3").iloc[5]
    with xr.open_dataset(tmp_path / f"out.{suffix}") as dataset:
        case = dataset.sel(site="east", issue_time=row.issue_time, lead=3)
        assert case.tmin.units == "degC"
        assert case.time == row.time
        assert float(case.tmin) == pytest.approx(row["mean"], abs=1e-3)
        assert float(case.tmin_quantiles.sel(quantile=0.9)) == pytest.approx(row.q90, abs=1e-3)


def test_spreadsheet_output_escapes_formulas(tmp_path):
    table = pd.DataFrame({"site": ["=1+1", "plain"], "@x": [-1.5, 2]})
    write_table([table], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == ["site,'@x", "'=1+1,-1.5", "plain,2.0"]
    write_table([table], tmp_path / "t.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def write_text_atomically(path, text):
    with write_atomically(path) as staged:
        staged.write_text(text)


def test_only_unmodified_localcast_outputs_are_replaced(tmp_path):
    path = tmp_path / "out.csv"
    write_text_atomically(path, "first")
    write_text_atomically(path, "second")
    assert path.read_text() == "second"
    path.write_text("edited by hand")
    with pytest.raises(InputError, match="did not write it"):
        write_text_atomically(path, "third")
    assert path.read_text() == "edited by hand"


def test_directory_with_user_file_is_not_replaced(model, tmp_path):
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="changed since"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_failed_write_preserves_existing_file(tmp_path, error_type):
    path = tmp_path / "out.csv"
    write_text_atomically(path, "first")
    with pytest.raises(error_type), write_atomically(path) as staged:
        staged.write_text("half")
        raise error_type
    assert path.read_text() == "first"
    assert {file.name for file in tmp_path.rglob("*")} == {"out.csv", ".localcast"}
    write_text_atomically(path, "second")
