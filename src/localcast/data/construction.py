"""Construction of an `ObservationDataset` from values that need no interpretation.

Unlike the file reader, this detects no units, missing-value codes, running totals or time zones.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import IntArray
from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.time_steps import format_step, format_step_option, validate_step_options
from localcast.core.time_zones import normalize_zone_name
from localcast.core.variables import DAY, VARIABLES
from localcast.data.in_memory import InMemoryObservations
from localcast.data.provenance import Provenance
from localcast.data.quality_control import (
    create_empty_qc_log,
    flag_causal,
    flag_out_of_range,
    mask_calm_directions,
    validate_extremes_order,
)
from localcast.data.site_coordinates import COORDINATE_NAMES
from localcast.data.time_grid import TimeGrid

_KEY_COLUMNS = ["site", "time"]
_MAX_ABSOLUTE_DEGREES = {"lat": 90, "lon": 360}


def build_observations(
    table: pd.DataFrame,
    step: pd.Timedelta,
    provenance: Provenance,
    *,
    coordinates: pd.DataFrame | None = None,
    timezone: str | None = None,
    day_ends: str | None = None,
    is_reanalysis: bool = False,
    options: ReadOptions | None = None,
) -> InMemoryObservations:
    """Validate `table`, pivot it to a regular time axis and run causal quality control.

    Args:
        table: The columns `site` and `time`, and a numeric column for each variable, in standard
            units with NaN where missing. Times are naive: UTC if sub-daily, else midnight of the
            date. Rows may be unordered, and steps may be absent.
        step: A day, or a whole number of minutes that divides it.
        coordinates: Any of the columns `lat`, `lon` and `elevation`, indexed by site.
        timezone: The zone for display, and of the day boundary.
        day_ends: The local time, as HH:MM, at which a day ends. None is midnight.
        is_reanalysis: True for model output, which gets only the range check.
        options: The options for reading later files. The step, time zone and day boundary of this
            call replace theirs.

    Raises:
        InputError: An argument violates the above.
    """
    timezone = None if timezone is None else normalize_zone_name(timezone)
    options = replace(options or ReadOptions(), step=format_step_option(step), day_ends=day_ends)
    validate_step_options(options)
    source = str(provenance.source)
    _validate_columns(table, source)
    values = _pivot_table(table, step, source)
    values = values.assign_coords(_align_coordinates(coordinates, values.indexes["site"], source))
    validate_extremes_order(values, f"Correct tmax and tmin in {source}.")
    step_seconds = int(step.total_seconds())
    schema = options.inferred_schema | {
        "step_seconds": step_seconds,
        "reports_seconds": step_seconds if step < DAY else None,
        "timezone": timezone,
    }
    return InMemoryObservations(
        values=values,
        step=step,
        timezone=timezone,
        has_site_names=True,
        is_reanalysis=is_reanalysis,
        read_options=replace(options, inferred_schema=schema),
        paths=(),
        provenance=provenance,
        grid=None,
        excluded_variables={},
        flags=flag_out_of_range(values, step) if is_reanalysis else flag_causal(values, {}, step),
        qc_log=create_empty_qc_log(),
        is_model_output=is_reanalysis,
    )


def _validate_columns(table: pd.DataFrame, source: str) -> None:
    names = table.columns.difference(_KEY_COLUMNS)
    if table.empty or names.empty or len(table.columns) != len(names) + len(_KEY_COLUMNS):
        raise InputError(
            f"The table from {source} has {len(table):,} rows and the columns "
            f"{list(table.columns)}. Expected at least one row, and the distinct columns site, "
            "time and at least one variable."
        )
    if not pd.api.types.is_datetime64_dtype(table["time"]):
        raise InputError(
            f"The column time from {source} has type {table['time'].dtype}, expected datetime64 "
            "without a time zone."
        )
    if table[_KEY_COLUMNS].isna().any(axis=None):
        raise InputError(f"A row from {source} has no site or no time. Every row needs both.")
    for name in names:
        if name in COORDINATE_NAMES:
            raise InputError(f"The column {name} from {source} belongs in `coordinates`.")
        if not pd.api.types.is_any_real_numeric_dtype(table[name]):
            raise InputError(
                f"The column {name} from {source} has type {table[name].dtype}, expected numbers."
            )


def _pivot_table(table: pd.DataFrame, step: pd.Timedelta, source: str) -> xr.Dataset:
    """Return arrays (site, time), with sorted sites, and the known variables before the others."""
    names = [name for name in VARIABLES if name in table]
    names += [name for name in table if name not in (*VARIABLES, *_KEY_COLUMNS)]
    site_indices, sites = pd.factorize(table["site"].astype("str"), sort=True)
    times, time_indices = _build_time_axis(table["time"], step, len(sites) * len(names), source)
    is_duplicate = pd.Index(site_indices * len(times) + time_indices).duplicated()
    if is_duplicate.any():
        site, time = table[_KEY_COLUMNS].iloc[is_duplicate.argmax()]
        raise InputError(f"There are several rows for {site} at {time} in {source}, expected one.")
    arrays = {}
    for name in names:
        column = table[name].to_numpy(float, na_value=np.nan)
        arrays[name] = np.full((len(sites), len(times)), np.nan)
        arrays[name][site_indices, time_indices] = np.where(np.isinf(column), np.nan, column)
    mask_calm_directions(arrays)
    return xr.Dataset(
        {name: (_KEY_COLUMNS, array) for name, array in arrays.items()},
        {"site": sites.to_numpy(object), "time": times},
    )


def _build_time_axis(
    row_times: pd.Series, step: pd.Timedelta, series_count: int, source: str
) -> tuple[pd.DatetimeIndex, IntArray]:
    """Return every step from the first of `row_times` to the last, and each row's index in it."""
    first_time = row_times.min()
    phase = pd.Timedelta(0) if step == DAY else first_time - first_time.floor(step)
    grid = TimeGrid(int(step.total_seconds()), int(phase.total_seconds()))
    indices = grid.find_nearest_indices(row_times.to_numpy("M8[s]"))
    is_misaligned = grid.get_times(indices) != row_times.to_numpy()
    if is_misaligned.any():
        expected_origin = "midnight" if step == DAY else first_time
        raise InputError(
            f"The time {row_times[is_misaligned].iloc[0]} from {source} is off the time grid. "
            f"Expected one every {format_step(step)} from {expected_origin}."
        )
    first_index = int(indices.min())
    times = grid.build_time_index(first_index, int(indices.max()), series_count)
    return times, indices - first_index


def _align_coordinates(
    coordinates: pd.DataFrame | None, sites: pd.Index, source: str
) -> dict[str, tuple[str, np.ndarray]]:
    """Return each of `COORDINATE_NAMES` along `sites`, with NaN where it is unknown."""
    table = pd.DataFrame() if coordinates is None else coordinates.rename(index=str)
    table = table.reindex(index=sites, columns=list(COORDINATE_NAMES)).astype(float)
    for name, limit in _MAX_ABSOLUTE_DEGREES.items():
        for site, degrees in table.loc[table[name].abs() > limit, name].items():
            raise InputError(
                f"The {name} of {site} from {source} is {degrees:g}, expected -{limit} to {limit}."
            )
    return {name: ("site", table[name].to_numpy()) for name in COORDINATE_NAMES}
