"""Metadata columns of the canonical table, which carry its attributes through any file format."""

from contextlib import suppress

import pandas as pd
import xarray as xr

from localcast.core.errors import InputError
from localcast.core.time_zones import normalize_zone_name
from localcast.data.provenance import ColumnUse
from localcast.io.tabular.formats.registry import DATA_KIND_COLUMN
from localcast.io.tabular.header_detection import normalize_text
from localcast.io.tabular.raw_table import RawTable

TIMEZONE_COLUMN, DAY_ENDS_COLUMN = "local_zone", "day_ends"
REANALYSIS, OBSERVED = "reanalysis", "observed"
"""The values of the `data_kind` column."""
METADATA_COLUMN_USES = {
    DATA_KIND_COLUMN: ColumnUse.DATA_KIND,
    TIMEZONE_COLUMN: ColumnUse.DISPLAY_TIMEZONE,
    DAY_ENDS_COLUMN: ColumnUse.DAY_BOUNDARY,
}


def build_metadata_columns(
    is_reanalysis: bool, timezone: str | None, day_ends: str | None
) -> dict[str, str]:
    """Return the constant value of each metadata column that has one."""
    metadata = {
        DATA_KIND_COLUMN: REANALYSIS if is_reanalysis else OBSERVED,
        TIMEZONE_COLUMN: timezone,
        DAY_ENDS_COLUMN: day_ends,
    }
    return {name: value for name, value in metadata.items() if value}


def assign_metadata_coordinates(dataset: xr.Dataset, metadata: dict[str, str]) -> xr.Dataset:
    """Return `dataset` with each item of `metadata` as a constant coordinate along `site`."""
    site_count = dataset.sizes["site"]
    return dataset.assign_coords(
        {name: ("site", [value] * site_count) for name, value in metadata.items()}
    )


def read_metadata_columns(raw_table: RawTable) -> dict[str, str]:
    """Return the values of the table's metadata columns.

    `data_kind` is included if any row is reanalysis, and each other column if all rows agree.
    """
    metadata = {}
    for index, name in enumerate(raw_table.header):
        if name not in METADATA_COLUMN_USES:
            continue
        values = {
            normalize_text(str(value)) for value in pd.unique(raw_table.raw_values[index].dropna())
        } - {""}
        if name == DATA_KIND_COLUMN and REANALYSIS in map(str.lower, values):
            metadata[DATA_KIND_COLUMN] = REANALYSIS
        elif name != DATA_KIND_COLUMN and len(values) == 1:
            with suppress(InputError):
                metadata[name] = (
                    normalize_zone_name(*values) if name == TIMEZONE_COLUMN else values.pop()
                )
    return metadata
