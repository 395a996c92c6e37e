"""Resampling to a longer step. A step with too few readings is missing, never dry or mild."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import (
    BoolArray,
    DatetimeArray,
    FloatArray,
    IntArray,
    fill_nan_with_zero,
)
from localcast.core.diagnostics import Diagnostic
from localcast.core.quality_flags import QualityFlag
from localcast.core.time_zones import to_local_time
from localcast.core.variables import DAY, get_variable
from localcast.data.quality_control import (
    build_qc_log,
    create_empty_qc_log,
    flag_causal,
    flag_out_of_range,
    flag_retrospective,
    mask_flagged,
)
from localcast.data.raw_observations import RawObservations
from localcast.data.time_grid import TimeGrid

_MAX_SUBPERIOD_COUNT = 8
"""A day needs a reading in each of this many equal subperiods, or in every step if it has fewer."""
_MAX_READING_AGE_SECONDS = 3600
_MAX_STEP_FOR_EXTREMES = pd.Timedelta(hours=6)
"""Readings further apart than this miss the day's highest and lowest temperature."""


@dataclass(frozen=True)
class _ResamplingBins:
    """The index of each input step's output step, and of its subperiod within that output step."""

    bin_indices: IntArray
    subperiod_indices: IntArray
    subperiod_count: int

    def reduce(
        self, ufunc: np.ufunc, values: FloatArray | BoolArray, by_subperiod: bool = False
    ) -> FloatArray:
        """Reduce `values` of shape (site, input step). Bins without an input step are NaN.

        Returns shape (site, output step), or (site, output step, subperiod) if `by_subperiod`.
        """
        subperiod_count = self.subperiod_count if by_subperiod else 1
        keys = self.bin_indices * subperiod_count + (self.subperiod_indices if by_subperiod else 0)
        # Local time steps back at the end of daylight saving time, so the keys may be unsorted.
        order = np.argsort(keys, kind="stable")
        distinct_keys, starts = np.unique(keys[order], return_index=True)
        result = np.full((len(values), (self.bin_indices.max() + 1) * subperiod_count), np.nan)
        sorted_values = values[:, order] if (np.diff(keys) < 0).any() else values
        result[:, distinct_keys] = ufunc.reduceat(sorted_values, starts, axis=1)
        return result.reshape(len(values), -1, subperiod_count) if by_subperiod else result

    def compute_mean(self, values: FloatArray) -> FloatArray:
        """Return the mean of the subperiod means, so that uneven reporting favors no hour."""
        counts = self.reduce(np.add, np.isfinite(values) * 1.0, by_subperiod=True)
        sums = self.reduce(np.add, fill_nan_with_zero(values), by_subperiod=True)
        means = sums / np.where(counts > 0, counts, np.nan)
        # The start of daylight saving time can leave a subperiod without any step.
        ones = np.ones((1, len(self.bin_indices)))
        weights = fill_nan_with_zero(self.reduce(np.add, ones, by_subperiod=True))
        return np.where(weights > 0, means * weights, 0).sum(2) / np.maximum(weights.sum(2), 1)


def resample(
    raw: RawObservations,
    step: pd.Timedelta,
    zone: str | None,
    day_end: pd.Timedelta,
    is_model_output: bool = False,
) -> RawObservations:
    """Resample the values of `raw` that pass quality control to the longer `step`.

    A day is local to `zone`, ends `day_end` after midnight, and is labelled with the date on which
    it ends. Sums and reported extremes cover (start, end]; instantaneous values cover [start, end).
    A sub-daily step takes the instantaneous value nearest to its timestamp. Model output gets only
    the range check.
    """
    padding = int(1.1 * step / raw.step) + 2
    padded_times = pd.date_range(
        raw.values.indexes["time"][0] - padding * raw.step,
        periods=raw.values.sizes["time"] + 2 * padding,
        freq=raw.step,
    )
    step_seconds = int(step.total_seconds())
    seconds = _shift_to_step_boundaries(padded_times.to_numpy("M8[s]"), step, zone, day_end)
    interval_steps, interval_offsets = np.divmod(seconds - 1, step_seconds)
    centering_seconds = 0 if step == DAY else step_seconds // 2
    instant_steps, instant_offsets = np.divmod(seconds + centering_seconds, step_seconds)
    if step == DAY:
        instant_steps += 1
    interval_steps += 1
    origin = int(min(interval_steps.min(), instant_steps.min()))
    subperiod_count = int(min(_MAX_SUBPERIOD_COUNT, step // raw.step))
    interval_bins, instant_bins = (
        _ResamplingBins(steps - origin, offsets * subperiod_count // step_seconds, subperiod_count)
        for steps, offsets in ((interval_steps, interval_offsets), (instant_steps, instant_offsets))
    )
    bin_count = int(max(interval_bins.bin_indices.max(), instant_bins.bin_indices.max())) + 1
    unpadded = slice(padding, -padding)

    if is_model_output:
        flags = flag_out_of_range(raw.values, raw.step)
    else:
        # By the end of an output step, a spike within it can be detected from both neighbors.
        flags = flag_causal(raw.values, raw.provider_rejected, raw.step)
        period_ids = instant_bins.bin_indices[unpadded]
        flags = flag_retrospective(raw.values, flags, raw.step, period_ids)
    valid = mask_flagged(raw.values, flags)
    input_padding = ((0, 0), (padding, padding))
    arrays, has_input = {}, {}
    for name, source_name in _map_source_variables(valid, step, raw.step).items():
        values = np.pad(valid[source_name].to_numpy(), input_padding, constant_values=np.nan)
        method = get_variable(name).aggregation
        is_interval = method in ("sum", "max", "min") and name == source_name
        bins = interval_bins if is_interval else instant_bins
        if step < DAY and not is_interval:
            result = _select_nearest(values, bins, instant_offsets - step_seconds // 2, raw.step)
        elif method == "circular":
            speeds = valid.get("wind_speed", xr.full_like(valid[source_name], np.nan)).to_numpy()
            speeds = np.pad(speeds, input_padding, constant_values=np.nan)
            result = _compute_mean_direction(values, speeds, bins)
        else:
            result = _aggregate_bins(values, bins, method)
        has_reading = bins.reduce(np.logical_or, np.isfinite(values)) > 0
        output_padding = ((0, 0), (0, bin_count - result.shape[1]))
        arrays[name] = np.pad(result, output_padding, constant_values=np.nan)
        has_input[name] = np.pad(has_reading, output_padding)
    has_only_sums = all(get_variable(name).aggregation == "sum" for name in arrays)
    output_bins = interval_bins if has_only_sums or step < DAY else instant_bins
    first_bin, last_bin = output_bins.bin_indices[unpadded][[0, -1]]
    time_slice = slice(first_bin, last_bin + 1)
    times = TimeGrid(step_seconds).build_time_index(
        int(first_bin) + origin, int(last_bin) + origin, len(arrays)
    )
    resampled = xr.Dataset(
        {
            name: (("site", "time"), np.round(values[:, time_slice], 6))
            for name, values in arrays.items()
        },
        raw.values.drop_dims("time").coords,
    ).assign_coords(time=times)
    incomplete_flags = {
        name: (has_input[name] & np.isnan(values))[:, time_slice] * np.uint8(QualityFlag.INCOMPLETE)
        for name, values in arrays.items()
    }
    qc_logs = [
        raw.qc_log,
        build_qc_log(raw.values, flags),
        build_qc_log(resampled, incomplete_flags),
    ]
    return RawObservations(resampled, {}, pd.concat(qc_logs), step)


def resample_model_output(
    data: xr.Dataset,
    source_step: pd.Timedelta,
    step: pd.Timedelta,
    zone: str | None,
    day_end: pd.Timedelta,
) -> xr.Dataset:
    """Resample NWP output with dimensions (site, time) from `source_step` to the longer `step`."""
    raw = RawObservations(data, {}, create_empty_qc_log(), source_step)
    return resample(raw, step, zone, day_end, is_model_output=True).values


def find_output_step_indices(
    times: DatetimeArray, step: pd.Timedelta, zone: str | None, day_end: pd.Timedelta
) -> IntArray:
    """Return the index of the step into which `resample` sums an amount that ends at each time."""
    return (_shift_to_step_boundaries(times, step, zone, day_end) - 1) // int(step.total_seconds())


def get_alignment_seconds(source_step: pd.Timedelta, step: pd.Timedelta) -> int:
    """Return the step in seconds to which later files are aligned, before any daily resampling."""
    return int((source_step if step == DAY else step).total_seconds())


def describe_resampling(
    source_step: pd.Timedelta, step: pd.Timedelta, day_ends: str | None, zone: str | None
) -> list[Diagnostic]:
    """Return a diagnostic that states the day boundary if `step` is a day, and else none."""
    if step != DAY:
        return []
    return [
        Diagnostic("resampled_to_daily", source_step=source_step, day_ends=day_ends, timezone=zone)
    ]


def _shift_to_step_boundaries(
    times: DatetimeArray, step: pd.Timedelta, zone: str | None, day_end: pd.Timedelta
) -> IntArray:
    """Return UTC `times` as seconds on an axis whose steps end at the multiples of `step`."""
    if step != DAY:
        return times.astype(np.int64)
    return to_local_time(times, zone).astype(np.int64) - int(day_end.total_seconds())


def _map_source_variables(
    data: xr.Dataset, step: pd.Timedelta, source_step: pd.Timedelta
) -> dict[str, str]:
    """Map each output variable to the variable of `data` from which it is computed."""
    source_names = {}
    if step == DAY and "temp" in data and source_step <= _MAX_STEP_FOR_EXTREMES:
        source_names = {"tmax": "temp", "tmin": "temp"}
    for name in map(str, data):
        if name not in source_names or data[name].count() > data["temp"].count() / 2:
            source_names[name] = name
    return source_names


def _aggregate_bins(values: FloatArray, bins: _ResamplingBins, method: str) -> FloatArray:
    """Aggregate by `method`. A sum needs every input step, and the others every subperiod."""
    if method == "sum":
        return bins.reduce(np.add, values)
    if method == "mean":
        return bins.compute_mean(values)
    extremes = bins.reduce(np.fmax if method == "max" else np.fmin, values)
    is_unobserved = bins.reduce(np.logical_or, np.isfinite(values), by_subperiod=True) == 0
    return np.where(is_unobserved.any(axis=2), np.nan, extremes)


def _compute_mean_direction(
    directions: FloatArray, speeds: FloatArray, bins: _ResamplingBins
) -> FloatArray:
    """Return the direction of the mean wind vector, or NaN for a step that was calm throughout.

    Where `speeds` do not cover a step, its directions have equal weights.
    """
    components = [function(np.radians(directions)) for function in (np.sin, np.cos)]
    east, north = (
        bins.compute_mean(np.where(speeds == 0, 0, speeds * component)) for component in components
    )
    lacks_speed = np.isnan(east)
    east, north = (
        np.where(lacks_speed, bins.compute_mean(np.where(speeds == 0, 0, component)), weighted)
        for component, weighted in zip(components, (east, north), strict=True)
    )
    mean_directions = np.round(np.degrees(np.arctan2(east, north)), 6).astype(float) % 360
    return np.where((east == 0) & (north == 0), np.nan, mean_directions)


def _select_nearest(
    values: FloatArray, bins: _ResamplingBins, offset_seconds: IntArray, source_step: pd.Timedelta
) -> FloatArray:
    """Select the value nearest to each output timestamp, which it follows by `offset_seconds`.

    The window is limited: a reading from hours before is stale, and a later one leaks the future.
    """
    tolerance = source_step.total_seconds() / 2
    max_age = max(tolerance, _MAX_READING_AGE_SECONDS)
    is_near = (offset_seconds <= tolerance) & (offset_seconds >= -max_age)
    distances = np.where(np.isfinite(values) & is_near, np.abs(offset_seconds), np.nan)
    min_distances = bins.reduce(np.fmin, distances)[:, bins.bin_indices]
    return bins.reduce(np.fmax, np.where(distances == min_distances, values, np.nan))
