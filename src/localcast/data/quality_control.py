"""Quality control (QC): range, consistency, persistence and spike checks.

The checks return flags and keep the values. `flag_causal` tests each value against its past only,
so a forecast may use its result. `flag_retrospective` also uses later values, and is for
verification. Thresholds scale with the variability of each series, so that a front on the plains
passes where the same jump on a mild coast is flagged.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.variables import DAY, VARIABLES, get_variable

FlagArrays = dict[str, NDArray[np.uint8]]
"""For each variable, an array (site, time) of `QualityFlag` values, with 0 for a valid value."""

QC_LOG_COLUMNS = ["site", "time", "variable", "reason", "value"]

_JUMP_SCALES = {
    "tmax": 1,
    "tmin": 1,
    "temp": 1,
    "dewpoint": 1.5,
    "skin_temp": 2,
    "wind_speed": 2.5,
    "pressure": 3.5,
    "station_pressure": 3.5,
}
"""The size of a real jump in each variable's unit, per °C of a jump in air temperature."""
_STUCK_VALUE_RANGES = dict.fromkeys(_JUMP_SCALES.keys() - {"skin_temp"}, (-np.inf, np.inf))
_STUCK_VALUE_RANGES |= {"humidity": (0, 96), "wind_speed": (0.5, np.inf), "precip": (1, np.inf)}
"""The range in which a long constant run is a sensor fault. Fog, calm and drought do persist."""
_OPPOSITE_EXTREMES = {"tmax": "tmin", "tmin": "tmax"}
"""A front moves both extremes, and a sensor fault only one."""
_MAX_SPIKE_PASSES = 5
"""One spike can mask the next, so the search is repeated without those already flagged."""


def flag_out_of_range(data: xr.Dataset, step: pd.Timedelta) -> FlagArrays:
    """Flag the values outside each variable's physical limits."""
    flags: FlagArrays = {}
    for name in map(str, data):
        values, variable = data[name].to_numpy(), get_variable(name)
        low, high = variable.valid_range
        if variable.kind == "rain":
            # Record rainfalls grow with the square root of their duration.
            high *= np.sqrt(step / DAY)
        flags[name] = ((values < low) | (values > high)) * np.uint8(QualityFlag.OUT_OF_RANGE)
    return flags


def flag_causal(
    data: xr.Dataset, provider_rejected: Mapping[str, BoolArray], step: pd.Timedelta
) -> FlagArrays:
    """Run the checks whose result for a value depends on no later value."""
    flags = flag_out_of_range(data, step)
    for name in flags.keys() & provider_rejected.keys():
        flags[name][provider_rejected[name]] = QualityFlag.PROVIDER_REJECTED
    for name, site_index, step_indices, values in _iter_valid_series(data, flags):
        site_flags = flags[name][site_index]
        opposite_name = _OPPOSITE_EXTREMES.get(name)
        opposite = data[opposite_name].to_numpy()[site_index] if opposite_name in flags else None
        if name in _STUCK_VALUE_RANGES:
            is_stuck = _find_stuck_values(values, name, step)
            site_flags[step_indices[is_stuck]] = QualityFlag.STUCK_SENSOR
            step_indices, values = step_indices[~is_stuck], values[~is_stuck]
        for _ in range(_MAX_SPIKE_PASSES if name in _JUMP_SCALES else 0):
            is_jump = _find_jumps(step_indices, values / _JUMP_SCALES[name], step, opposite)
            if not is_jump.any():
                break
            site_flags[step_indices[is_jump]] = QualityFlag.SPIKE
            step_indices, values = step_indices[~is_jump], values[~is_jump]
    flag_crossed_extremes(data, flags)
    return flags


def flag_crossed_extremes(data: xr.Dataset, flags: FlagArrays, tolerance: float = 0) -> None:
    """Flag, in place, both values wherever tmin exceeds tmax by more than `tolerance`."""
    if "tmax" in flags and "tmin" in flags:
        is_crossed = data["tmin"].to_numpy() > data["tmax"].to_numpy() + tolerance
        is_crossed &= (flags["tmax"] == 0) & (flags["tmin"] == 0)
        flags["tmax"][is_crossed] = flags["tmin"][is_crossed] = QualityFlag.CROSSED_EXTREMES


def find_spikes(
    name: str, step_indices: IntArray, values: FloatArray, step: pd.Timedelta
) -> BoolArray:
    """Return True for values of the variable `name` that are far beyond both neighbors.

    `step_indices` are the indices of `values` on the time grid. NaN values are skipped.
    """
    is_spike, is_valid = np.zeros(len(values), bool), np.isfinite(values)
    if name in _JUMP_SCALES:
        is_spike[is_valid] = _find_two_sided_spikes(
            step_indices[is_valid], values[is_valid] / _JUMP_SCALES[name], step, None
        )
    return is_spike


def flag_retrospective(
    data: xr.Dataset,
    causal_flags: FlagArrays,
    step: pd.Timedelta,
    period_ids: IntArray | None = None,
) -> FlagArrays:
    """Extend `causal_flags` with the starts of stuck runs and the spikes that later values reveal.

    If `period_ids` of shape (time,) is given, a value's flag depends on no later period.
    """
    flags = {name: variable_flags.copy() for name, variable_flags in causal_flags.items()}
    for name, site_index, step_indices, values in _iter_valid_series(data, flags):
        site_flags = flags[name][site_index]
        for last in _find_last_valid_before_stuck(site_flags, step_indices):
            different = np.flatnonzero(values[: last + 1] != values[last])
            run_indices = step_indices[different[-1] + 1 if len(different) else 0 : last + 1]
            if period_ids is not None:
                detection_period = period_ids[step_indices[last] + 1]
                run_indices = run_indices[period_ids[run_indices] == detection_period]
            site_flags[run_indices] = QualityFlag.STUCK_SENSOR
        for _ in range(_MAX_SPIKE_PASSES if name in _JUMP_SCALES else 0):
            is_valid = site_flags[step_indices] == 0
            step_indices, values = step_indices[is_valid], values[is_valid]
            is_spike = _find_two_sided_spikes(
                step_indices, values / _JUMP_SCALES[name], step, period_ids
            )
            if not is_spike.any():
                break
            site_flags[step_indices[is_spike]] = QualityFlag.SPIKE
    return flags


def flag_until_converged(
    data: xr.Dataset, causal_flags: FlagArrays, step: pd.Timedelta
) -> FlagArrays:
    """Repeat the causal and retrospective checks until the remaining values pass them all.

    This makes QC idempotent: reading an exported clean table flags nothing more.
    """
    flags = flag_retrospective(data, causal_flags, step)
    standard_data = data[[name for name in flags if name in VARIABLES]]
    new_flags = flags
    while any(new_flags[str(name)].any() for name in standard_data):
        remaining = mask_flagged(standard_data, flags)
        new_flags = flag_retrospective(remaining, flag_causal(remaining, {}, step), step)
        flags |= {name: flags[name] | added for name, added in new_flags.items()}
    return flags


def validate_extremes_order(data: xr.Dataset, remedy: str | None = None) -> None:
    """Raise `InputError` if tmin nearly always exceeds tmax.

    `remedy` replaces the message's default last sentence, which names the `columns` option.
    """
    if "tmax" not in data or "tmin" not in data:
        return
    tmax, tmin = data["tmax"].to_numpy(), data["tmin"].to_numpy()
    crossed_count = (tmin > tmax).sum()
    if crossed_count <= max(2, 9 * (tmin <= tmax).sum()):
        return
    cause = f"The low is above the high {crossed_count:,} times, so their columns seem swapped. "
    if remedy:
        raise InputError(cause, remedy)
    example = Option("columns", {"first name": "tmin", "second name": "tmax"})
    raise InputError(cause, "Name them, as in ", example, ".")


def mask_flagged(data: xr.Dataset, flags: FlagArrays) -> xr.Dataset:
    """Return a copy of `data` with NaN for the flagged values."""
    arrays = {name: np.where(flags[str(name)], np.nan, data[name].to_numpy()) for name in data}
    return data.copy(data=arrays)


def mask_calm_directions(arrays: Mapping[str, FloatArray]) -> None:
    """Replace with NaN, in place, the direction 0 or 360 of a calm, which is not a north wind."""
    if {"wind_speed", "wind_direction"} <= arrays.keys():
        directions = arrays["wind_direction"]
        directions[(arrays["wind_speed"] == 0) & np.isin(directions, (0, 360))] = np.nan


def build_qc_log(data: xr.Dataset, flags: FlagArrays) -> pd.DataFrame:
    """Return a table with the columns `QC_LOG_COLUMNS` and a row for each flagged value."""
    tables = []
    for name, variable_flags in flags.items():
        site_indices, time_indices = indices = np.nonzero(variable_flags)
        values = pd.Series(data[name].to_numpy()[indices]).round(2).astype("str").fillna("")
        sites, times = data.indexes["site"][site_indices], data.indexes["time"][time_indices]
        columns = (sites, times, name, variable_flags[indices], values)
        tables.append(pd.DataFrame(dict(zip(QC_LOG_COLUMNS, columns, strict=True))))
    return pd.concat(tables)


def create_empty_qc_log() -> pd.DataFrame:
    """Return a QC log without rows."""
    return pd.DataFrame(columns=QC_LOG_COLUMNS)


def _iter_valid_series(
    data: xr.Dataset, flags: FlagArrays
) -> Iterator[tuple[str, int, IntArray, FloatArray]]:
    """Yield the variable name, site index, step indices and unflagged values of each series."""
    for name in flags.keys() & (_JUMP_SCALES.keys() | _STUCK_VALUE_RANGES.keys()):
        for site_index, values in enumerate(data[name].to_numpy()):
            step_indices = np.flatnonzero(np.isfinite(values) & (flags[name][site_index] == 0))
            if len(step_indices) > 2:
                yield name, site_index, step_indices, values[step_indices]


def _find_stuck_values(values: FloatArray, name: str, step: pd.Timedelta) -> BoolArray:
    """Return True where a constant run has a probability under 1e-10 at the earlier repeat rate."""
    indices = np.arange(len(values))
    is_repeat = np.append(False, np.diff(values) == 0)
    run_starts = np.maximum.accumulate(np.where(is_repeat, 0, indices))
    run_lengths = indices - run_starts
    low, high = _STUCK_VALUE_RANGES[name]
    is_eligible = (values >= low) & (values <= high)
    is_long_run = is_eligible & (run_lengths >= (6 if step >= DAY else max(6, DAY / step)))
    if not is_long_run.any():
        return is_long_run
    earlier_counts = np.cumsum(is_eligible)[run_starts]
    repeat_rate = (np.cumsum(is_repeat & is_eligible)[run_starts] + 1) / (earlier_counts + 2)
    return is_long_run & (earlier_counts >= 20) & (run_lengths * np.log10(repeat_rate) < -10)


def _find_last_valid_before_stuck(
    site_flags: NDArray[np.uint8], step_indices: IntArray
) -> IntArray:
    """Return the index into `step_indices` of the last unflagged value before each stuck run."""
    previous = (
        np.searchsorted(step_indices, np.flatnonzero(site_flags == QualityFlag.STUCK_SENSOR)) - 1
    )
    return np.unique(previous[previous >= 0])


def _find_jumps(
    step_indices: IntArray,
    values: FloatArray,
    step: pd.Timedelta,
    opposite_extreme: FloatArray | None,
) -> BoolArray:
    """Return True for jumps that end far outside the earlier range, or exceed any real change.

    `values` are scaled to °C. `opposite_extreme` is tmin for tmax and vice versa, of shape (time,).
    """
    is_jump = np.zeros(len(values), bool)
    changes = np.abs(np.diff(values))
    candidates = np.flatnonzero(changes > 12) + 1
    candidates = candidates[candidates >= 10]
    if not len(candidates):
        return is_jump
    previous = candidates - 1
    mean_change = np.cumsum(np.minimum(changes, 12))[candidates - 2] / previous
    recent_median = np.median([values[candidates - lag] for lag in range(1, 8)], axis=0)
    size = np.minimum(changes[previous], np.abs(values[candidates] - recent_median))
    gap_hours = (step_indices[candidates] - step_indices[previous]) * (step / pd.Timedelta(hours=1))
    range_excess = np.maximum(
        values[candidates] - np.maximum.accumulate(values)[previous],
        np.minimum.accumulate(values)[previous] - values[candidates],
    )
    # During the first year, the seasonal cycle itself extends the range.
    margin = np.where(candidates * (step / DAY) >= 365, 7, 18)
    exceeds_range = (range_excess > margin) & (size > np.maximum(12, 10 * mean_change))
    exceeds_range &= gap_hours <= 72
    if opposite_extreme is not None:
        opposite_change = (
            opposite_extreme[step_indices[candidates]] - opposite_extreme[step_indices[previous]]
        )
        exceeds_range &= ~(opposite_change / (values[candidates] - values[previous]) > 0.5)
    exceeds_rate = size > np.maximum(24, 14 * mean_change)
    exceeds_rate &= gap_hours <= (24 if step >= DAY else 3)
    is_jump[candidates] = exceeds_range | exceeds_rate
    return is_jump


def _find_two_sided_spikes(
    step_indices: IntArray, values: FloatArray, step: pd.Timedelta, period_ids: IntArray | None
) -> BoolArray:
    """Return True for `values`, scaled to °C, that are far above or far below both neighbors."""
    is_spike = np.zeros(len(values), bool)
    if len(values) < 3:
        return is_spike
    changes, hours = np.diff(values), np.diff(step_indices) * (step / pd.Timedelta(hours=1))
    height = np.minimum(np.abs(changes[:-1]), np.abs(changes[1:]))
    gap_hours = np.maximum(hours[:-1], hours[1:])
    mean_change = np.abs(changes).mean()
    if step >= DAY:
        is_large = (height > max(16, 8 * mean_change)) & (gap_hours <= 48)
    else:
        is_large = (height > np.maximum(8 + 1.5 * gap_hours, 4 * mean_change)) & (gap_hours <= 6)
    is_spike[1:-1] = is_large & (changes[:-1] * changes[1:] < 0)
    if period_ids is not None:
        is_spike[:-1] &= period_ids[step_indices[:-1]] == period_ids[step_indices[1:]]
    return is_spike
