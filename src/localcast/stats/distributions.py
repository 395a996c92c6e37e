"""Predictive distributions. Parameter arrays have shape (site, issue, lead) unless stated."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, spence

from localcast.core.array_utils import HALF_NORMAL_MEAN, BoolArray, FloatArray
from localcast.core.variables import VARIABLES

MAX_PRECIPITATION = VARIABLES["precip"].valid_range[1]


def remove_skew(value: FloatArray, skew: FloatArray) -> FloatArray:
    """Invert the two-piece transform z + skew * (|z| - E|z|) of a standard normal score z.

    The transform stretches one side, compresses the other and keeps the mean at zero.
    """
    shifted = value + skew * HALF_NORMAL_MEAN
    return shifted / (1 + skew * np.sign(shifted))


@dataclass(frozen=True)
class LocationScaleDistribution:
    """A skewed location-scale distribution with empirical quantiles of standardized residuals."""

    location: FloatArray
    scale: FloatArray
    skew: FloatArray
    residual_quantiles: FloatArray
    """Shape (lead, knot): the standardized residual at each of `knots`."""
    knots: FloatArray
    """Shape (knot,): increasing standard normal scores."""
    limits: tuple[float | FloatArray, float | FloatArray]
    """The lower and upper bound, at which the distribution is censored."""

    @property
    def mean(self) -> FloatArray:
        return np.clip(self.location, *self.limits)

    def compute_quantiles(self, quantile_levels: FloatArray) -> FloatArray:
        """Return the quantiles, with shape (level, site, issue, lead)."""
        residuals = np.array(
            [
                _interpolate_with_extrapolation(ndtri(quantile_levels), self.knots, lead_quantiles)
                for lead_quantiles in self.residual_quantiles
            ]
        )
        scaled_skew = self.scale * self.skew
        is_skewed = scaled_skew.any()
        result = np.empty((len(quantile_levels), *self.location.shape), np.float32)
        # Processing one level at a time keeps the arrays in the CPU cache.
        for quantile, residual in zip(result, residuals.T.astype(np.float32), strict=True):
            np.multiply(self.scale, residual, quantile)
            quantile += self.location
            if is_skewed:
                quantile += scaled_skew * (np.abs(residual) - HALF_NORMAL_MEAN)
            np.clip(quantile, *self.limits, out=quantile)
        return result

    def sample(self, quantile_levels: FloatArray) -> FloatArray:
        """Return the inverse CDF at `quantile_levels` (site, lead, scenario).

        The result has shape (site, issue, lead, scenario): all issue times share the levels.
        """
        normal_scores = ndtri(quantile_levels).swapaxes(0, 1)
        residuals_by_lead = [
            _interpolate_with_extrapolation(scores, self.knots, lead_quantiles)
            for scores, lead_quantiles in zip(normal_scores, self.residual_quantiles, strict=True)
        ]
        residuals = np.stack(residuals_by_lead, 1, dtype=np.float32)[:, None]
        values = self.skew[..., None] * (np.abs(residuals) - HALF_NORMAL_MEAN)
        values += residuals
        values *= self.scale[..., None]
        values += self.location[..., None]
        lower, upper = (
            np.expand_dims(limit, -1) if np.ndim(limit) else limit for limit in self.limits
        )
        return np.clip(values, lower, upper, out=values)

    def select(self, index: Any) -> Self:
        """Return the distribution at `index` along the site and issue axes."""
        lower, upper = (
            np.asarray(limit)[index] if np.ndim(limit) else limit for limit in self.limits
        )
        return replace(
            self,
            location=self.location[index],
            scale=self.scale[index],
            skew=self.skew[index],
            limits=(lower, upper),
        )

    def cdf(self, value: float | FloatArray) -> FloatArray:
        """Return P(X <= value)."""
        residuals = remove_skew((value - self.location) / self.scale, self.skew)
        normal_scores = [
            _interpolate_with_extrapolation(residuals[..., lead], lead_quantiles, self.knots)
            for lead, lead_quantiles in enumerate(self.residual_quantiles)
        ]
        lower, upper = self.limits
        return np.where(value >= upper, 1, ndtr(np.stack(normal_scores, -1)) * (value >= lower))


@dataclass(frozen=True)
class HurdleDistribution:
    """A hurdle model of precipitation: zero, drizzle below `wet_threshold`, or a wet amount.

    A wet amount is `wet_threshold` plus an excess with empirical quantiles.
    """

    wet_probability: FloatArray
    drizzle_probability: FloatArray
    mean_excess: FloatArray
    """The mean amount above `wet_threshold` in mm, conditional on a wet step."""
    log_excess_quantiles: FloatArray
    """Shape (knot,): log(excess / `mean_excess`) at each of `knots`."""
    knots: FloatArray
    """Shape (knot,): increasing standard normal scores."""
    wet_threshold: float
    min_drizzle: float = 0.0
    """The smallest positive amount that the gauge reports, in mm."""
    mean_override: FloatArray | None = None
    """A model's point forecast, which `mean` returns instead of the distribution's mean."""

    @property
    def mean(self) -> FloatArray:
        if self.mean_override is not None:
            return self.mean_override
        wet_mean = self.wet_probability * (self.wet_threshold + self.mean_excess)
        return wet_mean + self.drizzle_probability * (self.wet_threshold + 2 * self.min_drizzle) / 3

    def compute_quantiles(self, quantile_levels: FloatArray) -> FloatArray:
        """Return the quantiles, with shape (level, site, issue, lead)."""
        return self._invert_cdf(
            quantile_levels[:, None, None, None],
            self.wet_probability,
            self.drizzle_probability,
            self.mean_excess,
        )

    def sample(self, quantile_levels: FloatArray) -> FloatArray:
        """Return (site, issue, lead, scenario) at `quantile_levels` (site, lead, scenario)."""
        parameters = self.wet_probability, self.drizzle_probability, self.mean_excess
        return self._invert_cdf(
            quantile_levels[:, None], *(array[..., None].astype(np.float32) for array in parameters)
        )

    def select(self, index: Any) -> Self:
        """Return the distribution at `index` along the site and issue axes."""
        return replace(
            self,
            wet_probability=self.wet_probability[index],
            drizzle_probability=self.drizzle_probability[index],
            mean_excess=self.mean_excess[index],
            mean_override=None if self.mean_override is None else self.mean_override[index],
        )

    def cdf(self, value: float | FloatArray) -> FloatArray:
        """Return P(X <= value)."""
        drizzle_range = self.wet_threshold - self.min_drizzle
        drizzle_cdf = np.sqrt(np.clip((value - self.min_drizzle) / drizzle_range, 0, 1))
        relative_excess = np.maximum(value - self.wet_threshold, 1e-30) / self.mean_excess
        normal_scores = _interpolate_with_extrapolation(
            np.log(relative_excess), self.log_excess_quantiles, self.knots
        )
        wet_survival = 1 - ndtr(normal_scores) * (value > self.wet_threshold)
        probability = (
            1 - self.wet_probability * wet_survival - self.drizzle_probability * (1 - drizzle_cdf)
        )
        return probability * (np.asarray(value) >= 0)

    def _invert_cdf(
        self,
        quantile_levels: FloatArray,
        wet_probability: FloatArray,
        drizzle_probability: FloatArray,
        mean_excess: FloatArray,
    ) -> FloatArray:
        level_above_hurdle = quantile_levels - (1 - wet_probability)
        drizzle_level = np.clip(
            1 + level_above_hurdle / np.maximum(drizzle_probability, 1e-9), 0, 1
        )
        drizzle_floor = np.float32(self.min_drizzle) * (drizzle_level > 0)
        amounts = (self.wet_threshold - self.min_drizzle) * drizzle_level**2 + drizzle_floor
        wet_indices = np.flatnonzero(level_above_hurdle > 0)
        wet_levels = (level_above_hurdle / np.maximum(wet_probability, 1e-9)).ravel()[wet_indices]
        normal_scores = ndtri(wet_levels.clip(max=1 - 1e-7))
        relative_excess = np.zeros(amounts.size, amounts.dtype)
        relative_excess[wet_indices] = np.exp(
            _interpolate_with_extrapolation(normal_scores, self.knots, self.log_excess_quantiles)
        )
        return np.minimum(
            amounts + mean_excess * relative_excess.reshape(amounts.shape), MAX_PRECIPITATION
        )


@dataclass(frozen=True)
class CensoredLogistic:
    """A left-censored logistic distribution of the square root of precipitation.

    `location` and `scale` are in sqrt(mm). Amounts below `censoring_threshold` (mm) become zero.
    """

    location: FloatArray
    scale: FloatArray
    censoring_threshold: float
    wet_threshold: float

    @property
    def mean(self) -> FloatArray:
        sqrt_threshold = np.sqrt(self.censoring_threshold)
        z = ((self.location - sqrt_threshold) / self.scale).astype(float)
        # The first two moments of a logistic variable's excess are a softplus and a dilogarithm.
        first_moment = np.logaddexp(0, z)
        tail = -2 * spence(1 + np.exp(-np.abs(z)))
        second_moment = np.where(z > 0, z**2 + np.pi**2 / 3 - tail, tail)
        return self.censoring_threshold * expit(z) + self.scale * (
            2 * sqrt_threshold * first_moment + self.scale * second_moment
        )

    @property
    def wet_probability(self) -> FloatArray:
        return expit((self.location - np.sqrt(self.wet_threshold)) / self.scale)

    def compute_quantiles(self, quantile_levels: FloatArray) -> FloatArray:
        """Return the quantiles, with shape (level, site, issue, lead)."""
        logits = logit(quantile_levels)[:, None, None, None]
        return self._to_amounts(self.location + self.scale * logits)

    def sample(self, quantile_levels: FloatArray) -> FloatArray:
        """Return (site, issue, lead, scenario) at `quantile_levels` (site, lead, scenario)."""
        logits = logit(quantile_levels)[:, None]
        return self._to_amounts(self.location[..., None] + self.scale[..., None] * logits)

    def select(self, index: Any) -> Self:
        """Return the distribution at `index` along the site and issue axes."""
        return replace(self, location=self.location[index], scale=self.scale[index])

    def cdf(self, value: float | FloatArray) -> FloatArray:
        """Return P(X <= value)."""
        sqrt_value = np.sqrt(np.maximum(value, self.censoring_threshold))
        return expit((sqrt_value - self.location) / self.scale) * (np.asarray(value) >= 0)

    def _to_amounts(self, sqrt_amounts: FloatArray) -> FloatArray:
        is_uncensored = sqrt_amounts >= np.sqrt(self.censoring_threshold)
        return np.where(is_uncensored, np.minimum(sqrt_amounts**2, MAX_PRECIPITATION), 0)


@dataclass(frozen=True)
class FallbackDistribution:
    """The post-processed NWP forecast where `is_guided`, and the unguided forecast elsewhere."""

    is_guided: BoolArray
    guided: "Distribution"
    unguided: "Distribution"
    raw_guidance: FloatArray
    """The uncorrected NWP value. NaN where it is missing or unused."""

    @property
    def mean(self) -> FloatArray:
        return np.where(self.is_guided, self.guided.mean, self.unguided.mean)

    @property
    def wet_probability(self) -> FloatArray:
        components: Any = self.guided, self.unguided
        return np.where(self.is_guided, *(component.wet_probability for component in components))

    def compute_quantiles(self, quantile_levels: FloatArray) -> FloatArray:
        """Return the quantiles, with shape (level, site, issue, lead)."""
        return np.where(
            self.is_guided,
            self.guided.compute_quantiles(quantile_levels),
            self.unguided.compute_quantiles(quantile_levels),
        )

    def sample(
        self, quantile_levels: FloatArray, guided_levels: FloatArray | None = None
    ) -> FloatArray:
        """Return (site, issue, lead, scenario) at `quantile_levels` (site, lead, scenario).

        If `guided_levels` is given, it replaces `quantile_levels` where `is_guided`.
        """
        if not self.is_guided.any():
            return self.unguided.sample(quantile_levels)
        samples = self.guided.sample(quantile_levels if guided_levels is None else guided_levels)
        if self.is_guided.all():
            return samples
        return np.where(self.is_guided[..., None], samples, self.unguided.sample(quantile_levels))

    def select(self, index: Any) -> Self:
        """Return the distribution at `index` along the site and issue axes."""
        return type(self)(
            self.is_guided[index],
            self.guided.select(index),
            self.unguided.select(index),
            self.raw_guidance[index],
        )

    def cdf(self, value: float | FloatArray) -> FloatArray:
        """Return P(X <= value)."""
        return np.where(self.is_guided, self.guided.cdf(value), self.unguided.cdf(value))


Distribution = (
    LocationScaleDistribution | HurdleDistribution | CensoredLogistic | FallbackDistribution
)
ForecastsByTarget = dict[str, Distribution]
ForecastsBySystem = dict[str, ForecastsByTarget]


def concatenate_sites(chunks: Sequence[Distribution]) -> Distribution:
    """Join one model's location-scale or hurdle distributions for chunks of sites."""

    def concatenate(values: Sequence[Any]) -> Any:
        if isinstance(values[0], tuple):
            return tuple(map(concatenate, zip(*values, strict=True)))
        # Parameters per case are (site, issue, lead). All others are the same in every chunk.
        return np.concatenate(values) if np.ndim(values[0]) == 3 else values[0]

    first: Any = chunks[0]
    parameters = {
        field.name: concatenate([getattr(chunk, field.name) for chunk in chunks])
        for field in fields(first)
    }
    return replace(first, **parameters)


def inflate_scale(forecast: Distribution, error_std: FloatArray) -> Distribution:
    """Add an independent error with standard deviation `error_std` to a location-scale forecast."""
    if isinstance(forecast, FallbackDistribution):
        return replace(
            forecast,
            guided=inflate_scale(forecast.guided, error_std),
            unguided=inflate_scale(forecast.unguided, error_std),
        )
    assert isinstance(forecast, LocationScaleDistribution)
    return replace(forecast, scale=np.hypot(forecast.scale, error_std))


def _interpolate_with_extrapolation(
    x: FloatArray, knots: FloatArray, values: FloatArray
) -> FloatArray:
    """Interpolate linearly, and extrapolate with the slope of the two outermost intervals."""
    lower_slope, upper_slope = (
        (values[j] - values[i]) / (knots[j] - knots[i]) for i, j in ((0, 2), (-3, -1))
    )
    tails = lower_slope * np.minimum(x - knots[0], 0) + upper_slope * np.maximum(x - knots[-1], 0)
    return np.interp(x, knots, values) + tails
