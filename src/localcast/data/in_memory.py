"""Observations whose values are in memory: stations, or a selection of grid cells."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.quality_flags import QualityFlag
from localcast.core.time_steps import parse_day_end
from localcast.data.observations import ObservationDataset, check_series_usable
from localcast.data.precipitation_checks import check_reporting_bias
from localcast.data.quality_control import (
    FlagArrays,
    build_qc_log,
    flag_causal,
    flag_out_of_range,
    flag_until_converged,
    mask_flagged,
)
from localcast.data.raw_observations import RawObservations, trim_empty_steps
from localcast.data.resampling import resample

_DEFECT_PRECEDENCE = (
    "precipitation_zeros_unreported",
    "precipitation_missing_when_dry",
    "precipitation_mostly_missing",
    "series_mostly_out_of_range",
    "series_all_rejected",
    "series_too_short",
    "series_empty",
)
"""Diagnostic codes, most specific first. A variable that fails at all sites reports the first."""


@dataclass(frozen=True, eq=False, repr=False)
class InMemoryObservations(ObservationDataset):
    """An `ObservationDataset` backed by an xarray Dataset. Instances can be pickled."""

    values: xr.Dataset
    flags: FlagArrays
    """The causal QC flags of `values`."""
    qc_log: pd.DataFrame
    """The rejected input that is not in `values`: codes, text, duplicates, incomplete days."""
    is_model_output: bool = False
    """True for values that no instrument reported, which get only the range check."""

    @property
    def sites(self) -> pd.Index:
        return self.values.indexes["site"]

    @property
    def time(self) -> pd.DatetimeIndex:
        return self.values.indexes["time"]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(map(str, self.values))

    @property
    def coordinates(self) -> FloatArray:
        return np.column_stack([self.values["lat"], self.values["lon"]])

    @property
    def raw_values(self) -> xr.Dataset:
        return self.values

    def to_archive_rows(self) -> pd.DataFrame:
        tables = []
        for name, flags in self.flags.items():
            values = self.values[name].to_numpy()
            site_indices, time_indices = indices = np.nonzero(~np.isnan(values))
            accepted = np.where(
                flags[indices] == QualityFlag.PROVIDER_REJECTED, np.nan, values[indices]
            )
            columns = {
                "site": self.sites.astype("str")[site_indices],
                "time": self.time[time_indices],
                "variable": name,
                "value": accepted.astype(float),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def get_causal_values(self) -> xr.Dataset:
        return self._causal_values.copy()

    def get_verification_values(self) -> xr.Dataset:
        return mask_flagged(self.values, self._retrospective_flags)

    def get_training_values(self) -> xr.Dataset:
        flags = {name: variable_flags.copy() for name, variable_flags in self.flags.items()}
        for name, defects in self._series_defects.items():
            flags[name][list(defects)] = 1
        return mask_flagged(self.values, flags)

    def select_sites(self, site_indices: IntArray, start_time: pd.Timestamp | None = None) -> Self:
        start = 0 if start_time is None else self.time.searchsorted(start_time)
        values = self.values.isel(time=slice(start, None)).isel(site=site_indices)
        qc_log = self.qc_log[self.qc_log["site"].isin(values.indexes["site"])]
        return replace(
            self,
            values=values,
            flags={name: flags[site_indices, start:] for name, flags in self.flags.items()},
            qc_log=qc_log if start_time is None else qc_log[qc_log["time"] >= start_time],
        )

    def truncate(self, time: pd.Timestamp) -> Self:
        step_count = self.time.searchsorted(time, side="right")
        if step_count == len(self.time):
            return self
        return replace(
            self,
            values=self.values.isel(time=slice(step_count)),
            flags={name: flags[:, :step_count] for name, flags in self.flags.items()},
            qc_log=self.qc_log[self.qc_log["time"] <= time],
        )

    def find_observed_steps(self, variables: Iterable[str]) -> BoolArray:
        has_value = np.zeros(len(self.time), bool)
        for name in self.flags.keys() & variables:
            has_value |= np.isfinite(self._causal_values[name].to_numpy()).any(axis=0)
        return has_value

    def find_unusable_variables(self) -> dict[str, Diagnostic]:
        return {
            name: min(defects.values(), key=lambda defect: _DEFECT_PRECEDENCE.index(defect.code))
            for name, defects in self._series_defects.items()
            if len(defects) == len(self.sites)
        } | self.excluded_variables

    def list_unusable_series(self) -> list[tuple[str, str, Diagnostic]]:
        """Return the unusable variables, then each other unusable series that has values."""
        rows = super().list_unusable_series()
        for name, defects in self._series_defects.items():
            if len(defects) == len(self.sites):
                continue
            has_values = np.isfinite(self.values[name].to_numpy()).any(axis=1)
            rows += [
                (name, self.sites[site_index], defect)
                for site_index, defect in defects.items()
                if has_values[site_index]
            ]
        return rows

    def count_rejected_values(self) -> pd.Series:
        return self.full_qc_log.value_counts(["variable", "reason"])

    @cached_property
    def full_qc_log(self) -> pd.DataFrame:
        """`qc_log`, and a row for each of `values` that causal or retrospective QC rejected."""
        return pd.concat([self.qc_log, build_qc_log(self.values, self._retrospective_flags)])

    def _resample_values(self, step: pd.Timedelta) -> Self:
        provider_rejected = {
            name: flags == QualityFlag.PROVIDER_REJECTED for name, flags in self.flags.items()
        }
        raw = RawObservations(self.values, provider_rejected, self.qc_log, self.step)
        resampled = resample(
            raw, step, self.timezone, parse_day_end(self.read_options), self.is_model_output
        )
        values = trim_empty_steps(resampled).values
        flags = (
            flag_out_of_range(values, step)
            if self.is_model_output
            else flag_causal(values, {}, step)
        )
        return replace(self, step=step, values=values, flags=flags, qc_log=resampled.qc_log)

    @cached_property
    def _causal_values(self) -> xr.Dataset:
        data = mask_flagged(self.values, self.flags)
        for name in data:
            data[name].to_numpy().flags.writeable = False
        return data

    @cached_property
    def _retrospective_flags(self) -> FlagArrays:
        if self.is_model_output:
            return self.flags
        return flag_until_converged(self.values, self.flags, self.step)

    @cached_property
    def _series_defects(self) -> dict[str, dict[int, Diagnostic]]:
        """For each variable, the reason why each unusable series is so, by site index."""
        defects: dict[str, dict[int, Diagnostic]] = {}
        for name, variable_flags in self.flags.items():
            defects[name] = {}
            series = zip(self._causal_values[name].to_numpy(), variable_flags, strict=True)
            for site_index, (values, flags) in enumerate(series):
                defect = check_series_usable(
                    np.isfinite(values), flags == QualityFlag.OUT_OF_RANGE, flags.any()
                )
                if defect is None and name == "precip" and not self.is_model_output:
                    defect = check_reporting_bias(values, self.time, self.step)
                if defect is not None:
                    defects[name][site_index] = defect
        return defects
