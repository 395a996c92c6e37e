"""Pivoting of parsed tables, in standard units, to arrays with dimensions (site, time)."""

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import (
    BoolArray,
    DatetimeArray,
    FloatArray,
    IntArray,
    concatenate_chunks,
)
from localcast.core.errors import InputError
from localcast.core.geo import wrap_degrees
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.variables import VARIABLES, get_variable
from localcast.data.quality_control import QC_LOG_COLUMNS, create_empty_qc_log
from localcast.data.raw_observations import RawObservations
from localcast.data.site_coordinates import COORDINATE_NAMES
from localcast.data.time_grid import TimeGrid
from localcast.io.tabular.parsed_table import ParsedTable

DUPLICATE_TOLERANCE = 0.006
"""Duplicate reports that differ by no more than this are one value, rounded to two decimals."""
_MAX_OFFSET_DEGREES = 0.6
"""This exceeds the effect of a station's relocation, or of rounding to whole degrees."""


def pivot_tables(tables: list[ParsedTable], time_grid: TimeGrid) -> RawObservations:
    """Assign each report to the nearest step of `time_grid`. Of duplicates, keep the last."""
    stated_coordinates = pd.concat([table.coordinates for table in tables])
    coordinates = stated_coordinates.groupby(level=0).last()
    _check_positions(stated_coordinates, coordinates)
    sites = coordinates.index
    column_names = dict.fromkeys(column.name for table in tables for column in table.columns)
    names = [name for name in VARIABLES if name in column_names]
    names += [name for name in column_names if name not in VARIABLES]
    step_indices = [time_grid.find_nearest_indices(table.times) for table in tables]
    first_step, last_step = min(map(np.min, step_indices)), max(map(np.max, step_indices))
    times = time_grid.build_time_index(int(first_step), int(last_step), len(sites) * len(names))
    site_indices = [
        sites.get_indexer(table.sites.categories)[table.sites.codes] for table in tables
    ]
    flat_indices_by_table = [
        table_sites * len(times) + table_steps - first_step
        for table_sites, table_steps in zip(site_indices, step_indices, strict=True)
    ]
    shape = (len(sites), len(times))
    arrays, provider_rejected, qc_logs = {}, {}, []

    def log_rejected(name: str, flat_indices: IntArray, flags: object, values: object) -> None:
        site_index, time_index = np.divmod(flat_indices, len(times))
        columns = (sites[site_index], times[time_index], name, flags, values)
        qc_logs.append(pd.DataFrame(dict(zip(QC_LOG_COLUMNS, columns, strict=True))))

    for name in names:
        chunks: list[tuple[np.ndarray, ...]] = []
        for table, flat_indices in zip(tables, flat_indices_by_table, strict=True):
            for column in (column for column in table.columns if column.name == name):
                has_value = np.isfinite(column.values)
                if (is_dropped := (column.quality_flags > 0) & ~has_value).any():
                    text = column.raw_values[is_dropped].astype("str").str.strip().to_numpy()
                    log_rejected(
                        name, flat_indices[is_dropped], column.quality_flags[is_dropped], text
                    )
                chunk = flat_indices, table.times, column.values, column.quality_flags
                chunks.append(
                    chunk if has_value.all() else tuple(array[has_value] for array in chunk)
                )
        flat_indices, timestamps, values, flags = concatenate_chunks(chunks)
        is_rejected = flags > 0
        if len(flat_indices) and np.bincount(flat_indices).max() > 1:
            rows, conflicts = _deduplicate_reports(flat_indices, timestamps, values, is_rejected)
            conflict_text = [f"{value:g}" for value in values[conflicts]]
            log_rejected(name, flat_indices[conflicts], QualityFlag.SUPERSEDED, conflict_text)
            distances = np.abs(
                timestamps - time_grid.get_times(time_grid.find_nearest_indices(timestamps))
            )
            flat_indices, values, is_rejected = _reduce_reports_per_step(
                name, flat_indices[rows], distances[rows], values[rows], is_rejected[rows]
            )
        arrays[name] = np.full(shape, np.nan)
        arrays[name].ravel()[flat_indices] = values
        if is_rejected.any():
            provider_rejected[name] = np.zeros(shape, bool)
            provider_rejected[name].ravel()[flat_indices] = is_rejected
    site_coordinates = {
        name: ("site", coordinates[name].to_numpy(float)) for name in COORDINATE_NAMES
    }
    reported = xr.Dataset(
        {name: (("site", "time"), values) for name, values in arrays.items()},
        {"site": sites.to_numpy(object), "time": times, **site_coordinates},
    )
    qc_log = pd.concat(qc_logs) if qc_logs else create_empty_qc_log()
    return RawObservations(
        reported, provider_rejected, qc_log, pd.Timedelta(seconds=time_grid.step_seconds)
    )


def _check_positions(stated: pd.DataFrame, resolved: pd.DataFrame) -> None:
    """Raise `InputError` if one site name has distant positions. Both are indexed by site."""
    offsets = stated[["lat", "lon"]] - resolved.loc[stated.index, ["lat", "lon"]].to_numpy()
    is_distant = (wrap_degrees(offsets).abs() > _MAX_OFFSET_DEGREES).any(axis=1)
    for site, row in stated[is_distant].head(1).iterrows():
        raise InputError(
            f"The files put {site} at {row['lat']:g}, {row['lon']:g} and at "
            f"{resolved.loc[site, 'lat']:g}, {resolved.loc[site, 'lon']:g}. Give two sites "
            "different names or, if it is one site, give its position with ",
            Option("position"),
            ".",
        )


def _deduplicate_reports(
    flat_indices: IntArray, timestamps: DatetimeArray, values: FloatArray, is_rejected: BoolArray
) -> tuple[IntArray, IntArray]:
    """Return the rows to keep, and the dropped rows whose values conflict with those.

    For each site and timestamp the last report is kept, preferring one that is not rejected.
    """
    order = np.lexsort((~is_rejected, timestamps, flat_indices))
    key_changes = (np.diff(flat_indices[order]) != 0) | (
        np.diff(timestamps[order]).astype(int) != 0
    )
    is_last = np.append(key_changes, True)
    kept_rows = order[is_last]
    replacements = kept_rows[np.cumsum(is_last) - is_last]
    is_equal = np.isclose(values[order], values[replacements], rtol=0, atol=DUPLICATE_TOLERANCE)
    return kept_rows, order[~is_equal]


def _reduce_reports_per_step(
    name: str,
    flat_indices: IntArray,
    distances: DatetimeArray,
    values: FloatArray,
    is_rejected: BoolArray,
) -> tuple[IntArray, FloatArray, BoolArray]:
    """Reduce the reports of each site and step to their sum, their extreme, or the nearest one."""
    variable = get_variable(name)
    is_invalid = (
        is_rejected | (values < variable.valid_range[0]) | (values > variable.valid_range[1])
    )
    sort_key = {"max": -values, "min": values}.get(variable.aggregation, distances)
    order = np.lexsort((sort_key, is_invalid, flat_indices))
    starts = np.flatnonzero(np.append(True, np.diff(flat_indices[order]) != 0))
    best_rows = order[starts]
    if variable.aggregation == "sum":
        sums = np.add.reduceat(values[order], starts)
        return flat_indices[best_rows], sums, np.logical_or.reduceat(is_invalid[order], starts)
    return flat_indices[best_rows], values[best_rows], is_rejected[best_rows]
