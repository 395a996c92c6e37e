"""Climatological mean and standard deviation, by penalized harmonic regression.

The basis has an intercept, annual and diurnal harmonics, their interactions and a linear trend.
The roughness penalty is selected by leave-one-year-out cross-validation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_nanmean,
    concatenate_chunks,
    fill_nan_with_zero,
    safe_divide,
)
from localcast.core.variables import VariableKind
from localcast.features.calendar import (
    DAYS_PER_YEAR,
    compute_annual_harmonics,
    compute_diurnal_harmonics,
    compute_interactions,
    count_steps,
    to_epoch_days,
)
from localcast.features.config import ClimatologyConfig
from localcast.features.diurnal_coverage import (
    compute_diurnal_penalty,
    compute_unobserved_hour_std,
    count_by_step_of_day,
)
from localcast.features.seasonal_coverage import compute_coverage

ROUGHNESS_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 1e-1])
"""Candidate penalties on an annual harmonic, per fourth power of its order, in years of data."""
INTERACTION_PENALTY_FACTOR = 0.1
"""The diurnal cycle is sampled independently each day, so its modulation needs less smoothing."""
VARIANCE_PENALTY_FACTOR = 10
"""The variance is smoothed more than the mean, since squared residuals are noisier."""
TREND_PENALTY = 4.0
"""A prior of 0.1 standard deviations per decade, given annual means that vary by 0.2."""
MIN_RAIN_VARIANCE = 0.01
"""Keeps the anomaly of a shower finite at a site where it almost never rains."""
EXCLUSION_PENALTY = 1e12
"""Forces the weight of a term to zero."""


@dataclass(frozen=True)
class HarmonicClimatology:
    """The mean and variance per site and channel, as weights on the terms of `_build_basis`."""

    mean_weights: FloatArray
    """(site, channel, term)"""
    variance_weights: FloatArray
    """(site, channel, term). The first term is the overall variance."""
    has_seasonal_cycle: BoolArray
    """(site, channel): whether the data covered the year, so that annual harmonics were fitted."""
    is_fitted: BoolArray
    """(site, channel): whether there were any values. If False, the weights are undefined."""
    trend_origin_day: FloatArray
    """(site,): the epoch day of the last training step, at which the trend term is zero."""
    unobserved_hour_std: FloatArray
    """(site, channel, step of day): see `compute_unobserved_hour_std`."""
    coverage: BoolArray
    """(site, channel, bin): see `compute_coverage`. All True in a model from before format 6."""
    config: ClimatologyConfig

    @classmethod
    def fit(
        cls,
        values: FloatArray,
        time: pd.DatetimeIndex,
        step: pd.Timedelta,
        kinds: Sequence[VariableKind],
        config: ClimatologyConfig,
    ) -> tuple[Self, FloatArray]:
        """Fit to `values` (site, time, channel), which are NaN where missing.

        Also returns the mean weights (site, year, channel, term) for `evaluate_leave_one_year_out`.
        """
        epoch_days = to_epoch_days(time)
        basis = _build_basis(config, epoch_days, step, epoch_days[-1]).astype(float)
        years = _split_into_years(epoch_days)
        shape = (len(values), len(kinds))
        mean_weights, variance_weights = np.zeros((2, *shape, basis.shape[1]))
        has_seasonal_cycle = np.zeros(shape, bool)
        unobserved_hour_std = np.zeros((*shape, count_steps(1, step)), np.float32)
        yearly_weights = np.zeros((len(values), len(years), *mean_weights.shape[1:]), np.float32)
        coverage = []
        for channel, kind in enumerate(kinds):
            series = values[..., channel].astype(float)
            is_valid, is_temperature = ~np.isnan(series), kind == "temperature"
            coverage.append(compute_coverage(is_valid, epoch_days))
            cycle_counts = _count_annual_cycles(is_valid, epoch_days)
            has_seasonal_cycle[:, channel] = cycle_counts > 0
            observation_counts = count_by_step_of_day(is_valid, time, step)
            diurnal_penalty = compute_diurnal_penalty(observation_counts)
            if is_temperature:
                unobserved_hour_std[:, channel] = compute_unobserved_hour_std(observation_counts)

            regression = _PenalizedRegression(basis, is_valid, years, count_steps(365, step))
            can_leave_out = cycle_counts > 1
            penalties = _build_penalties(
                config, step, cycle_counts, diurnal_penalty, is_temperature
            )
            mean_weights[:, channel], yearly_weights[:, :, channel] = regression.fit(
                series, penalties, can_leave_out
            )

            mean = _evaluate_by_year(yearly_weights[:, :, [channel]], basis, years)[..., 0]
            squared_residuals = (series - mean) ** 2
            # Precipitation gets no annual cycle in its variance. That would vanish in a dry
            # season, and give a single shower an extreme anomaly.
            variance_cycles = np.zeros_like(cycle_counts) if kind == "rain" else cycle_counts
            penalties = _build_penalties(
                config, step, variance_cycles, diurnal_penalty, has_trend=False
            )
            variance_weights[:, channel] = regression.fit(
                squared_residuals, penalties * VARIANCE_PENALTY_FACTOR, can_leave_out
            )[0]
            variance_weights[:, channel, 0] = np.maximum(
                compute_nanmean(squared_residuals, 1), MIN_RAIN_VARIANCE if kind == "rain" else 0
            )
        climatology = cls(
            mean_weights,
            variance_weights,
            has_seasonal_cycle,
            (~np.isnan(values)).sum(1) > 0,
            np.full(len(values), epoch_days[-1]),
            unobserved_hour_std,
            np.stack(coverage, 1),
            config,
        )
        return climatology, yearly_weights

    def evaluate(self, time: pd.DatetimeIndex, step: pd.Timedelta) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation at `time`, each (site, time, channel)."""
        epoch_days = to_epoch_days(time)
        basis = _build_basis(self.config, epoch_days, step, 0)
        mean = np.empty((len(self.is_fitted), len(time), self.is_fitted.shape[1]), np.float32)
        for origin_day in np.unique(self.trend_origin_day):
            site_mask = self.trend_origin_day == origin_day
            basis[:, -1] = _compute_trend_term(self.config, epoch_days, origin_day)
            mean[site_mask] = _evaluate_basis(self.mean_weights[site_mask], basis)
        return mean, self._compute_std(basis)

    def evaluate_leave_one_year_out(
        self, yearly_weights: FloatArray, time: pd.DatetimeIndex, step: pd.Timedelta
    ) -> tuple[FloatArray, FloatArray]:
        """Like `evaluate` on the training `time`, with each year's mean fitted without that year.

        Anomalies from those means are as large as future ones. In-sample anomalies would bias a
        model toward mean reversion.
        """
        epoch_days = to_epoch_days(time)
        basis = _build_basis(self.config, epoch_days, step, epoch_days[-1])
        mean = _evaluate_by_year(yearly_weights, basis, _split_into_years(epoch_days))
        return mean, self._compute_std(basis)

    def select_sites(self, site_indices: IntArray) -> Self:
        """Return the climatology of the sites at `site_indices`."""
        arrays = {name: array[site_indices] for name, array in self._get_site_arrays().items()}
        return type(self)(**arrays, config=self.config)

    @classmethod
    def concatenate(cls, chunks: Sequence[Self]) -> Self:
        """Join the climatologies of chunks of sites, which must have one configuration."""
        arrays = [chunk._get_site_arrays() for chunk in chunks]
        joined = {name: concatenate_chunks([item[name] for item in arrays]) for name in arrays[0]}
        return cls(**joined, config=chunks[0].config)

    def _get_site_arrays(self) -> dict[str, np.ndarray]:
        names = [field.name for field in fields(self) if field.name != "config"]
        return {name: getattr(self, name) for name in names}

    def _compute_std(self, basis: FloatArray) -> FloatArray:
        variance = _evaluate_basis(self.variance_weights[..., :-1], basis[:, :-1])
        overall_variance = self.variance_weights[:, None, :, 0]
        floor = np.maximum(self.config.min_relative_variance * overall_variance, 1e-8)
        return np.sqrt(np.maximum(variance, floor.astype(np.float32), order="C"))


def _evaluate_by_year(
    yearly_weights: FloatArray, basis: FloatArray, years: list[slice]
) -> FloatArray:
    """Return (site, time, channel), with each year evaluated from its own weights."""
    return np.concatenate(
        [
            _evaluate_basis(yearly_weights[:, index], basis[year])
            for index, year in enumerate(years)
        ],
        1,
    )


def _evaluate_basis(weights: FloatArray, basis: FloatArray) -> FloatArray:
    """Return (site, time, channel) from `weights` (site, channel, term), `basis` (time, term)."""
    product = weights.reshape(-1, basis.shape[1]).astype(basis.dtype) @ basis.T
    return product.reshape(*weights.shape[:2], -1).swapaxes(1, 2)


def _split_into_years(epoch_days: FloatArray) -> list[slice]:
    """Return slices of one year each, aligned to the last step, so the first may be shorter."""
    starts = np.flatnonzero(np.diff((epoch_days[-1] - epoch_days) // DAYS_PER_YEAR, prepend=-1))
    return [slice(*bounds) for bounds in zip(starts, [*starts[1:], None], strict=True)]


class _PenalizedRegression:
    """Penalized least squares per site, with one penalty selected by leave-one-year-out loss."""

    def __init__(
        self, basis: FloatArray, is_valid: BoolArray, years: list[slice], steps_per_year: int
    ) -> None:
        self.basis = basis
        self.steps_per_year = steps_per_year
        self.years = years
        # Sites with identical gaps, such as the cells of a grid, share their Gram matrices.
        unique_masks = {mask.tobytes(): mask for mask in is_valid}
        grams_by_mask = {
            key: [_compute_gram(basis[year][mask[year]]) for year in years]
            for key, mask in unique_masks.items()
        }
        self.grams = np.array([grams_by_mask[mask.tobytes()] for mask in is_valid])

    def fit(
        self, series: FloatArray, penalties: FloatArray, can_leave_out: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the weights (site, term), and the leave-one-year-out weights (site, year, term).

        `series` is (site, time) and `penalties` is (candidate, site, term). A site where
        `can_leave_out` is False is always fitted to all years, and does not affect the selection.
        """
        mean = compute_nanmean(series, 1)[:, None]
        centered = fill_nan_with_zero(series - mean)
        products = np.stack([centered[:, year] @ self.basis[year] for year in self.years], 1)
        total_gram, total_product = self.grams.sum(1, keepdims=True), products.sum(1, keepdims=True)
        train_grams = total_gram - self.grams * can_leave_out[:, None, None, None]
        train_products = total_product - products * can_leave_out[:, None, None]
        candidates = [self._solve(train_grams, train_products, penalty) for penalty in penalties]
        losses = [
            np.sum(weights * ((self.grams @ weights[..., None])[..., 0] - 2 * products), (1, 2))
            for weights in candidates
        ]
        best_index = np.argmin(safe_divide(np.array(losses), (centered**2).sum(1)) @ can_leave_out)
        weights = self._solve(total_gram, total_product, penalties[best_index])[:, 0]
        weights[:, :1] += mean
        candidates[best_index][..., 0] += mean
        return weights, candidates[best_index]

    def _solve(self, grams: FloatArray, products: FloatArray, penalty: FloatArray) -> FloatArray:
        regularizer = self.steps_per_year * penalty[:, None, :, None] * np.eye(penalty.shape[-1])
        return np.linalg.solve(grams + regularizer, products[..., None])[..., 0]


def _compute_gram(design_matrix: FloatArray) -> FloatArray:
    return design_matrix.T @ design_matrix


def _build_basis(
    config: ClimatologyConfig, epoch_days: FloatArray, step: pd.Timedelta, origin_day: float
) -> FloatArray:
    """Return (time, term): intercept, annual, diurnal, annual by diurnal, and trend terms."""
    annual_terms = compute_annual_harmonics(epoch_days, config.annual_order)
    diurnal_terms = compute_diurnal_harmonics(epoch_days, config.diurnal_order, step)
    columns = [
        np.ones((len(epoch_days), 1)),
        annual_terms,
        diurnal_terms,
        compute_interactions(annual_terms[:, : 2 * config.interaction_order], diurnal_terms),
        _compute_trend_term(config, epoch_days, origin_day)[:, None],
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


def _compute_trend_term(
    config: ClimatologyConfig, epoch_days: FloatArray, origin_day: float
) -> FloatArray:
    """Return the decades since `origin_day`, up to the limit of extrapolation."""
    return np.minimum(
        (epoch_days - origin_day) / (10 * DAYS_PER_YEAR), config.max_trend_extrapolation_decades
    )


def _build_penalties(
    config: ClimatologyConfig,
    step: pd.Timedelta,
    cycle_counts: IntArray,
    diurnal_penalty: FloatArray,
    has_trend: bool,
) -> FloatArray:
    """Return the diagonal penalties (candidate, site, term), in years of data."""
    order = np.repeat(np.arange(1, config.annual_order + 1), 2)
    # One annual cycle cannot separate weather from season, so it gets a fixed, strong penalty.
    strength = np.where(cycle_counts > 1, ROUGHNESS_PENALTIES[:, None], ROUGHNESS_PENALTIES[-2])
    # The offsets 0.99 and 0.9 leave the first harmonic of each cycle almost unpenalized.
    annual_penalties = np.where(
        cycle_counts[:, None] > 0, strength[..., None] * (order**4 - 0.99), EXCLUSION_PENALTY
    )
    diurnal_count = compute_diurnal_harmonics(np.zeros(1), config.diurnal_order, step).shape[1]
    diurnal_penalties = diurnal_penalty[:, None] * ((np.arange(diurnal_count) // 2 + 1) ** 2 - 0.9)
    interactions = np.repeat(
        annual_penalties[..., : 2 * config.interaction_order], diurnal_count, -1
    )
    interactions *= INTERACTION_PENALTY_FACTOR
    interactions += np.tile(diurnal_penalties, 2 * config.interaction_order)
    epsilon = np.full((*strength.shape, 1), 1e-6)
    trend = np.where((cycle_counts > 1) & has_trend, TREND_PENALTY, EXCLUSION_PENALTY)[:, None]
    return np.concatenate(
        [epsilon, annual_penalties, epsilon + diurnal_penalties, interactions, trend + epsilon], -1
    )


def _count_annual_cycles(is_valid: BoolArray, epoch_days: FloatArray) -> IntArray:
    """Return (site,): how many times the data covers 11 of the 12 months of the year.

    A month is a twelfth of the year, and needs more than 7 observed days. Covering 9 months twice
    counts as one cycle, for a station that closes in winter.
    """
    day_starts = np.flatnonzero(np.diff(np.floor(epoch_days), prepend=np.nan))
    months = np.floor(epoch_days[day_starts] / DAYS_PER_YEAR * 12).astype(int)
    month_starts = np.flatnonzero(np.diff(months, prepend=months[0] - 1))
    is_day_observed = np.logical_or.reduceat(is_valid, day_starts, 1)
    is_month_covered = np.add.reduceat(is_day_observed, month_starts, 1, int) > 7
    month_counts = is_month_covered.astype(int) @ np.eye(12, dtype=int)[months[month_starts] % 12]
    month_counts.sort(axis=1)
    return np.maximum(month_counts[:, 1], month_counts[:, 3] > 1)
