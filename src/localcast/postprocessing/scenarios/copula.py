"""An empirical copula of forecast errors across leads, variables and sites.

A scenario takes its ranks from the errors of one out-of-fold forecast at all sites, and its values
from the current marginal distributions. This is the Schaake shuffle, applied to probability
integral transform (PIT) values instead of observations.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from localcast.core.array_utils import (
    FloatArray,
    IntArray,
    compute_nanmean,
    safe_divide,
    sample_indices,
)
from localcast.core.geo import compute_distances_km
from localcast.core.variables import THRESHOLD_TOLERANCE, get_variable
from localcast.features.calendar import DAYS_PER_YEAR, to_epoch_days
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.training_dataset import TrainingDataset
from localcast.stats.distributions import Distribution, ForecastsBySystem

QUANTIZATION_SCALE = 32.0
"""Normal scores are multiplied by this and stored as int8, which then spans about ±4."""
MAX_ISSUE_COUNT = 1500
SEASONAL_BANDWIDTH_DAYS = 50
"""The standard deviation of the Gaussian kernel that favors issue times of the same season."""
MIN_RANK_COUNT = 100
"""Fewer scenarios are a random subset of this many. Otherwise a single one would be the median."""
DONOR_SITE_COUNT = 3
"""The number of nearest sites whose errors are interpolated to a site that has none."""
MAX_EXCESS_MISSING_FRACTION = 0.4
"""An issue time is replaced if its fraction of missing leads exceeds the site's minimum by this."""
MAX_AUTOCORRELATION_LAG = 6
"""The longest lag, in leads, from which the AR(1) coefficient of the errors is estimated."""
FALLBACK_AR_COEFFICIENT = 0.5
"""Applies if no lag has a valid pair."""
MIN_SEASON_WEIGHT = 0.01
"""Added to the seasonal kernel, so that a season with no stored issue time can be sampled."""
JITTER_BASE, JITTER_SLOPE, MAX_JITTER = 0.15, 1.5, 0.7
"""The jitter is base + slope / sqrt(effective issue count), since few dates give many ties."""
DONOR_NOISE = 0.3
"""Randomizes the choice among the donor issue times of similar seasons."""


@dataclass(frozen=True)
class EmpiricalCopula:
    """Normal scores of out-of-fold PIT values, at the same issue times for all training sites."""

    sites: IntArray
    coordinates: FloatArray
    """Shape (site, 2): latitude and longitude."""
    issue_days: FloatArray
    """Shape (issue,): the issue times, in days since the Unix epoch."""
    normal_scores: dict[str, NDArray[np.int8]]
    """By system, shape (site, target, lead, issue): the quantized normal scores."""
    quantization_scale: float
    """The stored integer that represents a normal score of 1."""

    @classmethod
    def fit(
        cls,
        dataset: TrainingDataset,
        sampler: IssueTimeSampler,
        forecasts: ForecastsBySystem,
        observed: dict[str, FloatArray],
    ) -> Self:
        """Fit to out-of-fold `forecasts` and the `observed` values at the issues of `sampler`."""
        shared_issues = sample_indices(sampler.shared_indices, MAX_ISSUE_COUNT)
        issue_columns = [
            np.tile(
                np.searchsorted(sampler.sample_issue_indices(chunk), shared_issues), (len(chunk), 1)
            )
            for chunk in dataset.site_chunks
        ]
        index = np.arange(len(dataset.site_indices))[:, None], np.concatenate(issue_columns)
        issue_days = to_epoch_days(dataset.source.time[shared_issues])
        missing_scores = np.full((*index[1].shape, dataset.task.horizon), np.nan)
        normal_scores = {}
        for system, by_target in forecasts.items():
            rng = np.random.default_rng(0)
            target_scores = [
                _compute_pit_scores(name, by_target[name].select(index), observed[name][index], rng)
                if name in by_target
                else missing_scores
                for name in dataset.task.targets
            ]
            scores = _impute_scores(np.stack(target_scores, 2), issue_days, rng)
            scaled_scores = np.clip(scores.transpose(0, 2, 3, 1) * QUANTIZATION_SCALE, -127, 127)
            normal_scores[system] = np.rint(scaled_scores).astype(np.int8, order="C")
        return cls(
            dataset.site_indices,
            dataset.source.coordinates[dataset.site_indices],
            issue_days,
            normal_scores,
            QUANTIZATION_SCALE,
        )

    def sample_quantile_levels(
        self, system: str, sites: IntArray, coordinates: FloatArray, month: int, scenario_count: int
    ) -> FloatArray:
        """Return quantile levels (site, target, lead, scenario) for an issue time in `month`.

        The levels are equally spaced along the scenario axis. A site's levels do not depend on the
        other `sites`, so separately computed chunks are consistent.
        """
        rng = np.random.default_rng(month)
        rank_count = max(scenario_count, MIN_RANK_COUNT)
        uniform_levels = (np.arange(rank_count) + 0.5) / rank_count
        season_distance = np.abs(
            (self.issue_days / DAYS_PER_YEAR - (month - 0.5) / 12 + 0.5) % 1 - 0.5
        )
        weights = (
            np.exp(-0.5 * (season_distance * DAYS_PER_YEAR / SEASONAL_BANDWIDTH_DAYS) ** 2)
            + MIN_SEASON_WEIGHT
        )
        issue_indices = np.searchsorted(np.cumsum(weights) / weights.sum(), uniform_levels)
        # The scaled difference of two other dates breaks ties between scenarios of the same date.
        jitter_std = min(JITTER_BASE + JITTER_SLOPE / np.sqrt(weights.sum()), MAX_JITTER)
        jitter_scale = np.float32(jitter_std / np.sqrt(2))
        base, added, subtracted = (rng.permutation(issue_indices) for _ in range(3))
        scores = self._get_site_scores(system, sites, coordinates)
        jittered = scores[..., base] + jitter_scale * (scores[..., added] - scores[..., subtracted])
        quantile_levels = np.empty(jittered.shape, np.float32)
        np.put_along_axis(quantile_levels, jittered.argsort(-1), uniform_levels, -1)
        return quantile_levels[..., :scenario_count]

    def _get_site_scores(self, system: str, sites: IntArray, coordinates: FloatArray) -> FloatArray:
        """Return (site, target, lead, issue), by inverse distance weighting for unstored sites."""
        stored_scores, site_scores = self.normal_scores[system], []
        for site, position in zip(sites, coordinates, strict=True):
            if site in self.sites:
                site_scores.append(stored_scores[self.sites == site][0])
                continue
            distances = compute_distances_km(position[None], self.coordinates)[0]
            donors = np.argsort(distances)[: min(DONOR_SITE_COUNT, np.isfinite(distances).sum())]
            if len(donors):
                donor_weights = 1 / (distances[donors] + 1) ** 2
                site_scores.append(np.tensordot(donor_weights, stored_scores[donors], 1))
            else:
                site_scores.append(np.roll(stored_scores[site % len(stored_scores)], 1 + site, -1))
        return np.array(site_scores, np.float32) / self.quantization_scale


def _compute_pit_scores(
    target: str, forecast: Distribution, observed: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return normal scores of the randomized PIT, which is uniform within a point mass."""
    values = get_variable(target).unwrap_direction(observed, forecast.mean)
    lower, upper = (forecast.cdf(values + side * THRESHOLD_TOLERANCE) for side in (-1, 1))
    pit = lower + rng.random(values.shape) * (upper - lower)
    return np.where(np.isnan(observed), np.nan, ndtri(np.clip(pit, 1e-4, 1 - 1e-4)))


def _impute_scores(
    scores: FloatArray, issue_days: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Fill the NaN values of `scores` (site, issue, target, lead) in place, and return it.

    A site's issue time with many missing values is replaced by another of the same season (hot-deck
    imputation). The remaining gaps are simulated by an AR(1) process along the lead axis.
    """
    for site_scores in scores:
        missing_fraction = np.isnan(site_scores).mean(-1)
        max_missing_fraction = missing_fraction.min(0) + MAX_EXCESS_MISSING_FRACTION
        is_sparse = (missing_fraction > max_missing_fraction).any(1)
        if is_sparse.any() and not is_sparse.all():
            day_offsets = issue_days[is_sparse, None] - issue_days[~is_sparse]
            season_distance = -np.cos(2 * np.pi * day_offsets / DAYS_PER_YEAR)
            donors = (season_distance + DONOR_NOISE * rng.random(season_distance.shape)).argmin(1)
            site_scores[is_sparse] = site_scores[~is_sparse][donors]
    # Each target's AR(1) coefficient comes from the shortest lag that has valid pairs.
    ar_coefficient = np.full(scores.shape[2], FALLBACK_AR_COEFFICIENT)
    for lag in range(min(scores.shape[-1] - 1, MAX_AUTOCORRELATION_LAG), 0, -1):
        pairs = scores[..., lag:], scores[..., :-lag]
        cross_moment, square_moment = (
            compute_nanmean(product, (0, 1, 3))
            for product in (2 * np.multiply(*pairs), np.square(pairs).sum(0))
        )
        estimate = np.maximum(safe_divide(cross_moment, square_moment), 0) ** (1 / lag)
        ar_coefficient = np.where(square_moment > 0, estimate, ar_coefficient)
    previous = rng.standard_normal(scores.shape[:-1])
    for lead_scores in np.moveaxis(scores, -1, 0):
        innovation = np.sqrt(1 - ar_coefficient**2) * rng.standard_normal(lead_scores.shape)
        simulated = ar_coefficient * previous + innovation
        previous = lead_scores[...] = np.where(np.isnan(lead_scores), simulated, lead_scores)
    return scores
