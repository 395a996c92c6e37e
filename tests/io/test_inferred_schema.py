"""The stored form of the inferred schema."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from localcast.core.config import ReadOptions
from localcast.io.inferred_schema import InferredSchema, validate_inferred_schema
from localcast.io.reader import read_observations
from localcast.io.tabular.formats import registry
from localcast.io.tabular.formats.file_format import FileFormat
from localcast.storage.migrations import migrate

TESTS_DIRECTORY = Path(__file__).parents[1]
MODEL_PATHS = sorted(
    path.relative_to(TESTS_DIRECTORY).as_posix()
    for name in ("stored", "archives")
    for path in (TESTS_DIRECTORY / name).rglob("model.json")
)
STORED_CONTENT = {
    "units": {"a table: max_temp": "degF"},
    "corrections": {"a table: rain_mm": "inch"},
    "given_units": ["a table: rain_mm"],
    "station_pressures": ["a table: bar"],
    "accumulations": {"a table: rain_mm": "running"},
    "declared_accumulations": {"grid": "daily"},
    "guidance_accumulations": {"precip": "step"},
    "custom_columns": ["soil"],
    "custom_guidance_columns": ["cape"],
    "custom_units": {"soil": "degC"},
    "day_first": True,
    "step_seconds": 3600,
    "reports_seconds": 600,
    "timezone": "Asia/Kolkata",
    "standard_time": True,
    "local_clean_table": False,
    "renamed": "42027",
}
SCHEMA_KEYS = {
    "a table",
    "a clean table",
    "GHCN-Daily",
    "NOAA ISD",
    "NOAA GHCNh",
    "DSSAT",
    "EnergyPlus weather",
    "Iowa Environmental Mesonet",
    "Met Éireann",
    "Japan Meteorological Agency",
    "NOAA GSOD",
    "NOAA Local Climatological Data",
    "NOAA Climate Data Online",
    "ERA5",
    "NASA POWER",
    "Open-Meteo",
    "Meteostat",
    "DWD",
    "KNMI",
    "ECA&D",
    "Environment Canada",
    "Weather Underground reports",
    "Weather Underground daily means",
}


def test_stored_keys_round_trip():
    schema = InferredSchema.from_options(ReadOptions(inferred_schema=STORED_CONTENT))
    assert schema.unstated_units == {"a table: max_temp": "degF"}
    assert schema.unit_overrides == {"a table: rain_mm": "inch"}
    assert (schema.ignores_daylight_saving, schema.is_clean_table_local) == (True, False)
    assert schema.store_in_options(ReadOptions()).inferred_schema == STORED_CONTENT


def test_numpy_scalars_are_stored_as_builtins():
    schema = InferredSchema(day_first=np.True_, step_seconds=np.int64(60))
    validate_inferred_schema(schema.store_in_options(ReadOptions()).inferred_schema)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("running_totals", []),
        ("unit_overrides", {}),
        ("units", ["degF"]),
        ("units", {"a table: tmax": 1}),
        ("day_first", "yes"),
        ("step_seconds", 1.5),
        ("step_seconds", -60),
    ],
)
def test_unknown_key_or_invalid_value_is_rejected(key, value):
    with pytest.raises(ValueError, match=f"inferred_schema is invalid.*{key}"):
        validate_inferred_schema(STORED_CONTENT | {key: value})


@pytest.mark.parametrize("model_path", MODEL_PATHS)
def test_stored_model_has_valid_schema_after_migration(model_path):
    path = TESTS_DIRECTORY / model_path
    content = json.loads(path.read_bytes())
    (weights_path,) = path.parent.glob("*.safetensors")
    migrate(content, safetensors.numpy.load_file(weights_path), content.pop("format_version"))
    validate_inferred_schema(content["read_options"]["inferred_schema"])


def test_file_format_schema_keys_are_stable():
    """A changed key would make stored models lose the units of that format's columns."""
    constants = [value for value in vars(registry).values() if isinstance(value, FileFormat)]
    keys = [file_format.schema_key for file_format in (*constants, *registry.FILE_FORMATS)]
    assert sorted(keys) == sorted(SCHEMA_KEYS)


def test_column_key_does_not_depend_on_display_name(monkeypatch, write_text_file):
    monkeypatch.setitem(vars(registry.GENERIC_FORMAT), "name", "a generic table")
    path = write_text_file("Date,Max Temp\n2024-01-13,5\n2024-01-14,6\n")
    observations = read_observations(path, ReadOptions())
    assert observations.read_options.inferred_schema["units"] == {"a table: max_temp": "degC"}
