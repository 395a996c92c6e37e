"""The resolution in which a station reports a variable, such as whole °F.

An event is verified on reported values, so its probability must be that of a reported value too:
in a record of whole °F, a low of 31.7 °F is reported as 32 °F and is no frost.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.variables import Variable

EXACT_TOLERANCE = 1e-3
STORAGE_TOLERANCES = (EXACT_TOLERANCE, 0.005, 0.05)
"""A converted reading is stored exactly, or rounded to two decimals or to one."""
SAMPLE_SIZE, MIN_SAMPLE_SIZE, MIN_MATCHING_FRACTION = 30, 10, 0.9

METRIC_STEPS = {
    "degC": (1.0, 0.5),
    "mm": (1.0, 0.5, 0.2),
    "m/s": (1.0, 0.5),
    "percent": (12.5, 10.0, 5.0, 1.0),
}
DEFAULT_STEPS = (1.0,)
CONVERTED_STEPS = {
    "degC": (5 / 9,),  # 1 °F; 32 °F is 0 °C, so the readings are multiples of the step.
    "mm": (2.54, 0.254),  # 0.1 and 0.01 inch
    "m/s": (1852 / 3600, 0.44704, 1 / 3.6),  # 1 knot, mph and km/h
    "hPa": (0.338639,),  # 0.01 inHg
}
"""Both tables are keyed by unit. A finer resolution, such as 0.1 °C, counts as continuous."""


@dataclass(frozen=True)
class ReportingResolution:
    """Readings are multiples of `step`. Arrays have shape (site, issue, 1, 1)."""

    step: FloatArray
    """NaN where the values are continuous."""
    tolerance: FloatArray
    """The maximum distance of a stored reading from a multiple of `step`."""
    wet_threshold: float | None
    """Set for precipitation. Occurrence is modeled separately, so rounding never crosses it."""

    @classmethod
    def detect(
        cls,
        values: FloatArray,
        end_indices: IntArray,
        window: int,
        variable: Variable,
        wet_threshold: float,
    ) -> Self | None:
        """Find the coarsest step that fits the newest readings up to each of `end_indices`.

        `values` has shape (site, time). At most `window` steps before each index are read. Returns
        None if all are continuous.
        """
        candidates = np.array(_list_candidates(variable.unit))
        detected = np.full((len(values), len(end_indices), 2), np.nan)
        for row, series in enumerate(values):
            # Zeros and repeats fit every step, or merely confirm the last reading.
            indices = np.flatnonzero(np.abs(series) > EXACT_TOLERANCE)
            indices = indices[np.diff(series[indices], prepend=np.inf) != 0]
            stop = np.searchsorted(indices, end_indices, "right")
            start = np.maximum(stop - SAMPLE_SIZE, np.searchsorted(indices, end_indices - window))
            readings, (steps, tolerances) = series[indices[start.min() :], None], candidates.T
            is_match = np.abs(readings - np.round(readings / steps) * steps) <= tolerances + 1e-4
            cumulative_matches = np.cumsum(np.insert(is_match, 0, False, 0), 0)
            match_counts = (
                cumulative_matches[stop - start.min()] - cumulative_matches[start - start.min()]
            )
            min_match_counts = np.maximum(MIN_MATCHING_FRACTION * (stop - start), MIN_SAMPLE_SIZE)
            is_accepted = match_counts >= min_match_counts[:, None]
            detected[row] = np.where(
                is_accepted.any(1, keepdims=True), candidates[is_accepted.argmax(1)], np.nan
            )
        if np.isnan(detected).all():
            return None
        step, tolerance = np.moveaxis(detected, -1, 0)[..., None, None]
        return cls(step, tolerance, wet_threshold if variable.kind == "rain" else None)

    def select(self, index: Any) -> Self:
        """Return the resolution at `index` along the site and issue axes."""
        return replace(self, step=self.step[index], tolerance=self.tolerance[index])

    def round_values(self, values: FloatArray) -> FloatArray:
        """Return forecast values (site, issue, lead, scenario) as they would be reported."""
        step = self.step.astype(values.dtype)
        multiples = np.round(values / step)
        if self.wet_threshold is not None:
            first_wet = self._find_first_wet_multiple().astype(values.dtype)
            is_wet = values >= self.wet_threshold - EXACT_TOLERANCE
            multiples = np.where(
                is_wet, np.maximum(multiples, first_wet), np.minimum(multiples, first_wet - 1)
            )
        return np.where(np.isnan(step), values, multiples * step)

    def snap_bound(self, bound: float, direction: int) -> FloatArray:
        """Treat a threshold within `tolerance` of a reading as equal to it.

        90 °F is 32.22 °C and may be stored as 32.2. The result lies just past both, on the side
        that `direction` (1 or -1) gives. Any other threshold is unchanged.
        """
        reading = np.round(bound / self.step) * self.step
        is_equal = np.abs(bound - reading) <= self.tolerance
        return np.where(is_equal, reading + direction * self.tolerance, bound)

    def find_rounding_boundary(self, threshold: FloatArray | float) -> FloatArray:
        """Return the unrounded value at which the result of `round_values` crosses `threshold`.

        `threshold` must not be a multiple of `step`.
        """
        first_above = np.ceil(threshold / self.step)
        boundary = (first_above - 0.5) * self.step
        if self.wet_threshold is not None:
            is_first_wet = first_above == self._find_first_wet_multiple()
            boundary = np.where(is_first_wet, self.wet_threshold - EXACT_TOLERANCE, boundary)
        return np.where(np.isnan(self.step), threshold, boundary)

    def _find_first_wet_multiple(self) -> FloatArray:
        assert self.wet_threshold is not None
        return np.ceil((self.wet_threshold - EXACT_TOLERANCE) / self.step)


def dither_readings(observed: FloatArray, variable: Variable, wet_threshold: float) -> FloatArray:
    """Distribute coarse readings (site, issue, lead) uniformly over the values that round to them.

    A continuous distribution that is fitted to the readings themselves follows their steps.
    """
    issue_count = observed.shape[1]
    resolution = ReportingResolution.detect(
        observed[..., 0], np.arange(issue_count), issue_count, variable, wet_threshold
    )
    if resolution is None:
        return observed
    readings = observed[..., None]
    low, high = (
        resolution.find_rounding_boundary(readings + side * resolution.step / 2) for side in (-1, 1)
    )
    dithered = low + (high - low) * np.random.default_rng(0).random(readings.shape)
    is_kept = np.isnan(dithered) | ((readings == 0) & (variable.kind == "rain"))
    return np.where(is_kept, readings, dithered)[..., 0].astype(observed.dtype)


def _list_candidates(unit: str) -> list[tuple[float, float]]:
    """Return pairs of step and tolerance: the coarsest step first, and its tightest tolerance."""
    metric = [(step, EXACT_TOLERANCE) for step in METRIC_STEPS.get(unit, DEFAULT_STEPS)]
    converted = [
        (step, tolerance)
        for step in CONVERTED_STEPS.get(unit, ())
        for tolerance in STORAGE_TOLERANCES
    ]
    return sorted(metric + converted, key=lambda pair: (-pair[0], pair[1]))
